"""Running from the command line: input, Ctrl-C, output and the exit code."""

import asyncio
import json
import sys
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from iterant import events
from iterant.api import arguments, launch
from iterant.api.request import Caller, limits_to_pass
from iterant.cli import summary
from iterant.cli.person import TerminalPerson, at_a_terminal
from iterant.cli.report import print_report
from iterant.cli.terminal import one_line
from iterant.cli.view import View
from iterant.errors import UsageError
from iterant.fronts import report
from iterant.fronts.signals import until_signalled
from iterant.fronts.verdict import why_unverified
from iterant.options import OPTIONS
from iterant.outcome import Outcome, StopDetail
from iterant.store.opening import open_store
from iterant.store.runs import Record
from iterant.text_files import decode_text
from iterant.wording import doubled

EXIT_CODES = {"done": 0, "needs_input": 3, "error": 4, "cancelled": 130}
Launcher = Callable[[dict[str, Any], Caller], Coroutine[Any, Any, Outcome]]


def start(strategy: str, text: str, flags: dict[str, Any]) -> int:
    outcome = run(partial(launch.start, strategy, read_argument(text)), flags)
    return finish(outcome, flags, strict=bool(flags["require_verified"]))


def resume(reference: str, answer: str | None, flags: dict[str, Any]) -> int:
    outcome = run(partial(launch.resume, reference, answer and read_argument(answer)), flags)
    with closing(open_store()) as store:
        strict = store.find(outcome.run).settings["require_verified"]
    return finish(outcome, flags, strict=strict)


def check(text: str | None, flags: dict[str, Any]) -> int:
    outcome = run(partial(launch.check, text and read_argument(text), read_text=_piped_text), flags)
    return finish(outcome, flags, strict=bool(flags["require_verified"]))


def _piped_text() -> str:
    if sys.stdin is None or sys.stdin.isatty() or not (piped := read_argument("-")):
        raise UsageError("These criteria are about text; give it as TEXT or on standard input.")
    return piped


def read_argument(text: str) -> str:
    if text != "-":
        return text
    limit = 4 * arguments.LONGEST_TEXT
    data = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(data) > limit:
        raise UsageError(f"Standard input is over {limit:,} bytes; put the material in a file.")
    return decode_text(data, name="Standard input").rstrip("\n")


def run(launcher: Launcher, flags: dict[str, Any]) -> Outcome:
    view, ended = View(), []

    def on_event(event: events.Event) -> None:
        if isinstance(event, events.RunEnded):
            ended.append(event.outcome)
        view.show(event)

    options = {name: value for name, value in flags.items() if name != "as_json" and value != ()}
    caller = Caller(Path.cwd(), TerminalPerson(view.screen) if at_a_terminal() else None)
    try:
        return asyncio.run(until_signalled(launcher(options | {"on_event": on_event}, caller)))
    except asyncio.CancelledError:
        if not ended:
            raise KeyboardInterrupt from None
        return ended[-1]  # a plan ends after its tasks
    finally:
        view.close()


def finish(outcome: Outcome, flags: dict[str, Any], *, strict: bool) -> int:
    plan = _stored(outcome) if outcome.strategy == "plan" else None
    if flags["as_json"]:
        needs = report.as_json(outcome, plan) if plan else {}
        print(json.dumps(outcome.to_dict() | needs, indent=2))
    elif plan:
        print_report(outcome, plan)
    else:
        summary.print_outcome(outcome)
    if outcome.status != "done" and outcome.strategy != "check":
        needed = StopDetail.of(plan.outcome).flags if plan else _doubled_limits(outcome)
        summary.print_next_step(outcome, needed)
    elif outcome.status == "error":
        print(f"iterant: {one_line(outcome.reason)}", file=sys.stderr)
    if strict and outcome.status == "done" and not outcome.verified:
        why = why_unverified(outcome)
        print(f"iterant: done, but not verified by executed checks alone: {why}.", file=sys.stderr)
        return 1
    return EXIT_CODES.get(outcome.status, 1)


def _stored(outcome: Outcome) -> Record:
    with closing(open_store()) as store:
        return store.find(outcome.run)


def _doubled_limits(outcome: Outcome) -> str:
    """The flags without which a resume is refused."""
    if outcome.status not in ("budget", "timeout"):
        return ""
    limits = limits_to_pass(_stored(outcome))
    return "".join(f" {OPTIONS[name].flag} {doubled(value)}" for name, value in limits.items())
