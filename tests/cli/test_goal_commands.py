"""`goal`, `run`, `init`, `validate`, `memory` and `show`, as a user types them."""

import shlex
from datetime import date, timedelta

import pytest
from support.chat_server import ChatServer, call
from support.command import model_flags, run_iterant
from support.terminal import terminal
from support.web_site import WebSite

PLAN = {"tasks": ["Find the date"]}
REFLECTION = {"progress": "Found it", "achieved": "partly", "insights": ["Dates need the tool"]}
AGENTUP = """\
name: old agent
agent_type: iterative
ai_provider: {provider: openai, model: scripted, base_url: "${URL}", api_key: "${KEY:sk-abc12345}"}
ai: {system_prompt: Be terse.}
plugins: [{name: hello}]
iterative:
  max_iterations: 3
  reflection_interval: 2
  require_explicit_completion: false
  completion_confidence_threshold: 0.95
memory_config: {persistence: false}
"""


def claim(confidence):
    return call("mark_goal_complete", summary="Dated", result_content="Soon", confidence=confidence)


def test_a_new_project_runs_at_once_and_one_line_makes_it_reactive(tmp_path):
    made = run_iterant("init", "helper", "--model", "openai:scripted", cwd=tmp_path)
    assert (made.code, "cd helper" in made.out) == (0, True)
    folder, config = tmp_path / "helper", tmp_path / "helper/iterant.yml"
    with ChatServer([PLAN, call("date_after", days=3), REFLECTION, claim(0.9), "Hi"]) as server:
        ran = run_iterant("run", "Which date?", "--base-url", server.url, cwd=folder)
        config.write_text(config.read_text().replace("type: iterative", "type: reactive"))
        asked = run_iterant("run", "Hello", "--base-url", server.url, "--json", cwd=folder)
    assert (ran.code, ran.out.startswith("Soon\n")) == (0, True)
    for shown in ("[>] 1. Find the date", str(date.today() + timedelta(3)), "Insight: Dates need"):
        assert shown in ran.err
    assert (asked.json["strategy"], asked.json["result"]) == ("ask", "Hi")
    again = run_iterant("init", "helper", cwd=tmp_path)
    assert (again.code, "type: reactive" in config.read_text()) == (2, True)


def test_a_rejection_names_the_confidence_only_where_that_fell_short(tmp_path):
    with ChatServer([PLAN, claim(0.5), REFLECTION, claim(0.9), REFLECTION]) as server:
        flags = ("--criterion", 'contains "May"', "--max", "2", *model_flags(server))
        ran = run_iterant("goal", "Which date?", *flags, cwd=tmp_path)
    assert [line.strip() for line in ran.err.splitlines() if "Completion rejected" in line] == [
        "Completion rejected: confidence 0.5, against a threshold of 0.8.",
        "Completion rejected.",
    ]


def test_init_asks_at_a_terminal(tmp_path):
    with terminal("init", cwd=tmp_path) as screen:
        screen.expect("Reactive")
        screen.type("\x1b[B\r")
        screen.expect("Model")
        screen.type("\x15ollama:qwen3\r")
        screen.expect("my own SearXNG")
        screen.type("\x1b[B\x1b[B\r")
        screen.expect("Its address")
        screen.type("\r")
        screen.expect("To run it")
    config = run_iterant("validate", "--json", cwd=tmp_path).json["config"]
    assert (config["agent_type"], config["model"]) == ("reactive", "ollama:qwen3")
    assert config["iterative_config"]["max_iterations"] == 50
    assert (config["web"], config["searxng"]) == (True, "http://localhost:8888")


def test_the_research_command_that_init_prints_can_be_done(tmp_path):
    with WebSite() as site:
        made = run_iterant("init", "--model", "openai:x", "--searxng", site.url, cwd=tmp_path)
        with (tmp_path / "iterant.yml").open("a") as config:
            config.write("allow_private_hosts: [127.0.0.1]\n")
        page = f"{site.url}/protocols"
        turns = [call("web_search", query="AI agents"), call("fetch_url", url=page)]
        turns.append(call("mark_goal_complete", summary="Read", result_content=page, confidence=1))

        def reply(body):
            return turns.pop(0) if body.get("tools") else PLAN | REFLECTION

        with ChatServer(reply) as server:
            command = shlex.split(made.out.splitlines()[-1])[1:]
            ran = run_iterant(*command, "--base-url", server.url, "--json", cwd=tmp_path)
    assert (ran.json["verified"], ran.json["result"]) == (True, page)
    assert (len(site.searches), site.visits) == (1, ["/protocols"])


def test_an_agentup_file_validates_and_its_settings_take_effect(tmp_path):
    (tmp_path / "agentup.yml").write_text(AGENTUP)
    checked = run_iterant("validate", "--json", cwd=tmp_path, URL="http://127.0.0.1/v1")
    assert (checked.json["ok"], "sk-abc12345" in checked.out) == (True, False)
    assert checked.json["config"]["iterative_config"]["max_iterations"] == 3
    assert ["plugins" in warning for warning in checked.json["warnings"]] == [True]
    with ChatServer([PLAN, claim(0.9), claim(0.94), REFLECTION, "In words"]) as server:
        outcome = run_iterant("run", "Which date?", "--json", cwd=tmp_path, URL=server.url).json
    wanted = {"status": "done", "result": "In words", "max_iterations": 3, "threshold": 0.95}
    assert {key: outcome[key] for key in wanted} == wanted
    assert all(body["messages"][0]["content"].startswith("Be terse.") for body in server.requests)
    assert run_iterant("memory", "--json", cwd=tmp_path).json == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, ["iterant init"]),
        ("iterative:\n  max_iterations: 500\n", ["iterant.yml", "2", "max_iterations", "1 to 100"]),
    ],
)
def test_validate_says_what_is_wrong(tmp_path, text, said):
    if text:
        (tmp_path / "iterant.yml").write_text(text)
    ran = run_iterant("validate", "--json", cwd=tmp_path)
    assert (ran.code, ran.json["ok"]) == (2, False)
    assert all(words in ran.err for words in said)


def test_show_and_memory_after_a_goal(tmp_path):
    def iterant(*arguments):
        return run_iterant(*arguments, cwd=tmp_path)

    with ChatServer([PLAN, claim(0.5), REFLECTION, claim(0.6)]) as server:
        ran = iterant("goal", "Which date?", "--threshold", 0.6, "--json", *model_flags(server))
    assert (ran.code, ran.json["threshold"], ran.json["completion"]["confidence"]) == (0, 0.6, 0.6)
    text = iterant("show", "last").out
    for shown in ("Find the date", "Reflection (partly achieved): Found it", "confidence 0.5"):
        assert shown in text
    events = iterant("show", "last", "--json").json["events"]
    steps = ["Planned", "ToolCalled", "CompletionDecided", "Reflected"]
    assert [e["event"] for e in events if e["event"] in steps][:4] == steps
    times = [event["elapsed"] for event in events]
    assert times == sorted(times) and times[-1] > 0

    worked, insight = iterant("memory", "--json").json
    assert (insight["text"], insight["run"]) == ("Dates need the tool", ran.json["run"])
    assert iterant("memory", "forget", 99, insight["number"]).code == 2
    assert iterant("memory", "--agent-name", "x", "forget", "--all").out == "Forgot 0 lessons.\n"
    assert iterant("memory", "forget", insight["number"]).out == "Forgot 1 lesson.\n"
    (line,) = iterant("memory").out.splitlines()
    assert line.endswith(worked["text"])
