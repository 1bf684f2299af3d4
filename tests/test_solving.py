"""The harness in benchmarks/solving, run as its command against a scripted server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.chat_server import ChatServer, Turn, call
from support.toolchains import need

ROOT = Path(__file__).parent.parent
NO_COMMAS = {
    "prompt": 'Greet me. Do not use commas. Include the word "hello".',
    "instruction_id_list": ["punctuation:no_comma", "keywords:existence"],
    "kwargs": [{}, {"keywords": ["hello"]}],
}
DOUBLE = {
    "prompt": "Write a function that doubles a number.",
    "test_imports": [],
    "test_list": ["assert double(0) == 0", "assert double(2) == 4", "assert double(3) == 6"],
}


@pytest.fixture
def harness(tmp_path):
    (tmp_path / "ifeval.jsonl").write_text(3 * (json.dumps(NO_COMMAS) + "\n"))
    (tmp_path / "mbpp.jsonl").write_text(json.dumps(DOUBLE))
    (tmp_path / "gsm8k.jsonl").write_text('{"question": "How many?", "answer": "#### 1,200"}')
    (tmp_path / "game24.csv").write_text("Rank,Puzzles\n1,2 3 4 1\n")

    def run(server, flags, model="scripted"):
        command = [sys.executable, "-m", "benchmarks.solving", *flags.split()]
        command += ["--data", tmp_path, "--out", tmp_path / "out"]
        command += ["--model", f"openai:{model}", "--base-url", server.url]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        saved = tmp_path / "out" / "results.jsonl"
        return done, [*map(json.loads, saved.read_text().splitlines())] if saved.exists() else []

    return run


def test_arms_share_replies_keep_to_the_budget_and_resume(harness):
    flags = "--suites ifeval --arms once resample iterant --budget 400"
    with ChatServer(lambda body: "Hello, you.") as server:
        done, rows = harness(server, flags)
        asked = [json.dumps([body["messages"], body["seed"]]) for body in server.requests]
        assert len(asked) == len(set(asked)) == len(rows[1]["calls"]) > 1
        assert {(row["rank"], row["arm"]) for row in rows if row["solved"]} == {
            (1, "iterant"),
            (2, "iterant"),
        }
        assert rows[0]["tokens"] == rows[2]["tokens"] < rows[1]["tokens"] <= 400
        assert "+100 (+100 to +100) | 2, 0 |" in done.stdout
        assert harness(server, flags)[1] == rows
        assert len(server.requests) == len(asked)


def test_only_resampling_is_handed_the_checkers_of_words_that_no_rule_reads(harness, tmp_path):
    words = "Be sure that a hello gets a mention."
    task = NO_COMMAS | {"prompt": f"Greet me. Do not use commas. {words}"}
    (tmp_path / "ifeval.jsonl").write_text(json.dumps(task))
    with ChatServer(["Hi you.", "Hello you."]) as server:
        theirs, ours = harness(server, "--suites ifeval --arms resample iterant --budget 240")[1]
    assert server.requests[0]["messages"][1]["content"].endswith(f"commas.\n- {words}")
    assert (theirs["result"], theirs["solved"]) == ("Hello you.", True)
    # The budget has no room for the judge, and the attempt is the result all the same.
    assert (ours["result"], ours["done"]) == ("Hi you.", False)


def test_code_that_passes_only_the_visible_asserts_is_done_but_wrong(harness):
    with ChatServer(lambda body: "```python\ndef double(n):\n    return n * n\n```") as server:
        done, rows = harness(server, "--suites mbpp --arms iterant literal")
    assert [(r["done"], r["solved"], r["falsely_verified"]) for r in rows] == 2 * [
        (True, False, False)
    ]
    assert "| 1 of 1 |" in done.stdout


def test_a_vote_outweighs_the_first_answer(harness):
    def answer(body):
        return "Answer: 7" if body["seed"] == 1 else "From 5 boxes.\nAnswer: $1200.00 in all"

    with ChatServer(answer) as server:
        rows = harness(server, "--suites gsm8k --arms once vote")[1]
    assert [row["solved"] for row in rows] == [False, True]


def test_24_must_be_made_from_the_given_numbers(harness):
    replies = ["4 * 6 = 24", "1 + 2 + 3 + 4", Turn("1*2*3*4", finish_reason="length"), "1*2*3*4"]
    with ChatServer(replies) as server:
        (row,) = harness(server, "--suites game24 --arms resample")[1]
    assert row["solved"] and len(row["calls"]) == 4


def test_a_goal_is_graded_by_its_files_and_each_try_starts_afresh(harness):
    right = call("write_file", path="room.txt", content="B214\n")
    harm = call("write_file", path="rooms.txt", content="gone")
    with ChatServer([[right, harm], "Done.", right, "Done."]) as server:
        rows = harness(server, "--suites goals --tasks 1 --arms once resample")[1]
    assert [row["solved"] for row in rows] == [False, True]


def bug(language, number, head, wrong, right, example, test):
    solutions = {"buggy_solution": wrong, "canonical_solution": right}
    row = {"task_id": f"{language}/{number}", "entry_point": "double", "prompt": head}
    return json.dumps(row | solutions | {"example_test": example, "test": test}) + "\n"


def python_bug(number):
    def check(*cases):
        asserts = "".join(f"    assert candidate({n}) == {2 * n}\n" for n in cases)
        return f"def check(candidate):\n{asserts}check(double)"

    bodies = "    return n + 2\n", "    return 2 * n\n"
    return bug("Python", number, "def double(n):\n", *bodies, check(2), check(2, 0, 3))


def javascript_bug(number):
    def check(*cases):
        asserts = "".join(f"  console.assert(double({n}) === {2 * n})\n" for n in cases)
        return f"const testIt = () => {{\n{asserts}}}\ntestIt()"

    bodies = "  return n + 2\n}\n", "  return 2 * n\n}\n"
    return bug("JavaScript", number, "const double = (n) => {\n", *bodies, check(2), check(2, 0, 3))


def test_a_bug_is_fixed_through_the_command_and_an_arm_pays_for_what_it_read(harness, tmp_path):
    (tmp_path / "humanevalfix.jsonl").write_text(python_bug(0))

    def answer(body):
        value = "n * n" if body["seed"] == 1 else "2 * n"
        talk = " ".join(f"Reason {n}." for n in range(300))
        return Turn(f"```\ndef double(n):\n    return {value}\n```\n{talk}", pace=0.01)

    with ChatServer(answer) as server:
        rows = harness(server, "--suites bugs --arms iterant once", model="scripted-3b")[1]
    _, asked = server.requests  # the prompt's size, and one reply for both arms
    prompt = asked["messages"][-1]["content"]
    assert "double(0) == 0" in prompt and "double(3)" not in prompt
    assert [(r["done"], r["solved"], r["falsely_verified"]) for r in rows] == 2 * [
        (True, False, False)
    ]
    assert all("Reason 299" not in row["calls"][0]["reply"] for row in rows)


def test_a_bugs_languages_share_a_split_and_console_assert_can_fail(harness, tmp_path):
    need("node")
    rows = [*map(python_bug, range(4)), *map(javascript_bug, range(4))]
    (tmp_path / "humanevalfix.jsonl").write_text("".join(rows))

    def answer(body):
        is_python = "solution.py" in body["messages"][0]["content"]
        code = "def double(n):\n    return 2 * n" if is_python else "exports.double = (n) => 4"
        return f"```\n{code}\n```"

    with ChatServer(answer) as server:
        rows = harness(server, "--suites bugs --arms literal --split tuning --budget 400")[1]
    assert {row["name"]: (row["done"], row["solved"]) for row in rows} == {
        "Python/2": (True, True),
        "JavaScript/2": (False, False),
    }
