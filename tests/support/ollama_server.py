"""A scripted server for Ollama's own chat API, on loopback."""

import json

from support.loopback_server import LoopbackServer, pieces, require


class OllamaServer(LoopbackServer):
    route = "/api/chat"

    def __init__(self, script=(), *, capabilities=("completion", "tools"), **options):
        facts = {
            "general.architecture": "llama",
            "general.parameter_count": 3_200_000_000,
            "llama.context_length": 131_072,
        }
        shown = {"capabilities": capabilities, "model_info": facts, "parameters": ""}
        pages = {"/api/version": {"version": "0.24.0"}, "/api/show": shown}
        super().__init__(script, pages=pages, **options)
        self.capabilities = capabilities

    def error(self, failure):
        return {"error": failure.message}

    def frame(self, event):
        return json.dumps(event).encode() + b"\n"

    def check(self, body):
        require("tools" in self.capabilities or "tools" not in body, "x does not support tools")
        for message in body["messages"]:
            require(isinstance(message["content"], str), "cannot unmarshal content")
            for each in message.get("tool_calls", ()):
                require(isinstance(each["function"]["arguments"], dict), "cannot unmarshal string")

    def events(self, turn, body):
        parts = [{"thinking": piece} for piece in pieces(turn.reasoning)]
        parts += [{"content": piece} for piece in pieces(turn.text)]
        parts += [
            {"tool_calls": [{"id": id_, "function": {"name": name, "arguments": each.arguments}}]}
            for each, (id_, name, _) in zip(turn.calls, self.identified(turn, "call"), strict=True)
        ]
        yield from ({"message": {"role": "assistant", **part}, "done": False} for part in parts)
        prompt, written, _ = self.counts(turn, body)
        usage = {"prompt_eval_count": prompt, "eval_count": written} if turn.usage else {}
        yield {"done": True, "done_reason": turn.finish_reason or "stop", **usage}
