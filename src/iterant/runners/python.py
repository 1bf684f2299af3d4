"""What every run of Python's tests has in common, whichever runner it uses."""

import fnmatch
import itertools
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from iterant.runners.base import Runner, project_text

# pytest's settings are here since any Python program may start it.
RUNNER = Runner(
    "python pytest py.test unittest tox nox coverage uv poetry pdm hatch pipenv",
    "pyproject.toml setup.cfg tox.ini tox.toml noxfile.py .coveragerc uv.toml hatch.toml "
    ".python-version *.pth",
    nested_settings="conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml sitecustomize.* "
    "sitecustomize/ usercustomize.* usercustomize/ **/*.dist-info/ **/*.egg-info/entry_points.txt",
    tests="test.py tests.py conftest.py",
)

# Modules that a Python test run imports, and that a file of the same name would replace.
RUNNER_MODULES = frozenset(
    "pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli colorama unittest "  # noqa: SIM905
    "doctest coverage xdist execnet hypothesis anyio typing_extensions pytest_asyncio pytest_cov "
    "pytest_mock pytest_timeout pytest_django".split()
)

_NOT_SEARCHED = (
    *("__pycache__", "__pypackages__", "site-packages", "node_modules", "bower_components"),
    *("build", "dist"),
)
_MAX_FOLDERS = 2000
_MAX_TESTS = 50


def find_tests(root: Path) -> list[Path]:
    """The first few test files, which are enough to tell how the project is tested."""
    return list(itertools.islice(_test_files(root), _MAX_TESTS))


def is_django(root: Path) -> bool:
    return "django" in project_text(root / "manage.py")


def find_interpreter(root: Path) -> tuple[str, str | None]:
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


def _test_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in itertools.islice(os.walk(root), _MAX_FOLDERS):
        folders[:] = sorted(
            name for name in folders if name not in _NOT_SEARCHED and not name.startswith(".")
        )
        for pattern in ("test_*.py", "*_test.py", "tests.py", "test.py"):
            yield from (Path(folder, name) for name in sorted(fnmatch.filter(files, pattern)))
