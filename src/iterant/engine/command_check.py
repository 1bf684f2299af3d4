"""Evaluating `passes: CMD`."""

import os
from dataclasses import replace
from pathlib import Path

from iterant import runners
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import is_holdout
from iterant.engine.commands import Commands
from iterant.engine.files import Files
from iterant.engine.run import Run
from iterant.engine.verdict import Verdict
from iterant.sandbox import Completed, tempdirs

OUTPUT_LIMIT = 200_000  # characters; test results are read from it, so it is generous
LARGEST_REPORT = 32_000_000  # bytes


async def check_command(
    run: Run,
    commands: Commands,
    files: Files | None,
    criterion: Criterion,
    text: str,
    snapshot: str | None,
    before: Verdict | None,
) -> Verdict:
    """Run the command on a snapshot. `before` is what it found on earlier files."""
    command = criterion.spec["command"]
    if not await commands.allows(command):
        return Verdict(Evaluation(False, "the user declined to run this check"))
    # A check that a crash cut off may have left files behind. It is safe to run again.
    if not run.begin() and files and snapshot:
        await files.tidy(snapshot)
    env, collect = runners.report_request(command)
    named = [commands.folder / path for path in runners.junit_paths(command)]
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
    written = filter(
        None, (tempdirs.read_report(p, commands.folder, LARGEST_REPORT) for p in fresh)
    )
    # Paths in the workspace are shown as the file tools take them.
    prefix = f"{commands.shell.root}{os.sep}"
    done = replace(done, output=done.output.replace(prefix, ""))
    junit = [xml.replace(prefix, "") for xml in (*done.collected.values(), *written)]
    report = runners.read_report(done.output, junit)
    touched = await files.tidy(snapshot) if files and snapshot else []
    finding = _finding(done, report, run.settings.check_timeout)
    if finding.passed and before is not None:
        if missing := runners.missing_tests(before.report, report):
            finding = Evaluation(False, missing, fix="Make the tests run, and pass.")
            report = None  # or tests that never ran would count towards the attempt's score
        # A formatter may always rewrite the tests. Only what is new can be the work's doing.
        elif new := [path for path in touched if path not in before.touched]:
            evidence = f"protected files were changed while the check ran: {', '.join(new)}"
            finding, report = Evaluation(False, evidence, fix="Leave those files alone."), None
    if report:  # the failures are already in the finding, and may be many
        report = replace(report, failures=[])
    return Verdict(_concealed(finding, done) if is_holdout(criterion) else finding, report, touched)


def _finding(done: Completed, report: runners.Report | None, timeout: float) -> Evaluation:
    total = report.passed + report.failed if report else 0
    tally = f"{report.passed} of {total} tests passed" if report and total else ""
    if done.exit_code == 0:
        return Evaluation(True, tally or "exit 0", 1.0)
    detail = runners.feedback(report, done.output)
    if done.timed_out:
        evidence = f"the check timed out after {timeout:g} s"
    elif report and report.failures:
        first = report.failures[0]
        versus = f"expected {first.expected}, got {first.actual}" if first.expected else first.error
        evidence = f"{tally}; {first.test}: {versus}"
    else:
        last = detail.strip().splitlines()[-1:]
        evidence = ": ".join([f"exit {done.exit_code}", *last])
    line = " ".join(evidence.split())
    line = line if len(line) <= 240 else f"{line[:239]}…"
    return Evaluation(
        False,
        f"{line} ({done.blocked})" if done.blocked else line,
        report.passed / (total + 1) if report else 0.0,
        "Fix the cause of this failure.",
        "" if detail.strip() in line else detail,
    )


def _concealed(finding: Evaluation, done: Completed) -> Evaluation:
    """A holdout's output goes no further than here, so that no later step can leak it."""
    if finding.passed:
        return finding
    ending = "timed out" if done.timed_out else f"failed (exit {done.exit_code})"
    fix = "Solve the task in general, not only for the cases that you can see."
    return Evaluation(False, f"the hidden check {ending}", finding.closeness, fix)


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() and not path.is_symlink() else None
