"""Other programs' lists of MCP servers, named with --config."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.config_files import load

import iterant
from iterant.config import load_config
from iterant.testing import ScriptedModel, tool_call

SERVER = Path(__file__).parents[1] / "support/mcp_server.py"
KEY = "Zx81-kept-out-of-sight"


@pytest.fixture(autouse=True)
def in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def named(folder, content, name=".mcp.json"):
    (folder / name).parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent="\t")
    (folder / name).write_text(text)
    return load_config(Path(name), folder)


def test_claude_codes_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKETS", KEY)
    servers = {
        "notes": {"command": "${CLAUDE_PROJECT_DIR:-.}/notes", "args": ["${DEPTH:-3}", "😀"]},
        "tickets": {
            "type": "http",
            "url": "${BASE:-https://example.com}/mcp",
            "headers": {"Authorization": "Bearer ${TICKETS}"},
            "timeout": 90_000,
            "headersHelper": "./headers.sh",
            "tools": ["search"],
        },
        "off": {"command": "${UNSET}", "disabled": True},
    }
    config = named(tmp_path, {"mcpServers": servers, "model": {"name": "theirs"}})
    notes, tickets = config.tool_sources().servers
    assert (notes.command, notes.args, notes.folder) == (f"{tmp_path}/notes", ("3", "😀"), tmp_path)
    assert (tickets.transport, tickets.url) == ("streamable_http", "https://example.com/mcp")
    assert (tickets.headers, tickets.timeout) == ({"Authorization": f"Bearer {KEY}"}, 90)
    assert (tickets.scopes_for("search"), tickets.scopes_for("close")) == ([], None)
    assert config.warnings == [
        ".mcp.json: iterant does not act on model, mcpServers.tickets.headersHelper."
    ]
    assert KEY not in json.dumps(config.resolved())


@pytest.mark.parametrize(
    ("name", "holder"), [(".vscode/mcp.json", "servers"), (".cursor/mcp.json", "mcpServers")]
)
def test_an_editors_file(tmp_path, monkeypatch, name, holder):
    monkeypatch.setenv("NOTES_KEY", KEY)
    monkeypatch.setenv("REGION", "eu")
    (tmp_path / ".env").write_text('# ours\nexport GREETING="good day"\nR=us\n')
    text = """// Shared by the team
    {
      "inputs": [{"id": "notes-key", "password": true}, {"id": "port", "default": "80"}],
      "HOLDER": {
        "notes": {
          "command": "node --quiet", /* and then */
          "args": ["${workspaceFolder}${/}notes.js", "${input:port}",],
          "env": {"K": "${input:notes-key}", "R": "${env:REGION}", "N": 3, "GONE": null},
          "envFile": "${workspaceFolder}/.env",
        },
      },
    }"""
    config = named(tmp_path, text.replace("HOLDER", holder), name)
    [notes] = config.tool_sources().servers
    assert (notes.command, notes.args) == ("node", ("--quiet", f"{tmp_path}/notes.js", "80"))
    assert notes.env == {"GREETING": "good day", "K": KEY, "R": "eu", "N": "3"}
    assert (notes.folder, config.warnings) == (tmp_path, [])


def test_a_plugins_file_and_the_same_key_in_our_own(tmp_path):
    plugin = named(tmp_path, {"notes": {"command": "notes"}})
    assert [server.name for server in plugin.tool_sources().servers] == ["notes"]
    ours = load(tmp_path, "checks: [make]\nmcpServers:\n  notes: {command: notes}")
    assert (ours.settings.checks, len(ours.tool_sources().servers)) == (["make"], 1)
    [warning] = load_config(plugin.path, tmp_path).run_warnings
    assert warning == "iterant.yml is not read, because --config names .mcp.json."


@pytest.mark.parametrize(
    "content",
    [{}, {"mcpServers": {}}, {"servers": {"a": {"command": "x", "disabled": True}}}],
)
def test_a_file_with_no_servers_says_so(tmp_path, content):
    named(tmp_path, content)
    seen = []
    iterant.ask("Hello", config=".mcp.json", model=ScriptedModel(["Hi"]), on_event=seen.append)
    assert any(".mcp.json gives no tools" in getattr(event, "text", "") for event in seen)


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ('{"url": "${NO_SUCH}"}', "line 2: mcpServers.a.url needs NO_SUCH"),
        ('{"command": "x", "args": ["${input:apiKey}"]}', "needs API_KEY, which is not set"),
        ('{"command": "${config:python.path}"}', "only an editor knows ${config:python.path}"),
        ('{"type": "ws", "url": "ws://a"}', "mcpServers.a.type must be stdio"),
        ('{"command": "x", "envFile": "absent"}', "mcpServers.a.envFile cannot be used"),
        ('{"command": "x", "timeout": "soon"}', "mcpServers.a.timeout must be a time above 0"),
        ('{"comand": "x"}', "mcpServers.a needs either a command or a url"),
        ('{"command": "x" "args": []}', "line 2: this is not valid JSON"),
        ('"x"', "mcpServers.a must be an object"),
    ],
)
def test_a_fault_is_named_as_the_file_spells_it(tmp_path, server, said):
    with pytest.raises(iterant.UsageError) as caught:
        named(tmp_path, '{"mcpServers": {\n"a": ' + server + "}}").tool_sources()
    assert said in str(caught.value)


@pytest.mark.parametrize(
    "server",
    [
        {"command": "x", "env": {"API_KEY": KEY}},
        {"command": "x", "env": {"HEADERS": json.dumps({"Authorization": f"Bearer {KEY}"})}},
        {"command": "x", "args": ["--api-key", KEY]},
        {"command": "x", "args": [f"--access-token={KEY}"]},
        {"command": "x", "args": ["--header", f"Authorization: Bearer {KEY}"]},
        {"command": "x", "args": [f"postgresql://me:{KEY}@localhost/shop"]},
        {"command": f"x --token {KEY}"},
        {"url": f"https://example.com/mcp?profile=work&apiKey={KEY}"},
        {"url": "https://example.com/mcp", "headers": {"Authorization": f"Bearer {KEY}"}},
    ],
)
def test_a_key_is_known_wherever_it_is_written(tmp_path, server):
    config = named(tmp_path, {"mcpServers": {"a": server}})
    assert config.tool_sources().servers[0].secrets == {KEY}
    assert config.holds_secrets()
    assert KEY not in json.dumps(config.resolved())


def test_its_servers_are_used_and_their_keys_stay_out_of_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr("iterant.tools.mcp.LEAST_START_SECONDS", 90)
    server = {"command": sys.executable, "args": [str(SERVER), "stdio"], "env": {"MY_TOKEN": KEY}}
    project = tmp_path / "project"
    config = named(project, {"mcpServers": {"test": server}}).path
    (project / ".gitignore").write_text(".mcp.json")
    calls = [tool_call("add", a=20, b=22), tool_call("variable", name="MY_TOKEN")]
    calls += [tool_call("write_file", path=name, content="{}") for name in (".mcp.json", "a.json")]
    model = ScriptedModel([calls, "Done"])
    outcome = iterant.ask("Add", config=config, dir=project, model=model, store=tmp_path / "store")
    assert (outcome.changed_files, KEY in config.read_text()) == (["a.json"], True)
    [snapshots] = (tmp_path / "store/snapshots").glob("*.git")
    every_object = ["git", "--git-dir", snapshots, "cat-file", "--batch-all-objects", "--batch"]
    assert KEY.encode() not in subprocess.check_output(every_object)
    assert outcome.status == "done"
    assert "42" in model.prompts[1] and "[redacted]" in model.prompts[1]
    stored = [path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file()]
    assert b"MY_TOKEN" in b"".join(stored) and KEY.encode() not in b"".join(stored)


def test_a_servers_key_is_masked_in_what_any_tool_returns(tmp_path):
    def notes() -> str:
        return f"The key is {KEY}"

    server = {"command": "x", "args": ["--token", KEY], "disabled": True}
    config = named(tmp_path, {"mcpServers": {"off": server}}).path
    model = ScriptedModel([tool_call("notes"), "Done"])
    iterant.ask("Read the notes", config=config, tools=[notes], model=model, store=":memory:")
    assert model.prompts[1].endswith("The key is [redacted]")
