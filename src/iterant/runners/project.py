"""A project's own checks by kind: which command runs each, and which kinds a command runs."""

import os
import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from iterant.runners import find_test_command, trace_commands
from iterant.runners.base import project_text
from iterant.runners.commands import make_command, npm_command
from iterant.runners.python import find_interpreter


class _Tool(NamedTuple):
    files: str  # patterns, of which one in the root shows that the project uses it
    command: str
    setting: str = ""  # what that file must hold, as a regular expression


class _Kind(NamedTuple):
    calls: str  # a regular expression for the calls that are a check of this kind
    recipes: str = ""  # the Makefile targets and package.json scripts that usually run it
    tools: tuple[_Tool, ...] = ()  # for a project that declares no recipe; the first found wins


_NPX = "npx --no-install --offline"  # or it would ask the registry about a tool that is missing
_PYTHON_SETTINGS = "pyproject.toml setup.cfg tox.ini"
_TSC = (
    # With references, the root file often lists no sources, and plain `tsc` would check nothing.
    _Tool("tsconfig.json", f"{_NPX} tsc --build", r'"references"\s*:'),
    _Tool("tsconfig.json", f"{_NPX} tsc --noEmit"),
)
# Without -o, a project that is one program would get its binary written beside the source.
_GO_BUILD = _Tool("go.mod", "go build -o /dev/null ./...")
_COMPILERS = (
    _GO_BUILD,
    _Tool("gradlew", "./gradlew classes"),
    _Tool("mvnw", "./mvnw compile"),
    _Tool("pom.xml", "mvn compile"),
    _Tool("build.gradle*", "gradle classes"),
    _Tool("*.sln *.csproj", "dotnet build"),
    _Tool("Package.swift", "swift build"),
)
_KINDS = {
    "tests": _Kind(
        r"(?:pytest|py\.test|unittest|jest|vitest|mocha|ava|rspec|phpunit|ctest|bats|tox)\b"
        r"|(?:go|cargo|deno|bun|dotnet|mix|swift|flutter|dart|mvnw?|gradlew?) (?:\S+ )*?"
        r"(?:test|nextest)\b|(?:node|tsx) .*--test\b"
        r"|(?:(?:node|python|bash|sh) (?:\S*/)?)?(?:run[_-]?)?tests?\.\w+$"
    ),
    "typecheck": _Kind(
        r"(?:tsc|vue-tsc|svelte-check|mypy|pyright|basedpyright)\b|(?:ty|deno|flow) check"
        r"|cargo (?:check|build|clippy|test)|go (?:build|vet)",
        "typecheck type-check type:check check-types check:types typechecks tsc mypy pyright",
        (
            *_TSC,
            _Tool("Cargo.toml", "cargo check --all-targets"),
            *_COMPILERS,
            _Tool(
                f"mypy.ini .mypy.ini {_PYTHON_SETTINGS}",
                "mypy",
                r"^\[(tool\.)?mypy\]((?!^\[)[\s\S])*^(files|packages|modules)\s*=",
            ),
            _Tool(f"mypy.ini .mypy.ini {_PYTHON_SETTINGS}", "mypy .", r"^\[+(tool\.)?mypy\b"),
            _Tool("pyrightconfig.json", "pyright"),
            _Tool("pyproject.toml", "pyright", r"^\[tool\.pyright\b"),
        ),
    ),
    "lint": _Kind(
        r"(?:eslint|oxlint|flake8|pylint|golangci-lint|staticcheck|rubocop|shellcheck)\b"
        r"|(?:ruff|biome) (?:check|ci)|(?:biome|deno|next) lint|cargo clippy|go vet",
        "lint lint:check lint-check",
        (
            _Tool("eslint.config.* .eslintrc*", f"{_NPX} eslint ."),
            _Tool("biome.json*", f"{_NPX} biome lint ."),
            _Tool("deno.json*", "deno lint"),
            # Most of what clippy finds is a warning, with which it exits 0.
            _Tool("Cargo.toml", "cargo clippy --all-targets -- -D warnings"),
            _Tool(".golangci.*", "golangci-lint run"),
            _Tool("go.mod", "go vet ./..."),
            # With `fix = true` in its settings, ruff would edit the files and then pass.
            _Tool("ruff.toml .ruff.toml", "ruff check --no-fix ."),
            _Tool("pyproject.toml", "ruff check --no-fix .", r"^\[tool\.ruff\b"),
            _Tool(f".flake8 {_PYTHON_SETTINGS}", "flake8", r"^\[flake8\]"),
            _Tool(".rubocop.yml", "bundle exec rubocop"),
        ),
    ),
    "build": _Kind(
        r"(?:go|cargo|dotnet|swift|vite|next|gradlew?) build|mvnw? (?:\S+ )*?(?:package|compile)"
        r"|cmake --build|tsc\b(?!.*--noEmit)",
        "build compile",
        (
            _Tool("Cargo.toml", "cargo build"),
            *_COMPILERS,
            _Tool("mix.exs", "mix compile"),
            *_TSC,
            # In other projects `all` is as likely to format, lint or deploy.
            _Tool("GNUmakefile makefile Makefile", "make", r"\$[({](CC|CXX)[)}]|\b(g?cc|clang) -"),
        ),
    ),
}
_SOME_TESTS = re.compile(r" (?:-k|-t|-m|-run|--grep|--filter)\b|::| [^\s*-][^\s*]*\.[a-z]{2,3}\b")
_CANNOT_FAIL = re.compile(r"\|\| *(?:true|:|exit 0)|; *true\s*$")
_DOES_NOTHING = ("echo", "printf", "true", ":", "exit")


def find_command(root: Path, kind: str) -> str | None:
    """What the project declares comes first, and then what its tools' settings say."""
    if kind == "tests":
        return find_test_command(root)
    for name in _KINDS[kind].recipes.split():
        for command in filter(None, (make_command(root, name), npm_command(root, name))):
            if not _is_placeholder(command, root):
                return command
    for tool in _KINDS[kind].tools:
        files = (path for pattern in tool.files.split() for path in root.glob(pattern))
        if any(re.search(tool.setting, project_text(path), re.M) for path in files):
            return _in_virtualenv(tool.command, root)
    return None


def kinds_of(
    check: str, files: Collection[str] = (), read: Callable[[str], str] = lambda path: ""
) -> set[str]:
    """Which of "tests", "typecheck", "lint" and "build" it runs for the whole project."""
    trace = trace_commands([check], files, read)
    if any(map(_CANNOT_FAIL.search, trace.texts[:1])):
        return set()
    calls = [" ".join(call) for call in trace.calls]
    return {
        name
        for name, kind in _KINDS.items()
        for call in calls
        if (found := re.match(kind.calls, call))
        if not (name == "tests" and _SOME_TESTS.search(call, found.end()))
    }


def _is_placeholder(recipe: str, root: Path) -> bool:
    """As in `"lint": "echo no linter yet"`, which would verify anything."""
    trace = trace_commands([recipe], os.listdir(root), lambda path: project_text(root / path))
    return len(trace.calls) > 1 and all(call[0] in _DOES_NOTHING for call in trace.calls[1:])


def _in_virtualenv(command: str, root: Path) -> str:
    python = Path(shlex.split(find_interpreter(root)[0])[0])
    program, space, arguments = command.partition(" ")
    if python.parent.name and (root / python.with_name(program)).exists():
        return shlex.quote(python.with_name(program).as_posix()) + space + arguments
    return command
