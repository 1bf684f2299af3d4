"""The user's `--notify` command."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from iterant.errors import IterantError
from iterant.wording import one_line

SECONDS = 15
SCRIPT_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


async def notify(command: str, document: object, secrets: Sequence[str]) -> str:
    """Run it in the current folder. Returns a sentence if it failed, and never shows its output."""
    from iterant.sandbox import run_agent

    try:
        stdin = json.dumps(document) + "\n"
        done = await run_agent(command, Path.cwd(), stdin=stdin, timeout=SECONDS, secrets=secrets)
    except (IterantError, OSError, ValueError) as error:
        return f"The --notify command could not be started ({error})."
    if done.timed_out:
        return f"The --notify command was stopped after {SECONDS:g} s."
    if done.exit_code == 0:
        return ""
    said = "".join((done.errors.strip() or done.output.strip()).splitlines()[-1:])
    return f"The --notify command exited with {done.exit_code}{said and f' ({one_line(said)})'}."


def scripts(command: str | None) -> list[Path]:
    """The programs that it names. It runs outside the sandbox, so the work must not edit them."""
    words = map("".join, re.findall(r"""'([^']*)'|"([^"]*)"|([^\s;&|<>()]+)""", command or ""))
    files = filter(os.path.isfile, words)
    return [Path(f).resolve() for f in files if f.endswith(SCRIPT_ENDINGS) or os.access(f, os.X_OK)]
