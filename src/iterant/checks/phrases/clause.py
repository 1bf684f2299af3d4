"""The grammar that the readers share: a clause, the text that it quotes, and its limits."""

import re
from dataclasses import dataclass

from iterant.checks.rules.base import Spec

Limits = tuple[int | None, int | None]

# What stands for a quotation: its number between two private-use characters.
LITERAL = "\ue000\\d+\ue001"
AND_OR = r"(?:,? (?:and|or|nor|&) |, ?)"
HAS = r"(?:ha(?:s|ve|ving)|contain(?:s|ing)?|includ(?:es?|ing)|us(?:es?|ing)|with)"
WITHOUT = (
    rf"(?:(?:{HAS} )?(?:no(?: use of)?|none of|neither)|without(?: using)?|free (?:of|from)"
    r"|(?:avoid(?:s|ing)?|omits?|excludes?|refrains? from)(?: using| the use of)?)"
)

_QUOTED = re.compile(
    r"""(?<![^\s(:,])(?:
        (?P<slashed>/(?:\\.|[^\\])+?/[imsx]*)
      | "(?P<double>(?:\\"|[^"])+)" | [“„](?P<curly>[^“”]+)[”“"] | «\s?(?P<angled>[^»]+?)\s?»
      | `(?P<code>[^`]+)` | ['‘](?P<single>(?:[^'’]|(?<=\w)['’](?=\w))+)['’]
    )(?![^\s,.;)])""",
    re.VERBOSE | re.DOTALL,
)
_SUBJECT = (
    r"(?:(?:the|your) )?(?:(?:whole|entire|final) )?"
    r"(?:response|reply|answer|output|result|text)|it|(?:the )?code(?= is| must| should)|there"
)
_OPENING = re.compile(
    r"(?:please )?(?:(?:make sure|ensure)(?: that)? |(?:keep|make|write) )?"
    rf"(?P<subject>(?:{_SUBJECT})(?:['’]s)? )?"
    r"(?:(?P<negated>(?:(?:must|should|shall|does|do|may|can|is|are) ?(?:not|never)|never"
    r"|(?:mustn|shouldn|doesn|don|can|isn|aren)['’]?t) )"
    r"|(?:must|should|shall|ha(?:s|ve) to|needs? to) )?"
    r"(?:(?:always|also) )?(?:(?:is|are|be|stays?) )?",
    re.IGNORECASE,
)
_WHOLE = r"(?:the|your) (?:(?:whole|entire) )?(?:response|reply|answer|output)"
# A demand is about the whole reply whether or not it says so.
_OF_THE_WHOLE = re.compile(
    rf"^in {_WHOLE},? | (?:anywhere )?in {_WHOLE}$"
    rf"|(?:(?<=^wrap)|(?<=^start)|(?<=^begin)|(?<=^end)|(?<=^finish)|(?<= around)) {_WHOLE}",
    re.IGNORECASE,
)


class Literals:
    """Sets quotations aside, so that only a criterion's own words are read as English."""

    def __init__(self, words: str) -> None:
        self._found: list[re.Match[str]] = []
        self.masked = " ".join(_QUOTED.sub(self._set_aside, words).split())

    def _set_aside(self, match: re.Match[str]) -> str:
        self._found.append(match)
        return f"\ue000{len(self._found) - 1}\ue001"

    def texts(self, items: str, *, bare: bool = False) -> list[str] | None:
        """The items of a list. With `bare`, single words need no quotation marks."""
        texts = []
        for item in re.split(AND_OR, items, flags=re.IGNORECASE):
            if re.fullmatch(LITERAL, item):
                match = self._found[int(item[1:-1])]
                if match["slashed"]:
                    return None
                texts.append(match[match.lastgroup or 0].replace('\\"', '"'))
            elif bare and re.fullmatch(r"\w+(?:['’-]\w+)*", item):
                texts.append(item)
            else:
                return None
        return texts

    def pattern(self, item: str) -> tuple[str, bool]:
        """A quotation as a regular expression, and whether it was written between slashes."""
        match = self._found[int(item[1:-1])]
        if not match["slashed"]:
            return match[match.lastgroup or 0], False
        body, _, flags = match[0][1:].rpartition("/")
        return f"(?{flags}){body}" if flags else body, True


@dataclass(frozen=True)
class Clause:
    """One demand, with its subject and its `must` or `does not` taken off."""

    text: str
    negated: bool
    has_subject: bool
    literals: Literals

    @classmethod
    def read(cls, words: str, literals: Literals) -> "Clause":
        words, mentions = _OF_THE_WHOLE.subn("", words)
        opening = _OPENING.match(words)
        assert opening  # every part of it is optional
        has_subject = bool(opening["subject"] or mentions)
        return cls(words[opening.end() :], bool(opening["negated"]), has_subject, literals)

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.fullmatch(pattern, self.text, re.IGNORECASE)


def all_of(specs: list[Spec]) -> Spec:
    checks = [check for spec in specs for check in spec.get("checks", [spec])]
    return checks[0] if len(checks) == 1 else {"rule": "all", "checks": checks}


_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen"
    "|fifteen|sixteen|seventeen|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_VALUES = {name: value for value, name in enumerate(_SMALL.split("|"))} | {
    name: value * 10 for value, name in enumerate(_TENS.split("|"), 2)
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000}
_DIGIT = "|".join(_SMALL.split("|")[1:10])
_TO_99 = rf"(?:(?:{_TENS})(?:[- ](?:{_DIGIT}))?|{_SMALL})"
_NUMBER = re.compile(
    r"(?<![\w.,])(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9}"
    rf"|(?:(?:a|{_TO_99}) )?(?:hundred(?: (?:and )?{_TO_99})?|thousand|dozen)|{_TO_99})\b"
)

# `#` is a number, and `@` the thing that is counted.
_AT_MOST = (
    r"at most|(?:no|not|never) (?:more|longer|greater) than|up to|within|limited to|<=|≤"
    r"|(?:a )?max(?:imum|\.)?(?: of|:)?|(?:not|never) (?:over|above|exceed(?:s|ing)?|to exceed)"
    r"|(?:less|fewer) than or equal to"
)
_AT_LEAST = (
    r"at least|(?:no|not|never) (?:fewer|less|shorter) than|>=|≥|not (?:under|below)"
    r"|(?:a )?min(?:imum|\.)?(?: of|:)?"
)
_UNDER = r"under|below|(?:fewer|less|shorter) than|<"
_OVER = r"over|above|(?:more|longer|greater) than|exceeds?|>"
_OR_FEWER = r"or (?:fewer|less|under|shorter)|at (?:the )?most|max(?:imum)?|tops"
_OR_MORE = r"or (?:more|over|longer)|at (?:the )?least|min(?:imum)?"
_SHAPES = {
    "at most": rf"(?:{_AT_MOST}) ?# @|# (?:{_OR_FEWER}) @|# @,? (?:{_OR_FEWER})|(?:a )?# @ limit",
    "at least": rf"(?:{_AT_LEAST}) ?# @|# (?:{_OR_MORE}) @|# @,? (?:{_OR_MORE})|# ?\+ @",
    "under": rf"(?:{_UNDER}) ?# @",
    "over": rf"(?:{_OVER}) ?# @",
    "exactly": r"(?:(?:exactly|precisely|just|only|==?) ?)?# @(?: exactly| only)?",
    "range": r"between # and # @|(?:from |between )?#(?: to | ?[-–—] ?)# @",
    "either": r"# or # @",
    "both": rf"(?:{_AT_LEAST}|(?P<over>{_OVER})) ?#,? (?:and |but )?"
    rf"(?:{_AT_MOST}|(?P<under>{_UNDER})) ?# @",
}


def read_limits(shape: str) -> Limits | None:
    """The limits in lowercase words where `@` stands for what is counted: `under 8 @`."""
    if "#" in shape:
        return None
    shape = re.sub(r"\b(?:a )?single[- ]@", "1 @", shape).replace("-@", " @")
    shape = re.sub(r"^((?:max|min)\w* )?@(?:[:=] ?| (?=[<>≤≥]))(.+)", r"\1\2 @", shape)
    numbers = [_value(number) for number in _NUMBER.findall(shape)]
    shape = _NUMBER.sub("#", shape)
    name = next((name for name, form in _SHAPES.items() if re.fullmatch(form, shape)), None)
    if name is None:
        return None
    first, last = numbers[0], numbers[-1]
    if name == "either" and last != first + 1:
        return None
    if both := re.fullmatch(_SHAPES["both"], shape):
        return first + bool(both["over"]), last - bool(both["under"])
    one_sided: dict[str, Limits] = {
        "at most": (None, first),
        "at least": (first, None),
        "under": (None, first - 1),
        "over": (first + 1, None),
    }
    return one_sided.get(name, (first, last))


def opposite(limits: Limits) -> Limits | None:
    """What `not` makes of a limit. "Not 3" and "not 3 to 5" are no single range."""
    low, high = limits
    if low and high is None:
        return None, low - 1
    return (high + 1, None) if low is None and high is not None else None


def _value(number: str) -> int:
    if number[0].isdigit():
        return int(number.replace(",", ""))
    total = 0
    for word in re.split("[- ]", number):
        total = (total or 1) * _SCALES[word] if word in _SCALES else total + _VALUES.get(word, 0)
    return total
