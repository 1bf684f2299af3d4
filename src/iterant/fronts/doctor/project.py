"""What iterant finds in the folder that it is run from."""

import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from iterant import extras
from iterant.config import load_config
from iterant.errors import UsageError
from iterant.fronts.doctor.finding import Finding
from iterant.runners import find_test_command
from iterant.runners.python import find_interpreter

if TYPE_CHECKING:
    from iterant.config.file import Config


def read_config(folder: Path) -> tuple["Config | None", list[Finding]]:
    """A project needs no config, so one that has none gets no finding."""
    try:
        config = load_config(None, folder)
    except UsageError as error:
        return None, [Finding("config", "problem", str(error), "Correct the file.")]
    if config is None:
        return None, []
    name, servers = config.path.name, config.settings.mcp.servers
    if any(server.enabled for server in servers) and not extras.is_installed("mcp"):
        remedy = f"Run: {extras.install_command('mcp')}"
        said = f"{name} names MCP servers, which need the mcp extra"
        return config, [Finding("config", "missing", said, remedy)]
    if config.warnings:
        said = f"{name}, with warnings"
        return config, [Finding("config", "ok", said, "To read them, run: iterant validate")]
    return config, [Finding("config", "ok", name)]


def tests(folder: Path) -> Finding:
    """The command that "tests pass" stands for."""
    command = find_test_command(folder)
    if command is None:
        remedy = "Run this in your project's folder, or give a run its command with --check."
        return Finding("tests", "missing", f"no test command is found in {folder}", remedy)
    words = shlex.split(command)
    if not shutil.which(folder / words[0] if "/" in words[0] else words[0]):
        remedy = f"Install {words[0]}, or give a run another command with --check."
        return Finding("tests", "missing", f"`{command}`, but {words[0]} cannot be run", remedy)
    if words[1:3] == ["-m", "pytest"] and not find_interpreter(folder)[1]:
        remedy = f"Activate the project's environment, or run: {shlex.quote(words[0])} -m pip"
        said = f"`{command}`, but pytest is not found"
        return Finding("tests", "missing", said, f"{remedy} install pytest")
    return Finding("tests", "ok", f"`{command}` (not run)")
