"""`iterant doctor`, on a PATH that holds only what each test puts there."""

import json
import shutil
import sys

import pytest
from click.testing import CliRunner
from support.chat_server import ChatServer
from support.command import run_iterant

from iterant import extras
from iterant.cli.app import app
from iterant.models.local import weights
from iterant.sandbox import backends

KEY = "sk-ant-api03-never-to-be-shown-0123456789"


class Machine:
    def __init__(self, folder):
        self.bin, self.project, self.started = folder / "bin", folder / "project", folder / "ran"
        self.bin.mkdir()
        self.project.mkdir()
        (self.bin / "git").symlink_to(shutil.which("git"))

    def add_program(self, name):
        (self.bin / name).write_text(f"#!/bin/sh\necho {name} >> '{self.started}'\n")
        (self.bin / name).chmod(0o755)

    def examine(self):
        ran = CliRunner().invoke(app, ["doctor", "--json"], catch_exceptions=False)
        report = json.loads(ran.stdout)
        found = {each.pop("name"): each for each in report["findings"]}
        assert report["ok"] == all(each["status"] != "problem" for each in found.values())
        return found


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setenv("PATH", str(machine.bin))
    monkeypatch.setenv("ITERANT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("ITERANT_SANDBOX", raising=False)
    monkeypatch.chdir(machine.project)
    return machine


def test_it_names_what_it_finds_and_starts_calls_and_writes_nothing(
    machine, iterant_home, tmp_path
):
    for name in ("claude", "codex", "go"):
        machine.add_program(name)
    (machine.project / "go.mod").write_text("module m\n")
    with ChatServer([]) as server:
        ran = run_iterant(
            "doctor",
            cwd=machine.project,
            ANTHROPIC_API_KEY=KEY,
            ANTHROPIC_BASE_URL=server.url,
            HF_ENDPOINT=server.url,
        )
    assert (ran.code, ran.err, server.requests) == (0, "", [])
    for said in ("ANTHROPIC_API_KEY", "anthropic:claude", "claude, codex", "`go test ./...`"):
        assert said in ran.out
    assert "sk-ant" not in ran.out
    assert ran.out.endswith("Ready to run.\n")
    assert not machine.started.exists()
    assert not [*iterant_home.iterdir(), *tmp_path.glob("cache")]


def test_a_problem_is_named_last_and_exits_1(machine):
    (machine.bin / "git").unlink()
    ran = run_iterant("doctor", cwd=machine.project, ITERANT_MODEL="openai:gpt-5")
    assert ran.code == 1
    assert "set OPENAI_API_KEY" in ran.out
    assert ran.out.endswith("Before a run, mend: git, model.\n")


@pytest.mark.parametrize(
    ("platform", "manager", "git", "sandbox", "status"),
    [
        ("linux", "apt-get", "apt-get install git", "apt-get install bubblewrap", "missing"),
        ("linux", "pacman", "pacman -S git", "pacman -S bubblewrap", "missing"),
        ("linux", "bwrap", "system's package manager", "user namespaces", "missing"),
        ("darwin", "brew", "xcode-select --install", "Linux container", "missing"),
        ("win32", "winget", "winget install", "wsl --install", "problem"),
    ],
)
def test_remedies_are_for_this_platform(
    machine, monkeypatch, platform, manager, git, sandbox, status
):
    machine.examine()  # so that nothing is first imported on a simulated system
    (machine.bin / "git").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(shutil, "which", lambda name, **_: name if name == manager else None)
        patch.setattr(backends, "_works", lambda kind: False)
        found = machine.examine()
    assert git in found["git"]["remedy"]
    assert sandbox in found["sandbox"]["remedy"]
    assert (found["git"]["status"], found["sandbox"]["status"]) == ("problem", status)


def test_with_no_extra_a_key_or_an_agent_is_needed(machine, monkeypatch):
    monkeypatch.setattr(extras, "is_installed", lambda extra: False)
    found = machine.examine()
    assert found["model"]["status"] == "problem"
    assert found["embedded model"]["remedy"] == f"Run: {extras.install_command('local')}"
    assert "web (web search)" in found["extras"]["detail"]
    machine.add_program("aider")
    assert machine.examine()["model"]["status"] == "missing"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert machine.examine()["model"]["status"] == "ok"


def test_downloaded_weights_are_found(machine):
    assert "downloads the weights" in machine.examine()["embedded model"]["detail"]
    repo = weights.DEFAULTS[-1]
    folder = weights.cache() / "models" / repo.replace("/", "--")
    folder.mkdir(parents=True)
    (folder / "m.gguf").touch()
    (folder / "index.json").write_text(json.dumps({"": [repo, "m.gguf"]}))
    assert machine.examine()["embedded model"]["detail"].startswith(repo)


def test_a_test_command_that_cannot_run_is_missing(machine):
    assert "--check" in machine.examine()["tests"]["remedy"]
    (machine.project / "test_a.py").write_text("def test_a(): pass\n")
    environment = machine.project / ".venv"
    (environment / "bin").mkdir(parents=True)
    (environment / "pyvenv.cfg").touch()
    (environment / "bin/python").symlink_to(sys.executable)
    assert machine.examine()["tests"]["remedy"].endswith(".venv/bin/python -m pip install pytest")
    (machine.project / "Cargo.toml").write_text("[package]\n")
    found = machine.examine()["tests"]
    assert (found["status"], found["remedy"][:13]) == ("missing", "Install cargo")


def test_the_config_is_read_and_its_key_is_not_shown(machine):
    config = machine.project / "iterant.yml"
    config.write_text(f"model: anthropic:claude-x\napi_key: {KEY}\n")
    found = machine.examine()
    assert found["model"]["detail"] == "anthropic:claude-x, from iterant.yml"
    assert KEY not in str(found)
    config.write_text("max_iterations: many\n")
    found = machine.examine()["config"]
    assert found["status"] == "problem"
    assert "line 1" in found["detail"]


@pytest.mark.parametrize(
    ("name", "variable", "value", "status"),
    [
        ("store", "ITERANT_STORE", "postgresql://me:hunter2@127.0.0.1/runs", "ok"),
        ("store", "ITERANT_STORE", "mysql://me:hunter2@127.0.0.1/runs", "problem"),
        ("store", "ITERANT_STORE", "new/runs.db", "ok"),
        ("store", "ITERANT_HOME", "a-file/home", "problem"),
        ("store", "ITERANT_HOME", "a-file", "problem"),
        ("sandbox", "ITERANT_SANDBOX", "docker", "problem"),
        ("sandbox", "ITERANT_SANDBOX", "none", "missing"),
        ("model", "ITERANT_MODEL", "opnai:gpt", "problem"),
    ],
)
def test_variables_are_checked(machine, monkeypatch, name, variable, value, status):
    (machine.project / "a-file").touch()
    monkeypatch.setenv(variable, value)
    found = machine.examine()
    assert found[name]["status"] == status
    assert "hunter2" not in str(found)
