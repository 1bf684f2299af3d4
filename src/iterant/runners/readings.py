"""The numbers that a benchmark prints, and finding the same one again in a later run."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from iterant.runners.failures import strip_terminal_codes
from iterant.wording import one_line, some

# A "result" is the main number of a benchmark tool, and a "loose" one only follows a word.
Form = Literal["metric", "json", "result", "named", "loose", "bare"]

SCORES = ("combined_score", "score")
_SECONDS = {
    1e-12: "ps",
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
_LOOSE = re.compile(rf"(?<![\w./@-])(?P<name>[^\W\d][\w./@-]{{2,60}})\s+{_NUMBER}")
# These tools end on a count of runs or on their own running time, which says nothing of the work.
_GO = re.compile(r"(?P<name>Benchmark\S*?)(?:-\d+)?\s+\d+\s+(?P<columns>\d.*/op.*)")
_PYTEST_HEADER = re.compile(r"Name \(time in (?P<unit>\w+)\)\s+(?P<columns>.*)")
_PYTEST_TIMES = ("Median", "Mean", "Min", "Max", "StdDev", "IQR")  # the likeliest first
_RESULTS = (
    re.compile(rf"(?P<name>Time \((?:mean ± σ|abs ≡)\)):\s+{_NUMBER}"),  # hyperfine
    re.compile(rf"test (?P<name>\S+)\s+\.\.\. bench:\s+{_NUMBER}"),  # cargo bench
    re.compile(rf"(?P<name>.*?)\s*\btime:\s+\[\S+ \S+ {_NUMBER} \S+ \S+\]"),  # Criterion
)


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
    offered = [each for each in named if each.form != "loose" or _looks_measured(each)]
    names = list(dict.fromkeys(e.name for e in sorted(offered, key=lambda e: e.form != "result")))
    if name:
        if not (ranked := _called(name, named)):
            raise Unreadable(f"it printed no {name}" + (f", only {some(names)}" if names else ""))
    elif not (ranked := _likeliest(found, task)):
        raise Unreadable("it printed no number")
    same = _like(ranked[0], found)
    choice = Choice(same[-1], len(same), [each for each in names if each != ranked[0].name])
    choice.read(output, strict=True)
    return choice


def _called(name: str, named: Sequence[Reading]) -> list[Reading]:
    """A tool's name for a number has several parts, of which some will do."""
    exact = [each for each in reversed(named) if each.name.casefold() == name.casefold()]
    exact.sort(key=lambda each: (each.form != "metric", each.form == "loose"))
    parts = set(name.casefold().split())
    partly = [each for each in named if parts and parts <= _parts(each.name)]
    return exact or sorted(partly, key=lambda each: each.form != "result")


def _parts(name: str) -> set[str]:
    return set(re.split(r"[\s()]+", name.casefold()))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _looks_measured(reading: Reading) -> bool:
    """In "step 300 loss 0.25" the first only counts."""
    return bool(reading.unit) or not reading.value.is_integer()


def _likeliest(found: Sequence[Reading], task: str) -> list[Reading]:
    def is_mentioned(each: Reading) -> bool:
        return bool(re.search(rf"(?i)(?<!\w){re.escape(each.name)}(?!\w)", task))

    def likeness(each: Reading) -> int:
        """The task "lower the validation loss" fits val_loss better than train_loss."""
        *others, last = _words(each.name) or [""]
        return (last in words) * (1 + sum(w.startswith(o) for o in others for w in words))

    words = {word for word in _words(task) if len(word) > 2}
    marked = [each for each in found if each.form == "metric"]
    scores = [e for name in SCORES for e in found if (e.form, e.name) == ("json", name)]
    results = [each for each in found if each.form == "result"]
    named = [each for each in reversed(found) if each.form not in ("loose", "bare")]
    loose = [each for each in reversed(found) if each.form == "loose" and _looks_measured(each)]
    return [
        *filter(is_mentioned, marked),
        *marked,
        *scores,
        *(each for each in results if is_mentioned(replace(each, name=_subject(each)))),
        *results,
        *filter(is_mentioned, named),
        *(each for each in named if each.name.casefold() in SCORES),
        *sorted(filter(likeness, [*named, *loose]), key=likeness, reverse=True),
        *[each for each in found if each.form != "loose"][-1:],
    ]


def _subject(result: Reading) -> str:
    """Of "BenchmarkParse/long ns/op", that is "long"."""
    return re.sub(r"^(?:\S*/|Benchmark|test_)", "", result.name.partition(" ")[0]) or result.name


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
    header = None
    for line in map(str.strip, text.splitlines()):
        header = _PYTEST_HEADER.match(line) or (header if line else None)
        if results := list(_pytest_row(header, line) if header else _tool_line(line)):
            yield from results
            continue
        for pair in _LOOSE.finditer(line):
            yield _reading("loose", pair["name"], pair, line)
        marked = _METRIC.match(line)
        rest = line[marked.end() :] if marked else re.sub(r"""['"](?=\s*:)""", "", line)
        pairs = list(_NAMED.finditer(rest))
        for pair in pairs:
            yield _reading("metric" if marked else "named", pair["name"].strip(), pair, line)
        if not pairs and (numbers := list(_ANY.finditer(line))):
            # "1 loop" and "5 loops" are the same line.
            words = re.sub(r"s\b", "", " ".join(_ANY.sub("#", line).split()))
            yield _reading("bare", words, numbers[-1], line)


def _tool_line(line: str) -> Iterator[Reading]:
    if go := _GO.match(line):
        cells = go["columns"].split()
        for value, per in zip(cells[::2], cells[1::2], strict=False):
            if number := _ANY.match(f"{value} {per}"):
                form: Form = "result" if per == "ns/op" else "named"
                yield _reading(form, f"{go['name']} {per}", number, line)
    for pattern in _RESULTS:
        if result := pattern.match(line):
            yield _reading("result", result["name"] or "time", result, line)


def _pytest_row(header: re.Match[str], line: str) -> Iterator[Reading]:
    name, *cells = re.split(r"\s{2,}", line)
    row = dict(zip(re.split(r"\s{2,}", header["columns"]), cells, strict=False))
    for rank, column in enumerate(filter(row.__contains__, _PYTEST_TIMES)):
        if number := _ANY.match(f"{row[column].split()[0]} {header['unit']}"):
            yield _reading("named" if rank else "result", f"{name} {column}", number, line)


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
        "loose": rf"""(?:['"`]|\\n){name} """,
        "bare": rf"""(?:['"`]|\\n){re.escape(words)}\b""" if len(words) > 3 else "",
    }.get(reading.form)
    return bool(pattern and re.search(pattern, code))
