"""A file too long to paste into a prompt, or to ask for whole."""

import re
import sys

import pytest
from support.toolchains import need

import iterant
from iterant.models.base import Traits
from iterant.testing import ScriptedModel, tool_call

FILLER = "".join(f"def helper_{n}(value):\n    return value + {n}\n\n\n" for n in range(1100))
BIG = f"{FILLER}def double(n):\n    return n\n\n\n{FILLER.replace('helper', 'other')}"
SEARCH = tool_call("search_files", pattern="def double", context=2)


def fix_big(folder, replies):
    (folder / "calc.py").write_text(BIG)
    (folder / "test_calc.py").write_text(
        "from calc import double\n\ndef test_it():\n    assert double(2) == 4\n"
    )
    model, check = ScriptedModel(replies), f"{sys.executable} -m pytest -q"
    model.traits = Traits(context=200_000)  # the whole file would fit
    assert iterant.iterate("Fix double in calc.py", dir=folder, model=model, checks=check).verified
    return model


def test_a_bug_in_a_huge_file_costs_few_characters_even_after_an_idle_attempt(tmp_path):
    read = tool_call("read_file", path="calc.py", start_line=4400, end_line=4405)
    edit = tool_call("edit_file", path="calc.py", old="4402\t    return n", new="    return 2 * n")
    model = fix_big(tmp_path, ["It looks right.", SEARCH, read, edit, "Done."])
    assert len(BIG) > 100_000 and max(map(len, model.prompts)) < 4000
    assert "calc.py:4401: def double(n):" in model.prompts[2]


@pytest.mark.parametrize(
    ("reply", "after"),
    [("```\nright\n```", "right\n"), ("I would run:\n```\nsed -i s/a/b/ it\n```", "wrong\n")],
)
def test_a_model_that_uses_tools_is_not_shown_the_file_after_an_idle_attempt(
    tmp_path, reply, after
):
    (tmp_path / "value.cfg").write_text("wrong\n")
    first = ScriptedModel([tool_call("list_files"), "Nothing to change."])
    options = {"dir": tmp_path, "checks": "grep -qx right value.cfg", "max_iterations": 1}
    stopped = iterant.iterate("Correct value.cfg", model=first, **options)
    iterant.resume(stopped.run, model=(second := ScriptedModel([reply])), max_iterations=2)
    assert "\nwrong\n" not in second.prompts[0] and "code block" not in second.prompts[0]
    assert (tmp_path / "value.cfg").read_text() == after


def padding(margin, head):
    lines = (f"/** Step {n}. */\n{head}step{n}(x) {{\n  return x + {n};\n}}\n\n" for n in range(55))
    return re.sub(r"(?m)^(?=.)", margin, "".join(lines))


WRONG = "total(items) {\n  return items.length * RATE + 1;\n}"
RIGHT = WRONG.replace(" + 1", "")
FUNCTIONS = (
    f"const RATE = 2;\n\n{padding('', 'function ')}// The price.\nfunction {WRONG}\n\n"
    f"{padding('', 'function ').replace('step', 'stage')}module.exports = {{ total }};\n"
)
CLASS = (
    f"const RATE = 2;\n\nclass Cart {{\n{padding('  ', '')}  "
    + WRONG.replace("\n", "\n  ")
    + "\n}\n\nmodule.exports = new Cart();\n"
)
JS_TEST = """require("node:test")("total", () => {
  require("node:assert").strictEqual(require("./cart").total([1, 2]), 4);
});
"""


def fix_small(folder, source, replies, path="cart.js", task="Make the test pass", **options):
    (folder / path).write_text(source)
    (folder / "cart.test.js").write_text(JS_TEST)
    model = ScriptedModel([f"Here:\n```\n{reply}\n```" for reply in replies], small=True)
    options = {"checks": "node --test", "max_iterations": len(replies)} | options
    outcome = iterant.iterate(task, dir=folder, model=model, **options)
    return outcome, model, (folder / path).read_text()


def test_a_small_model_mends_a_long_javascript_file_with_a_short_reply(tmp_path):
    need("node")
    reply = f"function step1() {{}}\n\nfunction {RIGHT}\n\nconsole.log(total([1]));"
    outcome, model, after = fix_small(tmp_path, FUNCTIONS, [reply])
    assert len(FUNCTIONS) > 5900 and outcome.verified
    assert after == FUNCTIONS.replace(WRONG, RIGHT)
    assert WRONG in model.prompts[0] and "step" not in model.prompts[0]


INDENTED = RIGHT.replace("\n", "\n  ")
MENDED_CLASS = CLASS.replace("RATE + 1", "RATE")
ADDED = "function tax(n) {\n  return n;\n}"


@pytest.mark.parametrize(
    ("source", "reply", "after"),
    [
        (CLASS, RIGHT, MENDED_CLASS),
        (CLASS, f"class Cart {{\n  {INDENTED}\n}}", MENDED_CLASS),
        (CLASS, MENDED_CLASS, MENDED_CLASS),
        (FUNCTIONS, ADDED, FUNCTIONS.replace(WRONG, f"{WRONG}\n\n{ADDED}")),
        (FUNCTIONS, "npm install", FUNCTIONS),
    ],
    ids=["method", "method in its class", "whole file", "new function", "something else"],
)
def test_a_small_models_reply_is_put_where_it_belongs(tmp_path, source, reply, after):
    check = "! grep -q 'RATE + 1' cart.js"
    assert fix_small(tmp_path, source, [reply], task="Fix Cart.total", checks=check)[2] == after


def test_a_small_model_is_next_shown_what_the_suspect_uses(tmp_path):
    replies = [*2 * [f"function {WRONG}"], "const RATE = 3;"]
    check = "grep -q '= 3;' cart.js"
    outcome, model, after = fix_small(tmp_path, FUNCTIONS, replies, task="Fix total", checks=check)
    assert outcome.verified and "```js\nconst RATE = 2;\n```" in model.prompts[2]
    assert after == FUNCTIONS.replace("RATE = 2", "RATE = 3")


def test_a_small_model_mends_one_paragraph_of_a_long_text(tmp_path):
    text = "".join(f"Paragraph {n} is here\nand goes on for a while.\n\n" for n in range(90))
    source, check = f"{text}We recieve mail\non Mondays.\n\n{text}", "! grep recieve notes.md"
    replies, task = ["We receive mail\non Mondays."], "Fix the typo in notes.md"
    outcome, _, after = fix_small(tmp_path, source, replies, "notes.md", task, checks=check)
    assert outcome.verified and after == source.replace("recieve", "receive")
