"""`iterant batch` and `iterant prune`, as a user runs them."""

import re
import time
from contextlib import closing
from pathlib import Path

from support.batches import loaf_of, read_results, run_batch, write_tasks
from support.chat_server import ChatServer, Turn
from support.command import model_flags, run_iterant
from support.terminal import terminal

import iterant
from iterant.store.opening import open_store
from iterant.testing import ScriptedModel, tool_call

CONFIG = """
model: openai:scripted
base_url: {url}
api_key: a-key-from-the-file
criteria: [no commas]
"""


def test_a_template_over_a_piped_sheet_with_the_closing_table(tmp_path):
    sheet = "id;n\né\x1b[2J;0\nb;1\nc;2\nd;\n".encode("cp1252")
    flags = ["--template", "Describe loaf {n}.", "--criterion", 'contains "bread"', "--max", 1]
    with ChatServer(lambda body: "bread" if loaf_of(body) else "Stale") as server:
        command = ["batch", "-", "--out", "out.csv", *flags, *model_flags(server)]
        ran = run_iterant(*command, cwd=tmp_path, stdin=sheet, LC_ALL="C", PYTHONUTF8="0")
    assert ran.code == 1
    assert "Done: 2 of 4, 2 verified" in ran.out
    assert re.search(r'Criteria that fail most:\n +1 +25.0% +contains "bread"\n', ran.out)
    assert "line 5: It has nothing under n" in ran.err and "4/4 50% pass" in ran.err
    assert "\x1b" not in ran.out + ran.err
    assert "é" in (tmp_path / "out.csv").read_text(encoding="utf-8")


def test_the_bar_shows_the_pass_rate_tokens_cost_and_time_left(tmp_path):
    write_tasks(tmp_path / "tasks.jsonl", 3)
    script = [Turn("bread", usage=(900, 100)), Turn("Stale", usage=(900, 100)), Turn(hang=True)]
    with ChatServer(script) as server:
        flags = ["--model", "openai:gpt-4o", "--base-url", server.url, "--max", "1", "-j", "1"]
        with terminal("batch", "tasks.jsonl", "-o", "out.jsonl", *flags, cwd=tmp_path) as screen:
            for text in ("2/3  1 running", "50% pass, 2,000 tokens, $0.00", " left"):
                screen.expect(text)


def test_the_config_gives_the_model_and_the_criteria(tmp_path):
    (tmp_path / "tasks.csv").write_text("task\nDescribe a loaf\n")
    with ChatServer(lambda body: "bread", key="a-key-from-the-file") as server:
        (tmp_path / "iterant.yml").write_text(CONFIG.format(url=server.url))
        ran = run_iterant("batch", "tasks.csv", "-o", "out.jsonl", "--json", cwd=tmp_path)
    assert (ran.code, ran.json["ok"], ran.json["verified"]) == (0, True, 1)


def test_an_unverified_batch_is_not_ok_where_that_is_required(tmp_path):
    outcome, _ = run_batch(["Hello"], tmp_path / "o.jsonl", strategy="ask", require_verified=True)
    assert (outcome.statuses, outcome.ok) == ({"done": 1}, False)
    assert "not verified" in outcome.reason


def test_tasks_that_write_files_get_a_copy_of_the_folder_each(tmp_path):
    (tmp_path / "recipe.txt").write_text("flour\n")
    (tmp_path / ".env").write_text("API_KEY=not-for-the-work\n")
    write_tasks(tmp_path / "tasks.jsonl", 2, criteria="")
    agent = "grep -o 'loaf [0-9]' | head -n 1 >> recipe.txt"
    flags = ["--agent", agent, "--check", "grep loaf recipe.txt"]
    ran = run_iterant("batch", "tasks.jsonl", "--out", "out.jsonl", *flags, cwd=tmp_path)
    assert ran.code == 0, ran.err
    for number, row in enumerate(read_results(tmp_path / "out.jsonl")):
        files = {path.name: path.read_text() for path in Path(row["workspace"]).iterdir()}
        assert files == {"recipe.txt": f"flour\nloaf {number}\n"}
    assert number == 1 and (tmp_path / "recipe.txt").read_text() == "flour\n"


def write_a_note(prompt):
    return (
        "Done" if "note.txt" in prompt else tool_call("write_file", path="note.txt", content="hi")
    )


def test_a_rows_command_runs_only_if_allowed_and_its_words_grant_no_files(tmp_path):
    tasks = [
        {"task": "Edit the files in this folder", "strategy": "ask"},
        {"task": "Write a note", "criteria": "passes: grep -r hi ."},
    ]
    about_files, command = run_batch(tasks, tmp_path / "out.jsonl")[0].rows()
    assert "workspace" not in about_files and "--allow-commands" in command["reason"]
    outcome, _ = run_batch(tasks, tmp_path / "out.jsonl", write_a_note, allow_commands=True)
    _, command = outcome.rows()
    assert outcome.ok and Path(command["workspace"], "note.txt").read_text() == "hi"


def test_prune_removes_old_runs_and_what_was_kept_for_them(tmp_path, iterant_home, monkeypatch):
    mine, out, now = tmp_path / "mine", tmp_path / "out.jsonl", time.time
    mine.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() - 40 * 86400)
        batch = (["Write a note"], out, write_a_note)
        (old,) = run_batch(*batch, strategy="ask", dir=mine)[0].rows()
        iterant.ask("Write a note", model=ScriptedModel(write_a_note), dir=mine)
        with closing(open_store()) as store:
            lease = store.create("waits", "", {"strategy": "ask", "caller": "", "dir": None})
            store.release(lease, "needs_input", {}, ())
    recent = iterant.ask("Hello", model=ScriptedModel(["Hello"]))

    assert run_iterant("prune", "--older-than", "7", cwd=tmp_path).code == 2
    assert run_iterant("prune", "--dry-run", "--json", cwd=tmp_path).json["found"] == 2
    assert Path(old["workspace"]).is_dir() and list(iterant_home.glob("snapshots/*.git"))
    assert run_iterant("prune", cwd=tmp_path).out == "Removed 2 runs older than 30d.\n"

    with closing(open_store()) as store:
        assert [record.id for record in store.newest()] == [recent.run, "waits"]
    assert not Path(old["workspace"]).exists() and not list(iterant_home.glob("snapshots/*.git"))
    assert (mine / "note.txt").read_text() == "hi"
    outcome, prompts = run_batch(*batch, strategy="ask", dir=mine)
    assert outcome.ok and prompts == []
