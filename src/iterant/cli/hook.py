"""The `hook` commands. `stop` runs after each of an agent's answers, so it starts with little."""

import sys
from pathlib import Path
from typing import Any

import click

from iterant.cli import flags
from iterant.fronts.hook import REFUSED

AGENT = click.argument(
    "agent", type=click.Choice(["claude", "codex", "gemini", "cursor"], case_sensitive=False)
)


@click.group()
def hook() -> None:
    """Hold the coding agent that you have open to the checks.

    \b
    Examples:
      iterant hook install claude
      iterant hook start "fix the date parser" --check "pytest -q"
    """


@hook.command()
@AGENT
def install(agent: str) -> None:
    """Add the Stop hook and the /iterate skill to the agent's settings in this folder.

    \b
    Example:
      iterant hook install claude
    """
    from iterant.cli.terminal import one_line
    from iterant.fronts.hook.install import install

    print("\n".join(map(one_line, install(agent, Path.cwd()))))


@hook.command()
@AGENT
def uninstall(agent: str) -> None:
    """Take the hook and the skill out again.

    \b
    Example:
      iterant hook uninstall claude
    """
    from iterant.cli.terminal import one_line
    from iterant.fronts.hook import runs
    from iterant.fronts.hook.install import uninstall

    runs.require_no_run(runs.holding(Path.cwd()))
    print("\n".join(map(one_line, uninstall(agent, Path.cwd()))))


@flags.run_command("iterate", refuses=[*REFUSED, "branch"])
@click.argument("line", metavar='"TASK | CRITERIA | max:N"')
def start(line: str, **options: Any) -> int:
    """Start a run whose worker is the open agent.

    It measures the start, and prints what the agent needs to know. Options that steer or meter a
    worker of iterant's own, such as --agent and --max-cost, are refused.

    \b
    Example:
      iterant hook start "fix the date parser" --check "pytest -q"
    """
    from iterant.cli import hook_turns

    return hook_turns.start(line, options)


@hook.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def stop() -> None:
    """Check the work, when the agent's Stop hook calls with its JSON on standard input.

    It prints the hook's reply and exits 0, whatever goes wrong.
    """
    import json

    from iterant.fronts.hook import markers, protocol

    call, reply, under_way = None, protocol.Reply(), False
    try:
        raw = b"{}" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        found = [] if protocol.is_driven() else markers.read_all()
        under_way = any(marker.overlaps(Path.cwd()) for marker in found)
        call = protocol.read_call(raw)
        if found := [marker for marker in found if marker.concerns(call)]:
            from iterant.cli import hook_turns

            under_way = True
            reply = hook_turns.answer(call, found)
    except Exception as error:
        reply = protocol.unchecked(error) if under_way else reply
    print(json.dumps(reply.document(call)))


hook.add_command(start)
COMMANDS = (hook,)
