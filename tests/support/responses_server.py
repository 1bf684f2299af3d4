"""A scripted OpenAI Responses server on loopback, which refuses what OpenAI refuses."""

from support.loopback_server import LoopbackServer, check_tool, pieces, require


class ResponsesServer(LoopbackServer):
    route = "/responses"
    base = "/v1"

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self.reasoning_before = {}  # the reasoning item that each call came with, by call id

    def check(self, body):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        for field in set(body) - set(ResponseCreateParamsStreaming.__annotations__):
            require(False, f"Unknown parameter: '{field}'.")
        require(body.get("max_output_tokens", 16) >= 16, "Integer below minimum value.")
        for tool in body.get("tools", ()):
            require("strict" in tool, "A tool without 'strict' would be made strict.")
            check_tool(tool["name"], tool["parameters"])
        items, waiting = body["input"], []
        for position, item in enumerate(items):
            kind = item.get("type", "message")
            if kind == "function_call":
                waiting.append(item["call_id"])
                before = self.reasoning_before.get(item["call_id"])
                require(before in (None, *items[:position]), "A call lacks what came before it.")
            elif kind == "function_call_output":
                require(item["call_id"] in waiting, "No tool call found for function call output.")
                waiting.remove(item["call_id"])
            elif kind == "reasoning":
                require(item.get("encrypted_content"), "Items are not persisted without `store`.")
                require("id" in items[position + 1], "An item lacks what follows it.")
            else:
                require(item["content"], "A message is empty.")
        require(not waiting, "No tool output found for function call.")

    def events(self, turn, body):
        for number, (kind, fields) in enumerate(self._events(self._response(turn, body))):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def _events(self, response):
        unwritten = {"output": [], "usage": None, "incomplete_details": None}
        yield "created", {"response": response | unwritten | {"status": "in_progress"}}
        for index, item in enumerate(response["output"]):
            empty = {"content": [], "summary": [], "arguments": ""}
            begun = {name: empty.get(name, value) for name, value in item.items()}
            yield "output_item.added", {"output_index": index, "item": begun}
            place = {"output_index": index, "item_id": item["id"]}
            for part in item.get("content", ()):
                for piece in pieces(part.get("text", "")):
                    text = {"content_index": 0, "delta": piece, "logprobs": []}
                    yield "output_text.delta", place | text
            for piece in pieces(item.get("arguments", "")):
                yield "function_call_arguments.delta", place | {"delta": piece}
            yield "output_item.done", {"output_index": index, "item": item}
        yield response["status"], {"response": response}

    def whole(self, turn, body):
        return None if body.get("stream") else self._response(turn, body)

    def _response(self, turn, body):
        output, number = [], len(self.requests)
        if turn.reasoning:
            summary = [{"type": "summary_text", "text": turn.reasoning}]
            output.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary})
            if "reasoning.encrypted_content" in body.get("include", ()):
                output[0]["encrypted_content"] = f"signature-{number}"
        if turn.text or turn.refusal:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            content = [{"type": "refusal", "refusal": turn.refusal}] if turn.refusal else content
            message = {"id": f"msg_{number}", "role": "assistant", "content": content}
            output.append({"type": "message", "status": "completed", **message})
        for id_, name, arguments in self.identified(turn, "call"):
            self.reasoning_before[id_] = output[0] if turn.reasoning else None
            each = {"id": f"fc_{id_}", "call_id": id_, "name": name, "arguments": arguments}
            output.append({"type": "function_call", **each})
        prompt, written, cached = self.counts(turn, body)
        details = {"input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0}}
        details |= {"output_tokens_details": {"reasoning_tokens": 0}}
        reasons = {"length": "max_output_tokens", "content_filter": "content_filter"}
        reason = reasons.get(turn.finish_reason)
        usage = {"input_tokens": prompt, "output_tokens": written, "total_tokens": prompt + written}
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": output,
            "usage": usage | details if turn.usage else None,
        }
