"""What an MCP client sees: the tools and their schemas, and progress and outcomes in words."""

import difflib
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any, cast, get_args

from jsonschema_rs import Draft202012Validator
from mcp.types import Tool, ToolAnnotations

from iterant import events
from iterant.api.arguments import LONGEST_TEXT
from iterant.engine import codec
from iterant.errors import UsageError
from iterant.fronts import verdict
from iterant.fronts.mcp.policy import McpPolicy
from iterant.options import OPTIONS, STRATEGIES, Option, limits_behind
from iterant.outcome import Outcome
from iterant.task.parse import MAX_CRITERIA

INSTRUCTIONS = (
    "iterant runs a model in a loop until stated criteria pass. Call check to test your own work, "
    "and the other tools to hand work over. Only the status done means that every criterion "
    "passed, and verified means that code, not a model, decided each one. Pass every "
    "warning on to the user."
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
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number"}
_DEMANDS = {
    "type": "must be of type {}",
    "enum": "must be one of {}",
    "minimum": "must be at least {}",
    "exclusiveMinimum": "must be above {}",
    "maximum": "must be at most {} on this server",
    "maxItems": "must have at most {} items",
    "maxLength": "must have at most {:,} characters",
}
_LONGEST_LINE = 300
_ANSWERS = {"needs_input": "an answer"} | dict.fromkeys(
    ("stuck", "gave_up"), "guidance as the answer"
)


def offered(policy: McpPolicy) -> dict[str, Tool]:
    return {name: _tool(policy, name) for name in (*policy.offered, "resume")}


def read_arguments(policy: McpPolicy, tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Some clients send null for whatever the model left out."""
    asked = {name: value for name, value in given.items() if value is not None}
    known = tool.input_schema["properties"]
    for name in sorted(asked.keys() - known.keys()):
        if (option := OPTIONS.get(name)) and option.mcp and option.gate and tool.name != "resume":
            raise policy.refusal(option.gate, name)
        if option and option.remote == "refused":
            raise UsageError(f"{tool.name} has no argument {name!r}; only the user can set it.")
        near = difflib.get_close_matches(name[:80], known, 1)
        hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(known)}."
        raise UsageError(f"{tool.name} has no argument {name[:80]!r}; {hint}")
    try:
        fault = next(Draft202012Validator(tool.input_schema, offline=True).iter_errors(asked), None)
    except UnicodeError:
        raise UsageError(f"In {tool.name}, a text holds a broken \\u escape; correct it.") from None
    if fault:
        if fault.kind.name == "required":
            raise UsageError(f"{tool.name} needs {TOOLS[tool.name][0]}; give it.")
        name = "an item of " * (len(fault.instance_path) > 1) + str(fault.instance_path[0])
        limit = reduce(getitem, fault.schema_path, cast(Any, tool.input_schema))
        demand = _DEMANDS[fault.kind.name].format(limit)
        raise UsageError(f"In {tool.name}, {name} {demand}; correct it and call again.")
    return asked


def progress(event: events.Event) -> str | None:
    """One line, or None for an event that is too small to report."""
    line = _progress(event)
    return line and _one_line(line)[:_LONGEST_LINE]


def report(outcome: Outcome) -> str:
    """The verdict comes first and the work's own text last, where it cannot pass for one."""
    lines = [_verdict(outcome)]
    for each in outcome.criteria:
        mark, judged = "PASS" if each.passed else "FAIL", " (judged)" * (each.basis == "judged")
        lines.append(f"[{mark}] {each.text} — {each.evidence}{judged}")
    if proof := verdict.proof_in_words(outcome, "prove"):
        lines.append(f"Proof: {proof}.")
    lines += [f"Warning: {warning.text}" for warning in outcome.warnings]
    if outcome.strategy == "check":
        return "\n".join(map(_one_line, lines))
    if outcome.changed_files:
        paths = ", ".join(outcome.changed_files)
        lines.append(f"Changed {paths}; `iterant undo {outcome.run}` takes that back.")
    if outcome.status != "done":
        limits = " or ".join(limits_behind(outcome.status))
        remedy = f"a higher {limits}" if limits else _ANSWERS.get(outcome.status)
        more = f" and {remedy}" if remedy else ""
        lines.append(f'To go on, call resume with run "{outcome.run}"{more}.')
    title = "Result" if outcome.status == "done" else verdict.kept_attempt(outcome).capitalize()
    result = f"\n\n{title}:\n{outcome.result}" if outcome.result else ""
    return "\n".join(map(_one_line, lines)) + result


def _tool(policy: McpPolicy, name: str) -> Tool:
    main, meaning, description = TOOLS[name]
    properties = {main: _text(meaning)}
    own = policy.own("iterate" if name == "resume" else name)
    if name == "resume":
        properties["answer"] = _text("The answer that the run waits for, or guidance.")
    else:
        description += _what_always_applies(own)
    ceilings = policy.ceilings(name) if name != "resume" else {}
    for option in OPTIONS.values():
        if option.mcp and _is_offered(policy, name, option):
            properties[option.name] = _schema(option, ceilings.get(option.name, option.le))
    if "dir" in properties:
        properties["dir"]["description"] += (
            f": one of {', '.join(map(str, policy.folders))}, or inside one. "
            "A relative path starts at the first."
        )
    has_effects = bool(policy.allowed or policy.config or policy.worker.external or "dir" in own)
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


def _is_offered(policy: McpPolicy, tool: str, option: Option) -> bool:
    if tool == "resume":
        return bool(option.limit)
    if not option.is_taken_by(tool) or (option.gate and option.gate not in policy.allowed):
        return False
    if option.limit:
        return STRATEGIES[tool].works
    # A single value of the operator's cannot be added to.
    return option.remote == "sets" or option.repeats or option.name not in policy.own(tool)


def _schema(option: Option, most: float | None) -> dict[str, Any]:
    schema: dict[str, Any]
    if option.repeats:
        schema = {"type": "array", "items": {"type": "string"}, "maxItems": MAX_CRITERIA}
    elif option.accepts == "Schema":  # some providers refuse an object without properties
        schema = {"type": "object", "properties": {}, "additionalProperties": True}
    elif option.accepts == "Duration":
        schema = {"type": "integer", "minimum": 1, "maximum": int(most or 0) or None}
    elif kind := _JSON_TYPES.get(option.type):
        schema = {
            "type": kind,
            "minimum": option.ge,
            "exclusiveMinimum": option.gt,
            "maximum": most,
        }
    elif choices := get_args(option.type):
        schema = {"type": "string", "enum": list(choices)}
    else:
        schema = _text("")
    return {key: v for key, v in schema.items() if v is not None} | {"description": option.mcp}


def _what_always_applies(own: Mapping[str, Any]) -> str:
    commands = (*own.get("checks", ()), *own.get("final_check", ()))
    always = [*own.get("criteria", ()), *(f"passes: {command}" for command in commands)]
    where = f" The workspace is {own['dir']}." if "dir" in own else ""
    return where + (f" These criteria always apply: {'; '.join(always)}." if always else "")


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "maxLength": LONGEST_TEXT, "description": description}


def _verdict(outcome: Outcome) -> str:
    checking = outcome.strategy == "check"
    if outcome.status != "done":
        if checking and outcome.status == "max_iterations":
            return f"Not passed: {outcome.reason}"
        return f"Not done ({outcome.status}): {outcome.reason}"
    word = "Passed" if checking else f"Run {outcome.run} is done"
    if outcome.verified:
        return f"{word}, verified by executed checks."
    return f"{word}, but not verified: {verdict.why_unverified(outcome)}."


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
