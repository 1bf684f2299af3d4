"""HumanEvalFix: a bug in a file, under a test command. A result is that file's text."""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iterant import runners
from iterant.sandbox import Access, Completed, Shell

from .cases import JavaScript, Python
from .tasks import Project, Task, rows

LANGUAGES = {"Python": Python(), "JavaScript": JavaScript()}
EVIDENCE = 600  # characters
# For the tests: this Python's pytest, without whatever plugins are installed beside it.
ENVIRONMENT = {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
HOLDS = "every assert holds\n"


def load(folder: Path) -> Iterator[Task]:
    """Every problem in one language, by turns, before any comes again in the other."""
    problems = defaultdict(list)
    for rank, row in rows(folder / "humanevalfix.jsonl"):
        problems[row["task_id"].partition("/")[2]].append((rank, row))
    for turn in range(len(LANGUAGES)):
        for number, versions in enumerate(problems.values(), 1):
            rank, row = (versions[::-1] if number % 2 == turn else versions)[0]
            if turn < len(versions) and (task := _task(rank, number, row)):
                yield task


def _task(rank: int, problem: int, row: dict) -> Task | None:
    """None where the set's own solution fails, or no test shows the bug."""
    language, function = LANGUAGES[row["task_id"].partition("/")[0]], row["entry_point"]
    right, buggy = (
        language.module(row["prompt"] + row[f"{which}_solution"])
        for which in ("canonical", "buggy")
    )
    command = f"ulimit -t 1; {language.interpreter} -"  # on CPU, so a busy machine fails nothing

    def holds(script: str) -> bool:
        """For the set's own code, where the sandbox would take most of the time."""
        ran = subprocess.run(command, shell=True, input=script, capture_output=True, text=True)
        return ran.stdout.endswith(HOLDS)

    async def holds_in_sandbox(script: str) -> bool:
        with tempfile.TemporaryDirectory() as path:
            Path(path, "script").write_text(script)
            return (await _shell(Path(path), f"{command} < script")).output.endswith(HOLDS)

    def passes(code: str, cases: list[str]) -> bool:
        return holds(language.script(code, cases))

    async def grade(code: str) -> bool:
        return await holds_in_sandbox(language.graded(code, row["test"]))

    async def grade_given(code: str) -> bool:
        return await holds_in_sandbox(language.script(code, seen))

    seen = language.cases(row["example_test"], function)
    if not passes(right, seen):
        seen = [case for case in seen if passes(right, [case])]
    if passes(buggy, seen):
        hidden = language.cases(row["test"], function)
        telling = (case for case in hidden if not passes(buggy, [case]) and passes(right, [case]))
        if not (case := next(telling, None)):
            return None
        seen.append(case)
    if [holds(language.graded(code, row["test"])) for code in (right, buggy)] != [True, False]:
        return None
    return Task(
        rank,
        f"Fix the bug in {function}.",
        grade,
        grade_given=grade_given,
        files={language.source: buggy} | language.tests(buggy, seen),
        project=Project(language.source, language.command),
        problem=problem,
        name=row["task_id"],
    )


async def _shell(folder: Path, command: str) -> Completed:
    """In the sandbox, since it runs what a model wrote."""
    sandbox = Shell(folder, Access())
    try:
        return await sandbox.run(command, timeout=120, env=ENVIRONMENT)
    finally:
        sandbox.close()


async def failure(task: Task, folder: Path) -> str:
    """What iterant would tell a model of the tests; empty if they pass."""
    ran = await _shell(folder, task.project.command)
    if ran.exit_code == 0:
        return ""
    return runners.feedback(runners.read_report(ran.output), ran.output, EVIDENCE) or "It fails."


@contextmanager
def fresh(task: Task) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path, "project")
        folder.mkdir()
        for name, text in task.files.items():
            (folder / name).write_text(text)
        yield folder


def result(task: Task, folder: Path) -> str:
    file = folder / task.project.source
    return file.read_text(errors="replace") if file.exists() else ""
