"""Sheets of tasks, and what became of them."""

import json
import re

import iterant
from iterant.testing import ScriptedModel


def write_tasks(path, count, criteria='contains "bread"'):
    rows = ({"id": n, "task": f"Describe loaf {n}.", "criteria": criteria} for n in range(count))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def loaf_of(prompt):
    """Which of those tasks a prompt, or the body of a request, is for."""
    return int(re.search(r"Describe loaf (\d+)\.", str(prompt))[1])


def read_results(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def run_batch(tasks, out, reply="Good bread", **options):
    """The outcome, and the prompts that the model was sent."""
    model = ScriptedModel(reply if callable(reply) else lambda prompt: reply)
    return iterant.batch(tasks, out, model=model, **options), model.prompts
