"""One `Runner` in the table is all that a new test runner takes."""

import re

import pytest
from support.trees import write

from iterant import runners
from iterant.checks.criteria import read_words
from iterant.runners import Failure, Report, Runner
from iterant.runners.base import ReportRequest, split_runs
from iterant.workspace.edits import put_back
from iterant.workspace.protection import choose_protection
from iterant.workspace.snapshots import Snapshots

OUTPUT = "> \x1b[31mbad: halves\x1b[0m\n| kiwi: 9 good, 0 bad\nkiwi: 2 good, 1 bad\n"
JUNIT = """<testsuite><testcase name="adds"/>
<testcase name="halves"><failure>kiwi wanted 2</failure></testcase></testsuite>"""


def read(text):
    runs = split_runs(text, re.finditer(r"kiwi: (\d+) good, (\d+) bad", text))
    return [
        Report(int(end[1]), int(end[2]), failures=[*map(Failure, re.findall("bad: (.+)", run))])
        for run, end in runs
    ]


def read_failure(test, text):
    found = re.fullmatch("kiwi wanted (.+)", text)
    return found and Failure(test, expected=found[1])


KIWI = Runner(
    "kiwi",
    "kiwi.toml",
    nested_settings=".kiwirc",
    tests="*.kiwi",
    takes_tests="kiwi",
    markers={"kiwi.toml": "kiwi run"},
    junit_options="--kiwi-junit",
    request=lambda _: ReportRequest({"KIWI_JUNIT": "{scratch}/kiwi.xml"}, {"kiwi": "kiwi.xml"}),
    read_failure=read_failure,
    strip_captured=lambda text: re.sub(r"(?m)^\| .*\n", "", text),
    read=read,
)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    assert runners.read_report(OUTPUT) is None
    monkeypatch.setattr(runners, "RUNNERS", [*runners.RUNNERS, KIWI])


def test_it_is_detected(tmp_path):
    write(tmp_path, {"kiwi.toml": ""})
    criterion = read_words("all tests pass", allow_commands=False, folder=str(tmp_path))
    assert criterion.spec["command"] == "kiwi run"


def test_its_files_are_protected_even_behind_make(tmp_path, iterant_home):
    judging = ["kiwi.toml", "lib/.kiwirc", "lib/calc.kiwi", "named.txt"]
    files = dict.fromkeys([*judging, "lib/calc.c"], "old")
    root = write(tmp_path / "project", files | {"Makefile": "test:\n\tkiwi run named.txt\n"})
    snapshots = Snapshots(root, iterant_home, "run")
    start = snapshots.take()
    protection = choose_protection(
        snapshots, start, task="fix it", commands=["make test"], protect=(), allow_edit=()
    )
    write(root, dict.fromkeys(files, "new"))
    assert put_back(snapshots, protection, start) == judging


def test_its_output_is_counted():
    report = runners.read_report(OUTPUT)
    assert (report.passed, report.failed) == (2, 1)
    assert runners.feedback(report, OUTPUT) == "1 failed, 2 passed.\nFAILED halves"


def test_it_is_asked_for_a_report_unless_the_command_names_one():
    env, files = runners.report_request("make test")
    assert (env["KIWI_JUNIT"], files["kiwi"]) == ("{scratch}/kiwi.xml", "kiwi.xml")
    assert runners.junit_paths("kiwi run --kiwi-junit out") == ["out"]
    assert runners.report_request("kiwi run --kiwi-junit out") == ({}, {})


def test_its_report_is_read_in_place_of_its_output():
    report = runners.read_report(OUTPUT, [JUNIT])
    assert (report.passed, report.failures) == (1, [Failure("halves", expected="2")])
