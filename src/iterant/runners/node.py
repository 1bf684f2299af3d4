"""node:test, with each of its reporters: tap, spec, dot and junit."""

import re
from collections import defaultdict
from dataclasses import replace

from iterant.reports import Failure, Report
from iterant.runners import tap
from iterant.runners.base import Runner
from iterant.runners.failures import last_printed
from iterant.runners.javascript import read_error
from iterant.runners.junit import read_junit
from iterant.runners.report import with_ids
from iterant.runners.tap import Point

_RESULT = re.compile(r"( *)([✔✖﹣⚠▶]) (.*?) \([\d.]+ms\)( # .*)?")
_LISTED = re.compile(
    r"(?m)^(?:test at .*\n)?[✖⚠] (.*?)(?: \([\d.]+ms\))?( # .*)?\n((?:  .*\n|\n)*)"
)
_DOTS = re.compile(r"(?m)^((?:[.X]+\n){1,5000})\nFailed tests:\n")
# A file stands in for its tests when it has none, or when it died.
_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")
_BLAMES_OTHERS = re.compile(r"\d+ subtests? failed")


def _read(text: str) -> list[Report]:
    ends = list(tap.NODE_TOTALS.finditer(text))
    between = tap.NODE_TOTALS.split(text)[::7]
    reports = [_report(between[i], end, between[i + 1]) for i, end in enumerate(ends)]
    return reports or _read_dots(text)


def _report(text: str, totals: re.Match[str], after: str) -> Report:
    suites, passed, failed, cancelled, skipped, todo = map(int, totals.groups())
    report = Report(passed, failed + cancelled, skipped + todo)
    if totals[0].startswith("\t"):
        return _from_xml(report, text[text.find("<testsuites") :] + "</testsuites>")
    if totals[0].startswith("#"):
        points = tap.read_points(text)
        tests = [point for point in points if "type: 'suite'" not in map(str.strip, point.details)]
        failures = _tap_failures(points)
    else:
        points = _spec_points(text)
        # Only the total says whether a group is a suite, or a test with subtests.
        tests = [point for point in points if not (suites and point.is_group)]
        failures = _spec_failures(points, after.partition("✖ failing tests:\n")[2])
    # `describe` threw before it had declared any test.
    lost = 0 if report.failed else len(failures)
    ran = [name for name in tap.names(tests, "pass") if not _FILE.fullmatch(name)]
    ran += [name for name in tap.names(tests, "fail") if not _FILE.fullmatch(name)]
    ran += [_file_id(name) for name in tap.names(tests, "pass") if _FILE.fullmatch(name)]
    report = replace(report, failed=report.failed + lost, unloaded=lost)
    failing = [_file_id(name) for name in tap.names(tests, "fail")]
    return with_ids(_with_failures(report, failures), ran, failing)


def _file_id(name: str) -> str:
    return name.rpartition("/")[2] if name.startswith("/") and _FILE.fullmatch(name) else name


def _with_failures(report: Report, failures: list[Failure]) -> Report:
    failures = [failure for failure in failures if not _BLAMES_OTHERS.search(failure.error)]
    files = [_crash(failure) for failure in failures if _FILE.fullmatch(failure.test)]
    tests = [failure for failure in failures if not _FILE.fullmatch(failure.test)]
    # A file of bare assertions has loaded, though it fails as a whole.
    broken = any("AssertionError" not in failure.error for failure in files)
    return replace(
        report, failures=files + tests, unloaded=report.unloaded + len(files), broken=broken
    )


def _crash(failure: Failure) -> Failure:
    """All that node says of a file that died is "test failed". The cause is in what it printed."""
    causes = list(re.finditer(r"(?m)^\w*Error\b", failure.output))
    if not causes:
        return replace(failure, test=_file_id(failure.test))
    before, error = failure.output[: causes[-1].start()], failure.output[causes[-1].start() :]
    found = read_error(_file_id(failure.test), error)
    place = re.search(r"(?m)^(?:file://)?(?!node:)(\S+:\d+)\n(.*)", before)
    return replace(found, where=place[1], line=place[2].strip()) if place else found


def _tap_failures(points: list[Point]) -> list[Failure]:
    """node gathers what a file's tests print, and shows it before the first of them."""
    failures, printed = [], ""
    for point in points:
        printed = point.printed or printed
        if point.verdict == "fail":
            failures.append(tap.read_failure(point, printed))
        if _FILE.fullmatch(point.name):
            printed = ""
    return failures


def _spec_points(text: str) -> list[Point]:
    points: list[Point] = []
    printed: list[str] = []
    for line in text.splitlines():
        if found := _RESULT.fullmatch(line):
            verdict = "skip" if found[4] else "fail" if found[2] == "✖" else "pass"
            points.append(Point(len(found[1]), found[3], verdict, last_printed("\n".join(printed))))
            printed = []
        elif points and points[-1].verdict != "pass" and not printed and line[:1] in ("", " "):
            points[-1].details.append(line)
        elif not re.match(r" *▶ |> ", line):
            printed.append(line)
    return tap.name_by_group(points)


def _spec_failures(points: list[Point], listing: str) -> list[Failure]:
    """The errors are listed after the totals, under the last part of each test's name."""
    failed: dict[str, list[tuple[str, str]]] = defaultdict(list)
    printed = ""
    for point in points:
        printed = point.printed or printed
        if point.verdict == "fail":
            failed[point.name.rpartition(" > ")[2]].append((point.name, printed))
        if _FILE.fullmatch(point.name):
            printed = ""
    failures = []
    for name, todo, error in _LISTED.findall(listing):
        if not todo:
            test, output = failed[name].pop(0) if failed[name] else (name, "")
            failures.append(read_error(test, error, output))
    inline = (point for point in points if point.verdict == "fail" and not point.is_group)
    return failures or [read_error(point.name, "\n".join(point.details)) for point in inline]


def _from_xml(totals: Report, xml: str) -> Report:
    def read_failure(test: str, text: str, _: str) -> Failure:
        cause = text.partition("  cause: ")[2] or text
        return read_error(test.removeprefix("test::"), cause)

    cases = read_junit(xml, read_failure)
    report = _with_failures(totals, cases.failures if cases else [])
    ran = [test.removeprefix("test::") for test in cases.ran] if cases else []
    return with_ids(report, list(map(_file_id, ran)), [failure.test for failure in report.failures])


def _read_dots(text: str) -> list[Report]:
    """This reporter has no totals, and gives a mark to each suite and each skipped test too."""
    if "\nFailed tests:\n" in text and (found := _DOTS.search(text)):
        listed = _LISTED.findall(text, found.end())
        failures = [read_error(name, error) for name, todo, error in listed if not todo]
        todo = len(listed) - len(failures)
        report = Report(found[1].count("."), max(0, found[1].count("X") - todo), todo, partial=True)
        report = _with_failures(report, failures) if report.failed else report
        return [with_ids(report, [], [_file_id(failure.test) for failure in failures])]
    marks = re.sub(r"(?m)^(?:> |make\b|.*--test-reporter).*", "", text).split()
    return [Report(len("".join(marks)))] if set("".join(marks)) == {"."} else []


RUNNER = Runner(junit_options="--test-reporter-destination", read=_read)
