"""Exact fixes: changes that a rule can make to a text by itself, with no model.

A fix changes form and never drops or invents content, beyond words that the criterion spells out.
It stands only if its rule then passes and no rule that passed now fails.
"""

import ast
import json
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from iterant.checks.rules import apply_rule, letters, units, wants_payload
from iterant.checks.rules.base import Spec, quote
from iterant.checks.rules.counts import divided_parts

# Words are added first, so that case and marks are put right in them too. Quotes go round it all.
_ORDER = ("json", "divided", "contains", "starts", "ends", "count", "case", "quoted")
_CODE = re.compile(
    r"```|~~~|^\s*(?:def |class |import |function |[{\[]\s*[\"{\[])|[{}]$"
    r"|^(?=.*(?:[=*]|\w\(|[A-Z]{4} )).*;$",  # a line of verse may end on a semicolon too
    re.MULTILINE,
)
# Code, addresses, paths and the names of files
_CASE_MATTERS = re.compile(r"`|://|\w/\w+/|\w_\w|\w\((?!e?s\))|[^\W\d]{2}\.[^\W\d]{2}")
_INLINE_CODE = re.compile(r"(``.{1,500}?``|`[^`]{1,500}`|(?<=\w)\([^()\n]{0,500}\))")
_ANNOUNCES = re.compile(
    r"(?i)(?:(?:sure|certainly|of course|ok(?:ay)?|absolutely)\W+)?"
    r"(?:(?:here|below)(?:['’]s| is| are| it is| you go)\b[^.!?;:]*:\s*)?"
)
_LONGEST_LEAD_IN = 120  # characters
_LONG_ENOUGH = 8  # words, to stand alone without a capital or a full stop
_STRUCTURE = re.compile(r"^\s*(?:[-*+•#>|]|\d+[.)])", re.MULTILINE)
_CLOSED = re.compile(r"[.!?…][\"'”’)*_]*$")
_LEADS_ON = re.compile(r"(?m)(?:^#+ .*|^\*\*[^*]+\*\*|:)\Z")
_BREAK = re.compile(r"\n(?:[ \t]*(?:[-*_=]{3,}[ \t]*)?\n)+")
_MOST_BLOCKS = 200  # joining is quadratic
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_HOMES = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "functools": "lru_cache reduce",
    "itertools": "combinations groupby permutations",
    "typing": "Any Callable Dict Iterable List Optional Set Tuple Union",
}


class Fix(NamedTuple):
    text: str
    note: str
    safe: bool = False  # it can change neither the meaning nor the layout


def fix_text(
    specs: Sequence[Spec], text: str, only_safely: Sequence[Spec] = ()
) -> tuple[str, list[Fix]]:
    """The text with every fix that helps, and those fixes."""
    rules, done = leaves(specs), []
    is_data = any(map(wants_payload, rules)) or has_code(text)
    kinds = ("json",) if is_data else _ORDER
    fixable = [rule for rule in rules if rule["rule"] in kinds]
    failing = _failing(rules, text) if fixable else set()
    # Twice, as one fix can wait on another: an ending may match only once the case is right.
    for rule in 2 * sorted(fixable, key=lambda rule: _ORDER.index(rule["rule"])):
        fix = _fix(rule, text) if rules.index(rule) in failing else None
        if fix and (fix.safe or rule not in only_safely):
            still = _failing(rules, fix.text)
            if still < failing and rules.index(rule) not in still:
                text, failing = fix.text, still
                done.append(fix)
    return text, done


def left_to_the_model(specs: Sequence[Spec], text: str, *, can_retry: bool) -> list[Spec]:
    """Of rules that a capable model has not yet retried, those that get only safe fixes.

    One line is read at a glance, and with no retry to come a fix is all that there is. But
    sentences without their commas say something else, and are never made so unasked.
    """
    if can_retry and "\n" in text:
        return leaves(specs)
    commas = [rule for rule in leaves(specs) if rule.get("unit") == "commas"]
    return commas if commas and len(units.sentences(text)) > 1 else []


def leaves(specs: Sequence[Spec]) -> list[Spec]:
    return [leaf for spec in specs for leaf in spec.get("checks", [spec])]


def fix_import(source: str, failure: str) -> Fix | None:
    """Import from the standard library a name that a check found undefined."""
    undefined = _UNDEFINED.search(failure)
    tree = parse_python(source) if undefined else None
    if not undefined or tree is None:
        return None
    name, nodes = undefined[1], list(ast.walk(tree))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    owners = {getattr(node.value, "id", "") for node in nodes if isinstance(node, ast.Attribute)}
    home = next((module for module, names in _HOMES.items() if name in names.split()), None)
    if name not in (used if home else owners & sys.stdlib_module_names):
        return None
    statement = f"from {home} import {name}" if home else f"import {name}"
    body = tree.body[ast.get_docstring(tree) is not None :]
    first = next(node for node in body if getattr(node, "module", "") != "__future__")
    at = min(node.lineno for node in (first, *getattr(first, "decorator_list", []))) - 1
    lines = source.split("\n")
    lines.insert(
        at, statement if isinstance(first, ast.Import | ast.ImportFrom) else statement + "\n"
    )
    return Fix("\n".join(lines), f"added `{statement}`")


def parse_python(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _failing(rules: list[Spec], text: str) -> set[int]:
    return {index for index, rule in enumerate(rules) if not apply_rule(rule, text).passed}


def has_code(text: str) -> bool:
    return bool(_CODE.search(text))


def _fix(spec: Spec, text: str) -> Fix | None:
    make = _FIXES.get(spec.get("unit") or spec["rule"])
    return make(spec, text) if make else None


def _case(spec: Spec, text: str) -> Fix | None:
    case = spec.get("case") or (
        spec.get("max") == 0 and ("lower" if spec["unit"] == "capitals" else "upper")
    )
    if case == "capital":
        if _CASE_MATTERS.search("".join(text.split()[:1])):
            return None
        changed = re.sub(r"^(\W*)(\w)(?=[^\WA-Z\d_]*\b)", lambda m: m[1] + m[2].upper(), text)
        return Fix(changed, "capitalised the first word", safe=True)
    if case not in ("lower", "upper") or _CASE_MATTERS.search(text):
        return None
    return Fix(text.lower() if case == "lower" else text.upper(), f"made it {case}case")


def _commas(spec: Spec, text: str) -> Fix | None:
    """Those between numbers, as in 3,5 or 1, 2, carry meaning and stay."""
    if _is_in_code(",", text):
        return None
    changed = re.sub(r"\b\d{1,3}(?:,\d{3})+\b", lambda m: m[0].replace(",", ""), text)
    changed = re.sub(r"(?<!\d),(?=[\"”’']?(?:\s|$))|,(?=\s+[^\d\s]|\s+\d{4}\b|$)", "", changed)
    return Fix(changed, "took out the commas") if spec.get("max") == 0 else None


def _is_in_code(mark: str, text: str) -> bool:
    return any(mark in code for code in _INLINE_CODE.findall(text))


def _exclamations(spec: Spec, text: str) -> Fix | None:
    if _is_in_code("!", text):
        return None
    changed = re.sub(r"(?<=[?.])!+", "", text)
    changed = re.sub(r"(?<=[^\d\s!])!+(?=[\"”’')*]*(?:\s|$))", ".", changed)
    return Fix(changed, "turned exclamation marks into periods") if spec.get("max") == 0 else None


def _bullets(spec: Spec, text: str) -> Fix | None:
    changed = re.sub(r"(?m)^([ \t]*)\d{1,3}[.)] ", r"\1* ", text)
    if not spec.get("min"):
        return None
    if changed != text:
        return Fix(changed, "turned the numbered list into bullets")
    pieces = units.paragraphs(text)
    pieces = pieces if len(pieces) == spec["min"] else units.sentences(text)
    is_prose = not _STRUCTURE.search(text) and all(map(_CLOSED.search, pieces))
    if not is_prose or any("\n" in b for b in units.paragraphs(text)) or len(pieces) < spec["min"]:
        return None
    listed = "\n".join(f"* {piece}" for piece in _grouped(pieces, spec["min"]))
    return Fix(listed, "set its sentences as bullets")


def _grouped(pieces: list[str], count: int) -> list[str]:
    cuts = [len(pieces) * index // count for index in range(count + 1)]
    return [" ".join(pieces[start:end]) for start, end in pairwise(cuts)]


def _title(spec: Spec, text: str) -> Fix | None:
    """Only a first line that the text itself sets apart as its title."""
    first, _, rest = text.partition("\n")
    found = re.fullmatch(
        r"(?i)(?:#+ |\**(?:title|subject):\** )(.+)|\*\*([^*]+)\*\*|<+([^<>]+)>+", first.strip()
    )
    title = found and found[found.lastindex or 0].strip('*"<> ')
    if not title or not rest.strip() or not spec.get("min"):
        return None
    return Fix(f"<<{title}>>\n{rest}", "put the title in double angle brackets")


def _paragraphs(spec: Spec, text: str) -> Fix | None:
    """Move the breaks between paragraphs, or put the separator in them. No word changes."""
    mark = spec.get("separator")
    blocks = _blocks("\n\n".join(divided_parts(spec, text)) if mark else text)
    letter = letters.Letter((), blocks, (), ()) if mark else letters.split(blocks)
    blocks = list(letter.body)
    wanted = min(max(len(blocks), spec.get("min", 1)), spec.get("max", len(text)))
    # Different answers have breaks that mean something.
    if not wanted or spec.get("distinct"):
        return None
    parts = _regrouped(blocks, wanted, spaced=bool(mark))
    joint = f"\n\n{mark}\n\n" if mark else "\n\n"
    note = f"divided it into {wanted} paragraph{'s' * (wanted != 1)}"
    whole = [*letter.opening, *(parts or ()), *letter.closing, *letter.postscripts]
    return Fix(joint.join(whole), note) if parts else None


def _headings(spec: Spec, text: str) -> Fix | None:
    """Numbered labels, such as Part 1 and Part 2, go over the text's parts."""
    labels = spec["texts"]
    name = labels[0].removesuffix(" 1")
    in_order = labels == [f"{name} {number}" for number in range(1, len(labels) + 1)]
    if not in_order or not labels[1:] or re.search(rf"(?i)\b{re.escape(name)} ?\d", text):
        return None
    parts = _regrouped(_blocks(text), len(labels), spaced=True)
    if not parts:
        return None
    headed = "\n\n".join(f"{label}\n{part}" for label, part in zip(labels, parts, strict=True))
    return Fix(headed, f"headed its parts {labels[0]} to {labels[-1]}")


def _start(spec: Spec, text: str) -> Fix | None:
    if spec.get("absent") or len(spec["texts"]) > 1:
        return None
    wanted = spec["texts"][0].strip()
    lead_in, _, rest = text.partition("\n")
    is_lead_in = lead_in.rstrip().endswith(":") and len(lead_in) <= _LONGEST_LEAD_IN
    if is_lead_in and rest.lstrip().startswith(wanted):
        # Any other line may say something of its own, such as a warning.
        announces = bool(_ANNOUNCES.fullmatch(lead_in))
        return Fix(rest.lstrip(), "took off the lead-in", safe=announces)
    if not _is_sentence(wanted) or not (rest := _without(wanted, text)):
        return None
    return Fix(f"{wanted}\n\n{rest}", f"began with {quote(wanted)}")


def _end(spec: Spec, text: str) -> Fix | None:
    if spec.get("absent") or len(spec["texts"]) > 1:
        return None
    wanted = spec["texts"][0].strip()
    note = f"ended with {quote(wanted)}"
    if wanted == ".":
        return Fix(f"{text}.", note, safe=True) if text[-1:].isalnum() else None
    stem = re.escape(wanted.rstrip(".!?"))
    if stem and (near := re.search(rf"(?i)(?<![\w\"*]){stem}[.!?]*$", text)):
        return Fix(text[: near.start()] + wanted, note, safe=True)
    # A word or a fragment belongs in a sentence, which only the model can write.
    if not _is_sentence(wanted) or not (rest := _without(wanted, text)):
        return None
    return Fix(f"{rest}\n\n{wanted}", note)


def _is_sentence(text: str) -> bool:
    is_formal = " " in text and not text[0].islower() and _CLOSED.search(text)
    return bool(is_formal) or len(text.split()) >= _LONG_ENOUGH


def _without(sentence: str, text: str) -> str:
    """A sentence that is in the wrong place is moved, and not said twice."""
    alone = rf"(?im)(?:^|(?<=[.!?] ))(?P<mark>[\"*]*){re.escape(sentence)}(?P=mark)(?:\s+|$)"
    return re.sub(alone, "", text, count=1).strip()


def _quotes(spec: Spec, text: str) -> Fix | None:
    mark = "'" if spec["marks"] == "single" else '"'
    if mark == '"' and _is_in_code(mark, text):
        return None
    inner = text.replace('"', "'") if mark == '"' else text
    return Fix(f"{mark}{inner}{mark}", "put quotation marks around it", safe=inner == text)


def _json(_spec: Spec, text: str) -> Fix | None:
    """The one value in a reply that has words around it."""
    opening = re.search(r"^[ \t]*[{\[]|(?<=: )[{\[]", text, re.MULTILINE)
    if not opening or re.search(r"[{\[]", text[: opening.start()]):
        return None
    start = opening.end() - 1
    try:
        end = json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None
    if re.search(r"[][{}]", text[end:]):
        return None
    return Fix(text[start:end], "took off the words around the JSON", safe=True)


_FIXES: dict[str, Callable[[Spec, str], Fix | None]] = {
    "case": _case,
    "capitals": _case,
    "small_letters": _case,
    "commas": _commas,
    "exclamations": _exclamations,
    "bullets": _bullets,
    "titles": _title,
    "paragraphs": _paragraphs,
    "divided": _paragraphs,
    "contains": _headings,
    "starts": _start,
    "ends": _end,
    "quoted": _quotes,
    "json": _json,
}


# Dividing a text into a given number of parts, without changing a word


def _blocks(text: str) -> list[str]:
    return [block.strip() for block in _BREAK.split(f"\n{text}\n") if block.strip()]


def _regrouped(parts: list[str], count: int, *, spaced: bool) -> list[str] | None:
    """None if there is too little text. `spaced` lets a part have blank lines in it."""
    if not parts or max(len(parts), count) > _MOST_BLOCKS:
        return None
    parts = _under_their_headings(parts, "\n\n" if spaced else "\n")
    while len(parts) < count:
        at = max(range(len(parts)), key=lambda at: len(_sentences(parts[at])))
        found = _sentences(parts[at])
        if len(found) < 2:
            return None
        parts[at : at + 1] = " ".join(found[: len(found) // 2]), " ".join(found[len(found) // 2 :])
    while len(parts) > count:
        at = min(range(len(parts) - 1), key=lambda at: len(parts[at]) + len(parts[at + 1]))
        runs_on = _is_prose(parts[at]) and _is_prose(parts[at + 1])
        parts[at : at + 2] = [
            ("\n\n" if spaced else " " if runs_on else "\n").join(parts[at : at + 2])
        ]
    return parts


def _under_their_headings(blocks: list[str], joint: str) -> list[str]:
    """A heading, a greeting or a lead-in is one part with the text that follows it."""
    parts, waiting = [], []
    for block in blocks:
        waiting.append(block)
        is_label = len(block) <= _LONGEST_LEAD_IN and block.count("\n") < 2
        is_list = re.search(r"(?m)^\s*[-*+•] ", block)
        if (not is_label or is_list or _CLOSED.search(block)) and not _LEADS_ON.search(block):
            parts.append(joint.join(waiting))
            waiting = []
    return parts + waiting


def _is_prose(block: str) -> bool:
    return "\n" not in block and not _STRUCTURE.match(block) and bool(_CLOSED.search(block))


def _sentences(block: str) -> list[str]:
    found = units.sentences(block) if _is_prose(block) else []
    return found if " ".join(found).split() == block.split() else []
