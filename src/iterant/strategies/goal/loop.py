"""Decompose, execute, observe, reflect, decide; until a completion is accepted or a limit met."""

from iterant import events
from iterant.engine import memory
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies import feedback
from iterant.strategies.goal import acting, deciding, judging, lessons
from iterant.strategies.goal.manner import Manner, choose
from iterant.strategies.goal.state import State


async def goal(run: Run, site: Workspace) -> None:
    state, limit = run.restore(State) or State(), run.settings.max_iterations
    try:
        await _set_out(run, site, state)
        while not state.finished:
            number = run.state.iterations + 1
            if number > limit:
                raise Stop("max_iterations", f"The limit of {limit} was reached; raise --max.")
            run.emit(events.IterationStarted(iteration=number, limit=limit))
            manner = await _brief(run, site, state)
            turn = await manner.execute(run, site, state, number)
            await acting.observe(run, site, state, turn, manner)
            over = state.accepted or turn.gave_up
            if number % run.settings.reflection_interval == 0 and not over:
                await manner.reflect(run, site, state, turn)
            stop = await deciding.decide(run, site, state, turn)
            run.state.iterations = number
            if stop:
                run.stop(state, stop)
            run.checkpoint(state)
    finally:  # a run that is cut short has often learnt the most
        memory.remember(run, lessons.learnt(run, state))


async def _set_out(run: Run, site: Workspace, state: State) -> None:
    run.state.threshold = judging.threshold(run)
    if await state.ratchet.prepare(run, site):
        state.accepted = state.finished
        run.checkpoint(state)
    if not state.plan:
        state.recalled = await memory.recall(run)
        manner = await _brief(run, site, state)
        await manner.decompose(run, site, state)
        run.checkpoint(state)


async def _brief(run: Run, site: Workspace, state: State) -> Manner:
    """Bring the conversation up to date: a resume or an escalation can change any of this."""
    manner, talk = await choose(run), state.talk
    opening = manner.opening(run, site, state)
    talk.messages[: talk.pinned], talk.pinned = opening, len(opening)
    if news := run.guidance[state.heard :]:
        talk.say(feedback.guidance(news))
        state.heard = len(run.guidance)
    return manner
