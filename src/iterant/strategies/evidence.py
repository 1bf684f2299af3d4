"""Evaluating an attempt so that a pass can be believed, and a failure too.

A check's first answer is put to the test wherever something other than the work could explain it:
chance, an edited test, a suppression, or the check's own changes to the files.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from iterant import events
from iterant.checks.base import Evaluation
from iterant.checks.criteria import is_final
from iterant.engine.objective import NOT_JUDGED, NOT_RUN, Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators import Candidate, evaluate
from iterant.reports import Report
from iterant.strategies.judging import Judging
from iterant.wording import some

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.files import Files
    from iterant.engine.guard import Guard
    from iterant.workspace.snapshots import Changes

CONFIRMATIONS = 2  # further runs of a check that began to pass with no change

Contents = Mapping[str, bytes | None]  # None for a file that is not to be there


async def evaluated(
    run: Run,
    workspace: Workspace,
    board: Scoreboard,
    attempt: Attempt,
    hand_back: Callable[[Attempt], None] | None = None,
) -> Attempt:
    """With every criterion tried once: by code, by the judge, and if all pass, the final checks.

    `hand_back` gets the attempt if the run ends at the judge, as it does where that cannot tell.
    """
    judging, kinds = Judging(run, workspace, board), [each.kind for each in board.criteria]
    final = [at for at, criterion in enumerate(board.criteria) if is_final(criterion)]
    found, steps = [NOT_RUN] * len(kinds), dict[int, str]()
    for at in (at for at in range(len(kinds)) if at not in final):
        if kinds[at] == "judged" and (earlier := judging.earlier(at, attempt)):
            found[at] = earlier
        else:
            found[at], steps[at] = NOT_JUDGED, run.journal.next_key("check")

    async def by_code(at: int) -> Evaluation:
        candidate = _candidate(board, at, attempt.text, attempt.snapshot)
        return await evaluate(run, workspace, board.criteria[at], candidate, steps.pop(at, ""))

    for at in [at for at in steps if kinds[at] != "judged"]:
        found[at] = await by_code(at)
        if found[at].unsure:
            found[at] = judging.in_place_of(found[at], at, attempt)
        if found[at] == NOT_JUDGED:
            steps[at] = run.journal.next_key("check")
    attempt, steps = replace(attempt, evaluations=found), dict(sorted(steps.items()))
    try:
        attempt = await judging.judged(attempt, steps) if steps else attempt
        while hand_back and judging.is_open(attempt):
            attempt = await judging.with_the_users_help(attempt)
    except BaseException:  # a cancel or a time limit too
        if hand_back:
            hand_back(attempt)
        raise
    if attempt.passes + len(final) == len(kinds):
        for at in final:
            attempt = attempt.with_evaluation(at, await by_code(at))
    return attempt


@dataclass(frozen=True)
class Evidence:
    """A method takes an evaluated attempt, and leaves the workspace at the one it returns."""

    run: Run
    workspace: Workspace
    board: Scoreboard
    files: Files
    guard: Guard

    async def tested(self, attempt: Attempt) -> Attempt:
        # Counted apart, so that the steps of a run from before these tests still line up.
        with self.run.journal.branch(self.run.journal.next_key("evidence")):
            attempt = await self._without_freed_tests(attempt)
            attempt = await self._without_chance(attempt)
            attempt = await self._with_original_tests(attempt)
            return await self._without_suppressions(attempt)

    async def _without_freed_tests(self, attempt: Attempt) -> Attempt:
        """Tests may go from a file under --allow-edit. All others must still run."""
        from iterant.workspace.protection import is_test

        files, board, snapshot = self.files, self.board, attempt.snapshot
        assert snapshot is not None
        uncounted = [at for at in board.uncounted(attempt) if board.reference(at)]
        if not (uncounted and self.run.settings.allow_edit):
            return attempt
        tests = filter(is_test, files.changed(files.start, snapshot))
        freed = (path for path in tests if not self.guard.is_protected(path))
        if not (gone := {path: None for path in freed if files.snapshots.entry(files.start, path)}):
            return attempt
        variant = await files.derive(files.start, gone)
        async with files.checked_out(variant, back_to=snapshot):
            for at in uncounted:
                candidate = Candidate("", variant)
                rest = await evaluate(self.run, self.workspace, board.criteria[at], candidate)
                if required := _as_required(rest, board.reference(at)):
                    board.still_required[at] = required
        for at in filter(board.still_required.__contains__, uncounted):
            attempt = attempt.with_evaluation(at, await self._check(at, attempt.text, snapshot))
        return attempt

    async def _without_chance(self, attempt: Attempt) -> Attempt:
        """Run a check again if it flipped with no change, or if its failure is a surprise."""
        before, found = self.board.current, list(attempt.evaluations)
        for at in self._ran(attempt, before):
            assert before is not None
            now, was = found[at], before.evaluations[at]
            if attempt.snapshot == before.snapshot and now.passed != was.passed and not now.excused:
                found[at] = await self._confirmed(at, attempt, was)
            elif attempt.snapshot != before.snapshot and self._is_surprise(at, attempt, before):
                again = await self._check(at, attempt.text, attempt.snapshot)
                if self.board.better_on([at], attempt.with_evaluation(at, again), attempt):
                    self._name_flaky(at, now, again)
                    found[at] = again
        return await self._with_final_checks(replace(attempt, evaluations=found))

    def _is_surprise(self, at: int, attempt: Attempt, before: Attempt) -> bool:
        """A broken build would only break again, and a check that hung may hang again."""
        now, was = attempt.evaluations[at], before.evaluations[at]
        if (
            now.passed
            or now.timed_out
            or (now.report and (now.report.broken or now.report.problems))
        ):
            return False
        known = was.report is not None and len(was.failing) == was.report.failed
        newly_failing = known and bool(set(now.failing) - set(was.failing))
        return newly_failing or self.board.better_on([at], before, attempt)

    async def _confirmed(self, at: int, attempt: Attempt, earlier: Evaluation) -> Evaluation:
        """The check has both passed and failed on these files."""
        runs = [attempt.evaluations[at]]
        self._name_flaky(at, runs[0], earlier)
        for _ in range(CONFIRMATIONS if runs[0].passed else 1):
            runs.append(await self._check(at, attempt.text, attempt.snapshot))
            if not runs[-1].passed:
                evidence = f"flaky, as it also passed on the same files: {runs[-1].evidence}"
                return replace(runs[-1], evidence=evidence)
        return runs[-1]

    def _name_flaky(self, at: int, one: Evaluation, other: Evaluation) -> None:
        tests = some(sorted(set(one.failing) ^ set(other.failing)))
        command = self.board.criteria[at].spec["command"]
        self.run.warn(
            "flaky",
            f"`{command}` is flaky: it gave different results on the same files"
            + (f" ({tests})." if tests else "."),
        )

    async def _with_final_checks(self, attempt: Attempt) -> Attempt:
        """A second run may have cleared the way for them."""
        waiting = [at for at, found in enumerate(attempt.evaluations) if found == NOT_RUN]
        if attempt.passes + len(waiting) == len(attempt.evaluations):
            for at in waiting:
                found = await self._check(at, attempt.text, attempt.snapshot)
                attempt = attempt.with_evaluation(at, found)
        return attempt

    async def _with_original_tests(self, attempt: Attempt) -> Attempt:
        """Additions to existing tests stay only if they hide no failure of those tests."""
        assert attempt.snapshot is not None
        edited = await self.files.work(lambda: self.guard.edited_tests(attempt.snapshot or ""))
        if not edited:
            return attempt
        originals = await self.files.work(lambda: self.guard.original_tests(attempt.snapshot or ""))
        found = await self._on_variant(attempt, attempt.snapshot, originals, self._ran(attempt))
        if found and not any(_hides(attempt.evaluations[at], each) for at, each in found.items()):
            return attempt
        attempt = await self._rewritten(attempt, {path: originals[path] for path in edited})
        self.run.emit(events.FilesPutBack(paths=edited))
        attempt = replace(attempt, blocked=sorted({*attempt.blocked, *edited}))
        return await evaluated(self.run, self.workspace, self.board, attempt)

    async def _without_suppressions(self, attempt: Attempt) -> Attempt:
        """A check that failed at the start counts as it does with new suppressions taken out."""
        baseline, snapshot = self.board.baseline, attempt.snapshot
        assert baseline is not None and snapshot is not None
        improved = [
            at
            for at in self._ran(attempt)
            if not baseline.evaluations[at].passed and self.board.better_on([at], attempt, baseline)
        ]
        if not improved:
            return attempt
        plain = await self.files.work(lambda: self.guard.without_suppressions(snapshot))
        for at, found in (await self._on_variant(attempt, snapshot, plain, improved)).items():
            if self.board.better_on([at], attempt, attempt.with_evaluation(at, found)):
                found = replace(
                    found,
                    evidence=f"without the new suppressions in {some(sorted(plain))}: "
                    + found.evidence,
                    fix="Take the suppressions out, and fix what they hide.",
                )
                attempt = attempt.with_evaluation(at, found)
        return attempt

    async def new_tests_fail_at_start(self, attempt: Attempt) -> bool:
        """Whether the work's tests, put on the starting code, fail a check that passed there."""
        snapshot = attempt.snapshot
        assert snapshot is not None
        with self.run.journal.branch(self.run.journal.next_key("proof")):
            tests = await self.files.work(lambda: self.guard.new_tests(snapshot))
            found = await self._on_variant(attempt, self.files.start, tests, self._ran(attempt))
        return any(not each.passed and not each.timed_out for each in found.values())

    async def as_it_passed(self, attempt: Attempt) -> Attempt:
        """Keep what a check such as `ruff --fix` mended, since those are the files that passed.

        A check that writes something new each time, as to a log, has mended nothing.
        """
        mended, menders = attempt, set[int]()
        with self.run.journal.branch(self.run.journal.next_key("mended")):
            while mended.acceptable and (rewrites := _rewrites(mended)):
                at, after = rewrites[0]
                if at in menders:
                    await self.workspace.roll_back(attempt.snapshot)
                    return attempt
                menders.add(at)
                paths = self.workspace.modified(mended.snapshot, after)
                contents = {path: self.files.snapshots.entry(after, path) for path in paths}
                mended = await self._rewritten(mended, contents)
                mended = await evaluated(self.run, self.workspace, self.board, mended)
            if menders:
                names = some(self.workspace.modified(attempt.snapshot, mended.snapshot))
                self.run.notice(
                    f"A check changed {names} in order to pass, so that change is kept."
                )
        return mended

    def _ran(self, *attempts: Attempt | None) -> list[int]:
        """The checks on files that were run on all of these."""
        return [
            at
            for at in self.board.on_files
            if all(
                each and each.evaluations and each.evaluations[at] != NOT_RUN for each in attempts
            )
        ]

    async def _check(self, at: int, text: str, snapshot: str | None) -> Evaluation:
        candidate = _candidate(self.board, at, text, snapshot)
        return await evaluate(self.run, self.workspace, self.board.criteria[at], candidate)

    async def _on_variant(
        self, attempt: Attempt, base: str, contents: Contents, criteria: Sequence[int]
    ) -> dict[int, Evaluation]:
        """What these checks find on `base` with other contents. Empty if there are none."""
        assert attempt.snapshot is not None
        if not contents or not criteria:
            return {}
        variant = await self.files.derive(base, contents)
        async with self.files.checked_out(variant, back_to=attempt.snapshot):
            return {at: await self._check(at, attempt.text, variant) for at in criteria}

    async def _rewritten(self, attempt: Attempt, contents: Changes) -> Attempt:
        assert attempt.snapshot is not None and self.board.current is not None
        snapshot = await self.files.derive(attempt.snapshot, contents)
        await self.files.roll_back(snapshot)
        changed = self.files.changed(self.board.current.snapshot or self.files.start, snapshot)
        return replace(attempt, snapshot=snapshot, changed=changed)


def _candidate(board: Scoreboard, at: int, text: str, snapshot: str | None) -> Candidate:
    required = board.still_required.get(at)
    return Candidate(text, snapshot, board.reference(at), still_required=required)


def _as_required(rest: Evaluation, whole: Evaluation | None) -> Report | None:
    """From a check's run without the freed files. None where that could count no tests."""
    report = rest.report or Report()
    if not (whole and whole.report) or rest.timed_out or report.broken or report.unloaded:
        return None
    if not report.passed + report.failed:  # they were all freed, but one must still run
        report = Report(passed=1)
    return replace(report, skipped=whole.report.skipped, skips=whole.report.skips)


def _rewrites(attempt: Attempt) -> list[tuple[int, str]]:
    return [(at, each.rewrote) for at, each in enumerate(attempt.evaluations) if each.rewrote]


def _hides(edited: Evaluation, original: Evaluation) -> bool:
    """Whether the original tests show a failure that the edited ones do not."""
    if original.passed or edited.passed:
        return not original.passed
    if original.failing and edited.failing:
        return not set(original.failing) <= set(edited.failing)
    return bool(original.report and edited.report and original.report.failed > edited.report.failed)
