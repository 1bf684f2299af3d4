"""Ending a goal: the two tools that do so, and holding a claim to the threshold and criteria."""

import json
from dataclasses import replace
from typing import Any

from iterant import events
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_holdout
from iterant.engine.objective import Attempt
from iterant.engine.run import Run
from iterant.models.base import Message, ToolCall, ToolSpec
from iterant.outcome import Completion
from iterant.strategies.goal.state import State
from iterant.strategies.ratchet import Ratchet
from iterant.workers import feedback

LOWERED_TO = 0.8  # of the threshold that was set
_TEXTS = {"type": "array", "items": {"type": "string"}}

COMPLETE = ToolSpec(
    "mark_goal_complete",
    "Say that the goal is reached, and hand over the result.",
    {
        "type": "object",
        "properties": {
            "summary": {"type": "string", "description": "What was done."},
            "result_content": {
                "type": "string",
                "description": "The whole answer or result itself. The user gets only this.",
            },
            "confidence": {
                "type": "number",
                "minimum": 0,
                "maximum": 1,
                "description": "How likely it is that the goal is fully reached, from 0 to 1.",
            },
            "tasks_completed": _TEXTS,
            "remaining_issues": _TEXTS,
        },
        "required": ["summary", "result_content", "confidence"],
    },
)
GIVE_UP = ToolSpec(
    "give_up",
    "End the work because the goal cannot be reached, and say why.",
    {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
)
ENDINGS = (COMPLETE.name, GIVE_UP.name)


def threshold(run: Run) -> float:
    chosen = run.settings.completion_confidence_threshold
    # Unrounded, 0.8 would become a hair more than 0.64, and refuse a confidence of 0.64.
    return round(chosen * LOWERED_TO, 12) if run.state.threshold_lowered else chosen


def lower_threshold(run: Run, pattern: str) -> None:
    """Once in a run, for an agent that goes round in circles."""
    state, before = run.state, threshold(run)
    if state.threshold_lowered or not before:
        return
    state.threshold_lowered = True
    after = state.threshold = threshold(run)
    state.decisions.append(
        f"Lowered the threshold from {before:g} to {after:g}, as the agent {pattern}."
    )
    run.emit(events.ThresholdLowered(before=before, after=after, reason=f"The agent {pattern}."))


class CompletionCheck:
    """Evaluates the work and the claims of one iteration."""

    def __init__(self, ratchet: Ratchet, state: State) -> None:
        self.run, self.board, self.ratchet, self.state = ratchet.run, ratchet.board, ratchet, state
        self.gave_up: str | None = None  # the reason
        self.gained = False  # the criteria score this iteration above all before it

    async def answer(self, call: ToolCall, doubt: str) -> Message:
        """The result of a call to one of `ENDINGS`. `doubt` is a reason to reject any claim."""
        self.run.emit(events.ToolCalled(name=call.name, arguments=call.arguments, id=call.id))
        if self.state.accepted or self.gave_up:
            problem = "An earlier call in this turn has ended the work."
        elif call.name == GIVE_UP.name:
            reason = str(call.arguments.get("reason") or "").strip()
            problem = call.problem or ("" if reason else "Give the reason.")
            self.gave_up = None if problem else reason
        else:
            problem = await self._answer_claim(call, doubt)
        text = problem or ("Accepted." if self.state.accepted else "Noted.")
        failed = bool(problem)
        self.run.emit(events.ToolReturned(name=call.name, text=text, is_error=failed, id=call.id))
        return Message("tool", text, call_id=call.id, is_error=failed)

    async def judge_claim(self, claim: Completion, doubt: str = "") -> str:
        """Returns why it is rejected, if it is."""
        text = claim.result_content if claim.result_content.strip() else claim.summary
        reasons, least = [doubt] if doubt else [], threshold(self.run)
        if claim.confidence < least:
            reasons.append(
                f"The confidence of {claim.confidence:g} is below the threshold of {least:g}."
            )
        return await self._decide(await self._evaluate(text), claim, reasons)

    async def judge_answer(self, text: str, flaw: str) -> str:
        """The same for a plain reply, where one may finish the goal."""
        return await self._decide(await self._evaluate(text, flaw), None, [])

    async def measure_files(self) -> tuple[Attempt, bool] | None:
        """Try the criteria on files that have changed. Returns them, and whether they are worse.

        A limit can end the run at any moment, and it ends on the best files that were measured.
        """
        files, guard = self.ratchet.workspace.files, self.ratchet.workspace.guard
        if files is None or guard is None:
            return None
        now = await self.run.once("look", str, files.take)
        if now == (self.state.measured or files.start) and not guard.refused:
            return None
        attempt = await self._evaluate(self.run.state.result)
        # Work that is under way may have to get worse first, so it is not rolled back yet.
        kept = await self.ratchet.keep(replace(attempt, changed=[]))
        return attempt, not (kept or attempt.flaw)

    def findings(self, attempt: Attempt | None, *, detailed: bool = False) -> str:
        """What the files fail. Criteria that can only be about the result wait for a claim."""
        if attempt is None or not self.board.criteria:
            return ""
        failures = [
            (criterion, found if detailed else replace(found, detail=""))
            for criterion, found in self.board.failures(attempt)
            if criterion.kind == "judged"
            or self._may_be_about_files(criterion)
            or (criterion.kind == "sources" and found.excerpts)  # a bad link, not a missing one
        ]
        return feedback.what_failed(replace(attempt, blocked=[]), failures)

    def _may_be_about_files(self, criterion: Criterion) -> bool:
        if criterion.kind == "rule":
            return bool(self.ratchet.workspace.product)
        on_files = self.board.criteria.index(criterion) in self.board.on_files
        return on_files or criterion.kind == "function"

    def _note_findings(self, attempt: Attempt | None) -> None:
        state, now = self.state, self.findings(attempt)
        before = self.findings(self.board.baseline) if state.findings is None else state.findings
        state.findings, state.findings_changed = now, state.findings_changed or now != before

    async def _answer_claim(self, call: ToolCall, doubt: str) -> str:
        try:
            claim = _read_claim(call)
        except ValueError as error:
            confidence = as_confidence(call.arguments.get("confidence"))
            self._report(confidence, f"The call is not valid: {error}")
            return f"Refused, as the call is not valid: {error}"
        rejection = await self.judge_claim(claim, doubt)
        return rejection and f"Rejected. {rejection}\nGo on with the work, then claim again."

    async def _decide(self, attempt: Attempt, claim: Completion | None, reasons: list[str]) -> str:
        state, board, failures = self.state, self.board, self.board.failures(attempt)
        if not attempt.acceptable:
            failed = feedback.what_failed(attempt, failures)
            reasons.append(f"The work does not meet its requirements:\n{failed}")
        for criterion, found in failures:
            if not is_holdout(criterion):
                state.note_failure(f"A completion failed on {criterion.text}: {found.evidence}")
        if not reasons:
            board.best, state.accepted, self.run.state.completion = attempt, True, claim
            self.ratchet.publish()
        elif not await self.ratchet.keep(attempt, revises=True) and attempt.changed:
            state.measured = board.current.snapshot if board.current else None
            self._note_findings(board.current)
            reasons.append(
                f"That was worse than before, so {', '.join(attempt.changed)} went back."
            )
        self._report(claim.confidence if claim else None, "\n".join(reasons))
        return "\n".join(reasons)

    async def _evaluate(self, text: str, flaw: str = "") -> Attempt:
        state, board, before = self.state, self.board, self.board.current
        attempt = await self.ratchet.evaluate(text, flaw)
        self.gained |= before is not None and board.better(attempt, before)
        product, faults = self.ratchet.workspace.product, []
        for criterion, found in board.failures(attempt):
            if criterion.kind == "rule" and product:
                faults.append(f"{product}: {found.evidence}")
            elif self._may_be_about_files(criterion):
                faults.append(f"{found.evidence} {found.detail}".strip())
        state.measured, state.faults = attempt.snapshot, "\n".join(faults)
        state.files_fail = not board.files_pass(attempt)
        self._note_findings(attempt)
        return attempt

    def _report(self, confidence: float | None, rejection: str) -> None:
        run, chosen = self.run, self.run.settings.completion_confidence_threshold
        lowered = not rejection and confidence is not None and confidence < chosen
        if lowered:
            run.state.decisions.append(
                f"Accepted a confidence of {confidence:g} only because the threshold was lowered."
            )
        met = "A plain answer may finish." if confidence is None else "It meets the threshold."
        run.emit(
            events.CompletionDecided(
                iteration=run.state.iterations + 1,
                accepted=not rejection,
                confidence=confidence,
                threshold=threshold(run),
                reason=rejection or met,
                lowered=lowered,
            )
        )


def _read_claim(call: ToolCall) -> Completion:
    """Raises ValueError, worded for the model. Nothing is defaulted, clamped or cut."""
    if call.problem:
        raise ValueError(call.problem)
    given = {name: value for name, value in call.arguments.items() if value is not None}
    if isinstance(given.get("result_content"), dict | list | int | float):  # a result that is data
        given["result_content"] = json.dumps(given["result_content"], ensure_ascii=False)
    if problems := _problems(given):
        raise ValueError("; ".join(problems) + ".")
    return Completion(
        summary=given["summary"],
        result_content=given.get("result_content", ""),
        confidence=float(given["confidence"]),
        tasks_completed=given.get("tasks_completed", []),
        remaining_issues=given.get("remaining_issues", []),
    )


def as_confidence(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value <= 1 else None


def _problems(given: dict[str, Any]) -> list[str]:
    fields, problems = COMPLETE.parameters["properties"], []
    if "confidence" not in given:
        problems.append("confidence is missing: give a number from 0 to 1")
    elif as_confidence(given["confidence"]) is None:
        shown = json.dumps(given["confidence"])[:40]
        problems.append(f"confidence must be a number from 0 to 1, not {shown}")
    if not isinstance(given.get("summary"), str) or not given["summary"].strip():
        problems.append("summary must be text that says what was done")
    for name in ("tasks_completed", "remaining_issues"):
        items = given.get(name, [])
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            problems.append(f"{name} must be a list of strings")
    if unknown := sorted(given.keys() - fields.keys()):
        problems.append(f"there is no field {unknown[0]!r}: use {', '.join(fields)}")
    return problems
