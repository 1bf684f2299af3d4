"""Telling that a new project's test command fails only because there is no test yet."""

import re

from iterant.checks.base import Evaluation
from iterant.engine.workspace import Workspace

NO_TESTS = Evaluation(True, "the project has no test yet", 1.0)
_TEST_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun|make|just)(?: run)? test\b")


def has_nothing_to_run(
    workspace: Workspace, snapshot: str | None, command: str, found: Evaluation
) -> bool:
    """Never for the files as they began: work that changed nothing gets no such leave."""
    from iterant.runners.project import kinds_of
    from iterant.workspace.protection import is_test

    files, report = workspace.files, found.report
    counted = report and (report.passed or report.failed or report.problems or report.broken)
    if not (files and snapshot) or found.passed or found.timed_out or counted:
        return False
    paths = files.snapshots.files(snapshot)
    if not files.changed_by_run(snapshot) or any(map(is_test, paths)):
        return False
    kinds = kinds_of(command, paths, lambda path: workspace.read_text(snapshot, path) or "")
    return "tests" in kinds or bool(_TEST_SCRIPT.match(command))
