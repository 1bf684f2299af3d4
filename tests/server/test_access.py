"""Who gets in, and what one key can see of another's."""

import json
import sys
from pathlib import Path

import pytest
from support import mcp_server
from support.a2a_caller import RpcError, message, request, state
from support.chat_server import Turn, call

from iterant.config.file import Config
from iterant.errors import UsageError

ANN, BOB = "ann-0123456789", "bob-0123456789"
KEYS = f"""
security:
  type: api_key
  auth:
    api_key:
      keys:
        - {{key: {ANN}, scopes: [admin]}}
        - {BOB}
  scope_hierarchy: {{admin: [sums:write], sums:write: [sums:read]}}
"""
HELLO = request("message/send", message=message("Hello"))


def test_only_the_card_and_health_need_no_key(serve):
    served = serve(config=KEYS)
    for stranger in (served, served.holding(""), served.holding(ANN[:-1])):
        refused = stranger.http.post("/", json=HELLO)
        assert (refused.status_code, refused.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
        for path in ("/ui/api/runs", "/tasks/a/files/b"):
            assert stranger.http.get(path).status_code == 401
    assert served.model.requests == []
    assert served.http.get("/health").status_code == 200
    card = served.http.get("/.well-known/agent-card.json")
    assert set(card.json()["securitySchemes"]) == {"apiKey", "bearer"} and ANN not in card.text
    for holder in (served.holding(ANN), served.holding(f"bearer {BOB}", "Authorization")):
        assert state(holder.send("Hello")) == "completed"


def test_the_config_does_not_call_security_unused(serve):
    served = serve(config=KEYS + "server: {queued_runs: 5}")
    assert Config.read(served.config, named_by_user=True).warnings == []


def test_a_token_needs_no_config(serve, monkeypatch):
    monkeypatch.setenv("ITERANT_TOKEN", ANN)
    served = serve()
    assert served.http.post("/", json=HELLO).status_code == 401
    assert state(served.holding(f"Bearer {ANN}", "Authorization").send("Hi")) == "completed"


@pytest.mark.parametrize(
    ("location", "given"),
    [
        ("header", {"headers": {"Pass": ANN}}),
        ("query", {"params": {"Pass": ANN}}),
        ("cookie", {"headers": {"Cookie": f"Pass={ANN}"}}),
    ],
)
def test_a_key_comes_where_the_config_says(serve, location, given):
    api_key = {"header_name": "Pass", "location": location, "keys": [ANN]}
    served = serve(config=json.dumps({"security": {"auth": {"api_key": api_key}}}))
    assert served.http.post("/", json=HELLO, **given).status_code == 200
    assert served.holding(ANN).http.post("/", json=HELLO).status_code == 401


@pytest.mark.parametrize(
    ("security", "refusal"),
    [
        ("{auth: {jwt: {secret_key: abc}}}", "security.auth.jwt"),
        ("{auth: {oauth2: {issuer: a}, api_key: {keys: [abc]}}}", "security.auth.oauth2"),
        ("{auth: {mtls: {ca: a}}}", "security.auth.mtls"),
        ("{enabled: true, type: bearer}", "security.type bearer"),
        ("{enabled: true}", "has no key"),
        ("{auth: {api_key: {keys: ['${UNSET_KEY}']}}}", "UNSET_KEY"),
        ("{auth: {api_key: {keys: ['${UNSET_KEY:-}']}}}", "has no key"),
    ],
)
def test_security_that_cannot_be_enforced_refuses_to_serve(serve, security, refusal):
    with pytest.raises(UsageError, match=refusal):
        serve(config=f"security: {security}")


def test_a_key_is_revoked_at_once_and_a_broken_config_lets_nobody_in(serve):
    served = serve(config=KEYS)

    def codes():
        return [served.holding(key).http.get("/ui/api/runs").status_code for key in (ANN, BOB, "")]

    assert codes() == [200, 200, 401]
    for broken in ("security: [", "", None):
        served.config.unlink() if broken is None else served.config.write_text(broken)
        assert codes() == [503] * 3
    served.config.write_text(KEYS.replace(f"- {BOB}", ""))
    assert codes() == [200, 401, 401]


def test_one_key_cannot_see_or_steer_anothers_task(serve):
    served = serve([Turn(hang=True), "Hello"], KEYS)
    ann, bob = served.holding(ANN), served.holding(BOB)
    task = ann.start("The vault's code is 4711", context="shared")
    served.model.wait_for(1)
    for method in ("tasks/get", "tasks/cancel"):
        with pytest.raises(RpcError, match="-32001"):
            bob.call(method, id=task)
    with pytest.raises(RpcError, match="-32001"):
        bob.send("Stop", task=task)
    with pytest.raises(RpcError, match="-32001"), bob.stream("tasks/resubscribe", id=task) as got:
        next(got)
    assert bob.http.get(f"/ui/api/runs/{task}").status_code == 404
    for action in ("cancel", "resume"):
        assert bob.http.post(f"/ui/api/runs/{task}/{action}", json={}).status_code == 404
    own = bob.send("What did I say?", context="shared")["id"]
    assert "4711" not in json.dumps(served.model.requests[-1])
    listed = bob.http.post("/", json=request("ListTasks"), headers={"A2A-Version": "1.0"})
    assert [each["id"] for each in listed.json()["result"]["tasks"]] == [own]
    assert task not in bob.http.get("/ui/api/runs").text
    assert state(ann.get(task)) == "working"


def test_lessons_are_kept_for_each_key(serve):
    def script(body):
        if "You review the work" in json.dumps(body):
            return {"progress": "Done", "achieved": "yes", "insights": ["Rye dough needs 4711 s"]}
        if "tools" not in body:
            return {"tasks": ["Bake"]}
        if not any(each["role"] == "assistant" for each in body["messages"]):
            return "I have mixed the rye dough."
        return call("mark_goal_complete", summary="Baked", result_content="Bread", confidence=1)

    served = serve(script, KEYS)

    def recalls(key):
        first = len(served.model.requests)
        assert state(served.holding(key).send("Bake rye dough", strategy="goal")) == "completed"
        return "4711" in json.dumps(served.model.requests[first])

    assert [recalls(ANN), recalls(BOB), recalls(ANN)] == [False, False, True]


def test_a_scoped_tool_is_offered_only_to_a_key_with_its_scope(serve):
    tools = {"name": "sums", "command": sys.executable, "args": [mcp_server.__file__, "stdio"]}
    tools["tool_scopes"] = {"add": ["sums:read"], "flood": []}
    served = serve(config=f"{KEYS}mcp: {json.dumps({'servers': [tools]})}")
    for key, offered in ((ANN, ["add", "flood"]), (BOB, ["flood"])):
        served.holding(key).send("Hello")
        assert [t["function"]["name"] for t in served.model.requests[-1]["tools"]] == offered


def test_no_key_reaches_the_store_or_a_prompt(serve, iterant_home):
    served = serve(config=KEYS)
    served.holding(ANN).send(f"My key is {ANN}", criteria=[f'avoids "{ANN}"'], note=ANN)
    served.stop()
    stored = b"".join(path.read_bytes() for path in Path(iterant_home).glob("runs.db*"))
    assert b"My key is" in stored and ANN.encode() not in stored
    assert ANN not in json.dumps(served.model.requests)


@pytest.mark.parametrize("keyed", [True, False])
def test_a_web_page_cannot_drive_the_server(serve, keyed):
    served = serve(config="server: {url: 'https://agent.test', hosts: [inside.test]}", keyed=keyed)
    refused = [
        {"Host": "page.test"},
        {"Host": "localhost.page.test"},
        {"Host": "page.test@localhost"},
        {"Origin": "http://page.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]
    for headers in refused:
        assert served.http.post("/", json=HELLO, headers=headers).status_code == 403
        assert served.http.get("/ui/api/runs", headers=headers).status_code == 403
    form = served.http.post("/", content=json.dumps(HELLO), headers={"Content-Type": "text/plain"})
    assert form.status_code == (415 if keyed else 405)
    assert served.model.requests == []
    for headers in (
        *({"Host": name} for name in ("localhost:1", "[::1]", "agent.test", "inside.test")),
        *({"Origin": origin} for origin in (served.url, "https://agent.test")),
    ):
        assert served.http.get("/ui/api/runs", headers=headers).status_code == 200
