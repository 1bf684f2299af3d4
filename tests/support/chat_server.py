"""A scripted Chat Completions server on loopback, which refuses what OpenAI refuses.

    with ChatServer(["text", call("read_file", path="a"), Failure(503)]) as server:
        open_model("openai:test", base_url=server.url)
    server.requests  # the bodies that it got

A step is text, a dict (sent as JSON text), a `call(...)`, a list of text and calls, a `Turn`
(delays, hangs, usage, finish_reason), a `Failure` (status codes) or a `Raw` stream. In place of
the list, a function of the request's body may give each step.
"""

import json

from support.loopback_server import (
    Call,
    Failure,
    LoopbackServer,
    Raw,
    Turn,
    call,
    check_tool,
    pieces,
    require,
)

__all__ = ["Call", "ChatServer", "Failure", "Raw", "Turn", "call", "chunk"]


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "test"}
    return head | {"choices": [choice]}


class ChatServer(LoopbackServer):
    route = "/chat/completions"
    base = "/v1"

    def __init__(self, script=(), *, streams=True, **options):
        super().__init__(script, **options)
        self.streams = streams  # False ignores `stream` and answers with plain JSON

    def check(self, body):
        require(body.get("model"), "You must provide a model parameter.")
        require(body.get("messages"), "'messages' must not be empty.")
        require(body.get("tools") != [], "'tools' must not be an empty array.")
        require("tool_choice" not in body or "tools" in body, "'tool_choice' needs 'tools'.")
        require(body.get("stream") or "stream_options" not in body, "Options without a stream.")
        for tool in body.get("tools", ()):
            check_tool(tool["function"]["name"], tool["function"]["parameters"])
        if body.get("response_format", {}).get("type") == "json_object":
            require("json" in json.dumps(body["messages"]).lower(), "No message says 'json'.")
        waiting = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "A tool message answers no call.")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, f"These calls have no response messages: {waiting}.")
            require(message.get("content") or message.get("tool_calls"), "A message is empty.")
            for each in message.get("tool_calls", ()):
                require(0 < len(each["id"]) <= 40, "tool_calls[0].id: empty or too long.")
                require(isinstance(each["function"]["arguments"], str), "Arguments are no string.")
                check_tool(each["function"]["name"], {"type": "object", "properties": {}})
                waiting.append(each["id"])
        require(not waiting, f"These calls have no response messages: {waiting}.")

    def events(self, turn, body):
        yield chunk(role="assistant", content="")
        yield from (chunk(reasoning_content=piece) for piece in pieces(turn.reasoning))
        yield from (chunk(refusal=piece) for piece in pieces(turn.refusal))
        yield from (chunk(content=piece) for piece in pieces(turn.text))
        for index, (id_, name, arguments) in enumerate(self.identified(turn, "call")):
            function = {"name": name, "arguments": ""}
            yield chunk(
                tool_calls=[{"index": index, "id": id_, "type": "function", "function": function}]
            )
            for piece in pieces(arguments):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield chunk(_finish_reason(turn))
        if turn.usage and body.get("stream_options", {}).get("include_usage"):
            yield chunk() | {"choices": [], "usage": self._usage(turn, body)}
        yield b"data: [DONE]\n\n"

    def whole(self, turn, body):
        if self.streams and body.get("stream"):
            return None
        message = {"role": "assistant", "content": turn.text or None}
        if turn.reasoning:
            message["reasoning_content"] = turn.reasoning
        if turn.calls:
            message["tool_calls"] = [
                {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id_, name, arguments in self.identified(turn, "call")
            ]
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": _finish_reason(turn)}],
            "usage": self._usage(turn, body) if turn.usage else None,
        }

    def _usage(self, turn, body):
        prompt, written, cached = self.counts(turn, body)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": written,
            "total_tokens": prompt + written,
            "prompt_tokens_details": {"cached_tokens": cached},
        }


def _finish_reason(turn):
    return turn.finish_reason or ("tool_calls" if turn.calls else "stop")
