"""Finding the command that runs a project's own tests."""

import fnmatch
import itertools
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from iterant.workspace.ignore import CACHES, DEPENDENCIES

_BY_MARKER = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "build.gradle*": "gradle test",
    "mix.exs": "mix test",
    "Package.swift": "swift test",
    "*.sln": "dotnet test",
    "*.csproj": "dotnet test",
    "deno.json*": "deno test",
    ".rspec": "bundle exec rspec",
    "phpunit.xml*": "vendor/bin/phpunit",
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock*": "bun run"}
_MAX_FOLDERS = 2000


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""


def _make(root: Path) -> str | None:
    texts = (_text(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    rules = re.findall(r"(?m)^([\w -]+)::?(?![:=])", next(filter(None, texts), ""))
    targets = " ".join(rules).split()
    return next((f"make {name}" for name in ("test", "tests", "check") if name in targets), None)


def _node(root: Path) -> str | None:
    try:
        script = json.loads(_text(root / "package.json"))["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return None
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    return (
        next((tool for lock, tool in _NODE_LOCKS.items() if any(root.glob(lock))), "npm") + " test"
    )


def _python_tests(root: Path) -> Iterator[Path]:
    for folder, folders, files in itertools.islice(os.walk(root), _MAX_FOLDERS):
        folders[:] = sorted(
            name
            for name in folders
            if name not in (*CACHES, *DEPENDENCIES, "build", "dist", "site-packages")
            and not name.startswith(".")
        )
        for pattern in ("test_*.py", "*_test.py", "tests.py", "test.py"):
            yield from (Path(folder, name) for name in sorted(fnmatch.filter(files, pattern)))


def _interpreter(root: Path) -> tuple[str, str | None]:
    """The project's Python, and its pytest if it has one."""
    for config in sorted(root.glob("*/pyvenv.cfg")):
        for place in ("bin/python", "Scripts/python.exe"):
            if (config.parent / place).exists():
                python = shlex.quote(f"{config.parent.name}/{place}")
                has_pytest = any(config.parent.glob("[lL]ib/**/site-packages/pytest"))
                return python, f"{python} -m pytest" if has_pytest else None
    python = "python" if shutil.which("python") else "python3"
    if pytest := shutil.which("pytest"):
        # `python -m` also puts the project on the import path, which a flat layout relies on.
        together = Path(pytest).parent == Path(shutil.which(python) or "").parent
        return python, f"{python} -m pytest" if together else "pytest"
    return python, f"{shlex.quote(sys.executable)} -m pytest" if find_spec("pytest") else None


def _python(root: Path) -> str | None:
    tests = list(itertools.islice(_python_tests(root), 50))
    settings = "".join(_text(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    configured = re.search(r"(?m)^\[(tool[.:])?pytest", settings) or any(root.glob("pytest.[it]*"))
    if not tests and not configured:
        return None
    python, pytest = _interpreter(root)
    if not configured and "django" in _text(root / "manage.py"):
        return f"{python} manage.py test"
    pytest_finds_them = any("_" in test.name for test in tests)
    if configured or not all("unittest" in _text(test) for test in tests):
        named = [] if configured or pytest_finds_them else [str(tests[0].relative_to(root))]
        return " ".join([pytest or f"{python} -m pytest", "-q", *map(shlex.quote, named)])
    if pytest and pytest_finds_them:
        return f"{pytest} -q"
    folder = tests[0].parent
    pattern = "" if tests[0].name.startswith("test") else " -p '*_test.py'"
    if folder == root or (folder / "__init__.py").exists():
        return f"{python} -m unittest discover{pattern}"
    return f"{python} -m unittest discover -s {shlex.quote(str(folder.relative_to(root)))}{pattern}"


def find_test_command(root: Path) -> str | None:
    """What the project itself declares comes first; then what its files suggest."""
    marked = (command for marker, command in _BY_MARKER.items() if any(root.glob(marker)))
    return _make(root) or _node(root) or next(marked, None) or _python(root)
