"""The tools that a policy offers, and checking a call against what was offered."""

import difflib
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp.types import Tool, ToolAnnotations

from iterant import events
from iterant.api.arguments import LONGEST_TEXT
from iterant.engine import codec
from iterant.errors import UsageError
from iterant.fronts.mcp.policy import McpPolicy, refusal
from iterant.outcome import Outcome
from iterant.task.parse import MAX_CRITERIA

INSTRUCTIONS = (
    "iterant runs a model in a loop until stated criteria pass. Call check to test your own work, "
    "and the other tools to hand work over. Only the status done means that every criterion "
    "passed, and verified means that code, not a model, decided each one."
)
# Each tool's main argument, what that is, and what the tool does.
TOOLS = {
    "iterate": (
        "task",
        "What is to be done. The worker cannot see your conversation, so include all it needs.",
        "Have a task worked on, evaluated and repaired until every criterion passes. Ends on the "
        "best attempt. With no criteria, it proposes some and waits for resume.",
    ),
    "goal": (
        "goal",
        "What should be true at the end.",
        "Reach a goal of several steps: plan, act and reflect until a completion is accepted.",
    ),
    "explore": (
        "question",
        "The question, with all the facts that bear on it.",
        "Answer a hard question by trying several lines of reasoning and revising the weak ones.",
    ),
    "check": (
        "text",
        "The text that criteria apply to. Commands find it in the file $ITERANT_OUTPUT.",
        "Evaluate criteria now, once, on a text or on the files as they are. Gives pass or fail "
        "with evidence for each. Use it before you say that work is finished.",
    ),
    "resume": (
        "run",
        'The id of a run that this server began, or "last".',
        "Go on with a run that is not done: answer its question, give guidance where it is stuck, "
        "or raise the limit that ended it.",
    ),
}
_LIMITS = {
    "max_iterations": "The most iterations.",
    "token_budget": "The most tokens, prompts and replies together.",
    "timeout": "The most seconds.",
}
_GATES = {"checks": "--allow-commands", "dir": "--allow-dir"}


def offered(policy: McpPolicy) -> dict[str, Tool]:
    return {name: _tool(policy, name) for name in (*policy.own, "resume")}


def read_arguments(tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Some clients send null for whatever the model left out."""
    asked = {name: value for name, value in given.items() if value is not None}
    known = tool.input_schema["properties"]
    for name in sorted(asked.keys() - known.keys()):
        if name in _GATES and tool.name != "resume":
            raise refusal(name, _GATES[name])
        near = difflib.get_close_matches(name[:80], known, 1)
        hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(known)}."
        raise UsageError(f"{tool.name} has no argument {name[:80]!r}; {hint}")
    if fault := best_match(Draft202012Validator(tool.input_schema).iter_errors(asked)):
        if fault.validator == "required":
            raise UsageError(f"{tool.name} needs {TOOLS[tool.name][0]}; give it.")
        name = "an item of " * (len(fault.path) > 1) + str(fault.path[0])
        demand = {
            "type": "must be of type {}",
            "minimum": "must be at least {}",
            "maximum": "must be at most {} on this server",
            "maxItems": "must have at most {} items",
            "maxLength": "must have at most {:,} characters",
        }[str(fault.validator)].format(fault.validator_value)
        raise UsageError(f"In {tool.name}, {name} {demand}; correct it and call again.")
    return asked


def _tool(policy: McpPolicy, name: str) -> Tool:
    main, meaning, description = TOOLS[name]
    properties = {main: _text(meaning)}
    if name == "resume":
        properties["answer"] = _text("The answer that the run waits for, or guidance.")
    else:
        properties |= _done_means(policy, name)
        description += _what_always_applies(policy.own[name])
    if name != "check":
        ceilings = policy.ceilings(name) if name != "resume" else {}
        for limit, words in _LIMITS.items():
            most = {"maximum": int(ceilings[limit])} if ceilings.get(limit, 0) >= 1 else {}
            properties[limit] = {"type": "integer", "minimum": 1, **most, "description": words}
    own = policy.own.get(name, policy.own["iterate"])
    has_effects = bool(policy.commands or policy.folders or {"dir", "agent", "config"} & own.keys())
    return Tool(
        name=name,
        description=description,
        input_schema={
            "type": "object",
            "properties": properties,
            "required": [] if name == "check" else [main],
            "additionalProperties": False,
        },
        output_schema=codec.adapter(Outcome).json_schema(),
        annotations=ToolAnnotations(
            read_only_hint=name == "check" and not has_effects, destructive_hint=has_effects
        ),
    )


def _done_means(policy: McpPolicy, name: str) -> dict[str, Any]:
    properties = {
        "criteria": _texts(
            "What must be true of the result, one thing each, in plain words. Code decides "
            'those such as: under 50 words; contains "refund"; valid JSON. A model judges the rest.'
        )
    }
    if policy.commands:
        properties["checks"] = _texts("Shell commands that must exit 0, such as pytest -q.")
    if "schema" not in policy.own[name]:
        properties["schema"] = {
            "type": "object",
            "properties": {},  # some providers refuse an object without
            "additionalProperties": True,
            "description": "A JSON Schema that the result must fit.",
        }
    if policy.folders:
        properties["dir"] = _text(
            f"The folder to work in: one of {', '.join(map(str, policy.folders))}, or inside one. "
            "A relative path starts at the first."
        )
    return properties


def _what_always_applies(own: Mapping[str, Any]) -> str:
    always = [*own.get("criteria", ()), *(f"passes: {cmd}" for cmd in own.get("checks", ()))]
    where = f" The workspace is {own['dir']}." if "dir" in own else ""
    return where + (f" These criteria always apply: {'; '.join(always)}." if always else "")


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "maxLength": LONGEST_TEXT, "description": description}


def _texts(description: str) -> dict[str, Any]:
    items = {"type": "string"}
    return {"type": "array", "items": items, "maxItems": MAX_CRITERIA, "description": description}


LONGEST_LINE = 300
_NEXT = {
    "needs_input": "an answer",
    "stuck": "guidance as the answer",
    "gave_up": "guidance as the answer",
    "max_iterations": "a higher max_iterations",
    "budget": "a higher token_budget",
    "timeout": "a higher timeout",
}


def progress(event: events.Event) -> str | None:
    """One line, or None for an event that is too small to report."""
    line = _progress(event)
    return line and _one_line(line)[:LONGEST_LINE]


def report(outcome: Outcome) -> str:
    """The verdict comes first and the work's own text last, where it cannot pass for one."""
    lines = [_verdict(outcome)]
    for each in outcome.criteria:
        mark, judged = "PASS" if each.passed else "FAIL", " (judged)" * (each.basis == "judged")
        lines.append(f"[{mark}] {each.text} — {each.evidence}{judged}")
    if outcome.strategy == "check":
        return "\n".join(map(_one_line, lines))
    if outcome.changed_files:
        paths = ", ".join(outcome.changed_files)
        lines.append(f"Changed {paths}; `iterant undo {outcome.run}` takes that back.")
    if outcome.status != "done":
        more = f" and {_NEXT[outcome.status]}" if outcome.status in _NEXT else ""
        lines.append(f'To go on, call resume with run "{outcome.run}"{more}.')
    title = "Result" if outcome.status == "done" else "Best attempt"
    result = f"\n\n{title}:\n{outcome.result}" if outcome.result else ""
    return "\n".join(map(_one_line, lines)) + result


def _verdict(outcome: Outcome) -> str:
    checking = outcome.strategy == "check"
    if outcome.status != "done":
        if checking and outcome.status == "max_iterations":
            return f"Not passed: {outcome.reason}"
        return f"Not done ({outcome.status}): {outcome.reason}"
    word = "Passed" if checking else f"Run {outcome.run} is done"
    if outcome.verified:
        return f"{word}, verified by executed checks."
    why = "a model judged it" if outcome.criteria else "it had no criteria"
    return f"{word}, but not verified: {why}."


def _progress(event: events.Event) -> str | None:
    match event:
        case events.RunStarted() if event.strategy != "check":
            return f"{'Resuming run' if event.resumed else 'Run'} {event.run}: {event.strategy}"
        case events.Notice():
            return event.text
        case events.IterationStarted():
            return f"Iteration {event.iteration} of {event.limit}"
        case events.Working() if event.activity.startswith("check: "):
            return f"Running the {event.activity}"
        case events.ToolCalled():
            return f"Calling {event.name}"
        case events.Evaluated():
            failing = [each.text for each in event.criteria if not each.passed]
            total = len(event.criteria)
            tally = f"{total - len(failing)} of {total} criteria pass"
            return f"{tally}; failing: {'; '.join(failing)}" if failing else tally
        case events.Planned():
            return "Plan: " + "; ".join(f"{task.text} ({task.state})" for task in event.tasks)
        case events.PathProposed():
            return f"Path {event.path}: {event.text}"
    return None


def _one_line(text: str) -> str:
    return " ".join(text.split())
