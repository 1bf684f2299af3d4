"""Grammars for replies, in the Lark dialect of llguidance, which xllamacpp is built with."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from iterant.models.base import Request, ToolSpec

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


async def enforceable(client: "httpx2.AsyncClient", schema: dict[str, Any]) -> dict[str, Any]:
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


def for_reply(request: Request, end: int) -> str | None:
    """The grammar for a model that is given no tools natively. `end` is its last token's id."""
    answer = "WORDS" if request.schema is None else _json(request.schema)
    rules = [f"answer: {answer}", _WORDS]
    if request.tools:
        prose_first = request.schema is None and not request.must_call
        rules += [
            "reply: opening calls" + ("" if request.must_call else " | answer"),
            f'opening[lazy]: WORDS? "{OPEN}"' if prose_first else f'opening: "{OPEN}"',
            *_calls(request.tools),
        ]
    elif request.schema is not None or any(message.tool_calls for message in request.messages):
        rules.append("reply: answer")
    else:
        return None
    # llama.cpp lets a grammar end on one token only, and for SmolLM2 picks one that the model
    # never writes. Unless the real one is named, text and numbers run on to the length limit.
    return "\n".join(("%llguidance {}", f"start: reply <[{end}]>?", *rules, ""))


def _calls(tools: Sequence[ToolSpec]) -> list[str]:
    rules = [
        f'calls: "[" gap call ("," gap call){{0,{_MOST_CALLS - 1}}} gap "]" "{CLOSE}"',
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
