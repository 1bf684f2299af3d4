"""How a small model changes a file that would not come back whole in one reply.

It is shown one part, such as a function, and gives that back. Parts are told apart by their
indentation, which holds for most languages and for prose.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from pathlib import PurePosixPath

from iterant.small_model.goal_choices import MOST_REWRITTEN
from iterant.workers import code_blocks
from iterant.workers.base import Brief, WorkResult
from iterant.workers.feedback import paragraphs
from iterant.workers.whole_file import Target, WholeFileWorker, starting_point

LONGEST_PART = 2000  # characters
MOST_SUSPECTS = 4
_CONTINUES = re.compile(r"\s*(?:[)\]}{]|(?:end|fi|done|esac|else|elif|except|finally)\b)")
_PREFACE = re.compile(r"\s*(?://|/?\*|#|@|--)")  # a comment or an attribute goes with what follows
_NAME = re.compile(r"\b[^\W\d]\w*(?=\s*=)|(?<![\w.])[^\W\d]\w*(?=\s*(?:<[^<>]*>\s*)?[({:])")
_KEYWORDS = {"async", "export", "for", "func", "function", "if", "import", "pub", "switch", "while"}


@dataclass(frozen=True)
class Part:
    start: int  # the index of its first line
    lines: Sequence[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def preface(self) -> list[str]:
        return list(takewhile(_PREFACE.match, self.lines))

    @property
    def name(self) -> str:
        """What it defines, or empty."""
        first = next(iter(self.lines[len(self.preface) :]), "")
        return next((name for name in _NAME.findall(first) if name not in _KEYWORDS), "")


def is_too_long(target: Target) -> bool:
    """Of Python, only the function that the failure points to is asked for anyway."""
    return not target.function and len(target.text or "") > MOST_REWRITTEN


class ExcerptWriter(WholeFileWorker):
    part: Part | None = None

    async def attempt(self, brief: Brief) -> WorkResult:
        assert self.target
        failure = brief.failed(starting_point(brief.board))
        task = paragraphs(self.run.settings.task, *brief.guidance)
        if ranked := suspects(self.target, task, failure):
            # The likeliest gets every other try, since the model often needs several.
            turn = (brief.stalled + 1) // 2 if brief.stalled % 2 else 0
            self.part = ranked[turn % len(ranked)]
        return await super().attempt(brief)

    def request(self, brief: Brief, target: Target) -> str:
        now = starting_point(brief.board)
        shown = replace(target, text=textwrap.dedent(self.part.text) if self.part else "")
        return paragraphs(
            shown.show("a part of "),
            f"This fails:\n{brief.failed(now)}" if brief.board.failures(now) else "",
            "Reply with this part alone, corrected, in a code block. "
            "If something is missing, give only that.",
        )

    def content(self, target: Target, reply: str, *, shown: bool) -> str | None:
        old = target.text or ""
        block = code_blocks.new_content(target.path, None, reply, shown=True)
        if block is None or self.part is None:
            return None
        is_whole = len(block) > 2 * len(self.part.text) and code_blocks.is_whole(old, reply)
        # That takes a whole file, or top-level Python that belongs in this one.
        return super().content(target, reply, shown=is_whole) or spliced(old, self.part, block)


def suspects(target: Target, task: str, failure: str) -> list[Part]:
    """The parts that the task and the failure point to, the likeliest first."""
    # The head of a class that was split is no use alone: the reply would be the whole class.
    pairs = pairwise([*parts(target.text or ""), Part(0, [""])])
    found = [part for part, after in pairs if _depth(after.lines[0]) <= _depth(part.lines[0])]
    file = re.escape(PurePosixPath(target.path).name)
    lines = [int(n) - 1 for n in re.findall(rf"(?<![\w.-]){file}(?::|\(|\", line )(\d+)", failure)]
    asked, failing = _words(task), _words(failure)
    words = [_words(part.text) for part in found]
    spread = Counter(word for each in words for word in each)

    def blame(at: int) -> float:
        part, name = found[at], found[at].name.lower()
        inside = [part.start <= line < part.start + len(part.lines) for line in lines]
        shared = sum(1 / spread[word] for word in words[at] & (asked | failing))
        named = 6 * (name in asked) + 4 * (name in failing)
        return 8 * any(inside[:1]) + 4 * any(inside) + named + 3 * shared / (1 + shared)

    ranked = [found[at] for at in sorted(range(len(found)), key=blame, reverse=True)]
    # The fault may be in a function or a constant that the likeliest part uses.
    uses = _words(ranked[0].text) if ranked else set()
    ranked[1:] = sorted(ranked[1:], key=lambda part: part.name.lower() not in uses)
    return ranked[:MOST_SUSPECTS]


def spliced(old: str, shown: Part, block: str) -> str | None:
    """The file with the reply in the part's place, or after it if it is new. None if neither."""
    given, known = parts(block), {part.name for part in parts(old)}
    if shown.name not in {part.name for part in given}:  # a method may come inside its class
        given += [inner for part in given for inner in _inner(part) if inner.name == shown.name]
    new = [part for part in given if part.name and part.name not in known]
    start, end = shown.start, shown.start + len(shown.lines)
    if same := [part for part in given if part.name and part.name == shown.name]:
        # It adds a demonstration, and makes up the neighbours that it was not shown.
        helpers = [part for part in new if part.name.lower() in _words(same[0].text)]
        block = "\n\n".join(textwrap.dedent(part.text) for part in (same[0], *helpers))
        start += 0 if same[0].preface else len(shown.preface)
    elif shown.name and new:
        start, block = end, "".join(f"\n{part.text}\n" for part in new)
    elif 2 * len(_words(block) & _words(shown.text)) < len(_words(shown.text)):
        return None
    margin = min((line[: _depth(line)] for line in shown.lines if line.strip()), key=len)
    lines = old.split("\n")
    lines[start:end] = [textwrap.indent(block, margin).rstrip()]
    return "\n".join(lines)


def parts(text: str) -> list[Part]:
    return _short(_split(Part(0, text.split("\n")), 0))


def _short(found: Iterable[Part]) -> list[Part]:
    """What is too long, as a class may be, is split further."""
    result = []
    for part in found:
        inner = _inner(part) if len(part.text) > LONGEST_PART else []
        result += _short(inner) if len(inner) > 1 else [part]
    return result


def _inner(part: Part) -> list[Part]:
    body = part.lines[len(part.preface) :]
    depths = sorted({_depth(line) for line in body if line.strip()})
    return _split(part, depths[1]) if depths[1:] else []


def _split(whole: Part, depth: int) -> list[Part]:
    """At each line of this depth that starts something, and at each that is further out."""
    lines, starts = whole.lines, [0]
    for at, (before, line) in enumerate(pairwise(lines), 1):
        begins = _depth(line) == depth and not _CONTINUES.match(line)
        if line.strip() and (begins or _depth(line) < depth) and not _PREFACE.match(before):
            starts.append(at)
    return [Part(whole.start + a, lines[a:b]) for a, b in _paragraphs(lines, starts)]


def _paragraphs(lines: Sequence[str], starts: list[int]) -> list[tuple[int, int]]:
    """The spans without their blank ends. Lone lines that define nothing stay together."""
    spans: list[tuple[int, int]] = []
    joins = False
    for start, following in pairwise([*starts, len(lines)]):
        filled = [at for at in range(start, following) if lines[at].strip()]
        if not filled:
            continue
        start, end = filled[0], filled[-1] + 1
        lone = end - start == 1 and not Part(start, lines[start:end]).name
        follows = joins and lone and spans[-1][1] == start
        if follows and sum(map(len, lines[spans[-1][0] : end])) <= LONGEST_PART:
            start = spans.pop()[0]
        spans.append((start, end))
        joins = lone
    return spans


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
