"""A stored run of each kind, made by the real strategies with a scripted model."""

import itertools
import re
import shutil
import sys
from pathlib import Path

import iterant
from iterant.testing import ScriptedModel, tool_call

EXAMPLE = Path(__file__).parents[2] / "examples" / "date-parser"
TESTS = f"{Path(sys.executable).name} -m unittest"
DRAFTS = [
    "Our perfect loaves are baked by hand, every single morning, just for you!",
    "Our bread is baked by hand, every single morning, for you!",
    "Our bread is baked by hand every morning.",
]
CRITERIA = ["under 9 words", 'contains "bread"', 'avoids "perfect"', 'avoids "single"']


def tagline(**options):
    model = ScriptedModel(DRAFTS)
    return iterant.iterate("Write a tagline for a bakery", CRITERIA, model=model, **options)


def bug_fix(folder, **options):
    """The first edit makes things worse and is rolled back. The second is right."""
    shutil.copytree(EXAMPLE, folder)
    old = "year % 4 == 0"
    replies = [
        tool_call("read_file", path="dates.py"),
        tool_call("edit_file", path="dates.py", old=old, new="year % 4 == 2"),
        "I changed the rule for leap years.",
        [
            tool_call(
                "edit_file",
                path="dates.py",
                old=old,
                new=f"{old} and (year % 100 != 0 or year % 400 == 0)",
            ),
            tool_call("write_file", path="docs/léap notes.md", content="1900 is no leap year.\n"),
        ],
        "Cause: every fourth year counts as a leap year, though 1900 was none.\n"
        "Fix: Centuries are now leap years only if they divide by 400.\n"
        "Risk: a stored date of 29 February 1900 no longer parses.",
    ]
    model = ScriptedModel(replies)
    task = "Fix the date parser"
    return iterant.iterate(task, checks=[TESTS], dir=folder, model=model, **options)


def price_of(supplier: str) -> str:
    """The price of a sack of flour."""
    return {"Millers": "$21.50 for 25 kg", "Stoneground": "$15.20 for 16 kg"}[supplier]


def research(**options):
    """The first claim of completion is too unsure, and is rejected."""

    def claim(confidence):
        return tool_call(
            "mark_goal_complete",
            summary="Compared both suppliers by the kilogram.",
            result_content="Millers is cheaper: $0.86 a kg against $0.95 at Stoneground.",
            confidence=confidence,
            tasks_completed=["Got both prices", "Compared them"],
            remaining_issues=["Delivery is not counted."],
        )

    def reflection(progress, achieved, confidence, done, insight):
        fields = {"progress": progress, "achieved": achieved, "confidence": confidence}
        return fields | {"done_tasks": done, "insights": [insight], "challenges": []}

    replies = [
        {
            "tasks": [
                "Get the price at Millers",
                "Get the price at Stoneground",
                "Compare by the kg",
            ]
        },
        tool_call("price_of", supplier="Millers"),
        reflection("One of two prices is known.", "no", 0.3, [1], "Prices are by the sack."),
        tool_call("price_of", supplier="Stoneground"),
        reflection("Both prices are known.", "partly", 0.55, [1, 2], "The sacks differ in size."),
        claim(0.6),
        reflection("The sums hold on a second look.", "yes", 0.85, [1, 2], "Compare unit prices."),
        claim(0.95),
    ]
    goal = "Find which of our two suppliers sells the cheaper flour"
    return iterant.goal(goal, tools=[price_of], model=ScriptedModel(replies), **options)


def search(criteria=None, **options):
    """All three hypotheses are weak, and a revision of the first is right."""
    revisions = itertools.count(1)

    def reply(prompt):
        approach = (*re.findall(r"(?m)^Approach: (.*)", prompt), "Work directly")[0]
        if "Revise the approach" in prompt:
            way = "Write it as two equations" if "Work" in approach else "Try every price"
            return f"1. {way}, and check the answer in both conditions (take {next(revisions)})."
        if "Reflect on it" in prompt:
            return "It met only one of the two conditions. Check both before answering."
        if "Synthesize" in prompt:
            return "The ball costs 5 cents, and the bat $1.05."
        if re.search(r"List \d", prompt):
            return "1. Work out the total less a dollar.\n2. Split it evenly.\n3. Guess a price."
        outcome, score, errors = {
            "Work": ("10 cents", 0.45, "Then the bat is only 90 cents more."),
            "Split": ("55 cents", 0.1, "It ignores the difference."),
            "Guess": ("1 dime", 0.3, "Nothing checks the guess."),
            "Write": ("5 cents", 0.95, "None"),
            "Try": ("5 cents", 0.85, "None"),
        }[approach.split()[0]]
        if criteria:
            return f"Final answer: {outcome}"
        return f"Outcome: {outcome}\nScore: {score}\nErrors: {errors}"

    question = "A bat and a ball cost $1.10, and the bat costs $1 more. What does the ball cost?"
    return iterant.explore(question, criteria, model=ScriptedModel(reply), **options)
