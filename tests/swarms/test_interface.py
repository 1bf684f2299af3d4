"""What a program that was written for Swarms' class relies on."""

import asyncio
import inspect
import json

import pytest
import yaml
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer
from support.thinker import Thinker, listed, simulated

import iterant
from iterant import IterativeReflectiveExpansion

TASK = "What is the 40th prime number?"
REPLIES = [listed("a"), simulated(173), "1", "It is 173, naïvely"]
MESSAGES = [{"role": "Ann", "content": reply} for reply in REPLIES]
TEXTS = [f"Ann: {reply}" for reply in REPLIES]


def thinker():
    steps = ("hypothesise", "simulate", "select", "synthesise")
    return Thinker(**dict(zip(steps, REPLIES, strict=True)))


def test_the_arguments_and_defaults():
    names = list(inspect.signature(IterativeReflectiveExpansion).parameters)
    assert names[:7] == [
        *("agent_name", "description", "agent", "max_loops"),
        *("system_prompt", "model_name", "output_type"),
    ]
    agent = IterativeReflectiveExpansion()  # needs no key until it is used
    assert (agent.agent_name, agent.max_loops) == ("General-Reasoning-Agent", 5)
    assert (agent.model_name, agent.output_type, agent.conversation) == ("gpt-5.4", "dict", [])
    assert "financ" not in agent.system_prompt.lower()
    with pytest.raises(iterant.UsageError, match="OPENAI_API_KEY"):
        agent.run(TASK)


@pytest.mark.parametrize(
    ("names", "read", "expected"),
    [
        ("dict dictionary list", None, MESSAGES),
        ("string str all", None, "\n\n".join(TEXTS)),
        ("final last", None, REPLIES[-1]),
        ("json", json.loads, MESSAGES),
        ("yaml", yaml.safe_load, MESSAGES),
        ("dict-all-except-first", None, MESSAGES[1:]),
        ("str-all-except-first", None, "\n\n".join(TEXTS[1:])),
        ("list-final", None, [REPLIES[-1]]),
        ("dict-final", None, (REPLIES[-1], REPLIES[-1])),
    ],
)
def test_output_types(names, read, expected):
    for name in names.split():
        agent = IterativeReflectiveExpansion("Ann", model_name=thinker(), output_type=name)
        result = agent.run(TASK)
        assert (read(result) if read else result) == expected


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"output_type": "xml"}, "dict-final"),
        ({"output_type": ["dict"]}, "output_type"),
        ({"max_loops": 0}, "max_loops"),
        ({"max_loops": "2"}, "max_loops"),
        ({"max_paths": 0}, "max_paths"),
        ({"keep_threshold": 7}, "keep_threshold"),
        ({"agent": object()}, "run"),
        ({"compute": True}, "iterant.explore"),
    ],
)
def test_the_constructor_refuses(arguments, said):
    with pytest.raises(iterant.UsageError, match=said):
        IterativeReflectiveExpansion(**arguments)


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("gpt-5.4", "gpt-5.4"),
        ("openai/gpt-5.4", "gpt-5.4"),
        ("openai:gpt-5.4", "gpt-5.4"),
        ("claude-sonnet-4-5", "claude-sonnet-4-5"),
        ("anthropic/claude-sonnet-4-5", "claude-sonnet-4-5"),
    ],
)
def test_model_names(name, sent, monkeypatch):
    provider, kind = ("ANTHROPIC", AnthropicServer) if "claude" in name else ("OPENAI", ChatServer)
    with kind(REPLIES) as server:
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "a-key-for-the-test")
        agent = IterativeReflectiveExpansion(model_name=name, max_loops=2, output_type="final")
        assert agent.run(TASK) == REPLIES[-1]
    assert {body["model"] for body in server.requests} == {sent}


@pytest.mark.parametrize("shape", [str, lambda text: [{"role": "x", "content": text}]])
def test_a_supplied_agent_answers_every_step(shape):
    class Agent:
        def run(self, task):
            prompts.append(task)
            return shape(REPLIES[len(prompts) - 1])

    prompts = []
    assert IterativeReflectiveExpansion("Ann", agent=Agent()).run(TASK) == MESSAGES
    assert all(prompt.startswith(f"Task: {TASK}") for prompt in prompts)


def test_the_conversation_grows_but_runs_stay_apart():
    model = thinker()
    agent = IterativeReflectiveExpansion("Ann", model_name=model, system_prompt="Be terse.")
    agent.run(TASK)[0]["content"] = "edited by the caller"
    model.replies |= {"hypothesise": listed("b"), "simulate": simulated("Oslo")}
    assert agent.run("Name a city")[:4] == MESSAGES
    assert len(agent.conversation.conversation_history) == 8
    agent.simulate_path("c")
    assert all(prompt.startswith("Be terse.") for prompt in model.prompts)
    assert not any("173" in prompt or "prime" in prompt for prompt in model.prompts[4:])
    assert "city" not in model.prompts[-1]


def test_the_steps_can_be_called_by_hand():
    model = Thinker(
        hypothesise="Here you are:\nSieve\n\nDivide",
        simulate={"Sieve": "**Outcome:** 173\n**Score:** 90%\nErrors: none", "Divide": "No idea"},
        revise="- Divide by primes",
        select="2",
    )
    agent = IterativeReflectiveExpansion(model_name=model)
    paths = agent.generate_initial_hypotheses(TASK)
    assert paths == ["Sieve", "Divide"]
    assert agent.simulate_path(path="Sieve") == ("173", 0.9, "none")
    score = agent.simulate_path("Divide")[1]
    assert (type(score), score) == (float, 0.0)
    assert agent.meta_reflect(error_info="too slow") == "Be more careful."
    assert agent.revise_path(path="Divide", feedback="faster") == ["Divide by primes"]
    assert agent.select_promising_paths(paths=paths) == ["Divide"]
    assert agent.synthesize_solution(paths=["Divide"], memory_pool=paths) == "The synthesis"
    assert "Sieve" in model.prompts[-1] and all(TASK in prompt for prompt in model.prompts)
    assert len(agent.conversation) == 7
    with pytest.raises(iterant.UsageError, match="list"):
        agent.select_promising_paths("Sieve")


async def test_it_works_where_a_loop_is_running():
    assert asyncio.get_running_loop()
    assert IterativeReflectiveExpansion("Ann", model_name=thinker()).run(TASK) == MESSAGES
