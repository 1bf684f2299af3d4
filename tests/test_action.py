"""The GitHub Action: actionlint passes it, and its script hands inputs on as data."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from support.command import BIN
from support.toolchains import need

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEP = ACTION["runs"]["steps"][-1]
ODD = [
    'it\'s "x"',
    "$(touch ran) `touch ran`; touch ran",
    "a\nverified=true\n",
    "--help",
    "* ~ \\n",
]
STAND_IN = """\
import json, os, pathlib, subprocess, sys
arguments = sys.argv[1:]
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps(arguments), file=calls)
options = dict(word.split("=", 1) for word in arguments[:-1] if "=" in word)
code = int(os.environ["CODE"])
if arguments[0] == "show":
    sys.exit(print("# One run"))
print("::error::the worker said so", file=sys.stderr)
if code != 2:
    git = lambda *words: subprocess.check_output(["git", *words], text=True).strip()
    commit = git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Work")
    git("branch", options["--branch"], "HEAD" if code == 4 else commit)
    if "--report" in options:
        pathlib.Path(options["--report"]).write_text("# The plan\\n")
    print(json.dumps({"run": "r1", "status": "stuck" if code else "done", "verified": not code}))
sys.exit(code)
"""


@pytest.fixture
def action(tmp_path):
    project, programs = tmp_path / "project", tmp_path / "runner temp/iterant-venv/bin"
    programs.mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    (programs / "iterant").write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
    (programs / "iterant").chmod(0o755)
    files = {name: tmp_path / name for name in ("CALLS", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*words):
        return subprocess.check_output(["git", "-C", project, *words], env=env, text=True).strip()

    project.mkdir()
    git("init", "-qb", "main")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "1")

    def run(code=0, **given):
        inputs = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        inputs |= {"branch": "night"} | {name.replace("_", "-"): v for name, v in given.items()}
        mapped = {k: inputs[re.search(r"inputs\.(\S+)", v)[1]] for k, v in STEP["env"].items()}
        for file in files.values():
            file.write_text("")
        (tmp_path / "step.sh").write_text(STEP["run"])
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", tmp_path / "step.sh"],
            cwd=project,
            env=env | mapped | files | {"RUNNER_TEMP": programs.parent.parent, "CODE": str(code)},
            capture_output=True,
            text=True,
        )
        assert git("status", "--porcelain", "--ignored") == ""
        written = [line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines()]
        assert len(written) == len(dict(written))
        return SimpleNamespace(
            code=done.returncode,
            log=done.stdout + done.stderr,
            calls=[json.loads(line) for line in files["CALLS"].read_text().splitlines()],
            outputs=dict(written),
            summary=files["GITHUB_STEP_SUMMARY"].read_text(),
        )

    def use_the_real_command(**files):
        (programs / "iterant").unlink()
        (programs / "iterant").symlink_to(BIN / "iterant")
        env.update({name: os.environ[name] for name in os.environ if name.startswith("PYTHON")})
        for name, text in files.items():
            (project / name).write_text(text)
        git("add", "-A")
        git(
            "-c",
            "user.name=A",
            "-c",
            "user.email=a@example.com",
            "commit",
            "--allow-empty",
            "-m",
            "2",
        )

    run.git, run.use_the_real_command = git, use_the_real_command
    return run


def test_a_plan_leaves_a_branch_and_a_report(action):
    ran = action(plan="TODO.md", checks="npm test\r\n\n  make lint\n", total_cost="9")
    report = ran.outputs.pop("report")
    options = ["--yes", "--json", "--branch=night", "--total-cost=9"]
    checks = ["--check=npm test", "--check=make lint"]
    assert ran.calls == [["plan", *options, *checks, f"--report={report}", "--", "TODO.md"]]
    assert (ran.code, ran.outputs) == (0, {"status": "done", "verified": "true", "branch": "night"})
    assert Path(report).read_text() == ran.summary == "# The plan\n"
    assert action.git("log", "-1", "--format=%an", "night") == "github-actions[bot]"


def test_a_task_that_ends_short_fails_the_step_and_still_sets_its_outputs(action):
    action.git("config", "user.name", "Ada")
    action.git("config", "user.email", "ada@example.com")
    ran = action(code=1, task="fix it", sandbox="false")
    assert ran.calls == [
        ["iterate", "--yes", "--json", "--branch=night", "--no-sandbox", "--", "fix it"],
        ["show", "--markdown", "--", "r1"],
    ]
    assert Path(ran.outputs.pop("report")).read_text() == "# One run\n"
    assert ran.code == 1
    assert ran.outputs == {"status": "stuck", "verified": "false", "branch": "night"}
    assert action.git("log", "-1", "--format=%an", "night") == "Ada"


def test_with_the_real_plan(action, tmp_path):
    action.use_the_real_command(**{"-plan.md": "- [ ] good\n- [ ] bad\n", "code.c": ""})
    agent = "read -r title; touch $title; echo Done"
    ran = action(plan="-plan.md", checks="test ! -e bad", agent=agent, max="1")
    assert Path(ran.outputs.pop("report")).read_text() == ran.summary
    assert (ran.code, ran.outputs) == (
        1,
        {"status": "stuck", "verified": "false", "branch": "night"},
    )
    assert action.git("log", "--format=%an: %s", "main..night") == "github-actions[bot]: good"
    assert "**Failed:** bad" in ran.summary
    assert action.git("rev-parse", "--short=8", "night") in ran.summary
    assert str(tmp_path) not in ran.summary


def test_with_the_real_iterate(action):
    action.use_the_real_command()
    ran = action(task="--add a file", checks="test -e a", agent="touch a; echo Added it.")
    assert Path(ran.outputs.pop("report")).read_text() == ran.summary
    assert (ran.code, ran.outputs) == (0, {"status": "done", "verified": "true", "branch": "night"})
    assert action.git("diff", "--name-only", "main", "night") == "a"
    assert "Verified by executed checks. Proof: a check failed" in ran.summary
    assert "Added it." in ran.summary


def test_only_a_branch_with_this_runs_commits_is_given_out(action):
    assert "branch" not in action(code=4, task="x", branch="empty").outputs
    action(task="x", branch="taken")
    ran = action(code=2, task="x", branch="taken")
    assert (ran.code, ran.outputs) == (2, {"status": "error", "verified": "false"})


@pytest.mark.parametrize("odd", ODD)
@pytest.mark.parametrize("subject", ["plan", "task"])
def test_inputs_reach_the_command_as_data(action, subject, odd):
    names = ["agent", "model", "judge", "max", "max-cost", "timeout", "total-cost", "total-tokens"]
    branch = "a'\"$(touch${IFS}ran)"
    ran = action(code=1, branch=branch, **dict.fromkeys([subject, "checks", *names], odd))
    expected = [f"--{name}={odd}" for name in names] + [f"--check={c}" for c in odd.splitlines()]
    assert ran.calls[0][3 : 4 + len(expected)] == [f"--branch={branch}", *expected]
    assert ran.calls[0][-2:] == ["--", odd]
    assert (ran.outputs["verified"], ran.outputs["branch"]) == ("false", branch)


def test_what_the_worker_prints_is_no_command_to_the_runner(action):
    log = action(task="x").log
    assert re.fullmatch(r"::stop-commands::(\w{64})\n::error::the worker said so\s+::\1::\n", log)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, "give plan or task"),
        ({"plan": "a", "task": "b"}, "not both"),
        ({"task": "b", "sandbox": "flase"}, "true or false"),
        *(({"task": "b", "branch": name}, "branch is") for name in ("", "-f", "a\nstatus=done")),
    ],
)
def test_bad_inputs_start_nothing(action, inputs, cause):
    ran = action(**inputs)
    assert (ran.code, ran.calls, ran.outputs["status"]) == (2, [], "error")
    assert cause in ran.log


def test_no_script_holds_an_expression():
    assert [step["id"] for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")] == []


def actionlint(folder, workflow):
    need("actionlint")
    subprocess.run(["git", "init", "-q", folder], check=True)
    shutil.copy(ROOT / "action.yml", folder)
    (folder / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (folder / ".github/workflows/plan.yml").write_text(workflow)
    done = subprocess.run(["actionlint"], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_actionlint_passes_the_recipe_and_its_use_of_the_action(tmp_path):
    recipe = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/recipes.md").read_text())[1]
    assert actionlint(tmp_path, recipe) == (0, "")
    # Only for a local action does it compare the inputs and outputs with action.yml.
    local = recipe.replace("OWNER/iterant@COMMIT", "./")
    assert actionlint(tmp_path, local) == (0, "")
    assert '"plans" is not defined' in actionlint(tmp_path, local.replace("plan: T", "plans: T"))[1]


def test_actionlint_passes_the_actions_own_steps(tmp_path):
    # It does not look into a composite action's steps, so they are given to it as a job.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: spec["value"] for name, spec in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    assert actionlint(tmp_path, yaml.safe_dump(workflow)) == (0, "")
