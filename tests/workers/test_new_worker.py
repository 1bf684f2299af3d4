"""A new worker is one class and one row."""

import pytest

import iterant
from iterant import registry
from iterant.workers.base import Worker, WorkResult


class Counter(Worker):
    async def attempt(self, brief):
        async def count():
            (self.workspace.root / "n.txt").write_text(f"{brief.number}\n")
            return f"Wrote {brief.number}."

        return WorkResult(await self.run.once("count", str, count))


@pytest.fixture(autouse=True)
def row(monkeypatch):
    monkeypatch.setattr(registry, "Counter", Counter, raising=False)
    counter = registry.WorkerKind("iterant.registry:Counter", "counter")
    monkeypatch.setattr(registry, "WORKERS", [*registry.WORKERS, counter])


def test_it_works_under_the_checks_with_no_model(tmp_path):
    outcome = iterant.iterate("Count", checks="grep -qx 2 n.txt", agent="counter", dir=tmp_path)
    assert (outcome.verified, outcome.iterations, outcome.result) == (True, 2, "Wrote 2.")
    assert (outcome.changed_files, outcome.usage.calls) == (["n.txt"], 0)


def test_its_row_says_whether_a_budget_can_hold(tmp_path):
    with pytest.raises(iterant.UsageError, match="--max-cost cannot see"):
        iterant.iterate("Count", checks="true", agent="counter", dir=tmp_path, max_cost=1)
