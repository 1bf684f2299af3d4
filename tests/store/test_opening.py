"""Opening a store, sharing it, and what happens when it fails."""

import socket
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing, suppress

import pytest
from support import services
from support.command import run_iterant

from iterant.errors import IterantError, MachineError, UsageError
from iterant.store import migrations
from iterant.store.opening import open_store
from iterant.store.runs import Entry

SETTINGS = {"strategy": "ask", "caller": ""}
only_postgres = pytest.mark.parametrize("address", ["postgres"], indirect=True)

WRITER = """
import sys
from iterant.errors import UsageError
from iterant.store.opening import open_store
from iterant.store.runs import Entry
if "://" in sys.argv[1]:
    import psycopg
print("ready", flush=True)
sys.stdin.read()
store = open_store(sys.argv[1])
for run in range(30):
    try:
        lease = store.create(str(run), "", {"strategy": "ask", "caller": ""})
    except UsageError:
        continue
    for number in range(5):
        store.append(lease, [Entry("step", number)])
    print(run)
"""


def test_processes_open_a_new_store_and_write_at_once(address):
    command, pipe = [sys.executable, "-c", WRITER, address], subprocess.PIPE
    writers = [subprocess.Popen(command, stdin=pipe, stdout=pipe) for _ in range(4)]
    assert [writer.stdout.readline() for writer in writers] == [b"ready\n"] * 4
    for writer in writers:
        writer.stdin.close()
    won = sorted(int(line) for writer in writers for line in writer.stdout)
    assert ([writer.wait() for writer in writers], won) == ([0] * 4, list(range(30)))
    with closing(open_store(address)) as store:
        assert all([e.data for e in store.entries(str(run))] == [0, 1, 2, 3, 4] for run in won)


def test_a_write_waits_for_a_writer_that_holds_the_lock(store, address):
    lease = store.create("a", "", SETTINGS)
    if "://" in address:
        other = pytest.importorskip("psycopg").connect(address, options="-c search_path=iterant")
    else:
        other = sqlite3.connect(address, check_same_thread=False)
    with closing(other):
        other.execute("UPDATE runs SET title = 'held'")
        holder = threading.Timer(1, other.commit)
        holder.start()
        assert store.get("a").title == ""  # readers do not wait
        store.append(lease, [Entry("step", 1)])
        assert (store.get("a").title, store.get("a").length) == ("held", 1)
        holder.join()


def test_a_later_release_migrates_and_an_earlier_one_then_refuses(store, address, monkeypatch):
    store.append(store.create("a", "", SETTINGS), [Entry("step", 1)])
    added = "ALTER TABLE runs ADD colour TEXT DEFAULT 'red'"
    released = migrations.MIGRATIONS
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, {"both": (added, "not SQL")}))
    with pytest.raises(MachineError):
        open_store(address)
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, {"both": (added,)}))
    for _ in range(2):
        with closing(open_store(address)) as later:
            assert later.database.query("SELECT colour FROM runs") == [{"colour": "red"}]
            assert later.entries("a")[0].data == 1
            assert later.database.identity == store.database.identity
    monkeypatch.setattr(migrations, "MIGRATIONS", released)
    with pytest.raises(MachineError, match="A newer iterant wrote"):
        open_store(address)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    file = tmp_path / "runs.db"
    file.write_bytes(b"not a database " * 99)
    with pytest.raises(MachineError, match=r"runs\.db cannot be used .*repair it"):
        open_store(file)
    assert file.read_bytes() == b"not a database " * 99


def test_a_damaged_run_is_named(store):
    store.append(store.create("a", "", SETTINGS), [Entry("step", "x" * 999)])
    store.database.write(("DELETE FROM blobs", ()))
    with pytest.raises(MachineError, match="Run a is damaged"):
        store.entries("a")


@only_postgres
def test_a_store_outlives_a_restart_of_its_server(store):
    lease, server = store.create("a", "", SETTINGS), services.postgres().service
    server.stop()
    restart = threading.Timer(0.3, server.start)
    restart.start()
    store.append(lease, [Entry("step", 1)])
    restart.join()
    assert [entry.data for entry in store.entries("a")] == [1]


class Relay:
    """Stands before the server. After `lose_answer`, it hangs up in place of the next answer."""

    def __init__(self):
        self.listener = socket.create_server((services.HOST, 0))
        self.lose_answer = threading.Event()
        self.messages = self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                self.connections += 1
                server = socket.create_connection((services.HOST, services.postgres().port))
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target, answers):
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                self.messages += not answers
                if answers and self.lose_answer.is_set():
                    self.lose_answer.clear()
                    time.sleep(0.05)
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@only_postgres
def test_a_write_is_one_message_and_counts_once_when_its_answer_is_lost(address):
    relay = Relay()
    port = relay.listener.getsockname()[1]
    relayed = address.replace(f":{services.postgres().port}/", f":{port}/")
    with relay.listener, closing(open_store(relayed)) as store:
        relay.lose_answer.set()
        lease = store.create("a", "", SETTINGS)
        relay.lose_answer.set()
        store.append(lease, [Entry("step", 1), Entry("step", 2)])
        before = relay.messages
        store.release(lease, "stuck", {}, [Entry("step", 3), Entry("step", "x" * 999)])
        assert (relay.connections, relay.messages - before) == (3, 1)
        assert [entry.data for entry in store.entries("a")] == [1, 2, 3, "x" * 999]


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://iterant:hunter2@{server}/postgres", "authentication failed"),
        ("postgres://{server}/postgres?user=iterant&password=hunter2", "authentication failed"),
        ("postgresql://iterant:hunter2@{closed}/postgres", "refused"),
        ("postgresql://iterant:x@hunter2@{server}/postgres", "%40"),
        ("postgresql://iterant:x/hunter2@{server}/postgres", "%2F"),
        ("postgresql://iterant:hunter2%zz@{server}/postgres", "%25"),
        ("postgresql://iterant:hunter2@{server}/postgres?colour=red", "cannot be read"),
        ("mysql://iterant:hunter2@{server}/postgres", "postgresql:// URL"),
        ("host=127.0.0.1 password=hunter2", "postgresql:// URL"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(url, said):
    ports = {"server": services.postgres().port, "closed": services.free_port()}
    with pytest.raises(IterantError, match=said) as caught:
        open_store(url.format(**{name: f"{services.HOST}:{port}" for name, port in ports.items()}))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_database_that_cannot_hold_all_text_is_refused():
    options = "ENCODING LATIN1 LOCALE_PROVIDER libc TEMPLATE template0"
    with pytest.raises(UsageError, match="LATIN1"):
        open_store(services.postgres().new_database(options))


@only_postgres
def test_the_password_reaches_no_command_and_is_not_stored(store, address, tmp_path):
    seen = tmp_path / "seen"
    seen.mkdir()
    check = "env >> ../checked; test -f agent"
    arguments = ["Go", "--agent", "env > agent", "--check", check, "--no-sandbox", "--json"]
    ran = run_iterant("iterate", *arguments, cwd=seen, ITERANT_STORE=address)
    assert store.get(ran.json["run"]).status == "done"
    stored = [store.database.query(f"SELECT * FROM {t}") for t in ("runs", "entries", "blobs")]
    environments = (seen / "agent").read_text() + (tmp_path / "checked").read_text()
    assert "PATH=" in environments
    assert services.PASSWORD not in f"{stored}{ran}{environments}"
