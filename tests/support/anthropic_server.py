"""A scripted Anthropic Messages server on loopback, which refuses what Anthropic refuses."""

import json
import re

from support.loopback_server import LoopbackServer, check_tool, pieces, require

STOP_REASONS = {
    "length": "max_tokens",
    "content_filter": "refusal",
    "malformed": "schema_enforcement_failed",
}


class AnthropicServer(LoopbackServer):
    route = "/v1/messages"

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self.thought_before = {}  # the thinking that each call came with, by the call's id

    def error(self, failure):
        kinds = {401: "authentication_error", 404: "not_found_error", 529: "overloaded_error"}
        kind = kinds.get(failure.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def check(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        for field in set(body) - {"temperature", *MessageCreateParamsStreaming.__annotations__}:
            require(False, f"{field}: Extra inputs are not permitted")
        require("max_tokens" in body, "max_tokens: Field required")
        require(0 <= body.get("temperature", 1) <= 1, "temperature: range: 0..1")
        if (thinking := body.get("thinking")) and thinking["type"] != "disabled":
            require(body.get("temperature", 1) == 1, "`temperature` may only be 1 with thinking.")
            require("tool_choice" not in body, "Thinking may not be enabled with tool_choice.")
            if thinking["type"] == "enabled":
                require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "Bad budget.")
        for tool in body.get("tools", ()):
            check_tool(tool["name"], tool["input_schema"])
        if shape := body.get("output_config", {}).get("format"):
            schema = shape["schema"]
            require(schema.get("additionalProperties") is False, "format.schema: open object")
            require('"minimum"' not in json.dumps(schema), "format.schema: minimum")
        self._check_turns(body["messages"])

    def _check_turns(self, turns):
        waiting, seen = [], set()
        for turn in turns:
            blocks = turn["content"]
            require(turn["role"] in ("user", "assistant"), "Unexpected role.")
            require(blocks, "All messages must have non-empty content.")
            answered = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
            first = [b.get("tool_use_id") for b in blocks[: len(waiting)]]
            require(answered == first == waiting, "`tool_use` and `tool_result` do not pair.")
            waiting = [b["id"] for b in blocks if b["type"] == "tool_use"]
            for id_ in waiting:
                require(re.fullmatch(r"[a-zA-Z0-9_-]+", id_), "tool_use.id: bad pattern")
                require(id_ not in seen, "`tool_use` ids must be unique")
                seen.add(id_)
                thought = self.thought_before.get(id_, [])
                require(blocks[: len(thought)] == thought, "Expected the turn's first blocks.")
            for block in blocks:
                require(block["type"] != "text" or block["text"].strip(), "Empty text block.")
        require(not waiting, "`tool_use` ids were found without `tool_result` blocks.")

    def events(self, turn, body):
        prompt, written, cached = self.counts(turn, body)
        usage = {"input_tokens": prompt - cached, "cache_read_input_tokens": cached}
        id_ = f"msg_{len(self.requests)}"
        message = {"id": id_, "type": "message", "role": "assistant", "model": body["model"]}
        usage = {**usage, "output_tokens": 1} if turn.usage else None
        yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self._blocks(turn)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        reason = STOP_REASONS.get(turn.finish_reason) or ("tool_use" if turn.calls else "end_turn")
        usage = {"output_tokens": written} if turn.usage else None
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}

    def _blocks(self, turn):
        thought = []
        if turn.reasoning:
            signature = f"signature-{len(self.requests)}"
            thought = [
                {"type": "thinking", "thinking": turn.reasoning, "signature": signature},
                {"type": "redacted_thinking", "data": "opaque"},
            ]
            deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(turn.reasoning)]
            deltas.append({"type": "signature_delta", "signature": signature})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
            yield thought[1], []
        if turn.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(turn.text)]
            yield {"type": "text", "text": ""}, deltas
        for id_, name, arguments in self.identified(turn, "toolu"):
            self.thought_before[id_] = thought
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(arguments)]
            yield {"type": "tool_use", "id": id_, "name": name, "input": {}}, deltas
