"""What the open agent and its user are told, as a run starts and at each stop."""

import asyncio
import json
import sys
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from iterant import keys
from iterant.cli import running, summary
from iterant.cli.terminal import one_line, printable
from iterant.fronts.hook import markers, runs, settings
from iterant.fronts.hook.markers import Marker
from iterant.fronts.hook.protocol import Call, Reply, unchecked
from iterant.fronts.hook.runs import Turn
from iterant.fronts.signals import until_signalled
from iterant.outcome import Outcome, RunWarning
from iterant.registry import worker_kind
from iterant.store.opening import open_store
from iterant.wording import some


def start(line: str, flags: dict[str, Any]) -> int:
    return _brief(partial(runs.start, running.read_argument(line)), flags)


def resume(reference: str, answer: str | None, flags: dict[str, Any]) -> int:
    return _brief(partial(runs.resume, reference, answer and running.read_argument(answer)), flags)


def is_attended(reference: str) -> bool:
    with closing(open_store()) as store:
        return worker_kind(store.find(reference).settings.get("agent")).attended


def _brief(
    begin: Callable[[dict[str, Any]], Coroutine[Any, Any, Turn]], flags: dict[str, Any]
) -> int:
    given = {k: value for k, value in flags.items() if k != "as_json" and value not in (None, ())}
    try:
        turn = asyncio.run(until_signalled(begin(given)))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    outcome = turn.outcome
    if not turn.is_waiting:
        return running.finish(outcome, flags, strict=False)
    # The agent's prompt tells of a worse attempt already, and who may go back from it.
    others = [each for each in outcome.warnings if each.kind != "worse"]
    brief = "\n\n".join(filter(None, [outcome.reason, *_marked(others), turn.note]))
    if flags["as_json"]:
        print(json.dumps(outcome.to_dict() | {"status": "waiting", "reason": brief}, indent=2))
    else:
        print(printable(brief))
    sys.stdout.flush()
    return 0


def answer(call: Call, found: Sequence[Marker]) -> Reply:
    """A session may have runs in several folders, and any of them holds it."""
    call = replace(call, message=keys.redact(call.message, keys.known_secrets()))  # it is saved
    replies = [_answer(call, marker) for marker in found]
    to_agent = "\n\n".join(filter(None, (each.to_agent for each in replies)))
    to_user = "\n\n".join(filter(None, (each.to_user for each in replies)))
    is_report = not to_agent and any(each.is_report for each in replies)
    return Reply(printable(to_agent), printable(to_user), is_report)


def _answer(call: Call, marker: Marker) -> Reply:
    if call.kind == "message" and marker.is_for(call):
        marker.message = call.message
        marker.save()
    elif call.kind == "settings" and marker.is_for(call):
        return _guard_settings(marker)
    elif call.kind == "stop":
        try:
            return _own_stop(call, marker) if marker.is_for(call) else _other_stop(marker)
        except asyncio.CancelledError:  # nobody is listening, so the next stop tells the user
            return Reply()
        except Exception as error:
            runs.give_up(marker)
            return unchecked(error, f"To go on, have the agent run: iterant resume {marker.run}")
    return Reply()


def _guard_settings(marker: Marker) -> Reply:
    """Also once the run is cancelled, since only the hook can tell the user of that."""
    if not (changed := settings.changed_since(marker.settings, Path(marker.root))):
        return Reply()
    text = (
        f"iterant: the settings that decide which hooks run were changed ({some(changed)}). That "
        f"has no effect until you have the summary of run {marker.run}."
    )
    return Reply(text, text)


def _other_stop(marker: Marker) -> Reply:
    turn = runs.of_another_session(marker)
    if turn is None:
        return Reply()
    if not turn.is_waiting:
        marker.remove()
        return _report(turn)
    return Reply(
        to_user=f"iterant: run {marker.run} in this folder is another session's, so nothing was "
        f"checked. `iterant resume {marker.run}` moves it here, and `iterant cancel` ends it."
    )


def _own_stop(call: Call, found: Marker) -> Reply:
    with FileLock(found.file.with_suffix(".lock")):
        if (marker := markers.read(found.file)) is None:  # a twin of this call has ended the run
            return Reply()
        if call.turn in marker.replies:
            to_agent, to_user = marker.replies[call.turn]
            return Reply(to_agent, to_user)
        marker.sessions = marker.sessions or [call.session] * bool(call.session)
        message = call.message.removeprefix(marker.heard + "\n") or marker.message
        turn = asyncio.run(until_signalled(runs.stop(marker, message)))
        if turn is None:
            return Reply(
                to_user=f"iterant: run {marker.run} is in other hands; nothing was checked."
            )
        if not turn.is_waiting:
            # A call with no session may be the agent's own, so the hook must still tell the user.
            if call.session or not settings.holding_the_hook(Path(marker.root)):
                marker.remove()
            return _report(turn)
        reply = Reply(turn.outcome.reason, _progress(turn.outcome))
        marker.message, marker.heard, marker.unanswered = "", call.message * call.repeats, 0
        marker.replies = {call.turn: [reply.to_agent, reply.to_user]} if call.turn else {}
        marker.save()
        return reply


def _progress(outcome: Outcome) -> str:
    last = f"iterant: {one_line(outcome.log[-1])}." if outcome.log else "iterant:"
    going_on = f"The agent goes on; `iterant cancel {outcome.run}` ends the run."
    return "\n".join([f"{last} {going_on}", *_marked(outcome.warnings)])


def _marked(warnings: Sequence[RunWarning]) -> list[str]:
    return [f"! {one_line(warning.text)}" for warning in warnings]


def _report(turn: Turn) -> Reply:
    outcome = turn.outcome
    lines = [summary.block(outcome), one_line(turn.note or outcome.reason)]
    if outcome.status != "done":
        lines.append(f"To go on, have the agent run: {summary.next_step(outcome)}")
    return Reply(to_user="\n".join(filter(None, lines)), is_report=True)
