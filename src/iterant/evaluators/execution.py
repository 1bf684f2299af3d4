"""Running a check's command, and finding out what really happened in it."""

import os
import re
from dataclasses import replace
from pathlib import Path

from iterant import runners
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.evaluators import preflight
from iterant.runners.shell import Script
from iterant.sandbox import Completed, tempdirs

OUTPUT_LIMIT = 200_000  # characters; test results are read from it, so it is generous
LARGEST_REPORT = 32_000_000  # bytes
# These load no code, so an install that leads out of a copy cannot mislead them.
_READS_FILES = re.compile(
    r"test|\[|true|false|echo|printf|exit|cd|ls|cat|[ef]?grep|diff|cmp|wc|head|tail|sed|awk|jq|sort"
    r"|sleep|touch|tr|cut"
)


async def run_check(
    run: Run, workspace: Workspace, command: str, text: str, *, first: bool = False
) -> tuple[Completed, runners.Report | None]:
    """`first` is the run on the files as they are before the work.

    There a check that cannot run at all raises `Stop`.
    """
    script = Script(command)
    if script.runs_nothing(os.environ | {"ITERANT_OUTPUT": "set"}):
        cause = "nothing ran, as it has only comments, assignments or empty variables"
        if first:
            raise preflight.refusal(run.settings, command, cause)
        return Completed(1, cause), None
    require_own_code(workspace, command, script)
    done, report = await _execute(run, workspace, command, script, text)
    # A pipe in a Makefile or a script is out of reach, but what was printed behind it is not.
    if done.exit_code == 0 and _runs_scripts(script) and not script.may_expect_failure:
        if report and (report.failed or report.broken):
            done = replace(done, exit_code=1)
        elif preflight.lost_in_a_pipe(workspace.root, done.output):
            done = replace(done, exit_code=127)
    if first:
        preflight.require_runnable(run.settings, command, done, report)
    return done, report


def _runs_scripts(script: Script) -> bool:
    starters = {*preflight.LAUNCHERS, "sh", "bash"}
    return any(name in starters or name.endswith(".sh") for name in script.programs)


def require_own_code(workspace: Workspace, command: str, script: Script) -> None:
    """Only bubblewrap can show a copy at the original's path."""
    commands = workspace.commands
    if commands.shell.kind == "bubblewrap" or all(map(_READS_FILES.fullmatch, script.programs)):
        return
    if way_back := commands.way_back(command):
        raise Stop(
            "error",
            f"A check would test the original and not this copy, since {way_back} leads there",
            "work in the folder itself with `iterant iterate`, or on Linux use the bubblewrap "
            "sandbox, without --no-sandbox",
        )


async def _execute(
    run: Run, workspace: Workspace, command: str, script: Script, text: str
) -> tuple[Completed, runners.Report | None]:
    commands, root = workspace.commands, workspace.root
    env, collect = runners.report_request(command)
    named = [root / path for path in runners.junit_paths(command)]
    stale = {path: _modified(path) for path in named}
    commands.redate_changes()
    with commands.watched():
        done = await commands.shell.run(
            script.unmasked(),
            timeout=run.settings.check_timeout,
            files={"ITERANT_OUTPUT": text},
            env=env,
            collect=collect,
            limit=OUTPUT_LIMIT,
        )
    fresh = [path for path in named if _modified(path) not in (None, stale[path])]
    written = filter(None, (tempdirs.read_report(path, root, LARGEST_REPORT) for path in fresh))
    # Paths in the workspace are shown as the file tools take them.
    prefix = f"{commands.shell.root}{os.sep}"
    done = replace(done, output=done.output.replace(prefix, ""))
    junit = [xml.replace(prefix, "") for xml in (*done.collected.values(), *written)]
    return done, runners.read_report(done.output, junit, command=command, exit_code=done.exit_code)


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() and not path.is_symlink() else None
