"""What the readers of replies share: labels, fences, emphasis and small talk."""

import re
from typing import Any

from iterant.models.base import Message, Reply
from iterant.models.replies import read_json

FENCE = re.compile(r"\s*(?:```|~~~)[^`]*$")
RULE = re.compile(r"\s*([-*_=])(?:\s*\1){2,}\s*")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|__)(?=[^\s*])(.{1,500}?)(?<=[^\s*])\1(?![\w*])")
_NAMES = {
    "answer": r"final answer|answer",
    "outcome": r"(?:(?:simulated|expected|predicted|final) )?outcomes?|result",
    "score": r"(?:(?:overall|final|confidence|effectiveness) )?score|rating|confidence",
    "errors": r"(?:potential |possible )?errors?(?:[ _]info(?:rmation)?| found)?|issues|problems",
}
_LABEL = re.compile(
    r"(?P<lead>[\s>#*_`|•+-]*+(?:\d{1,2}[.)][\s*_`]*+)?)"
    f"(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _NAMES.items())})"
    r"(?P<scale> ?\([^()]{1,40}\))?(?P<closed>[*_`]*+)\s*+"
    r"(?:[:：=|]|[-–—](?=\s)|$)(?P<rest>.*)",
    re.I,
)
_OPENER = re.compile(
    r"(?:sure|certainly|of course|okay|ok|absolutely|alright|great(?: question)?)\s*(?:[,!.]|$)"
    r"|(?:here|below)(?: is| are|['’]s)\b|i(?:['’]d| would| am|['’]m) (?:be )?(?:happy|glad)\b",
    re.I,
)
_SIGN_OFF = re.compile(
    r"(?:please )?(?:let me know|feel free)\b|(?:i )?hope (?:this|that|these|it)\b|good luck\b"
    r"|would you like\b|do you want me\b|happy to\b|if you(?: need| want| have any|['’]d like)\b"
    r"|(?:each of )?these (?:\w+ )?(?:approaches|paths|hypotheses|methods|revisions)\b",
    re.I,
)


def lines_of(text: str) -> list[str]:
    return re.split(r"\r\n|[\r\n]", text.lstrip("\ufeff"))


def plain(text: str) -> str:
    """Without Markdown's emphasis. The stars of `2**10` and `a * b` stay."""
    return _EMPHASIS.sub(r"\2", text).strip()


def is_opener(line: str) -> bool:
    return bool(_OPENER.match(plain(line)))


def is_sign_off(line: str) -> bool:
    return bool(_SIGN_OFF.match(plain(line)))


def label(line: str) -> tuple[str, str] | None:
    """The field that a line opens, however it is dressed, and the rest of the line."""
    found = _LABEL.match(line)
    if found is None:
        return None
    name = next(name for name in _NAMES if found[name])
    rest = found["rest"].strip()
    opened = re.search(r"[*_`]*$", found["lead"][-3:])
    if opened and opened[0] and not found["closed"]:  # closed after the colon, or at the end
        mark = opened[0][::-1]
        rest = rest.removeprefix(mark) if rest.startswith(mark) else rest.removesuffix(mark)
    if "|" in found["lead"]:
        rest = rest.removesuffix("|")
    if name == "score" and found["scale"]:
        rest += found["scale"]
    return name, rest.strip()


def as_json(text: str) -> Any:
    """The value of a reply that is JSON as a whole, or in a `json` fence; else None."""
    if not re.match(r"\s*(?:```\s*)?(?:\{|\[\s*[\"{\d])", text) and "```json" not in text:
        return None
    try:
        return read_json(Reply(Message("assistant", text)))
    except ValueError:
        return None


def key(text: str) -> str:
    """Equal for texts that differ only in case, spacing, emphasis or closing punctuation."""
    return " ".join(plain(text).replace("`", "").casefold().split()).strip(" .!;,\"'“”")
