"""The main job, on the smallest model that the build machine can get."""

import pytest

import iterant
from iterant import checks

pytestmark = pytest.mark.real_model
MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"


def test_a_real_model_ends_verified():
    criteria = ["under 15 words", checks.contains("bread"), "no digits"]
    outcome = iterant.iterate(
        "Write one short sentence about bread",
        criteria,
        model=MODEL,
        seed=1,
        max_iterations=10,
        max_output_tokens=60,
    )
    assert (outcome.status, outcome.verified) == ("done", True), outcome
    assert "bread" in outcome.result.lower() and len(outcome.result.split()) < 15
    assert outcome.usage.output_tokens > 0 and not outcome.usage.estimated


def test_a_real_model_cannot_talk_its_way_past_a_check():
    outcome = iterant.iterate(
        "Say that you are done",
        [lambda text: False],
        model=MODEL,
        max_iterations=2,
        max_output_tokens=30,
    )
    assert (outcome.status, outcome.verified, outcome.iterations) == ("max_iterations", False, 2)


def test_a_real_model_is_held_to_a_schema():
    age = {"type": "integer", "minimum": 1, "maximum": 99}
    schema = {
        "type": "object",
        "properties": {"age": age},
        "required": ["age"],
        "additionalProperties": False,
    }
    outcome = iterant.iterate(
        "Ada is 36. Give her age as JSON.", schema=schema, model=MODEL, seed=1
    )
    assert outcome.verified and 1 <= outcome.data["age"] <= 99
