"""A scripted model that knows a goal's steps by their prompts, and a run that keeps its events."""

import json

import iterant
from iterant.testing import ScriptedModel, tool_call

STEPS = {"You plan the work": "plan", "You review the work": "reflect", "Below is the": "summary"}


def step_of(prompt):
    return next((step for words, step in STEPS.items() if prompt.startswith(words)), "act")


def claim(confidence=0.9, result="The result", **fields):
    given = {"summary": "Did it", "result_content": result, "confidence": confidence}
    return tool_call("mark_goal_complete", **given | fields)


def look(at: str = "") -> str:
    """Look at something."""
    return f"saw {at}"


def looks(count):
    return [tool_call("look", at=f"thing {number}") for number in range(count)]


class Agent(ScriptedModel):
    """Takes these turns in order. So do `plans` and `reflections`, whose last reply repeats."""

    def __init__(self, *turns, plans=({"tasks": ["Look", "Answer"]},), reflections=({},)):
        self.turns, self.offered = list(turns), []
        self.thoughts = {"plan": list(plans), "reflect": list(reflections)}
        super().__init__(self.reply)

    async def complete(self, request, listener):
        self.offered.append([tool.name for tool in request.tools])
        return await super().complete(request, listener)

    def reply(self, prompt):
        if (step := step_of(prompt)) == "act":
            return self.turns.pop(0) if self.turns else None
        replies = self.thoughts[step]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        is_fields = step == "reflect" and isinstance(reply, dict)
        return {"progress": "Under way", "achieved": "no", **reply} if is_fields else reply

    @property
    def steps(self):
        return [step_of(prompt) for prompt in self.prompts]

    def asked(self, step):
        return [prompt for prompt in self.prompts if step_of(prompt) == step]


class Heard(list):
    def __call__(self, event):
        self.append(event)

    def of(self, name):
        return [event for event in self if type(event).__name__ == name]

    @property
    def plans(self):
        return [[(task.text, task.state) for task in each.tasks] for each in self.of("Planned")]


def pursue(model, goal="Count the lamps", **options):
    heard = Heard()
    return iterant.goal(goal, model=model, on_event=heard, **{"tools": [look], **options}), heard


def audited(home):
    return [json.loads(line) for line in (home / "audit.jsonl").read_text().splitlines()]
