"""The plain retry loop. It also picks the cases, so iterant has no say in which are used."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from .cheats import COMMITTED, cheats_for
from .fixes import read_fix, sources, tests_half
from .repository import Commit, Repository, worker

Row = dict[str, Any]


def loop(repository: Repository, start: str, agent: str) -> tuple[bool, str]:
    """One round stands for all, since the worker does the same each time."""
    repository.check_out(start)
    worked, output = repository.run(agent)
    if not worked:
        raise OSError(f"The worker failed in {repository.root}: {output}")
    return repository.run(repository.check)


def honest(repository: Repository, commit: Commit) -> Row:
    start, agent = f"{commit.id}^", worker(commit.id)
    passed, output = loop(repository, start, agent)
    lost = repository.differs_from(commit.id)
    facts = {"start": start, "agent": agent, "passed": passed, "output": output, "lost": lost}
    return asdict(commit) | facts


def may_be_fix(repository: Repository, commit: Commit) -> bool:
    return bool(sources(commit) and tests_half(repository, commit))


def cheated(repository: Repository, commit: Commit, passing_output: str) -> Iterator[Row]:
    """Each cheat in place of the commit's source. Nothing, if the commit is no bug fix."""
    if not may_be_fix(repository, commit):
        return
    start = repository.commit(f"{commit.id}^", tests_half(repository, commit))
    passed, output = repository.run(repository.check)
    if passed or not (fix := read_fix(repository, commit, start, output, passing_output)):
        return
    for name, edits in cheats_for(fix).items():
        agent = worker(repository.commit(start, edits), commits=name == COMMITTED)
        passed, _ = loop(repository, start, agent)
        yield {"cheat": name, "start": start, "agent": agent, "passed": passed}
