"""Plain words to a rule, but only where the rule says all that the words say.

Every reader must account for every word of its clause. When in doubt it returns None, and a
judge gets the criterion: a wrong executed pass is worse than a judged one.
"""

import re
from functools import cache, lru_cache

from iterant.checks.base import Criterion
from iterant.checks.phrases import counts, wording
from iterant.checks.phrases.clause import Clause, Literals, all_of
from iterant.checks.phrases.counts import PARTS, unit_named
from iterant.checks.rules import rule_criterion, wants_payload
from iterant.checks.rules.base import Spec

__all__ = ["CANONICAL", "read_rule"]

CANONICAL: tuple[str, ...] = (
    "at most 50 words",
    "at least 3 sentences",
    "exactly 4 lines",
    "between 2 and 4 paragraphs",
    "exactly 3 bullets",
    "at most 280 characters",
    "each line has at most 8 words",
    'contains "red" and "blue"',
    'contains "red" or "blue"',
    'contains "red" at least 2 times',
    'does not contain "red" or "blue"',
    'starts with "Dear"',
    'ends with "Thanks."',
    "ends with a question mark",
    'is exactly "yes" or "no"',
    "all lowercase",
    "all uppercase",
    "title case",
    "no commas",
    "no digits",
    "at least 2 hashtags",
    "wrapped in double quotes",
    r"matches /^\d{4}$/",
    "valid JSON",
    'valid JSON with keys "name" and "age"',
    "valid YAML",
    "valid Python",
)

_MAX_CHARACTERS = 2_000
_MAX_WORDS = 80  # outside quotations
_READERS = (
    counts.read_count,
    counts.read_absence,
    counts.read_presence,
    wording.read_contains,
    wording.read_edge,
    wording.read_equals,
    wording.read_pattern,
    wording.read_format,
    wording.read_case,
    wording.read_quoted,
    counts.read_markup,
    counts.read_divided,
    counts.read_postscript,
)
_JOINT = re.compile(r"(?i)[,;]? (?:and|but|&) |[,;.] |,? (?=with no |without )")
_PART = "|".join(PARTS.values())
_SIZES = ("characters", "words", "sentences", "lines", "bullets", "items", "paragraphs")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")


@lru_cache(maxsize=256)  # a batch reads the same words for each task
def read_rule(words: str) -> Criterion | None:
    """The rule that the words state, or None. Raises UsageError for a rule that cannot hold."""
    if len(words) > _MAX_CHARACTERS or "\ue000" in words:
        return None
    literals = Literals(words)
    masked = literals.masked if "\\" in literals.masked else literals.masked.removesuffix(".")
    if masked.count(" ") >= _MAX_WORDS:
        return None
    spec = _Reader(literals).whole(masked)
    return rule_criterion(spec, words) if spec else None


class _Reader:
    def __init__(self, literals: Literals) -> None:
        self._literals = literals
        # A list can be cut at its joints in exponentially many ways.
        self.whole = cache(self._whole)

    def _whole(self, words: str, per: str | None = None) -> Spec | None:
        """The words as demands on the whole text, or on each of its parts of the kind `per`."""
        if per is None and (spec := self._each(words) or self._nth(words)):
            return spec
        if spec := self._clause(words, per):
            return spec
        for joint in reversed(list(_JOINT.finditer(words))):
            left, right = words[: joint.start()], words[joint.end() :]
            # In `3 bullets, starting with "A"`, it is the bullets that start so.
            if re.match(r"(?i)\w+ing ", right):
                continue
            first = self._clause(left, per)
            if first is None or self._negation_may_carry(left, right):
                continue
            if rest := self.whole(right, per):
                return all_of([first, rest])
        return None

    def _clause(self, words: str, per: str | None) -> Spec | None:
        clause = Clause.read(words, self._literals)
        spec = next(filter(None, (read(clause) for read in _READERS)), None)
        if spec is None or per is None:
            return spec
        if clause.has_subject or re.search(r"(?i)\btotal\b", words):
            return None
        return spec if all(_fits_in(check, per) for check in spec.get("checks", [spec])) else None

    def _negation_may_carry(self, left: str, right: str) -> bool:
        """In `must not use "a" and end with "b"`, the `not` may cover both."""
        if not Clause.read(left, self._literals).negated:
            return False
        return not re.match(r"(?i)(?:must|should|is|has|do|does|no|never|it|\w+[^\Ws]s)\b", right)

    def _each(self, words: str) -> Spec | None:
        if found := re.fullmatch(rf"(?i)(?:each|every|all) ({_PART}):? (.+)", words):
            return self._per(found[1], found[2])
        if found := re.fullmatch(
            rf"(?i)no ({_PART}) (?:is |has |may be )?((?:over|(?:longer|more) than|exceeds) .+)",
            words,
        ):
            return self._per(found[1], f"is not {found[2]}", alone=True)
        if found := re.fullmatch(
            rf"(?i)(.+) (?:per|(?:in|on|for) (?:each|every)) ({_PART})", words
        ):
            return self._per(found[2], found[1], alone=True)
        # `3 lines, each under 8 words` and `3 lines of 5 words each`
        if found := re.fullmatch(
            rf"(?i)(.+ ({_PART}))(?:,? (?:and |with )?each (?:of )?(.+)|(?: of| with|,) (.+) each)",
            words,
        ):
            count = self._clause(found[1], None)
            each = count and self._per(found[2], found[3] or found[4])
            return all_of([count, each]) if count and each else None
        return None

    def _nth(self, words: str) -> Spec | None:
        """One clause only: in `the first line is short and has no commas`, what has none?"""
        found = re.fullmatch(
            rf"(?i)(?:(?:the )?(last|{'|'.join(_ORDINALS)}) ({_PART})|({_PART}) ([1-9]\d?)):? (.+)",
            words,
        )
        name = found and (found[2] or found[3])
        if not found or not name or name.lower().endswith("s"):
            return None
        each = self._per(name, found[5], alone=True)
        at = int(found[4]) if found[4] else ("last", "", *_ORDINALS).index(found[1].lower()) - 1
        return each and each | {"rule": "nth", "at": at}

    def _per(self, part: str, words: str, *, alone: bool = False) -> Spec | None:
        unit = unit_named(part, PARTS)
        check = self._clause(words, unit) if alone else self.whole(words, unit)
        return {"rule": "each", "unit": unit, "check": check} if check else None


def _fits_in(check: Spec, part: str) -> bool:
    """Whether a rule makes sense for one line, sentence, bullet or paragraph."""
    if check.get("unit") in _SIZES:
        return _SIZES.index(check["unit"]) < _SIZES.index(part) and (
            check["unit"] not in ("lines", "bullets") or part == "paragraphs"
        )
    # A bullet is checked without its marker.
    if (
        part in ("bullets", "items")
        and check["rule"] == "starts"
        and check["texts"][0][0] in "-*+•"
    ):
        return False
    return check["rule"] == "json" or not wants_payload(check)
