"""The results file, and the arguments of a batch."""

import csv
import json

import pytest
from pydantic import BaseModel
from support.batches import loaf_of, read_results, run_batch, write_tasks

import iterant
from iterant.testing import ScriptedModel


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_result_is_the_json_of_its_run_and_its_id(tmp_path):
    outcome, _ = run_batch(write_tasks(tmp_path / "t.jsonl", 1), tmp_path / "new" / "out.jsonl")
    (row,) = read_results(outcome.out)
    alone = iterant.iterate(
        "Describe loaf 0.", ['contains "bread"'], model=ScriptedModel(["Good bread"])
    )
    assert row == alone.to_dict() | {"id": 0, "run": row["run"], "fingerprint": row["fingerprint"]}


def test_the_outcome_counts_the_criteria_that_fail_most(tmp_path):
    replies = ["bread", "rye", "rye, dark", "spelt"]
    outcome, _ = run_batch(
        write_tasks(tmp_path / "t.jsonl", 4),
        tmp_path / "out.jsonl",
        lambda prompt: replies[loaf_of(prompt)],
        criteria=["no commas", lambda text: bool(text)],
        exact_fixes=False,
        max_iterations=1,
    )
    assert list(outcome.failed_criteria.items()) == [('contains "bread"', 3), ("no commas", 1)]
    assert (outcome.ok, outcome.total, outcome.verified, outcome.usage.calls) == (False, 4, 1, 4)


def test_a_table_has_no_cell_that_a_spreadsheet_would_run(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", 'a;=1\n"b" é']
    tasks = [{"id": f"={n}", "task": f"Describe loaf {n}."} for n in range(len(texts))]
    out = tmp_path / "out.csv"
    outcome, _ = run_batch(tasks, out, lambda prompt: texts[loaf_of(prompt)], strategy="ask")
    rows = read_table(out)
    assert [row["result"] for row in rows] == [*(f"'{text}" for text in texts[:-1]), texts[-1]]
    assert rows[0]["id"] == "'=0"
    assert [row["result"] for row in outcome.rows()] == texts
    out.write_text("as a spreadsheet saved it")
    assert run_batch(tasks, out, strategy="ask")[1] == [] and read_table(out) == rows


class Loaf(BaseModel):
    name: str
    change: int


@pytest.mark.parametrize("kind", ["class", "dict", "file"])
def test_the_fields_of_a_schema_become_columns(tmp_path, kind):
    (tmp_path / "loaf.json").write_text(json.dumps(Loaf.model_json_schema()))
    schema = {"class": Loaf, "dict": Loaf.model_json_schema(), "file": tmp_path / "loaf.json"}[kind]
    arguments = (["Extract the loaf"], tmp_path / "out.csv")
    run_batch(*arguments, OSError("down"), schema=schema)
    outcome, _ = run_batch(*arguments, {"name": "=rye", "change": -3}, schema=schema)
    (result,) = outcome.rows()
    assert result["data"] == {"name": "=rye", "change": -3} and len(result["criteria"]) == 1
    (row,) = read_table(outcome.out)
    assert (row["data.name"], row["data.change"]) == ("'=rye", "-3")


@pytest.mark.parametrize("name", ["notes.jsonl", "notes.csv", "tasks.jsonl"])
def test_a_file_that_holds_something_else_is_left_alone(tmp_path, name):
    tasks, out = write_tasks(tmp_path / "tasks.jsonl", 2), write_tasks(tmp_path / name, 2)
    before = out.read_text()
    with pytest.raises(iterant.UsageError, match="give another --out"):
        run_batch(tasks, out)
    assert out.read_text() == before


class Frame(list):
    columns = ("task",)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"jobs": 0}, "--jobs must be a whole number from 1 to 1000"),
        ({"total_tokens": -1}, "--total-tokens must be"),
        ({"total_cost": float("nan")}, "--total-cost must be"),
        ({"strategy": "guess"}, "There is no strategy 'guess'"),
        ({"template": "No column"}, "names no column"),
        ({"template": "{name}"}, "It has no 'name'"),
        ({"max_paths": 2}, "No task here has a strategy that takes max_paths"),
        ({"temprature": 1}, "did you mean temperature"),
        ({"temperature": 9}, "temperature"),
        ({"model": "opnai:x"}, "did you mean openai:x"),
        ({"criteria": "passes: true"}, "allow_commands"),
        ({"tasks": "missing.csv"}, "There is no file missing.csv"),
        ({"tasks": {"task": "a"}}, "a path or a list of dicts"),
        ({"tasks": Frame(["task"])}, "data frame"),
        ({"out": "."}, "is not a file"),
        ({"out": "out.xlsx"}, "not written as a workbook"),
    ],
)
def test_misuse_is_refused_before_any_call(tmp_path, monkeypatch, given, cause):
    monkeypatch.chdir(tmp_path)
    model = ScriptedModel([])
    usual = {"tasks": ["a"], "out": "out.jsonl", "criteria": "no commas", "model": model}
    with pytest.raises(iterant.UsageError, match=cause):
        iterant.batch(**usual | given)
    assert model.prompts == [] and list(tmp_path.iterdir()) == []


def test_an_option_that_only_a_bad_row_would_take_does_not_stop_the_rest(tmp_path):
    tasks = [{"task": "a", "strategy": "explore", "max": "n/a"}, {"task": "b", "strategy": "ask"}]
    outcome = iterant.batch(tasks, tmp_path / "out.jsonl", max_paths=2, model=ScriptedModel(["Hi"]))
    assert [row["status"] for row in outcome.rows()] == ["error", "done"]
