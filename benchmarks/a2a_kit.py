"""Runs the mandatory tests of a2aproject/a2a-tck against `iterant serve` and a scripted model.

python benchmarks/a2a_kit.py 1.0 KIT PYTHON     # KIT is a checkout of the branch 1.0-dev
python benchmarks/a2a_kit.py 0.3 KIT PYTHON     # of 0.3.x; PYTHON has the kit's requirements

The 1.0 kit is written for a dummy agent that takes its cue from a message's id. A relay turns
each cue into a request that any caller could send, and passes the answers back as they are.
`--direct` leaves the relay out. Further arguments go to pytest.

docs/figures.md is from the commits eb1f804 (0.3.x) and 357c4a8 (1.0-dev). The kits skip what the
card does not claim. Two tests of 1.0 fail with the relay too. DM-MSG-001 wants a bare message as
the reply, where iterant always gives a task, as the protocol allows. CORE-SEND-003 requires
ContentTypeNotSupportedError, and then counts it as a failure. Without the relay, four tests of
artifacts fail as well, and the card's test, which sends no version header, sees the 0.3 fields.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.chat_server import ChatServer, Turn, call


def reply(body):
    """With a workspace, it asks leave to run a command, and so waits for input until it has it."""
    messages = body["messages"]
    if "tools" in body and "finished" not in messages[-1]["content"]:
        return call("shell", command=f"printf 'fini%s {len(messages)}' shed")
    text = messages[-1]["content"]
    if text.startswith("Say: "):
        return text.splitlines()[0].removeprefix("Say: ")
    return Turn("Hello from TCK", delay=5 if text == "Take your time" else 0)


def follow_cue(message, folder):
    def ask(text=None, **metadata):
        message["metadata"] = metadata
        message["parts"] = [{"text": text}] if text else message["parts"]

    cue = message["messageId"].removeprefix("tck-")
    if "taskId" in message:
        if cue.startswith("complete-task"):
            ask("yes")
    elif cue.startswith("input-required"):
        ask(dir=folder)
    elif cue.startswith("artifact-text"):
        ask("Say: Generated text content")
    elif cue.startswith("artifact-data"):
        ask('Say: {"key": "value", "count": 42}', schema={"type": "object"})
    elif cue.startswith("artifact-file"):
        size = 2_000_000 if cue.startswith("artifact-file-url") else 10
        ask('Write output.txt | contains "y"', agent=f"yes | head -c {size} > output.txt")
    elif cue.startswith("test-resubscribe-message-id"):
        ask("Take your time")


class Relay(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        # The protocol asks a 1.0 client for this header, and the kit fetches the card without it.
        self.forward(None, {"A2A-Version": "1.0"})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            request = json.loads(body)
            follow_cue(request["params"]["message"], self.server.folder)
            body = json.dumps(request).encode()
        except (ValueError, LookupError, TypeError):
            pass  # it has no message, or is malformed on purpose
        self.forward(body, {"Content-Length": str(len(body))})

    def forward(self, body, headers):
        connection = http.client.HTTPConnection(self.server.target)
        connection.request(self.command, self.path, body, dict(self.headers) | headers)
        response = connection.getresponse()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        while piece := response.read1():
            self.wfile.write(piece)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("version", choices=("1.0", "0.3"))
    parser.add_argument("kit", type=Path)
    parser.add_argument("python", type=os.path.abspath)
    parser.add_argument("--direct", action="store_true")
    given, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as top, ChatServer(reply) as model:
        folder = Path(top, "empty")
        folder.mkdir()
        config = {"server": {"allow": ["agent", "dir"]}}
        if given.version == "0.3":  # its tests need every task to stay open
            config = {"dir": "empty"}
        Path(top, "iterant.yml").write_text(json.dumps(config))
        command = [sys.executable, "-m", "iterant", "serve", "--port", "0", "--json", "--approve"]
        command += ["--model", "openai:scripted", "--base-url", model.url]
        variables = {k: v for k, v in os.environ.items() if not k.startswith("ITERANT_")}
        variables["ITERANT_HOME"] = f"{top}/home"
        with subprocess.Popen(command, cwd=top, env=variables, stdout=subprocess.PIPE) as server:
            try:
                url = json.loads(server.stdout.readline())["url"]
                if given.version == "1.0" and not given.direct:
                    url = start_relay(url, folder)
                return run_kit(given, url, more)
            finally:
                server.terminate()


def start_relay(url, folder):
    relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    relay.target, relay.folder = url.removeprefix("http://"), str(folder)
    relay.handle_error = lambda *_: None  # the kit hangs up on streams
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{relay.server_port}"


def run_kit(given, url, more):
    """With the selection of the kit's own `--level must` and `--category mandatory`."""
    tests = ["tests/compatibility", f"--sut-host={url}", "--transport=jsonrpc", "-m", "must"]
    if given.version == "0.3":
        marks = "mandatory_jsonrpc or mandatory_protocol"
        tests = ["tests/mandatory", f"--sut-url={url}", "-m", marks]
    command = [given.python, "-m", "pytest", "-q", "--tb=line", "-rfs", *tests, *more]
    return subprocess.run(command, cwd=given.kit).returncode


if __name__ == "__main__":
    sys.exit(main())
