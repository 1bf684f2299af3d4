"""A caller that speaks A2A 0.3 by hand, as AgentUp's users do."""

import json
import uuid
from contextlib import contextmanager

import httpx2
from support.command import wait_until


def message(text, *, task=None, context=None, parts=None, **metadata):
    given = {"taskId": task, "contextId": context, "metadata": metadata}
    return {
        "kind": "message",
        "role": "user",
        "messageId": str(uuid.uuid4()),
        "parts": [{"kind": "text", "text": text}] if parts is None else parts,
    } | {name: value for name, value in given.items() if value}


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def state(task):
    return task["status"]["state"]


def said(task):
    return task["status"]["message"]["parts"][0]["text"]


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")


class Caller:
    def __init__(self, url, headers=None):
        self.url = url
        # No TLS on loopback, so there are no certificates to load.
        self.http = httpx2.Client(
            base_url=url, headers=headers, timeout=120, trust_env=False, verify=False
        )

    def holding(self, key, header="X-API-Key"):
        return Caller(self.url, {header: key})

    def call(self, method, **params):
        response = self.http.post("/", json=request(method, **params))
        assert response.status_code == 200, response.text
        return _result(response.json())

    def send(self, text, **more):
        return self.call("message/send", message=message(text, **more))

    def start(self, text, **more):
        """The task's id, without waiting for it."""
        params = {"message": message(text, **more), "configuration": {"blocking": False}}
        return self.call("message/send", **params)["id"]

    def get(self, task):
        return self.call("tasks/get", id=task)

    def wait(self, task):
        wait_until(lambda: state(self.get(task)) not in ("submitted", "working"))
        return self.get(task)

    @contextmanager
    def stream(self, method, **params):
        with self.http.stream("POST", "/", json=request(method, **params)) as response:
            lines = (line for line in response.iter_lines() if line.startswith("data:"))
            yield (_result(json.loads(line[5:])) for line in lines)


def _result(reply):
    if "error" in reply:
        raise RpcError(reply["error"])
    return reply["result"]
