"""The manner for an able model: every tool at every turn, and a plan that it may leave."""

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Message
from iterant.strategies.goal import claims, judging, prompts, thinking
from iterant.strategies.goal.state import State, Turn

decompose = thinking.decompose


def opening(run: Run, site: Workspace, state: State) -> list[Message]:
    return prompts.opening(run, state, on_files=site.files is not None)


async def execute(run: Run, site: Workspace, state: State, number: int) -> Turn:
    tools = [spec for spec in site.tools.specs if spec.name not in claims.ENDINGS]
    reply = await state.talk.turn(
        run,
        tools=[*tools, claims.COMPLETE, claims.GIVE_UP],
        variation=number - 1,
        keep=prompts.reminder(run, state),
    )
    return Turn(number, reply.message.text, reply.cut_off, reply.message.tool_calls)


async def take_results(run: Run, site: Workspace, state: State, turn: Turn) -> None:
    state.talk.messages += turn.results


async def reflect(run: Run, site: Workspace, state: State, turn: Turn) -> None:
    claim = await thinking.reflect(run, state, turn.number)
    if claim and (rejection := await judging.judge(run, site, state, turn, claim)):
        state.talk.say(f"The goal is not reached yet. {rejection}")
