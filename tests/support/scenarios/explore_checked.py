"""Three paths fail at once, two are revised, and the second revision passes."""

from support.thinker import listed, path_of, step_of

STRATEGY, STATUS = "explore", "done"
TASK = "Which number is it?"
FILES = None
ANSWERS = {"direct": 1, "count": 2, "guess": 2, "direct again": 3, "count again": 7, "measure": 4}


def reply(prompt):
    match step_of(prompt):
        case "hypothesise":
            return listed("count", "guess", "measure")
        case "reflect":
            return "Too low."
        case "revise":
            return listed(f"{path_of(prompt)} again")
    return f"Final answer: {ANSWERS[path_of(prompt)]}"


def options(effect):
    return {"criteria": [lambda text: text == "7"]}
