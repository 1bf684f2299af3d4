"""What iterant adds to an iteration: the time from one attempt's end to the next one's start,
less the same in a plain loop."""

import shlex
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import iterant

from .plain import Row
from .repository import Edits, Repository

ROUNDS = 9
LIST = "steps.txt"
ALL_DONE = f"! grep -q todo {LIST}"
STEP_TESTS = "import unittest\n\n\nclass Steps(unittest.TestCase):\n" + "".join(
    f"    def test_{step}(self):\n        self.assertIn('done {step}', open('{LIST}').read())\n"
    for step in range(1, ROUNDS + 1)
)


def generated(root: Path, files: int) -> Repository:
    """A tree whose one check passes one more test after each attempt."""
    root.mkdir()
    repository = Repository(root, f"{shlex.quote(sys.executable)} -m unittest")
    repository.git("init", "--quiet")
    repository.git("commit", "--quiet", "--allow-empty", "--message=Start")
    edits: Edits = {
        f"package{n // 500}/module{n // 20}/file{n}.py": f"value = {n}\n" * 100
        for n in range(files)
    }
    repository.commit("HEAD", edits | {"test_steps.py": STEP_TESTS})
    # Files that are newer than a tick of the clock are read again, by git and by iterant.
    time.sleep(min(3, files / 1000))
    return repository


def measure(repository: Repository, head: str, checks: list[str], options: dict[str, Any]) -> Row:
    stamps = repository.root.with_name("stamps")
    stamp = f"date +%s.%N >> {shlex.quote(str(stamps))}"
    agent = f"{stamp}; sed -i '0,/todo/s//done/' {LIST}; {stamp}"

    def begin() -> None:
        repository.check_out(head)
        steps = "".join(f"todo {step}\n" for step in range(1, ROUNDS + 1))
        (repository.root / LIST).write_text(steps)
        stamps.write_text("")

    def gap() -> float:
        times = [float(line) for line in stamps.read_text().split()]
        gaps = [start - end for end, start in zip(times[1::2], times[2::2], strict=False)]
        return statistics.median(gaps)

    begin()
    for _ in range(ROUNDS):
        for command in (agent, *checks):
            repository.run(command)
    plain = gap()
    begin()
    outcome = iterant.iterate(
        "Do the next step",
        checks=checks,
        agent=agent,
        dir=repository.root,
        max_iterations=ROUNDS,
        **options,
    )
    if not outcome.verified:
        raise OSError(f"The timed run in {repository.root} ended short: {outcome.reason}")
    files = len(repository.files(head))
    return {"files": files, "checks": len(checks), "plain": plain, "iterant": gap()}
