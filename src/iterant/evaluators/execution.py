"""Running a check's command, and finding out what really happened in it."""

import os
from dataclasses import replace
from pathlib import Path

from iterant import runners
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.sandbox import Completed, tempdirs

OUTPUT_LIMIT = 200_000  # characters; test results are read from it, so it is generous
LARGEST_REPORT = 32_000_000  # bytes


async def run_check(
    run: Run, workspace: Workspace, command: str, text: str, *, first: bool = False
) -> tuple[Completed, runners.Report | None]:
    """`first` is the run on the files as they are before the work."""
    commands, root = workspace.commands, workspace.root
    env, collect = runners.report_request(command)
    named = [root / path for path in runners.junit_paths(command)]
    stale = {path: _modified(path) for path in named}
    with commands.watched():
        done = await commands.shell.run(
            command,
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
    return done, runners.read_report(done.output, junit)


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() and not path.is_symlink() else None
