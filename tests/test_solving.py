"""The harness in benchmarks/solving, run as its command against a scripted server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.chat_server import ChatServer, Turn, call

ROOT = Path(__file__).parent.parent
NO_COMMAS = {
    "prompt": "Greet me.",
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

    def run(server, flags):
        command = [sys.executable, "-m", "benchmarks.solving", *flags.split()]
        command += ["--data", tmp_path, "--out", tmp_path / "out"]
        command += ["--model", "openai:scripted", "--base-url", server.url]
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
