import asyncio
import contextlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from iterant.errors import UsageError
from iterant.tools.base import McpServer, ToolResult, ToolSources
from iterant.tools.loading import open_tools

SCRIPT = str(Path(__file__).parents[1] / "support/mcp_server.py")
STDIO = McpServer("one", "stdio", sys.executable, (SCRIPT, "stdio"))


@pytest.fixture(autouse=True)
def time_to_start_on_a_busy_machine(monkeypatch):
    monkeypatch.setattr("iterant.tools.mcp.LEAST_START_SECONDS", 90)


@contextlib.asynccontextmanager
async def opened(*servers, **sources):
    notices = []
    async with open_tools(ToolSources(Path(), servers=servers, **sources), notices.append) as tools:
        by_name = {tool.spec.name: tool for tool in tools}
        assert len(by_name) == len(tools)
        yield by_name, notices


def script(code, **fields):
    return McpServer("script", "stdio", sys.executable, ("-c", code), **fields)


async def assert_gone(pids):
    for _ in range(500):
        running = []
        for pid in map(int, pids):
            with contextlib.suppress(psutil.NoSuchProcess):
                running += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        if not running:
            return
        await asyncio.sleep(0.01)
    pytest.fail(f"still running: {running}")


async def test_a_stdio_server_from_start_to_stop(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    (tmp_path / "note").write_text("héllo")
    env = {"GIVEN": "yes", "ITS_TOKEN": "its-own-token"}
    server = replace(STDIO, env=env, folder=tmp_path, secrets=frozenset({"its-own-token"}))
    async with opened(server) as (tools, _):
        add = tools["add"]
        assert (add.spec.description, add.spec.parameters["required"]) == (
            "Add two numbers.",
            ["a", "b"],
        )
        assert (add.read_only, tools["flood"].read_only) == (True, False)
        sums = await asyncio.gather(*(add.call({"a": n, "b": 1}) for n in range(5)))
        assert sums == [ToolResult(str(n + 1)) for n in range(5)]
        assert (await add.call({"a": "many"})).is_error
        assert (await add.call({"a": "\ud800"})).is_error
        assert "read_file" not in tools
        assert await tools["one_read_file"].call({"path": "note"}) == ToolResult("héllo")
        assert (await tools["one_read_file"].call({"path": "missing"})).is_error
        for name, value in [
            ("OPENAI_API_KEY", "unset"),
            ("GIVEN", "yes"),
            ("ITS_TOKEN", "[redacted]"),
        ]:
            assert (await tools["variable"].call({"name": name})).text == value
        flood = (await tools["flood"].call({"size": 2_000_000})).text
        assert len(flood) <= 16_000
        assert (flood[:5], flood[-3:], "characters cut" in flood) == ("start", "end", True)
        assert (await tools["picture"].call({})).text == "[image/png content, not shown]"
        dot = "R0lGODlhAQABAIAAAP///wAAACwAAAAAAQABAAACAkQBADs="
        seen = await tools["picture"].call({"data": dot})
        assert (seen.text, len(seen.images)) == ("This is an image of 1 x 1 pixels.", 1)
        pids = (await tools["spawn"].call({})).text.split()
    await assert_gone(pids)
    assert capfd.readouterr() == ("", "")


async def test_a_server_that_hangs_or_dies_is_a_tool_error(monkeypatch):
    monkeypatch.setattr("iterant.tools.mcp.MAX_RESTARTS", 1)
    async with opened(replace(STDIO, timeout=2)) as (tools, _):
        pids = (await tools["spawn"].call({})).text.split()
        hung = await tools["hang"].call({})
        assert hung.is_error
        assert "no answer in 2 s" in hung.text
        died = await tools["die"].call({})
        assert died.is_error
        assert "out of cheese" in died.text
        assert "\x1b" not in died.text
        await assert_gone(pids)
        assert await tools["add"].call({"a": 1, "b": 2}) == ToolResult("3")
        await tools["die"].call({})
        assert "is not running" in (await tools["add"].call({"a": 1, "b": 2})).text


async def test_scopes_and_contested_names():
    scopes = {"two:add": ["sums:read"], "variable": [], "flood": ["sums:read", "admin"]}
    servers = (
        replace(STDIO, name="two", tool_scopes=scopes),
        replace(STDIO, tool_scopes={"add": []}),
    )
    async with opened(*servers, scopes=frozenset({"sums:*"})) as (tools, notices):
        assert list(tools) == ["two_add", "variable", "one_add"]
        assert await tools["two_add"].call({"a": 1, "b": 2}) == ToolResult("3")
    assert any("not in its tool_scopes" in notice and "spawn" in notice for notice in notices)


@pytest.mark.parametrize(
    ("server", "said"),
    [
        (McpServer("gone", "stdio", "no-such-program-here"), "no-such-program-here"),
        (script("exit('bad key hush-hush-1')", secrets={"hush-hush-1"}), "bad key [redacted]"),
        (script("print('x' * 17_000_000, end='', flush=True); input()"), "A message passed"),
    ],
)
async def test_a_server_that_cannot_start_is_a_notice(server, said):
    async with opened(server) as (tools, (notice,)):
        assert tools == {}
        assert "did not start" in notice
        assert said in notice


@pytest.mark.parametrize("cancel", [False, True])
async def test_a_silent_server_that_ignores_signals_is_stopped(tmp_path, monkeypatch, cancel):
    monkeypatch.setattr("iterant.tools.mcp.LEAST_START_SECONDS", 60 if cancel else 1.5)
    code = (
        "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN);"
        "os.mkdir(str(os.getpid())); time.sleep(60)"
    )

    async def use():
        async with opened(script(code, folder=tmp_path, timeout=1)) as (_, notices):
            return notices

    task = asyncio.create_task(use())
    while not (started := list(tmp_path.iterdir())) and not task.done():
        await asyncio.sleep(0.01)
    if cancel:
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    else:
        assert "no answer in 1.5 s" in (await task)[0]
    assert not psutil.pid_exists(int(started[0].name))


@pytest.fixture(params=[("sse", "sse"), ("streamable_http", "mcp")], ids=lambda pair: pair[0])
def http_server(request):
    transport, path = request.param
    command = [sys.executable, SCRIPT, transport]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        url = f"http://127.0.0.1:{int(process.stdout.readline())}/{path}?key=hush"
        yield McpServer("web", transport, url=url, headers={"Authorization": "Bearer open-sesame"})
        process.kill()


async def test_an_http_server_from_start_to_death(http_server, capfd):
    async with opened(replace(http_server, headers={})) as (_, (notice,)):
        assert "401" in notice
        assert "hush" not in notice
    async with opened(replace(http_server, timeout=2)) as (tools, _):
        assert await tools["add"].call({"a": 1, "b": 2}) == ToolResult("3")
        assert "no answer in 2 s" in (await tools["hang"].call({})).text
        assert (await tools["flood"].call({"size": 600_000})).text.endswith("end")
        assert "was lost" in (await tools["die"].call({})).text
        after = await tools["add"].call({"a": 1, "b": 2})
        assert after.is_error
        assert "is not running" in after.text
    assert capfd.readouterr() == ("", "")


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(UsageError, match="needs the mcp extra"):
        async with opened(STDIO):
            pass


OLD_SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    page = asked.get("params", {}).get("cursor")
    result = {
        "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "old", "version": "1"}},
        "tools/list": {"tools": [{"name": page or "docs.create",
                                  "inputSchema": {"type": "object"}}],
                       "nextCursor": None if page else "second"},
        "tools/call": {"content": [], "structuredContent": {"id": 7}},
    }.get(asked["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"""


async def test_a_server_of_the_first_protocol_with_pages_of_tools():
    async with opened(script(OLD_SERVER)) as (tools, notices):
        assert (list(tools), notices) == (["docs.create", "second"], [])
        assert await tools["docs.create"].call({}) == ToolResult('{"id": 7}')
