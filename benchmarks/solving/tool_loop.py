"""Goals without iterant: the model calls file tools until it stops calling them."""

from contextlib import suppress
from itertools import count

from iterant.models.base import Message, ToolCall

from . import goals
from .plain import WARM, Ending, Job
from .replies import OutOfTokens

SYSTEM = "Reach the goal with the tools. When it is reached, reply without a tool call."
MOST_TURNS = 8


async def use(folder: goals.Folder, call: ToolCall) -> Message:
    tool = folder.tools.get(call.name)
    problem = call.problem or (None if tool else f"There is no tool {call.name}.")
    return Message("tool", problem or (await tool.call(call.arguments)).text, call_id=call.id)


async def once(job: Job, number: int = 0) -> Ending:
    messages = [Message("system", SYSTEM), Message("user", job.task.prompt)]
    with goals.fresh(job.task) as folder:
        tools = [tool.spec for tool in folder.tools.values()]
        with suppress(OutOfTokens):
            for _ in range(MOST_TURNS):
                reply = await job.ask(messages, number, WARM if number else None, tools=tools)
                if not (calls := reply.message.tool_calls):
                    break
                messages += [reply.message, *[await use(folder, call) for call in calls]]
        return Ending(folder.result(), folder.check()[0])


async def resample(job: Job) -> Ending:
    for number in count():
        ending = await once(job, number)
        if ending.done or job.model.ran_out:
            break
    return ending
