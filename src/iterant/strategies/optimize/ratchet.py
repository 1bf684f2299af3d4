"""Holding work to a number: the criteria guard, and only a gain that is not noise is kept."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

from iterant import events
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import basis, is_holdout
from iterant.engine.objective import Attempt
from iterant.engine.state import Stop
from iterant.evaluators import Candidate, evaluate
from iterant.evaluators.metric import Measurement, Meter, Survey
from iterant.noise import Confirmation, Measure, Measurements
from iterant.outcome import CriterionResult, Metric, RunWarning
from iterant.runners import readings
from iterant.strategies.ratchet import Ratchet
from iterant.wording import quantity, some

AT_THE_END = Evaluation(False, "not run, as it waits for the final result")
TRIES = 3  # of files that gave a number before
REASONS = {
    "better": "a gain",
    "worse": "worse than the best",
    "same": "the same as the best",
    "unclear": "no gain that stands out from the noise",
}


@dataclass
class Record:
    """What is known of the number since the start was measured."""

    survey: Survey
    start: Attempt
    known: Measurements
    count: int  # of measurements
    seconds: float  # for the latest
    asked: str | None  # the value of --metric
    # Each of these is about the best attempt, and is dropped with it.
    confirmation: Confirmation | None = None
    reached: tuple[float, bool] | None = None  # a target, and whether it was
    hidden: list[Evaluation] = field(default_factory=list)  # one for each holdout


@dataclass(frozen=True)
class Trial:
    attempt: Attempt
    reason: str
    won: bool = False
    value: float | None = None
    measurements: int = 0
    output: str = ""  # of a benchmark that gave no number


class NoNumber(Exception):
    def __init__(self, found: Measurement) -> None:
        super().__init__(found.failure)
        self.found = found


@dataclass(frozen=True, kw_only=True)
class MetricRatchet(Ratchet):
    meter: Meter
    recorded: Callable[[], Record | None]  # None until the start has been measured

    @property
    def record(self) -> Record:
        record = self.recorded()
        assert record
        return record

    @property
    def best(self) -> Attempt:
        return self.board.current or self.record.start

    @property
    def holdouts(self) -> list[Criterion]:
        return list(filter(is_holdout, self.run.settings.criteria))

    def given_criteria(self) -> Sequence[Criterion]:
        """A holdout that chose among attempts would no longer be held out."""
        return [each for each in self.run.settings.criteria if not is_holdout(each)]

    def hand_back(self, unjudged: Attempt) -> None:
        """An attempt with no number is never the result."""

    async def protect(self, commands: Sequence[str]) -> None:
        record = self.recorded()
        await self.protect_with(record.survey if record else None)

    async def protect_with(self, survey: Survey | None) -> None:
        benchmark, guard = self.run.settings.benchmark, self.workspace.guard
        if not (guard and benchmark):
            return
        checks = [c for c in (*self.board.criteria, *self.holdouts) if c.kind == "command"]
        commands = [check.spec["command"] for check in checks]
        if survey is None:
            await guard.protect(commands, announce=False)
            return
        roles, commands = survey.roles, [*commands, *filter(None, [benchmark.command])]
        # A build that was put back would be stale, and dated so that nothing renews it.
        named = [p for p in roles.builds if any(PurePath(p).name in each for each in commands)]
        builds = [path for path in named if path not in survey.stored_builds]
        fixed = [*roles.folders, *(p for p in roles.fixed if not p.startswith((*roles.folders,)))]
        await guard.protect(commands, fixed=fixed, freed=[*roles.freed, *builds])

    async def measure_start(self, start: Attempt, survey: Survey) -> Record:
        taken = list[Measurement]()

        async def measure() -> float:
            taken.append(await self.meter.measure(start, survey) if taken else survey.first)
            if (value := taken[-1].value) is None:
                raise NoNumber(taken[-1])
            return value

        benchmark = self.run.settings.benchmark
        assert benchmark
        known = await Measurements.of_start(measure, minimize=benchmark.goal == "minimize")
        return Record(survey, start, known, len(taken), taken[-1].seconds, self.run.settings.metric)

    async def trial(self, text: str, flaw: str, leader: Attempt) -> Trial:
        """Check the work as it stands, and if it passes, measure it against `leader`."""
        attempt = await self.measure(text, flaw)
        self.meter.note_checks(attempt.snapshot)
        if objection := self._objection(attempt, leader):
            return Trial(attempt, objection)
        before = self.record.count
        async with self._measuring(attempt, leader) as old:
            try:
                found = await self.record.known.compare(partial(self._number, attempt), old)
            except NoNumber as error:
                reason, count = f"the benchmark failed: {error}", self.record.count - before
                return Trial(attempt, reason, measurements=count, output=error.found.output)
        return Trial(attempt, REASONS[found.verdict], found.kept, found.value, found.measurements)

    def adopt(self, attempt: Attempt) -> None:
        record, self.board.best = self.record, attempt
        record.confirmation, record.reached, record.hidden = None, None, []

    async def test_target(self) -> None:
        record, target = self.record, self.run.settings.target
        if target is not None and not (record.reached and record.reached[0] == target):
            measure = partial(self._reliable_number, self.best)
            record.reached = target, await record.known.reaches(target, measure)

    async def confirm(self) -> None:
        """Once for each best attempt: asking until the answer is yes would prove nothing."""
        record, best = self.record, self.best
        if best.number and not record.confirmation:
            self.run.notice(f"Confirming #{best.number} against the start, with new measurements.")
            async with self._measuring(best, record.start) as start:
                result = partial(self._reliable_number, best)
                record.confirmation = await record.known.confirm(result, start)

    async def run_holdouts(self) -> None:
        record, best = self.record, self.best
        for holdout in self.holdouts[len(record.hidden) :]:
            candidate = Candidate(best.text, best.snapshot)
            record.hidden.append(await evaluate(self.run, self.workspace, holdout, candidate))

    @property
    def achieved(self) -> bool:
        if (target := self.run.settings.target) is not None:
            return self.record.reached == (target, True)
        return self.metric().gain is not None

    def metric(self) -> Metric:
        record, settings = self.record, self.run.settings
        known, fresh = record.known, record.confirmation
        metric = Metric(
            goal="minimize" if known.minimize else "maximize",
            name=record.survey.name,
            unit=record.survey.unit,
            start=known.start,
            best=known.best if self.best.number else known.start,
            target=settings.target,
            measurements=record.count,
        )
        if fresh is None:
            return metric
        share = fresh.relative
        return replace(
            metric,
            start=fresh.start,
            best=fresh.best,
            gain=fresh.gain if fresh.confirmed else None,
            interval=[fresh.low, fresh.high],
            relative_gain=share.gain if share and fresh.confirmed else None,
            relative_interval=[share.low, share.high] if share else None,
        )

    def publish(self) -> None:
        super().publish()
        state, record, now = self.run.state, self.recorded(), self.board.current
        state.snapshot, state.unchanged = now.snapshot if now else None, not (now and now.number)
        if record is None:
            state.metric = None
            return
        metric = state.metric = self.metric()
        hidden = [*record.hidden, *[AT_THE_END] * len(self.holdouts)]
        state.criteria += [
            CriterionResult(holdout.text, found.passed, basis(holdout), found.evidence)
            for holdout, found in zip(self.holdouts, hidden, strict=False)
        ]
        wanted = _wanted(metric)
        state.criteria.append(CriterionResult(wanted, self.achieved, "executed", metric.describe()))
        state.attempt_warnings += self._doubts()

    def _doubts(self) -> list[RunWarning]:
        record, files, best = self.record, self.workspace.files, self.best
        if self.achieved and not best.number:
            return [RunWarning("unchanged", "The start meets the target, so it was left as it is.")]
        if not (record.survey.unchecked and files and best.snapshot):
            return []
        changed = {*files.changed(files.start, best.snapshot)} & {*record.survey.unchecked}
        text = (
            f"The result changes {some(sorted(changed))}, which the benchmark runs and no check "
            "reads. If that is the benchmark's own, the gain may be false: read the diff."
        )
        return [RunWarning("unguarded", text)] if changed else []

    def event(self, trial: Trial, summary: str = "") -> events.Measured:
        record = self.record
        return events.Measured(
            iteration=trial.attempt.number,
            value=trial.value,
            kept=trial.won,
            reason=trial.reason,
            best=record.known.best,
            noise=record.known.band,
            measurements=trial.measurements,
            name=record.survey.name,
            unit=record.survey.unit,
            summary=summary,
            snapshot=trial.attempt.snapshot,
        )

    def _objection(self, attempt: Attempt, leader: Attempt) -> str:
        """Why it is not worth measuring."""
        if attempt.flaw:
            return attempt.flaw
        if self.workspace.files and not attempt.changed:
            return "it changed only protected files" if attempt.blocked else "it changed no file"
        if (attempt.snapshot or attempt.text) == (leader.snapshot or leader.text):
            return "it is the same as the best"
        if failures := self.board.failures(attempt):
            return f"a check failed: {failures[0][1].evidence}"
        survey = self.record.survey
        if survey.choice and not survey.roles.self_reported:
            patch = self.workspace.diff(self.record.start.snapshot, attempt.snapshot).splitlines()
            added = "\n".join(line for line in patch if line.startswith("+"))
            if readings.is_printed_by(survey.choice.first, added):
                return f"it prints {survey.name} itself, which only the benchmark may"
        return ""

    @asynccontextmanager
    async def _measuring(self, here: Attempt, other: Attempt) -> AsyncIterator[Measure]:
        """Yields how to measure `other`. The folder is at `here` before and after."""
        files, away = self.workspace.files, False
        async with AsyncExitStack() as stack:

            async def measure() -> float:
                nonlocal away
                # Not before it is needed, since each change of files may cost a build.
                if files and here.snapshot and other.snapshot and not away:
                    away = True
                    variant = files.checked_out(other.snapshot, back_to=here.snapshot)
                    await stack.enter_async_context(variant)
                return await self._reliable_number(other)

            yield measure

    async def _number(self, attempt: Attempt) -> float:
        record = self.record
        found = await self.meter.measure(attempt, record.survey)
        record.count += 1
        if found.value is None:
            raise NoNumber(found)
        record.seconds = found.seconds
        return found.value

    async def _reliable_number(self, attempt: Attempt) -> float:
        """Of files that have given one before, so a failure is no attempt's fault."""
        while True:
            for _ in range(TRIES):
                try:
                    return await self._number(attempt)
                except NoNumber as error:
                    cause = error
            which = f"#{attempt.number}" if attempt.number else "the start"
            text = f"The benchmark no longer works on {which}: {cause}"
            self.run.stop_once(Stop("error", text, "put that right, then resume"))


def _wanted(metric: Metric) -> str:
    lower = metric.goal == "minimize"
    if metric.target is None:
        return f"{metric.name} is {'lower' if lower else 'higher'} than at the start"
    bound = "at most" if lower else "at least"
    return f"{metric.name} is {bound} {quantity(metric.target, metric.unit)}"
