"""Step 3: running a turn's calls, and taking in what came of them."""

from iterant import events
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Message, ToolCall
from iterant.strategies.goal import claims, judging, lessons, prompts
from iterant.strategies.goal.manner import Manner
from iterant.strategies.goal.state import State, Turn

BESIDE_A_FAILURE = "Another call in the same turn failed; look at its result first."


async def observe(run: Run, site: Workspace, state: State, turn: Turn, manner: Manner) -> None:
    """Run the calls. A claim is judged last, on the files as the whole turn left them."""
    actions = [call for call in turn.calls if call.name not in claims.ENDINGS]
    results = await site.tools.use(actions)
    unchecked_failure = any(result.is_error for result in results) and not state.ratchet.criteria
    doubt, in_order = BESIDE_A_FAILURE if unchecked_failure else "", iter(results)
    for call in turn.calls:
        is_ending = call.name in claims.ENDINGS
        turn.results.append(
            await _end(run, site, state, turn, call, doubt) if is_ending else next(in_order)
        )
    await manner.take_results(run, site, state, turn)
    lessons.note_calls(state, turn, {call.name for call in actions})
    if not turn.calls:
        await _take_words(run, site, state, turn)
    elif state.accepted or all(site.tools.is_read_only(call.name) for call in actions):
        return
    elif news := await judging.measure(run, site, state, turn):
        state.talk.say(news)


async def _take_words(run: Run, site: Workspace, state: State, turn: Turn) -> None:
    if run.settings.require_explicit_completion:
        if not state.ratchet.criteria and not run.state.result:
            run.state.result = turn.text  # better than nothing, should the run end short
        state.talk.say(prompts.NO_ACTION)
    elif rejection := await judging.judge(run, site, state, turn, None):
        state.talk.say(f"That answer is rejected. {rejection}")


async def _end(
    run: Run, site: Workspace, state: State, turn: Turn, call: ToolCall, doubt: str
) -> Message:
    run.emit(events.ToolCalled(name=call.name, arguments=call.arguments))
    if state.accepted or turn.gave_up:
        problem = "An earlier call in this turn has ended the work."
    elif call.name == claims.GIVE_UP.name:
        reason = str(call.arguments.get("reason") or "").strip()
        problem = call.problem or ("" if reason else "Give the reason.")
        turn.gave_up = None if problem else reason
    else:
        problem = await _claim(run, site, state, turn, call, doubt)
    text = problem or (prompts.ACCEPTED if state.accepted else "Noted.")
    run.emit(events.ToolReturned(name=call.name, text=text, is_error=bool(problem)))
    return Message("tool", text, call_id=call.id, is_error=bool(problem))


async def _claim(
    run: Run, site: Workspace, state: State, turn: Turn, call: ToolCall, doubt: str
) -> str:
    try:
        claim = claims.read_completion(call)
    except ValueError as error:
        confidence = claims.as_confidence(call.arguments.get("confidence"))
        judging.report(run, turn, confidence, f"The call is not valid: {error}")
        return f"Refused, as the call is not valid: {error}"
    rejection = await judging.judge(run, site, state, turn, claim, doubt)
    return rejection and f"Rejected. {rejection}\nGo on with the work, then claim again."
