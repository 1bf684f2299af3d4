"""A Chat Completions server with no latency, which asks for one record after another.

It finds its place by counting the records in a request, so a client that leaves part of the
history out never gets the answer.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import work


@contextmanager
def serving(steps: int) -> Iterator[str]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.steps = steps
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/v1"
    finally:
        server.shutdown()
        server.server_close()


def _message(done: int, steps: int, offered: list[str]) -> dict:
    if done < steps:
        name, arguments = "fetch", {"number": done + 1}
    elif "final_answer" in offered:  # how smolagents ends
        name, arguments = "final_answer", {"answer": work.ANSWER}
    else:
        return {"role": "assistant", "content": work.ANSWER}
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": f"call_{done:024}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # a response goes out in one piece

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(raw)
        offered = [tool["function"]["name"] for tool in body["tools"]]
        message = _message(raw.count(work.MARK.encode()), self.server.steps, offered)
        ending = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        prompt = len(raw) // 4
        usage = {"prompt_tokens": prompt, "completion_tokens": 12, "total_tokens": prompt + 12}
        head = {"id": f"chatcmpl-{len(raw)}", "created": 1, "model": body["model"]}
        if body.get("stream"):
            head["object"] = "chat.completion.chunk"
            chunks = [
                {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
                {"choices": [ending | {"delta": {}}]},
                {"choices": [], "usage": usage},
            ]
            lines = [*(json.dumps(head | chunk) for chunk in chunks), "[DONE]"]
            self._send("text/event-stream", "".join(f"data: {line}\n\n" for line in lines))
        else:
            whole = {"choices": [ending | {"message": message}], "usage": usage}
            self._send("application/json", json.dumps(head | {"object": "chat.completion"} | whole))

    def _send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())
