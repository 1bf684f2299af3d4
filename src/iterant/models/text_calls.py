"""Recovering tool calls that arrived as text, in the forms that open models are trained on."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from iterant.models.base import ToolSpec
from iterant.models.replies import closing, read_value


@dataclass
class RawCall:
    """A call as it arrived, before its id and arguments are checked."""

    name: str = ""
    arguments: Any = ""
    id: str = ""
    unfinished: bool = False


Tools = Mapping[str, ToolSpec]
# A reader gets the match that opens a call, and gives the calls and where they end.
Reader = Callable[[re.Match[str], Tools], tuple[list[RawCall], int]]

_NAME = r"(?P<name>[\w.-]{1,128})"
_WRAPPERS = re.compile(
    r"</?(?:\w+:|｜DSML｜)?(?:tool_calls?|function_calls?|function|TOOLCALL)>|\[TOOL_CALLS\]"
    r"|<[|｜](?:tool[_▁]calls?(?:_section)?[_▁](?:begin|start|end)|python_(?:tag|start|end)"
    r"|call|eom_id|eot_id|(?:START|END)_ACTION)[|｜]>|<\|start\|>assistant"
)


def recover(text: str, offered: Sequence[ToolSpec]) -> tuple[str, list[RawCall]]:
    """The text without its calls, and the calls. Text that holds none comes back unchanged."""
    tools = {tool.name: tool for tool in offered}
    if calls := _whole_reply(text, tools):
        return "", calls
    # The form that opens first wins: a later marker may be inside a file that is being written.
    starts = [(next(_unquoted(opener, text), None), opener, reader) for opener, reader in _FORMS]
    present = [(found.start(), opener, reader) for found, opener, reader in starts if found]
    for _, opener, reader in sorted(present, key=lambda form: form[0]):
        prose, calls, position, end = "", [], 0, 0
        for found in _unquoted(opener, text):
            if found.start() < end:
                continue
            read, end = reader(found, tools)
            if read:
                prose += text[position : found.start()]
                calls += read
                position = end
        # One real tool shows that these are calls; the model is then told of any that is not.
        if any(call.name in tools for call in calls):
            return _WRAPPERS.sub("", prose + text[position:]).strip(), calls
    return text, []


def _unquoted(opener: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """A call in a code span, before any real one, is an example that the model is showing."""
    ticks, position, started = 0, 0, False
    for found in opener.finditer(text):
        ticks += text.count("`", position, found.start())
        position = found.start()
        if started or ticks % 2 == 0:
            started = True
            yield found


def _whole_reply(text: str, tools: Tools) -> list[RawCall]:
    """Llama's forms have no marker, so they count only when the reply is nothing else."""
    body = text.strip()
    if fenced := re.fullmatch(r"```(?:json|xml|tool_\w+)?\s*\n(.*)```", body, re.S):
        body = fenced[1].strip()
        if body.startswith("<"):
            return recover(body, list(tools.values()))[1]
    body = re.sub(r"^<\|(?:python_tag|python_start|tool_call_start)\|>|<\|\w+\|>$", "", body)
    calls, position = [], 0
    while body.startswith(("{", "["), position) and (end := closing(body, position)):
        try:
            calls += _from_json(read_value(body[position:end]))
        except ValueError:
            break
        position = len(body) - len(body[end:].lstrip(" \r\n\t;,"))
    if position < len(body):
        marked = body.startswith("[") or body != text.strip()
        calls = _pythonic(body) if marked else []
    return calls if all(call.name in tools for call in calls) else []


def _from_json(value: Any) -> list[RawCall]:
    if isinstance(value, list):
        return [call for item in value for call in _from_json(item)]
    if not isinstance(value, dict):
        raise ValueError("not a call")
    for wrapper in ("tool_calls", "tool_call", "function"):
        if isinstance(value.get(wrapper), dict | list):
            return _from_json(value[wrapper])
    name = value.get("name") or value.get("tool_name")
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in value]
    others = set(value) - {"name", "tool_name", "type", "id", "tool_call_id", *keys}
    if not isinstance(name, str) or others:
        raise ValueError("not a call")
    return [RawCall(name, value[keys[0]] if keys else {})]


def _pythonic(body: str) -> list[RawCall]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(body.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return []
    calls = []
    for node in tree.elts if isinstance(tree, ast.List) else [tree]:
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            return []
        try:
            named = {k.arg: read_value(ast.unparse(k.value)) for k in node.keywords}
        except (ValueError, RecursionError):
            named = {None: None}
        readable = not node.args and None not in named
        calls.append(RawCall(node.func.id, named if readable else ast.unparse(node)))
    return calls


def _json_call(found: re.Match[str], tools: Tools) -> tuple[list[RawCall], int]:
    """A marker, then JSON that holds the name and the arguments."""
    text, start = found.string, found.end()
    end = closing(text, start)
    try:
        if end:
            return _from_json(read_value(text[start:end])), end
    except ValueError:
        pass
    name = re.compile(rf"""["']name["']\s*:\s*["']{_NAME}""").search(text, start, end or len(text))
    return [RawCall(name["name"], unfinished=True)] if name else [], end or len(text)


def _named_call(found: re.Match[str], tools: Tools) -> tuple[list[RawCall], int]:
    """A marker that holds the name, then the arguments as JSON."""
    text, start = found.string, found.end()
    end = closing(text, start)
    call = RawCall(found["name"], text[start:end], unfinished=end is None)
    fence = re.compile(r"\s*```|").match(text, end or len(text))
    return [call], fence.end() if fence else len(text)


def _gemma_call(found: re.Match[str], tools: Tools) -> tuple[list[RawCall], int]:
    """Like JSON, but keys are bare and a special token stands for the quotation mark."""
    rest = re.compile(r'((?:<\|"\|>.*?<\|"\|>|[^<])*+)<tool_call\|>', re.S)
    body = rest.match(found.string, found.end())
    if not body:
        return [RawCall(found["name"], unfinished=True)], len(found.string)
    parts = [
        json.dumps(part) if position % 2 else re.sub(r"([\w-]+)\s*:", r'"\1":', part)
        for position, part in enumerate(body[1].split('<|"|>'))
    ]
    return [RawCall(found["name"], "".join(parts))], body.end()


def _tagged(parameter: str, closer: str) -> Reader:
    """A marker that holds the name, then one pair of tags for each argument."""
    argument, end = re.compile(rf"\s*{parameter}", re.S), re.compile(rf"\s*{closer}")

    def read(found: re.Match[str], tools: Tools) -> tuple[list[RawCall], int]:
        text, position, name = found.string, found.end(), found["name"]
        schemas = tools[name].parameters.get("properties", {}) if name in tools else {}
        arguments = {}
        while pair := argument.match(text, position):
            value = pair["value"].removeprefix("\n").removesuffix("\n")
            arguments[pair["key"]] = _typed(value, schemas.get(pair["key"]))
            position = pair.end()
        closed = end.match(text, position)
        call = RawCall(name, arguments, unfinished=not closed)
        return [call], closed.end() if closed else len(text)

    return read


def _typed(value: str, schema: Any) -> Any:
    """Tags carry only text, so the tool's schema says whether 42 is a number."""
    if not isinstance(schema, dict):
        return value
    options = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    kinds = [option.get("type") for option in options if isinstance(option, dict)]
    if any("string" in kind for kind in kinds if kind) or value in schema.get("enum", ()):
        return value
    try:
        return read_value(value)
    except ValueError:
        return value


_DSML = r"(?:｜DSML｜)?"
_ROWS: list[tuple[str, Reader]] = [
    # Qwen3-Coder, Nemotron, Seed
    (
        rf"<function={_NAME}>(?!\s*\{{)",
        _tagged(
            r"<parameter=(?P<key>[^>\n]+)>(?P<value>.*?)</parameter>",
            r"</(?:function|tool_call)>",
        ),
    ),
    # MiniMax, DeepSeek 3.2
    (
        rf'<{_DSML}invoke name="{_NAME}">',
        _tagged(
            rf'<{_DSML}parameter name="(?P<key>[^"]+)"[^>]*>(?P<value>.*?)</{_DSML}parameter>',
            rf"</{_DSML}invoke>",
        ),
    ),
    # GLM
    (
        rf"<tool_call>\s*{_NAME}(?=\s*(?:<arg_key>|</tool_call>))",
        _tagged(
            r"<arg_key>(?P<key>[^<]+)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>",
            r"</tool_call>",
        ),
    ),
    # Hermes, Qwen, SmolLM, Granite, Phi, Command R, older Mistral
    (
        r"(?:<tool_calls?>|<\|tool_call\|>|<TOOLCALL>|\[TOOL_CALLS\]|<\|python_tag\|>"
        r"|<\|START_ACTION\|>|\bfunctools)\s*(?=[{\[])",
        _json_call,
    ),
    # Llama 3.1, Functionary
    (rf"<function={_NAME}>\s*(?=\{{)", _named_call),
    # Mistral
    (rf"\[TOOL_CALLS\]\s*{_NAME}(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?\s*(?=\{{)", _named_call),
    # DeepSeek 3 and R1, then 3.1
    (rf"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{_NAME}\s*```json\s*(?=\{{)", _named_call),
    (rf"<｜tool▁call▁begin｜>{_NAME}<｜tool▁sep｜>\s*(?=\{{)", _named_call),
    # Kimi
    (
        rf"<\|tool_call_begin\|>\s*(?:functions\.)?{_NAME}:\d+\s*"
        r"<\|tool_call_argument_begin\|>\s*(?=\{)",
        _named_call,
    ),
    # Gemma 4
    (rf"<\|tool_call>call:{_NAME}(?=\{{)", _gemma_call),
    # gpt-oss
    (
        rf"(?:<\|channel\|>\w+ )?to=functions\.{_NAME}[^{{\n]{{0,80}}<\|message\|>\s*(?=\{{)",
        _named_call,
    ),
]
_FORMS = [(re.compile(opener), reader) for opener, reader in _ROWS]
