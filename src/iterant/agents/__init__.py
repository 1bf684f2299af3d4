"""The coding agents that iterant knows. Nothing here starts a process."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iterant.agents.base import Agent

NAMES = ("claude", "codex", "gemini", "opencode", "aider")


def agent_for(written: str) -> "Agent | None":
    """The known agent that this value of `--agent` starts with, by name or by path."""
    name = written
    if written not in NAMES and any(known in written for known in NAMES):
        from iterant.runners.shell import Script

        # Flags cannot safely be added to a command that is not understood.
        script = Script(written)
        for first in script.simple_commands[:1] if script.is_understood else ():
            name = first.program if written.lstrip().startswith(first.text) else ""
    if name not in NAMES:
        return None
    agent: Agent = pkgutil.resolve_name(f"{__name__}.{name}:{name.title()}")()
    return agent
