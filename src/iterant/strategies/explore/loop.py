"""Hypothesise, simulate, reflect, revise, select; then answer from the best evidence."""

from iterant import events
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.explore import ending, growing, trials
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import State

DRY_BEFORE_ESCALATING = 2
NOTHING_NEW = "The model has no new path to try; give guidance with --answer, or another --model."
NO_TOOLS = "explore calls no tools; use goal or ask where the work needs them."
NO_EDITS = "explore edits no files, so only a check that reads $ITERANT_OUTPUT can come to pass."


async def explore(run: Run, site: Workspace) -> None:
    state = run.restore(State) or State()
    await search(run, site, state, Steps(run, state, run.settings.task))


async def search(run: Run, site: Workspace, state: State, steps: Steps) -> None:
    limit = run.settings.max_iterations
    await _prepare(run, site, state)
    checked = bool(state.ratchet.criteria)
    while not ending.is_settled(run, state):
        number = run.state.iterations + 1
        if number > limit:
            if state.classic:  # its last round revises and selects too, for the synthesis
                await growing.grow(run, state, steps)
            break
        run.emit(events.IterationStarted(iteration=number, limit=limit))
        state.dry += 1  # until an answer does better
        if tried := await _round(run, site, state, steps):
            run.state.iterations = number
            ending.log_round(run, state, tried)
            if checked and state.dry >= DRY_BEFORE_ESCALATING and number < limit:
                run.escalate()
        elif not checked:
            break
        elif not run.escalate():
            run.stop(state, Stop("stuck", NOTHING_NEW))
        run.checkpoint(state)
    await ending.conclude(run, state, steps)


async def _round(run: Run, site: Workspace, state: State, steps: Steps) -> list[str]:
    """Returns the paths that it tried."""
    tried: list[str] = []
    if not state.tree.paths and not state.classic:
        growing.plant(run, state.tree)
        # If the plain answer passes, no search is needed. A small model's shapes the search.
        if state.ratchet.criteria or (not run.settings.compute and (await run.traits()).small):
            tried += await trials.simulate(run, site, state, steps)
    if not state.ratchet.finished:
        await growing.grow(run, state, steps)
        tried += await trials.simulate(run, site, state, steps)
    return tried


async def _prepare(run: Run, site: Workspace, state: State) -> None:
    ratchet = state.ratchet
    if not await ratchet.prepare(run, site):
        return
    for path in state.tree.live:  # a resume has added criteria, or found the files edited
        path.trial = path.weighed = None
    if run.settings.tools:
        run.notice(NO_TOOLS)
    if ratchet.floor and any(not ratchet.floor.verdicts[at].passed for at in ratchet.on_files):
        run.notice(NO_EDITS)
    run.checkpoint(state)
