"""The `doctor` command."""

from pathlib import Path

import click

from iterant.cli import flags
from iterant.cli.stored import print_json
from iterant.cli.terminal import one_line, printable

_COLOURS = {"ok": "green", "missing": "yellow", "problem": "red"}


@click.command()
@flags.takes(flags.JSON)
def doctor(as_json: bool) -> int:
    """Say what is found and what is missing here, with remedies.

    It looks for git, a sandbox, keys, coding agents, a model and this folder's test command. It
    shows keys by name only, downloads nothing, calls no provider and starts no agent. Runs can do
    without what is `missing`; a `problem` stops them, and makes this command exit 1.

    \b
    Example:
      iterant doctor
    """
    import shutil
    import textwrap
    from dataclasses import asdict

    from iterant.fronts.doctor import examine

    findings = examine(Path.cwd())
    problems = [each.name for each in findings if each.status == "problem"]
    if as_json:
        print_json({"ok": not problems, "findings": [*map(asdict, findings)]})
        return int(bool(problems))
    widest = max(len(each.name) for each in findings)
    indent = " " * (widest + 11)
    width = max(shutil.get_terminal_size((100, 0)).columns - len(indent), 30)
    for each in findings:
        lines = textwrap.wrap(
            one_line(each.detail), width, break_long_words=False, break_on_hyphens=False
        )
        # A remedy is not wrapped, so that its command can be copied.
        lines += printable(each.remedy or "").splitlines()
        status = click.style(f"{each.status:<7}", fg=_COLOURS[each.status])
        click.echo(f"{status}  {each.name:<{widest}}  " + f"\n{indent}".join(lines))
    click.echo(f"\nBefore a run, mend: {', '.join(problems)}." if problems else "\nReady to run.")
    return int(bool(problems))


COMMANDS = (doctor,)
