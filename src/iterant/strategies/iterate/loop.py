"""Work, evaluate every criterion, decide, diagnose; until all pass or a limit is reached."""

from iterant import events
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.iterate import faults, mending, policy, review
from iterant.strategies.iterate.state import State
from iterant.strategies.iterate.work import work

DRY_BEFORE_ESCALATING = 2


async def iterate(run: Run, site: Workspace) -> None:
    state = run.restore(State) or State()
    ratchet, limit = state.ratchet, run.settings.max_iterations
    if await ratchet.prepare(run, site, infer=True):
        run.checkpoint(state)
    while not ratchet.finished:
        number = run.state.iterations + 1
        if number > limit:
            raise Stop("max_iterations", f"The limit of {limit} was reached; raise --max to go on.")
        move = await _choose_move(run, site, state)
        run.emit(events.IterationStarted(iteration=number, limit=limit, move=review.MOVES[move]))
        drafts = await work(run, site, state, move)
        entry = await mending.best_of(run, site, ratchet, drafts)
        await review.take_in(run, site, state, move, entry)
        if not ratchet.finished and number < limit:
            review.diagnose(run, state, entry.attempt)
            stop = review.reason_to_stop(run, state, entry.attempt)
            escalated = (stop or state.dry >= DRY_BEFORE_ESCALATING) and run.escalate()
            if stop or escalated:
                state.traces, state.setbacks, state.dry, state.blocked = [], 0, 0, 0
            if stop and not escalated:
                run.stop(state, stop)
        run.checkpoint(state)


async def _choose_move(run: Run, site: Workspace, state: State) -> policy.Move:
    if state.last is None:
        return "first"
    small = not run.settings.agent and (await run.traits()).small
    latest = state.traces[-1] if state.traces else None
    return policy.next_move(
        run.settings.retry,
        small=small,
        setbacks=state.setbacks,
        fault="other"
        if site.tools.has_given or faults.is_on_files(site, state)
        else faults.read(run, state),
        failed=latest.move if latest and not latest.gained else None,
    )
