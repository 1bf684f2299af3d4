"""A small model spoils a file again and again, and its second plan starts from the original."""

STRATEGY, STATUS, SMALL = "goal", "done", True
TASK = "Change the value in a.cfg"
FILES = {"a.cfg": "wrong\n", "check.sh": "grep -qx right a.cfg\n"}


def reply(prompt):
    if "You plan the work" in prompt:
        return {"steps": [{"task": "Set the value", "tool": "write_file"}]}
    step = prompt.rpartition("Next step: ")[2]
    if "The goal was" in step:
        return {"result_content": "Changed", "summary": "Changed it", "confidence": 0.9}
    from_the_original = "An earlier try ended" in prompt and "spoilt" not in prompt
    return "```\nright\n```" if from_the_original else f"```\nspoilt {len(prompt)}\n```"


def options(effect):
    return {"checks": ["sh check.sh"]}
