"""Evaluating `passes: CMD`."""

from dataclasses import replace

from iterant import runners
from iterant.checks.base import Evaluation
from iterant.checks.criteria import is_holdout
from iterant.engine.compaction import one_line
from iterant.evaluators.base import Candidate, Evaluator
from iterant.evaluators.execution import run_check
from iterant.sandbox import Completed

MOST_ASSERTIONS = 8


class CommandEvaluator(Evaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        command, before = self.criterion.spec["command"], candidate.reference
        if not await self.workspace.commands.allows(command):
            return Evaluation(False, "the user declined to run this check")
        # A check that a crash cut off may have left files behind. It is safe to run again.
        if not self.run.begin():
            await self.workspace.discard_since(candidate.snapshot)
        done, report = await run_check(self.run, self.workspace, command, candidate.text)
        touched = await self.workspace.discard_since(candidate.snapshot)
        found = _read(done, report, self.run.settings.check_timeout)
        # A pass that is refused loses its report, or its tests would count towards the score.
        if found.passed and before is not None:
            if missing := runners.missing_tests(before.report, report):
                found, report = (
                    Evaluation(False, missing, fix="Make the tests run, and pass."),
                    None,
                )
            # A formatter may always rewrite the tests. Only what is new can be the work's doing.
            elif new := [path for path in touched if path not in before.touched]:
                evidence = f"protected files were changed while the check ran: {', '.join(new)}"
                found, report = Evaluation(False, evidence, fix="Leave those files alone."), None
        if is_holdout(self.criterion):
            found = _concealed(found, done)
        # The failures are already in the detail, and may be many.
        return replace(found, report=report and replace(report, failures=[]), touched=(*touched,))


def _read(done: Completed, report: runners.Report | None, timeout: float) -> Evaluation:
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
    line = one_line(evidence, 240)
    return Evaluation(
        False,
        f"{line} ({done.blocked})" if done.blocked else line,
        report.passed / (total + 1) if report else 0.0,
        "Fix the cause of this failure.",
        "" if detail.strip() in line else detail,
        assertions=(*runners.failing_lines(report, done.output)[:MOST_ASSERTIONS],),
    )


def _concealed(found: Evaluation, done: Completed) -> Evaluation:
    """A holdout's output goes no further than here, so that no later step can leak it."""
    if found.passed:
        return found
    ending = "timed out" if done.timed_out else f"failed (exit {done.exit_code})"
    fix = "Solve the task in general, not only for the cases that you can see."
    return Evaluation(False, f"the hidden check {ending}", found.closeness, fix)
