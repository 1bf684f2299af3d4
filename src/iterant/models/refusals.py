"""What to change when a server refuses a request: one row for each refusal."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from iterant.models.base import Request, estimate_prompt
from iterant.models.failures import ServerError
from iterant.models.quirks import Quirks

LEAST_REPLY = 256  # tokens; with less room than this, it is the prompt that must shrink
_A_REFUSAL = re.compile(r"support|jinja|template|alternate|chat model|schema|grammar", re.I)
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# What the user asked for and will not get.
_MISSED = {
    "temperature": "a temperature",
    "seed": "a seed",
    **dict.fromkeys(("reasoning_effort", "reasoning", "thinking", "think"), "a reasoning effort"),
}


@dataclass(frozen=True)
class Refused:
    error: ServerError
    request: Request
    body: dict[str, Any]
    quirks: Quirks

    @property
    def output_limit(self) -> int:
        return next((int(self.body[f]) for f in _OUTPUT_FIELDS if f in self.body), 0)


Change = Callable[[Refused], Quirks]


def remedies(refused: Refused) -> Iterator[Quirks]:
    """Corrections that may get the request accepted, the most exact first."""
    error = refused.error
    # llama.cpp gives 500 for what a template refuses, and OpenRouter 404 for what no host takes.
    disguised = error.status in (404, 500, 501) and _A_REFUSAL.search(error.said)
    if not (error.status in (400, 422) or disguised) or error.kind in ("key", "quota", "overflow"):
        return
    for pattern, change in _RULES:
        if re.search(pattern, error.text, re.I):
            yield change(refused)
    # Many servers do not say what they disliked.
    if error.kind == "refused":
        yield _looser_shape(refused)


def losses(before: Quirks, after: Quirks, model: str) -> Iterator[str]:
    """What the user should know of a correction."""
    for field in sorted(after.dropped - before.dropped):
        if field in _MISSED:
            yield f"{model} refuses {_MISSED[field]}, so none is sent."
    if before.native_tools and not after.native_tools:
        yield f"{model} has no native tool calls, so its tools are described in the prompt."
    for name in sorted(after.refused_tools - before.refused_tools):
        yield f"{model} refuses the schema of the tool {name}, so that tool is left out."


def is_stale_reasoning(error: ServerError) -> bool:
    """Signatures are bound to a key and to the history before them, and either can change."""
    pattern = (
        r"(invalid|corrupted).{0,12}signature|signature is not valid|invalid.encrypted.content"
        r"|encrypted content.{0,200}could not be|thinking.{0,80}cannot be modified"
        r"|without its required (following|'reasoning') item"
    )
    return error.status in (400, 404) and bool(re.search(pattern, error.text, re.I))


def room_for_reply(refused: Refused) -> int | None:
    """A lower output limit, where a prompt that fits overflowed only together with the limit."""
    error, request = refused.error, refused.request
    counts_reply = re.search(r"max_\w*tokens|completion|output|requested", error.said, re.I)
    if not error.context or not counts_reply:
        return None
    stated = re.findall(
        r"(\d+) (?:in the (?:messages|functions)|(?:of \w+ )?input|tokens from the input|\+ \d+ >)",
        error.said,
    )
    prompt = sum(map(int, stated)) or estimate_prompt(request.messages, request.tools) * 5 // 4
    room = error.context - prompt - 16
    return room if LEAST_REPLY <= room < refused.output_limit else None


def _set(**changes: Any) -> Change:
    return lambda refused: replace(refused.quirks, **changes)


def _drop(*fields: str) -> Change:
    def change(refused: Refused) -> Quirks:
        sent = {field for field in fields if field in refused.body}
        return replace(refused.quirks, dropped=refused.quirks.dropped | sent)

    return change


def _to_responses(refused: Refused) -> Quirks:
    chat = refused.quirks.wire == "chat"
    return replace(refused.quirks, wire="responses") if chat else refused.quirks


def _lower_limit(refused: Refused) -> Quirks:
    said, sent = refused.error.said, refused.output_limit
    numbers = [int(n) for n in re.findall(r"(?<![\w.-])\d{3,9}(?![\w-])", said)]
    named = [n - ("exclusive" in said) for n in numbers if 500 < n < sent]
    limit = max(named, default=min(sent // 2, 8192))
    return replace(refused.quirks, max_output=limit) if limit > 500 else refused.quirks


def _other_limit_field(refused: Refused) -> Quirks:
    old = refused.quirks.max_tokens_field == "max_tokens"
    return replace(refused.quirks, max_tokens_field=_OUTPUT_FIELDS[old])


def _without_tool(refused: Refused) -> Quirks:
    names = [tool.name for tool in refused.request.tools]
    text = refused.error.text
    found = re.search(r"(?:function_declarations\[|tools[.\[](?!\d+\]\.function_decl))(\d+)", text)
    blamed = {name for name in names if re.search(rf"function '{name}'", text)}
    if found and not blamed:
        blamed = set(names[int(found[1]) :][:1])
    if len(blamed) == len(names):
        return refused.quirks
    return replace(refused.quirks, refused_tools=refused.quirks.refused_tools | blamed)


def _without_this_schema(refused: Refused) -> Quirks:
    quirks, schema = refused.quirks, refused.request.schema
    if schema is None:
        return quirks
    return replace(quirks, refused_schemas=(*quirks.refused_schemas, schema))


def _looser_shape(refused: Refused) -> Quirks:
    quirks, schema = refused.quirks, refused.request.schema
    if schema is None:
        return quirks
    return replace(quirks, structured="object" if quirks.structure(schema) == "schema" else "words")


_UNKNOWN = r"unsupported|not supported|unrecognized|unknown|unexpected|extra.(inputs|forbidden)"
_TOOL_SCHEMA = (
    r"schema for function|input_schema|function_declarations|tools[.\[]\d+.{0,20}parameters"
    r"|unmarshal.{0,80}tools"
)
# A rule that leaves the request as it was is passed over.
_RULES: list[tuple[str, Change]] = [
    (r"(use|only supported in) (the )?/?(v1/)?responses|not a chat model", _to_responses),
    (_TOOL_SCHEMA, _set(plain_tools=True)),
    (_TOOL_SCHEMA, _without_tool),
    (
        r"(not|n't) support (tools|tool use|function call)|that support tool use|requires --jinja"
        r"|enable-auto-tool-choice|(tools|tool calling|function calling)\W* (is|are) not "
        r"(supported|enabled)(?! with (response|json))",
        _set(native_tools=False),
    ),
    (r"tool.choice", _drop("tool_choice")),
    (r"stream_options|include_usage", _drop("stream_options")),
    (r"to stream|\bstream(ing)?\W.{0,40}not support", _drop("stream", "stream_options")),
    (r"\btemperature\b", _drop("temperature")),
    (r"\b(random_)?seed\b", _drop("seed")),
    (r"cache_control", _drop("cache_control")),
    (r"encrypted.content is not supported|\"param\": \"include", _drop("include")),
    (rf"(?s)^(?=.*max_(completion_)?tokens)(?=.*({_UNKNOWN}))", _other_limit_field),
    (r"max.?(completion|output|new)?.?tokens", _lower_limit),
    (r"reasoning_content.{0,60}(missing|passed back)|missing.{0,5}reasoning_content",
     _set(stand_in="reasoning")),
    (r"missing a.{0,3}thought.signature", _set(stand_in="signature")),
    (r"reasoning_(content|details)|messages.{0,40}\breasoning\b", _set(takes_reasoning=False)),
    (r"adaptive|effort", _set(effort="budget")),
    (r"reasoning|think|effort", _drop("reasoning_effort", "reasoning", "thinking", "think")),
    (r"call.id.{0,120}length|(tool_calls\[\d+\]|tool_use)\.id", _set(call_ids=r"[A-Za-z0-9]{9}")),
    (r"role 'user' after role 'tool'", _set(user_after_tool=False)),
    (
        r"system (role|message|prompt)s? (is |are )?not|not support '?system|roles must alternate"
        r"|developer instruction is not",
        _set(system_role=False),
    ),
    (r"invalid (json )?schema|format\.schema|schema (is too|conversion)", _without_this_schema),
    (r"response.format|json.(schema|object|mode)|output.(config|format)|grammar", _looser_shape),
]  # fmt: skip
