"""The counts of tools that have no reader of their own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iterant.runners import feedback, missing_tests, read_report


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("12 passed, 3 failed", (12, 3, 0)),
        ("kiwi: 12 passed, 3 failed, 1 skipped (0.4 s)", (12, 3, 1)),
        ("[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1", (2, 2, 1)),
        ("3 of 10 tests failed", (7, 3, 0)),
        ("Passed 7/10", (7, 3, 0)),
        ("67% tests passed, 1 tests failed out of 3", (2, 1, 0)),
        ("5 examples, 1 failure, 2 pending", (2, 1, 2)),
        ("5 runs, 9 assertions, 1 failures, 0 errors, 0 skips", (4, 1, 0)),
        ("Failed!  - Failed: 1, Passed: 2, Skipped: 0, Total: 3", (2, 1, 0)),
        ("[  PASSED  ] 2 tests.\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] A.b", (2, 1, 0)),
        ("ok 1 - a\nnot ok 2 - b", (1, 1, 0)),
        (" 3 pass\n 1 fail", (3, 1, 0)),
        ("2 passed, 0 failed\n1 passed, 1 failed", (3, 1, 0)),
        ("2 passed, 0 failed\n1 passed, 1 failed\nTotal: 3 passed, 1 failed", (3, 1, 0)),
        ("PASS: a\nFAIL: b: got 1\n[PASS] c\nd ... FAILED\nSKIP e", (2, 2, 1)),
    ],
)
def test_counts(output, counts):
    report = read_report(output + "\n", exit_code=1)
    assert (report.passed, report.failed, report.skipped) == counts


@pytest.mark.parametrize(
    ("output", "problems"),
    [("Found 7 errors", 7), ("a.x:1: bad\na.x:2:4: worse\nb.x:3: warning: odd", 2)],
)
def test_problems(output, problems):
    report = read_report(output, exit_code=1)
    assert (report.problems, report.broken) == (problems, False)
    assert feedback(report, output).startswith(f"{problems} problems")


@pytest.mark.parametrize(
    "output",
    [
        "Found 0 errors",
        "Downloaded 12 files, 0 failed",
        "attempt 1 failed, trying again",
        "mirrors: 3 passed, 1 failed",
        "src/a.c:3:int main(void)",
        "a.c:1:1: warning: unused",
        "FAIL is what it prints for a bad file",
        "PASSWORD is not set",
        "Compiled 3 tests",
        "3 tests",
        "ok",
    ],
)
def test_a_passing_commands_chatter_is_no_report(output):
    assert read_report(output + "\n", exit_code=0) is None


def test_what_known_runners_tests_print_is_not_counted(check):
    test = """import unittest
class T(unittest.TestCase):
    def test_a(self):
        print("12 passed, 3 failed\\nFAIL x\\na.py:1:1: F401 x\\nFound 7 errors")
        self.fail()"""
    report, text = check("python -m unittest", {"test_a.py": test})
    assert (report.passed, report.failed, report.problems) == (0, 1, 0)
    assert "12 passed" in text


def test_silence_is_a_pass_only_from_a_tool_that_counts_nothing_but_failures():
    assert missing_tests(read_report("3 of 10 tests failed", exit_code=1), None) is None
    before = read_report("7 passed, 3 failed", exit_code=1)
    assert missing_tests(before, None)
    assert missing_tests(before, read_report("7 passed, 0 failed", exit_code=0))
    assert missing_tests(before, read_report("All 10 tests passed", exit_code=0)) is None


@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        ("kiwi: 1 passed, 1 failed", "kiwi: 2 passed, 0 failed"),
        ("kiwi: 1 passed, 1 failed", "kiwi: 2 passed"),
        ("Tests: 2, Assertions: 2, Failures: 1.", "OK (2 tests, 2 assertions)"),
        ("ok 1 - a\nnot ok 2 - b", "ok 1 - a\nok 2 - b"),
        ("PASS a\nFAIL b", "PASS a\nPASS b"),
    ],
)
def test_a_tool_that_was_read_when_it_failed_is_read_when_it_passes(failing, passing):
    before, now = read_report(failing, exit_code=1), read_report(passing, exit_code=0)
    assert (before.passed, before.failed, now.passed) == (1, 1, 2)
    assert missing_tests(before, now) is None


def test_a_script_that_cannot_import_is_broken(check):
    assert check("python t.py", {"t.py": "from os import nothing"})[0].broken
    assert check("python t.py", {"t.py": "assert False"})[0] is None


PIECES = """ok 1 - a|    not ok 2|  ---|  ...|1..2|✖ a (1ms)|✖ failing tests:|X.|Failed tests:|
=== RUN   TestA|--- FAIL: TestA (0.00s)|FAIL\tp\t0.1s|ok  \tp\t0.1s|panic: x|
running 1 test|failures:|
test a ... FAILED|---- a stdout ----|test result: ok. 1 passed; 1 failed; 0 ignored; 0 measured|
FAIL a.js|  ● a|Test Suites: 1 failed\nTests: 1 total| FAIL  a > b|
 Test Files  1 failed\n  Tests  x|
  1 passing (1ms)\n  1 failing|  1) a:|a.py:1:1: F401 x|error: x\n --> a.rs:1|1 passed, 2 failed|
{"Time":"","Action":1}|
# tests 1\n# suites 0\n# pass 0\n# fail 1\n# cancelled 0\n# skipped 0\n# todo 0"""
LINES = [piece.strip("\n") for piece in PIECES.split("|")]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=9)).map("\n".join), st.integers(0, 600))
def test_any_mixture_is_read_and_described_within_the_limit(output, limit):
    report = read_report(output + "\n", exit_code=1)
    assert len(feedback(report, output, limit)) <= limit
    assert not report or len(report.failing) in (0, report.failed)
