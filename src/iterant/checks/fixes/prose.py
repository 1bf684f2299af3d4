"""The fix for each kind of rule. Each gives None where it could not leave the text sound."""

import json
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from iterant.checks.fixes import breaks
from iterant.checks.rules import units
from iterant.checks.rules.base import Spec, quote
from iterant.checks.rules.counts import divided_parts

_CODE = re.compile(
    r"```|~~~|^\s*(?:def |class |import |function |[{\[]\s*[\"{\[])|[{}]$"
    r"|^(?=.*(?:[=*]|\w\(|[A-Z]{4} )).*;$",  # a line of verse may end on a semicolon too
    re.MULTILINE,
)
_CASE_MATTERS = re.compile(r"`|://|\w/\w+/|\w_\w")  # code, addresses and paths
_LONGEST_LEAD_IN = 120  # characters
_LONG_ENOUGH = 8  # words, to stand alone without a capital or a full stop


class Fix(NamedTuple):
    text: str
    note: str


def has_code(text: str) -> bool:
    return bool(_CODE.search(text))


def fix(spec: Spec, text: str) -> Fix | None:
    make = _FIXES.get(spec.get("unit") or spec["rule"])
    return make(spec, text) if make else None


def _case(spec: Spec, text: str) -> Fix | None:
    case = spec.get("case") or (
        spec.get("max") == 0 and ("lower" if spec["unit"] == "capitals" else "upper")
    )
    if case == "capital":
        changed = re.sub(r"^(\W*)(\w)(?=[^\WA-Z\d_]*\b)", lambda m: m[1] + m[2].upper(), text)
        return Fix(changed, "capitalised the first word")
    if case not in ("lower", "upper") or _CASE_MATTERS.search(text):
        return None
    return Fix(text.lower() if case == "lower" else text.upper(), f"made it {case}case")


def _commas(spec: Spec, text: str) -> Fix | None:
    """Those between numbers, as in 3,5 or 1, 2, carry meaning and stay."""
    changed = re.sub(r"\b\d{1,3}(?:,\d{3})+\b", lambda m: m[0].replace(",", ""), text)
    changed = re.sub(r"(?<!\d),(?=[\"”’']?(?:\s|$))|,(?=\s+[^\d\s]|\s+\d{4}\b|$)", "", changed)
    return Fix(changed, "took out the commas") if spec.get("max") == 0 else None


def _exclamations(spec: Spec, text: str) -> Fix | None:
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
    is_prose = not breaks.STRUCTURE.search(text) and all(map(breaks.CLOSED.search, pieces))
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
    blocks = breaks.blocks("\n\n".join(divided_parts(spec, text)) if mark else text)
    wanted = min(max(len(blocks), spec.get("min", 1)), spec.get("max", len(text)))
    # Different answers have breaks that mean something.
    if not wanted or spec.get("distinct"):
        return None
    parts = breaks.regrouped(blocks, wanted, spaced=bool(mark))
    joint = f"\n\n{mark}\n\n" if mark else "\n\n"
    note = f"divided it into {wanted} paragraph{'s' * (wanted != 1)}"
    return Fix(joint.join(parts), note) if parts else None


def _headings(spec: Spec, text: str) -> Fix | None:
    """Numbered labels, such as Part 1 and Part 2, go over the text's parts."""
    labels = spec["texts"]
    name = labels[0].removesuffix(" 1")
    in_order = labels == [f"{name} {number}" for number in range(1, len(labels) + 1)]
    if not in_order or not labels[1:] or re.search(rf"(?i)\b{re.escape(name)} ?\d", text):
        return None
    parts = breaks.regrouped(breaks.blocks(text), len(labels), spaced=True)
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
        return Fix(rest.lstrip(), "took off the lead-in")
    if not _is_sentence(wanted) or not (rest := _without(wanted, text)):
        return None
    return Fix(f"{wanted}\n\n{rest}", f"began with {quote(wanted)}")


def _end(spec: Spec, text: str) -> Fix | None:
    if spec.get("absent") or len(spec["texts"]) > 1:
        return None
    wanted = spec["texts"][0].strip()
    note = f"ended with {quote(wanted)}"
    if wanted == ".":
        return Fix(f"{text}.", note) if text[-1:].isalnum() else None
    stem = re.escape(wanted.rstrip(".!?"))
    if stem and (near := re.search(rf"(?i)(?<![\w\"*]){stem}[.!?]*$", text)):
        return Fix(text[: near.start()] + wanted, note)
    # A word or a fragment belongs in a sentence, which only the model can write.
    if not _is_sentence(wanted) or not (rest := _without(wanted, text)):
        return None
    return Fix(f"{rest}\n\n{wanted}", note)


def _is_sentence(text: str) -> bool:
    is_formal = " " in text and not text[0].islower() and breaks.CLOSED.search(text)
    return bool(is_formal) or len(text.split()) >= _LONG_ENOUGH


def _without(sentence: str, text: str) -> str:
    """A sentence that is in the wrong place is moved, and not said twice."""
    alone = rf"(?im)(?:^|(?<=[.!?] ))(?P<mark>[\"*]*){re.escape(sentence)}(?P=mark)(?:\s+|$)"
    return re.sub(alone, "", text, count=1).strip()


def _quotes(spec: Spec, text: str) -> Fix | None:
    mark = "'" if spec["marks"] == "single" else '"'
    inner = text.replace('"', "'") if mark == '"' else text
    return Fix(f"{mark}{inner}{mark}", "put quotation marks around it")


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
    return Fix(text[start:end], "took off the words around the JSON")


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
