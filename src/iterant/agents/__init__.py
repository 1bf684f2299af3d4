"""The coding agents that iterant knows. Nothing here starts a process."""

import pkgutil
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iterant.agents.base import Agent

NAMES = ("claude", "codex", "gemini", "opencode", "aider")


def pattern_for(name: str) -> str:
    """Of a command that starts with this program or a path to it, after any `NAME=value`."""
    piece = r"""(?:[^\s"'`\\;&|<>()#]|\\.|"[^"`]*"|'[^']*')"""
    program = rf"""(?:(?!\w+=){piece}*/)?{name}|"[^"]*/{name}"|'[^']*/{name}'"""
    return rf"\s*(?:[A-Za-z_]\w*={piece}* +)*(?:{program})(?:[ \t\n;&|<>].*)?"


def agent_for(written: str) -> "Agent | None":
    """The known agent that this value of `--agent` starts, if there is one."""
    for name in NAMES:
        if re.fullmatch(pattern_for(name), written, re.DOTALL):
            agent: Agent = pkgutil.resolve_name(f"{__name__}.{name}:{name.title()}")()
            return agent
    return None
