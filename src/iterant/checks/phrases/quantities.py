"""Numbers and limits, as people word them."""

import re

Limits = tuple[int | None, int | None]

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
