"""Test runners and linters: finding a project's tests, what to protect, and reading the results.

To add one, add a row to `RUNNERS`. One that needs code gets a file, as `pytest.py` does.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from iterant.runners import commands, pytest, python, unittest
from iterant.runners.base import Runner
from iterant.runners.commands import Trace
from iterant.runners.failures import failing_lines, feedback, from_traceback, strip_terminal_codes
from iterant.runners.junit import named_files, read_junit
from iterant.runners.report import Failure, Report, combine, missing_tests

__all__ = [
    "RUNNERS",
    "Failure",
    "Report",
    "Runner",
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
        junit_options="--test-reporter-destination --outputFile --outputFile.junit "
        "JEST_JUNIT_OUTPUT_FILE MOCHA_FILE mochaFile",
    ),
    Runner(
        "cargo",
        "Cargo.toml build.rs .cargo/ rust-toolchain* clippy.toml .clippy.toml rustfmt.toml "
        ".rustfmt.toml .config/nextest.toml",
        markers={"Cargo.toml": "cargo test"},
    ),
    Runner(
        "go golangci-lint",
        "go.mod go.work .golangci.*",
        markers={"go.mod": "go test ./..."},
        junit_options="--junitfile",
    ),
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
    Runner("ruff", nested_settings="ruff.toml .ruff.toml pyproject.toml .ignore .gitignore"),
    Runner("mypy", "mypy.ini .mypy.ini pyproject.toml setup.cfg"),
    Runner("pyright basedpyright ty", "pyrightconfig.json ty.toml pyproject.toml"),
    Runner(
        "flake8 pylint black isort pycodestyle bandit",
        ".flake8 pylintrc .pylintrc .isort.cfg .bandit setup.cfg tox.ini pyproject.toml",
    ),
    Runner("pre-commit", ".pre-commit-config.yaml"),
    Runner("shellcheck", nested_settings=".shellcheckrc"),
    Runner("tsc", "tsconfig*.json jsconfig.json"),
    Runner("eslint", "package.json", nested_settings="eslint.config.* .eslintrc* .eslintignore"),
    Runner(
        "prettier biome",
        nested_settings=".prettierrc* prettier.config.* .prettierignore biome.json*",
    ),
    # What many tools have in common.
    Runner(
        tests="tests/ test/ testing/ testdata/ test_data/ test-data/ /fixtures/ /e2e/ test_*.* "
        "test-*.sh *_test.* *_tests.* *.test.* *.spec.* *.bats *.golden *.feature "
        "!**/src/**/testing/",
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


def read_report(output: str, junit: Sequence[str] = ()) -> Report | None:
    """What the tests did, or None if there is no sign of a test run. `junit` holds XML texts."""
    text = strip_terminal_codes(output)
    for runner in RUNNERS:
        if runner.strip_captured:
            text = runner.strip_captured(text)
    written = [report for xml in junit if (report := read_junit(xml, _read_failure))]
    printed: list[Report] = []
    others: list[Report] = []
    for runner in RUNNERS:
        if runner.read:
            writes_junit = runner.junit_options or runner.request
            (printed if writes_junit else others).extend(runner.read(text))
    # A run that wrote a file is counted from it, and not again from its summary. When a command
    # has several such runs, each replaces the file of the one before.
    earlier = printed[: -len(written)] if written else printed
    return combine([*earlier, *written, *others])


def _read_failure(test: str, text: str, message: str) -> Failure:
    found = (runner.read_failure(test, text) for runner in RUNNERS if runner.read_failure)
    return next(filter(None, found), None) or from_traceback(test, text, message)


def _words(fields: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for field in fields for word in field.split()))
