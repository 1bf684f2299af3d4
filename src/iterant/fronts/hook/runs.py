"""Starting a run for the user's open agent, and taking it up at each of that agent's stops."""

import asyncio
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, chdir, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from iterant.agents import agent_for
from iterant.api import attended, history
from iterant.api.launch import launch
from iterant.api.models import model_in_environment
from iterant.api.request import Caller, Request, new_request, resumed_request
from iterant.errors import MachineError, UsageError
from iterant.fronts.hook import REFUSED, markers, settings
from iterant.fronts.hook.markers import Marker
from iterant.fronts.hook.protocol import is_driven, sessions_here
from iterant.options import OPTIONS
from iterant.outcome import Outcome, RunWarning
from iterant.paths import real
from iterant.registry import OPEN_AGENT, worker_kind
from iterant.sandbox import sandbox_kind
from iterant.sandbox.advice import how_to_get_a_sandbox
from iterant.store.opening import open_store
from iterant.store.runs import STARTED_IN, Record, Store
from iterant.strategies.iterate.attended import attend
from iterant.wording import some

LOOSENING = (
    *("allow_edit", "ignore_failing", "keep", "notify"),
    *(name for name, option in OPTIONS.items() if option.sandbox),
)
LONGEST_STOP = settings.TIMEOUT - 60  # seconds, so that the run ends before the hook is killed
MOST_UNANSWERED = 2


@dataclass(frozen=True)
class Turn:
    outcome: Outcome  # while the run waits, its `reason` is the agent's brief
    is_waiting: bool = False
    note: str = ""  # for the user


async def start(line: str, options: Mapping[str, Any]) -> Turn:
    _require_standing(options)
    given, caller = {**options, "agent": OPEN_AGENT}, Caller(Path.cwd(), attended=True)
    request = new_request("iterate", line, given, caller)
    if not request.settings.criteria:
        raise UsageError(
            "The run has no criteria; agree on some with the user, and give them after a | "
            "or with --check."
        )
    # As with --agent, a fresh call of the same agent judges where no model is at hand.
    judges = [name for name in sessions_here() if agent_for(name) and shutil.which(name)]
    if judges and _downloads_unasked(request, options, None):
        request = new_request("iterate", line, given | {"judge": judges[0]}, caller)
    with closing(open_store()) as store:
        return await _begin(store, request, options)


async def resume(reference: str, answer: str | None, options: Mapping[str, Any]) -> Turn:
    _require_standing(options)
    with closing(open_store()) as store:
        record = store.find(reference)
        request = resumed_request(record, options, Caller(Path.cwd(), attended=True))
        return await _begin(store, request, options, record, answer)


async def stop(marker: Marker, message: str) -> Turn | None:
    """One iteration, or else how the run came to end without one. None if it is at work."""
    with closing(open_store()) as store, ExitStack() as stack:
        if (record := _idle(store, marker)) is None:
            return None
        if ended := _ended(store, record, marker):
            return ended
        # The agent chooses the hook's folder, and with it what a relative --notify would run.
        stack.enter_context(chdir(record.settings[STARTED_IN]))
        request = resumed_request(record, {}, Caller(attended=True))
        _require_confinement(store, request)
        marker.unanswered += 1
        marker.save()
        changed = settings.changed_since(marker.settings, Path(marker.root))
        text = f"The settings that decide which hooks run changed during the run: {some(changed)}."
        warnings = [RunWarning("hook_settings", text)] if changed else []
        try:
            async with asyncio.timeout(LONGEST_STOP):
                return await _take_up(
                    store, replace(request, notices=[]), record, message, warnings
                )
        except TimeoutError:
            note = "The checks took longer than a hook may. `iterate --agent` has no such limit."
            return Turn(history.outcome_of(store.find(record.id), ()), note=note)


def of_another_session(marker: Marker) -> Turn | None:
    """Nothing is checked. A run that has ended, or was abandoned, is reported to whoever comes."""
    with closing(open_store()) as store:
        if (record := _idle(store, marker)) is None:
            return None
        waiting = Turn(history.outcome_of(record, ()), is_waiting=True)
        return _ended(store, record, marker) or waiting


def holding(root: Path) -> list[Record]:
    """The runs here that are not over, or whose end the user has not been told of."""
    if not (near := [marker for marker in markers.read_all() if marker.overlaps(root)]):
        return []
    with closing(open_store()) as store:
        return [record for marker in near if (record := store.get(marker.run))]


def require_no_run(records: Sequence[Record]) -> None:
    for record in records:
        if record.status in history.UNDER_WAY and not attended.is_abandoned(record):
            raise UsageError(
                f"Run {record.id} is under way in {record.folder}, and its criteria stand. Go on "
                f"with its task; only the user should end it, with `iterant cancel {record.id}`."
            )


def give_up(marker: Marker) -> None:
    """Trying again at every stop would only fail again, for the rest of the session."""
    with suppress(Exception):  # the store may be what failed
        marker.remove()
        with closing(open_store()) as store:
            if record := _idle(store, marker):
                history.cancel(store, record)


def _idle(store: Store, marker: Marker) -> Record | None:
    """The run, unless something else is at work on it."""
    if (record := store.get(marker.run)) is None:
        raise UsageError(f"The run is not in the store at {store.database.name}.")
    if not worker_kind(record.settings["agent"]).attended:  # it was resumed with --agent
        marker.remove()
        return None
    return None if record.status == "running" else record


def _ended(store: Store, record: Record, marker: Marker) -> Turn | None:
    note = f"{history.outcome_of(record, ()).reason} Edits since it ended were not checked.".strip()
    if record.status in history.UNDER_WAY:
        if attended.is_abandoned(record):
            hours = (time.time() - record.updated) / 3600
            note = f"Run {record.id} had no stop for {hours:.0f} hours, so it is ended unchecked."
        elif marker.unanswered >= MOST_UNANSWERED:
            note = "The hook was killed twice during the checks; raise its timeout in the settings."
        else:
            return None
        record = history.cancel(store, record)
    return Turn(history.outcome_of(record, ()), note=note)


async def _begin(
    store: Store,
    request: Request,
    options: Mapping[str, Any],
    record: Record | None = None,
    answer: str | None = None,
) -> Turn:
    root = Path(request.settings.dir or "")
    _require_confinement(store, request)
    if _downloads_unasked(request, options, record):
        raise UsageError(
            "Code cannot decide all of these criteria, and the embedded model is a download that "
            "nobody asked for. Name a judge, as with --judge claude or --judge local, or keep to "
            "commands and rules."
        )
    earlier = [each for each in holding(root) if not record or each.id != record.id]
    require_no_run(earlier)
    # The agent types these commands, so the user is told of whatever asks less of the work.
    warnings = [*_loosened(options), *(_replaced(r) for r in earlier if r.status != "done")]
    if record and (paths := attended.protected_edits(store, record)):
        text = f"Protected files changed while the run was stopped, and now stand: {some(paths)}."
        warnings.append(RunWarning("protected_edits", text))
    turn = await _take_up(store, request, record, None, warnings, answer)
    if not turn.is_waiting:
        return turn
    for each in earlier:
        history.cancel(store, each)
        Marker(each.id, "", [], {}).remove()
    known = markers.read(markers.folder() / f"{turn.outcome.run}.json")
    digests = known.settings if known else settings.digests(root)
    Marker(turn.outcome.run, str(root), [*sessions_here().values()], digests).save()
    if settings.holding_the_hook(root):
        return turn
    note = (
        "No Stop hook was found, so nothing runs the checks by itself (`iterant hook install` "
        "adds one). After each attempt, run: echo '{}' | iterant hook stop"
    )
    return replace(turn, note=note)


async def _take_up(
    store: Store,
    request: Request,
    record: Record | None,
    message: str | None,
    warnings: Sequence[RunWarning],
    answer: str | None = None,
) -> Turn:
    dependencies = request.dependencies
    programs = [
        *dependencies.programs,
        *settings.holding_the_hook(Path(request.settings.dir or "")),
    ]
    request = replace(request, dependencies=replace(dependencies, programs=programs))
    strategy = partial(attend, message, warnings)
    outcome = await launch(store, request, strategy, record=record, answer=answer)
    return Turn(outcome, store.find(outcome.run).status == "waiting")


def _loosened(options: Mapping[str, Any]) -> list[RunWarning]:
    given = [
        f"{OPTIONS[name].flag}" + ("" if value is True else f" {value}")
        for name in LOOSENING
        if (values := options.get(name))
        for value in (values if OPTIONS[name].repeats else [values])
    ]
    return [RunWarning("options", f"The run was given {', '.join(given)}.")] if given else []


def _replaced(record: Record) -> RunWarning:
    criteria = "; ".join(each["text"] for each in record.settings["criteria"])
    text = f"This run took the place of run {record.id}, which was not finished ({criteria})."
    return RunWarning("replaced", text)


def _require_standing(options: Mapping[str, Any]) -> None:
    if flags := [str(OPTIONS[name].flag) for name in REFUSED if options.get(name) is not None]:
        raise UsageError(f"The open agent does the work, so leave out {', '.join(flags)}.")
    if is_driven():
        raise UsageError("iterant started this agent, and checks its work already; do the task.")
    try:
        markers.folder().mkdir(parents=True, exist_ok=True)
        markers.folder().touch()
    except OSError as error:
        raise MachineError(
            f"Cannot write to {markers.folder().parent} ({error.strerror}), as in an agent's "
            "sandbox. Ask the user to approve this same command outside the sandbox, or to run it "
            "in a terminal of their own. Leave ITERANT_HOME as it is: the hook looks there."
        ) from None


def _require_confinement(store: Store, request: Request) -> None:
    """A hook has the user's rights, and the agent may have fewer. It must gain none by it."""
    for folder in (markers.folder().parent, store.folder):
        if real(folder).is_relative_to(request.settings.dir or ""):
            raise UsageError(
                f"{folder} lies in the workspace, where the agent could change what the hook "
                "runs; work in a folder below it, or set ITERANT_HOME to another."
            )
    if not request.settings.no_sandbox and sandbox_kind() is None:
        raise UsageError(
            "No sandbox works here. Inside an agent's sandbox, ask the user to approve this same "
            f"command outside it. Otherwise {how_to_get_a_sandbox()}, or ask the user whether "
            "--no-sandbox may run the checks with all their rights."
        )


def _downloads_unasked(request: Request, options: Mapping[str, Any], record: Record | None) -> bool:
    names = (model.name for model in request.dependencies.models.values())
    named = (options.get("model"), options.get("judge"), model_in_environment())
    asked = [*named, *((record.settings["model"], record.settings["judge"]) if record else ())]
    return any(map(_is_embedded, names)) and not any(map(_is_embedded, filter(None, asked)))


def _is_embedded(name: str) -> bool:
    return name.partition(":")[0].lower() == "local"
