"""A program that crashes, and a revision that writes a file and prints the answer."""

from support.thinker import listed, path_of, python, step_of

STRATEGY, STATUS = "explore", "done"
TASK = "What is the sum of the numbers in numbers.txt?"
FILES = {"numbers.txt": "3 4"}
SUM = "open('litter', 'w'); print(sum(map(int, open('numbers.txt').read().split())))"


def reply(prompt):
    match step_of(prompt):
        case "reflect":
            return "Read the file."
        case "revise":
            return listed(f"{path_of(prompt)} again")
    return python("print(numbers)" if path_of(prompt) == "direct" else SUM)


def options(effect):
    return {"compute": True, "max_paths": 1}
