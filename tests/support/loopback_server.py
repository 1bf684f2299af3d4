"""What the scripted model servers share: the script, the socket, and the ways to go wrong."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Call:
    name: str
    arguments: Any  # a dict; a string is sent as it stands
    id: str | None = None


def call(name, /, **arguments):
    return Call(name, arguments)


@dataclass
class Turn:
    """One scripted reply. A string, a `call(...)` or a list of them is short for this."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    reasoning: str = ""
    refusal: str = ""  # in OpenAI's formats
    finish_reason: str | None = None  # in Chat Completions' words; "length" cuts the reply off
    usage: tuple[int, ...] | bool = True  # (input, output[, cached]); False reports none
    delay: float = 0  # seconds before the first byte
    pace: float = 0  # seconds between events
    hang: bool = False  # never answer
    stall_after: int | None = None  # go silent after this many events
    drop_after: int | None = None  # cut the connection after this many events


@dataclass
class Failure:
    """An HTTP error. `body` replaces the usual error object; a string is sent as it stands."""

    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None


@dataclass
class Raw:
    """A 200 whose events (dicts) or bytes are sent exactly as given."""

    parts: list[Any]
    content_type: str = "text/event-stream"


class Refusal(Exception):
    """The real service would answer 400."""


def require(condition, message):
    if not condition:
        raise Refusal(message)


def asks_to_translate(body):
    return "You translate acceptance criteria" in json.dumps(body)


def pieces(text, size=8):
    size = max(size, len(text) // 50)
    return [text[start : start + size] for start in range(0, len(text), size)]


def check_tool(name, schema):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"Invalid tool name {name!r}.")
    problem = f"Invalid schema for function '{name}': "
    require(schema.get("type") == "object", problem + "schema must have type 'object'.")
    require(not {"anyOf", "oneOf", "allOf"} & set(schema), problem + "union at the top level.")
    nodes = [schema]
    while nodes:
        node = nodes.pop()
        if node.get("type") == "object":
            require("properties" in node, problem + "object schema missing properties.")
        if node.get("type") == "array":
            require("items" in node, problem + "array schema missing items.")
        nodes += [*node.get("properties", {}).values(), *node.get("anyOf", ())]
        nodes += [node["items"]] if "items" in node else []


class LoopbackServer:
    """Answers from a list of steps, or from a function of the request's body.

    `requests` holds every body that asked for a reply, `headers` and `paths` what came with
    them, and `refusals` why any was refused. A refused request uses up no step. Without
    `translates`, a request to translate criteria is told that none is a rule, outside the script.
    """

    route = ""
    base = ""

    def __init__(self, script=(), *, key=None, pages=None, refuse=None, tls=None, translates=False):
        self.translates = translates
        self.script = script if callable(script) else list(script)
        self.key = key
        self.pages = pages or {}  # JSON for other paths, such as /v1/models
        self.refuse = refuse  # a function of the body that may give a Failure
        self.requests, self.headers, self.paths, self.refusals = [], [], [], []
        self.stopping = threading.Event()
        self._arrived = threading.Condition()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._http.request_queue_size = 128
        self._http.owner = self
        self._scheme = "https" if tls else "http"
        if tls:  # an SSLContext
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)

    def use_socket(self, unbound):
        """Listen on this one, which may belong to another network namespace."""
        self._http.socket.close()
        self._http.socket = unbound

    def __enter__(self):
        self._http.server_bind()
        self._http.server_activate()
        self.origin = f"{self._scheme}://127.0.0.1:{self._http.server_port}"
        self.url = self.origin + self.base
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()

    def wait_for(self, count, timeout=60):
        """Block until this many requests have arrived."""
        with self._arrived:
            assert self._arrived.wait_for(lambda: len(self.requests) >= count, timeout)

    def check(self, body):
        """Raise `Refusal` where the real service would."""

    def events(self, turn, body):
        """A turn as this format's stream."""
        raise NotImplementedError

    def whole(self, turn, body):
        """A turn as one JSON document, or None to stream it."""

    def frame(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".encode()

    def error(self, failure):
        kind = "invalid_request_error" if failure.status < 500 else "server_error"
        return {"error": {"message": failure.message, "type": kind, "code": failure.code}}

    def counts(self, turn, body):
        """Input, output and cached tokens."""
        if isinstance(turn.usage, tuple):
            return (*turn.usage, 0)[:3]
        written = turn.text + turn.reasoning + "".join(str(c.arguments) for c in turn.calls)
        return len(json.dumps(body)) // 4, len(written) // 4 + 1, 0

    def identified(self, turn, prefix):
        """Each call with its id and its arguments as JSON text."""
        for position, each in enumerate(turn.calls):
            made_up = f"{prefix}_{len(self.requests)}_{position}"
            text = each.arguments if isinstance(each.arguments, str) else json.dumps(each.arguments)
            yield made_up if each.id is None else each.id, each.name, text

    def step(self, path, headers, body):
        if asks_to_translate(body) and not self.translates:
            return _as_step({"rules": []})
        with self._arrived:
            self.requests.append(body)
            self.headers.append(headers)
            self.paths.append(path)
            self._arrived.notify_all()
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return Failure(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        try:
            self.check(body)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return Failure(400, str(refusal))
        if self.refuse and (failure := self.refuse(body)):
            return failure
        if callable(self.script):
            return _as_step(self.script(body))
        try:
            return _as_step(self.script.pop(0))
        except IndexError:
            return Failure(400, "The script has no more replies.")


def _as_step(step):
    if isinstance(step, Turn | Failure | Raw):
        return step
    if isinstance(step, dict):
        return Turn(json.dumps(step))
    parts = step if isinstance(step, list | tuple) else [step]
    text = "".join(part for part in parts if isinstance(part, str))
    return Turn(text, [part for part in parts if isinstance(part, Call)])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client gave up, as tests make it do
            self.close_connection = True

    def do_GET(self):
        page = self.server.owner.pages.get(self.path)
        self.send(404 if page is None else 200, page or {"error": "no such page"})

    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if owner.stopping.is_set():
            self.close_connection = True
        elif not self.path.partition("?")[0].endswith(owner.route):
            self.do_GET()
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.perform(owner, owner.step(self.path, headers, body), body)

    def perform(self, owner, step, body):
        if isinstance(step, Failure):
            content = owner.error(step) if step.body is None else step.body
            self.send(step.status, content, step.headers)
        elif isinstance(step, Raw):
            self.stream(owner, step.parts, Turn(), step.content_type)
        elif owner.stopping.wait(None if step.hang else step.delay):
            self.close_connection = True
        elif (document := owner.whole(step, body)) is not None:
            self.send(200, document)
        else:
            self.stream(owner, owner.events(step, body), step, "text/event-stream")

    def send(self, status, content, headers=None):
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, owner, events, turn, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for sent, event in enumerate(events):
            pause = None if sent == turn.stall_after else turn.pace
            if sent == turn.drop_after or owner.stopping.wait(pause):
                self.close_connection = True
                return
            data = event if isinstance(event, bytes) else owner.frame(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")
