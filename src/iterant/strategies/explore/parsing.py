"""Reading paths, scores, answers and programs from a reply, however the model laid it out."""

import ast
import difflib
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from iterant.checks.fixes import parse_python
from iterant.models.base import Message, Reply
from iterant.models.replies import read_json

# What every reader shares: labels, fences, emphasis and small talk

_FENCE = re.compile(r"\s*(?:```|~~~)[^`]*$")
_RULE = re.compile(r"\s*([-*_=])(?:\s*\1){2,}\s*")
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


def _lines_of(text: str) -> list[str]:
    return re.split(r"\r\n|[\r\n]", text.lstrip("\ufeff"))


def plain(text: str) -> str:
    """Without Markdown's emphasis. The stars of `2**10` and `a * b` stay."""
    return _EMPHASIS.sub(r"\2", text).strip()


def _is_opener(line: str) -> bool:
    return bool(_OPENER.match(plain(line)))


def _is_sign_off(line: str) -> bool:
    return bool(_SIGN_OFF.match(plain(line)))


def _label(line: str) -> tuple[str, str] | None:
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


def _as_json(text: str) -> Any:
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


# Lists of paths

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
    value = _as_json(reply)
    if isinstance(value, dict):
        value = next((each for each in value.values() if isinstance(each, list)), None)
    if isinstance(value, list) and value:
        return distinct(map(_worded, value))
    lines = [_line(raw) for raw in _lines_of(reply) if not _is_furniture(raw)]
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
        said = " ".join(line for line in _lines_of(reply) if not _is_furniture(line))
        places = map(int, re.findall(r"\b\d{1,2}\b", said.rpartition(": ")[2]))
        chosen = [paths[place - 1] for place in places if 1 <= place <= len(paths)]
    return distinct(chosen)


def distinct(paths: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for path in paths:
        if any(map(str.isalnum, path)):
            first.setdefault(key(path), path.strip())
    return list(first.values())


def _worded(item: object) -> str:
    if isinstance(item, dict):
        return ": ".join(part for part in item.values() if isinstance(part, str))
    return "" if item is None else str(item)


def _is_furniture(raw: str) -> bool:
    label = _label(raw)
    is_field = label is not None and label[0] != "answer"
    return is_field or bool(_FENCE.match(raw) or _RULE.fullmatch(raw))


def _is_chatter(text: str) -> bool:
    return text.endswith(":") or _is_opener(text) or _is_sign_off(text)


def _is_title(line: _Line, lines: list[_Line]) -> bool:
    """A lone heading is the list's own name."""
    return line.kind == "heading" and sum(each.kind == "heading" for each in lines) == 1


def _line(raw: str) -> _Line:
    found = _MARKER.match(raw)
    assert found is not None  # every part of a marker is optional
    kind = next((kind for kind in _KINDS if found[kind]), None)
    rest, bold = raw[found.end() :].strip(), "" if found["shut"] else found["bold"] or ""
    rest = rest.removeprefix(bold) if rest.startswith(bold) else bold + rest
    return _Line(kind, len(found["indent"].expandtabs(4)), plain(rest))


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
            ended = ended or apart or _is_sign_off(line.text)
            if not ended:
                items[-1].append(line.text)
        after_gap = not line.text and not line.kind
    return [" ".join(filter(None, parts)) for parts in items]


def _closest(item: str, paths: Sequence[str]) -> str | None:
    """The path that an item repeats, shortens or comments on."""
    known = {key(path): path for path in paths}
    said = key(item)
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


# Simulations, answers and programs

_NUMBER = r"\d{1,9}(?:[.,]\d{1,20})?|[.,]\d{1,20}"
_SCORE = re.compile(
    rf"(?<![\w.])(?P<minus>[-−])?(?P<value>{_NUMBER})(?!\d)[*_`]*\s*"
    rf"(?:(?P<percent>%|per ?cent)|(?:/|out of|of)\s*(?P<whole>{_NUMBER}))?",
    re.I,
)
_SCALE = re.compile(
    rf"(?:\(|scale (?:of|from) )(?:from )?[01](?:[.,]0)?\s*(?:-|–|to)\s*({_NUMBER})\)?"
    rf"|\(out of ({_NUMBER})\)",
    re.I,
)
_SCORE_IN_PROSE = re.compile(r"\bscore(?:[*_]*:| of| is)[*_\s]*(?=[\d.])(.{1,30})", re.I)
_RUN_ON = re.compile(r"(?<=[.,;|]) (?=[*_]{0,2}(?:Score|Errors)[*_]{0,2}:)")
_NO_ERRORS = re.compile(
    r"(?:none|n/?a|nil|nothing|no(?: (?:errors?|issues?|problems?))?)"
    r"(?: (?:were |was )?(?:found|detected|identified|noted))?|-*",
    re.I,
)
_SAID_ANSWER = re.compile(
    r"(?:\b(?:the|final) answer(?: is\b[*_]*:?|[*_]*:)|^####(?= *[-$]?\d[\d,.]*$))"
    r"[*_\s]*(.{1,120}?)[*_]*\.?$",
    re.I,
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\}){1,200})\}")
_SAME = re.compile(
    r"^[ \t>*_`-]*+Same[*_]*:[ *_`]*+(?=A\d|none)((?:[ *_`,=&.]|A\d{1,3}\b|and\b|none\b)++)\r?$",
    re.I | re.M,
)
_AFTERWORD = re.compile(r"[\s#*_]*(?:explanation|reasoning|verification)[*_]*(?::|$)", re.I)
_BLOCK = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:```[ \t]*$|\Z)", re.S | re.M)


@dataclass(frozen=True)
class Simulation:
    outcome: str
    score: float | None  # None where none could be read, which is not the same as 0
    errors: str
    working: str = field(default="", compare=False)


def read_simulation(reply: str) -> Simulation:
    fields = _json_fields(reply) or _fields(reply)
    score = read_score(fields.get("score", ""))
    if "score" not in fields and (said := _SCORE_IN_PROSE.findall(reply)):
        score = read_score(said[-1])
    outcome = fields.get("outcome") or fields.get("answer") or _concluded(fields.get("", ""))
    return Simulation(plain(outcome), score, plain(fields.get("errors", "")), _working(reply))


def _working(reply: str) -> str:
    """What comes before the outcome, as it was written."""
    lines = [line for line in _lines_of(reply) if not (_is_opener(line) and line.endswith(":"))]
    names = [(_label(line) or ("", ""))[0] for line in lines]
    for name in ("outcome", "answer"):
        if name in names:
            return "\n".join(lines[: len(names) - 1 - names[::-1].index(name)]).strip()
    return ""


def read_same(reply: str) -> tuple[list[list[int]], str]:
    """The numbers on each `Same:` line, and the reply without those lines."""
    sets = [list(map(int, re.findall(r"\d+", line))) for line in _SAME.findall(reply)]
    return sets, _SAME.sub("", reply).strip()


def read_score(text: str) -> float | None:
    """From 0 to 1. A bare number above 1 is taken to be out of 10, or else out of 100."""
    scale = _SCALE.search(text)
    found = _SCORE.search(_SCALE.sub(" ", text).strip().split("\n")[0])
    if found is None or found["minus"]:
        return None
    value = _number(found["value"])
    if found["percent"]:
        whole = 100.0
    elif stated := found["whole"] or (scale and (scale[1] or scale[2])):
        whole = _number(stated)
    else:  # 1.5 is more likely an overshoot than a mark out of 10, so it is not read
        whole = 1 if value < 2 else 10 if value <= 10 else 100
    return round(value / whole, 6) if whole and value <= whole else None


def reports_errors(errors: str) -> bool:
    return not _NO_ERRORS.fullmatch(key(errors))


def read_answer(reply: str) -> str:
    """What follows `Final answer:`, without the working before it; else the whole reply."""
    lines, fenced = _lines_of(reply), False
    labels: dict[int, tuple[str, str]] = {}
    for index, line in enumerate(lines):
        fenced ^= bool(_FENCE.match(line))
        if not fenced and (found := _label(line)):
            labels[index] = found
    answers = [index for index, (name, _) in labels.items() if name == "answer"]
    final = [index for index in answers if "final" in lines[index].lower().partition("answer")[0]]
    if not final and len(answers) != 1:  # several are part of the text, as in a quiz
        simulated = {"outcome", "score"} <= {name for name, _ in labels.values()}
        if simulated or _json_fields(reply).keys() == {"outcome", "score", "errors"}:
            return read_simulation(reply).outcome
        return reply.strip() if answers else _concluded(reply)
    start = (final or answers)[-1]
    scored = [i for i, (name, _) in labels.items() if i > start and name == "score"]
    explained = [i for i in range(start + 1, len(lines)) if _AFTERWORD.match(lines[i])]
    end = min(scored + explained, default=None)
    text = _without_sign_off([plain(labels[start][1]), *lines[start + 1 : end]])
    if "\n" not in text and re.fullmatch(r"-?[\d,.]*\d\.|.{0,40}\\boxed.*", text):
        return _concluded(text).removesuffix(".")
    return text or _concluded("\n".join(lines[:start]))


def read_program(reply: str) -> str | None:
    """The reply's Python, made to print its last value if it prints nothing."""
    blocks = [
        textwrap.dedent(body).strip("\n")
        for language, body in _BLOCK.findall(reply.replace("\r\n", "\n"))
        if language.lower() in ("python", "python3", "py")
        or (not language and _is_program(textwrap.dedent(body)))
    ]
    if not blocks and _is_program(reply.strip()):
        blocks = [reply.strip()]
    # Blocks up to the first that prints are one program in parts; later ones are other versions.
    last = next((i for i, block in enumerate(blocks) if "print(" in block), len(blocks))
    source = "\n\n".join(blocks[: last + 1])
    tree = parse_python(source)
    if "print(" not in source and tree and tree.body and isinstance(tree.body[-1], ast.Expr):
        tree.body[-1].value = ast.Call(ast.Name("print"), [tree.body[-1].value], [])
        return ast.unparse(tree)
    return source if source.strip() else None


def _concluded(text: str) -> str:
    """The answer that unlabelled working ends on, if it names one; else all of it."""
    text = text.strip()
    last = text.rstrip("$\\] \n").rpartition("\n")[2].strip()
    if boxed := _BOXED.findall(last):
        return str(boxed[-1]).strip()
    said = _SAID_ANSWER.search(text.rpartition("\n")[2].strip())
    return said[1] if said else text


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _json_fields(reply: str) -> dict[str, str]:
    value = _as_json(reply)
    fields = {}
    for name, content in value.items() if isinstance(value, dict) else ():
        if found := _label(f"{name}:"):
            parts = content if isinstance(content, list) else [content]
            fields[found[0]] = "\n".join(str(part) for part in parts if part is not None)
    return fields


def _fields(reply: str) -> dict[str, str]:
    """Each field's lines. The text before the first is under the empty name."""
    fields: dict[str, list[str]] = {"": []}
    current = fields[""]
    for line in (part for raw in _lines_of(reply) for part in _run_ons(raw)):
        if found := _label(line):
            current = [found[1]]
            # A later field corrects an earlier one, unless it is a score with no number.
            if found[0] != "score" or "score" not in fields or read_score(found[1]) is not None:
                fields[found[0]] = current
        elif not _FENCE.match(line) and not _RULE.fullmatch(line):
            current.append(line)
    return {name: _without_sign_off(lines) for name, lines in fields.items()}


def _run_ons(line: str) -> list[str]:
    """A line's fields, one to a part. The stop in `2. Score:` ends no field."""
    first, *rest = _RUN_ON.split(line)
    if rest and re.fullmatch(r"\W*+\d{0,2}\W*", first):
        return [f"{first} {rest[0]}", *rest[1:]]
    return [first, *rest]


def _without_sign_off(lines: list[str]) -> str:
    text = "\n".join(lines).strip("\n").rstrip()
    body, _, last = text.rpartition("\n")
    return body.rstrip() if body.strip() and _is_sign_off(last) else text


def _is_program(source: str) -> bool:
    """A number or a word parses as Python too, but calls nothing."""
    tree = parse_python(source)
    return tree is not None and any(
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "print"
        for node in ast.walk(tree)
    )
