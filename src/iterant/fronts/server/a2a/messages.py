"""Reading a caller's message, and the conversation that it belongs to."""

import hashlib
import json
import sys
from typing import Any

from a2a import types as a2a
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict
from pydantic.alias_generators import to_snake

from iterant.fronts.server.scheduler import Scheduler
from iterant.text_files import decode_text

DEEPEST = 25  # protobuf reads 100 nested messages, and a level of JSON takes up to three
EARLIER_TASKS = 20
EARLIER_CHARACTERS = 12_000


def text_of(message: a2a.Message) -> str:
    return "\n\n".join(filter(None, map(_text_of_part, message.parts)))


def asked_in(request: a2a.SendMessageRequest) -> dict[str, Any]:
    """The options in the request's metadata and the message's, in either spelling."""
    given = MessageToDict(request.metadata) | MessageToDict(request.message.metadata)
    return {to_snake(name): with_integers(value) for name, value in given.items()}


def digest(request: a2a.SendMessageRequest, caller: str) -> str:
    """The same only for a message that is sent again. Many callers give every message one id."""
    sent = [caller, MessageToDict(request.message), MessageToDict(request.metadata)]
    return hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()


def with_integers(value: Any) -> Any:
    """Protobuf holds every number as a float."""
    if isinstance(value, dict):
        return {key: with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def sendable(value: Any, depth: int = 0) -> Any:
    """With text in place of any part that protobuf cannot hold."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict | list) and depth >= DEEPEST:
        return json.dumps(value)
    if isinstance(value, dict):
        return {sendable(key): sendable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [sendable(item, depth + 1) for item in value]
    inexact = isinstance(value, int | float) and not abs(value) <= sys.float_info.max
    return str(value) if inexact else value


def with_earlier_turns(scheduler: Scheduler, caller: str, context: str, text: str) -> str:
    """The request comes first, since a run takes its title from its first words."""
    turns = []
    for stored in reversed(scheduler.jobs.latest(caller, context, EARLIER_TASKS)):
        turns += [
            f"{'Assistant' if message['role'] == 'ROLE_AGENT' else 'User'}: {part['text']}"
            for message in stored.messages
            for part in message["parts"]
        ]
        record = scheduler.store.get(stored.job.run)
        if record and record.outcome and record.outcome["result"]:
            turns.append(f"Assistant: {record.outcome['result']}")
    earlier = "\n".join(turns)
    if len(earlier) > EARLIER_CHARACTERS:
        earlier = "…" + earlier[-EARLIER_CHARACTERS:]
    if not earlier:
        return text
    return f"{text}\n\nFor reference, the conversation before this request:\n{earlier}"


def stored_form(message: a2a.Message, text: str) -> dict[str, Any]:
    """As the model reads it: one text, in which keys can be found and masked."""
    kept = MessageToDict(message)
    return kept | {"parts": [{"text": text}]}


def _text_of_part(part: a2a.Part) -> str:
    kind, media_type = part.WhichOneof("content"), part.media_type.partition(";")[0].strip().lower()
    is_text = media_type.startswith("text/") or media_type in ("", "application/json")
    if kind == "url" or not is_text:
        what = "A file's URL is never fetched" if kind == "url" else f"{media_type} is not read"
        raise ContentTypeNotSupportedError(f"{what}; send text or JSON in the message itself.")
    if kind == "data":
        return json.dumps(with_integers(MessageToDict(part.data)), ensure_ascii=False)
    if kind == "raw":
        name = part.filename or "The file"
        return f"{name}:\n{decode_text(part.raw, name=name)}"
    return part.text
