"""A plan with --commit, and with --branch."""

import pytest
from support.plan_project import PlanProject, checklist, statuses
from support.repositories import hook

import iterant

PLAN = checklist("alpha", "beta", "gamma")


@pytest.fixture
def project(tmp_path, monkeypatch):
    return PlanProject(tmp_path, {"PLAN.md": PLAN}, monkeypatch)


def test_each_task_is_a_commit_with_its_tick_and_nothing_of_the_users(project):
    project.file.write_text(PLAN + "- [ ] delta\n")
    (project.root / "code.c").write_text("mine\n")
    project.does(beta="touch broken; sed -i 's/\\[ \\]/[x]/' PLAN.md; git add broken PLAN.md")
    outcome = project.plan(commit=True)
    assert statuses(outcome) == ["done", "failed", "done", "done"]
    commits = [task.commit for task in outcome.tasks if task.commit]
    assert project.git("rev-list", "--reverse", "HEAD").split()[1:] == commits
    shown = [project.git("show", "--format=%s", "--name-only", each).split() for each in commits]
    assert shown == [
        ["alpha", "PLAN.md", "alpha.txt"],
        ["gamma", "PLAN.md", "gamma.txt"],
        ["delta", "delta.txt"],
    ]
    assert project.git("show", "HEAD:PLAN.md") == "- [x] alpha\n- [ ] beta\n- [x] gamma"
    assert project.file.read_text().endswith("[x] delta\n")


def test_a_hooks_refusal_fails_the_task(project):
    hook(project.root, "pre-commit", "test ! -e beta.txt || { echo no beta here; exit 1; }")
    outcome = project.plan(commit=True)
    assert statuses(outcome) == ["done", "failed", "done"]
    assert "no beta here" in outcome.tasks[1].reason and outcome.tasks[1].restore
    assert "[ ] beta" in project.file.read_text() and not project.git("status", "--porcelain")


def test_a_branch_leaves_the_checkout_alone_and_goes_on(project):
    project.does(beta="touch broken; git add .; git commit -qm mine")
    outcome = project.plan(branch="night")
    assert (statuses(outcome), outcome.branch) == (["done", "failed", "done"], "night")
    name = project.run(outcome.tasks[1].restore).out.split()[-1].rstrip(".")
    assert project.git("diff", "--name-only", outcome.tasks[0].commit, name) == "broken"
    project.does()
    assert project.plan(branch="night").status == "done"
    assert project.plan(branch="night").commit == project.git("rev-parse", "night")
    assert project.git("show", "night:PLAN.md").count("[x]") == 3
    assert (project.files(), project.file.read_text()) == (["PLAN.md", "code.c"], PLAN)
    project.file.write_text(PLAN + "- [ ] delta\n")
    assert project.plan(branch="night").status == "done"
    log = project.git("log", "--format=%s", "night").split()
    assert log == ["delta", "beta", "gamma", "alpha", "start"]
    assert "delta.txt" in project.iterant("diff", "last").out
    assert "Deleted the branch night" in project.iterant("undo", "last").out
    with pytest.raises(iterant.UsageError, match="exists already"):
        project.plan(branch="main")


def test_uncommitted_files_that_the_checks_saw_are_named(project):
    project.file.write_text(checklist("alpha"))
    (project.root / "mine.c").touch()
    outcome = project.plan(commit=True, checks="test -e mine.c")
    assert [each.kind for each in outcome.warnings] == ["uncommitted"]
    assert "uncommitted changes to mine.c, which" in project.git("log", "-1", "--format=%B")


def test_a_task_that_meets_the_users_edit_says_what_to_do(project):
    project.file.write_text(checklist("alpha"))
    (project.root / "code.c").write_text("mine\n")
    project.does(alpha="echo more >> code.c")
    assert "commit or stash yours" in project.plan(commit=True).tasks[0].reason
    project.git("commit", "-qam", "mine")
    assert project.plan(commit=True).verified


def test_the_report_says_when_a_hook_is_why_a_plan_is_not_verified(project):
    project.file.write_text(checklist("alpha"))
    hook(project.root, "pre-commit", "echo more >> alpha.txt; git add alpha.txt")
    said = project.iterant(*project.command("--commit")).out
    assert "Not verified: 1 had a commit that is not what was checked." in said


@pytest.mark.parametrize("change", ["rm PLAN.md", "echo '- [ ] other' > PLAN.md"])
def test_a_branch_keeps_its_plan_whatever_becomes_of_the_checkout(project, change):
    project.does(alpha=f"touch a; cd {project.root}; {change}")
    assert project.plan(branch="night").status == "done"
    assert project.calls == ["alpha", "beta", "gamma"]
