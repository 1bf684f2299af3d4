"""The metered model as an OpenAI-compatible server, for the arms that are programs."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http.client import parse_headers
from io import BytesIO

from iterant.models.base import Listener, Message, ModelError, Request, ToolCall, ToolSpec

from .replies import Metered, ReadPastTheEnd

SMALL, LARGE = 3 * 10**9, 70 * 10**9  # parameters, as llama-server lists them


@asynccontextmanager
async def served(model: Metered, where: socket.socket, seed: int, *, small: bool) -> AsyncIterator:
    """`seed` is for a request that has none. On leaving, every call has been charged."""
    handlers = []

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handlers.append(asyncio.create_task(_handle(model, seed, small, reader, writer)))

    async with await asyncio.start_server(connected, sock=where):
        yield
    await asyncio.gather(*handlers)


async def _handle(
    model: Metered,
    seed: int,
    small: bool,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        line, _, headers = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        body = await reader.readexactly(int(parse_headers(BytesIO(headers))["Content-Length"] or 0))
        if line.startswith(b"GET"):
            about = {"id": "metered", "context_length": model.traits.context}
            _send(
                writer, 200, {"data": [about | {"meta": {"n_params": SMALL if small else LARGE}}]}
            )
        else:
            answer = asyncio.create_task(_answer(model, _request(json.loads(body), seed), writer))
            try:
                await reader.read()  # until the client hangs up
            finally:
                answer.cancel()
                with suppress(asyncio.CancelledError):
                    await answer
    writer.close()


class _Events(Listener):
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer, self.begun = writer, False

    def text(self, piece: str) -> None:
        self.send({"content": piece})

    def send(self, delta: dict, finish_reason: str | None = None, **more: object) -> None:
        if not self.begun:
            self._writer.write(_head(200, "text/event-stream"))
            self.begun, delta = True, {"role": "assistant"} | delta
        chunk = {"id": "reply", "object": "chat.completion.chunk", "model": "metered", **more}
        chunk["choices"] = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        self._writer.write(f"data: {json.dumps(chunk)}\n\n".encode())


async def _answer(model: Metered, request: Request, writer: asyncio.StreamWriter) -> None:
    events = _Events(writer)
    try:
        reply = await model.stream(request, events)
    except ReadPastTheEnd:
        pass  # the stream breaks, and the client's next try gets a new reply
    except ModelError as error:
        if not events.begun:
            _send(writer, 400, {"error": {"message": str(error)}})
    else:
        for index, call in enumerate(reply.message.tool_calls):
            function = {"name": call.name, "arguments": call.arguments_json}
            named = {"index": index, "id": call.id, "type": "function", "function": function}
            events.send({"tool_calls": [named]})
        ending = "length" if reply.cut_off else "tool_calls" if reply.message.tool_calls else "stop"
        usage = {"prompt_tokens": reply.tokens.input, "completion_tokens": reply.tokens.output}
        events.send({}, ending, usage=usage)
        writer.write(b"data: [DONE]\n\n")
    finally:
        writer.close()


def _request(body: dict, seed: int) -> Request:
    functions = (tool["function"] for tool in body.get("tools", ()))
    return Request(
        [*map(_message, body["messages"])],
        [ToolSpec(f["name"], f.get("description", ""), f["parameters"]) for f in functions],
        schema=body.get("response_format", {}).get("json_schema", {}).get("schema"),
        temperature=body.get("temperature"),
        max_tokens=body.get("max_tokens") or body.get("max_completion_tokens"),
        seed=body.get("seed", seed),
    )


def _message(sent: dict) -> Message:
    content = sent.get("content") or ""
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    calls = tuple(
        ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in sent.get("tool_calls") or ()
    )
    return Message(sent["role"], text, tool_calls=calls, call_id=sent.get("tool_call_id"))


def _send(writer: asyncio.StreamWriter, status: int, document: dict) -> None:
    writer.write(_head(status, "application/json") + json.dumps(document).encode())


def _head(status: int, kind: str) -> bytes:
    return f"HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n".encode()
