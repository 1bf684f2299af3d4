"""What the installed iterant offers, as seen from outside.

Each part of the surface maps names to lists of traits. A later release may add names and traits,
but no trait that starts with "needs", since callers of the earlier one do not give that.
"""

import asyncio
import dataclasses
import importlib
import inspect
import json
import typing
from contextlib import suppress
from unittest import mock

import click
from support.a2a_caller import message, request
from support.batches import read_results, write_tasks
from support.chat_server import ChatServer, call
from support.command import model_flags, run_iterant, wait_until
from support.mcp_client import connect
from support.releases import console_script, document, run_here, serving, write_files

import iterant

MODULES = ("iterant", "iterant.aio", "iterant.checks", "iterant.events", "iterant.testing")
TASK = 'Write a tagline | contains "bread"'
CARDS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
# Choices, and the edges of ranges. A flag that is not here is tried with no value.
VALUES = {
    "--retry": ["repair", "fresh", "auto"],
    "--strategy": ["iterate", "goal", "explore", "ask"],
    "--type": ["iterative", "reactive"],
    "--reasoning-effort": ["low", "medium", "high", "minimal"],
    "--port": ["0", "65535"],
    "--limit": ["0", "100000"],
    "--jobs": ["1", "1000"],
    "--temperature": ["0", "0.5", "2"],
    **dict.fromkeys(["--threshold", "--keep-threshold"], ("0", "0.5", "1")),
    **dict.fromkeys(["--max-cost", "--total-cost"], ("0.01", "1000")),
    **dict.fromkeys(["--timeout", "--check-timeout", "--older-than"], ("90", "30m")),
}


def broken(released, now):
    """One sentence for each promise of `released` that `now` does not keep."""
    faults = [f"{name} is gone" for name in released if name not in now]
    for name in released.keys() & now.keys():
        old, new = set(released[name]), set(now[name])
        faults += [f"{name} no longer: {t}" for t in old - new if not t.startswith("needs")]
        faults += [f"{name} now {t}" for t in new - old if t.startswith("needs")]
    return sorted(faults)


def commands(folder):
    unrun = mock.patch.object(click.Command, "main", autospec=True, return_value=0)
    with unrun as main, suppress(SystemExit):
        console_script()()
    group = main.call_args.args[0]
    return _command("iterant", click.Context(group, **group.context_settings))


def _command(path, context):
    command = context.command
    found = {path: ["runs alone"] * getattr(command, "invoke_without_command", False)}
    parameters = command.get_params(context)
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    for number, argument in enumerate(arguments, 1):
        found[f"{path} argument {number}"] = ["repeats"] * (argument.nargs == -1)
        found[path] += [f"needs argument {number}"] * argument.required
    for option in (each for each in parameters if isinstance(each, click.Option)):
        found[path] += [f"needs {max(option.opts, key=len)}"] * option.required
        for flag in (each for each in option.opts if each.startswith("--")):
            found[f"{path} {flag}"] = _option(context, option, flag)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        below = click.Context(command.get_command(context, name), context, name)
        found |= _command(f"{path} {name}", below)
    return found


def _option(context, option, flag):
    traits = ["is a switch" if option.is_flag else "takes a value", *["repeats"] * option.multiple]
    traits += [f"is also {other}" for other in option.opts if other != flag]
    traits += [f"is undone by {other}" for other in option.secondary_opts]
    if not option.is_flag:
        with suppress(click.UsageError):
            context.command.make_parser(context).parse_args([flag])
            traits.append("may be given bare")
    for value in VALUES.get(flag, ()):
        with suppress(click.BadParameter):
            option.type.convert(value, option, context)
            traits.append(f"takes {value}")
    return traits


def python(folder):
    found, public = {}, {}
    for module in map(importlib.import_module, MODULES):
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in public.items():
        if inspect.isclass(value):
            found |= _class(name, value, public)
        else:
            found[name] = ["is a module"] if inspect.ismodule(value) else _function(value)
    reasoner = iterant.IterativeReflectiveExpansion()
    found["iterant.IterativeReflectiveExpansion"] += [f"has {n}" for n in _public(vars(reasoner))]
    found["iterant.testing.ScriptedModel"] += ["has prompts"] * hasattr(
        iterant.testing.ScriptedModel([]), "prompts"
    )
    return found


def _public(names):
    return [name for name in names if not name.startswith("_")]


def _class(name, kind, public):
    bases = [other for other, base in public.items() if base in kind.__mro__[1:]]
    traits = [f"extends {base}" for base in bases]
    if issubclass(kind, BaseException):
        return {name: [*traits, "is an Exception"] if issubclass(kind, Exception) else traits}
    traits += _parameters(kind)
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        for field in _public(each.name for each in dataclasses.fields(kind)):
            traits += [f"has {field}", *(f"{field} may be {v!r}" for v in _literals(hints[field]))]
    # A model's methods are the engine's to call, and take types that are not public.
    methods = [] if kind is iterant.testing.ScriptedModel else _public(dir(kind))
    return {name: traits} | {
        f"{name}.{method}": _function(getattr(kind, method))
        for method in methods
        if inspect.isfunction(getattr(kind, method))
    }


def _function(function):
    traits = ["is async" if inspect.iscoroutinefunction(function) else "blocks"]
    for hint in typing.get_type_hints(function).values():
        if typing.get_origin(hint) is typing.Unpack:
            for name, kind in typing.get_type_hints(typing.get_args(hint)[0]).items():
                traits += [f"takes {name}=", *(f"{name} may be {v!r}" for v in _literals(kind))]
    return traits + _parameters(function)


def _literals(hint):
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [value for part in typing.get_args(hint) for value in _literals(part)]


def _parameters(function):
    traits = []
    for number, each in enumerate(inspect.signature(function).parameters.values(), 1):
        if each.name.startswith("_") or each.kind is each.VAR_KEYWORD:
            continue
        if each.kind is each.VAR_POSITIONAL:
            traits.append("takes any number of arguments")
            continue
        name = f"argument {number}" if each.kind is each.POSITIONAL_ONLY else each.name
        traits += [f"takes {name}="] * (each.kind is not each.POSITIONAL_ONLY)
        traits += [f"takes {name} in place {number}"] * (each.kind is not each.KEYWORD_ONLY)
        if each.default is each.empty:
            traits.append(f"needs {name}")
        elif name != "system_prompt":  # prompts may be reworded
            traits.append(f"{name} defaults to {each.default!r}")
    return traits


def _shape(name, value, found):
    """Adds the path of each field in a JSON value, with the types that are seen there."""
    kinds = {
        bool: "boolean",
        int: "number",
        float: "number",
        str: "string",
        dict: "object",
        list: "array",
    }
    found.setdefault(name, []).extend([] if value is None else [kinds[type(value)]])
    if isinstance(value, dict):
        for key, item in value.items():
            _shape(f"{name}.{key}", item, found)
    elif isinstance(value, list):
        for item in value:
            _shape(f"{name}[]", item, found)


def reply(body):
    """Brings a run of any strategy to an end, whatever the words of its prompts."""
    if "mark_goal_complete" in [tool["function"]["name"] for tool in body.get("tools", ())]:
        claim = {"summary": "Wrote it", "result_content": "Good bread", "confidence": 0.9}
        return call("mark_goal_complete", **claim, tasks_completed=["It"], remaining_issues=["No"])
    if "response_format" in body:
        return {"tasks": ["Write it"], "progress": "Written", "achieved": "yes"}
    return "Good bread"


def json_output(folder):
    found, bread = {}, ["--criterion", 'contains "bread"']
    schema = json.dumps({"type": "object"})
    write_files(folder / "work", {"a.cfg": "wrong\n"})
    write_files(folder, {"iterant.yml": "name: baker\n", "any.json": schema, "bad.yml": "max: ["})
    write_tasks(folder / "tasks.jsonl", 1)

    def run(command, *arguments, code=0):
        ran = run_iterant(command, *arguments, "--json", cwd=folder)
        assert ran.code == code, ran.err
        _shape(command, ran.json, found)

    def read(command, *arguments, code=0):
        _shape(command, document(command, *arguments, code=code), found)

    agent = "[ $ITERANT_ITERATION = 1 ] || echo right > a.cfg; echo '{}'"
    fixing = ["--dir", "work", "--check", "grep -qx right a.cfg", "--schema", "any.json"]
    run("iterate", "Put it right", "--agent", agent, *fixing, "--max", 1, code=1)
    run("resume", "last", "--max", 2)
    read("show", "last")
    run("check", "Good bread", *bread)
    with ChatServer(reply) as model:
        for command in ("goal", "explore", "ask", "run"):
            run(command, "Write a tagline", *bread, *model_flags(model))
        run("batch", "tasks.jsonl", "--out", "results.jsonl", *model_flags(model))
    _shape("batch results", read_results(folder / "results.jsonl"), found)
    read("runs")
    read("memory")
    read("prune", "--dry-run")
    read("validate", "--config", folder / "iterant.yml")
    read("validate", "--config", folder / "bad.yml", code=2)
    _shape("a refusal", document("show", "no-such-run", code=2), found)
    return found


def http(folder):
    found = {}
    write_files(folder / "work", {"a.cfg": "wrong\n"})
    write_files(folder, {"iterant.yml": "server: {strategy: iterate, allow: [agent]}\n"})
    with ChatServer(reply) as model:
        with serving("serve", "--dir", "work", *model_flags(model), cwd=folder) as caller:
            task = caller.send(TASK, agent="echo right > a.cfg; echo Good bread")
            _shape("a task that changed a file", task, found)
            _a2a(caller, found)
            _routes("serve", caller, task["id"], found, "/tasks/{run}/files/a.cfg", *CARDS)
        with serving("ui", *model_flags(model), cwd=folder) as caller:
            _routes("ui", caller, task["id"], found)
    return found


def _routes(command, caller, run, found, *more):
    """Of the page's own JSON only the addresses are held, as its fields may change."""

    def ask(method, path, run=run, **given):
        answer = caller.http.request(method, path.format(run=run), follow_redirects=True, **given)
        media = answer.headers.get("content-type", "").partition(";")[0]
        found[f"{command}: {method} {path}"] = [f"answers {answer.status_code} {media}"]
        return answer

    api = "/ui/api/runs"
    for path in ("/", "/health", "/ui", "/ui/", "/ui/api/access", api, api + "/{run}", *more):
        answer = ask("GET", path)
        if path in ("/health", *CARDS):
            _shape(f"{command}: {path} body", answer.json(), found)
    ask("GET", api + "/{run}/changes")  # refused for naming no attempt, but not as unknown
    form = {"strategy": "iterate", "text": "Write", "criteria": ["1 word"], "max_iterations": 1}
    short = ask("POST", api, json=form).json()["run"]
    wait_until(
        lambda: json.loads(run_here("show", short, "--json")[1]).get("status") == "max_iterations"
    )
    ask("POST", api + "/{run}/resume", short, json={"max_iterations": 2})
    ask("POST", api + "/{run}/cancel", short, json={})


def _a2a(caller, found):
    def rpc(method, **params):
        version = {"A2A-Version": "1.0"} if method[0].isupper() else {}
        answer = caller.http.post("/", json=request(method, **params), headers=version)
        streamed = [line[5:] for line in answer.text.splitlines() if line.startswith("data:")]
        replies = [json.loads(text) for text in streamed or [answer.text]]
        found[method] = [f"error {each['error']['code']}" for each in replies if "error" in each]
        if streamed:  # what a stream tells depends on timing
            found[method] += ["streams"] * ("result" in replies[-1])
        else:
            _shape(f"{method} result", replies[-1].get("result"), found)
        return replies[-1].get("result")

    asked = {"strategy": "iterate", "criteria": ['contains "bread"'], "require_verified": True}
    asked |= {"yes": True, "max_iterations": 2, "token_budget": 100_000, "timeout": 60}
    task = rpc("message/send", message=message("Write a tagline", **asked))["id"]
    rpc("message/stream", message=message(TASK))
    for method in ("tasks/get", "tasks/cancel", "tasks/resubscribe"):
        rpc(method, id=task)
    for method in ("SendMessage", "SendStreamingMessage"):
        rpc(method, message={"messageId": method, "role": "ROLE_USER", "parts": [{"text": TASK}]})
    for method in ("GetTask", "CancelTask", "SubscribeToTask"):
        rpc(method, id=task)
    rpc("ListTasks")


def mcp(folder):
    async def listed():
        async with connect("--allow-commands", "--allow-dir", folder, cwd=folder) as client:
            return (await client.list_tools()).tools

    found = {}
    for tool in asyncio.run(listed()):
        found[tool.name] = [f"needs {name}" for name in tool.input_schema.get("required", ())]
        found[tool.name] += [f"gives {name}" for name in tool.output_schema["properties"]]
        for name, schema in tool.input_schema["properties"].items():
            forms = schema.get("anyOf", [schema])
            types = [form.get("type", []) for form in forms]
            found[f"{tool.name}.{name}"] = [
                *(kind for each in types for kind in ([each] if isinstance(each, str) else each)),
                *(f"may be {value}" for form in forms for value in form.get("enum", ())),
                *["integer"] * ("number" in types),
            ]
    return found


PARTS = {part.__name__: part for part in (commands, python, json_output, http, mcp)}
