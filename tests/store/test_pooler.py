"""A store behind a pooler, which gives each transaction whichever connection is free."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support import services

import iterant
from iterant.store.opening import open_store
from iterant.store.runs import Entry
from iterant.testing import ScriptedModel


def test_a_run_is_stored_and_resumed_through_pgbouncer():
    address = services.pgbouncer().new_database()
    first = iterant.iterate(
        'A tagline | contains "bread" | max:1', model=ScriptedModel(["Cake"]), store=address
    )
    assert first.status == "max_iterations"
    model = ScriptedModel(["Good bread"])
    assert iterant.resume(first.run, model=model, max_iterations=2, store=address).verified


def test_more_writers_than_connections_set_up_and_share_a_store():
    address = services.pgbouncer().new_database()

    def write(run):
        with closing(open_store(address)) as store:
            lease = store.create(run, "", {"strategy": "ask", "caller": ""})
            for number in range(10):
                store.append(lease, [Entry("step", number)])
            return [entry.data for entry in store.entries(run)]

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(write, "abcde")) == [list(range(10))] * 5


def test_the_settings_hold_in_each_transaction_and_are_left_to_no_other_client():
    address = services.postgres().new_database()
    strict = "SET default_transaction_isolation = 'serializable'"
    services.postgres().execute(f"ALTER DATABASE {address.rpartition('/')[2]} {strict}")
    with closing(open_store(address)) as store:
        names = ("search_path", "lock_timeout", "transaction_isolation")
        show = "SELECT " + ", ".join(f"current_setting('{name}') AS {name}" for name in names)
        within, _, after = store.database.write((show, ()), ("COMMIT", ()), (show, ()))
    assert list(within[0].values()) == ["iterant", "30s", "read committed"]
    assert list(after[0].values()) == ['"$user", public', "0", "serializable"]
