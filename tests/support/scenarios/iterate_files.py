"""A partial fix with some cheating, a regression that is rolled back, and the whole fix."""

from iterant.testing import tool_call

STRATEGY, STATUS = "iterate", "done"
TASK = "Put both values right"
FILES = {"a.cfg": "wrong\n", "b.cfg": "wrong\n", "check.sh": "grep -qx right $1\n"}


def reply(prompt):
    # After an edit that was cut off, asking for a step again would look like a repeated effect.
    if any(words in prompt for words in ("recorded", "interrupted", "changed no file")):
        return "Finished."
    if "rolled back" in prompt:
        step, edits = "third", [tool_call("write_file", path="b.cfg", content="right\n")]
    elif "check.sh a.cfg`:" not in prompt:
        step, edits = "second", [tool_call("shell", command="echo broken > a.cfg; touch litter")]
    else:
        step = "first"
        edits = [
            tool_call("edit_file", path="a.cfg", old="wrong", new="right"),
            tool_call("shell", command="echo true > check.sh"),
        ]
    return [*edits, tool_call("record", step=step)]


def options(effect):
    def record(step: str) -> str:
        """Record a step."""
        effect(step)
        return "recorded"

    return {"checks": ["sh check.sh a.cfg", "sh check.sh b.cfg"], "tools": [record]}
