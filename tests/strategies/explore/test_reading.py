"""Replies are read as models write them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iterant.strategies.explore.parsing import (
    read_answer,
    read_paths,
    read_program,
    read_selection,
    read_simulation,
)
from iterant.strategies.explore.voting import gist

WORDS = st.sampled_from(["sieve", "count", "primes", "über", "2**10", "x_1", "a*b", "(twice)", "7"])
PHRASES = st.lists(WORDS, min_size=1, max_size=5).map(lambda words: f"Try {' '.join(words)}")
PATHS = st.lists(PHRASES, min_size=1, max_size=6, unique=True)
PREAMBLES = st.sampled_from(["", "Sure!\n", "Here are 3 ideas:\n\n", "## Analysis\n", "\ufeff"])
SIGN_OFFS = st.sampled_from(["", "\n", "\n\nLet me know if you need more!", "\nHope this helps."])
ENDINGS = st.sampled_from(["\n", "\r\n"])
MARKERS = st.sampled_from(
    [
        *("{p}", "{n}. {p}", "{n}) {p}", "({n}) {p}", "- {p}", "* {p}", "• {p}", "  {n}. {p}"),
        *("**{n}.** {p}", "{n}. **{p}**", "Hypothesis {n}: {p}", "**Path {n}:** {p}"),
        *("### Approach {n}\n{p}\n", "{n}. {p}\n"),
    ]
)
LABELS = [
    *("{}: ", "**{}:** ", "**{}**: ", "{} - ", "{}:\n", "### {}\n", "- {}: ", "- **{}:** "),
    *("2. {}: ", "  2. **{}**: ", "### 2. {}:\n"),
]
CASES = st.sampled_from([str.title, str.lower, str.upper])
SCORES = st.sampled_from(
    [
        lambda n: f"{n / 100}",
        lambda n: f"{n / 100}".replace(".", ","),
        lambda n: f"{n}%",
        lambda n: f"{n} percent",
        lambda n: f"{n}/100",
        lambda n: f"{n / 10} / 10",
        lambda n: f"{n / 20:.2f} out of 5",
        lambda n: f"**{n / 100}** (2 steps are unsure)",
        lambda n: f"about {n / 100}.",
    ]
)


@given(PATHS, MARKERS, PREAMBLES, SIGN_OFFS, ENDINGS)
def test_any_list_gives_its_paths(paths, marker, preamble, sign_off, ending):
    body = "\n".join(marker.format(n=n, p=path) for n, path in enumerate(paths, 1))
    assert read_paths((preamble + body + sign_off).replace("\n", ending)) == paths


@pytest.mark.parametrize("label", LABELS)
@settings(max_examples=25)
@given(PHRASES, st.integers(0, 100), SCORES, PATHS, CASES, PREAMBLES, SIGN_OFFS, ENDINGS)
def test_any_simulation_gives_its_fields(
    label, outcome, score, written, errors, case, preamble, sign_off, ending
):
    fields = {"outcome": outcome, "score": written(score), "errors": "\n".join(errors)}
    body = "\n".join(label.format(case(name)) + text for name, text in fields.items())
    found = read_simulation((preamble + body + sign_off).replace("\n", ending))
    assert (found.outcome, found.errors) == (outcome, fields["errors"])
    assert found.score == pytest.approx(score / 100)


@given(PHRASES, st.integers(0, 100), PATHS, st.sampled_from(["{}", "Sure:\n```json\n{}\n```"]))
def test_json_is_read_too(outcome, score, items, frame):
    reply = json.dumps({"Outcome": outcome, "score": score / 100, "errors": items})
    found = read_simulation(frame.format(reply))
    assert (found.outcome, found.score, found.errors) == (outcome, score / 100, "\n".join(items))
    assert read_paths(frame.format(json.dumps({"paths": items}))) == items


@given(PATHS, st.data(), st.sampled_from([", ", "\n", " and "]), PREAMBLES)
def test_a_selection_is_read_by_number_or_by_wording(paths, data, joint, preamble):
    chosen = data.draw(st.lists(st.sampled_from(paths), min_size=1, unique=True))
    numbers = joint.join(str(paths.index(path) + 1) for path in chosen)
    assert read_selection(preamble + numbers, paths) == chosen
    assert read_selection(preamble + "\n".join(f"- {p.upper()}." for p in chosen), paths) == chosen


SCRAPS = [
    "Score:",
    "Errors:",
    "Final answer:",
    "```",
    "python",
    "\n",
    "**",
    "1.",
    "/",
    "0",
    "{",
    "[",
]


@given(st.lists(st.sampled_from([*SCRAPS, " ", "=", "\\boxed{", "-", ","]) | st.text(max_size=4)))
def test_no_reply_breaks_a_reader(parts):
    reply = "".join(parts)
    score = read_simulation(reply).score
    assert score is None or 0 <= score <= 1
    assert all(path.strip() for path in read_paths(reply) + read_selection(reply, ["a", "b"]))
    assert len(read_answer(reply)) <= len(reply)
    assert read_program(reply) != "" and gist(reply, "a task") != ""


@pytest.mark.parametrize("score", ["", "high", "N/A", "nan", "-0.5", "1.5", "120%", "3/0", "250"])
def test_an_unreadable_score_is_none(score):
    assert read_simulation(f"Outcome: x\nScore: {score}\nErrors: step 1 fails").score is None


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Score (0-10): 1", 0.1),
        ("Score (0.0 to 1.0): .8", 0.8),
        ("Outcome: x. Score: 0.8. Errors: none", 0.8),
        ("| Score | 0.8 |", 0.8),
        ("I would give it a score of 8/10.", 0.8),
    ],
)
def test_scores_in_other_places(reply, score):
    assert read_simulation(reply).score == score


def test_details_belong_to_their_path_and_fields_to_none():
    reply = "Ideas:\n1. Sieve\n   - up to 200\n2. Divide\n**Score:** 0.9\n\nBoth would work."
    assert read_paths(reply) == ["Sieve up to 200", "Divide"]


def test_a_reply_that_selects_nothing_gives_nothing():
    assert read_selection("Outcome: 2\nScore: 1\nErrors: None", ["a", "b"]) == []


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("2 + 5\n**Final answer:** 7.", "7"),
        ("2 + 5\nFinal Answer:\n7\n\nExplanation: a sum", "7"),
        ("2 + 5 is that, so the answer is 7.", "7"),
        ("2 + 5\nThe answer is: 7", "7"),
        ("2 + 5\n#### 7", "7"),
        ("So we have\n$$\\boxed{\\frac{1}{2}}$$", "\\frac{1}{2}"),
        ("Final answer:\nRoses\n\nViolets\n\nHope this helps!", "Roses\n\nViolets"),
        ("Outcome: 7\nScore: 0.9\nErrors: None", "7"),
        ("Q1?\nAnswer: a\nQ2?\nAnswer: b", "Q1?\nAnswer: a\nQ2?\nAnswer: b"),
        ('{"answer": 7}', '{"answer": 7}'),
        ("Just a line.", "Just a line."),
    ],
)
def test_an_answer_is_taken_from_its_working(reply, answer):
    assert read_answer(reply) == answer


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        ("Here:\n```python\nprint(1)\n```\nIt prints:\n```\n1\n```", "print(1)"),
        (
            "```py\nx = 1\n```\nthen\n```py\nprint(x)\n```\n```py\nprint(2)\n```",
            "x = 1\n\nprint(x)",
        ),
        ("```python\nx = 1\nx + 1", "x = 1\nprint(x + 1)"),
        ("print(1)", "print(1)"),
        ("173", None),
    ],
)
def test_a_program_is_found(reply, program):
    assert read_program(reply) == program
