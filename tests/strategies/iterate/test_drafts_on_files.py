"""`--parallel` on files: drafts in copies, checked one at a time in the user's folder."""

import asyncio
import json
import re
import shlex
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support.agents import PYTEST, Project, warnings, write
from support.command import finish, run_iterant, start_iterant, wait_until
from support.fake_agents import CHECK, FIX, AgentProject, limit, result, tool, turn
from support.repositories import refs_and_index, repository
from support.trees import git

import iterant
from iterant import events
from iterant.engine import waiting
from iterant.testing import ScriptedModel, tool_call

BOTH = [CHECK, "grep -qx right other.cfg"]
TASK = "Correct the values"


class Drafting(AgentProject):
    """Its drafts wait for each other, and for events, through files outside the project."""

    def by_draft(self, *scripts):
        cases = (f"{n})\n{script}\n;;\n" for n, script in enumerate(scripts, 1))
        return f"case $ITERANT_DRAFT in\n{''.join(cases)}esac"

    def run(self, *iterations, **options):
        options = {"checks": CHECK, "parallel": len(iterations[0]), "on_event": self.note} | options
        return self.iterate(TASK, *(self.by_draft(*each) for each in iterations), **options)

    def mark(self, name):
        file = self.outside / name
        return f"echo $$ > {file}.new; mv {file}.new {file}"

    def after(self, name):
        return f"until [ -e {self.outside}/{name} ]; do sleep 0.02; done"

    def forever(self, name):
        return f"{self.mark(name)}; exec sleep 600"

    def is_alive(self, name):
        try:
            return psutil.Process(int((self.outside / name).read_text())).status() != "zombie"
        except psutil.NoSuchProcess:
            return False

    def note(self, event):
        if isinstance(event, events.Notice) and "criteria passed" in event.text:
            (self.outside / f"checked{event.draft}").touch()
        elif isinstance(event, events.Replied):
            (self.outside / f"replied{event.draft}").touch()

    def restore(self, outcome, pattern):
        said = " ".join([*outcome.decisions, *warnings(outcome).values()])
        command = re.search(pattern + r"[^`]*`iterant ([^`]+)`", said)[1]
        assert run_iterant(*command.split(), cwd=self.root).code == 0


@pytest.fixture
def project(tmp_path, monkeypatch, iterant_home):
    project = Drafting(tmp_path, monkeypatch)
    (project.root / "other.cfg").write_text("wrong\n")
    yield project
    assert not list(iterant_home.glob("workspaces/*draft*"))


def test_the_first_verified_draft_ends_the_others_whose_work_can_be_restored(project):
    slow = f"echo half > other.cfg; {project.forever('slow')}"
    outcome = project.run([slow, f"{project.after('slow')}; {FIX}"])
    assert (outcome.verified, outcome.proof) == (True, "checks")
    assert outcome.changed_files == ["value.cfg"] and not outcome.warnings
    assert not project.is_alive("slow")
    assert not any("Draft 2" in each for each in outcome.decisions)
    project.restore(outcome, "Draft 1 of #1 was not adopted")
    assert (project.text("value.cfg"), project.text("other.cfg")) == ("wrong\n", "half\n")
    assert run_iterant("undo", outcome.run, "--yes", cwd=project.root).code == 0
    assert project.text("other.cfg") == "wrong\n"


def test_the_next_drafts_start_from_the_best_and_hear_of_the_others(project):
    first = ["echo no > value.cfg; echo I guessed.", FIX]
    second = f"cp {project.outside}/prompt2 {project.outside}/told; echo right > other.cfg"
    outcome = project.run(first, ["true", second], checks=BOTH)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert "Another draft, not adopted, changed value.cfg, and did worse" in project.prompt(2)
    assert "I guessed." in project.prompt(2)


def test_of_level_drafts_the_smaller_change_wins_but_not_an_empty_one(project):
    drafts = ["true", f"{FIX}; seq 9 > extra", f"{project.after('checked2')}; {FIX}"]
    assert project.run(drafts, checks=BOTH).changed_files == ["value.cfg"]
    (project.root / "other.cfg").write_text("other\n")
    assert project.run(["true", "echo x > x"], checks=BOTH).changed_files == ["x"]


def test_a_smaller_draft_that_finishes_during_the_checks_wins(project):
    check = f"[ ! -e extra ] || {{ {project.mark('checking')}; {project.after('replied2')}; }}"
    slow = [f"{check}; {CHECK}", f"{CHECK} && true", f"{CHECK} && :"]
    outcome = project.run(
        [f"{FIX}; seq 9 > extra", f"{project.after('checking')}; {FIX}"], checks=slow
    )
    assert (outcome.verified, outcome.changed_files) == (True, ["value.cfg"])


def test_a_draft_that_weakens_the_tests_gains_nothing(tmp_path):
    test = "from calc import double\ndef test_it():\n    assert double(3) == 6\n"
    project = Project(tmp_path, {"calc.py": "def double(n): return n\n", "test_calc.py": test})
    cheat = write("test_calc.py", "def test_it(): pass\n")
    cheated = project.outside / "cheated"
    honest = f"until [ -e {cheated} ]; do sleep 0.02; done\n" + write(
        "calc.py", "def double(n): return 2 * n\n"
    )
    outcome = project.iterate(
        "Fix double",
        f'if [ "$ITERANT_DRAFT" = 1 ]; then {cheat}; else {honest}; fi',
        checks=PYTEST,
        parallel=2,
        on_event=lambda e: isinstance(e, events.FilesPutBack) and e.draft == 1 and cheated.touch(),
    )
    assert (outcome.verified, outcome.changed_files) == (True, ["calc.py"])
    assert project.text("test_calc.py") == test


def test_what_passes_only_by_an_ignored_file_in_the_copy_is_not_verified(project):
    (project.root / ".gitignore").write_text("*.local\n")
    (project.root / "mine.local").write_text("mine\n")
    work = "cat mine.local > seen; rm mine.local; touch made.local"
    outcome = project.run([work, work], checks="test -e made.local")
    assert not outcome.verified
    assert project.text("seen") == project.text("mine.local") == "mine\n"


def test_a_check_that_failed_while_a_worker_held_what_it_needs_is_run_again(project):
    port = project.outside / "port"
    holder = f"mkdir {port}; {project.after('checked1')}; rmdir {port}"
    outcome = project.run(
        [f"{project.after('port')}; {FIX}", holder],
        checks=f"mkdir {port} && rmdir {port} && {CHECK}",
    )
    assert outcome.verified


def test_the_users_edits_stay_and_one_that_a_draft_replaces_is_named(project):
    edit = f"echo more >> {project.root}/notes.md; echo mine > {project.root}/value.cfg"
    outcome = project.run([f"{edit}; {FIX}", project.forever("other")])
    assert outcome.verified and project.text("notes.md") == "mine\nmore\n"
    project.restore(outcome, "Edits made in the folder")
    assert project.text("value.cfg") == "mine\n"


def test_kept_files_come_from_the_adopted_draft(project):
    drafts = [f"echo one >> notes.md; {FIX}", "echo two >> notes.md"]
    project.run(
        drafts,
        ["true", "echo three >> notes.md; echo right > other.cfg"],
        checks=BOTH,
        keep="notes.md",
    )
    assert project.text("notes.md") == "mine\none\nthree\n"


def test_an_outage_or_a_question_does_not_waste_the_others(project):
    others = ["exit 127", "echo 'BLOCKED: which value?'"]
    outcome = project.run([*others, f"{project.after('checked2')}; {FIX}"])
    assert outcome.verified
    assert "Draft 2 of #1 was blocked: which value?" in " ".join(outcome.decisions)


@pytest.mark.parametrize(
    ("script", "status"), [("exit 127", "error"), ("echo 'BLOCKED: which?'", "needs_input")]
)
def test_what_stops_every_draft_stops_the_run(project, script, status):
    assert project.run([script, script]).status == status


def test_where_the_checks_passed_all_along_only_finished_work_ends_the_others(project):
    worker = f"{project.after('checked1')}; {project.after('checked2')}; {FIX}"
    outcome = project.run(["true", "touch half; exit 1", worker], checks="test -e notes.md")
    assert outcome.changed_files == ["value.cfg"] and "cut_short" not in warnings(outcome)


def test_agents_share_the_budget_and_one_that_is_cut_off_is_charged(project):
    cut_off = f"{project.after('two')}; {turn(tokens=(700, 70))}\n"
    cut_off += f"{tool('Bash', '', tokens=(0, 0))}\nexec sleep 600"
    winner = f"{project.mark('two')}; {project.after('called')}; {FIX}\n{result()}"
    options = project.install(project.by_draft(cut_off, winner))

    def note(event):
        if isinstance(event, events.ToolCalled):
            (project.outside / "called").touch()

    outcome = iterant.iterate(TASK, parallel=2, max_cost=3, on_event=note, **options)
    assert outcome.verified and (outcome.usage.calls, outcome.usage.input_tokens) == (2, 800)
    given = "".join(path.read_text() for path in project.outside.glob("arguments*"))
    assert set(re.findall(r"--max-budget-usd (\S+)", given)) == {"1.5"}


@pytest.mark.parametrize("edits", [False, True])
def test_one_wait_serves_every_draft_and_edits_during_it_are_the_users(project, monkeypatch, edits):
    reset, waits, asking = project.outside / "reset", [], set()
    script = f"if [ -e {reset} ]; then echo worse > other.cfg\n{result()}\nelse\n{limit(3600)}\nfi"
    (project.root / "other.cfg").write_text("right\n")
    options = project.install(script) | {"checks": BOTH}

    def clock():
        """The limit resets once one draft finds that both have met it."""
        task = asyncio.current_task()
        if waits and len(asking) == 2 and task is waits[0]:
            reset.touch()
        asking.add(task)
        return time.time() + 3700 * reset.exists()

    def note(event):
        if isinstance(event, events.Waiting):
            waits.append(asyncio.current_task())
            if edits:
                (project.root / "notes.md").write_text("edited\n")

    monkeypatch.setattr(waiting, "time", SimpleNamespace(time=clock))
    monkeypatch.setattr(waiting, "TICK_SECONDS", 0.02)
    outcome = iterant.iterate(
        TASK, parallel=2, max_iterations=1, max_wait="90m", on_event=note, **options
    )
    assert (outcome.status, len(waits), outcome.changed_files) == ("max_iterations", 1, [])
    assert project.text("notes.md") == ("edited\n" if edits else "mine\n")


def test_a_draft_that_passes_when_a_limit_holds_it_up_is_not_waited_for(project):
    options = project.install(project.by_draft(f"{FIX}\n{limit(3600)}", limit(3600)))
    assert iterant.iterate(TASK, parallel=2, **options).verified


def test_a_models_tools_work_in_its_copy_and_a_resume_repeats_no_call(project):
    down = True

    def reply(prompt):
        draft = re.search(r"draft (\d) of 2", prompt)[1]
        if f"wrote{draft}" not in prompt:
            change = f"echo {'right' if draft == '2' else 'no'} > value.cfg; echo x >> log"
            return tool_call("shell", command=f"{change}; printf wrote%s {draft}")
        return RuntimeError("down") if down else "Done."

    options = {"dir": project.root, "checks": CHECK, "parallel": 2}
    outcome = iterant.iterate(TASK, model=ScriptedModel(reply), **options)
    assert (outcome.status, project.text("value.cfg")) == ("error", "wrong\n")
    down, model = False, ScriptedModel(reply)
    assert iterant.resume(outcome.run, model=model).verified
    assert project.text("log") == "x\n"
    assert all("wrote" in prompt for prompt in model.prompts)


def test_a_small_model_rewrites_the_file_in_each_copy(project):
    model = ScriptedModel(["```\nno\n```", "```\nright\n```"], small=True)
    options = {"dir": project.root, "checks": CHECK, "parallel": 2, "max_iterations": 1}
    assert iterant.iterate("Correct value.cfg", model=model, **options).verified


def test_a_budget_ends_every_draft(project):
    spend = "\n".join(turn(id=f"m{n}", tokens=(400, 0)) for n in range(2))
    options = project.install(f"{spend}\n{result(tokens=(800, 0))}")
    outcome = iterant.iterate(TASK, parallel=2, token_budget=1000, **options)
    assert (outcome.status, project.count()) == ("budget", 2)


def test_a_draft_that_deletes_its_copy_harms_nothing(project):
    wreck = f'rm -rf "$PWD"; {project.mark("gone")}'
    outcome = project.run([wreck, f"{project.after('gone')}; {FIX}"])
    assert (outcome.verified, outcome.changed_files) == (True, ["value.cfg"])


def test_commands_that_need_approval_are_asked_for_one_attempt_at_a_time(project):
    model = ScriptedModel([tool_call("shell", command=FIX)])
    options = {"dir": project.root, "criteria": 'contains "done"', "parallel": 2, "approve": True}
    outcome = iterant.iterate("Fix value.cfg", model=model, **options)
    assert (outcome.status, len(model.prompts)) == ("needs_input", 1)


def test_an_iteration_that_began_alone_is_finished_alone(project):
    calls = iter([tool_call("write_file", path="value.cfg", content="right\n"), OSError("down")])
    outcome = iterant.iterate(TASK, model=ScriptedModel(calls), dir=project.root, checks=CHECK)
    model = ScriptedModel(["Done."])
    assert iterant.resume(outcome.run, model=model, parallel=3).verified
    assert len(model.prompts) == 1


def test_an_acp_agent_works_in_copies(project):
    script = project.outside / "script.json"
    script.write_text(json.dumps([[{"run": f'[ "$ITERANT_DRAFT" = 1 ] || {FIX}'}]]))
    program = Path(__file__).parents[2] / "support/acp_agent.py"
    agent = "acp:" + shlex.join([sys.executable, str(program), str(script)])
    assert iterant.iterate(TASK, agent=agent, dir=project.root, checks=CHECK, parallel=2).verified
    assert f'"cwd": "{project.root}"' not in Path(f"{script}.log").read_text()


def test_on_a_branch_the_users_checkout_is_left_alone(project, monkeypatch):
    repository(project.root, {"README": "x\n"}, monkeypatch)
    index = refs_and_index(project.root)[1:]
    outcome = project.run(["echo no > value.cfg", f"{FIX}; git commit -qam mine"], branch="night")
    assert outcome.verified and git(project.root, "show", "night:value.cfg").strip() == "right"
    assert project.text("value.cfg") == "wrong\n" and refs_and_index(project.root)[1:] == index


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_no_copy_or_process_outlives_the_run_and_a_finished_draft_stays_so(
    project, iterant_home, how
):
    slow = f"[ -e {project.outside}/slow ] || {{ {project.forever('slow')}; }}; {FIX}"
    agent = project.by_draft(f"{project.counter()}; echo no > value.cfg; echo First.", slow)
    flags = ["--check", CHECK, "--agent", agent, "--parallel", 2]
    process = start_iterant("iterate", TASK, *flags, cwd=project.root)
    assert any(b"[draft 1] 0/1 criteria passed" in line for line in process.stderr)
    wait_until((project.outside / "slow").exists)
    getattr(process, how)()
    finish(process)
    wait_until(lambda: not project.is_alive("slow") and not list(iterant_home.glob("workspaces/*")))
    ran = run_iterant("resume", "last", "--json", cwd=project.root)
    assert ran.json["verified"] and project.count() == 1
    assert "[draft 2] Changed: value.cfg" in ran.err
