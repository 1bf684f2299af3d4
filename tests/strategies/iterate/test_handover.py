"""What an attempt on files is told of the rules, and of the attempts before it."""

from support.agents import PYTEST, Project, write

import iterant
from iterant.testing import ScriptedModel, tool_call

TESTS = """\
    from calc import A, B, C
    def test_a(): assert A == 1
    def test_b(): assert B == 1
    def test_c(): assert C == 1
"""
CHECK = "grep -qx 2 n.txt"


def calc(values, said):
    return f"{write('calc.py', f'A, B, C = {values}')}; echo '{said}'"


def test_it_says_what_was_kept_what_broke_and_what_was_said_and_nothing_of_a_holdout(tmp_path):
    project = Project(tmp_path, {"calc.py": "A, B, C = 1, 0, 0\n", "tests/test_calc.py": TESTS})
    secret = project.outside / "test_secret.py"
    secret.write_text("from calc import A, B\ndef test_secret(): assert (A, B) == (1, 1)\n")
    attempts = calc("1, 1, 0", "B was off."), calc("0, 0, 0", "Tried zeros."), "true"
    project.iterate("Fix calc", *attempts, checks=PYTEST, holdout=f"{PYTEST} {secret}")
    first, second, third = prompts = [project.prompt(n) for n in (1, 2, 3)]
    for part in (f"`{PYTEST}`", "are protected", '"BLOCKED:"', "1 of 3 tests passed"):
        assert part in first
    kept, undone = (line for line in third.splitlines() if line.startswith("- #"))
    assert kept.startswith("- #1 changed calc.py; kept: it fixed ")
    assert kept.endswith('test_b. It said: "B was off. Done."')
    assert undone.startswith("- #2 changed calc.py; rolled back: it broke ")
    assert ("test_a" in undone, "::test_c" in undone, "Tried zeros." in undone) == (
        True,
        False,
        True,
    )
    assert "secret" not in "".join(prompts)
    assert third.startswith(second.partition("As things stand")[0].rstrip())
    assert second.startswith(first.partition("As things stand")[0])


def test_its_size_is_bounded_over_fifty_talkative_attempts(tmp_path):
    project = Project(tmp_path, {"n.txt": "0\n"})
    attempts = [f"echo x > file{n}; seq {n} 9000" for n in range(50)]
    assert project.iterate("Set it", *attempts, checks=CHECK).iterations == 50
    sizes = [len(project.prompt(n)) for n in range(1, 51)]
    assert max(sizes) < sizes[0] + 4000
    assert "The last 5 attempts:\n- #45 " in project.prompt(50)


def test_a_model_with_tools_is_told_the_same_and_a_small_one_is_not(tmp_path):
    for small in (False, True):
        (tmp_path / "n.txt").write_text("0\n")
        edits = [tool_call("write_file", path="n.txt", content=f"{n}\n") for n in (1, 2)]
        model = ScriptedModel([edits[0], "I tried one.", edits[1], "Done."], small=small)

        def unused():
            """With a tool of the user's, a small model works in the tool loop too."""

        outcome = iterant.iterate("Fix it", checks=CHECK, model=model, dir=tmp_path, tools=[unused])
        assert (outcome.verified, outcome.usage.calls) == (True, 4)
        told = '"BLOCKED:"' in model.prompts[0], 'It said: "I tried one."' in model.prompts[2]
        assert told == (not small, not small)
