"""The criteria loop: work, evaluate every criterion, decide, diagnose; until all pass."""

from dataclasses import dataclass, field, replace
from functools import partial

from iterant import events
from iterant.engine.compaction import middle_cut
from iterant.engine.objective import Attempt
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.outcome import StopDetail
from iterant.strategies import drafts
from iterant.strategies.iterate import diagnosis, retry
from iterant.strategies.iterate.account import Account
from iterant.strategies.iterate.autofix import Autofix, Fixed, with_warning_of
from iterant.strategies.iterate.retry import Trace
from iterant.strategies.iterate.selection import Selection
from iterant.strategies.loop import Iteration, Loop, LoopState
from iterant.task import heuristics
from iterant.wording import one_line, some
from iterant.workers import feedback, handover, statements
from iterant.workers.base import Brief, Worker, WorkResult

BLOCKED_ATTEMPTS = 2
REMEMBERED_ROLLBACKS = 2
REMEMBERED_SNAPSHOTS = 20


@dataclass
class State(LoopState):
    last: Attempt | None = None
    unfixed: str = ""  # the best attempt's text as the model wrote it
    traces: list[Trace] = field(default_factory=list)  # the latest, since the last guidance
    setbacks: int = 0  # retries that gained nothing
    blocked: int = 0  # attempts in a row whose every edit was to a protected path
    tried: list[str] = field(default_factory=list)  # the latest changes that were rolled back
    snapshots: list[str | None] = field(default_factory=list)  # of attempts that no count ranks
    earlier: list[str] = field(default_factory=list)  # a line for each of the latest attempts
    questions: list[handover.Question] = field(default_factory=list)  # the latest
    failed: list[int] = field(default_factory=list)  # criteria that some attempt has failed
    unfinished: int | None = None  # the best attempt when the worker last could not finish
    left: handover.Handover | None = None  # by the latest attempt


async def iterate(run: Run, workspace: Workspace) -> None:
    await IterateLoop(run, workspace, run.restore(State) or State()).drive()


class IterateLoop(Loop[State]):
    infers_criteria = expects_changes = True
    # Those of the iteration in hand, which `next_move` begins.
    policy: retry.RetryPolicy
    brief: Brief

    async def drive(self) -> None:
        if not self.workspace.files:
            return await super().drive()
        from iterant.engine.files import FilesEdited

        while True:
            try:
                return await super().drive()
            except FilesEdited:
                text = "Files were edited during the wait; the run goes on from them."
                self.run.tell(events.Notice(text=text))
                self.run.checkpoint(self.state)

    async def set_up(self) -> None:
        if self.state.questions:  # an answer is of no use without an attempt to act on it
            self.limit = max(self.limit, self.state.questions[-1].attempt + 1)

    def finished(self) -> bool:
        """Checks that passed all along do not finish work that its worker could not."""
        best = self.board.best
        return best is not None and self.board.finished and best.number != self.state.unfinished

    async def next_move(self) -> str:
        self.policy = await retry.policy_for(self.run, self.workspace)
        brief = self._brief()
        move = self.policy.next_move(brief, self.state.traces)
        self.brief = replace(
            brief,
            move=move,
            temperature=self.policy.temperature(move),
            hands_over=brief.edits_files and self.policy.hands_over,
            diagnoses=bool(diagnosis.left_to_the_worker(self.board, brief.last_evaluated)),
        )
        return self.policy.moves[move]

    async def step(self, number: int) -> Iteration:
        result, fixed, others = await self._attempt()
        broken = self._suspect_checks(fixed.attempt)
        if result.cut_short:
            self.run.warn("cut_short", result.cut_short)
        await self._decide(fixed, others)
        if result.cut_short:
            self.on_cut_short()
        self.state.left = result.handover
        if result.handover and result.handover.unfinished:
            self._hold_open()
        if stop := self._blocked(result.text, fixed.attempt):
            return Iteration(stop)
        if result.stop and not self.finished():
            return Iteration(result.stop)
        if broken:
            return Iteration(broken)
        if self.finished() or number == self.limit:
            return Iteration()
        self._diagnose(fixed.attempt)
        if stop := self._reason_to_stop(fixed.attempt):
            self._forget_setbacks()
        return Iteration(stop)

    def on_cut_short(self) -> None:
        """The attempt, now kept or rolled back, may be half done."""

    def on_guidance(self) -> None:
        self._forget_setbacks()

    async def on_escalation(self) -> None:
        self._forget_setbacks()

    def _hold_open(self) -> bool:
        """Ask for another attempt where the checks pass, but cannot show that the work is whole."""
        best = self.board.best
        if not (best and best.acceptable) or self._is_shown_done(best):
            return False
        self.state.unfinished = best.number
        return True

    def _is_shown_done(self, attempt: Attempt) -> bool:
        """Checks that passed all along cannot tell half of the work from all of it."""
        board = self.board
        tells = board.failed_at_start() or len(board.on_files) < len(board.criteria)
        return attempt.acceptable and (tells or attempt.proved)

    def _brief(self) -> Brief:
        run, state, board, task = self.run, self.state, self.board, self.run.settings.task
        files, now = self.workspace.files, board.current
        edits_files = files is not None and (
            bool(board.on_files) or heuristics.asks_for_change(task, self.workspace.root)
        )
        return Brief(
            number=run.state.iterations + 1,
            task=feedback.paragraphs(task, feedback.requirements(board.criteria)),
            guidance=tuple(run.guidance),
            edits_files=edits_files,
            board=board,
            last=state.last,
            best_as_written=state.unfixed,
            changed=files.changed(files.start, now.snapshot)
            if files and now and now.snapshot
            else [],
            rolled_back=state.tried,
            setbacks=state.setbacks,
            stalled=state.stalled,
            earlier=state.earlier,
            questions=state.questions,
            handover=state.left,
        )

    async def _attempt(self) -> tuple[WorkResult, Fixed, str]:
        """The work, what became of it, and what the next attempt is told of any other drafts."""
        worker = await self.policy.worker(self.brief)
        if drafts.are_wanted(worker, self.brief):
            warmer = self.policy.temperature("resample")
            async with drafts.Drafts(worker, self.brief, warmer) as made:
                selection = Selection(self.ratchet, made, self._is_shown_done, self._question)
                return await selection.adopt_best()
        results = await self._work(worker)
        fixed = await self._best_of(results)
        while (go_on := results[0].go_on) and not self._is_shown_done(fixed.attempt):
            results = [await go_on()]
            fixed = await self._best_of(results)
        return results[0], fixed, ""

    async def _work(self, worker: Worker) -> list[WorkResult]:
        run, brief = self.run, self.brief
        if run.settings.parallel == 1 or not worker.parallel:
            result = await worker.attempt(brief)
            if run.settings.parallel > 1 and brief.move == "first":
                run.notice(
                    "--parallel is for text that a model writes, and for changes to files that "
                    "need no approval; this work has one attempt at a time."
                )
            return [result]

        async def within_budget(draft: int) -> WorkResult | Stop:
            warmth = self.policy.temperature("resample") if draft else brief.temperature
            try:
                return await worker.attempt(replace(brief, draft=draft, temperature=warmth))
            except Stop as stop:  # the drafts that did finish are paid for, and one may pass
                if stop.status != "budget":
                    raise
                return stop

        ends = await run.together([partial(within_budget, n) for n in range(run.settings.parallel)])
        if results := [end for end in ends if isinstance(end, WorkResult)]:
            return results
        raise next(end for end in ends if isinstance(end, Stop))

    async def _best_of(self, results: list[WorkResult]) -> Fixed:
        """The first draft that passes, or else the best."""
        chosen, *others = dict.fromkeys(results)
        waits = self.policy.retries_before_fixes
        autofix = Autofix(self.ratchet, self.state.failed if waits else None)
        best = await autofix.measure(chosen)
        for result in others:
            if best.attempt.acceptable:
                break
            fixed = await autofix.measure(result)
            if self.board.better(fixed.attempt, best.attempt):
                chosen, best = result, fixed
        if len(results) > 1:
            self.run.notice(
                f"Of {len(results)} drafts, number {results.index(chosen) + 1} goes on."
            )
        return with_warning_of(self.board.best, best) if self.brief.move == "repair" else best

    async def _decide(self, fixed: Fixed, others: str = "") -> None:
        """Keep or roll back the attempt, and note what it says about progress."""
        state, board, attempt, move = self.state, self.board, fixed.attempt, self.brief.move
        if fixed.notes:
            self.run.notice(f"Fixed without the model: {'; '.join(fixed.notes)}.")
        said = self._workers_diagnosis(attempt)
        self.ratchet.report(attempt)
        before = board.current
        kept = await self.ratchet.keep(attempt, revises=True)
        gained = kept and board.better(attempt, before)
        if move != "first":
            state.setbacks += not gained
            state.stalled = 0 if gained else state.stalled + 1
        if attempt.changed and not kept and before:
            tried = middle_cut(self._changed_lines(before.snapshot, attempt), 400)
            state.tried = [*(t for t in state.tried if t != tried), tried][-REMEMBERED_ROLLBACKS:]
        changes = self._changed_lines(board.start, attempt)
        substance = changes if changes or board.on_files else attempt.text
        evidence = [None if found.passed else found.evidence for found in attempt.evaluations]
        progress = kept and bool(board.uncounted(attempt)) and self._is_new(attempt, before)
        causes = diagnosis.causes(board, attempt, said)
        trace = Trace(move, middle_cut(substance, 4000), evidence, gained, progress, causes)
        state.traces = [*state.traces, trace][-retry.STREAK :]
        state.blocked = state.blocked + 1 if attempt.blocked and not attempt.changed else 0
        state.last = attempt
        state.failed = [at for at, why in enumerate(evidence) if why or at in state.failed]
        if self.brief.edits_files:
            message, cause = self._own(attempt.text), said.cause if said else ""
            line = handover.summary(board, attempt, before, message, cause, kept=kept)
            state.earlier = [*state.earlier, line + others][-handover.REMEMBERED :]
        if kept:
            state.unfixed = fixed.original
        account = Account(board, fixed, before, kept, said, self._is_text)
        self.run.state.log.append(account.log_line(self.policy.moves[move]))
        self.run.state.decisions += account.decisions()

    def _is_new(self, attempt: Attempt, before: Attempt | None) -> bool:
        """Whether it changed more than white space, to files that no attempt has had before."""
        seen = [self.board.start, *self.state.snapshots]
        self.state.snapshots = [*self.state.snapshots, attempt.snapshot][-REMEMBERED_SNAPSHOTS:]
        step = self.workspace.diff(before.snapshot if before else None, attempt.snapshot)
        return attempt.snapshot not in seen and retry.has_substance(step)

    def _changed_lines(self, before: str | None, attempt: Attempt) -> str:
        """Without context and hashes, which would make unlike changes look alike."""
        patch = self.workspace.diff(before, attempt.snapshot)
        changed = (line for line in patch.splitlines() if line.startswith(("+", "-")))
        return "\n".join(changed) or patch

    def _diagnose(self, attempt: Attempt) -> None:
        if objection := attempt.flaw or attempt.lacks:
            self.run.notice(f"This attempt cannot be accepted: {objection}.")
        for event in diagnosis.of_the_checks(self.board, attempt, is_text=self._is_text):
            self.run.emit(event)

    @property
    def _is_text(self) -> bool:
        return not (self.brief.edits_files or self.workspace.product)

    def _workers_diagnosis(self, attempt: Attempt) -> statements.Diagnosis | None:
        if not self.brief.hands_over:
            return None
        said = statements.diagnosis(self._own(attempt.text), self._printed(attempt))
        if said:
            about = diagnosis.left_to_the_worker(self.board, self.brief.last_evaluated)
            self.run.emit(diagnosis.of_the_worker(said, about))
        return said

    def _printed(self, attempt: Attempt) -> str:
        seen = self.board.baseline, self.brief.last, attempt
        return "\n".join(found.detail for each in seen if each for found in each.evaluations)

    def _own(self, message: str) -> str:
        """Without an echo of the user's words, which may hold any line."""
        brief, asked = self.brief, (question.text for question in self.brief.questions)
        echoes = [brief.task, feedback.guidance(brief.guidance), *(f"ask: {q}" for q in asked)]
        for echo in filter(None, echoes):
            message = message.replace(echo, "")
        return message

    def _question(self, message: str, attempt: Attempt) -> str | None:
        if not self.brief.hands_over:
            return None
        return statements.question(self._own(message), self._printed(attempt))

    def _blocked(self, message: str, attempt: Attempt) -> Stop | None:
        """The worker's question, unless the work is shown to be done."""
        run, state, board = self.run, self.state, self.board
        question = self._question(message, attempt)
        if question is None:
            return None
        enough = run.state.proof or heuristics.asks_only_that_checks_pass(run.settings.task)
        if self.finished() and enough:
            run.warn("blocked", f"The checks pass, but the worker said: {one_line(question, 400)}")
            return None
        asked = handover.Question(attempt.number, question, len(run.guidance))
        state.questions = [*state.questions, asked][-handover.REMEMBERED :]
        state.unfinished = board.best.number if board.best else None
        run.state.log[-1] += f"; blocked: {one_line(question)}"
        self._forget_setbacks()
        return Stop("needs_input", question, detail=StopDetail(question, from_worker=True))

    def _suspect_checks(self, attempt: Attempt) -> Stop | None:
        """A check that raised as it does on any text gets one more attempt to show otherwise."""
        before = [c for c, was in self.board.failures(self.board.best) if was.broken == "maybe"]
        for criterion, found in self.board.failures(attempt):
            if found.broken != "maybe":
                continue
            doubt = f'The criterion "{criterion.text}" seems to be broken: {found.evidence}'
            if criterion in before:
                reason = f"{doubt}, on two attempts and on an unrelated text"
                return Stop("error", reason, "mend it, and resume the run")
            self.run.notice(f"{doubt}, as it does on an unrelated text.")
        return None

    def _reason_to_stop(self, attempt: Attempt) -> Stop | None:
        if self.state.blocked >= BLOCKED_ATTEMPTS:
            return Stop(
                "stuck",
                f"Every edit was to a protected path ({', '.join(attempt.blocked)})",
                "if the task is to change it, allow that with --allow-edit",
            )
        at, cause = retry.repeated_cause(self.state.traces) or (None, "")
        if at is None:
            at = self.policy.stuck_on(self.state.traces, self.board.criteria)
        if at is None:
            return None
        if old := self.board.old_failures(attempt, at):
            return Stop(
                "stuck",
                f"The tests that still fail also failed at the start ({some(old)})",
                "give guidance with --answer, or let them fail with --ignore-failing",
            )
        return Stop(
            "stuck",
            f'"{self.board.criteria[at].text}" failed {retry.STREAK} times running for the same '
            f"cause ({cause.rstrip('.') or attempt.evaluations[at].evidence})",
            "give guidance with --answer",
        )

    def _forget_setbacks(self) -> None:
        """Whoever goes on, a stronger model or a resumed run, starts with a clean record."""
        state = self.state
        state.traces, state.setbacks, state.stalled, state.blocked = [], 0, 0, 0
