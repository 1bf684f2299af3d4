"""The report of a plan or a run: in the terminal, as JSON and as Markdown."""

import json
import re
import signal

import pytest
from markdown_it import MarkdownIt
from support.command import finish, start_iterant, wait_until
from support.plan_project import PlanProject, checklist
from support.plan_report import night

import iterant

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_every_form_starts_with_what_needs_the_user_and_its_commands_work(tmp_path, monkeypatch):
    project = night(tmp_path, monkeypatch)
    ran = project.iterant(*project.command("--max", 1, "--commit", "--report", "report.md"))
    shown = project.iterant("show", "last", "--json").json
    needs, markdown = shown["needs"], (project.root / "report.md").read_text()
    kinds = [need["kind"] for need in needs]
    assert (ran.code, kinds[:3], kinds[-1]) == (3, ["blocked", "failed", "skipped"], "proposed")
    assert "warning" in kinds
    assert project.iterant("show", "last").out.endswith(ran.out)
    assert project.iterant("show", "last", "--markdown").out == markdown
    commands = [line for need in needs for line in need["commands"].values()]
    commit = project.git("rev-parse", "--short=8", "HEAD")
    for form in (ran.out, markdown):
        said = ["1 of 4 tasks done", "Needs you", "Which port", "Write the manual", "Tasks", commit]
        assert sorted(said, key=form.index) == said
        assert all(line in form for line in commands)
        assert "\x1b" not in form
    assert str(tmp_path) not in markdown

    project.does()
    answered = project.run(needs[0]["commands"]["To answer"].replace("…", "8080") + " --json")
    assert "8080" in project.prompt("asks")
    assert answered.json["needs"][0]["kind"] == "failed"
    assert "2 of 4 tasks done" in (project.root / "report.md").read_text()
    assert project.git("log", "--format=", "--name-only", "--", "report.md") == ""
    project.run(needs[1]["commands"]["To restore its work"])
    assert "broken" in project.files()


def test_a_task_whose_run_was_done_can_be_tried_again_as_the_report_says(tmp_path):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("idle")})
    project.does(idle="true")
    (need, *_) = project.iterant(*project.command("--max", 1, "--json")).json["needs"]
    project.does()
    assert project.run(need["commands"]["To try again"]).code == 0


def test_a_stopped_plan_has_a_report_that_no_commit_takes_in(tmp_path, monkeypatch):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("one", "two")}, monkeypatch)
    project.does(two='touch "$OUT/at work"; sleep 100')
    command = project.command("--commit", "--report", "report.md")
    process = start_iterant(*command, cwd=project.root)
    wait_until((project.outside / "at work").exists)
    assert "still running" in project.iterant("show", "last", "--markdown").out
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    assert "**Stopped:** The run was cancelled" in (project.root / "report.md").read_text()
    project.does(two="touch two; git add -A; git commit -qm Mine")
    assert project.iterant(*command).code == 0
    assert project.git("log", "--format=%s", "--", "report.md") == ""
    (project.root / "report.md").unlink()
    assert project.iterant(*command).code == 0
    assert "2 of 2 tasks done. Verified" in (project.root / "report.md").read_text()


@pytest.mark.parametrize("target", ["PLAN.md", ".", "missing/report.md"])
def test_a_report_that_cannot_be_written_is_refused_before_any_work(tmp_path, target):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("one")})
    with pytest.raises(iterant.UsageError, match="The report"):
        project.plan(report=project.root / target)
    assert project.calls == []


def report_of(tmp_path, titles):
    tasks = [{"id": n, "title": title, "done": True} for n, title in enumerate(titles)]
    (tmp_path / "prd.json").write_text(json.dumps({"tasks": tasks}))
    iterant.plan(
        tmp_path / "prd.json", dir=tmp_path, agent="true", checks="true", report=tmp_path / "r.md"
    )
    return (tmp_path / "r.md").read_text()


def test_text_stays_text_in_markdown(tmp_path):
    titles = [
        "a | b \\| c ||",
        "<script>alert(1)</script> &amp; <!-- x",
        "Thanks, @octocat and (@org/team).",
        "fixes #1, closes GH-2 and org/repo#3",
        "![x](https://example.com/x.png) www.example.com a@example.com",
        "**bold** _it_ ~~gone~~ $x$ :tada: [^1] ``` a`b",
        "GET /api/users/7 is slow",
    ]
    tokens = GITHUB.parse(report_of(tmp_path, [*titles, "red \x1b[31m \u202eevil"]))
    cells = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "td_open"][1::7]
    read = ["".join(part.content for part in cell.children) for cell in cells]
    assert read == [*titles, "red \\x1b[31m \\u202eevil"]
    parts = [part for cell in cells for part in cell.children]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert not re.search(
        r"[@#$]|GH-|www|:\w", "".join(p.content for p in parts if p.type == "text")
    )


def test_a_long_plan_fits_a_pull_request(tmp_path):
    report = report_of(tmp_path, [f"{n} {'長い ' * 100}" for n in range(300)])
    left_out = int(re.search(r"And (\d+) more", report)[1])
    assert len(report.encode()) < 65_536
    assert report.count("ticked before |") + left_out == 300


def test_a_runs_markdown_has_no_hidden_check_and_no_local_path(tmp_path):
    project = PlanProject(tmp_path, {})
    hidden = f"test -e secret-name || test -e {'long/' * 200}"
    said = f"See $PWD/src/a.c and {project.outside}/log. '```' @octocat"
    options = {"agent": f"touch a; echo {said}", "checks": "test -e a", "max_iterations": 1}
    outcome = iterant.iterate("Add a", dir=project.root, holdout=hidden, **options)
    report = project.iterant("show", "--markdown", "--", outcome.run).out
    assert "**Failed:** (a hidden check)" in report
    assert not re.search(f"secret-name|long/|{tmp_path.name}", report)
    (block,) = (token for token in GITHUB.parse(report) if token.type == "fence")
    assert block.content == "See ./src/a.c and …/log. ``` @octocat\n"


def test_the_command_that_goes_on_confirms_the_files_commands(tmp_path):
    text = "## Checks\n- `test -e code.c`\n\n## Tasks\n" + checklist("alpha")
    project = PlanProject(tmp_path, {"PLAN.md": text})
    ran = project.iterant(*project.command())
    command = ran.err.split("To go on: ")[1]
    assert command in ran.out and project.run(command).code == 0


def test_the_command_that_goes_on_raises_the_total(tmp_path):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("alpha", "beta")})
    reply = {"type": "result", "subtype": "success", "result": "Done."}
    reply |= {"total_cost_usd": 1.000175, "usage": {"input_tokens": 9}}
    claude = project.outside / "claude"
    claude.write_text(f"#!/bin/sh\n{project.agent} > /dev/null; echo '{json.dumps(reply)}'\n")
    claude.chmod(0o755)
    project.agent = claude
    ran = project.iterant(*project.command("--total-cost", 1, "--total-tokens", 1000))
    command = ran.err.split("To go on: ")[1]
    assert command.endswith(" --total-cost 2\n")
    assert command in ran.out and project.run(command).code == 0


def test_a_crash_is_explained_by_its_error_and_not_by_its_last_line(tmp_path):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("alpha")})
    crash = r"printf 'Type%s: no string\n    at parse\n\nNode.js v20\n' Error; exit 1"
    assert "exit 1: TypeError: no string" in project.plan(checks=crash).tasks[0].reason
