"""A line of OpenAI's batch input, for Chat Completions, Responses or Completions, as a task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from iterant.api.arguments import normalize, text_of
from iterant.errors import UsageError

_PROMPTS = ("messages", "input", "prompt")
_ENDPOINTS = ("/completions", "/responses")
_SYSTEM_ROLES = ("system", "developer")
_OPTIONS = {
    "temperature": "temperature",
    "seed": "seed",
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "max_output_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning_effort",
    "reasoning.effort": "reasoning_effort",
}
_FORMATS = ("response_format", "text.format")
_AT_OPENAI = ("previous_response_id", "conversation")
_READ = {*_PROMPTS, *_OPTIONS, *_FORMATS, *_AT_OPENAI, "instructions"}


@dataclass(frozen=True)
class Request:
    text: str
    system: str
    schema: dict[str, Any] | None  # still in OpenAI's wrapper
    sampling: dict[str, Any]  # keywords of the Python API


def is_request(cells: Mapping[str, Any]) -> bool:
    """`cells` are by `column_name`."""
    return "task" not in cells and "custom id" in cells and isinstance(cells.get("body"), Mapping)


def ignored_fields(cells: Mapping[str, Any]) -> list[str]:
    return [name for name in _fields(cells["body"]) if name not in _READ]


def read_request(cells: Mapping[str, Any]) -> Request:
    url, body = str(cells.get("url") or _ENDPOINTS[0]), _fields(cells["body"])
    if not url.partition("?")[0].rstrip("/ ").endswith(_ENDPOINTS):
        raise UsageError(f"It is for {url!r:.60}; only a request for a reply in text can be run.")
    for name in _AT_OPENAI:
        if name in body:
            raise UsageError(f"Its {name} names turns that OpenAI holds; put them in its input.")
    turns = list(_turns(body))
    system = [text for role, text in turns if role in _SYSTEM_ROLES]
    spoken = [turn for turn in turns if turn[0] not in _SYSTEM_ROLES]
    if not spoken:  # OpenAI answers a system prompt that stands alone
        spoken, system = [("user", text) for text in system], []
    shape = next((body[name] for name in _FORMATS if name in body), None)
    return Request(
        text_of(_task(spoken), "task"),
        text_of("\n\n".join(filter(None, system)), "system prompt"),
        None if shape == {"type": "text"} else shape,
        normalize("ask", {ours: body[name] for name, ours in _OPTIONS.items() if name in body}),
    )


def _fields(body: Mapping[str, Any]) -> dict[str, Any]:
    """Without the nulls, and with Responses' two groups of settings opened."""
    found: dict[str, Any] = {}
    for name, value in body.items():
        if name in ("text", "reasoning") and isinstance(value, Mapping):
            found |= {f"{name}.{inner}": each for inner, each in value.items()}
        else:
            found[str(name)] = value
    return {name: value for name, value in found.items() if value is not None}


def _turns(body: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if "instructions" in body:
        yield "system", _text(body["instructions"])
    if isinstance(body.get("prompt"), Mapping):
        raise UsageError("Its prompt is one that OpenAI holds; put that text in its input.")
    given = next((body[name] for name in _PROMPTS if name in body), None)
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list) or not all(isinstance(each, Mapping) for each in given):
        raise UsageError("Its body has no list of messages, and no input; add one.")
    for message in given:
        role = message.get("role")
        if role not in (*_SYSTEM_ROLES, "user", "assistant") or message.get("tool_calls"):
            kind = "a tool call" if role == "assistant" else role or message.get("type")
            raise UsageError(
                f"It has a turn of the kind {kind!r:.60}; only system, developer, user and "
                "assistant turns of text can be run."
            )
        yield role, _text(message.get("content"))


def _text(content: object) -> str:
    """An answer that was written without a picture would pass for one about it."""
    parts = content if isinstance(content, list) else [content or ""]
    texts = []
    for part in parts:
        text = part.get("text") if isinstance(part, Mapping) else part
        if not isinstance(text, str):
            kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
            raise UsageError(f"It has content of the type {kind!r:.60}; only text can be sent.")
        texts.append(text)
    return "\n".join(texts)


def _task(turns: list[tuple[str, str]]) -> str:
    """A task is one message, so the turns up to the assistant's last are quoted in it."""
    answered = max((at for at, (role, _) in enumerate(turns, 1) if role == "assistant"), default=0)
    asked = "\n\n".join(text for _, text in turns[answered:]).strip()
    if not asked:
        raise UsageError("It does not end on a message from the user; add one.")
    if not answered:
        return asked
    earlier = "\n".join(f"<{role}>\n{text}\n</{role}>" for role, text in turns[:answered])
    return f"Our conversation so far:\n{earlier}\n\nReply to my next message:\n{asked}"
