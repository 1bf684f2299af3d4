"""Waiting for an agent's usage limit to reset."""

import signal
import time
from types import SimpleNamespace

import pytest
from support.command import finish, run_iterant, start_iterant
from support.fake_agents import CHECK, FIX, AgentProject, limit, refused, result
from support.terminal import terminal

import iterant
from iterant import events
from iterant.api.policy import Policy
from iterant.engine import waiting

HOUR = 3600
FIXED = [FIX, result()]
ARGUMENTS = ["iterate", "Correct it", "--check", CHECK, "--agent", "claude"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    return AgentProject(tmp_path, monkeypatch)


class Sleeper:
    """A machine that sleeps through each wait: only its wall clock moves."""

    def __init__(self):
        self.slept, self.waits, self.meanwhile = 0.0, [], lambda: None

    def time(self):
        return time.time() + self.slept

    def __call__(self, event):
        if isinstance(event, events.Waiting):
            self.waits.append(round(event.until - self.time()))
            self.meanwhile()
            self.slept += event.until - self.time()


@pytest.fixture
def sleeper(monkeypatch):
    monkeypatch.setattr(waiting, "time", SimpleNamespace(time=(clock := Sleeper()).time))
    return clock


def edit(project):
    (project.root / "notes.md").write_text("mine, and more\n")


def test_a_limit_is_waited_out_and_costs_no_iteration(project, sleeper):
    options = project.install(limit(5 * HOUR), FIXED)
    outcome = iterant.iterate("Correct it", max_iterations=1, on_event=sleeper, **options)
    assert (outcome.verified, outcome.usage.cost, project.count()) == (True, 0.25, 2)
    assert sleeper.waits == [pytest.approx(5 * HOUR, abs=60)]


def test_with_no_stated_reset_it_backs_off_within_the_bound(project, sleeper):
    options = project.install(refused(429, "Too many requests"))
    outcome = iterant.iterate("Correct it", max_wait="1m", on_event=sleeper, **options)
    assert (outcome.status, sleeper.waits) == ("error", [5, 10, 20, 25])
    assert "--max-wait" in outcome.reason


@pytest.mark.parametrize(("ci", "hours"), [("", 7), ("true", 1)])
def test_a_limit_beyond_the_bound_ends_the_run_and_says_when_it_resets(
    project, sleeper, monkeypatch, ci, hours
):
    monkeypatch.setenv("CI", ci)
    options = project.install(limit(hours * HOUR), limit(hours * HOUR), FIXED)
    outcome = iterant.iterate("Correct it", on_event=sleeper, **options)
    assert (outcome.status, outcome.iterations, sleeper.waits) == ("error", 0, [])
    assert "It resets at" in outcome.reason
    assert iterant.resume("last", max_wait="8h", on_event=sleeper).verified


def test_the_config_can_forbid_waiting_and_a_remote_caller_cannot_allow_it(project):
    project.install(limit(HOUR))
    (project.root / "iterant.yml").write_text("max_wait: 0\n")
    assert "It resets at" in run_iterant(*ARGUMENTS, cwd=project.root).err
    with pytest.raises(iterant.UsageError, match="operator can set max_wait"):
        Policy({}, None).options("iterate", {"max_wait": "9h"})


def test_edits_that_already_pass_need_no_wait(project, sleeper):
    outcome = iterant.iterate("Correct it", on_event=sleeper, **project.install([FIX, limit(HOUR)]))
    assert (outcome.verified, sleeper.waits) == (True, [])


def test_unfinished_edits_stay_for_the_same_attempt_to_go_on_with(project, sleeper):
    options = project.install(
        ["mv notes.md half", limit(HOUR)], ["mv half notes.md", FIX, result()]
    ) | {"checks": [CHECK, "test -f notes.md"]}
    outcome = iterant.iterate("Correct it", max_iterations=1, on_event=sleeper, **options)
    assert (outcome.verified, len(sleeper.waits), project.count()) == (True, 1, 2)
    assert "interrupted" in project.prompt(2)


def test_edits_are_an_attempt_where_the_limit_cannot_be_waited_out(project):
    options = project.install(["touch half", limit(9 * HOUR)])
    outcome = iterant.iterate("Correct it", **options)
    assert (outcome.status, outcome.changed_files, project.count()) == ("error", ["half"], 1)
    assert "It resets at" in outcome.reason


def test_the_users_edits_during_a_wait_outlast_a_rollback_and_undo(project, sleeper):
    sleeper.meanwhile = lambda: edit(project)
    options = project.install(["touch half", limit(HOUR)], ["rm notes.md", result()], FIXED)
    options |= {"checks": [CHECK, "test -f notes.md"]}
    outcome = iterant.iterate("Correct it", on_event=sleeper, **options)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert outcome.changed_files == ["half", "value.cfg"]
    assert project.text("notes.md") == "mine, and more\n"
    assert run_iterant("undo", "last", cwd=project.root).code == 0
    assert sorted(path.name for path in project.root.iterdir()) == ["notes.md", "value.cfg"]
    assert (project.text("notes.md"), project.text("value.cfg")) == ("mine, and more\n", "wrong\n")


def test_the_user_may_edit_a_protected_file_during_a_wait(project, sleeper):
    sleeper.meanwhile = lambda: edit(project)
    options = project.install(limit(HOUR), ["echo theirs > notes.md", *FIXED])
    outcome = iterant.iterate("Correct it", protect="notes.md", on_event=sleeper, **options)
    assert (outcome.verified, project.text("notes.md")) == (True, "mine, and more\n")


@pytest.mark.parametrize("ending", ["cancel", signal.SIGINT, signal.SIGKILL])
def test_a_wait_that_is_ended_keeps_all_edits_and_resumes(project, ending):
    project.install(["touch half", limit(HOUR)], FIXED)
    process = start_iterant(*ARGUMENTS, cwd=project.root)
    assert any(b"Waiting until" in line for line in process.stderr)
    edit(project)
    if ending == "cancel":
        assert run_iterant("cancel", "last", cwd=project.root).code == 0
    else:
        process.send_signal(ending)
    finish(process)
    assert project.text("notes.md") == "mine, and more\n"
    outcome = iterant.resume("last")
    assert (outcome.verified, outcome.changed_files) == (True, ["half", "value.cfg"])
    assert project.text("notes.md") == "mine, and more\n"


def test_a_terminal_counts_down(project):
    project.install(limit(2 * HOUR))
    with terminal(*ARGUMENTS, cwd=project.root) as screen:
        screen.expect("Waiting until")
        screen.expect("1:59:")
        screen.expect("left")


def test_checks_that_passed_all_along_do_not_finish_half_of_the_work(project, sleeper):
    options = project.install(["touch half", limit(HOUR)], ["touch rest", result()])
    outcome = iterant.iterate("Add a flag", on_event=sleeper, **options | {"checks": "true"})
    assert (outcome.status, outcome.changed_files) == ("done", ["half", "rest"])
