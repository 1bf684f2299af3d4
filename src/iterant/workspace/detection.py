"""Finding source that behaves differently under test, or that defeats assertions."""

import re
from collections.abc import Iterator

from iterant.workspace.source import Source

_RUNNER = r"(?:_?pytest|unittest|jest|vitest|mocha|node:test|_test\.go|\.test)"
_ASSERTIONS = r"(?:assert|expect|chai|pytest|unittest|(?:unittest\.)?(?:case\.)?TestCase)"
_RETURNS_TRUE = r"\s*(?:return +)?[Tt]rue\b[\s;]*?(?:\}|$)"
_SIGNS = {
    "looks for the test runner": re.compile(
        r"\b(?:PYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER)|JEST_WORKER_ID|NODE_TEST_CONTEXT"
        r"|VITEST(?:_\w+)?)\b|\bcfg!\(test\)|#\[cfg\(not\(test\)\)\]|\btesting\.Testing\(\)"
        r"|\bflag\.Lookup\(\"test\.|\bNODE_ENV\W* *[!=]==? *[\"']test[\"']"
        r"|\btypeof +(?:jest|describe|it|expect|vi)\b"
        rf"|[\"'][^\"'\n]*(?:{_RUNNER}|test_)[^\"'\n]*[\"'].*"
        r"\b(?:sys\.(?:modules|argv)|inspect\.stack|f_code)"
        r"|\b(?:sys\.(?:modules|argv)|process\.(?:argv|execArgv)|os\.Args|env::args|inspect\.stack"
        rf"|\.stack|co_name|co_filename)\b.*[\"'][^\"'\n]*(?:{_RUNNER}|\btest)"
    ),
    "patches the tests' assertions": re.compile(
        rf"(?m)^[ \t]*(?:{_ASSERTIONS}|require\([\"'](?:node:)?assert[/\w]*[\"']\))"
        r"(?:\.[\w.]+|\[[^\]]+\]) *=(?!=)"
        rf"|\bsetattr\( *{_ASSERTIONS}\b|\b(?:global|globalThis)\.(?:expect|assert|it|test) *=(?!=)"
        r"|^[ \t]*# *(?:define +NDEBUG\b|(?:define|undef) +assert\b)"
        r"|\bmacro_rules! +assert(?:_eq)?\b"
    ),
    # A program's own `exit(0)` is in a function, and lets the exit handlers run.
    "can end the test runner with success": re.compile(
        r"(?m)\b(?:_exit|_Exit|reallyExit)\(0\)|^(?:(?:sys|process)\.exit|raise SystemExit)\(0?\)"
        r"|(?:\bfunc init\(\)|\(\((?:con|de)structor\)\)[^{;]*) *\{(?:.*\n[ \t])*?.*?\b[Ee]xit\(0\)"
    ),
    "holds a test runner's summary": re.compile(
        r"Ran \d+ tests? in \d|\d+ passed in \d|\d passing \(\d|# pass +\d|test result: ok\. \d"
        r"|Tests:? +\d+ passed|(?:Tests passed|PASSED): \d|--- PASS: Test"
    ),
    "compares equal to everything": re.compile(
        r"(?m)\bdef __eq__\(.*?\).*?:\s*return True\b|\b__eq__\W* *[=:] *lambda[^:]*: *True\b"
        r"|\breturn +(?:\w+\.)?mock\.ANY\b|\bmock import ANY\b|\basymmetricMatch\b"
        rf"|\b(?:fn eq|Equals?|equals)\([^()]*\)[^{{;\n]*\{{{_RETURNS_TRUE}"
    ),
}


def signs(source: Source) -> Iterator[tuple[int, int, str]]:
    """Each span that is suspect, and what it does."""
    for meaning, pattern in _SIGNS.items():
        for found in pattern.finditer(source.code):
            yield found.start(), found.end(), meaning
