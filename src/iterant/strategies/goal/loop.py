"""Decompose, execute, observe, reflect, decide; until a completion is accepted or a limit met."""

from iterant import events
from iterant.engine import memory
from iterant.engine.run import Run
from iterant.engine.site import Site
from iterant.engine.stop import Stop
from iterant.strategies.goal import acting, deciding, judging, lessons, prompts, thinking
from iterant.strategies.goal.state import State, Turn


async def goal(run: Run, site: Site) -> None:
    state, limit = run.restore(State) or State(), run.settings.max_iterations
    try:
        await _set_out(run, site, state)
        while not state.finished:
            number = run.standing.iterations + 1
            if number > limit:
                raise Stop("max_iterations", f"The limit of {limit} was reached; raise --max.")
            run.emit(events.IterationStarted(iteration=number, limit=limit))
            turn = await acting.execute(run, site, state, number)
            await acting.observe(run, site, state, turn)
            if number % run.settings.reflection_interval == 0:
                await _reflect(run, site, state, turn)
            stop = await deciding.decide(run, site, state, turn)
            run.standing.iterations = number
            if stop:
                run.stop(state, stop)
            run.checkpoint(state)
    finally:  # a run that is cut short has often learnt the most
        memory.remember(run, lessons.learnt(run, state))


async def _set_out(run: Run, site: Site, state: State) -> None:
    run.standing.threshold = judging.threshold(run)
    if await state.ratchet.prepare(run, site):
        state.accepted = state.finished
        run.checkpoint(state)
    if not state.plan:
        state.recalled = await memory.recall(run)
    opening = prompts.opening(run, state, on_files=site.files is not None)
    state.talk.messages[: state.talk.pinned], state.talk.pinned = opening, len(opening)
    if not state.plan:
        await thinking.decompose(run, site, state)
        run.checkpoint(state)


async def _reflect(run: Run, site: Site, state: State, turn: Turn) -> None:
    if state.accepted or turn.gave_up:
        return
    claim = await thinking.reflect(run, state, turn.number)
    if claim and (rejection := await judging.judge(run, site, state, turn, claim)):
        state.talk.say(f"The goal is not reached yet. {rejection}")
