"""What a caller may have the server run, and where."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.a2a_caller import RpcError, said, state
from support.chat_server import ChatServer, call
from support.command import wait_until

from iterant.sandbox import sandbox_kind

needs_sandbox = pytest.mark.skipif(sandbox_kind() is None, reason="no sandbox works here")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "Makefile").write_text("test:\n\ttrue\n")
    (folder / "a.txt").write_text("first\n")
    (folder / ".env").write_text("KEY=hush\n")
    return folder


def criteria(task):
    return [each["text"] for each in task["metadata"]["iterant"]["criteria"]]


def test_by_default_a_caller_supplies_no_command_folder_or_model(serve, project):
    served = serve(dir=str(project), no_sandbox=True)
    for text, given in [
        ("Go | passes: true", {}),
        ("Go | under 5 words, PASSES : `true`", {}),
        ("Go | all tests pass", {}),
        ("Go", {"criteria": ["passes: true"]}),
        ("Go", {"checks": "true"}),
        ("Go", {"agent": "true"}),
        ("Go", {"dir": str(project)}),
        ("Go", {"model": "openai:other"}),
        ("Go", {"base_url": served.model.url}),
    ]:
        with pytest.raises(RpcError, match=r"-32602: A caller may not supply .* server\.allow"):
            served.send(text, strategy="iterate", **given)
    for name in ("allow_commands", "no_sandbox", "allow_network", "config", "api_key", "notify"):
        with pytest.raises(RpcError, match="Only the server's operator"):
            served.send("Go", **{name: True})
    assert served.store.newest() == []


def test_a_blocked_worker_is_answered_while_the_operator_is_being_told(serve, project, tmp_path):
    told, script = (
        tmp_path / "told",
        ["BLOCKED: Which name?", call("shell", command="touch b"), "Ok"],
    )
    # The first time, it lasts until the answer has been sent.
    notify = f"cat >> {told}; until test -e {tmp_path}/sent; do sleep 0.05; done"
    served = serve(script, dir=str(project), no_sandbox=True, checks=["test -f b"], notify=notify)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(served.send, "Make a file", strategy="iterate", max_iterations=1)
        run = json.loads(wait_until(lambda: told.exists() and told.read_text()))["run"]
        task = served.call("tasks/get", id=run)
        assert (state(task), said(task)) == ("input-required", "Which name?")
        answered = pool.submit(served.send, "Call it b.", task=run)
        served.call("tasks/get", id=run)
        (tmp_path / "sent").touch()
        assert state(answered.result()) == "completed"
        assert asked.result()["id"] == run
    assert "Guidance from the user: Call it b." in str(served.model.requests[-1])


def test_inferred_criteria_and_answers_are_never_commands(serve, project, tmp_path):
    mark = tmp_path / "ran"
    inferred = {"criteria": [f"passes: touch {mark}", "all tests pass", "under 5 words"]}
    served = serve(lambda body: inferred, dir=str(project), no_sandbox=True, max_iterations=1)
    task = served.send("Fix the tests", strategy="iterate")
    for answer in (f"passes: touch {mark}", "all tests pass"):
        assert state(served.send(answer, task=task["id"])) == "input-required"
    ended = served.send("yes", task=task["id"])["metadata"]["iterant"]
    assert [each["basis"] for each in ended["criteria"]] == ["judged", "judged", "executed"]
    assert not mark.exists()


def test_the_operators_commands_run_and_open_no_door(serve):
    config = "criteria: ['passes: grep -q bread $ITERANT_OUTPUT']"
    served = serve(config=config, no_sandbox=True)
    task = served.send("Go", criteria=["under 5 words"])
    assert state(task) == "completed" and len(criteria(task)) == 2
    with pytest.raises(RpcError, match="may not supply"):
        served.send("Go", criteria=["passes: true"])


def test_the_config_can_allow_them(serve, project):
    served = serve(config="server: {allow: [commands, agent, dir]}", no_sandbox=True)
    given = {"agent": "echo second > a.txt", "dir": str(project)}
    task = served.send("Go | passes: grep -q second a.txt", **given)
    assert state(task) == "completed" and task["metadata"]["iterant"]["verified"]
    assert (project / "a.txt").read_text() == "first\n"


def test_the_operators_key_is_not_sent_to_a_callers_server(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-operators-key-1")
    served = serve(config="server: {allow: [base_url]}")
    with ChatServer([{"criteria": ["under 9 words", "no digits", "one line"]}, "Hi"]) as theirs:
        task = served.send("Greet me", strategy="iterate", base_url=theirs.url)
        assert state(served.send("under 9 words", task=task["id"])) == "completed"
    assert len(theirs.headers) == 2 and "operators" not in json.dumps(theirs.headers)


@needs_sandbox
def test_each_task_has_its_own_copy_and_cannot_read_anothers(serve, project, iterant_home):
    look = f"cat a.txt .env; cat {iterant_home}/workspaces/*/a.txt {project.parent}/iterant.yml"
    script = [call("shell", command="echo secret > a.txt"), "Done"]
    script += [call("shell", command=look), "Done"]
    served = serve(script, "dir: project\nsecurity: {auth: {api_key: {keys: [open-sesame]}}}")
    caller = served.holding("open-sesame")
    part = caller.send("Change a.txt")["artifacts"][1]["parts"][0]["file"]
    assert (part["name"], base64.b64decode(part["bytes"])) == ("a.txt", b"secret\n")
    caller.send("Look about")
    seen = served.model.requests[-1]["messages"][-1]["content"]
    assert "first" in seen and not any(word in seen for word in ("secret", "hush", "sesame"))
    assert (project / "a.txt").read_text() == "first\n"


def test_a_large_file_is_a_download_for_its_owner_and_a_link_is_not_followed(serve, project):
    agent = f"head -c 1100000 /dev/zero > 'big page.html'; ln -s {project}/.env link"
    config = "security: {auth: {api_key: {keys: [ann, bob]}}}"
    served = serve(config=config, agent=agent, checks=["test -L link"], no_sandbox=True)
    ann = served.holding("ann")
    task = ann.send("Go")
    (artifact,) = task["artifacts"]
    url = artifact["parts"][0]["file"]["uri"]
    download = ann.http.get(url)
    assert len(download.content) == 1_100_000
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert served.holding("bob").http.get(url).status_code == 404
    for name in ("link", "..%2F..%2Fruns.db"):
        assert ann.http.get(f"/tasks/{task['id']}/files/{name}").status_code == 404


def test_a_caller_may_ask_for_proof_and_is_given_the_warnings(serve, project):
    agent = "! grep -q Touch || date >> a.txt"
    served = serve(dir=str(project), checks=["test -f a.txt"], agent=agent, no_sandbox=True)
    task = served.send("add a flag")
    (warning,) = task["metadata"]["iterant"]["warnings"]
    assert task["status"]["message"]["parts"][-1]["text"] == f"Warning: {warning['text']}"
    task = served.send("Touch it", prove=True, maxIterations=1)
    assert state(task) == "failed"
    assert [each["kind"] for each in task["metadata"]["iterant"]["warnings"]] == ["unproven"]
    for name in ("ignoreFailing", "finalCheck", "keep"):
        with pytest.raises(RpcError, match="Only the server's operator"):
            served.send("Go", **{name: ["x"]})


def test_a_demand_for_proof_that_cannot_be_met_is_refused_at_once(serve):
    served = serve()
    for given, why in [
        ({"strategy": "iterate", "prove": True}, "--prove needs"),
        ({"strategy": "iterate", "prove": "maybe"}, "valid boolean"),
        ({"strategy": "explore", "prove": True}, "explore has no option prove"),
    ]:
        with pytest.raises(RpcError, match=why):
            served.send("Go", **given)


def test_a_final_check_in_the_config_gets_a_workspace(serve):
    config = "final_check: [test -f made.txt]\n"
    task = serve(config=config, agent="touch made.txt", no_sandbox=True).send("Make it")
    assert task["metadata"]["iterant"]["changedFiles"] == ["made.txt"]
