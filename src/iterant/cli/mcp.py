"""The command that offers the strategies to an MCP client."""

import sys
from typing import Any

import click

from iterant.cli import flags
from iterant.cli.terminal import printable
from iterant.errors import UsageError

ALLOWANCES = [
    flags.switch("--allow-commands", help="Let callers give shell commands as checks."),
    flags.repeated("--allow-dir", meta="DIR", help="Let callers name a workspace in this folder."),
]


@click.command()
@flags.takes(ALLOWANCES, flags.ITERATE, flags.GOAL, flags.EXPLORE, flags.RUN)
def mcp(allow_commands: bool | None, allow_dir: tuple[str, ...], **options: Any) -> None:
    """Offer iterate, goal, explore and check as MCP tools.

    An MCP client starts this command, and speaks to it on standard input and output. The options
    apply to every call. A caller can add criteria and lower limits, and gets no shell command or
    folder unless you allow it here.
    """
    import asyncio
    from importlib.util import find_spec
    from pathlib import Path

    if not find_spec("mcp"):
        raise UsageError("This command needs an extra; run pip install 'iterant[mcp]'.")
    from iterant.fronts.mcp.policy import McpPolicy

    given = {name: value for name, value in options.items() if value not in (None, ())}
    policy = McpPolicy(given, Path.cwd(), commands=bool(allow_commands), folders=allow_dir)

    def announce() -> None:
        folder = policy.own["iterate"].get("dir")
        where = f"the workspace {folder}" if folder else "no workspace of its own (see --dir)"
        sentence = f"Serving MCP on standard input and output, with {where}."
        print(printable(sentence), file=sys.stderr, flush=True)

    from iterant.fronts.mcp.server import serve

    asyncio.run(serve(policy, announce))


COMMANDS = (mcp,)
