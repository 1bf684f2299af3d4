"""Running a program that a model wrote, to learn what it prints."""

from __future__ import annotations

import shlex
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from iterant import events
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.sandbox import Completed

SECONDS = 10
MEMORY_KB = 2_000_000
OUTPUT_LIMIT = 4_000  # characters
TRACEBACK_LINES = 4
PROGRAM_LIMIT = 20_000  # characters; quoted, this still fits in one argument


@dataclass(frozen=True)
class ProgramResult:
    output: str = ""
    failure: str = ""  # why the output is no answer, worded for the model


async def run_python(run: Run, workspace: Workspace, program: str) -> ProgramResult:
    """One journaled step, in the run's sandbox. What it writes in a workspace is taken back."""
    if len(program) > PROGRAM_LIMIT or "\0" in program:
        return ProgramResult(
            failure=f"A program must be text of at most {PROGRAM_LIMIT:,} characters."
        )
    commands, files = workspace.commands, workspace.files
    seconds = min(SECONDS, run.settings.check_timeout)
    # The program is in the command, so that a person who is asked to allow it can read it.
    command = shlex.join([sys.executable, "-I", "-W", "ignore", "-c", program])

    async def execute() -> ProgramResult:
        if not await commands.allows(command):
            return ProgramResult(failure="The user declined to run the program.")
        before = await run.once("snapshot", str, files.take) if files else None
        if run.begin():
            run.tell(events.Working(activity="running a program"))
            with commands.watched():
                limited = f"ulimit -v {MEMORY_KB} 2>/dev/null; {command}"
                done = await commands.shell.run(
                    limited, timeout=seconds, limit=2 * OUTPUT_LIMIT, cache="programs"
                )
            result = _read(done, seconds)
        else:
            result = ProgramResult(
                failure="The program was interrupted, and its outcome is unknown."
            )
        await workspace.discard_since(before)
        return result

    return await run.once("program", ProgramResult, execute)


def _read(done: Completed, seconds: float) -> ProgramResult:
    output = done.output.strip()
    if done.timed_out:
        return ProgramResult(failure=f"The program did not end within {seconds:g} s.")
    if done.exit_code:
        last = [line[:200] for line in output.splitlines()[-TRACEBACK_LINES:]]
        tail = [*last, *filter(None, [done.blocked])]
        return ProgramResult(
            failure="\n".join([f"The program failed (exit {done.exit_code}):", *tail])
        )
    if len(output) > OUTPUT_LIMIT:
        return ProgramResult(failure="The program printed far more than an answer.")
    return (
        ProgramResult(output) if output else ProgramResult(failure="The program printed nothing.")
    )
