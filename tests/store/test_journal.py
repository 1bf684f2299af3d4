"""Runs, journals, blobs and leases, on both databases."""

import io
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.command import wait_until

import iterant
from iterant.errors import MachineError, UsageError
from iterant.store import runs
from iterant.store.opening import open_store
from iterant.store.runs import Entry, LeaseLostError
from iterant.store.submissions import PIECE, BinaryBlobs, Submission, Submissions
from iterant.testing import ScriptedModel

SETTINGS = {"strategy": "ask", "caller": ""}
ODD = "nul \0 lone \ud800 \udfff frame \uffff0000\uffff 100% ? %s '); -- \\x00 é 🙂"


def count(store, table):
    return store.database.query(f"SELECT count(*) AS n FROM {table}")[0]["n"]


def test_a_run_is_stored_and_resumed(store, address):
    asked = {"criteria": ["under 3 words"], "store": address}
    first = iterant.iterate("Go", model=ScriptedModel(["a b c d"]), max_iterations=1, **asked)
    second = iterant.resume(first.run, model=ScriptedModel(["a"]), max_iterations=2, store=address)
    assert (first.status, second.status, second.usage.calls) == ("max_iterations", "done", 2)
    assert store.find("last").outcome["result"] == "a"


def test_entries_come_back_in_order_from_any_point(store):
    lease = store.create("a", "", SETTINGS)
    entries = [Entry("step" if n % 2 else "event", {"n": n}, f"k#{n}", n / 3) for n in range(5)]
    store.append(lease, entries[:2])
    store.renew(lease)
    store.release(lease, "done", {"result": "x"}, entries[2:])
    assert store.entries("a") == entries
    assert store.entries("a", 3) == entries[3:]
    assert [entry.position for entry in store.entries("a", 1, kind="event")] == [3, 5]
    assert store.entries("a", 5) == store.entries("missing") == []
    assert store.lengths(["a", *map(str, range(1200))]) == {"a": 5}
    assert (store.get("a").status, store.get("a").outcome) == ("done", {"result": "x"})


def test_only_the_newest_checkpoint_keeps_its_state(store):
    lease, other = (store.create(run, "", SETTINGS) for run in "ab")
    store.append(other, [Entry("checkpoint", "theirs")])
    store.append(lease, [Entry("checkpoint", 1), Entry("step", 2)])
    store.append(lease, [Entry("checkpoint", 3), Entry("checkpoint", "4" * 999), Entry("step", 5)])
    store.abandon(lease)
    with pytest.raises(LeaseLostError):
        store.append(lease, [Entry("checkpoint", "late")])
    assert [entry.data for entry in store.entries("a")] == [None, 2, None, "4" * 999, 5]
    assert [entry.data for entry in store.entries("b")] == ["theirs"]
    store.delete("a")
    assert count(store, "checkpoints") == 1


def test_an_append_is_all_or_nothing(store):
    lease = store.create("a", "", SETTINGS)
    with pytest.raises(MachineError):
        store.append(lease, [Entry("step", 1), Entry(None, 2)])
    store.append(lease, [Entry("step", 3)])
    assert [(entry.position, entry.data) for entry in store.entries("a")] == [(1, 3)]


def test_a_long_text_is_stored_once_and_read_only_when_needed(store, monkeypatch):
    lease, old, new = store.create("a", "", SETTINGS), "old " * 999, "new " * 999
    store.append(lease, [Entry("step", [old, {"again": old}])])
    store.append(lease, [Entry("step", old), Entry("step", new)])
    assert count(store, "blobs") == 2
    read, query = [], store.database.query
    monkeypatch.setattr(store.database, "query", lambda *a: read.append(query(*a)) or read[-1])
    assert [entry.data for entry in store.entries("a", 2)] == [new]
    assert old not in str(read)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*ODD.split(), "\x01", '"', "\x01" + "a" * 24, "x" * 200])))
def test_any_text_comes_back_as_it_went_in(store, parts):
    text, run = " ".join(parts), store.new_id()
    lease = store.create(run, text, SETTINGS | {"caller": text[:99], "task": text}, text[:99])
    entry = Entry("step", {text: [text]}, text)
    store.release(lease, "done", {"result": text}, [entry])
    record = store.newest(1, caller=text[:99], tag=text[:99], containing=text)[0]
    assert (record.id, record.title, record.settings["task"]) == (run, text, text)
    assert (store.entries(run), record.outcome) == ([entry], {"result": text})


def test_runs_are_found_and_filtered(store):
    for run, title, caller in [
        ("ab1", "Fix 100% of É", "x"),
        ("ab2", "b", "y"),
        ("c3", "c", "x\0"),
    ]:
        lease = store.create(run, title, SETTINGS | {"caller": caller}, tag=caller.upper())
    store.release(lease, "done", {}, ())

    def ids(*limit, **tests):
        return [record.id for record in store.newest(*limit, **tests)]

    assert (ids(), ids(1), ids(before="ab2")) == (["c3", "ab2", "ab1"], ["c3"], ["ab1"])
    assert (ids(caller="x"), ids(tag="Y"), ids(under_way=True)) == (["ab1"], ["ab2"], ids()[1:])
    assert ids(statuses=["done", "stuck"]) == ids(containing="C3") == ["c3"]
    assert ids(containing="%") == ids(containing="OF é") == ids(containing="é of") == ["ab1"]
    assert ids(1, containing="ab1 ") == ["ab1"] and ids(containing="strategy") == []
    assert store.find(" C").id == store.find("last").id == "c3"
    with pytest.raises(UsageError, match="several ids"):
        store.find("ab")
    with pytest.raises(UsageError, match="No run matches"):
        store.find("a%")
    with pytest.raises(UsageError, match="exists already"):
        store.create("c3", "", SETTINGS)


def test_a_lapsed_lease_is_taken_over_once_and_its_holder_fenced_out(store):
    store.lease_seconds = 0.05
    old = store.create("a", "", SETTINGS)
    wait_until(lambda: store.get("a").status == "interrupted")
    store.lease_seconds, seen = 60, store.get("a")
    new = store.claim(seen, SETTINGS)
    for stale in (seen, store.get("a")):
        with pytest.raises(UsageError, match="is running"):
            store.claim(stale, SETTINGS)
    late = [Entry("step", "late" * 99)]
    for write in (
        lambda: store.append(old, late),
        lambda: store.release(old, "done", {}, late),
        lambda: store.renew(old),
        lambda: store.cancel_requested(old),
    ):
        with pytest.raises(LeaseLostError):
            write()
    store.abandon(old)
    store.append(new, [Entry("step", 1)])
    assert [entry.data for entry in store.entries("a")] == [1]
    assert (store.get("a").status, count(store, "blobs")) == ("running", 0)


def test_an_abandoned_run_is_free_at_once(store):
    lease = store.create("a", "", SETTINGS)
    store.request_cancel("a")
    assert store.cancel_requested(lease)
    store.abandon(lease)
    with pytest.raises(LeaseLostError):
        store.release(lease, "cancelled", {}, ())
    assert (store.get("a").status, store.get("a").cancel_requested) == ("interrupted", True)
    assert not store.cancel_requested(store.claim(store.get("a"), SETTINGS))


def test_another_machines_process_is_judged_by_its_lease(store, monkeypatch):
    monkeypatch.setattr(runs, "this_process", lambda: '["elsewhere", 4194305, 0]')
    store.create("a", "", SETTINGS)
    assert store.get("a").status == "running"


@pytest.mark.parametrize("address", ["postgres"], indirect=True)
def test_leases_go_by_the_servers_clock(store, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now - 9999)
    store.create("a", "", SETTINGS)
    monkeypatch.setattr(time, "time", lambda: now + 9999)
    assert store.get("a").status == "running"


@pytest.mark.parametrize("length", ["soon", "0", "2d"])
def test_a_bad_lease_length_is_refused(length, monkeypatch):
    monkeypatch.setenv("ITERANT_LEASE", length)
    with pytest.raises(UsageError, match="ITERANT_LEASE"):
        open_store()


def test_the_first_submission_stands_and_goes_with_its_run(store):
    submissions, first = Submissions(store.database), Submission("a", "1", {"text": ODD})
    assert submissions.add(first) == submissions.add(Submission("a", "2", None)) == first
    submissions.remove(Submission("a", "2", None))
    assert submissions.get("a") == first
    blobs, content = BinaryBlobs(store.database, "a"), bytes(range(256)) * (PIECE // 100)
    digests = blobs.put(io.BytesIO(content))
    blobs.drop_if_unused()
    assert (len(digests), b"".join(blobs.get(digests))) == (3, content)
    store.append(store.create("a", "", SETTINGS), [Entry("step", "x" * 999)])
    store.delete("a")
    tables = ("runs", "entries", "blobs", "binary_blobs", "submissions")
    assert [count(store, table) for table in tables] == [0] * 5


def test_old_runs_are_listed_and_deleted_unless_resumed_since(store, monkeypatch):
    monkeypatch.setattr(runs, "_MOST_VALUES", 2)
    for run in "abcd":
        store.release(store.create(run, "", SETTINGS), "stuck", {}, ())
        BinaryBlobs(store.database, run).put(io.BytesIO(b"files"))
    a, b, c = store.untouched_since(store.get("d").updated)
    store.claim(b, SETTINGS)
    assert [store.delete(old.id, old.fence) for old in (a, b, c)] == [True, False, True]
    assert ([record.id for record in store.newest()], count(store, "binary_blobs")) == (
        ["d", "b"],
        2,
    )
