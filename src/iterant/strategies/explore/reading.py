"""Reading a simulation, an answer or a program from a reply."""

import ast
import re
import textwrap
import warnings
from dataclasses import dataclass

from iterant.strategies.explore import markup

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
_AFTERWORD = re.compile(r"[\s#*_]*(?:explanation|reasoning|verification)[*_]*(?::|$)", re.I)
_BLOCK = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n]*\n(.*?)(?:```[ \t]*$|\Z)", re.S | re.M)


@dataclass(frozen=True)
class Simulation:
    outcome: str
    score: float | None  # None where none could be read, which is not the same as 0
    errors: str


def read_simulation(reply: str) -> Simulation:
    fields = _json_fields(reply) or _fields(reply)
    score = read_score(fields.get("score", ""))
    if "score" not in fields and (said := _SCORE_IN_PROSE.findall(reply)):
        score = read_score(said[-1])
    outcome = fields.get("outcome") or fields.get("answer") or _concluded(fields.get("", ""))
    return Simulation(markup.plain(outcome), score, markup.plain(fields.get("errors", "")))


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
    return not _NO_ERRORS.fullmatch(markup.key(errors))


def read_answer(reply: str) -> str:
    """What follows `Final answer:`, without the working before it; else the whole reply."""
    lines, fenced = markup.lines_of(reply), False
    labels: dict[int, tuple[str, str]] = {}
    for index, line in enumerate(lines):
        fenced ^= bool(markup.FENCE.match(line))
        if not fenced and (found := markup.label(line)):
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
    text = _without_sign_off([markup.plain(labels[start][1]), *lines[start + 1 : end]])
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
    tree = _parsed(source)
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
    value = markup.as_json(reply)
    fields = {}
    for name, content in value.items() if isinstance(value, dict) else ():
        if found := markup.label(f"{name}:"):
            parts = content if isinstance(content, list) else [content]
            fields[found[0]] = "\n".join(str(part) for part in parts if part is not None)
    return fields


def _fields(reply: str) -> dict[str, str]:
    """Each field's lines. The text before the first is under the empty name."""
    fields: dict[str, list[str]] = {"": []}
    current = fields[""]
    for line in (part for raw in markup.lines_of(reply) for part in _run_ons(raw)):
        if found := markup.label(line):
            current = [found[1]]
            # A later field corrects an earlier one, unless it is a score with no number.
            if found[0] != "score" or "score" not in fields or read_score(found[1]) is not None:
                fields[found[0]] = current
        elif not markup.FENCE.match(line) and not markup.RULE.fullmatch(line):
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
    return body.rstrip() if body.strip() and markup.is_sign_off(last) else text


def _parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_program(source: str) -> bool:
    """A number or a word parses as Python too, but calls nothing."""
    tree = _parsed(source)
    return tree is not None and any(
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "print"
        for node in ast.walk(tree)
    )
