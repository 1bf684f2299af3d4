"""The programs, the sandbox and the folders that runs rely on."""

import os
import platform
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from iterant import extras, paths
from iterant.errors import UsageError
from iterant.fronts.doctor.finding import Finding

_LINUX_INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
_WSL = "Install WSL, and iterant inside it: wsl --install"


def linux_install(package: str, **other_names: str) -> str:
    """`other_names` are the package's names under other package managers."""
    manager = next(filter(shutil.which, _LINUX_INSTALLERS), None)
    if manager is None:
        return f"Install {package} with the system's package manager."
    sudo = "sudo " * (os.geteuid() != 0)
    return f"Run: {sudo}{_LINUX_INSTALLERS[manager]} {other_names.get(manager, package)}"


def installation() -> Finding:
    python = f"Python {platform.python_version()}"
    said = f"{metadata.version('iterant')} on {python}, installed with {extras.installer()}"
    return Finding("iterant", "ok", said)


def git() -> Finding:
    try:
        said = subprocess.check_output(
            ["git", "--version"], stderr=subprocess.DEVNULL, text=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.SubprocessError) as error:
        remedy = {
            "darwin": "Run: xcode-select --install",
            "win32": "Run: winget install --id Git.Git",
        }.get(sys.platform) or linux_install("git")
        fault = "not on the PATH" if isinstance(error, FileNotFoundError) else "does not run"
        return Finding("git", "problem", f"{fault}; work on files needs it for snapshots", remedy)
    return Finding("git", "ok", said.strip().removeprefix("git version "))


def sandbox() -> Finding:
    if sys.platform == "win32":
        return Finding("sandbox", "problem", "checks and work on files need a POSIX system", _WSL)
    from iterant.sandbox import sandbox_kind
    from iterant.sandbox.advice import how_to_get_a_sandbox

    try:
        kind = sandbox_kind()
    except UsageError as error:
        return Finding("sandbox", "problem", str(error))
    if kind == "bubblewrap":
        return Finding("sandbox", "ok", kind)
    advice = how_to_get_a_sandbox()
    remedy = f"{advice[0].upper()}{advice[1:]}."
    is_chosen = os.environ.get("ITERANT_SANDBOX", "").strip()
    if sys.platform == "linux" and not is_chosen and not shutil.which("bwrap"):
        remedy = linux_install("bubblewrap")
    if kind:
        return Finding("sandbox", "ok", "Landlock; bubblewrap would stop more", remedy)
    effect = "a model's commands need your consent each time, or --no-sandbox; --agent works"
    return Finding("sandbox", "missing", f"none, so {effect}", remedy)


def store() -> Finding:
    """A URL is not shown, since it may hold a password."""
    from iterant.store.opening import locate

    try:
        place = locate(None)
    except UsageError as error:
        return Finding("store", "problem", str(error), "Correct ITERANT_STORE.")
    if place == ":memory:":
        return Finding("store", "missing", "in memory, so no run is kept", "Unset ITERANT_STORE.")
    if isinstance(place, str) and not extras.is_installed("postgres"):
        remedy = f"Run: {extras.install_command('postgres')}"
        return Finding("store", "problem", "PostgreSQL needs the postgres extra", remedy)
    path = place if isinstance(place, Path) else paths.home()
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    is_in_the_way = not nearest.is_dir() and (nearest != path or path == paths.home())
    if is_in_the_way or not os.access(nearest, os.W_OK):
        variable = "ITERANT_HOME" if path == paths.home() else "ITERANT_STORE"
        remedy = f"Name a folder that you can write to in {variable}."
        return Finding("store", "problem", f"{path} cannot be written", remedy)
    return Finding("store", "ok", str(path) if path is place else "PostgreSQL (not contacted)")


def other_extras() -> Finding:
    """The embedded model has a finding of its own."""
    names = [name for name in extras.EXTRAS if name != "local"]
    absent = [name for name in names if not extras.is_installed(name)]
    if not absent:
        return Finding("extras", "ok", ", ".join(names))
    said = ", ".join(f"{name} ({extras.EXTRAS[name].purpose})" for name in absent)
    remedy = f"To add one, such as {absent[0]}, run: {extras.install_command(absent[0])}"
    return Finding("extras", "missing", said, remedy)
