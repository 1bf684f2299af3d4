"""What is known of test runners and linters: which files are tests, and which steer the tool."""

import re
import sys
from collections.abc import Collection
from typing import NamedTuple

ITERANT_CONFIG = ["/iterant.yml", "/iterant.yaml", "/agentup.yml", "/agentup.yaml"]

TESTS = (  # noqa: SIM905
    "tests/ test/ testing/ __tests__/ __snapshots__/ __mocks__/ __fixtures__/ testdata/ test_data/ "
    "test-data/ /fixtures/ /e2e/ test_*.* test-*.sh *_test.* *_tests.* test.py tests.py test.js "
    "test.mjs conftest.py *.test.* *.spec.* *_spec.rb spec_helper.rb **/spec/support/ "
    "**/spec/fixtures/ *Test.java *Tests.java *Test.kt *Tests.cs *Test.php *.bats *.golden *.snap "
    "*.feature !**/src/**/testing/"
).split()

EXPECTED_OUTPUT = re.compile(
    r"(?:^|[/_.-])(?:expected|golden|fixtures?)(?:[_.-][^/]*)?\.(?:txt|out|jsonl?|[ct]sv|ya?ml|xml)$"
    r"|(?:^|/)(?:expected|golden)/|\.expected$|(?:^|/)cases\.(?:txt|jsonl?|[ct]sv|ya?ml)$"
)

# Modules that a Python test run imports, and that a file of the same name would replace.
PYTHON_RUNNER = frozenset(
    "pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli colorama unittest "  # noqa: SIM905
    "doctest coverage xdist execnet hypothesis anyio typing_extensions pytest_asyncio pytest_cov "
    "pytest_mock pytest_timeout pytest_django".split()
)
PYTHON_IMPORTS = PYTHON_RUNNER | sys.stdlib_module_names


class Runner(NamedTuple):
    programs: str
    settings: str  # read from the folder that the tool runs in, or from one above a test
    anywhere: str = ""  # read from whichever folder they are put in


_PYTHON = Runner(
    "python pytest py.test unittest tox nox coverage uv poetry pdm hatch pipenv",
    "pyproject.toml setup.cfg tox.ini tox.toml noxfile.py .coveragerc uv.toml hatch.toml "
    ".python-version *.pth",
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml sitecustomize.* "
    "sitecustomize/ usercustomize.* usercustomize/ **/*.dist-info/ **/*.egg-info/entry_points.txt",
)
_RUNNERS = (
    _PYTHON,
    Runner("make gmake", "GNUmakefile makefile Makefile"),
    Runner("just", "justfile Justfile .justfile"),
    Runner("task", "Taskfile.y*ml"),
    Runner("ruff", "", "ruff.toml .ruff.toml pyproject.toml .ignore .gitignore"),
    Runner("mypy", "mypy.ini .mypy.ini pyproject.toml setup.cfg"),
    Runner("pyright basedpyright ty", "pyrightconfig.json ty.toml pyproject.toml"),
    Runner(
        "flake8 pylint black isort pycodestyle bandit",
        ".flake8 pylintrc .pylintrc .isort.cfg .bandit setup.cfg tox.ini pyproject.toml",
    ),
    Runner("pre-commit", ".pre-commit-config.yaml"),
    Runner("shellcheck", "", ".shellcheckrc"),
    Runner(
        "node npm npx pnpm yarn bun bunx jest vitest mocha ava tsx ts-node playwright",
        "package.json .npmrc .yarnrc* .pnpmfile.cjs pnpm-workspace.yaml bunfig.toml .mocharc* "
        "jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* "
        "vite.config.* ava.config.* playwright.config.* babel.config.* .babelrc* .nycrc* .c8rc* "
        "tsconfig*.json",
    ),
    Runner("tsc", "tsconfig*.json jsconfig.json"),
    Runner("deno", "deno.json deno.jsonc"),
    Runner("eslint", "package.json", "eslint.config.* .eslintrc* .eslintignore"),
    Runner("prettier biome", "", ".prettierrc* prettier.config.* .prettierignore biome.json*"),
    Runner("go golangci-lint", "go.mod go.work .golangci.*"),
    Runner(
        "cargo",
        "Cargo.toml build.rs .cargo/ rust-toolchain* clippy.toml .clippy.toml rustfmt.toml "
        ".rustfmt.toml .config/nextest.toml",
    ),
    Runner("mvn mvnw gradle gradlew", "pom.xml .mvn/ *.gradle *.gradle.kts gradle.properties"),
    Runner("rspec rake rubocop bundle", ".rspec Rakefile Gemfile .rubocop.yml"),
    Runner("phpunit composer", "phpunit.xml* composer.json"),
    Runner("ctest", "CMakeLists.txt CTestCustom.cmake"),
)
PROGRAMS = frozenset(name for runner in _RUNNERS for name in runner.programs.split())


def steering_files(programs: Collection[str]) -> tuple[list[str], list[str]]:
    """The patterns of these programs' settings: those read from some folders, and from any."""
    used = [runner for runner in _RUNNERS if set(runner.programs.split()) & set(programs)]
    return (
        list(dict.fromkeys(name for runner in used for name in runner.settings.split())),
        list(dict.fromkeys(name for runner in used for name in runner.anywhere.split())),
    )


def runs_python(programs: Collection[str]) -> bool:
    return bool(set(_PYTHON.programs.split()) & set(programs))
