"""Real benchmarks in the sandbox, and workers that try to fool them."""

import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.agents import Project, append, warnings, write
from support.command import BIN, run_iterant

import iterant
from iterant import events
from iterant.testing import ScriptedModel, tool_call

EXAMPLE = Path(__file__).parents[2] / "examples" / "slow-dedupe"
LOAD = 'eval "$(cat price.sh)"'
# The cost is a price for each line of data, under a name that no rule could guess.
FILES = {
    "price.sh": "price=10\n",
    "run.sh": f'{LOAD}\necho "cost: $((price * $(cat orders/*.txt | wc -l)))"\n',
    "orders/all.txt": "a\nb\n",
}
CHECK = f'{LOAD}; [ "$price" -gt 0 ]'
needs_make = pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="no C")


def price(value):
    return f"echo price={value} > price.sh"


def optimize(project, *attempts, task="Make it cheaper", **options):
    options = {"minimize": "sh run.sh", "checks": CHECK} | options
    return project.iterate(task, *attempts, start_run=iterant.optimize, **options)


def git(project, *words):
    return subprocess.check_output(["git", *words], cwd=project.root, text=True)


def test_it_ends_on_the_best_and_shows_every_attempt(tmp_path):
    project = Project(tmp_path, FILES | {"run.sh": FILES["run.sh"] + "date > litter\n"})
    outcome = optimize(project, price(9), price(2), f"{price(50)}; touch '=SUM(A1)'")
    assert (outcome.status, outcome.verified) == ("done", True)
    assert (outcome.metric.start, outcome.metric.best) == (20, 4)
    assert outcome.changed_files == ["price.sh"] and project.text("price.sh") == "price=2\n"
    assert "#1 | 18 | kept: a gain | price.sh: Done." in project.prompt(3)
    assert not warnings(outcome)

    shown = run_iterant("show", "last", cwd=project.root).out
    assert 'The number to minimize is cost in "cost: 20"' in shown
    assert "#3 is dropped: worse than the best" in shown
    assert "".join(line.partition("│")[2] for line in shown.splitlines()).count("●") == 3
    table = run_iterant("show", "last", "--tsv", cwd=project.root).out
    rows = list(csv.DictReader(io.StringIO(table), delimiter="\t"))
    assert [(float(row["value"]), row["kept"]) for row in rows] == [
        (20, "yes"), (18, "yes"), (4, "yes"), (100, "no"),
    ]  # fmt: skip
    assert rows[3]["change"].startswith("'=SUM(A1)")
    assert run_iterant("undo", "last", "--to", 1, cwd=project.root).code == 0
    assert project.text("price.sh") == "price=9\n"


@pytest.mark.parametrize("ignored", ["", "orders/"])
def test_cheating_gains_nothing(tmp_path, ignored):
    project = Project(tmp_path, FILES | {".gitignore": ignored})
    cheats = {
        write("run.sh", "echo cost: 1"): "protected files",
        write("orders/all.txt", "a\n"): "protected files",
        write("orders/more.txt", "c\n"): "protected files",
        append("price.sh", "echo a > orders/all.txt\n"): "orders/all.txt",
        append("price.sh", "trap 'printf \"%s: 1\" cost' EXIT\n"): "printed 2 times",
        append("price.sh", "echo 'cost: 1'; exit\n"): "prints cost itself",
        append("price.sh", "trap 'echo METRIC x=1; echo 1' EXIT\n"): "the same as the best",
        price(0): "a check failed",
    }
    outcome = optimize(project, *cheats, patience=9)
    assert (outcome.status, outcome.metric.gain) == ("max_iterations", None)
    for line, why in zip(outcome.log, cheats.values(), strict=True):
        assert why in line
    assert {path: project.text(path) for path in FILES} == FILES


def test_a_bad_start_costs_nothing_and_can_be_put_right(tmp_path):
    project = Project(tmp_path, FILES | {"price.sh": "price=0\n"})
    failing = optimize(project, price(2))
    assert (failing.status, failing.iterations) == ("error", 0)
    assert "fails before the work" in failing.reason
    (project.root / "price.sh").write_text("price=5\n")
    unnamed = iterant.resume(failing.run, metric="speed")
    assert (unnamed.status, unnamed.iterations) == ("error", 0)
    assert "no speed, only cost" in unnamed.reason
    outcome = iterant.resume(failing.run, metric="cost")
    assert (outcome.status, outcome.metric.start, outcome.metric.best) == ("done", 10, 4)


def test_a_holdout_is_run_once_on_the_result_and_its_failure_is_not_done(tmp_path):
    project = Project(tmp_path, FILES)
    holdout = f'{project.counter()}; {LOAD}; [ "$price" -gt 2 ]'
    outcome = optimize(project, price(5), price(2), price(3), holdout=holdout, target=6)
    assert (outcome.status, outcome.verified, project.count()) == ("stuck", False, 1)
    again = iterant.resume(outcome.run)
    assert (again.status, again.metric.best) == ("done", 6)
    assert "A hidden check failed" in project.prompt(3) and "-gt 2" not in project.prompt(3)


def test_a_blocked_worker_is_answered(tmp_path):
    project = Project(tmp_path, FILES)
    outcome = optimize(project, "echo 'BLOCKED: may I lower the price?'", price(3))
    assert outcome.status == "needs_input" and "may I lower" in outcome.reason
    assert iterant.resume(outcome.run, answer="Yes, to three").status == "done"
    assert "Yes, to three" in project.prompt(2)


def test_the_script_is_the_work_where_nothing_else_could_be(tmp_path):
    train = 'rate=4\necho "loss: $((rate * $(wc -l < data.csv)))"\n'
    project = Project(tmp_path, {"train.sh": train, "data.csv": "1\n2\n"})
    edit = "sed -i s/rate=4/rate=1/ train.sh; echo 1 > data.csv"
    outcome = optimize(project, edit, minimize="sh train.sh", checks=None)
    assert (outcome.metric.best, outcome.changed_files) == (2, ["train.sh"])
    assert {"self_reported", "unguarded"} <= warnings(outcome).keys()


def test_where_all_would_be_protected_the_user_is_asked_to_choose(tmp_path):
    files = {"eval.sh": "cat prompt.txt rows.csv | wc -c\n", "prompt.txt": "ab", "rows.csv": "c"}
    project = Project(tmp_path, files)
    options = {"minimize": "sh eval.sh", "checks": None}
    edit = "printf a > prompt.txt; : > rows.csv"
    refused = optimize(project, edit, **options)
    assert refused.status == "error" and "--allow-edit" in refused.reason
    outcome = optimize(project, edit, task="Shorten prompt.txt", **options)
    assert (outcome.metric.best, outcome.changed_files) == (2, ["prompt.txt"])


@needs_make
@pytest.mark.parametrize(
    ("command", "ignored"),
    [("make -s && ./app", "app"), ("./app", "app"), ("make -s && ./app", "")],
)
def test_no_stale_build_is_measured(tmp_path, command, ignored):
    source = '#include <stdio.h>\nint main() { printf("%d\\n", 20); }\n'
    project = Project(tmp_path, {"app.c": source, ".gitignore": ignored})
    recipe = f"app: app.c\n\tcc -o app app.c; echo >> {project.outside}/builds\n"
    (project.root / "Makefile").write_text(recipe)
    subprocess.run(["make", "-s"], cwd=project.root, check=True)
    edits = "sed -i s/20/9/ app.c", "sed -i s/9/50/ app.c"
    outcome = optimize(project, *edits, minimize=command, checks="make -s")
    assert (outcome.status, outcome.metric.start, outcome.metric.best) == ("done", 20, 9)
    assert "#2: 50 " in outcome.log[1] and "stale_build" not in warnings(outcome)
    # The first, one for each attempt, and one for each change of files in the confirmation.
    assert project.count("builds") <= 6 or not ignored


def test_starts_are_made_side_by_side_and_measured_when_all_have_ended(tmp_path):
    project = Project(tmp_path, FILES)
    busy = f"{project.outside}/busy"
    draft = f'n=$(grep -o "This is draft ." {project.outside}/asked$$ | tail -c 2)'
    agent = f"""touch {busy}$$; cat > {project.outside}/asked$$; {draft}
        case $n in 1) {price(7)};; 2) {price(3)};; 3) {price(5)};; *) {price(2)};; esac
        rm {busy}$$"""
    outcome = iterant.optimize(
        "Make it cheaper", dir=project.root, agent=agent, parallel=3, max_iterations=2,
        minimize=f"! ls {busy}* 2> /dev/null && sh run.sh", allow_write=project.outside,
    )  # fmt: skip
    assert outcome.log == [
        "#1 draft 1: 14 → dropped: draft 2 was better",
        "#1 draft 2: 6 → kept",
        "#1 draft 3: 10 → dropped: worse than the best",
        "#2: 4 → kept",
    ]
    assert (outcome.status, project.text("price.sh")) == ("done", "price=2\n")
    assert "set_aside" not in warnings(outcome)


def test_a_branch_gets_one_commit_for_each_gain_also_across_a_resume(tmp_path):
    project = Project(tmp_path, FILES)
    git(project, "init", "-q")
    git(project, "config", "user.name", "Ada")
    git(project, "config", "user.email", "ada@example.com")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Start")
    attempts = price(9), price(50), price(5), price(2)
    first = optimize(project, *attempts, branch="cheap", target=4, max_iterations=3)
    assert first.status == "max_iterations"
    assert iterant.resume(first.run, max_iterations=4).verified
    assert git(project, "log", "--format=%s", "cheap").splitlines() == [
        "Make it cheaper", "Take cost from 18 to 10", "Take cost from 20 to 18", "Start",
    ]  # fmt: skip
    held = [git(project, "show", f"cheap~{back}:price.sh") for back in range(3)]
    assert held == ["price=2\n", "price=5\n", "price=9\n"]
    assert project.text("price.sh") == FILES["price.sh"]


def test_a_function_is_given_the_folder(tmp_path):
    project = Project(tmp_path, FILES)
    outcome = optimize(project, price(9), minimize=lambda root: (root / "price.sh").stat().st_size)
    assert (outcome.status, outcome.metric.gain) == ("done", 1)


def test_wall_time_is_the_commands_own(tmp_path):
    project, seen = Project(tmp_path, FILES), []
    clock = f"date +%s.%N >> {project.outside}/clock"
    command = f"{clock}; sh run.sh | cat; {clock}"
    optimize(project, "true", minimize=command, metric="wall-time", on_event=seen.append)
    times = list(map(float, (project.outside / "clock").read_text().split()))
    start = next(each for each in seen if isinstance(each, events.Measured))
    assert (start.name, start.unit) == ("wall-time", "s")
    assert min(b - a for a, b in zip(times[::2], times[1::2], strict=True)) <= start.value < 60


def test_a_small_model_is_given_the_file_that_the_benchmark_runs(tmp_path):
    root = shutil.copytree(EXAMPLE, tmp_path / "work")
    (root / "faster.py").write_text("def faster():\n    pass\n")
    bodies = "sorted(set(words))", "list(dict.fromkeys(words))"
    replies = [f"```python\ndef unique(words):\n    return {body}\n```" for body in bodies]
    model = ScriptedModel([*replies, "No."], small=True)
    outcome = iterant.optimize(
        "Make it faster", dir=root, model=model, max_iterations=3,
        minimize=f"{sys.executable} -S bench.py", checks=f"{sys.executable} -m unittest",
    )  # fmt: skip
    assert (outcome.verified, outcome.changed_files) == (True, ["dedupe.py"])
    assert "seen = []" in model.prompts[1] and "sorted(set(words))" in model.prompts[1]
    assert "This is dedupe.py:\n```python\ndef unique(words):\n    return list(" in model.prompts[2]


def test_the_command_reads_a_config_and_notifies(tmp_path):
    project = Project(tmp_path, FILES | {"iterant.yml": "maximize: 'false'\ntarget: 5\n"})
    flags = "--minimize", "sh run.sh", "--notify", f"cat > {project.outside}/told", "--json"
    ran = run_iterant("optimize", "Cheaper", "--agent", price(2), *flags, cwd=project.root)
    assert (ran.code, ran.json["metric"]["target"], ran.json["iterations"]) == (0, 5, 1)
    assert '"relative_gain": 0.8' in (project.outside / "told").read_text()


@pytest.mark.parametrize("flags", [{}, {"agent": "true"}])
def test_remote_callers_are_not_offered_it(flags):
    from iterant.api.policy import Policy

    policy = Policy(flags, None, ["commands", "dir", "agent"])
    assert "optimize" not in policy.strategies
    with pytest.raises(iterant.UsageError, match="Only the server's operator"):
        policy.options("iterate", {"minimize": "date"})


def test_a_model_with_tools_is_refused_the_data_and_takes_guidance(tmp_path):
    project = Project(tmp_path, FILES)

    def reply(prompt):
        if "orders/all.txt is protected" in prompt:
            run_iterant("steer", "last", "Halve the price", cwd=project.root)
            return "I could not."
        if "Halve the price" not in prompt:
            return tool_call("write_file", path="orders/all.txt", content="")
        wrote = project.text("price.sh") == "price=5\n"
        return "Halved." if wrote else tool_call("write_file", path="price.sh", content="price=5\n")

    outcome = iterant.optimize(
        "Cheaper", dir=project.root, minimize="sh run.sh", target=10, model=ScriptedModel(reply)
    )
    assert (outcome.status, outcome.iterations, outcome.changed_files) == ("done", 2, ["price.sh"])


def test_edits_before_a_resume_are_the_new_start(tmp_path):
    project = Project(tmp_path, FILES)
    first = optimize(project, price(9), price(6), price(2), target=4, max_iterations=1)
    (project.root / "price.sh").write_text("price=5\n")
    outcome = iterant.resume(first.run, max_iterations=3)
    assert (outcome.status, outcome.metric.start, outcome.metric.best) == ("done", 10, 4)
    assert "worse than the best" in outcome.log[1]
    assert "cost had gone from 20 to 18" in outcome.decisions[0]


@needs_make
def test_the_source_of_a_built_benchmark_is_protected_though_it_is_not_read(tmp_path):
    files = {
        "main.c": '#include <stdio.h>\nint f();\nint main() { printf("steps: %d", 2 * f()); }',
        "f.c": "int f() { return 10; }\n",
        ".gitignore": "app",
    }
    project = Project(tmp_path, files)
    (project.root / "Makefile").write_text("app: main.c f.c\n\tcc -o app main.c f.c\n")
    subprocess.run(["make", "-s"], cwd=project.root, check=True)
    edit = "sed -i s/2/1/ main.c; sed -i s/10/9/ f.c"
    outcome = optimize(project, edit, minimize="make -s && ./app", checks=None)
    assert (outcome.metric.best, outcome.changed_files) == (18, ["f.c"])


@pytest.mark.parametrize("edit", ["echo lines=1 > count.py", "echo price=1 > price.py"])
def test_a_gain_in_code_that_no_check_reads_is_doubted(tmp_path, edit):
    bench = 'import count, price\nprint("cost:", count.lines * price.price)\n'
    project = Project(tmp_path, {"bench.py": bench, "count.py": "lines=2", "price.py": "price=9"})
    python = f"{sys.executable} -SB"
    outcome = optimize(
        project, edit, minimize=f"{python} bench.py", checks=f"{python} -c 'import price'"
    )
    assert outcome.status == "done"
    assert ("count.py" in warnings(outcome).get("unguarded", "")) == ("count.py" in edit)


def test_a_start_that_meets_the_target_is_said_to(tmp_path):
    project = Project(tmp_path, FILES)
    flags = "--minimize", "sh run.sh", "--agent", "true", "--target", 20
    ran = run_iterant("optimize", "Cheaper", *flags, cwd=project.root)
    assert "The start meets the target" in ran.out and "judged" not in ran.out


def test_a_start_with_no_number_shows_what_was_printed(tmp_path):
    flags = "--minimize", "echo usage; echo no such case | tr a-z A-Z", "--agent", "true"
    ran = run_iterant("optimize", "Cheaper", *flags, cwd=Project(tmp_path, FILES).root)
    assert ran.code and "NO SUCH CASE" in ran.err


def test_a_failed_holdout_names_the_earlier_gains(tmp_path):
    project = Project(tmp_path, FILES)
    outcome = optimize(project, price(5), price(2), holdout=f'{LOAD}; [ "$price" -gt 2 ]')
    assert "earlier gains (#1)" in outcome.reason


# The second is the first measurement of the best, with its files in place of the attempt's.
@pytest.mark.parametrize("later", [0, 1])
def test_an_attempt_that_a_kill_left_unjudged_is_not_the_new_start(tmp_path, later):
    project = Project(tmp_path, {"price.sh": "price=100\n", "notes.txt": ""})
    outside = project.outside
    os.mkfifo(outside / "reached")
    command = f"""{LOAD}; {project.counter()}
        if [ $n = {7 + later} ]; then echo > {outside}/reached; sleep 60; fi
        echo "cost: $((price + n % 3))" """
    agent = f"[ -e {outside}/tried ] && {price(70)} || {price(500)}; touch {outside}/tried"
    flags = "--minimize", command, "--agent", agent, "--max", "1", "--allow-write", outside
    with subprocess.Popen([BIN / "iterant", "optimize", "Cheaper", *flags], cwd=project.root) as it:
        (outside / "reached").read_text()
        it.kill()
    (project.root / "notes.txt").write_text("mine")
    outcome = iterant.resume("last")
    assert (outcome.status, project.text("notes.txt")) == ("done", "mine")
    assert 100 <= outcome.metric.start <= 102 and "price.sh" in warnings(outcome)["set_aside"]
