"""How a small model changes a file: it gives back one function, one part, or all of a short file.

It copies what it is shown. So a function's documentation is given as prose, apart from the code,
and a fresh draft does not see the faulty body.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath

from iterant.engine.conversation import Conversation
from iterant.engine.objective import Attempt
from iterant.small_model import early_stop, file_parts
from iterant.small_model.file_parts import Part, words
from iterant.small_model.goal_choices import MOST_REWRITTEN
from iterant.workers import code_blocks
from iterant.workers.base import CUT_OFF, Brief, Worker, WorkResult
from iterant.workers.feedback import paragraphs, requirements, what_failed
from iterant.workers.whole_file import Target, WholeFile, starting_point
from iterant.workspace import source

SYSTEM = "You are a careful programmer. You reply with one code block and nothing else."
RAN_ON = "the reply ran on, and was stopped"
MOST_SUSPECTS = 4
MOST_CASES = 2
# Characters that a reply may have beyond twice those of the code that it is to replace.
LEEWAY, LEEWAY_FOR_A_FILE = 1200, 8000
_ABOUT_DOCUMENTATION = re.compile(r"(?i)\b(?:\w*doc(?:s|strings?|tests?|ument\w*)?|comments?)\b")
_NOT_THERE_YET = re.compile(r"ImportError|module '[\w.]+' has no attr")


@dataclass
class FileWriter(Worker):
    target: Target

    async def attempt(self, brief: Brief) -> WorkResult:
        task = paragraphs(self.run.settings.task, *brief.guidance)
        edit = _Edit.of(self.target, task, brief)
        conversation = Conversation.start(self.run.settings.system or SYSTEM, edit.request(brief))
        # If the next reply repeats itself as well, that may be what the file needs.
        may_loop = brief.last is not None and early_stop.is_looping(brief.last.text)

        def runs_on(text: str) -> bool:
            return len(text) > edit.longest or (early_stop.is_looping(text) and not may_loop)

        looks, is_answered = early_stop.now_and_then(runs_on), cache(edit.is_answered)
        reply = await conversation.reply(
            self.run,
            temperature=brief.temperature,
            variation=(brief.number - 1) * brief.drafts + brief.draft,
            # Cut at the last fence, the text changes seldom, and is seldom parsed.
            enough=lambda text: is_answered("".join(text.rpartition("```")[:2])) or looks(text),
        )
        text = reply.message.text
        if reply.cut_off and not edit.is_answered(text):
            return WorkResult(text, RAN_ON if runs_on(text) else CUT_OFF)
        await WholeFile(self.run, self.workspace).write(self.target.path, edit.content(text))
        return WorkResult(text)


@dataclass(frozen=True)
class _Edit:
    """What is asked for, and what a reply makes of the file."""

    target: Target
    part: Part | None  # None asks for the whole file
    keeps_documentation: bool

    @classmethod
    def of(cls, target: Target, task: str, brief: Brief) -> "_Edit":
        failure = brief.failed(starting_point(brief.board))
        ranked = _suspects(target, task, failure)
        part: Part | None
        if _is_long(target) and ranked:
            # The likeliest gets every other try, since the model often needs several.
            turn = (brief.stalled + 1) // 2 if brief.stalled % 2 else 0
            part = ranked[turn % len(ranked)]
        else:
            is_mending = failure and source.language(target.path)
            functions = [each for each in ranked[:1] if each.is_function and is_mending]
            named = (each for each in functions if _is_pointed_to(target, each, task, failure))
            part = None if _NOT_THERE_YET.search(failure) else next(named, None)
            # Where the failing tests call several functions, each may have a bug of its own.
            called = words(" ".join(_assertions(brief, starting_point(brief.board))))
            others = [p for p in ranked[1:] if p.is_function and p.name.lower() in called]
            if part and part.name.lower() in called:
                part = [part, *others][(brief.number - 1) % (len(others) + 1)]
        return cls(target, part, not _ABOUT_DOCUMENTATION.search(task))

    @property
    def function(self) -> Part | None:
        is_code = source.language(self.target.path)
        return self.part if is_code and self.part and self.part.is_function else None

    @property
    def longest(self) -> int:
        shown = self.part.text if self.part and _is_long(self.target) else self.target.text or ""
        return 2 * len(shown) + (LEEWAY if self.part else LEEWAY_FOR_A_FILE)

    def request(self, brief: Brief) -> str:
        now, function = starting_point(brief.board), self.function
        # A command's name says nothing that its failure does not.
        wanted = [each for each in brief.board.criteria if each.kind != "command"]
        has_failures = bool(brief.board.failures(now))
        opening = brief.request
        if has_failures:
            opening = opening.replace(requirements(brief.board.criteria), requirements(wanted))
        name = function.name if function else ""
        failure = _failure(brief, now, name) if now and has_failures else ""
        if not function:
            instruction = (
                "Reply with this part alone, corrected, in a code block. "
                "If something is missing, give only that."
            )
            return paragraphs(
                opening.rstrip(),
                self._show(self.part.lines if self.part else None),
                failure,
                instruction if self.part else self.target.instruction(),
            )
        told = function.documentation * self.keeps_documentation
        about = paragraphs(opening.rstrip(), told and f"What {name} should do:\n{told}")
        if brief.move in ("fresh", "resample") and failure and self.keeps_documentation:
            lines = _must_pass(brief, name)
            return paragraphs(
                about,
                self._show(function.signature()),
                "\n".join(["It must pass:", *lines]) if lines else failure,
                f"Write the function {name}. Reply with that function alone, in a code block.",
            )
        return paragraphs(
            about,
            self._show(function.undocumented() if told else function.lines),
            failure,
            f"Reply with the corrected function {name} alone, in a code block.",
        )

    def is_answered(self, text: str) -> bool:
        """Whether it has closed a block that holds what was asked for."""
        if text.count("```") < 2 or not code_blocks.up_to_end_of_code(f"{text}\n"):
            return False
        block = code_blocks.new_content(self.target.path, None, text, shown=True) or ""
        if self.part and self.part.name:
            return file_parts.find(self.target.path, block, self.part.name) is not None
        return 2 * len(block) > len(self.part.text if self.part else self.target.text or "")

    def content(self, reply: str) -> str | None:
        path, old, function = self.target.path, self.target.text, self.function
        if self.part is None or old is None:
            return code_blocks.new_content(path, old, reply, shown=True)
        new = self._with_part(self.part, old, reply)
        written = file_parts.find(path, new, function.name) if new and function else None
        if new and written and function and self.keeps_documentation:
            return file_parts.replaced(new, written, written.documented_like(function))
        return new

    def _with_part(self, part: Part, old: str, reply: str) -> str | None:
        path, is_long = self.target.path, _is_long(self.target)
        if path.endswith(".py") and (new := code_blocks.new_content(path, old, reply, shown=False)):
            return new
        block = code_blocks.new_content(path, None, reply, shown=True)
        if block is None:
            return None
        if is_long and len(block) > 2 * len(part.text) and code_blocks.is_whole(old, reply):
            return block
        if not is_long and file_parts.covers(path, old, block):
            return block
        return file_parts.spliced(
            path, old, part, block, [] if is_long else file_parts.parts(path, old)
        )

    def _show(self, lines: Sequence[str] | None) -> str:
        """With these lines in the part's place."""
        if self.part is None or lines is None:
            return self.target.show()
        if _is_long(self.target):
            return replace(self.target, text=textwrap.dedent("\n".join(lines))).show("a part of ")
        text = file_parts.replaced(self.target.text or "", self.part, lines)
        return replace(self.target, text=text).show()


def _assertions(brief: Brief, attempt: Attempt | None) -> list[str]:
    return [line for _, found in brief.board.failures(attempt) for line in found.assertions]


def _must_pass(brief: Brief, function: str) -> list[str]:
    """With what failed before: told of one case at a time, it mends each by breaking the other."""
    now = _about(function, _assertions(brief, starting_point(brief.board)))[:MOST_CASES]
    earlier = (_assertions(brief, each) for each in (brief.last, brief.board.baseline))
    more = [case for cases in earlier for case in cases if function.lower() in words(case)]
    return [*dict.fromkeys([*now, *more])][: MOST_CASES + 1]


def _about(function: str, cases: Sequence[str]) -> Sequence[str]:
    return [case for case in cases if function.lower() in words(case)] or cases


def _failure(brief: Brief, now: Attempt, function: str) -> str:
    """Where the tests tell their cases, the first few stand for all of their output."""
    failures = brief.board.failures(now)
    cases = [case for _, found in failures for case in _about(function, found.cases)[:MOST_CASES]]
    rest = what_failed(now, [each for each in failures if not each[1].cases])
    return "\n".join(filter(None, ["This fails:", *cases, rest]))


def _is_long(target: Target) -> bool:
    return len(target.text or "") > MOST_REWRITTEN


def _lines_named(target: Target, failure: str) -> list[int]:
    file = re.escape(PurePosixPath(target.path).name)
    return [int(n) - 1 for n in re.findall(rf"(?<![\w.-]){file}(?::|\(|\", line )(\d+)", failure)]


def _is_pointed_to(target: Target, part: Part, task: str, failure: str) -> bool:
    inside = any(part.start <= line < part.end for line in _lines_named(target, failure))
    return inside or part.name.lower() in words(f"{task} {failure}")


def _suspects(target: Target, task: str, failure: str) -> list[Part]:
    """The parts that the task and the failure point to, the likeliest first."""
    found, lines = (
        file_parts.replaceable(target.path, target.text or ""),
        _lines_named(target, failure),
    )
    asked, failing = words(task), words(failure)
    held = [words(part.text) for part in found]
    spread = Counter(word for each in held for word in each)

    def blame(at: int) -> float:
        part, name = found[at], found[at].name.lower()
        inside = [part.start <= line < part.end for line in lines]
        shared = sum(1 / spread[word] for word in held[at] & (asked | failing))
        named = 6 * (name in asked) + 4 * (name in failing)
        return 8 * any(inside[:1]) + 4 * any(inside) + named + 3 * shared / (1 + shared)

    ranked = [found[at] for at in sorted(range(len(found)), key=blame, reverse=True)]
    # The fault may be in a function or a constant that the likeliest part uses.
    uses = words(ranked[0].text) if ranked else set()
    ranked[1:] = sorted(ranked[1:], key=lambda part: part.name.lower() not in uses)
    return ranked[:MOST_SUSPECTS]
