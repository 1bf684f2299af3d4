"""What the embedded model is sent: tools written as text, escaped text, and a reply's grammar.

Grammars are in the Lark dialect of llguidance, which xllamacpp is built with.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from iterant.models.base import Listener, Message, Request, ToolSpec
from iterant.models.history import sendable
from iterant.models.providers import Quirks

if TYPE_CHECKING:
    import httpx2

OPEN, CLOSE = "<tool_call>", "</tool_call>"
_MOST_CALLS = 4  # a small model that may list calls without end does
# Once a small model has seen calls, a reply that opens with any other tag is a botched call.
_WORDS = r"WORDS: /[^<\s](.|\n)*/"
_JSON_STYLE = {
    # Given free whitespace, a small model can spend its whole reply on it.
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    # Enforce what a grammar can, and leave keywords such as uniqueItems to the caller's check.
    "lenient": True,
    "coerce_one_of": True,
}
_CANDIDATE = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z_]{1,30}\]")
_MARK = "\u2060"


def as_plain_chat(request: Request, quirks: Quirks) -> Request:
    """For a chat template that knows no tools: tools, calls and results written into the text."""
    messages = [_as_text(message) for message in sendable(request, quirks)]
    if request.tools:
        after_system = int(bool(messages) and messages[0].role == "system")
        messages.insert(after_system, Message("system", _describe(request.tools)))
    return replace(request, messages=messages, tools=())


def _describe(tools: Sequence[ToolSpec]) -> str:
    listed = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]
    return (
        f"You have access to the following tools:\n<tools>{_dump(listed)}</tools>\n\n"
        f'To use a tool, reply in this format:\n{OPEN}[{{"name": "tool_name", "arguments": '
        f'{{"argument": "value"}}}}]{CLOSE}\n'
        "When you have what you need, answer in plain text."
    )


def _as_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"<tool_response>\n{message.text}\n</tool_response>")
    calls = [{"name": call.name, "arguments": call.arguments} for call in message.tool_calls]
    return Message(message.role, message.text + (f"{OPEN}{_dump(calls)}{CLOSE}" if calls else ""))


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class CallHider(Listener):
    """Passes on a reply's text up to its calls, and the calls as unseen output."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._held = ""
        self._in_calls = False

    def text(self, piece: str) -> None:
        if self._in_calls:
            self._listener.unseen(piece)
            return
        shown, tag, calls = (self._held + piece).partition(OPEN)
        self._in_calls, self._held = bool(tag), ""
        if not tag and (start := shown.rfind("<")) >= 0 and OPEN.startswith(shown[start:]):
            shown, self._held = shown[:start], shown[start:]
        if shown:
            self._listener.text(shown)
        if tag:
            self._listener.unseen(tag + calls)

    def unseen(self, piece: str) -> None:
        self._listener.unseen(piece)

    def restart(self) -> None:
        self._held, self._in_calls = "", False
        self._listener.restart()

    def finish(self) -> None:
        if self._held:
            self._listener.text(self._held)


async def enforceable_schema(
    client: "httpx2.AsyncClient", schema: dict[str, Any]
) -> dict[str, Any]:
    """The schema, or its outline where llguidance cannot compile it (a look-ahead, say).

    llama.cpp drops a grammar that does not compile and goes on without a word. So ask for one
    token under a grammar that starts with a character no model would choose.
    """
    probe = f'%llguidance {{}}\nstart: "~" {_json(schema)}\n'
    body = {"prompt": "1, 2, 3,", "n_predict": 1, "temperature": 0, "grammar": probe}
    response = await client.post("/completion", content=json.dumps(body))
    if response.is_success and response.json()["content"].startswith("~"):
        return schema
    outline: dict[str, Any] = {key: schema[key] for key in ("type", "required") if key in schema}
    if "properties" in schema:
        outline["properties"] = {
            name: {"type": part["type"]} if isinstance(part, dict) and "type" in part else {}
            for name, part in schema["properties"].items()
        }
    return outline


def reply_grammar(request: Request, end: int, *, listed: bool = True) -> str | None:
    """The grammar for a model whose calls llama.cpp does not read. `end` is its last token's id.

    Calls are `listed` between one pair of tags, as SmolLM2 writes them, or each has its own.
    """
    answer = "WORDS" if request.schema is None else _json(request.schema)
    rules = [f"answer: {answer}", _WORDS]
    if request.tools:
        prose_first = request.schema is None and not request.must_call
        rules += [
            "reply: opening calls" + ("" if request.must_call else " | answer"),
            f'opening[lazy]: {"WORDS?" * prose_first} "{OPEN}"',
            *_calls(request.tools, listed=listed),
        ]
    elif request.schema is not None or any(message.tool_calls for message in request.messages):
        rules.append("reply: answer")
    else:
        return None
    # llama.cpp lets a grammar end on one token only, and for SmolLM2 picks one that the model
    # never writes. Unless the real one is named, text and numbers run on to the length limit.
    gap = "" if listed else '"\\n"? '  # SmolLM3 starts every reply on a new line
    return "\n".join(("%llguidance {}", f"start: {gap}reply <[{end}]>?", *rules, ""))


def _calls(tools: Sequence[ToolSpec], *, listed: bool) -> list[str]:
    more, tagged = f"{{0,{_MOST_CALLS - 1}}}", f'gap call gap "{CLOSE}"'
    rules = [
        f'calls: "[" gap call ("," gap call){more} gap "]" "{CLOSE}"'
        if listed
        else f'calls: {tagged} (gap "{OPEN}" {tagged}){more}',
        'gap: (" " | "\\n")?',
        "call: " + " | ".join(f"call_{index}" for index in range(len(tools))),
    ]
    for index, tool in enumerate(tools):
        head = json.dumps(f'{{"name": {json.dumps(tool.name)}, "arguments": ')
        # A rule for each tool keeps the `$ref`s of its schema pointing at that schema.
        rules.append(f'call_{index}: {head} {_json(_closed(tool.parameters))} "}}"')
    return rules


def _closed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Forbid made-up arguments, unless the tool says that it takes them or names none."""
    closing = {"additionalProperties": False} if "properties" in parameters else {}
    return {"type": "object", **closing, **parameters}


def _json(schema: dict[str, Any]) -> str:
    return "%json " + json.dumps({**schema, "x-guidance": _JSON_STYLE})


async def escape_control_tokens(client: "httpx2.AsyncClient", value: Any) -> Any:
    """A copy of a JSON value in which no string spells one of this model's control tokens.

    llama.cpp reads control tokens, such as <|im_end|>, anywhere in the filled-in chat template, so
    a file that holds one could end its turn and open a system turn. An invisible mark breaks it up.
    """
    candidates: set[str] = set()
    _map_strings(value, lambda text: candidates.update(_CANDIDATE.findall(text)))
    if not candidates:
        return value
    # A control token is one piece only when the tokenizer is told to look for them.
    controls = await _pieces(client, candidates, True) - await _pieces(client, candidates, False)

    def broken(match: re.Match[str]) -> str:
        token = match[0]
        return token[0] + _MARK + token[1:] if token in controls else token

    return _map_strings(value, lambda text: _CANDIDATE.sub(broken, text))


def unescape(value: Any) -> Any:
    """Take the mark out of what a model copied."""
    return _map_strings(value, lambda text: re.sub(rf"(?<=[<\[]){_MARK}", "", text))


async def _pieces(client: "httpx2.AsyncClient", texts: Iterable[str], special: bool) -> set[str]:
    content = "\n".join(texts).encode(errors="replace").decode()
    body = {"content": content, "with_pieces": True, "parse_special": special}
    tokens = (await client.post("/tokenize", json=body)).raise_for_status().json()["tokens"]
    return {token["piece"] for token in tokens if isinstance(token["piece"], str)}


def _map_strings(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): _map_strings(item, change) for key, item in value.items()}
    return value
