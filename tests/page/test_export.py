"""What goes into the file that `show --html` writes."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_server import ChatServer, call
from support.command import model_flags, run_iterant

import iterant
from iterant.fronts.page import diffs
from iterant.testing import ScriptedModel, tool_call


def exported(folder, *target):
    ran = run_iterant("show", "last", "--html", *target, cwd=folder)
    assert ran.code == 0, ran.err
    page = (folder / target[0]).read_text() if target else ran.out
    return page, json.loads(re.search(r'id="run">(.*?)</script>', page)[1])


def test_it_holds_no_key_and_no_address_of_the_model(tmp_path, monkeypatch):
    key = "sk-Hq72Lm0Vw9Tb2HsRr47Np5Yc"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    (tmp_path / "app.ini").write_text(f"key={key}\nmode=old\n")
    edit = call("edit_file", path="app.ini", old="=old", new="=new")
    with ChatServer([edit, f"The key is {key}"]) as model:
        run_iterant("ask", f"Use {key}", "--dir", ".", *model_flags(model), cwd=tmp_path)
    page, data = exported(tmp_path, "run.html")
    assert "The key is" in page
    assert "key=" in str(data["comparisons"])
    assert key not in page
    assert model.origin not in page


def test_odd_files_are_named_and_lost_snapshots_are_explained(tmp_path, iterant_home):
    (tmp_path / "gone.txt").write_text("-- a\n@@ b\n")
    (tmp_path / "tool").write_text("")
    agent = (
        r"""rm gone.txt; chmod +x tool; printf '\0' > 'a "b".bin'; """
        r"""printf 'diff --git x\r\ny' > "$(printf 'caf\351')"; echo made"""
    )
    iterant.iterate("Change files", checks=["test -x tool"], agent=agent, dir=tmp_path)
    page, data = exported(tmp_path)
    assert str(tmp_path) not in page
    files = next(iter(data["comparisons"].values()))["files"]
    assert [(f["path"], f["state"], f["binary"], f["added"], f["removed"]) for f in files] == [
        ('a "b".bin', "added", True, 0, 0),
        ("caf\ufffd", "added", False, 2, 0),
        ("gone.txt", "deleted", False, 0, 2),
        ("tool", "mode changed", False, 0, 0),
    ]

    shutil.rmtree(iterant_home / "snapshots")
    _, data = exported(tmp_path)
    assert ["pruned" in each["error"] for each in data["comparisons"].values()] == [True, True]


def test_a_long_diff_is_cut_and_says_so(tmp_path):
    replies = [tool_call("write_file", path="long.txt", content="line\n" * 4000), "Written."]
    iterant.ask("Write a long file", dir=tmp_path, model=ScriptedModel(replies))
    comparison = next(iter(exported(tmp_path)[1]["comparisons"].values()))
    (file,) = comparison["files"]
    assert (comparison["cut"], file["added"], len(file["lines"])) == (True, 4000, 3000)


@pytest.mark.parametrize("target", [".", "file/run.html"])
def test_a_place_that_cannot_be_written_gets_a_sentence(tmp_path, target):
    (tmp_path / "file").touch()
    iterant.ask("Say hello", model=ScriptedModel("Hello"))
    ran = run_iterant("show", "last", "--html", target, cwd=tmp_path)
    assert ran.code == 2
    assert "name another file" in ran.err


TEXTS = st.lists(st.sampled_from([*"ab -+@\\\n\n\ré", "word ", "@@ -1 +1 @@", "--- "])).map("".join)


@given(TEXTS, TEXTS, TEXTS)
def test_both_texts_can_be_read_back_from_their_comparison(shared, old, new):
    old, new = shared + old, shared + new
    lines = diffs.of_texts(old, new)["lines"]
    if old == new:
        assert lines == []
        return
    for text, other in ((old, "+"), (new, "-")):
        assert "\n".join("".join(each["parts"]) for each in lines if each["sign"] != other) == text
