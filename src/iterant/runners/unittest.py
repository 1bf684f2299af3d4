"""unittest, also behind Django: its test command, and reading what it prints."""

import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

from iterant.reports import Report
from iterant.runners.base import Runner
from iterant.runners.failures import from_traceback, last_printed
from iterant.runners.python import find_interpreter, find_tests, is_django
from iterant.runners.report import with_ids

_SUMMARY = re.compile(
    r"(?m)^-{70}\nRan (\d{1,9}) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$"
)
_NOT_PRINTED = re.compile(
    r"(?m)^[.FEsxu]+$|^\.+[FE]*|^ *\w+ \([\w.]+\)(?:.* \.\.\. ?|$)(?:ok|FAIL|ERROR|skipped.*)?"
    r"|^(?:ok|FAIL|ERROR)$|^g?make(?:\[\d+\])?: .*|^.* -m unittest.*"
)


def _detect(root: Path) -> str | None:
    """For the Python tests that pytest, whose row comes first, has passed over."""
    tests = find_tests(root)
    if not tests:
        return None
    python, _ = find_interpreter(root)
    if is_django(root):
        return f"{python} manage.py test"
    folder = tests[0].parent
    pattern = "" if tests[0].name.startswith("test") else " -p '*_test.py'"
    if folder == root or (folder / "__init__.py").exists():
        return f"{python} -m unittest discover{pattern}"
    return f"{python} -m unittest discover -s {shlex.quote(str(folder.relative_to(root)))}{pattern}"


def _read(text: str) -> list[Report]:
    ends = list(_SUMMARY.finditer(text))
    between = _SUMMARY.split(text)[::3]
    return [
        _report(between[i], int(end[1]), end[2] or "", "" if ends[i + 1 :] else between[-1])
        for i, end in enumerate(ends)
    ]


def _report(text: str, total: int, summary: str, after: str) -> Report:
    counts = Counter({word: int(n) for word, n in re.findall(r"(\w[\w ]*)=(\d+)", summary)})
    failures = []
    progress, *sections = re.split(r"(?m)^={70}\n", text)
    # Without -b, tests print among the marks of progress or, through a buffer, after the summary.
    unsorted = last_printed(_NOT_PRINTED.sub("", f"{progress}\n{after}"))
    for section in sections:
        title, _, body = section.partition("\n" + "-" * 70 + "\n")
        if head := re.match(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\) ?(.*)", title):
            body = re.split(r"(?m)^-{70}\n(?!File)", body)[0]
            body, *printed = re.split(r"(?m)^Std(?:out|err):$", body)
            failure = from_traceback(_test_id(head[1], head[2]), body)
            given = re.sub(r"^\((.*)\)$", r"\1", head[3])
            output = last_printed("".join(printed)) or ("" if "\nStdout:\n" in text else unsorted)
            failures.append(replace(failure, input=given, output=output))
    # Each failed subtest is counted in the summary, but its test only once in the total.
    names = {failure.test for failure in failures}
    claimed = counts["failures"] + counts["errors"] + counts["unexpected successes"]
    failed = claimed - (len(failures) - len(names))
    outside = sum(bool(re.search(r"\.(setUp|tearDown)(Class|Module)$", name)) for name in names)
    skipped = counts["skipped"] + counts["expected failures"]
    passed = max(0, total - (failed - outside) - skipped)
    listed = re.findall(r"(?m)^(\w+) \(([\w.]+)\)(?:\n.*)?? \.\.\. (?!skipped|expected fail)", text)
    ran = sorted({_test_id(*test) for test in listed if "_FailedTest" not in test[1]})
    unimported = sum("_FailedTest" in name for name in names)
    report = Report(passed, failed, skipped, [], failures, outside + unimported)
    return with_ids(replace(report, broken=unimported > 0), ran, names)


def _test_id(name: str, place: str) -> str:
    return place if place.endswith("." + name) else f"{place}.{name}"


RUNNER = Runner("unittest", takes_tests="unittest", detect=_detect, read=_read)
