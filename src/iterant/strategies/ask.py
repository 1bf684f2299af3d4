"""The reactive agent: one request, with tools if it needs them."""

from dataclasses import dataclass, field

from iterant import events
from iterant.checks.criteria import reply_schema
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.models.base import Reply
from iterant.strategies import feedback
from iterant.strategies.conversation import Conversation
from iterant.strategies.ratchet import Ratchet
from iterant.strategies.repetition import Repetition

CUT_OFF_REPLIES = 3


@dataclass
class State:
    ratchet: Ratchet = field(default_factory=Ratchet)
    conversation: Conversation | None = None
    repetition: Repetition = field(default_factory=Repetition)
    guided: int = 0  # how much of the user's guidance the conversation holds
    cut_off: int = 0  # replies in a row


async def ask(run: Run, site: Workspace) -> None:
    settings = run.settings
    state = run.restore(State) or State()
    ratchet = state.ratchet
    if await ratchet.prepare(run, site):
        run.checkpoint(state)
    request = feedback.paragraphs(settings.task, feedback.requirements(ratchet.criteria))
    talk = state.conversation = state.conversation or Conversation.opening(settings.system, request)
    schema = None if site.tools.specs else reply_schema(ratchet.criteria)
    while not ratchet.finished:
        turn = run.state.iterations + 1
        if turn > settings.max_iterations:
            raise Stop("max_iterations", f"There was no answer in {turn - 1} turns; raise --max.")
        if news := run.guidance[state.guided :]:
            talk.say(feedback.guidance(news))
            state.guided = len(run.guidance)
        run.emit(events.IterationStarted(iteration=turn, limit=settings.max_iterations))
        reply = await talk.turn(run, tools=site.tools.specs, schema=schema, variation=turn - 1)
        calls = reply.message.tool_calls
        results = await site.tools.use(calls)
        talk.messages += results
        passes = ratchet.best and ratchet.score(ratchet.best)
        if not calls:
            await _take_answer(run, site, state, talk, reply)
        run.state.iterations = turn
        state.cut_off = state.cut_off + 1 if reply.cut_off else 0
        if state.cut_off >= CUT_OFF_REPLIES:
            state.cut_off = 0
            reason = f"{CUT_OFF_REPLIES} replies in a row were cut off; raise --max-output-tokens."
            run.stop(state, Stop("stuck", reason))
        elif ratchet.best and passes != ratchet.score(ratchet.best):
            state.repetition = Repetition()  # answers that get better are no circle
        elif (sign := state.repetition.observe(calls, results)) == "warn":
            talk.say(f"You {state.repetition.pattern()}. Do something different.")
        elif sign == "stuck":
            reason = f"The model {state.repetition.pattern()}; give guidance with --answer."
            state.repetition = Repetition()
            if not run.escalate():
                run.stop(state, Stop("stuck", reason))
        run.checkpoint(state)


async def _take_answer(
    run: Run, site: Workspace, state: State, talk: Conversation, reply: Reply
) -> None:
    ratchet, turn = state.ratchet, run.state.iterations + 1
    attempt = await ratchet.evaluate(run, site, turn, reply.message.text, cut_off=reply.cut_off)
    kept = await ratchet.keep(run, site, attempt)
    if not ratchet.finished:
        talk.say(
            feedback.paragraphs(
                "That is not done yet:\n"
                + feedback.what_failed(attempt, ratchet.failures(attempt)),
                ""
                if kept or not attempt.changed
                else "Your changes made it worse and were undone.",
                "Put it right, then give the whole answer again.",
            )
        )
