"""The numbers that a benchmark prints, and finding the same one again in a later run."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from iterant.runners.failures import strip_terminal_codes
from iterant.wording import one_line, some

Form = Literal["metric", "json", "named", "bare"]

SCORES = ("combined_score", "score")
_SECONDS = {
    1e-9: "ns nsec",
    1e-6: "us µs μs usec",
    1e-3: "ms msec",
    1: "s sec secs second seconds",
    60: "min mins minute minutes",
}
_BYTES = {
    1: "B byte bytes",
    **{1000**n: f"{prefix}B {prefix.upper()}B" for n, prefix in enumerate("kMGT", 1)},
    **{1024**n: f"{prefix}iB" for n, prefix in enumerate("KMGT", 1)},
}
_COUNTS = {1: "", 1e3: "k K", 1e6: "M", 1e9: "G"}
# Tools choose a unit to suit the number, so it changes just when the work succeeds.
_UNITS = {
    unit: (kind, size)
    for kind, sizes in enumerate((_SECONDS, _BYTES, _COUNTS))
    for size, units in sizes.items()
    for unit in units.split(" ")
}
_UNIT = "|".join(sorted(filter(None, [*_UNITS, "%", "x"]), key=len, reverse=True))
_NUMBER = (
    r"(?<![\w.])(?:(?P<minutes>\d+)m(?=[\d.]+s\b))?"
    r"(?P<digits>[-+−]?(?:(?:[1-9]\d{0,2}(?:[,_'\u00a0\u202f]\d{3})+(?!\d)(?:\.\d+)?"
    r"|\d+,\d+(?![\d,.])|\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b))"
    rf"(?: ?(?P<unit>{_UNIT})(?!\w))?(?!\.?\d)"
)
_ANY = re.compile(_NUMBER)
# A name may have spaces only at the start of a line: "epoch: 3 loss: 0.2" has two.
_NAMED = re.compile(
    r"(?P<name>^[^\W\d][\w ./()@%±-]{0,60}?|(?<![\w./@-])[^\W\d][\w./@-]{0,60})"
    rf"\s*[:=]\s*{_NUMBER}"
)
_METRIC = re.compile(r"METRIC:?\s+")


class Unreadable(ValueError):
    """Its text says why, as a clause."""


@dataclass(frozen=True)
class Reading:
    form: Form
    name: str  # of a bare number, the words around it
    value: float
    unit: str
    line: str

    @property
    def label(self) -> str:
        return "the number" if self.form == "bare" else self.name


@dataclass(frozen=True)
class Choice:
    """The number that a run holds to."""

    first: Reading
    times: int  # how often it was printed, as by a benchmark that reports its progress
    others: list[str]

    def read(self, output: str, *, strict: bool) -> float:
        """With `strict`, a further copy is taken for the work's own."""
        first = self.first
        found = _like(first, readings(output))
        if not found:
            raise Unreadable(f'it printed no line like "{first.line}"')
        if strict and len(found) > self.times:
            raise Unreadable(
                f"{first.label} was printed {len(found)} times, and at the start {self.times}: "
                "only the benchmark may print it"
            )
        last = found[-1]
        if not math.isfinite(last.value):
            raise Unreadable(f"{first.label} is {last.value}")
        if last.unit == first.unit:
            return last.value
        now, then = _UNITS.get(last.unit), _UNITS.get(first.unit)
        if not (now and then and now[0] == then[0]):
            raise Unreadable(f'its unit is not that of "{first.line}"')
        return float(f"{last.value * now[1] / then[1]:.15g}")


def choose(output: str, name: str | None, task: str) -> Choice:
    """The one with this name; else by form, then by the task's words, then the last."""
    found = readings(output)
    named = [each for each in found if each.form != "bare"]
    names = list(dict.fromkeys(each.name for each in named))
    if name:
        ranked = [each for each in reversed(named) if each.name.casefold() == name.casefold()]
        ranked.sort(key=lambda each: each.form != "metric")
        if not ranked:
            raise Unreadable(f"it printed no {name}" + (f", only {some(names)}" if names else ""))
    elif not (ranked := _likeliest(found, task)):
        raise Unreadable("it printed no number")
    same = _like(ranked[0], found)
    choice = Choice(same[-1], len(same), [each for each in names if each != ranked[0].name])
    choice.read(output, strict=True)
    return choice


def _likeliest(found: Sequence[Reading], task: str) -> list[Reading]:
    def is_mentioned(each: Reading) -> bool:
        return bool(re.search(rf"(?i)(?<!\w){re.escape(each.name)}(?!\w)", task))

    marked = [each for each in found if each.form == "metric"]
    scores = [e for name in SCORES for e in found if (e.form, e.name) == ("json", name)]
    named = [each for each in reversed(found) if each.form != "bare"]
    return [
        *filter(is_mentioned, marked),
        *marked,
        *scores,
        *filter(is_mentioned, named),
        *(each for each in named if each.name.casefold() in SCORES),
        *found[-1:],
    ]


def _like(one: Reading, found: Sequence[Reading]) -> list[Reading]:
    return [each for each in found if (each.form, each.name) == (one.form, one.name)]


def readings(output: str) -> list[Reading]:
    """In the order in which they were printed."""
    text, found, at = strip_terminal_codes(output), list[Reading](), 0
    for opening in re.finditer(r"(?m)^[ \t]*(?=\{)", text):
        if opening.end() < at:
            continue
        try:
            document, end = json.JSONDecoder(parse_int=float).raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            continue
        found += [*_in_lines(text[at : opening.end()]), *_in_json(document)]
        at = end
    return [*found, *_in_lines(text[at:])]


def _in_json(document: dict[str, object]) -> Iterator[Reading]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _in_json(value)
        elif isinstance(value, float):
            yield Reading("json", name, value, "", one_line(f'"{name}": {value:g}', 80))


def _in_lines(text: str) -> Iterator[Reading]:
    for line in map(str.strip, text.splitlines()):
        marked = _METRIC.match(line)
        rest = line[marked.end() :] if marked else re.sub(r"""['"](?=\s*:)""", "", line)
        pairs = list(_NAMED.finditer(rest))
        for pair in pairs:
            yield _reading("metric" if marked else "named", pair["name"].strip(), pair, line)
        if not pairs and (numbers := list(_ANY.finditer(line))):
            # "1 loop" and "5 loops" are the same line.
            words = re.sub(r"s\b", "", " ".join(_ANY.sub("#", line).split()))
            yield _reading("bare", words, numbers[-1], line)


def _reading(form: Form, name: str, number: re.Match[str], line: str) -> Reading:
    digits = re.sub(r"(?<!^0)[,_'\u00a0\u202f](?=\d{3}(?!\d))", "", number["digits"])
    value = float(digits.replace(",", ".").replace("−", "-"))
    if number["minutes"]:
        value += 60 * float(number["minutes"])
    return Reading(form, name, value, number["unit"] or "", one_line(line, 80))


def is_printed_by(reading: Reading, code: str) -> bool:
    """Whether the code holds, in a string, the words with which the benchmark gives its number."""
    name = re.escape(reading.name)
    words = reading.name.partition("#")[0].strip()
    pattern = {
        "metric": rf"METRIC:?\s+{name}\b",
        "named": rf"""(?:['"`]|\\n){name}\s*[:=]""",
        "bare": rf"""(?:['"`]|\\n){re.escape(words)}\b""" if len(words) > 3 else "",
    }.get(reading.form)
    return bool(pattern and re.search(pattern, code))
