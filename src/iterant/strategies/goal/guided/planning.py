"""Making the plan, and choosing its next task."""

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.events import PlanTask
from iterant.models.base import Message, ModelError
from iterant.strategies import feedback
from iterant.strategies.goal import claims, policy, thinking, thoughts
from iterant.strategies.goal import prompts as usual
from iterant.strategies.goal.guided import choices, composing, prompts
from iterant.strategies.goal.guided.bearings import FINISH, MOST_STEPS, SENTENCE, look, temperature
from iterant.strategies.goal.state import State

MOST_REDONE = 4  # writes, before the plan is made again
MOST_REFUSED = 20  # contents remembered for a file


async def decompose(run: Run, site: Workspace, state: State, setback: str = "") -> None:
    lead, folder, goal = state.lead, await look(run, site), run.settings.task
    # Content that a check refused is no reason for a shell; a tool that failed may be.
    plain = not state.plan or (bool(lead.refused) and not lead.may_give_up)
    specs = choices.for_planning(site.tools.specs, goal, folder, plain=plain)
    if lead.may_give_up or run.state.threshold_lowered:
        specs.append(claims.GIVE_UP)
    steps: list[choices.Step] = []
    if specs:
        news = feedback.paragraphs(
            usual.listed("Done already:", lead.effects),
            setback and usual.gist(f"Last time, the agent {setback}", 600),
            feedback.guidance(run.guidance),
        )
        unnamed = folder.files if folder and set(folder.files) - set(folder.named) else ()
        messages = prompts.planning(goal, specs, unnamed, news)
        steps = await _ask_for_steps(run, state, messages, [spec.name for spec in specs])
    steps = [(f"Call {tool}" if task == FINISH else task, tool) for task, tool in steps]
    steps = choices.sound(steps, folder, lead.read)
    lead.tools, lead.tries, lead.setback, lead.redone = dict(steps), 0, "", 0
    tasks = [PlanTask(text, "pending") for text in (*lead.tools, FINISH)]
    thinking.set_plan(run, state, policy.revised(state.plan, remaining=tasks))


async def _ask_for_steps(
    run: Run, state: State, messages: list[Message], names: list[str]
) -> list[choices.Step]:
    tool = {"type": "string", "enum": names}
    one = thoughts.shape(task=SENTENCE, tool=tool)
    steps = {"type": "array", "items": one, "minItems": 1, "maxItems": MOST_STEPS}
    try:
        reply = await run.reply(
            "plan",
            messages,
            schema=thoughts.shape(final_tool=tool, steps=steps),
            temperature=temperature(run, state),
            variation=run.state.iterations,
        )
    except ModelError as error:
        if error.kind != "overflow":
            raise
        return []
    found, final_tool = thoughts.read_steps(reply, names)
    return choices.up_to(final_tool, found)


def next_task(run: Run, state: State, folder: choices.Folder | None) -> str:
    lead, plan = state.lead, state.plan
    while (task := policy.current(plan)) and _is_needless(state, task.text, folder):
        plan = policy.revised(plan, done=[plan.index(task) + 1])
    text = task.text if task else FINISH
    if text == FINISH and (path := _to_redo(run, state, folder)):
        lead.redone, lead.setbacks = lead.redone + 1, lead.setbacks + 1
        text = choices.write_again(path, lead.setbacks)
        lead.tools[text] = "write_file"
        plan = policy.revised(plan, remaining=[PlanTask(t, "pending") for t in (text, FINISH)])
    thinking.set_plan(run, state, plan)
    return text


def _is_needless(state: State, task: str, folder: choices.Folder | None) -> bool:
    lead = state.lead
    tool = lead.tools.get(task, "")
    if tool != "write_file" or folder is None:
        return choices.is_needless((task, tool), folder, lead.read)
    # It was worked out from the whole goal, and nothing has been read since.
    path = choices.target(task, folder)
    return not lead.redone and path == lead.composed


def _to_redo(run: Run, state: State, folder: choices.Folder | None) -> str | None:
    """While the checks fail on a file, a claim would be refused and a new plan would repeat all."""
    lead = state.lead
    if not folder or not state.faults or lead.redone >= MOST_REDONE:
        return None
    written = list(lead.written)
    path = choices.blamed(
        state.faults, run.settings.task, folder, written, on_files=state.files_fail
    )
    if not path or not composing.is_possible(state, path):
        return None
    if path in lead.written:
        lead.refused[path] = [*lead.refused.get(path, []), lead.written[path]][-MOST_REFUSED:]
    return path
