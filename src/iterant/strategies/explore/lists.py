"""Reading a list of paths from a reply, however the model laid it out."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iterant.strategies.explore import markup

_NOUN = r"(?:revised |alternative |reasoning )*(?:path|hypothesis|approach|option|revision|method)"
_MARKER = re.compile(
    r"(?P<indent>\s*+)(?P<heading>#{1,6}\s++)?(?P<bullet>[-*+•–]\s++)?(?P<bold>\*\*|__)?"
    rf"(?:(?P<named>{_NOUN} ?#?(?:\d{{1,3}}|[a-z]\b))(?P<shut>\*\*|__)?\s*+(?:[:.)–—-]|$)"
    r"|(?P<number>\(?\d{1,3}(?:[.):](?![\d])|\s-\s)|\[\d{1,3}\]|\(?[a-h]\)(?=\s)))?",
    re.I,
)
_REFERENCES = re.compile(
    rf"(?:(?:{_NOUN}e?s?|numbers?)? ?#?\d{{1,2}}(?!\d)(?:[\s,;&.]|and)*+)+", re.I
)
_KINDS = ("named", "number", "heading", "bullet")  # from the likeliest to mark a whole path


@dataclass(frozen=True)
class _Line:
    kind: str | None  # of its marker
    indent: int
    text: str  # without the marker


def read_paths(reply: str) -> list[str]:
    """One path for each item of the reply's list, or for each line if it has no list."""
    value = markup.as_json(reply)
    if isinstance(value, dict):
        value = next((each for each in value.values() if isinstance(each, list)), None)
    if isinstance(value, list) and value:
        return distinct(map(_worded, value))
    lines = [_line(raw) for raw in markup.lines_of(reply) if not _is_furniture(raw)]
    marked = [line for line in lines if line.kind and not _is_title(line, lines)]
    if not marked:
        return distinct(line.text for line in lines if not line.kind and not _is_chatter(line.text))
    indent = min(line.indent for line in marked)
    top = [line for line in marked if line.indent <= indent + 1]
    kind = next(kind for kind in _KINDS if any(line.kind == kind for line in top))
    return distinct(_items(lines, kind, indent + 1))


def read_selection(reply: str, paths: Sequence[str]) -> list[str]:
    """The paths that a reply picks, by number or by wording. Other items come back as written."""
    chosen: list[str] = []
    for item in read_paths(reply):
        same = _closest(item, paths)
        if same is None and _REFERENCES.fullmatch(numbers := item.rpartition(":")[2].strip()):
            places = map(int, re.findall(r"\d+", numbers))
            chosen += [paths[place - 1] for place in places if 1 <= place <= len(paths)]
        else:
            chosen.append(same or item)
    if not chosen:  # such as "Path 2" or "2." alone, which are all marker
        said = " ".join(line for line in markup.lines_of(reply) if not _is_furniture(line))
        places = map(int, re.findall(r"\b\d{1,2}\b", said.rpartition(": ")[2]))
        chosen = [paths[place - 1] for place in places if 1 <= place <= len(paths)]
    return distinct(chosen)


def distinct(paths: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for path in paths:
        if any(map(str.isalnum, path)):
            first.setdefault(markup.key(path), path.strip())
    return list(first.values())


def _worded(item: object) -> str:
    if isinstance(item, dict):
        return ": ".join(part for part in item.values() if isinstance(part, str))
    return "" if item is None else str(item)


def _is_furniture(raw: str) -> bool:
    field = markup.label(raw)
    is_field = field is not None and field[0] != "answer"
    return is_field or bool(markup.FENCE.match(raw) or markup.RULE.fullmatch(raw))


def _is_chatter(text: str) -> bool:
    return text.endswith(":") or markup.is_opener(text) or markup.is_sign_off(text)


def _is_title(line: _Line, lines: list[_Line]) -> bool:
    """A lone heading is the list's own name."""
    return line.kind == "heading" and sum(each.kind == "heading" for each in lines) == 1


def _line(raw: str) -> _Line:
    found = _MARKER.match(raw)
    assert found is not None  # every part of a marker is optional
    kind = next((kind for kind in _KINDS if found[kind]), None)
    rest, bold = raw[found.end() :].strip(), "" if found["shut"] else found["bold"] or ""
    rest = rest.removeprefix(bold) if rest.startswith(bold) else bold + rest
    return _Line(kind, len(found["indent"].expandtabs(4)), markup.plain(rest))


def _items(lines: list[_Line], kind: str, indent: int) -> list[str]:
    items: list[list[str]] = []
    after_gap = ended = False
    for line in lines:
        if line.kind == kind and line.indent <= indent:
            items.append([line.text])
            ended = False
        elif items and line.text:
            # Under a heading, a paragraph is the path itself. After a list, it is a sign-off.
            awaited = len(items[-1]) == 1 and (kind in ("named", "heading") or not items[-1][0])
            apart = after_gap and not awaited and line.indent <= indent and line.kind != "bullet"
            ended = ended or apart or markup.is_sign_off(line.text)
            if not ended:
                items[-1].append(line.text)
        after_gap = not line.text and not line.kind
    return [" ".join(filter(None, parts)) for parts in items]


def _closest(item: str, paths: Sequence[str]) -> str | None:
    """The path that an item repeats, shortens or comments on."""
    known = {markup.key(path): path for path in paths}
    said = markup.key(item)
    if said in known:
        return known[said]
    begun = [
        each
        for each in known
        if re.match(rf"{re.escape(each)}\s*[.:(–—-]", said)
        or (len(said) >= 12 and each.startswith(said))
    ]
    near = sorted(begun, key=len, reverse=True) or difflib.get_close_matches(said, known, 1, 0.85)
    return known[near[0]] if near else None
