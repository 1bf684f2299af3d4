"""How a small model iterates.

Shown its failed attempt it mostly gives that back unchanged, and it loses its way among tools.
So the kind of failure chooses the move, and a file is changed by rewriting it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from iterant.checks.criteria import wants_payload
from iterant.checks.fixes import has_code, leaves
from iterant.checks.rules.units import words
from iterant.engine.objective import Attempt
from iterant.models.base import Message
from iterant.small_model import early_stop
from iterant.small_model.file_writer import FileWriter
from iterant.small_model.patches import PatchWorker, failing_rules, patch_for
from iterant.strategies.iterate.retry import RetryPolicy, Trace
from iterant.task import heuristics
from iterant.workers import code_blocks
from iterant.workers.base import Brief, Worker, WorkResult
from iterant.workers.feedback import paragraphs
from iterant.workers.text import Failures, TextWorker, avoid
from iterant.workers.whole_file import WholeFile

ABANDONED = "it was stopped once it could no longer pass"
LONG = 40  # words; a tagline is cheap to write again, and with more tacked on is no longer one
SHOWN_ENDING = 600  # characters
_SLIP = re.compile(r"\b(?:Syntax|Indentation|Tab|Name|UnboundLocal|Import|ModuleNotFound)Error\b")


class SmallRetryPolicy(RetryPolicy):
    moves: ClassVar[Mapping[str, str]] = {
        **RetryPolicy.moves,
        "extend": "Continuation",
        "patch": "Patch",
    }
    order: ClassVar[Sequence[str]] = ("fresh", "resample", "fresh", "repair")
    hands_over: ClassVar[bool] = False
    retries_before_fixes: ClassVar[bool] = False

    def best_retry(self, brief: Brief, traces: Sequence[Trace]) -> str:
        suited = self._suited_move(brief)
        failed = traces[-1].move if traces and not traces[-1].gained else None
        # Each resample is a new draw, so one that failed says nothing of the next.
        if suited and (suited == "resample" or suited != failed):
            return suited
        return super().best_retry(brief, traces)

    def _suited_move(self, brief: Brief) -> str | None:
        """The move that can mend what is wrong with the best text, where the work is a text."""
        board, best, workspace = brief.board, brief.board.best, self.workspace
        if best is None or best.flaw or workspace.tools.has_given:
            return None
        if board.on_files or workspace.product or best.snapshot != board.start:
            return None
        failures = board.failures(best)
        kinds = {criterion.kind for criterion, _ in failures}
        if _SLIP.search("\n".join(f"{found.evidence}\n{found.detail}" for _, found in failures)):
            return "repair"
        if any(map(wants_payload, board.criteria)) or has_code(best.text):
            return "resample" if kinds <= {"command", "function"} else None
        if kinds != {"rule"}:
            return None
        text = brief.best_as_written
        failing = failing_rules(self.run, board.criteria, text)
        rest = [rule for rule in failing if not patch_for(rule, text)]
        is_long = len(words(text)) >= LONG
        if failing and not rest:
            return "patch" if is_long or brief.setbacks else None
        only_short = all(early_stop.only_lacks(rule, best.text) for rule in rest)
        return "extend" if is_long and only_short else None

    def temperature(self, move: str) -> float | None:
        """Its own default is so low that a new draft would be the old one."""
        usual = super().temperature(move)
        return 0.8 if usual is None and move in ("fresh", "extend") else usual

    async def worker(self, brief: Brief) -> Worker:
        run, workspace = self.run, self.workspace
        if workspace.tools.has_given:
            return await super().worker(brief)
        if brief.edits_files:
            if target := await WholeFile(run, workspace).choose(brief):
                return FileWriter(run, workspace, target)
            return await super().worker(brief)
        if workspace.files and heuristics.is_about_files(run.settings.task, workspace.root):
            return await super().worker(brief)
        special: dict[str, type[Worker]] = {"patch": PatchWorker, "extend": _Continuer}
        return special.get(brief.move, _Drafter)(run, workspace)


class _Drafter(TextWorker):
    """Stops a reply once it has said enough. A model that reasons unseen could not be counted."""

    async def attempt(self, brief: Brief) -> WorkResult:
        schema = self._json_shape(brief)
        if any(map(wants_payload, brief.board.criteria)):
            end_of_code = code_blocks.up_to_end_of_code
            result = await self.write(brief, schema=schema, enough=lambda t: bool(end_of_code(t)))
            return WorkResult(code) if (code := end_of_code(result.text)) else result
        is_lost = self._lost_test(brief)
        enough = is_lost and early_stop.now_and_then(is_lost)
        result = await self.write(brief, schema=schema, enough=enough)
        abandoned = result.flaw and is_lost and is_lost(result.text)
        return replace(result, flaw=ABANDONED) if abandoned else result

    def what_to_avoid(self, brief: Brief, last: Attempt) -> str:
        failures = self.earlier_failures(brief, last)
        fixes = [found.fix for criterion, found in failures if criterion.kind == "rule"]
        if fixes and all(fixes) and len(fixes) == len(failures):
            return " ".join(fixes)  # told of the evidence, it writes about the evidence
        shown = replace(last, flaw="") if last.flaw == ABANDONED else last
        return avoid(shown, failures)

    def failures(self, brief: Brief, attempt: Attempt) -> Failures:
        """What half a draft lacks is no fault of the draft."""
        return [
            (criterion, found)
            for criterion, found in super().failures(brief, attempt)
            if attempt.flaw != ABANDONED
            or early_stop.cannot_pass([criterion.spec], attempt.text, fixes=False)
        ]

    def _lost_test(self, brief: Brief) -> Callable[[str], bool] | None:
        """A draft is given up only if there is time for another."""
        board, settings = brief.board, self.run.settings
        if brief.number >= settings.max_iterations:
            return None
        # If the next draft repeats itself as well, that may be what the task asks for.
        may_loop = brief.last is not None and early_stop.is_looping(brief.last.text)
        all_rules = all(criterion.kind == "rule" for criterion in board.criteria)
        specs = []
        if all_rules and not settings.fix and board.best and not board.best.flaw:
            specs = [criterion.spec for criterion in board.criteria]
        if settings.retry == "auto":  # a patch can replace a word
            specs = [rule for rule in leaves(specs) if rule["rule"] == "count"]
        return lambda text: (
            (early_stop.is_looping(text) and not may_loop)
            or early_stop.cannot_pass(specs, text, fixes=settings.exact_fixes)
        )

    def _json_shape(self, brief: Brief) -> dict[str, Any] | None:
        """After bad JSON, it is held to the kind of value that it set out to write."""
        best = brief.board.best
        failing = [criterion.spec for criterion, _ in brief.board.failures(best)]
        if not best or {"rule": "json"} not in leaves(failing):
            return None
        return {"type": "array" if best.text.lstrip("`json \n").startswith("[") else "object"}


class _Continuer(TextWorker):
    """Adds to a text that is only too short."""

    async def attempt(self, brief: Brief) -> WorkResult:
        start, more = brief.best_as_written, await self.write(brief)
        # Asked to go on, it often begins again, so lines that are already there are left out.
        had = {line.strip() for line in start.splitlines()} - {""}
        new = "\n".join(line for line in more.text.splitlines() if line.strip() not in had)
        return replace(more, text=paragraphs(start, re.sub(r"\n{3,}", "\n\n", new).strip("\n")))

    def follow_up(self, brief: Brief) -> list[Message]:
        """Only the ending is shown: all of a long text would cost as much as writing it did."""
        text = brief.best_as_written
        if len(text) > SHOWN_ENDING:
            text = "… " + text[-SHOWN_ENDING:].partition(" ")[2]
        wanted = " ".join(found.fix for _, found in brief.board.failures(brief.board.best))
        request = f"Write the next part, to go after that. Do not repeat any of it. {wanted}"
        return [Message("assistant", text), Message("user", request)]
