"""The labelled lines of a worker's last message, such as `BLOCKED: ...`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from iterant.engine.compaction import middle_cut
from iterant.wording import one_line

LABELS = ("BLOCKED", "Cause", "Root cause", "Root Cause", "Fix", "Risk")
QUESTION_TOKENS = 600
NO_QUESTION = "The worker is blocked, and did not say by what."
_LABELLED = re.compile(
    r"\s*(?:(?:[^\w\s\"']+|\d+[.)])\s+)*"  # bullets, numbers, a heading's signs
    rf"(?P<style>[*_`]*)(?P<label>{'|'.join(LABELS)})(?P<closed>(?P=style):|:(?P=style))?"
    r"(?(closed)|:)(?P<text>.*)"
)
# A worker that fills in a form writes "BLOCKED: none".
_DENIAL = re.compile(
    r"[\W_]*(?:no|none|nothing|n/a|false|not blocked|no blockers?)[*_`)]*(?:$|[.,;!]| [-—(])|-+$",
    re.I,
)
_NEW = re.compile(r"[(\[]new(?: cause)?[)\]][\s:.,—-]*|new(?: cause)?(?:[:.,;]| ?—| -) *", re.I)
_SAME = re.compile(r"\W*(?:the )?same(?: cause)? as (?:in )?(?:attempts? )?(?:#?\d|before)", re.I)


@dataclass(frozen=True)
class Diagnosis:
    """A worker's account of the failure that it was shown."""

    cause: str = ""
    fix: str = ""
    risk: str = ""
    repeated: bool | None = None  # whether it says that an earlier attempt had this cause


def diagnosis(message: str, check_output: str = "") -> Diagnosis | None:
    """The last of each label, up to the end of its paragraph."""
    said = {
        label.lower().removeprefix("root "): one_line(re.split(r"\n\s*\n", text)[0], 600)
        for label, text in statements(message, check_output)
    }
    cause, fix, risk = (
        "" if _DENIAL.match(text := said.get(label, "")) else text
        for label in ("cause", "fix", "risk")
    )
    new = _NEW.match(cause)
    repeated = False if new else True if _SAME.match(cause) else None
    cause = cause[new.end() :] if new else cause
    return Diagnosis(cause, fix, risk, repeated) if cause or fix or risk else None


def question(message: str, check_output: str = "") -> str | None:
    """What the worker needs from a person, if it says that it is blocked."""
    said = [
        text
        for label, text in statements(message, check_output)
        if label == "BLOCKED" and not _DENIAL.match(text.partition("\n")[0])
    ]
    if not said:
        return None
    return middle_cut("\n".join(dict.fromkeys(said)).strip(), QUESTION_TOKENS) or NO_QUESTION


def statements(message: str, check_output: str = "") -> Iterator[tuple[str, str]]:
    """Each label, with its text up to the next. Code, quotations and a check's lines have none."""
    lines = message.splitlines()
    found = {at: match for at, line in enumerate(lines) if (match := _LABELLED.match(line))}
    quoted = _quoted(lines) if found else set()
    printed = {line.strip() for line in check_output.splitlines()}
    starts = [
        at
        for at in found
        if at not in quoted and not any(line.endswith(lines[at].strip()) for line in printed)
    ]
    for at, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        match = found[at]
        first = match["text"].strip()
        first = first if match["closed"] else first.removesuffix(match["style"])
        yield match["label"], "\n".join([first, *lines[at + 1 : end]]).strip()


def _quoted(lines: list[str]) -> set[int]:
    from markdown_it import MarkdownIt

    blocks = MarkdownIt("commonmark", {"html": False}).disable("inline").parse("\n".join(lines))
    kinds = ("fence", "code_block", "blockquote_open")
    return {at for block in blocks if block.type in kinds and block.map for at in range(*block.map)}
