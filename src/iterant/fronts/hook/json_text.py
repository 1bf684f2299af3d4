"""Adding to and taking from a JSON file's text, with its layout and comments left as they are."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Path = Sequence[str | int]
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\r\n]*|/\*.*?\*/|\A\ufeff', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class _Member:
    start: int  # of its key, if it has one
    value: int
    end: int


def blanked(text: str) -> str:
    """Plain JSON, with everything in the same place."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)


def insertion(text: str, path: Path, key: str | None, value: Any) -> tuple[int, str]:
    """Where to put what, for the container at `path` to end on this value. A list takes no key."""
    plain = blanked(text)
    opening, members, closing = _container(plain, path)
    line_end = "\r\n" if "\r\n" in text else "\n"
    step = found[0] if (found := re.search(r"(?m)^[ \t]+(?=\")", text)) else "  "
    inner = line_end + step * (len(path) + 1)
    member = (f"{json.dumps(key)}: " if key else "") + json.dumps(value, indent=step)
    member = inner + member.replace("\n", inner)
    if members:
        return max(each.end for each in members.values()), f",{member}"
    return opening + 1, member + (line_end + step * len(path)) * (
        "\n" not in plain[opening:closing]
    )


def without(text: str, path: Path) -> str:
    plain = blanked(text)
    _, members, closing = _container(plain, path[:-1])
    member = members[path[-1]]
    before = len(plain[: member.start].rstrip()) - 1
    comma = before if plain[before] == "," else plain.find(",", member.end, closing)
    # The white space before it goes too, but not the line end that closes a comment.
    start = before + 1 if text[before + 1 : member.start].isspace() else member.start
    for first, last in sorted([(start, member.end), (comma, comma + 1)], reverse=True):
        text = text[:first] + text[last:] if first >= 0 else text
    return text


def _container(plain: str, path: Path) -> tuple[int, dict[str | int, _Member], int]:
    """Where it opens, what it holds, and where it closes."""

    def after(at: int) -> int:
        return found.end() if (found := _BETWEEN.match(plain, at)) else at

    read = json.JSONDecoder().raw_decode
    opening = _container(plain, path[:-1])[1][path[-1]].value if path else after(0)
    members: dict[str | int, _Member] = {}
    at = after(opening + 1)
    while plain[at] not in "]}":
        key, value = read(plain, at) if plain[opening] == "{" else (len(members), at)
        members[key] = _Member(at, after(value), read(plain, after(value))[1])
        at = after(members[key].end)
    return opening, members, at
