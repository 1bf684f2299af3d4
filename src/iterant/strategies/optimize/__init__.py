"""The criteria loop with a number for its objective: work, check, measure, keep only a gain."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from iterant import events
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.evaluators.metric import Meter
from iterant.noise import ATTEMPT_LOOKS, FINAL_LOOKS, REPEATS
from iterant.outcome import RunWarning, Status, StopDetail
from iterant.strategies import drafts
from iterant.strategies.iterate import IterateLoop, State, retry
from iterant.strategies.loop import Iteration
from iterant.strategies.optimize import prompts
from iterant.strategies.optimize.ratchet import MetricRatchet, Record, Trial
from iterant.strategies.optimize.start import measure_start
from iterant.wording import one_line, quantity, some
from iterant.workers import handover
from iterant.workers.base import Worker, WorkResult
from iterant.workers.feedback import paragraphs, what_failed

MOVES = {"first": "First attempt", "refine": "Refinement", "rethink": "Change of approach"}


@dataclass
class OptimizeState(State):
    record: Record | None = None
    rows: list[events.Measured] = field(default_factory=list)  # those that a worker is shown
    failure: str = ""  # in full, if the last attempt had one
    # Why no more is tried. The run goes on to confirm what it has, and may yet be done.
    ending: tuple[Status, str, StopDetail | None] | None = None


@dataclass(frozen=True)
class _Tried:
    result: WorkResult
    trial: Trial
    draft: int = 0


async def optimize(run: Run, workspace: Workspace) -> None:
    await OptimizeLoop(run, workspace, run.restore(OptimizeState) or OptimizeState()).drive()


class OptimizeLoop(IterateLoop):
    infers_criteria = False
    state: OptimizeState
    ratchet: MetricRatchet

    def __init__(self, run: Run, workspace: Workspace, state: OptimizeState) -> None:
        super().__init__(run, workspace, state)
        meter = Meter(run, workspace)
        self.ratchet = MetricRatchet(
            run, workspace, self.board, meter=meter, recorded=lambda: state.record
        )

    def on_new_start(self) -> None:
        record, board = self.state.record, self.board
        fails = board.failures(board.current)
        if record and (fails or record.start.snapshot != board.start):
            if any(row.kept for row in self.state.rows) and not fails:
                known, unit = record.known, record.survey.unit
                self.run.state.decisions.append(
                    f"Gains count from your edits. Before them, {record.survey.name} had gone from "
                    f"{quantity(known.start, unit)} to {quantity(known.best, unit)}."
                )
            self.state.record = None

    async def set_up(self) -> None:
        run, state, ratchet = self.run, self.state, self.ratchet
        await super().set_up()
        if state.record and not all(found.passed for found in state.record.hidden):
            kept = "\n".join(
                f"{prompts.name_of(row)}: {row.summary}" for row in state.rows if row.kept
            )
            run.state.log.append("A hidden check failed, so all of the above was taken back")
            state.failure = f"A hidden check failed on these changes, now taken back:\n{kept}"
            state.record = None
        if state.record and state.record.asked != run.settings.metric:
            state.record = None
            run.checkpoint(state)  # or the other number's measurements would be replayed
        if state.record is None:
            with run.journal.branch(f"start by {run.settings.metric}"):
                measured = await measure_start(ratchet)
            if isinstance(measured, Stop):
                run.stop(state, measured)
            state.record, state.stalled = measured, 0
            state.rows = []  # their numbers are not against this start
            start = Trial(measured.start, "the start", True, measured.known.start, measured.count)
            run.emit(ratchet.event(start))
            ratchet.publish()
            run.checkpoint(state)
        # Apart from the steps of an iteration under way, since a resume may bring a new target.
        with run.journal.branch(f"target {run.settings.target} of {ratchet.best.number}"):
            await ratchet.test_target()
        ratchet.publish()

    def finished(self) -> bool:
        has_target = self.run.settings.target is not None
        return self.state.ending is not None or (has_target and self.ratchet.achieved)

    async def next_move(self) -> str:
        run, state, board, ratchet = self.run, self.state, self.board, self.ratchet
        self.policy = await retry.policy_for(run, self.workspace)
        record, metric, on_files = ratchet.record, ratchet.metric(), bool(self.workspace.files)
        rethink = state.stalled >= run.settings.patience
        move = "rethink" if rethink else "refine" if state.last else "first"
        hands_over, brief = on_files and self.policy.hands_over, self._brief()
        command = run.settings.benchmark.command if run.settings.benchmark else None
        goal = prompts.goal(metric, command, record.survey.roles.fixed, brief=not hands_over)
        self.brief = replace(
            prompts.OptimizeBrief(**vars(brief)),
            task=paragraphs(brief.task, goal),
            edits_files=on_files,
            board=replace(board, baseline=board.current),  # the criteria cannot tell a gain
            hands_over=hands_over,
            suspects=record.survey.roles.work,
            move=move,
            temperature=self.policy.temperature("fresh" if state.stalled else "first"),
            progress=paragraphs(
                prompts.table(metric, state.rows, record.known.band),
                state.failure,
                prompts.change_approach(state.stalled) if rethink else "",
                "" if on_files else prompts.current_text(ratchet.best.text),
            ),
        )
        return MOVES[move]

    async def step(self, number: int) -> Iteration:
        run, state, ratchet = self.run, self.state, self.ratchet
        try:
            tried = await self._try()
        except Stop as stop:
            if stop.status not in ("budget", "timeout") or not ratchet.best.number:
                raise
            await self.workspace.roll_back(ratchet.best.snapshot)
            self._end_with(stop)
            run.checkpoint(state)  # the attempt's steps no longer match the files
            return Iteration(idle=True)
        chosen = await self._settle(tried)
        result, attempt = chosen.result, chosen.trial.attempt
        state.left = result.handover
        if result.cut_short:
            run.warn("cut_short", result.cut_short)
        await ratchet.test_target()
        ratchet.publish()
        if question := self._question(result.text, attempt):
            asked = handover.Question(number, question, len(run.guidance))
            state.questions = [*state.questions, asked][-handover.REMEMBERED :]
            detail = StopDetail(question, from_worker=True)
            self._end_with(Stop("needs_input", question, detail=detail))
        elif result.stop:
            self._end_with(result.stop)
        elif state.stalled > run.settings.patience and not await self._has_help(number):
            why = f"{state.stalled} attempts in a row gained nothing"
            self._end_with(Stop("stuck", why, "give guidance with --answer"))
        return Iteration()

    async def on_limit(self) -> None:
        try:
            await super().on_limit()
        except Stop as stop:
            self._end_with(stop)

    async def conclude(self) -> None:
        run, state, ratchet = self.run, self.state, self.ratchet
        status, reason, detail = state.ending or ("done", "", None)
        # Counted apart, or a resume with a higher limit would replay them for its next attempt.
        with run.journal.branch(f"result {ratchet.best.number}"):
            await ratchet.confirm()
            if ratchet.achieved or (ratchet.best.number and status != "needs_input"):
                await ratchet.run_holdouts()
        ratchet.publish()
        best, undo = ratchet.best.number, f"`iterant undo {run.id}`"
        if not all(found.passed for found in ratchet.record.hidden):
            advice = "a resume sets it aside, and begins again from the start"
            if gains := [f"#{r.iteration}" for r in state.rows if r.kept and r.iteration != best]:
                advice += f". It was not run on the earlier gains ({some(gains)})"
                if self.workspace.files:
                    advice += f", whose files `iterant undo {run.id} --to N` gives"
            stop = Stop("stuck", f"A hidden check fails on the result, #{best}", advice)
        elif not ratchet.achieved:
            stop = Stop(status, reason, detail=detail)
        else:
            if status == "needs_input":
                run.warn(
                    "blocked", f"There is a gain, but the worker said: {one_line(reason, 400)}"
                )
            elif detail:
                run.state.decisions.append(f"The search ended on #{best}. {detail.cause}")
            stop = None
        if best and ratchet.metric().gain is None:
            left = f"The files are those of #{best}, and {undo} gives back the start."
            run.state.attempt_warnings.append(
                RunWarning(
                    "unconfirmed",
                    "New measurements did not confirm a gain, so none is claimed. "
                    + (left if self.workspace.files else f"The result is the text of #{best}."),
                )
            )
        if stop:
            state.ending = None
            self._forget_setbacks()
            run.stop(state, stop)

    def _end_with(self, stop: Stop) -> None:
        self.state.ending = stop.status, stop.reason, stop.detail

    async def _has_help(self, number: int) -> bool:
        """Guidance, or a stronger model."""
        if number < self.limit and self.run.escalate():
            await self.on_escalation()
            return True
        return number < self.limit and bool(self.run.waiting_guidance())

    async def _try(self) -> list[_Tried]:
        """Several independent starts, at first and on a change of approach; else one refinement."""
        worker, several = await self.policy.worker(self.brief), self.brief.move != "refine"
        if several and drafts.are_wanted(worker, self.brief):
            return await self._try_drafts(worker)
        async with self._leaving_time():
            results = await self._work(worker) if several else [await worker.attempt(self.brief)]
            while go_on := results[0].go_on:
                results = [await go_on()]
        tried = list[_Tried]()
        for number, result in enumerate(results, 1):
            tried.append(await self._trial(result, number if results[1:] else 0, tried))
        return tried

    async def _try_drafts(self, worker: Worker) -> list[_Tried]:
        """None is measured until all have finished, so that the machine is quiet."""
        tried, finished = list[_Tried](), dict[int, drafts.Draft]()
        async with drafts.Drafts(worker, self.brief, self.policy.temperature("resample")) as made:
            async with self._leaving_time():
                while draft := await made.next():
                    finished |= {} if draft.interim else {draft.number: draft}
            for number, draft in sorted(finished.items()):
                with self.run.about_draft(number):
                    await made.check_out(draft)
                    tried.append(await self._trial(draft.result, number, tried))
                    await made.put_away(draft, tried[-1].trial.attempt.snapshot)
            if leader := _leader(tried):
                await made.adopt(finished[leader.draft], leader.trial.attempt.snapshot)
        return tried

    async def _trial(self, result: WorkResult, draft: int, others: list[_Tried]) -> _Tried:
        leader, text = _leader(others), result.text
        if not self.workspace.files:
            text = prompts.without_tags(text)
        against = leader.trial.attempt if leader else self.ratchet.best
        return _Tried(result, await self.ratchet.trial(text, result.flaw, against), draft)

    @asynccontextmanager
    async def _leaving_time(self) -> AsyncIterator[None]:
        """Stop the worker while there is still time to measure, and to confirm the best."""
        budget, record = self.run.budget, self.ratchet.record
        pairs = ATTEMPT_LOOKS[-1] + FINAL_LOOKS[-1] if record.known.varies else 1 + REPEATS
        needed = min(self.run.settings.timeout / 2, 10 + 3 * pairs * record.seconds)
        left = budget.seconds_left() if self.ratchet.best.number else None
        limit = asyncio.timeout(None if left is None else left - needed)
        try:
            async with limit:
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            why = f"The limit of {self.run.settings.timeout:g} s left time only to confirm"
            raise Stop("timeout", why, "raise --timeout") from None

    async def _settle(self, tried: list[_Tried]) -> _Tried:
        """Keep the one that won, if any did, and note them all."""
        run, state, ratchet, leader = self.run, self.state, self.ratchet, _leader(tried)
        chosen = leader or tried[0]
        attempt = state.last = chosen.trial.attempt
        ratchet.report(attempt)
        summaries = [self._summary(each) for each in tried]
        if leader:
            ratchet.adopt(attempt)
        elif attempt.changed and not chosen.draft:
            await self.workspace.roll_back(ratchet.best.snapshot)
        state.stalled = 0 if leader else state.stalled + 1
        for each, summary in zip(tried, summaries, strict=True):
            trial = each.trial
            if trial.won and each is not chosen:
                trial = replace(trial, won=False, reason=f"draft {chosen.draft} was better")
            row = replace(ratchet.event(trial, summary), draft=each.draft)
            with run.about_draft(each.draft):
                run.emit(row)
            state.rows = prompts.remembered([*state.rows, row])
            value = "not measured" if row.value is None else quantity(row.value, row.unit)
            fate = "kept" if row.kept else f"dropped: {one_line(row.reason)}"
            run.state.log.append(f"{prompts.name_of(row)}: {value} → {fate}")
        if attempt.blocked:
            paths = ", ".join(attempt.blocked)
            decision = f"#{attempt.number}: changes to protected paths were put back: {paths}."
            run.state.decisions.append(decision)
        failed = what_failed(attempt, self.board.failures(attempt)) or chosen.trial.output
        state.failure = failed and f"More on #{attempt.number}:\n{failed}"
        return chosen

    def _summary(self, tried: _Tried) -> str:
        attempt = tried.trial.attempt
        if not self.workspace.files:
            return one_line(attempt.text, 300)
        said = self._own(attempt.text)
        if not self.brief.hands_over or "```" in said:  # its reply is code, and says no more
            lines = self._changed_lines(self.ratchet.best.snapshot, attempt).splitlines()
            said = " ".join(line for line in lines if not line.startswith(("+++ ", "--- ")))
        return one_line(": ".join(filter(None, [some(attempt.changed, 3), said.strip()])), 400)


def _leader(tried: list[_Tried]) -> _Tried | None:
    """Each is measured against the last that won."""
    return next((each for each in reversed(tried) if each.trial.won), None)
