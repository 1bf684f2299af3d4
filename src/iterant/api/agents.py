"""What must be true of an `--agent` before its run begins."""

import os
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from iterant.agents import agent_for
from iterant.checks.criteria import names_command, read_words
from iterant.errors import UsageError
from iterant.registry import worker_kind


def require_installed(written: str | None, folder: str | None) -> None:
    """Only of a known agent: in any other command, the shell alone can tell what is run."""
    if not written or not agent_for(written):
        return
    from iterant.runners.shell import Script

    command = Script(written).simple_commands[0]
    word = os.path.expanduser(os.path.expandvars(command.words[0].text))
    if "$" in word or "PATH=" in command.text:
        return
    program = " ".join(shlex.split(word))
    if not shutil.which(os.path.join(folder or ".", program) if "/" in program else program):
        raise UsageError(f"The agent {program} was not found; install it, or put it on the PATH.")


def require_reported(
    written: str | None, *, tokens: bool, cost: bool, flags: tuple[str, str]
) -> None:
    """Refuse a limit on what the worker does not report. `flags` are those for tokens and cost."""
    if not (tokens or cost) or worker_kind(written).reports_usage:
        return
    agent = agent_for(written or "")
    if not agent or not agent.reports_usage(written or ""):
        raise UsageError(
            f"{flags[cost]} cannot see what this --agent command spends; limit it with --max.",
            plain="What this agent spends cannot be seen; limit its iterations instead.",
        )
    if cost and not agent.reports_cost:
        raise UsageError(
            f"{flags[1]} cannot see what {agent.name} spends: it reports only tokens, and their "
            f"price is not known beforehand; use {flags[0]} instead."
        )


def checks_in(options: Mapping[str, Any]) -> tuple[str, ...]:
    """The commands that these options spell out as checks that the worker is shown."""
    spelt = [
        read_words(words, allow_commands=True, folder=None).spec["command"]
        for words in options.get("criteria", ())
        if names_command(words)
    ]
    measures = filter(None, map(options.get, ("minimize", "maximize")))
    return (*options.get("checks", ()), *options.get("final_check", ()), *spelt, *measures)
