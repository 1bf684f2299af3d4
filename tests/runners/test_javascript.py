"""node:test, TAP, Jest, Vitest and Mocha, each run for real."""

import json

import pytest
from support.toolchains import link_node_modules

from iterant.runners import missing_tests

WRONG = "exports.add = (a, b) => { console.log('adding', a, b); return a - b }"
RIGHT = "exports.add = (a, b) => a + b"
TESTS = """
const assert = require('assert'); const { add } = require('./calc.js');
it('zero', () => { console.log('9 passed, 1 failed'); assert.strictEqual(add(0, 0), 0) });
describe('sums', () => {
  it('adds', () => { EQUAL });
  it('deep', () => { assert.deepStrictEqual({ a: add(1, 1) }, { a: 2 }) });
});
it.skip('later', () => {});
"""
ASSERTS = TESTS.replace("EQUAL", "assert.strictEqual(add(2, 3), 5)")
EXPECTS = TESTS.replace("EQUAL", "expect(add(2, 3)).toBe(5)")
NODE = "const { it, describe } = require('node:test');" + ASSERTS
# The command, its test file, the start of its ids, and the package that it needs.
RUNS = {
    "tap": ("node --test --test-reporter=tap", NODE, "", ""),
    "spec": ("node --test --test-reporter=spec", NODE, "", ""),
    "jest": ("jest -i", EXPECTS, "a.test.js > ", "jest"),
    "vitest": ("vitest run --globals", EXPECTS, "a.test.js > ", "vitest"),
    "mocha": ("mocha '*.test.js'", ASSERTS, "", "mocha"),
}


def counts(report):
    return report.passed, report.failed, report.skipped


@pytest.mark.parametrize("runner", RUNS)
def test_from_failing_to_mended(check, tmp_path, runner):
    command, tests, prefix, package = RUNS[runner]
    link_node_modules(tmp_path, *package.split())
    manifest = json.dumps({"scripts": {"test": command}})
    files = {"package.json": manifest, "calc.js": WRONG, "a.test.js": tests}
    before, text = check("npm test", files)
    assert (counts(before), before.broken, before.problems) == ((1, 2, 1), False, 0)
    assert before.failing == [f"{prefix}sums > adds", f"{prefix}sums > deep"]
    adds, deep = before.failures
    assert (adds.expected, adds.actual, adds.where) == ("5", "-1", "a.test.js:5")
    assert "2" in deep.expected
    assert "0" in deep.actual
    assert "adding 2 3" in text
    assert check(command, needs=package)[1] == text

    broken, text = check(command, {"calc.js": "require('./nope')"})
    assert (broken.broken, broken.unloaded) == (True, 1)
    assert "./nope" in text

    gone, _ = check(command, {"calc.js": "process.exit(0)"})
    assert missing_tests(before, gone)

    now, _ = check(command, {"calc.js": RIGHT, "b.test.js": tests.replace("it.skip", "it")})
    assert counts(now) == (7, 0, 1)
    assert missing_tests(before, now) is None


@pytest.mark.parametrize(("reporter", "failed"), [("dot", 3), ("junit", 2)])
def test_nodes_other_reporters(check, reporter, failed):
    command = f"node --test --test-reporter={reporter}"
    before, text = check(command, {"calc.js": WRONG, "a.test.js": NODE}, "node")
    assert before.failed == len(before.failing) == failed
    assert "expected: 5\n  actual: -1" in text
    assert missing_tests(before, check(command, {"calc.js": RIGHT})[0]) is None
    assert missing_tests(before, check(command, {"calc.js": "process.exit(0)"})[0])


def test_behind_tail_the_totals_count_and_are_not_the_evidence(check):
    report, text = check(
        "node --test --test-reporter=tap | tail -9", {"calc.js": WRONG, "a.test.js": NODE}, "node"
    )
    assert (counts(report), report.failing, report.ran) == ((1, 2, 1), [], [])
    assert "2 failed" in text
    assert "todo" not in text


def test_one_test_is_not_replaced_by_its_file(check):
    test = "const { add } = require('./calc.js'); require('node:test')('adds', () => add.x.y)"
    before, _ = check("node --test", {"calc.js": WRONG, "a.test.js": test}, "node")
    now, _ = check("node --test", {"calc.js": "process.exit(0)"})
    assert "before: adds" in missing_tests(before, now)


def test_a_test_named_after_a_value_may_change_its_name(check):
    test = "const v = require('./v.js'); require('node:test')(`is at ${v}`, () => {})"
    before, _ = check("node --test", {"v.js": "module.exports = 1", "a.test.js": test}, "node")
    now, _ = check("node --test", {"v.js": "module.exports = 2"})
    assert before.ran != now.ran
    assert missing_tests(before, now) is None


@pytest.mark.parametrize(
    "command", ["node --test", "jest --passWithNoTests", "vitest run --passWithNoTests", "mocha"]
)
def test_no_tests(check, command):
    report, _ = check(command, {"package.json": "{}"}, command.split()[0])
    assert (counts(report), report.broken) == ((0, 0, 0), False)


def test_plain_tap(check):
    report, text = check("mocha -R tap a.js", {"calc.js": WRONG, "a.js": ASSERTS}, "mocha")
    assert (counts(report), report.failing) == ((1, 2, 1), ["sums adds", "sums deep"])
    assert "expected: 5\n  actual: -1" in text
