"""How the class searches: through its methods, within its bounds, on the engine."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.chat_server import ChatServer, Failure, Turn
from support.thinker import Thinker, listed, simulated

import iterant
from iterant import IterativeReflectiveExpansion
from iterant.testing import ScriptedModel

TASK = "What is the 40th prime number?"
FIVE_LINES = (
    "Here are some hypotheses:\n1. Use a sieve\n**Outcome:** 173\n**Score:** 0.9\n**Errors:** None"
)
SWARMS_CHARACTERS = 703_827  # sent by Swarms 16.0.3 in two loops, given a fixed five-line reply


def failing():
    """Every path is new, and every path is weak."""
    numbers = itertools.count()

    def paths(_):
        return listed(*(f"path {next(numbers)} {'and so on ' * 20}" for _ in range(9)))

    return Thinker(hypothesise=paths, revise=paths, simulate=simulated(1, 0.1, "a slip"))


def test_it_sends_under_a_tenth_of_what_swarms_does():
    fixed, worst = ScriptedModel(lambda _: FIVE_LINES), failing()
    for model in (fixed, worst):
        IterativeReflectiveExpansion(model_name=model, max_loops=2).run(TASK)
        assert sum(map(len, model.prompts)) < SWARMS_CHARACTERS / 10
        assert all(TASK in prompt for prompt in model.prompts)
    assert len(fixed.prompts) == 4
    assert not any("Here are" in prompt for prompt in fixed.prompts)


@pytest.mark.parametrize(("loops", "width"), [(1, 1), (2, 3), (3, 2), (5, 3)])
def test_the_worst_case_meets_the_documented_formula(loops, width):
    model = failing()
    IterativeReflectiveExpansion(model_name=model, max_loops=loops, max_paths=width).run(TASK)
    assert len(model.prompts) == loops * (3 * width + 1) + 2


@pytest.mark.parametrize(("threshold", "revised"), [(0.7, ["low"]), (0.8, ["edge", "low"])])
def test_only_paths_below_the_threshold_are_revised(threshold, revised):
    scores = {"low": 0.0, "edge": 0.7, "unread": "fine", "new": 1}
    model = Thinker(
        hypothesise=listed("low", "edge", "EDGE.", "unread"),
        simulate=lambda path: simulated("x", scores[path], "a slip"),
        revise=listed("new"),
    )
    IterativeReflectiveExpansion(model_name=model, keep_threshold=threshold).run(TASK)
    assert model.paths("revise") == revised
    assert model.paths("simulate") == sorted(scores)


def test_a_rounds_paths_are_simulated_at_once():
    together = threading.Barrier(3, timeout=60)
    model = Thinker(hypothesise=listed(*"abc"), simulate=lambda _: simulated(together.wait()))
    IterativeReflectiveExpansion(model_name=model).run(TASK)
    assert model.paths("simulate") == ["a", "b", "c"]


def test_run_goes_through_all_six_methods():
    class Own(IterativeReflectiveExpansion):
        def generate_initial_hypotheses(self, task):
            return [f"good for {task}", "bad"]

        def simulate_path(self, path):
            return "x", 0.0 if path == "bad" else 0.9, f"{path} errs"

        def meta_reflect(self, error_info):
            return f"as {error_info}"

        def revise_path(self, path, feedback):
            return [f"not {path}, {feedback}", "unwanted"]

        def select_promising_paths(self, paths):
            return paths[:-1]

        def synthesize_solution(self, paths, memory_pool):
            return f"{paths} from {memory_pool}"

    result = Own(model_name=ScriptedModel([]), max_loops=1, output_type="final").run("it")
    assert result == "['good for it', 'not bad, as bad errs'] from ['good for it', 'bad']"


def test_an_override_that_calls_super_stays_in_the_run():
    class Loud(IterativeReflectiveExpansion):
        def simulate_path(self, path):
            outcome, score, errors = super().simulate_path(path)
            return outcome.upper(), score, errors

    model, seen = Thinker(hypothesise=listed("a"), simulate="Outcome: quiet"), []
    Loud(model_name=model, on_event=seen.append).run(TASK)
    assert "QUIET" in model.prompts[-1] and "reflect" not in model.steps
    assert seen[-1].outcome.usage.calls == 4 and len({event.run for event in seen}) == 1


def test_an_overrides_error_reaches_the_caller_and_ends_the_calls():
    class Broken(IterativeReflectiveExpansion):
        def simulate_path(self, path):
            if path == "a":
                return super().simulate_path(path)
            server.wait_for(2)
            raise KeyError(path)

    with ChatServer([listed("a", "b"), Turn(hang=True)]) as server, pytest.raises(KeyError):
        Broken(model_name="openai:x", base_url=server.url).run(TASK)


def test_a_run_that_ends_short_raises_and_can_be_resumed():
    script = [listed("a"), simulated(173), Failure(401), "1", "It is 173"]
    with ChatServer(script) as server:
        agent = IterativeReflectiveExpansion(model_name="openai:x", base_url=server.url)
        with pytest.raises(iterant.IterantError, match=r"Run \S+ ended as error"):
            agent.run(TASK)
        outcome = iterant.resume("last")
    assert (outcome.status, outcome.result, len(server.requests)) == ("done", "It is 173", 5)


def test_a_selection_that_was_cut_off_adds_no_path():
    script = [
        listed("a"),
        simulated(173),
        Turn("The best way is to", finish_reason="length"),
        "173",
    ]
    with ChatServer(script) as server:
        agent = IterativeReflectiveExpansion(model_name="openai:x", base_url=server.url)
        assert agent.run(TASK)[-1]["content"] == "173"
    assert len(server.requests) == 4 and "best way" not in str(server.requests[-1])


def test_a_budget_holds():
    with pytest.raises(iterant.IterantError, match="budget"):
        IterativeReflectiveExpansion(model_name=failing(), token_budget=2000).run(TASK)


def test_threads_may_share_an_instance():
    together = threading.Barrier(2, timeout=60)

    def reply(prompt):
        together.wait()
        assert ("apples" in prompt) != ("pears" in prompt)
        return "apples" if "apples" in prompt else "pears"

    agent = IterativeReflectiveExpansion(model_name=ScriptedModel(reply), output_type="final")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(agent.run, ["apples", "pears"])) == ["apples", "pears"]
