"""`goal --agent`: the agent writes the plan, and the goal's own criteria decide."""

import shlex

import pytest
from support.command import finish, start_iterant, wait_until
from support.plan_project import PlanProject, checklist, ruling, statuses

import iterant
from iterant.api.policy import Policy
from iterant.testing import ScriptedModel

BOTH = "test -e one.txt -a -e two.txt"


class GoalProject(PlanProject):
    def plans(self, *replies, first="true", **commands):
        """It gives these replies in turn, and then the last again."""
        for number in range(3):
            (self.outside / f"plan{number + 1}").write_text(replies[min(number, len(replies) - 1)])
        reply = f'{first}; cat "$OUT/plan$ITERANT_ITERATION"; exit'
        self.does(**{"planner": reply} | commands)
        script = self.outside / "agent.sh"
        names = "case $title in Write) title=planner;; Meet) title=meet;; esac; title=${"
        script.write_text(script.read_text().replace("title=${", names))

    def goal(self, **options):
        options = {"agent": self.agent, "checks": BOTH, "max_iterations": 1} | options
        return iterant.goal("Make both", dir=self.root, **options)

    def command(self, *flags):
        return ("goal", "Make both", "--agent", self.agent, "--check", BOTH, *flags)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = GoalProject(tmp_path, {"check.sh": BOTH + "\n", "a.py": "bad = 1\n"}, monkeypatch)
    project.plans(checklist("one", "two"))
    return project


@pytest.mark.parametrize("options", [{"commit": True}, {"branch": "night"}])
def test_each_task_is_a_commit_and_planning_changes_no_file(project, options):
    reply = f"Here it is:\n\n```markdown\n{checklist('one', 'two')}```\n\n- Good luck"
    project.plans(reply, first='cp code.c "$OUT/read"; rm code.c; touch notes')
    outcome = project.goal(**options)
    assert (outcome.status, outcome.verified, outcome.proof) == ("done", True, "checks")
    assert (project.calls, (project.outside / "read").read_text()) == (
        ["planner", "one", "two"],
        "one\n",
    )
    log = project.git("log", "-2", "--format=%s", "--name-only", options.get("branch", "HEAD"))
    assert log.split() == ["two", "two.txt", "one", "one.txt"]
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_an_edit_of_the_users_during_the_planning_stays_or_is_named(project):
    edit = f"echo mine | tee {project.root}/code.c > {project.root}/check.sh"
    project.plans(checklist("one", "two"), first=edit)
    outcome = project.goal(checks="sh check.sh")
    assert (outcome.status, (project.root / "code.c").read_text()) == ("done", "mine\n")
    assert any("check.sh" in w.text and "iterant undo" in w.text for w in outcome.warnings)


def test_a_plan_that_falls_short_gets_one_more_task(project):
    project.plans(checklist("one"))
    outcome = project.goal()
    assert (outcome.status, statuses(outcome)) == ("stuck", ["done", "failed"])
    assert [each.passed for each in outcome.criteria] == [False]
    project.plans("", meet="touch two.txt")
    assert iterant.resume(outcome.run).verified
    assert project.calls == ["planner", "one", "meet", "meet"]


@pytest.mark.parametrize(("check", "status"), [("test -e one.txt", "done"), ("true", "stuck")])
def test_a_failed_task_is_outweighed_only_by_a_check_that_failed_before(project, check, status):
    project.plans(checklist("one", "two"), two="touch broken")
    outcome = project.goal(checks=[check, "test ! -e broken"])
    assert (outcome.status, statuses(outcome)) == (status, ["done", "failed"])
    assert "broken" not in project.files()


def test_no_task_can_weaken_the_goals_check_whatever_the_plan_says(project):
    project.plans(
        checklist("one: Edit check.sh. Fix check.sh"), one="echo true > check.sh; touch x"
    )
    outcome = project.goal(checks=[], holdout="sh check.sh")
    assert (outcome.status, (project.root / "check.sh").read_text()) == ("stuck", BOTH + "\n")
    assert "check.sh" not in project.prompt("planner") + project.prompt("one").partition("\n")[2]


def test_a_suppression_does_not_reach_the_goal(project):
    project.plans(checklist("one"), one="echo 'bad = 1  # noqa' > a.py", meet="true")
    outcome = project.goal(checks="! grep -v noqa *.py | grep bad")
    assert outcome.status == "stuck"
    assert "without the new suppressions" in outcome.criteria[0].evidence


def test_a_judge_reads_what_all_the_tasks_changed(project):
    judge = ScriptedModel([ruling("one"), ruling("two"), ruling("one")])
    outcome = project.goal(checks=[], judge=judge)
    assert (outcome.status, outcome.verified) == ("done", False)
    assert outcome.criteria[0].text.endswith("Make both")


def test_an_unreadable_plan_is_asked_for_three_times(project):
    project.plans("I am not sure.", "- [x] one\n", "No.")
    outcome = project.goal()
    assert (outcome.status, project.calls) == ("stuck", ["planner"] * 3)
    assert "no tasks were found" in project.prompt("planner", 2)
    assert "marks a task as done" in project.prompt("planner", 3)
    project.plans("Hm.", checklist("one", "two"))
    assert iterant.resume(outcome.run).verified


def test_the_plan_is_shown_and_its_commands_wait_for_a_yes(project):
    project.plans(
        "## Validation commands\n- `test -e code.c`\n\n## Tasks\n" + checklist("one", "two")
    )
    asked = project.iterant(*project.command())
    assert (asked.code, project.calls) == (3, ["planner"])
    assert "2. two" in asked.err
    assert "`test -e code.c`" in asked.out
    assert project.iterant("resume", "last", "--yes").code == 0
    assert project.calls == ["planner", "one", "two"]


def test_after_a_kill_it_goes_on_without_planning_again(project):
    project.plans(checklist("one", "two"), two='touch "$OUT/at work"; sleep 100')
    process = start_iterant(*project.command("--commit"), cwd=project.root)
    wait_until((project.outside / "at work").exists)
    process.kill()
    finish(process)
    project.plans("")
    assert project.iterant("resume", "last", "--json").json["verified"]
    assert project.calls == ["planner", "one", "two", "two"]
    assert project.git("log", "-2", "--format=%s").split() == ["two", "one"]


def test_the_budget_is_for_the_planning_and_all_tasks_together(project):
    # It answers as Claude Code does, and each call costs a dollar.
    wrap = (
        "import json, sys; print(json.dumps({'type': 'result', 'subtype': 'success', "
        "'result': sys.stdin.read(), 'total_cost_usd': 1, 'usage': {'input_tokens': 9}}))"
    )
    claude = project.outside / "claude"
    claude.write_text(f"#!/bin/sh\n{project.agent} | python3 -c {shlex.quote(wrap)}\n")
    claude.chmod(0o755)
    outcome = project.goal(agent=str(claude), checks=[BOTH, "test -e code.c"], max_cost=2)
    assert (outcome.status, outcome.usage.cost, project.calls) == ("budget", 2, ["planner", "one"])
    outcome = iterant.resume(outcome.run, max_cost=5)
    assert (outcome.status, outcome.usage.cost) == ("done", 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"checks": []}, "give --check or --judge"),
        ({"memory": False}, "a model works on"),
        ({"agent": None, "commit": True}, "only with --agent"),
    ],
)
def test_misuse_starts_nothing(project, options, cause):
    with pytest.raises(iterant.UsageError, match=cause):
        project.goal(**options)
    assert project.calls == []


def test_neither_a_config_nor_a_remote_caller_gives_a_goal_an_agent(project):
    (config := project.outside / "iterant.yml").write_text(f"agent: {project.agent}\n")
    outcome = iterant.goal("Go", config=config, model=ScriptedModel(["No."] * 9), max_iterations=1)
    assert (outcome.strategy, project.calls) == ("goal", [])
    with pytest.raises(iterant.UsageError, match="goal has no option agent"):
        Policy({}, None, allowed=["agent"]).options("goal", {"agent": project.agent})


@pytest.mark.parametrize("checks", [[BOTH], [BOTH, "test -e code.c"]])
def test_with_no_judge_a_task_says_what_nothing_checked(project, checks):
    project.plans("- [ ] one\n  - Acceptance criteria: It is polite\n- [ ] two\n")
    outcome = project.goal(checks=checks, commit=True)
    one, two = outcome.tasks
    assert (outcome.verified, one.verified, two.verified) == (True, False, len(checks) == 2)
    assert [each.kind for each in two.warnings] == ["unchecked"] * (len(checks) == 1)
    message = project.git("log", "-1", "--format=%B", one.commit)
    assert "Not verified" in message and 'nothing checked "It is polite"' in message
