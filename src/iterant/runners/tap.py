"""The Test Anything Protocol, as node:test, tape, bats and many others write it."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from iterant.reports import Failure, Report
from iterant.runners.base import Runner
from iterant.runners.failures import last_printed
from iterant.runners.javascript import read_error
from iterant.runners.report import with_ids

NODE_TOTALS = re.compile(
    r"(?m)^(?:#|ℹ|\t<!--) tests \d.*"
    + "".join(
        rf"\n\t?\S+ {kind} (\d{{1,9}})(?: -->)?$"
        for kind in ("suites", "pass", "fail", "cancelled", "skipped", "todo")
    )
)
_POINT = re.compile(r"( *)(not )?ok(?: +\d+|(?= - )|$)(?: -)?(.*)")
_DIRECTIVE = re.compile(r"(?i)(?<!\\)# *(?:skip|todo)")
_OWN_COMMENT = re.compile(r" *(?:# (?:Subtest|(?:tests|pass|fail) +\d|ok$)|1\.\.\d|TAP version|> )")


@dataclass
class Point:
    """The result of a test, or of a group of tests."""

    indent: int
    name: str
    verdict: str  # "pass", "fail" or "skip"
    printed: str = ""  # what came before it
    details: list[str] = field(default_factory=list)
    is_group: bool = False


def read_points(text: str) -> list[Point]:
    points: list[Point] = []
    printed: list[str] = []
    in_yaml = in_details = False
    for line in text.splitlines():
        if in_yaml:
            in_yaml = in_details = line.rstrip() != " " * points[-1].indent + "  ..."
            points[-1].details += [line] if in_yaml else []
        elif found := _POINT.fullmatch(line):
            name, *directive = _DIRECTIVE.split(found[3], maxsplit=1)
            name = re.sub(r"\\([#\\])", r"\1", name.partition(" # time=")[0]).strip()
            verdict = "skip" if directive else "fail" if found[2] else "pass"
            points.append(Point(len(found[1]), name, verdict, last_printed("\n".join(printed))))
            printed, in_details = [], True
        elif in_details and line.strip() == "---":
            in_yaml = True
        elif _OWN_COMMENT.match(line):
            in_details = False
        elif in_details and points[-1].verdict == "fail" and line.lstrip("#").startswith(" "):
            points[-1].details.append(line.lstrip("#"))
        else:
            printed.append(line.removeprefix("# "))
    return name_by_group(points)


def name_by_group(points: list[Point]) -> list[Point]:
    """Puts each group's name before those of its members, which come first and are indented."""
    above: list[Point] = []
    for point in reversed(points):
        while above and above[-1].indent >= point.indent:
            above.pop()
        if above:
            above[-1].is_group = True
            point.name = f"{above[-1].name[-500:]} > {point.name}"
        above.append(point)
    return points


def read_failure(point: Point, output: str) -> Failure:
    text = textwrap.dedent("\n".join(point.details))
    pairs = re.findall(r"(?m)^(\w+):(?: [|>]-?)?(.*(?:\n(?: .*)?$)*)", text)
    fields = {key: textwrap.dedent(value).strip() for key, value in pairs}
    if not fields.keys() & {"error", "message", "expected", "wanted"}:
        return read_error(point.name, text, output)
    message = fields.get("error") or fields.get("message", "")
    if re.fullmatch(r"'.*'", message):
        message = message[1:-1]
    stack = re.sub(r"(?m)^(?! *at )", "at ", fields.get("at") or fields.get("stack", ""))
    kind = fields.get("name", "").strip("'")
    failure = read_error(point.name, f"{kind and kind + ': '}{message}\n{stack}", output)
    expected = fields.get("expected") or fields.get("wanted") or failure.expected
    actual = fields.get("actual") or fields.get("found") or failure.actual
    return replace(failure, expected=" ".join(expected.split()), actual=" ".join(actual.split()))


def names(points: Iterable[Point], *verdicts: str) -> list[str]:
    return [point.name for point in points if point.verdict in verdicts]


def _read(text: str) -> list[Report]:
    text = NODE_TOTALS.split(text)[-1]  # node's runs have a reader of their own
    if not re.search(r"(?m)^(?:1\.\.\d+(?: #.*)?|TAP version \d+)$", text):
        return []
    points = read_points(text)
    return [count(points)] if points or re.search(r"(?m)^1\.\.0\b", text) else []


def count(points: list[Point]) -> Report:
    tests = [point for point in points if not point.is_group]
    if not names(tests, "fail"):
        tests += [point for point in points if point.is_group and point.verdict == "fail"]
    failures = [read_failure(point, point.printed) for point in tests if point.verdict == "fail"]
    passed, skipped = len(names(tests, "pass")), len(names(tests, "skip"))
    # Many write a value into a test's name, and so `ran` is left unknown.
    report = Report(passed, len(failures), skipped, failures=failures)
    return with_ids(report, [], names(tests, "fail"))


RUNNER = Runner(read=_read, has_totals=False)
