"""MBPP: an arm sees two asserts, and all of them grade."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from iterant.sandbox import Access, Shell

from .tasks import Task, rows

SEEN = 2
# Limits on CPU and not on the clock, so that a busy machine fails no right answer.
COMMAND = 'ulimit -t 4 -v 2000000; python3 -I -S "$RUNNER" "$CODE" "$TESTS"'
RUNNER = """
import sys
code, tests = (open(path).read() for path in sys.argv[1:])
scope, line = {"__name__": "solution"}, ""
try:
    exec(compile(code, "solution.py", "exec"), scope)
    for line in tests.splitlines():
        exec(line, scope)
except BaseException as error:
    print(f"\\n{type(error).__name__}: {str(error)[:200] or line}")
else:
    print("\\nevery assert holds")
"""
_verdicts: dict[tuple[str, ...], tuple[bool, str]] = {}


def load(folder: Path) -> Iterator[Task]:
    for rank, row in rows(folder / "mbpp.jsonl"):
        yield _task(rank, row["prompt"], row["test_imports"], row["test_list"])


def _task(rank: int, prompt: str, imports: list[str], asserts: list[str]) -> Task:
    async def passes_the_asserts(code: str) -> tuple[bool, str]:
        return await run(code, imports + asserts[:SEEN])

    async def grade(code: str) -> bool:
        return (await run(code, imports + asserts))[0]

    async def grade_given(code: str) -> bool:
        return (await passes_the_asserts(code))[0]

    prompt = "\n".join([prompt, *asserts[:SEEN]])
    return Task(rank, prompt, grade, ["valid Python", passes_the_asserts], grade_given)


async def run(code: str, tests: list[str]) -> tuple[bool, str]:
    if (code, *tests) not in _verdicts:
        files = {"RUNNER": RUNNER, "CODE": code, "TESTS": "\n".join(tests)}
        with tempfile.TemporaryDirectory() as folder:
            shell = Shell(Path(folder), Access())
            try:
                done = await shell.run(COMMAND, timeout=120, files=files)
            finally:
                shell.close()
        said = done.output.strip().rpartition("\n")[2] if done.exit_code == 0 else "it never ended"
        _verdicts[code, *tests] = said == "every assert holds", said
    return _verdicts[code, *tests]
