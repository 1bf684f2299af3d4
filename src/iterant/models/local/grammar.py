"""Grammars for replies, in the Lark dialect of llguidance, which xllamacpp is built with."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from iterant.models.base import ToolSpec

if TYPE_CHECKING:
    import httpx2

OPEN, CLOSE = "<tool_call>", "</tool_call>"
_MOST_CALLS = 4  # a small model that may list calls without end does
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
    probe = _grammar(f'start: "~" {_json(schema)}')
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


def for_schema(schema: dict[str, Any]) -> str:
    return _grammar(f"start: {_json(schema)}")


def for_calls(tools: Sequence[ToolSpec], must_call: bool, schema: dict[str, Any] | None) -> str:
    """A list of valid calls or, unless `must_call`, an answer."""
    rules = [
        f'calls: "[" gap call ("," gap call){{0,{_MOST_CALLS - 1}}} gap "]" "{CLOSE}"',
        'gap: (" " | "\\n")?',
        "call: " + " | ".join(f"call_{index}" for index in range(len(tools))),
    ]
    for index, tool in enumerate(tools):
        head = json.dumps(f'{{"name": {json.dumps(tool.name)}, "arguments": ')
        # A rule for each tool keeps the `$ref`s of its schema pointing at that schema.
        rules.append(f'call_{index}: {head} {_json(_closed(tool.parameters))} "}}"')
    if must_call:
        return _grammar(f'start: "{OPEN}" calls', *rules)
    if schema is not None:
        return _grammar(f'start: "{OPEN}" calls | answer', f"answer: {_json(schema)}", *rules)
    return _grammar(
        "start: TEXT | opening calls",
        "TEXT: /(.|\\n)+/",
        f'opening[lazy]: /(.|\\n)*/ "{OPEN}"',
        *rules,
    )


def _closed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Forbid made-up arguments, unless the tool says that it takes them or names none."""
    closing = {"additionalProperties": False} if "properties" in parameters else {}
    return {"type": "object", **closing, **parameters}


def _json(schema: dict[str, Any]) -> str:
    return "%json " + json.dumps({**schema, "x-guidance": _JSON_STYLE})


def _grammar(*rules: str) -> str:
    return "\n".join(("%llguidance {}", *rules, ""))
