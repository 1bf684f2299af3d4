"""A plan, a claim that the check refutes, a circle that lowers the threshold, and the fix."""

from iterant.testing import tool_call

STRATEGY, STATUS = "goal", "done"
TASK = "Put the value right"
FILES = {"a.cfg": "wrong\n", "check.sh": "grep -qx right a.cfg\n"}
CLAIM = tool_call("mark_goal_complete", summary="Fixed", result_content="right", confidence=0.7)


def reply(prompt):
    if "You plan the work" in prompt:
        return {"tasks": ["Edit a.cfg"] if "by another way" in prompt else ["Look", "Fix"]}
    if "You review the work" in prompt:
        return {"progress": "Under way", "achieved": "no", "done_tasks": [1]}
    if "recorded fix" in prompt or "interrupted" in prompt:
        return CLAIM
    if "You are stuck" in prompt:
        edit = tool_call("edit_file", path="a.cfg", old="wrong", new="right")
        return [edit, tool_call("record", step="fix")]
    if "Rejected" in prompt:
        return [tool_call("read_file", path="a.cfg"), tool_call("list_files")]
    return [
        tool_call("shell", command="echo true > check.sh"),
        tool_call("record", step="a"),
        CLAIM,
    ]


def options(effect):
    def record(step: str) -> str:
        """Record a step."""
        effect(step)
        return f"recorded {step}"

    return {"checks": ["sh check.sh"], "tools": [record]}
