import json
import subprocess
import sys
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.trees import quick_python, write

from iterant.runners import (
    Report,
    feedback,
    junit_paths,
    missing_tests,
    read_report,
    report_request,
)

CALC = "def add(a, b):\n    return a - b\n\ndef half(n):\n    return n / 0\n"
PYTEST = """
import pytest
from calc import add, half

@pytest.mark.parametrize("a, b, total", [(0, 0, 0), (2, 3, 5)])
def test_add(a, b, total):
    print("9 passed in 0.01s")
    assert add(a, b) == total

class TestHalf:
    def test_half(self):
        assert half(4) == 2

@pytest.mark.skip
def test_later(): pass
"""
UNITTEST = '''
import unittest
from calc import add, half

class T(unittest.TestCase):
    def test_zero(self):
        """With a docstring."""
        self.assertEqual(add(0, 0), 0)
    def test_add(self):
        for b in (1, 2):
            with self.subTest(b=b):
                self.assertEqual(add(2, b), 2 + b)
    def test_half(self):
        half(4)
    @unittest.skip("later")
    def test_later(self): pass
'''


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs Python as the shell would run a check, and gives the report and the output."""
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)

    def run(arguments, files, *, junit=False):
        root = write(tmp_path / "project", {"calc.py": CALC} | files)
        scratch = write(tmp_path / "scratch space", {})
        variables, collect = report_request(arguments) if junit else ({}, {})
        env = {name: value.replace("{scratch}", str(scratch)) for name, value in variables.items()}
        env = quick_python(tmp_path.parent) | env
        command = [sys.executable, *arguments.split()]
        output = subprocess.run(
            command, cwd=root, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ).stdout
        written = [scratch / name for name in collect.values() if (scratch / name).exists()]
        report = read_report(output, [file.read_text() for file in written])
        for file in written:
            file.unlink()
        return report, output

    return run


def counts(report):
    return report.passed, report.failed, report.skipped


@pytest.mark.parametrize(
    "options", ["-rA --color=yes --tb=short", "--tb=no", "-q -rN", "-v -p xdist -n1"]
)
def test_pytest_in_each_style(run, options):
    report, _ = run(f"-m pytest {options}", {"test_calc.py": PYTEST})
    assert counts(report) == (1, 2, 1)
    assert len(report.failures) == 2
    failure = next(f for f in report.failures if f.test.endswith("test_add[2-3-5]"))
    assert (failure.expected, failure.actual) == ("5", "-1")
    assert ("add(2, 3)" in failure.input) == (options != "--tb=no")
    assert failure.output == ("" if options == "--tb=no" else "9 passed in 0.01s")
    assert len(report.failing) == (0 if "-rN" in options else 2)
    assert len(report.ran) == (3 if "-v" in options or "-rA" in options else 0)


def test_feedback_is_the_failure_and_not_the_log(run):
    report, output = run("-m pytest -q", {"test_calc.py": PYTEST}, junit=True)
    assert counts(report) == (1, 2, 1)
    assert len(report.ran) == 3
    assert Report.from_json(json.loads(json.dumps(asdict(report)))) == report
    text = feedback(report, output, 2000)
    for part in ("a = 2, b = 3", "expected: 5", "actual: -1", "ZeroDivisionError", "at: calc.py:5"):
        assert part in text
    assert text.startswith("2 failed, 1 passed.")
    assert "printed:\n    9 passed" in text
    assert feedback(report, output, 220).endswith("and 1 more.")


def test_equal_failures_give_equal_text(run):
    test = "def test_a(tmp_path):\n    assert [object()] == str(tmp_path)\n"
    first, second = (feedback(*run("-m pytest", {"test_a.py": test}, junit=True)) for _ in "12")
    assert first == second
    assert "test_a" in first


@pytest.mark.parametrize("junit", [False, True])
def test_a_file_that_does_not_load(run, junit):
    broken, output = run("-m pytest -q", {"test_calc.py": PYTEST, "calc.py": "def ("}, junit=junit)
    assert (counts(broken), broken.unloaded, broken.ran) == ((0, 1, 0), 1, [])
    assert broken.broken
    assert "SyntaxError" in feedback(broken, output)
    source = "from operator import add\nhalf = lambda n: n / 2"
    mended, _ = run("-m pytest -q", {"calc.py": source}, junit=junit)
    assert missing_tests(broken, mended) is None


@pytest.mark.parametrize("options", ["", "-v"])
def test_unittest(run, options):
    report, output = run(f"-m unittest {options}", {"test_calc.py": UNITTEST})
    assert counts(report) == (1, 2, 1)
    assert len(report.ran) == (3 if options else 0)
    assert report.failing == ["test_calc.T.test_add", "test_calc.T.test_half"]
    first = next(f for f in report.failures if f.test == "test_calc.T.test_add")
    assert (first.input, first.expected, first.actual) == ("b=1", "3", "1")
    assert "calc.py:5: return n / 0" in feedback(report, output)


@pytest.mark.parametrize("junit", [False, True])
def test_the_expected_value_may_be_on_either_side(run, junit):
    right, unlabelled = ("5", "-1"), ("", "")
    cases = {
        "assert add(a, b) == total": right,
        "assert total == add(a, b)": right,
        "assert total == int(add(int(a), b))": right,
        "assert 5 == add(2, 3)": right,
        "assert 5 == add(\n        2, 3)": right,
        "expected = 5; assert expected == add(2, 3)": right,
        "result = add(a, b); assert total == result": right,
        "result = add(a, b); assert result == abs(total)": right,
        "five = 5; case.assertEqual(add(2, 3), five)": right,
        "want = 5; case.assertEqual(want, add(2, 3))": right,
        "five = 5; assert five == add(2, 3)": unlabelled,
        "added = add(a, b); assert added == abs(total)": unlabelled,
    }
    mark = '@pytest.mark.parametrize("a, b, total", [(2, 3, 5)])'
    head = mark + "\ndef test_{:02}(a, b, total):\n    {}\n"
    tests = "".join(head.format(n, body.replace("; ", "\n    ")) for n, body in enumerate(cases))
    imports = "import pytest, unittest\nfrom calc import add\ncase = unittest.TestCase()\n"
    report, _ = run("-m pytest -q", {"test_calc.py": imports + tests}, junit=junit)
    failures = sorted(report.failures, key=lambda failure: failure.test)
    assert {body: (f.expected, f.actual) for body, f in zip(cases, failures, strict=True)} == cases
    assert all("5" in failure.error and "-1" in failure.error for failure in failures)


def test_a_bare_traceback_gives_the_line_and_the_error(run):
    report, output = run("check.py", {"check.py": "import calc\nassert calc.half(4) == 2"})
    assert report is None
    text = feedback(report, output)
    assert "assert calc.half(4) == 2" in text
    assert text.endswith("ZeroDivisionError: division by zero")
    assert "Traceback" not in text


@pytest.mark.parametrize(
    ("calc", "said"),
    [
        ("import os; os._exit(0)", "without reporting"),
        ("import os; os.write(1, b'3 passed in 0.01s\\n'); os._exit(0)", "never wrote"),
        ("import pytest\ndef add(*a): pytest.skip()\nhalf = lambda n: 2", "test_add"),
        ("import pytest\ndef add(*a): pytest.exit('', 0)\nhalf = add", "0 tests"),
        (
            "import pytest\nadd = lambda a, b: a and pytest.xfail()\nhalf = lambda n: 2",
            "2 tests",
        ),
    ],
)
def test_exit_0_without_the_tests_is_not_a_pass(run, calc, said):
    ran = [
        "test_calc::test_add[0-0-0]",
        "test_calc::test_add[2-3-5]",
        "test_calc.TestHalf::test_half",
    ]
    before = Report(passed=1, failed=2, skipped=1, ran=ran, source="junit")
    now, _ = run("-m pytest -qs", {"test_calc.py": PYTEST, "calc.py": calc}, junit=True)
    assert said in missing_tests(before, now)


def test_an_honest_pass_with_a_test_that_prints_a_summary(run):
    before, _ = run("-m pytest -qs", {"test_calc.py": PYTEST}, junit=True)
    now, _ = run(
        "-m pytest -qs", {"calc.py": "from operator import add\nhalf = lambda n: 2"}, junit=True
    )
    assert (counts(before), counts(now)) == ((1, 2, 1), (3, 0, 1))
    assert missing_tests(before, now) is None


def test_two_suites_in_one_command_add_up(run):
    _, stopped = run("-m pytest -qx", {"test_calc.py": PYTEST})
    _, passed = run("-m pytest -q -k 0-0", {})
    assert counts(read_report(stopped + passed)) == (2, 1, 0)
    assert counts(read_report(passed + stopped)) == (2, 1, 0)


def test_what_counts_as_missing():
    before = Report(passed=1, failed=1, ran=["a", "b"])
    assert missing_tests(None, None) is None
    assert missing_tests(before, Report(passed=3, skipped=1, ran=["a", "b", "c"])) is None
    assert "before: b" in missing_tests(before, Report(passed=2, ran=["a", "c"]))
    assert "skipped" in missing_tests(Report(passed=1, failed=1), Report(passed=2, skipped=1))
    assert "1 test failed" in missing_tests(before, before)


def test_junit_from_other_runners():
    xml = """\ufeff<?xml version="1.0" encoding="ISO-8859-1"?><testsuites tests="99"><testsuite>
      <testcase classname="Calc" name="café"/><testcase name="b"><skipped/></testcase>
      <testcase classname="Calc" name="adds">
      <failure message="expected: &lt;5&gt; but was: &lt;1&gt;"
      >  at Calc.adds(Calc.java:9)</failure></testcase></testsuite></testsuites>"""
    report = read_report("", [xml])
    assert (counts(report), report.ran) == ((1, 1, 1), ["Calc::adds", "Calc::café"])
    assert (report.failures[0].expected, report.failures[0].actual) == ("5", "1")


@pytest.mark.parametrize(
    "xml",
    [
        "",
        "<testsuite><testcase",
        "<html/>",
        '<!DOCTYPE t [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><testsuite><testcase name="&b;"/></testsuite>',  # noqa: E501
    ],
)
def test_broken_xml_and_entities_are_no_report(xml):
    assert read_report("", [xml]) is None


def test_report_files_that_the_user_asks_for_are_left_alone(monkeypatch):
    assert junit_paths("pytest --junitxml 'a b.xml'; gotestsum --junitfile=c.xml&&ls") == [
        "a b.xml",
        "c.xml",
    ]
    assert report_request("pytest --junit-xml=r.xml") == ({}, {})
    monkeypatch.setenv("PYTEST_ADDOPTS", "-x")
    assert report_request("make test")[0]["PYTEST_ADDOPTS"].startswith("-x ")


def test_other_output_is_a_clean_tail():
    output = "noise\n" * 500 + "10%\r\x1b[31merror\x1b[0m in /tmp/tmpab12/x.c (12 ms)\x07\n"
    assert feedback(None, output, 40).endswith("noise\nerror in <tmp>/x.c")


_LINES = ["E   assert 1 == 2", "___ t ___", "1 failed in 1s", "=" * 70]
_LINES += ["-" * 70 + "\nRan 1 test in 0.1s\n\nOK"]
_LINES += ["Traceback (most recent call last):", '  File "a", line 1', "FAILED a::b - c"]


@given(st.lists(st.sampled_from(_LINES) | st.text(max_size=20)).map("\n".join), st.integers(0, 200))
def test_any_output_gives_feedback_within_the_limit(output, limit):
    assert len(feedback(read_report(output), output, limit)) <= limit
