import json

import pytest
from support.config_files import load, options, refusal

from iterant.config import load_config
from iterant.errors import UsageError


def test_top_level_keys_are_the_keyword_arguments(tmp_path):
    same = {
        "model": "openai:m",
        "base_url": "http://localhost:1/v1",
        "api_key": "k",
        "system": "Be brief.",
        "temperature": 0,
        "max_output_tokens": 50,
        "seed": 0,
        "reasoning_effort": "low",
        "judge": "openai:j",
        "fallback": "openai:f",
        "escalate": "openai:e",
        "max_iterations": 4,
        "token_budget": 900,
        "max_cost": 0.5,
        "criteria": ["short"],
        "checks": ["make test"],
        "protect": ["tests/**"],
        "allow_edit": ["tests/new.py"],
    }
    config = load(tmp_path, json.dumps(same | {"timeout": "1h30m", "check_timeout": 9, "dir": "w"}))
    assert options(config, "ask") == same | {
        "timeout": 5400,
        "check_timeout": 9,
        "dir": tmp_path / "w",
    }


def test_goal_settings_apply_to_goal_runs_only(tmp_path):
    config = load(
        tmp_path,
        """
        agent: {name: old}
        max_iterations: 3
        iterative: {max_iterations: 50, timeout_minutes: 2, completion_confidence_threshold: 0}
        memory: {persistence: false, max_entries: 5}
        """,
    )
    assert options(config, "iterate") == {"max_iterations": 3}
    assert options(config, "goal") == {
        "agent_name": "old",
        "max_iterations": 50,
        "timeout": 120,
        "completion_confidence_threshold": 0,
        "memory": False,
        "memory_max_entries": 5,
    }


def test_the_limits_shown_for_a_goal_are_the_ones_in_force(tmp_path):
    shown = load(tmp_path, "max_iterations: 3\ntimeout: 5m").resolved()["iterative_config"]
    assert (shown["max_iterations"], shown["timeout_minutes"]) == (3, 5)


def test_agentup_names_the_model_its_own_way(tmp_path):
    config = load(
        tmp_path,
        """
        ai_provider: {provider: Ollama, model: "llama3:8b", max_tokens: 9, temperature: 0}
        ai: {system_prompt: Hello}
        """,
    )
    assert options(config) == {
        "model": "ollama:llama3:8b",
        "max_output_tokens": 9,
        "temperature": 0,
        "system": "Hello",
    }
    assert options(load(tmp_path, "ai_provider: {provider: local}")) == {"model": "local"}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("a ${SET} b", "a v b"),
        ("${SET:d}", "v"),
        ("${UNSET_X:http://h:1}", "http://h:1"),
        ("${UNSET_X:-d}", "d"),
        ("<${EMPTY:d}>", "<>"),
        ("${EMPTY:-d}", "d"),
        ("${UNSET_X:-${SET}}", "v"),
        ("$${SET} $SET ${1}", "${SET} $SET ${1}"),
        ("${HOSTILE}", "x\nmodel: evil # ${SET}"),
    ],
)
def test_variables(tmp_path, monkeypatch, written, read):
    monkeypatch.setenv("SET", "v")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("HOSTILE", "x\nmodel: evil # ${SET}")
    assert options(load(tmp_path, f"system: {written}")) == {"system": read}


def test_a_variable_is_typed_and_checked_like_any_value(tmp_path, monkeypatch):
    text = "iterative:\n  max_iterations: ${TURNS:4}"
    assert options(load(tmp_path, text)) == {"max_iterations": 4}
    monkeypatch.setenv("TURNS", "400")
    assert "not '400' (from ${TURNS})" in refusal(tmp_path, text)


def test_commands_keep_their_variables_for_the_shell(tmp_path):
    config = load(tmp_path, "checks: test -s ${ITERANT_OUTPUT}\ncriteria:\n  - passes: ls ${HOME}")
    assert config.warnings == []
    assert options(config) == {
        "checks": ["test -s ${ITERANT_OUTPUT}"],
        "criteria": ["passes: ls ${HOME}"],
    }


def test_an_unset_variable_matters_only_when_it_is_used(tmp_path):
    config = load(
        tmp_path,
        """
        ai_provider:
          provider: openai
          model: m
          api_key: ${OPENAI_API_KEY}
        iterative:
          max_iterations: ${UNSET_TURNS}
        mcp:
          servers:
            - {name: a, enabled: false, url: "${UNSET_URL}"}
        """,
    )
    assert [warning.split(" needs ")[1] for warning in config.warnings] == [
        "OPENAI_API_KEY, which is not set.",
        "UNSET_TURNS, which is not set.",
    ]
    assert config.run_warnings == []
    assert config.tool_sources().servers == ()
    assert config.run_options("ask", model_overridden=True) == {}
    assert config.run_options("goal", model_overridden=True, overridden=["max_iterations"]) == {}
    with pytest.raises(UsageError, match=r"line 4: ai_provider\.api_key needs OPENAI_API_KEY"):
        options(config, "ask")
    with pytest.raises(UsageError, match=r"line 6.*UNSET_TURNS"):
        config.run_options("goal", model_overridden=True)


def test_a_server_in_use_needs_its_variables(tmp_path):
    config = load(tmp_path, "mcp: {servers: [{name: a, command: x, env: {T: '${UNSET_X}'}}]}")
    with pytest.raises(UsageError, match="UNSET_X"):
        config.tool_sources()


def test_servers_in_old_and_new_layouts(tmp_path):
    servers = """[
        {name: a, command: run, args: [--port, 80], cwd: sub, tool_scopes: },
        {name: b, url: "http://h/sse?x=1"}, {name: c, type: http, url: "http://h/sse"}]"""
    for layout in ("mcp: {servers: %s}", "mcp: {client: {enabled: true, servers: %s}}"):
        a, b, c = load(tmp_path, layout % servers).tool_sources().servers
        assert (a.transport, b.transport, c.transport) == ("stdio", "sse", "streamable_http")
        assert (a.args, a.folder) == (("--port", "80"), tmp_path / "sub")
        assert (a.scopes_for("any"), b.scopes_for("any")) == (None, ())
    for off in ("enabled: false", "client_enabled: no", "client: {enabled: false}"):
        assert load(tmp_path, f"mcp: {{{off}, servers: {servers}}}").tool_sources().servers == ()


def test_secrets_are_masked_wherever_they_are(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hush-from-env")
    monkeypatch.setenv("PLAIN", "hush-plain")
    config = load(
        tmp_path,
        """
        description: uses ${MY_TOKEN}
        ai_provider:
          {provider: openai, model: gpt-4o-mini, api_key: hush, base_url: "https://u:hush@h/v1?k=hush"}
        checks: ["curl -H 'Authorization: Bearer hush' h", "API_KEY=hush make test"]
        security: {auth: {api_key: {keys: [hush, {key: hush, scopes: [admin]}]}}}
        mcp:
          servers:
            - name: a
              command: run
              args: [--token, hush, --api-key=hush, "${PLAIN}", "postgres://u:hush@db/x",
                     -H, "X-Id: hush", '{"apiKey": "hush"}', sk-hush45678, --verbose, data]
              env: {ANY: hush}
            - name: b
              url: https://h/s/hush5678901234567890abc/mcp
              headers: {X-Any: hush}
        """,
    )
    shown = config.resolved()
    assert "hush" not in json.dumps(shown) + repr(config.tool_sources()) + str(config.warnings)
    assert shown["model"] == "openai:gpt-4o-mini"
    assert shown["mcp"]["servers"][0]["args"][-2:] == ["--verbose", "data"]
    assert shown["security"]["auth"]["api_key"]["keys"][1]["scopes"] == ["admin"]
    assert options(config)["api_key"] == "hush"


@pytest.mark.parametrize("text", ["api_key: hush: x", "seed: ${MY_TOKEN}", "api_key: *hush"])
def test_an_error_does_not_quote_a_secret(tmp_path, monkeypatch, text):
    monkeypatch.setenv("MY_TOKEN", "hush")
    assert "hush" not in refusal(tmp_path, text)


def test_a_file_cannot_change_the_sandbox(tmp_path):
    config = load(tmp_path, "no_sandbox: true\nallow-network: true\nallow_write: [/]\nenv: [K]")
    assert options(config) == {}
    assert len(config.warnings) == 4
    assert all("only command-line flags" in warning for warning in config.warnings)


@pytest.mark.parametrize("outside", ["/", "..", "~", "link"])
def test_only_a_file_named_by_the_user_may_work_outside_its_folder(tmp_path, outside):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    assert "widen the sandbox" in refusal(tmp_path, f"dir: '{outside}'")
    named = load_config(tmp_path / "iterant.yml", tmp_path)
    assert not options(named)["dir"].is_relative_to(tmp_path)


def test_the_code_that_a_config_runs_is_listed_for_protection(tmp_path):
    for name in ("a.py", "b.py", "server.js", "data.db", "other.py"):
        (tmp_path / name).touch()
    config = load(
        tmp_path,
        """
        tools: ["a.py:f", "b:f", "json:dumps", fetch_url]
        mcp: {servers: [{name: s, command: node, args: [server.js, data.db]}]}
        """,
    )
    names = [path.name for path in config.program_files()]
    assert names == ["iterant.yml", "a.py", "b.py", "server.js"]
