"""A scripted model that knows the steps of a search by their prompts."""

import re

from iterant.testing import ScriptedModel

STEPS = {
    "reflect": "Reflect on it",
    "revise": "Revise the approach",
    "select": "Select the most promising",
    "synthesise": "Synthesize the final",
    "hypothesise": "one sentence for each approach",
    "program": "```python block",
    "simulate": "Simulate this approach",
    "answer": "Solve the task",
}


def step_of(prompt):
    return next(step for step, words in STEPS.items() if words in prompt)


def path_of(prompt):
    found = re.search(r"(?m)^Approach: (.*)", prompt)
    return found[1] if found and "out directly" not in found[1] else "direct"


def listed(*paths):
    return "\n".join(f"{number}. {path}" for number, path in enumerate(paths, 1))


def simulated(outcome, score=0.9, errors="None"):
    return f"Outcome: {outcome}\nScore: {score}\nErrors: {errors}"


def python(source):
    return f"```python\n{source}\n```"


class Thinker(ScriptedModel):
    """Each step's reply is a text, a list to use up, a dict by path, or a function of the path."""

    def __init__(self, small=False, **replies):
        usual = {"reflect": "Be more careful.", "select": "1, 2, 3", "synthesise": "The synthesis"}
        self.replies = usual | replies
        super().__init__(self.reply, small=small)

    def reply(self, prompt):
        reply, path = self.replies[step_of(prompt)], path_of(prompt)
        if isinstance(reply, list):
            return reply.pop(0)
        if isinstance(reply, dict):
            return reply[path]
        return reply(path) if callable(reply) else reply

    @property
    def steps(self):
        return [step_of(prompt) for prompt in self.prompts]

    def asked(self, step):
        return [prompt for prompt in self.prompts if step_of(prompt) == step]

    def paths(self, step):
        return sorted(map(path_of, self.asked(step)))
