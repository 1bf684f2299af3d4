"""Chat Completions servers that also refuse what DeepSeek and Mistral are known to refuse."""

import re

from support.chat_server import ChatServer, chunk
from support.loopback_server import pieces, require


class DeepSeekServer(ChatServer):
    def check(self, body):
        super().check(body)
        shape = body.get("response_format", {}).get("type")
        require(shape != "json_schema", "This response_format type is unavailable now")
        require(body.get("reasoning_effort") != "none", "reasoning_effort: unknown variant")
        for message in body["messages"]:
            passed_back = message.get("reasoning_content") or not message.get("tool_calls")
            require(passed_back, "The reasoning_content in the thinking mode must be passed back.")


class MistralServer(ChatServer):
    def check(self, body):
        super().check(body)
        for field in {"seed", "stream_options", "max_completion_tokens"} & set(body):
            require(False, f"Extra inputs are not permitted: body.{field}")
        roles = " ".join(message["role"] for message in body["messages"])
        require("tool user" not in roles, "Unexpected role 'user' after role 'tool'")
        for message in body["messages"]:
            for each in message.get("tool_calls", ()):
                valid = re.fullmatch(r"[a-zA-Z0-9]{9}", each["id"])
                require(valid, "Tool call id must be a-z, A-Z, 0-9, with a length of 9.")

    def events(self, turn, body):
        for piece in pieces(turn.reasoning):
            thinking = [{"type": "text", "text": piece}]
            yield chunk(content=[{"type": "thinking", "thinking": thinking}])
        if turn.reasoning:
            yield chunk(content=[{"type": "thinking", "thinking": [], "signature": "signed"}])
        turn.reasoning = ""
        yield from super().events(turn, body | {"stream_options": {"include_usage": True}})
