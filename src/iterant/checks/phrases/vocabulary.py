"""Words to tokens, by the table in vocabulary.txt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources

PATTERNS: dict[str, str] = {}
_ROWS: list[tuple[str, str, re.Pattern[str]]] = []
_GAP = re.compile(r" |(?<=\w)-(?=\w)|")
_ONE_WORD = re.compile(r"\w+|.")


def _expanded(pattern: str) -> str:
    return re.sub(r"<([A-Z][A-Z_\d]*)>", lambda name: f"(?:{PATTERNS[name[1]]})", pattern)


for _line in resources.files(__package__).joinpath("vocabulary.txt").read_text("utf-8").split("\n"):
    if _named := re.fullmatch(r"([A-Z_\d]+) = (.+)", _line):
        PATTERNS[_named[1]] = _expanded(_named[2])
    elif _row := re.fullmatch(r"(\w.*?)  +(?:(.+?) >> )?(.+)", _line):
        _whole_word = re.compile(rf"(?:{_expanded(_row[3])})(?!(?<=\w)\w)", re.IGNORECASE)
        _ROWS.append((_row[1], f"(?i)(?:{_expanded(_row[2])}) ?$" if _row[2] else "", _whole_word))


@dataclass(frozen=True)
class Token:
    kind: str
    value: str
    text: str  # in lowercase
    match: re.Match[str]

    def __getitem__(self, group: str) -> str:
        return self.match.groupdict().get(group) or ""


def tokens(words: str, *, past_unknown: bool = False) -> Iterator[Token]:
    """An unknown word ends the reading, unless `past_unknown`."""
    at = 0
    while at < len(words):
        name, match = next(
            (name, match)
            for name, earlier, pattern in _ROWS
            if (match := pattern.match(words, at)) and re.search(earlier, words[:at])
        )
        if past_unknown and name == "unknown":
            match = _ONE_WORD.match(words, at) or match
        kind, _, value = name.partition(":")
        yield from (
            tokens(value) if kind == "short" else [Token(kind, value, match[0].lower(), match)]
        )
        gap = _GAP.match(words, match.end())
        at = gap.end() if gap else match.end()
