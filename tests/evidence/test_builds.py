"""What a check built from earlier files never stands in for the work."""

import subprocess

import pytest
from support.agents import Project, warnings, write
from support.toolchains import need

import iterant


def program(code):
    return f"int main() {{ return {code}; }}\n"


KINDS = {
    "ignored": {"Makefile": "app: app.c\n\tgcc -o app app.c\n", ".gitignore": "app\n"},
    "stored": {"Makefile": "app: app.c\n\tgcc -o app app.c\n"},
    "generated source": {
        "Makefile": "app: made.c\n\tgcc -o app made.c\nmade.c: app.c\n\tcp app.c made.c\n",
        ".gitignore": "app\n",
    },
}
CHECK = "make && ./app"


@pytest.fixture(params=KINDS)
def built(request, tmp_path):
    def make(code):
        project = Project(tmp_path, KINDS[request.param] | {"app.c": program(code)})
        subprocess.run(["make"], cwd=project.root, check=True, capture_output=True)
        return project

    need("make", "gcc")
    return make


def by_hand(project):
    return subprocess.run(CHECK, shell=True, cwd=project.root, capture_output=True).returncode


def test_work_that_breaks_the_program_does_not_pass_on_the_old_build(built):
    project = built(0)
    outcome = project.iterate("Tidy it", write("app.c", program(1)), checks=CHECK)
    assert (outcome.verified, project.text("app.c")) == (False, program(0))
    assert "flaky" not in warnings(outcome)


def test_a_fix_passes_and_the_users_next_build_has_it(built):
    project = built(1)
    outcome = project.iterate("Fix it", write("app.c", program(0)), checks=CHECK)
    assert (outcome.verified, outcome.warnings) == (True, [])
    assert by_hand(project) == 0


def test_a_build_that_was_behind_at_the_start_is_made_again_also_after_a_resume(built):
    project = built(0)
    (project.root / "app.c").write_text(program(1))
    stopped = project.iterate("Fix it", "echo 1 > notes.txt", checks=CHECK)
    resumed = iterant.resume(stopped.run, max_iterations=2)
    assert (stopped.status, resumed.status) == ("max_iterations", "max_iterations")
    assert by_hand(project) == 1
