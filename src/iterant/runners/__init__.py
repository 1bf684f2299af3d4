"""Test runners and linters: finding a project's tests, what to protect, and reading the results.

To add one, add a row to `RUNNERS`. One that needs code gets a file, as `pytest.py` does.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from iterant.reports import Failure, Report
from iterant.runners import (
    cargo,
    commands,
    eslint,
    gcc,
    go,
    jest,
    mocha,
    mypy,
    node,
    pytest,
    python,
    ruff,
    tap,
    tsc,
    unittest,
    unknown,
    vitest,
)
from iterant.runners.base import Runner
from iterant.runners.commands import Trace
from iterant.runners.diagnostics import Findings, digest
from iterant.runners.failures import (
    describe,
    failing_cases,
    failing_lines,
    from_traceback,
    strip_terminal_codes,
)
from iterant.runners.junit import named_files, read_junit
from iterant.runners.report import combine, dropped_tests, missing_tests

__all__ = [
    "RUNNERS",
    "Failure",
    "Report",
    "Runner",
    "dropped_tests",
    "failing_cases",
    "failing_lines",
    "feedback",
    "find_test_command",
    "junit_paths",
    "known_programs",
    "missing_tests",
    "read_report",
    "report_request",
    "settings_patterns",
    "test_patterns",
    "trace_commands",
]

_LONGEST_OUTPUT = 400_000  # characters
_CUT = re.compile(r"(?m)^\[\.\.\. [\d,]+ characters cut \.\.\.\]$")

# The first to find a test command wins. What a project declares comes first, then what a marker
# file says, and last Python, which is guessed from the names of files.
RUNNERS: list[Runner] = [
    Runner("make gmake", " ".join(commands.MAKEFILES), detect=commands.make_test_command),
    Runner(
        "node npm npx pnpm yarn bun bunx jest vitest mocha ava tsx ts-node playwright",
        "package.json .npmrc .yarnrc* .pnpmfile.cjs pnpm-workspace.yaml bunfig.toml .mocharc* "
        "jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* "
        "vite.config.* ava.config.* playwright.config.* babel.config.* .babelrc* .nycrc* .c8rc* "
        "tsconfig*.json",
        tests="__tests__/ __snapshots__/ __mocks__/ __fixtures__/ test.js test.mjs *.snap",
        takes_tests="jest mocha vitest",
        detect=commands.npm_test_command,
    ),
    node.RUNNER,
    jest.RUNNER,
    vitest.RUNNER,
    mocha.RUNNER,
    tap.RUNNER,
    cargo.RUNNER,
    go.RUNNER,
    gcc.RUNNER,
    Runner(
        "mvn mvnw gradle gradlew",
        "pom.xml .mvn/ *.gradle *.gradle.kts gradle.properties",
        tests="*Test.java *Tests.java *Test.kt",
        markers={
            "gradlew": "./gradlew test",
            "mvnw": "./mvnw test",
            "pom.xml": "mvn test",
            "build.gradle*": "gradle test",
        },
    ),
    Runner(markers={"mix.exs": "mix test"}),
    Runner(markers={"Package.swift": "swift test"}),
    Runner(tests="*Tests.cs", markers={"*.sln": "dotnet test", "*.csproj": "dotnet test"}),
    Runner("deno", "deno.json deno.jsonc", markers={"deno.json*": "deno test"}),
    Runner(
        "rspec rake rubocop bundle",
        ".rspec Rakefile Gemfile .rubocop.yml",
        tests="*_spec.rb spec_helper.rb **/spec/support/ **/spec/fixtures/",
        takes_tests="rspec",
        markers={".rspec": "bundle exec rspec"},
    ),
    Runner(
        "phpunit composer",
        "phpunit.xml* composer.json",
        tests="*Test.php",
        markers={"phpunit.xml*": "vendor/bin/phpunit"},
        junit_options="--log-junit",
    ),
    python.RUNNER,
    pytest.RUNNER,
    unittest.RUNNER,
    Runner("ctest", "CMakeLists.txt CTestCustom.cmake", junit_options="--gtest_output"),
    Runner("just", "justfile Justfile .justfile"),
    Runner("task", "Taskfile.y*ml"),
    ruff.RUNNER,
    mypy.RUNNER,
    Runner("pyright basedpyright ty", "pyrightconfig.json ty.toml pyproject.toml"),
    Runner(
        "flake8 pylint black isort pycodestyle bandit",
        ".flake8 pylintrc .pylintrc .isort.cfg .bandit setup.cfg tox.ini pyproject.toml",
    ),
    Runner("pre-commit", ".pre-commit-config.yaml"),
    Runner("shellcheck", nested_settings=".shellcheckrc"),
    tsc.RUNNER,
    eslint.RUNNER,
    Runner(
        "prettier biome",
        nested_settings=".prettierrc* prettier.config.* .prettierignore biome.json*",
    ),
    # What many tools have in common.
    Runner(
        tests="tests/ test/ testing/ testdata/ test_data/ test-data/ /fixtures/ /e2e/ test_*.* "
        "test-*.sh *_test.* *_tests.* *.test.* *.spec.* *.bats *.golden *.feature "
        "test.c tests.c test.cpp tests.cpp test.ts tests.js tests.rs !**/src/**/testing/",
        junit_options="--junit --xunit-file",
    ),
]


def find_test_command(root: Path) -> str | None:
    """The command that runs a project's own tests."""
    return next(filter(None, (runner.test_command(root) for runner in RUNNERS)), None)


def known_programs() -> list[str]:
    return _words(runner.programs for runner in RUNNERS)


def test_patterns() -> list[str]:
    return _words(runner.tests for runner in RUNNERS)


def settings_patterns(programs: Collection[str]) -> tuple[list[str], list[str]]:
    """The `settings` and the `nested_settings` of these programs."""
    used = [runner for runner in RUNNERS if runner.is_among(programs)]
    return _words(r.settings for r in used), _words(r.nested_settings for r in used)


def trace_commands(
    checks: Iterable[str], files: Collection[str], read: Callable[[str], str]
) -> Trace:
    """What the checks run, in a project that has these files. `read` gives a file's text."""
    trace = Trace(files, read, _words(runner.takes_tests for runner in RUNNERS))
    for command in checks:
        trace.follow(command)
    return trace


def junit_paths(command: str) -> list[str]:
    """The report files that the command itself asks for, as it spells them."""
    return named_files(command, _words(runner.junit_options for runner in RUNNERS))


def report_request(command: str) -> tuple[dict[str, str], dict[str, str]]:
    """Variables to set, in which `{scratch}` is a private folder, and files to collect from it."""
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    if not junit_paths(command):
        for runner in RUNNERS:
            if runner.request and (request := runner.request(command)):
                env |= request.env
                files |= request.files
    return env, files


def read_report(
    output: str, junit: Sequence[str] = (), *, command: str = "", exit_code: int | None = None
) -> Report | None:
    """What the tests and linters found, or None if nothing was counted.

    `junit` holds XML texts. `command` is given if it was run with its `report_request`.
    """
    text = _plain(output)
    cut = bool(_CUT.search(text))
    written = [report for xml in junit if (report := read_junit(xml, _read_failure))]
    printed = [
        (runner, runner.given_command(report, command) if runner.given_command else report)
        for runner in RUNNERS
        if runner.read
        for report in runner.read(text)
    ]
    for report in written:
        _drop_summary(printed, report)
    tests = [replace(r, partial=True) if cut and not by.has_totals else r for by, r in printed]
    # That the end of the output shows no test does not mean that none ran.
    tests = [r for r in tests if r.passed or r.failed or not r.partial] + written
    findings = _findings(text, combine(tests), exit_code)
    if tests or findings or printed:
        return combine([*tests, *(found.report() for found in findings)])
    if counts := unknown.read(text, exit_code):
        return replace(counts, partial=True) if cut else counts
    problems = unknown.diagnose(text, exit_code) if exit_code != 0 else None
    return problems.report() if problems else None


def feedback(report: Report | None, output: str, limit: int = 2000) -> str:
    """What failed, in at most `limit` characters. The same failure gives the same text."""
    problems: list[str] = []
    if report and report.problems:
        text = _plain(output)
        tests = report if report.passed or report.failed else None
        findings = _findings(text, tests, 1) or [*filter(None, [unknown.diagnose(text, 1)])]
        problems = digest(findings) if findings else []
    return describe(report, problems, output, limit)


def _plain(output: str) -> str:
    """The output without terminal codes, and with what the tests printed set apart."""
    if (excess := len(output) - _LONGEST_OUTPUT) > 0:
        half = _LONGEST_OUTPUT // 2
        output = f"{output[:half]}\n[... {excess:,} characters cut ...]\n{output[-half:]}"
    text = strip_terminal_codes(output)
    for runner in RUNNERS:
        if runner.strip_captured:
            text = runner.strip_captured(text)
    return text


def _drop_summary(printed: list[tuple[Runner, Report]], written: Report) -> None:
    """A run that wrote a file is counted from it, and not again from its summary.

    When a command has several such runs, each replaces the file of the one before.
    """
    candidates = [
        (report.passed == written.passed, bool(runner.read_failure), index)
        for index, (runner, report) in enumerate(printed)
        if runner.read_failure or (runner.junit_options and report.passed == written.passed)
    ]
    if candidates:
        del printed[max(candidates)[-1]]


def _findings(text: str, tests: Report | None, exit_code: int | None) -> list[Findings]:
    found = [result for r in RUNNERS if r.diagnose and (result := r.diagnose(text))]
    if exit_code == 0:  # they failed nothing, unless a pipe in a script hid a build that stopped
        return [f for f in found if not tests and f.broken and (f.total or f.certain)]
    # Where tests may be why the command failed, lines that look like errors may be their output.
    doubtful = tests is not None and (tests.failed > 0 or exit_code is None)
    return [result for result in found if result.total or result.certain or not doubtful]


def _read_failure(test: str, text: str, message: str) -> Failure:
    found = (runner.read_failure(test, text) for runner in RUNNERS if runner.read_failure)
    return next(filter(None, found), None) or from_traceback(test, text, message)


def _words(fields: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for field in fields for word in field.split()))
