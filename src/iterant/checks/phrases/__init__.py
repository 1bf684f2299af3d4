"""Plain words to a rule, but only where the rule says all that the words say.

A clause is cut into the words of a small vocabulary. A reader looks among them for what its rule
needs, such as a negation, a bound, a number and a unit, in any order. Every other word must be
known to be harmless. When in doubt it returns None: a wrong executed pass is worse than a judged
one.
"""

import re
from functools import cache, lru_cache

from iterant.checks.base import Criterion
from iterant.checks.phrases import counts, scope, wording
from iterant.checks.phrases.clause import Clause, Literals, all_of
from iterant.checks.phrases.vocabulary import PATTERNS
from iterant.checks.rules import rule_criterion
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
    "does not end with a period",
    "starts with a capital letter",
    "the first line has at most 50 characters",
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
    "valid HTML",
    "valid XML",
    'valid CSV with columns "name" and "age"',
    "no Markdown",
    "no bold",
    "no code blocks",
    "no questions",
    "each line has at most 72 characters",
    'has the heading "Summary"',
)

_MAX_CHARACTERS = 2_000
_MAX_WORDS = 80  # outside quotations
_READERS = (
    counts.read_count,
    counts.read_absence,
    counts.read_presence,
    wording.read_equals,
    wording.read_contains,
    wording.read_edge,
    wording.read_pattern,
    wording.read_format,
    wording.read_case,
    wording.read_quoted,
    wording.read_heading,
    wording.read_postscript,
)
_JOINT = re.compile(r"(?i)[,;]? (?:and|but|&) |[,;.] |,? (?=with no |without )")
# `3 lines, each under 8 words` and `3 lines of 5 words each`
_SO_MANY_EACH = re.compile(
    rf"(?i)(.+ (?:{PATTERNS['PART']}))"
    r"(?:,? (?:and |with )?each (?:of )?(.+)|(?: of| with|,) (.+) each)"
)


@lru_cache(maxsize=256)  # a batch reads the same words for each task
def read_rule(words: str) -> Criterion | None:
    """The rule that the words state, or None. Raises UsageError for a rule that cannot hold."""
    if len(words) > _MAX_CHARACTERS or re.search("[\ue000-\ue002]", words):
        return None
    literals = Literals(words)
    masked = literals.masked
    if "\\" not in masked:
        masked = re.sub(r"(?:\.|(?<=\w)!+)$", "", masked)
    if masked.count(" ") >= _MAX_WORDS:
        return None
    spec = _Reader(literals).whole(masked)
    return rule_criterion(spec, words) if spec else None


class _Reader:
    def __init__(self, literals: Literals) -> None:
        # A list can be cut at its joints in exponentially many ways.
        self.whole = cache(self._whole)
        self._clause = cache(lambda words: Clause.read(words, literals))

    def _whole(self, words: str, per: str | None = None) -> Spec | None:
        """The words as demands on the whole text, or on each of its parts of the kind `per`."""
        if spec := _read(self._clause(words), per):
            return spec
        if per is None and (spec := self._so_many_each(words)):
            return spec
        for joint in reversed(list(_JOINT.finditer(words))):
            left, right = words[: joint.start()], words[joint.end() :]
            first = _read(self._clause(left), per)
            if first and not self._may_lean_on(left, joint[0], right):
                if first["rule"] not in ("each", "nth"):
                    rest = self.whole(right, per)
                    spec = rest and all_of([first, rest])
                else:
                    spec = self._after_scope(first, self._clause(left), joint[0], right)
                if spec:
                    return spec
        return None

    def _may_lean_on(self, left: str, joint: str, right: str) -> bool:
        """Whether the two may share a word, so that neither can be read by itself."""
        # In `3 bullets, starting with "A"`, it is the bullets that start so.
        if re.match(r"(?i)\w+ing ", right):
            return True
        first, second = self._clause(left), self._clause(right)
        ends_scoped = second.kinds[-1:] == ["per"] and not second.tokens[-1].text.startswith("per")
        if ends_scoped and not (
            first.negated or first.all("per", "each") or scope.counts_parts(first)
        ):
            return True
        # In `must not use "a" and end with "b"`, the `not` may cover both.
        opens = r"(?i)(?:must|should|is|has|do|don['’]?t|does|no|never|it|avoid|\w+[^\Ws]s)\b"
        return bool(first.all("not")) and joint[0] not in ".;" and not re.match(opens, right)

    def _after_scope(self, first: Spec, left: Clause, joint: str, right: str) -> Spec | None:
        """In `the first line is short and has no commas`, what has none? After `each`, each."""
        if left.kinds[0] == "each" and joint[0] not in ".;":
            rest = self.whole(right, first["unit"])
            if rest:
                return first | {"check": all_of([first["check"], rest])}
        rest = self.whole(right)
        is_scoped = rest and rest["rule"] in ("each", "nth")
        return all_of([first, rest]) if rest and is_scoped else None

    def _so_many_each(self, words: str) -> Spec | None:
        found = _SO_MANY_EACH.fullmatch(words)
        count = found and _read(self._clause(found[1]), None)
        if not found or not count or count["rule"] != "count" or count.get("max") == 0:
            return None
        check = self.whole(found[2] or found[3], count["unit"])
        each = check and {"rule": "each", "unit": count["unit"], "check": check}
        return all_of([count, each]) if each else None


def _read(clause: Clause, per: str | None) -> Spec | None:
    if "unknown" in clause.kinds:
        return None
    if per is None:
        if spec := _plain(clause):
            return spec
        if not (found := scope.split(clause)):
            return None
        outer, rest = found
        check = _plain(rest)
        return (
            outer | {"check": check} if check and scope.fits(check, outer["unit"], rest) else None
        )
    spec = None if clause.all("subject") else _plain(clause)
    return spec if spec and scope.fits(spec, per, clause) else None


def _plain(clause: Clause) -> Spec | None:
    return next(filter(None, (read(clause) for read in _READERS)), None)
