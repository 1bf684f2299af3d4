"""The command group, and how errors reach the user.

Commands import the engine only when they run, so that `--help` is quick.
"""

import io
import os
import sys
from typing import NoReturn

import click

from iterant.cli import doctor, fronts, hook, plan, project, starting, stored
from iterant.cli.sections import GroupedCommands
from iterant.cli.terminal import printable
from iterant.errors import IterantError, UsageError


@click.group(
    cls=GroupedCommands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="iterant")
def app() -> None:
    """Run a model, or your coding agent, in a loop until the work is provably done.

    \b
    Examples:
      iterant iterate "fix the date parser" --check "pytest -q"
      iterant iterate "fix the date parser | tests pass" --agent claude
      iterant plan TODO.md --agent codex --check "make test" --commit
      iterant optimize "speed up dedupe" --minimize "python bench.py"
      iterant diff last

    `iterant doctor` says what this machine lacks. Each command has its own --help.
    """


for module in (starting, plan, stored, doctor, project, fronts, hook):
    for command in module.COMMANDS:
        app.add_command(command)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a model may write what the locale cannot
            stream.reconfigure(errors="backslashreplace")
    try:
        code = app.main(prog_name="iterant", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = 2
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "iterant"
        _fail(f"{_in_words(error)} See `{path} --help`.", 2)
    except IterantError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 4)
    except (click.Abort, KeyboardInterrupt):
        code = 130
    except BrokenPipeError:  # the reader has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except OSError as error:
        _fail(f"The machine failed ({error}).", 4)
    sys.exit(code or 0)


def _in_words(error: click.UsageError) -> str:
    from iterant.options import OPTIONS

    if isinstance(error, click.NoSuchOption):
        for option in OPTIONS.values():
            if option.flag == error.option_name and option.strategies:
                return f"No such option here: {option.flag} is for {', '.join(option.strategies)}."
    return error.format_message()


def _fail(sentence: str, code: int) -> NoReturn:
    print(f"iterant: {printable(sentence)}", file=sys.stderr)
    if "--json" in sys.argv:
        import json

        print(json.dumps({"error": sentence}))
    sys.exit(code)
