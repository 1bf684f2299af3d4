"""Paths that are simulated by running their programs in the real sandbox."""

import pytest
from support.chat_server import ChatServer
from support.thinker import Thinker, listed, python

import iterant
from iterant import events
from iterant.sandbox import sandbox_kind

pytestmark = pytest.mark.skipif(sandbox_kind() is None, reason="no sandbox works here")
TASK = "What is the 40th prime number?"
PRIMES = "[n for n in range(2, 200) if all(n % d for d in range(2, n))]"
RIGHT, OFF_BY_ONE = python(f"print({PRIMES}[39])"), python(f"print({PRIMES}[40])")


def explore(programs, criteria=None, **options):
    model = Thinker(hypothesise=listed("a", "b"), revise=listed("x"), program=programs)
    return iterant.explore(TASK, criteria, model=model, compute=True, **options), model


def test_programs_vote_and_the_result_is_not_verified():
    outcome, model = explore({"direct": OFF_BY_ONE, "a": RIGHT, "b": python(f"{PRIMES}[39]")})
    assert (outcome.status, outcome.result, outcome.verified) == ("done", "173", False)
    assert "synthesise" not in model.steps and "not proof" in outcome.decisions[0]


def test_copies_of_a_program_have_one_vote():
    respaced = OFF_BY_ONE.replace("2, 200", "2,200")
    outcome, _ = explore({"direct": OFF_BY_ONE, "a": respaced, "b": RIGHT}, max_iterations=1)
    assert outcome.decisions[0].startswith("No two independent programs agreed")


def test_guesses_do_not_outvote_a_program():
    outcome, _ = explore({"direct": "179", "a": "179", "b": RIGHT}, max_iterations=1)
    assert outcome.result == "173"


def test_a_check_overrules_programs_that_agree():
    outcome, _ = explore({"direct": OFF_BY_ONE, "a": OFF_BY_ONE, "b": RIGHT}, ['contains "173"'])
    assert (outcome.result, outcome.verified) == ("173", True)


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("print(primes)", "NameError"),
        ("x = 1", "printed nothing"),
        ("print(input())", "EOFError"),
        ("print('x' * 10**5)", "far more than an answer"),
        ("print(bytearray(10**10))", "MemoryError"),
        ("print('\0')", "must be text"),
        ("print(1)\n" + "#" * 200_000, "at most 20,000"),
    ],
    ids=lambda value: value[:20].replace("\0", ""),
)
def test_a_failed_program_is_reflected_on(source, told):
    outcome, model = explore({"direct": python(source), "x": RIGHT}, max_paths=1)
    assert outcome.result == "173" and told in model.asked("reflect")[0]


def test_an_endless_program_is_stopped():
    programs = {"direct": python("import time; time.sleep(600)"), "x": RIGHT}
    _, model = explore(programs, max_paths=1, max_iterations=2, check_timeout=0.5)
    assert "did not end within 0.5 s" in model.asked("reflect")[0]


@pytest.mark.parametrize("workspace", [True, False])
def test_a_program_leaves_the_folder_as_it_was(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").write_text("mine")
    source = "try: open('data', 'w').write('lost')\nexcept OSError: pass\nprint(173)"
    outcome, _ = explore(python(source), max_paths=1, dir=tmp_path if workspace else None)
    assert (outcome.result, (tmp_path / "data").read_text()) == ("173", "mine")


def test_a_small_model_tries_programs_before_it_thinks_of_approaches():
    model = Thinker(True, program=[OFF_BY_ONE, RIGHT, python(f"print(sorted({PRIMES})[39])")])
    outcome = iterant.explore(TASK, model=model, compute=True)
    assert (outcome.result, model.steps) == ("173", 3 * ["program"])


def test_the_first_path_says_that_it_is_a_program():
    seen = []
    explore({"direct": RIGHT}, ['contains "173"'], on_event=seen.append)
    (path,) = (event for event in seen if isinstance(event, events.PathProposed))
    assert "with a program" in path.text


def test_a_small_model_is_stopped_after_the_block_that_prints():
    program = f"{python(f'primes = {PRIMES}')}\nThen:\n{python('print(primes[39])')}"
    with ChatServer([program + "\nThis finds the primes." * 3000]) as server:
        options = {"model": "openai:tiny-3b", "base_url": server.url, "compute": True}
        outcome = iterant.explore(TASK, ['contains "173"'], **options)
    assert outcome.verified and outcome.usage.output_tokens < 3000


def test_without_compute_no_program_runs():
    model = Thinker(answer=RIGHT)
    outcome = iterant.explore(TASK, ['contains "173"'], model=model, max_paths=1, max_iterations=1)
    assert outcome.status == "max_iterations"
