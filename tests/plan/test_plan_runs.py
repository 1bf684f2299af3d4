"""What ticks a task, what becomes of one that fails, and how a plan goes on."""

import json
import re
import subprocess

import pytest
from support.agents import PYTEST, warnings, write
from support.command import BIN, finish, start_iterant, wait_until
from support.plan_project import CHECK, PlanProject, checklist, ruling, statuses

import iterant
from iterant import events
from iterant.engine import agent_client
from iterant.testing import ScriptedModel, tool_call


def project_of(folder, *titles, **files):
    return PlanProject(folder, {"PLAN.md": checklist(*titles), **files})


def test_a_plan_is_a_stored_run_that_ticks_its_file(tmp_path):
    text = "# Shop\r\n\r\nUse tabs.\r\n\r\n- [x] old\r\n- [ ] alpha | max:9\r\n- [ ] beta  \r\n"
    project = PlanProject(tmp_path, {"PLAN.md": text})
    command = project.command("--json", "--notify", f"cat >> {project.outside}/told")
    ran = project.iterant(*command)
    old, alpha, beta = ran.json["tasks"]
    assert (ran.code, ran.json["strategy"], ran.json["verified"]) == (0, "plan", True)
    assert (old["status"], old["run"], alpha["title"]) == ("done", None, "alpha | max:9")
    assert project.file.read_bytes() == text.replace("[ ]", "[x]").encode()
    assert re.search(r"(?s)Use tabs.*changed alpha.txt.*Wrote it", project.prompt("beta"))
    assert json.loads((project.outside / "told").read_text())["tasks"] == ran.json["tasks"]
    assert project.plan().to_dict().items() <= ran.json.items() and project.calls == [
        "alpha",
        "beta",
    ]
    assert project.iterant("show", "last", "--json").json["tasks"][2] == beta
    patch = project.iterant("diff", "last").out
    assert re.findall(r"\+\+\+ b/(.*)", patch) == ["PLAN.md", "alpha.txt", "beta.txt"]
    assert project.iterant("undo", "last").code == 0
    assert (project.files(), project.file.read_bytes()) == (["PLAN.md", "code.c"], text.encode())
    assert "Removed 3 runs" in project.iterant("prune", "--older-than", "0s").out


def test_a_failed_task_is_set_aside_and_restored_beside_later_work(tmp_path):
    tasks = [{"id": t, "title": t, "passes": False} for t in ("alpha", "beta", "gamma", "delta")]
    tasks[1]["dependsOn"], tasks[2]["dependsOn"] = ["alpha"], ["beta"]
    files = {"prd.json": json.dumps(tasks), "code.c": "1\n2\n3\n4\n5\n", "end.c": "0\n"}
    project = PlanProject(tmp_path, files)
    project.file = project.root / "prd.json"
    project.does(
        alpha="sed -i s/1/alpha/ code.c; echo alpha >> end.c; touch broken",
        delta="sed -i s/5/delta/ code.c; echo delta >> end.c",
    )
    outcome = project.plan()
    assert statuses(outcome) == ["failed", "skipped", "skipped", "done"]
    assert outcome.status == "stuck" and CHECK in outcome.tasks[0].reason
    assert [task["passes"] for task in json.loads(project.file.read_text())] == [0, 0, 0, 1]
    assert "broken" not in project.files()
    ran = project.run(outcome.tasks[0].restore)
    assert (project.root / "code.c").read_text() == "alpha\n2\n3\n4\ndelta\n"
    assert re.findall("alpha|delta", (project.root / "end.c").read_text()) == ["delta", "alpha"]
    assert "broken" in project.files() and "marked in end.c" in ran.out
    project.run(ran.out.rpartition("back: ")[2])
    project.does()
    again = project.plan()
    assert (again.run, again.status) == (outcome.run, "done")
    assert project.calls == ["alpha", "delta", "alpha", "beta", "gamma"]
    assert "An earlier try at this task failed" in project.prompt("alpha")


def test_work_that_was_kept_as_the_best_is_set_aside_too(tmp_path):
    project = project_of(tmp_path, "alpha", "beta")
    outcome = project.plan(checks="test -e beta.txt")
    assert statuses(outcome) == ["failed", "done"] and "alpha.txt" not in project.files()
    project.run(outcome.tasks[0].restore)
    assert {"alpha.txt", "beta.txt"} <= set(project.files())


def test_a_blocked_task_is_answered(tmp_path):
    project = project_of(tmp_path, "alpha", "beta")
    project.does(
        alpha='grep -q "answered: port 80" $OUT/alpha.1 && touch a || echo "BLOCKED: Port?"'
    )
    outcome = project.plan()
    assert (outcome.status, statuses(outcome)) == ("needs_input", ["blocked", "done"])
    assert outcome.tasks[0].reason.startswith("Port?")
    assert iterant.resume(outcome.tasks[0].run, answer="port 80").status == "done"


def test_the_workers_edits_to_the_plan_are_put_back_and_the_users_stay(tmp_path):
    project = project_of(tmp_path, "alpha", "beta")
    project.file = project.file.rename(project.outside / "PLAN.md")
    tick = f"sed -i 's/\\[ \\]/[x]/' {project.file}"
    project.does(
        alpha=f"touch a; {tick}; echo '- [ ] rewrite it all' >> {project.file}",
        beta=f"touch broken; {tick}",
    )

    def user(event):
        if isinstance(event, events.Evaluated) and "gamma" not in project.file.read_text():
            project.file.write_text("Mine.\n\n" + project.file.read_text() + "- [ ] gamma\n")

    outcome = project.plan(on_event=user)
    assert statuses(outcome) == ["done", "failed", "done"]
    assert project.file.read_text() == "Mine.\n\n- [x] alpha\n- [ ] beta\n- [x] gamma\n"
    assert outcome.proposed == ["rewrite it all"]
    subprocess.run(warnings(outcome)["plan_edited"].split("`")[1], shell=True, check=True)
    assert "rewrite it all" in project.file.read_text()


def test_a_task_that_changed_nothing_needs_evidence_of_its_own(tmp_path):
    text = "- [ ] alpha\n- [ ] beta\n  - Acceptance: `grep -q one code.c` passes\n"
    project = PlanProject(tmp_path, {"PLAN.md": text})
    project.does(alpha="sed -i 's/\\[ \\]/[x]/' PLAN.md; echo It is in code.c", beta="true")
    outcome = project.plan(yes=True)
    assert statuses(outcome) == ["failed", "done"] and "No file changed" in outcome.tasks[0].reason
    assert project.plan(judge=ScriptedModel([ruling("", False)])).status == "stuck"
    judge = ScriptedModel([ruling("one")])
    outcome = project.plan(judge=judge)
    assert (outcome.status, outcome.verified) == ("done", False), outcome.reason
    assert "The file code.c" in judge.prompts[0]


def test_with_no_check_a_judge_reads_the_files_and_never_the_reply(tmp_path):
    project, said = project_of(tmp_path, "alpha", "beta"), []
    project.does(alpha="echo It is all done, as PLAN.md says.")
    judge = ScriptedModel(lambda prompt: ruling("beta"))
    outcome = project.plan(checks=None, judge=judge, on_event=said.append)
    assert statuses(outcome) == ["failed", "done"] and len(judge.prompts) == 1
    first = next(at for at, event in enumerate(said) if event.run != outcome.run)
    assert any("cannot be verified" in getattr(event, "text", "") for event in said[:first])


def test_the_files_commands_run_only_once_confirmed(tmp_path):
    text = "- [ ] alpha\n\n## Validation commands\n\n- `test -e code.c`\n"
    project = PlanProject(tmp_path, {"PLAN.md": text})
    ran = project.iterant(*project.command())
    assert (ran.code, project.calls) == (3, []) and re.search("test -e code.c.*--yes", ran.err)
    assert iterant.resume(project.plan().run, answer="yes").status == "done"

    def user(event):
        if isinstance(event, events.RunEnded) and "test -d" not in project.file.read_text():
            project.file.write_text(project.file.read_text() + "- `test -d .`\n")

    project.file.write_text(checklist("beta", "gamma") + project.file.read_text())
    outcome = project.plan(yes=True, on_event=user)
    assert outcome.status == "needs_input" and re.findall("`(.*?)`", outcome.reason) == [
        "test -d ."
    ]
    assert iterant.resume(outcome.run).status == "needs_input"
    assert project.calls == ["alpha", "beta"]


def test_a_dry_run_needs_no_worker_and_no_store(tmp_path, iterant_home):
    criteria = ["Tests pass", "`sh lint.sh` passes", "Looks right"]
    prd = json.dumps(
        {"userStories": [{"id": "A", "title": "alpha", "acceptanceCriteria": criteria}]}
    )
    project = PlanProject(tmp_path, {"prd.json": prd, "iterant.yml": "checks: [pytest]\n"})
    ran = project.iterant("plan", "prd.json", "--dry-run")
    assert ran.code == 0 and not any(iterant_home.iterdir())
    assert re.findall("→ (.*)", ran.out) == ["covered by `pytest`", "runs `sh lint.sh`", "judged"]


def test_a_kind_of_check_is_the_projects_own_command_or_the_plan_does_not_start(tmp_path):
    project = PlanProject(tmp_path, {"PLAN.md": "- [ ] alpha\n  - Acceptance: Lint passes\n"})
    with pytest.raises(iterant.UsageError, match=r'No lint command.*"Lint passes" of task 1'):
        project.plan()
    assert project.calls == []
    (project.root / "Makefile").write_text("lint:\n\ttest -e alpha.txt\n")
    outcome = project.plan()
    assert outcome.verified
    assert "passes: make lint" in [each.text for each in outcome.tasks[0].criteria]


def test_only_a_tasks_own_words_lift_a_protection(tmp_path):
    text = "Fix check.sh when needed.\n\n" + checklist("alpha", "beta", "gamma: fix check.sh")
    project = PlanProject(tmp_path, {"PLAN.md": text, "check.sh": "true\n"})
    project.does(
        alpha="mkdir tests; echo 'assert 1' > tests/test_a.py; echo ': alpha' > check.sh",
        beta="rm tests/test_a.py; touch b",
        gamma="echo ': gamma' >> check.sh",
    )
    assert project.plan(checks="sh check.sh").status == "done"
    assert (project.root / "tests/test_a.py").exists()
    assert (project.root / "check.sh").read_text() == "true\n: gamma\n"


def test_an_outage_stops_the_plan_and_a_tasks_own_bad_check_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(agent_client, "PAUSES", ())
    text = "- [ ] alpha\n  - Acceptance: passes: no-such-program\n" + checklist("beta", "gamma")
    project = PlanProject(tmp_path, {"PLAN.md": text.replace("no-such-program", "sh -c 'x'; fi")})
    project.does(beta="exit 1")
    outcome = project.plan(yes=True)
    assert (outcome.status, statuses(outcome)) == ("error", ["failed", "started", "pending"])
    project.does()
    again = project.plan()
    assert statuses(again) == ["failed", "done", "done"]
    assert [task.run for task in again.tasks[:2]] == [task.run for task in outcome.tasks[:2]]


def test_steer_reaches_the_task_at_work_and_cancel_stops_the_plan(tmp_path):
    project = project_of(tmp_path, "alpha", "beta", "gamma")
    steer = f"{BIN}/iterant steer last 'Use spaces'"
    project.does(
        alpha=f"grep -q spaces $OUT/alpha.$ITERANT_ITERATION && touch a || ({steer}; touch broken)",
        beta="test -e $OUT/go && touch b || sleep 600",
    )
    process = start_iterant(*project.command("--json"), cwd=project.root)
    wait_until(lambda: "beta" in project.calls)
    with pytest.raises(iterant.UsageError, match="is running"):
        project.plan()
    assert "is cancelled" in project.iterant("cancel", "last").out
    ran = finish(process)
    assert ran.code == 130
    assert [task["status"] for task in ran.json["tasks"]] == ["done", "started", "pending"]
    (project.outside / "go").touch()
    assert iterant.resume(ran.json["run"]).status == "done"
    assert project.calls == ["alpha", "alpha", "beta", "beta", "gamma"]
    assert "Use spaces" in project.prompt("gamma")


def test_the_total_bounds_all_tasks_and_all_invocations(tmp_path):
    project = project_of(tmp_path, "alpha", "beta", "gamma")

    def reply(prompt):
        title = re.search(r"(?m)^(alpha|beta|gamma)$", prompt)[1]
        if (project.root / title).exists():
            return "Done."
        return tool_call("shell", command=f"touch {title}; echo '- [ ] more' >> PLAN.md")

    model = ScriptedModel(reply)
    outcome = project.plan(agent=None, model=model, total_tokens=3500)
    assert outcome.status == "budget" and "--total-tokens" in outcome.reason
    assert 0 < outcome.usage.input_tokens + outcome.usage.output_tokens <= 3500
    assert outcome.tasks[0].status == "done" and "failed" not in statuses(outcome)
    assert project.plan(agent=None, model=model, total_tokens=3500).usage == outcome.usage
    outcome = iterant.resume(outcome.run, model=model, total_tokens=100_000)
    assert (outcome.status, outcome.usage.calls, len(model.prompts)) == ("done", 6, 6)
    assert outcome.proposed == ["more"] and "more" not in project.file.read_text()
    project.file.write_text(checklist("delta"))
    with pytest.raises(iterant.UsageError, match="--total-cost cannot see"):
        project.plan(total_cost=1)


def test_a_plan_builds_a_project_in_an_empty_folder(tmp_path):
    text = "- [ ] alpha\n  - Acceptance: Tests pass\n" + checklist("beta", "gamma")
    project = PlanProject(tmp_path, {"PLAN.md": text, "code.c": None})
    listed = project.plan(checks="make test", dry_run=True).tasks[0].criteria
    assert [each.evidence for each in listed] == ["covered by `make test`"]
    project.does(
        alpha=write("Makefile", f"test:\n\t{PYTEST}\n") + "; echo [pytest] > pytest.ini",
        beta=write("test_a.py", "def test_a():\n    assert 1\n"),
        gamma="echo test: > Makefile; touch c.py",
    )
    outcome = project.plan(checks="make test")
    assert statuses(outcome) == ["done"] * 3
    assert [task.verified for task in outcome.tasks] == [False, True, True]
    assert "no_tests" in warnings(outcome.tasks[0]) and "pytest.ini" in project.files()
    assert "pytest" in (project.root / "Makefile").read_text()


def test_a_task_that_a_parallel_draft_adds_is_only_proposed(tmp_path):
    project = project_of(tmp_path, "alpha")
    project.does(alpha="touch a; echo '- [ ] more' >> PLAN.md")
    outcome = project.plan(parallel=2)
    assert (statuses(outcome), project.file.read_text()) == (["done"], "- [x] alpha\n")
    assert outcome.proposed == ["more"]


def test_the_last_task_of_a_new_project_must_pass_its_tests(tmp_path):
    project = project_of(tmp_path, "alpha", **{"code.c": None})
    assert statuses(project.plan(checks="make test")) == ["failed"]


@pytest.mark.parametrize("files", [{}, {"code.c": None}], ids=["green", "no tests yet"])
def test_work_that_was_cut_short_is_not_ticked_until_it_is_finished(tmp_path, files):
    project = project_of(tmp_path, "alpha", "beta", **files)
    check = "make test" if files else CHECK
    project.does(alpha="touch half; exit 1")
    alpha = project.plan(checks=check).tasks[0]
    assert (alpha.status, "cut short" in alpha.reason) == ("failed", True)
    assert "[ ] alpha" in project.file.read_text() and "half" not in project.files()

    project.file.write_text(checklist("alpha", "gamma"))
    project.does(alpha="test -e half || { touch half; exit 1; }; touch whole")
    alpha = project.plan(checks=check, max_iterations=2).tasks[0]
    assert (alpha.status, alpha.changed_files) == ("done", ["half", "whole"])
    assert "It was cut short" in project.prompt("alpha", 2)


def test_a_check_that_failed_before_ticks_work_that_was_cut_short(tmp_path):
    project = project_of(tmp_path, "alpha")
    project.does(alpha="touch whole; exit 1")
    assert project.plan(checks="test -e whole").verified


def test_a_model_that_runs_out_of_turns_has_not_finished(tmp_path, monkeypatch):
    monkeypatch.setattr("iterant.workers.tool_worker.MOST_TURNS", 1)
    model = ScriptedModel([tool_call("write_file", path="half", content="x")])
    assert statuses(project_of(tmp_path, "alpha").plan(agent=None, model=model)) == ["failed"]


def test_iterations_are_counted_over_every_pass(tmp_path):
    project = project_of(tmp_path, "alpha")
    project.does(alpha="touch broken")
    assert [project.plan().iterations for _ in range(2)] == [1, 2]
