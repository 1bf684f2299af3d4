"""What each release offered is still there. Additions pass; removals and renames do not.

freeze.py adds this version's manifest to `manifests`.
"""

import json
from pathlib import Path

import pytest
from release import config_keys, surface
from support.chat_server import ChatServer, Failure

import iterant

RELEASES = {
    path.stem: json.loads(path.read_text())
    for path in sorted(Path(__file__).with_name("manifests").glob("*.json"))
}


def test_there_is_a_release_to_test():
    assert "0.1.0" in RELEASES


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_is_taken_away(part, tmp_path):
    now = surface.PARTS[part](tmp_path)
    for version, released in RELEASES.items():
        faults = surface.broken(released[part], now)
        assert not faults, "\n".join([f"Since {version}:", *faults])


def test_only_removals_and_new_demands_count_as_broken():
    released = {"kept": ["a", "needs b"], "changed": ["a"], "renamed": []}
    now = {"kept": ["a", "c"], "changed": ["needs b"], "new": ["needs a"]}
    faults = ["changed no longer: a", "changed now needs b", "renamed is gone"]
    assert surface.broken(released, now) == faults


@pytest.mark.parametrize("judge", config_keys.JUDGES)
def test_config_keys_take_the_values_that_they_took(judge, tmp_path):
    tried = {
        (path, json.dumps(value))
        for released in RELEASES.values()
        for path, values in released[f"config_{judge}"].items()
        for value in values
    }
    takes = config_keys.JUDGES[judge]
    refused = [(path, text) for path, text in tried if not takes(path, json.loads(text), tmp_path)]
    assert sorted(refused) == []


@pytest.fixture
def model(monkeypatch):
    """It refuses every call, so that a run ends as soon as it has taken its keywords."""
    with ChatServer(lambda body: Failure(401)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture
def keywords(model, tmp_path):
    """Gives a value for each keyword that a function ever took, but for those named."""

    def shout(text: str) -> str:
        """Shout."""
        return text.upper()

    (tmp_path / "work").mkdir()
    (tmp_path / "iterant.yml").write_text("name: baker\n")
    switches = "require_verified allow_commands yes allow_network no_sandbox exact_fixes memory"
    counts = "max_output_tokens seed max_iterations parallel reflection_interval max_paths jobs"
    values = {
        **dict.fromkeys(switches.split(), True),
        **dict.fromkeys(["approve", "require_explicit_completion", "compute", "prove"], False),
        **dict.fromkeys([*counts.split(), "memory_max_entries", "memory_ttl_hours"], 2),
        **dict.fromkeys(["temperature", "keep_threshold", "completion_confidence_threshold"], 0.5),
        **dict.fromkeys(["model", "judge", "fallback", "escalate"], "openai:gpt-4o"),
        **dict.fromkeys(["token_budget", "max_cost", "total_tokens", "total_cost"], 100_000),
        **dict.fromkeys(["timeout", "check_timeout", "max_wait"], "10m"),
        **dict.fromkeys(["checks", "holdout", "fix", "final_check", "sandbox_only"], ("true",)),
        **dict.fromkeys(["protect", "allow_edit", "env", "keep", "ignore_failing"], ("NAME",)),
        **dict.fromkeys(["system", "agent_name", "api_key"], "some-words"),
        "criteria": ["no commas"],
        "schema": {"type": "object"},
        "base_url": model.url,
        "web": True,
        "searxng": model.url,
        "reasoning_effort": "low",
        "retry": "fresh",
        "notify": "true",
        "tools": [shout],
        "on_event": lambda event: None,
        "dir": tmp_path / "work",
        "allow_write": [tmp_path / "work"],
        "config": tmp_path / "iterant.yml",
        "store": tmp_path / "runs.db",
        "template": "Describe {name}",
        "strategy": "iterate",
    }

    def taken_by(function, *but):
        traits = {t for each in RELEASES.values() for t in each["python"][f"iterant.{function}"]}
        names = {trait[len("takes ") : -1] for trait in traits if trait.endswith("=")}
        # These need an agent, a repository or a benchmark, and have tests of their own.
        apart = "agent branch commit report minimize maximize metric patience start target"
        return {name: values[name] for name in names - {*apart.split(), *but}}

    return taken_by


@pytest.mark.parametrize(
    ("strategy", "text"),
    [("iterate", "task"), ("goal", "goal"), ("explore", "question"), ("ask", "request")],
)
def test_a_run_starts_and_resumes_with_every_released_keyword(strategy, text, keywords, model):
    given = keywords(strategy, text)
    started = getattr(iterant, strategy)(**{text: "Write a tagline"}, **given)
    calls = len(model.requests)
    resumed = iterant.resume(run=started.run, answer="Go on", **given)
    assert (started.status, resumed.status, resumed.run) == ("error", "error", started.run)
    assert len(model.requests) > calls > 0


def test_a_run_resumes_and_a_batch_starts_with_an_agent(tmp_path):
    short = iterant.iterate("Name a loaf | 1 word | max:1", agent="echo Rye bread")
    assert iterant.resume(short.run, agent="echo Rye", max_iterations=2).result == "Rye"
    tasks = [{"task": "Name a loaf", "criteria": "1 word"}]
    assert iterant.batch(tasks, tmp_path / "results.jsonl", agent="echo Rye").ok


def test_a_batch_starts_with_every_released_keyword(keywords, model, tmp_path):
    given = keywords("batch", "tasks", "out", "temporal")
    tasks = [{"name": "rye", "strategy": name} for name in ("iterate", "goal", "explore", "ask")]
    outcome = iterant.batch(tasks=tasks, out=tmp_path / "results.jsonl", **given)
    assert outcome.statuses == {"error": 4} and len(model.requests) >= 4


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{version}:{place}")
        for version, released in RELEASES.items()
        for place, code in released["examples"].items()
    ],
)
def test_released_python_examples_run_unchanged(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # For the examples that name no model, as a reader's own would not.
    with ChatServer(lambda body: "Good bread each day") as server:
        monkeypatch.setenv("ITERANT_MODEL", "openai:scripted")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        exec(compile(code, "example", "exec"), {"__name__": "__main__"})
