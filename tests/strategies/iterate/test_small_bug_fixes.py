"""What a small model is told of a bug in a function, and what becomes of its reply."""

import sys

import pytest
from support.chat_server import ChatServer
from support.toolchains import need

import iterant
from iterant.testing import ScriptedModel

DOCSTRING = '    """Twice the number.\n\nEven at the margin.\n    """\n'
PYTHON = f"import math\n\n\n@memo\ndef double(n):\n{DOCSTRING}    return n + 2\n"
COMMENT = "/* Twice the number.\n\nEven at the margin.\n  */\n"
WRONG = "const double = (n) => {\n  return plus(n, 2)\n}"
RIGHT = WRONG.replace("2", "n")
PLUS = "function plus(a, b) {\n  return a + b\n}"
SCRIPT = f"{PLUS}\n\n{COMMENT}{WRONG}\n\nmodule.exports = {{ double }}\n"
GO = "package calc\n\n// Twice the number.\nfunc double(n int) int {\n\treturn n + 2\n}\n"
RUBY = "# Twice the number.\ndef double(n)\n  n + 2\nend\n"
JAVA = "// Twice the number.\nint double(int a,\n    int n)\n{\n  return n + 2;\n}\n"


def block(code):
    return f"```\n{code}\n```"


def fix(folder, path, text, replies, task="Fix double", check="false"):
    (folder / path).write_text(text)
    model = ScriptedModel(map(block, replies), small=True)
    iterant.iterate(task, dir=folder, model=model, checks=check, max_iterations=len(replies))
    return model.prompts, (folder / path).read_text()


def test_the_failing_call_and_its_values_stand_for_the_tests_output(tmp_path):
    need("node")
    tests = (f"test('n{n}', () => {{\n  assert.equal(double({n}), {2 * n})\n}})" for n in range(9))
    head = "const assert = require('assert'), test = require('node:test')\n"
    head += "const { double } = require('./calc')\n"
    (tmp_path / "calc.test.js").write_text(head + "\n".join(tests))
    prompts, after = fix(tmp_path, "calc.js", SCRIPT, [WRONG, RIGHT], "Mend it", "node --test")
    assert "assert.equal(double(1), 2)\n  got 3, expected 2" in prompts[0]
    assert "assert.equal(double(1), 2)" in prompts[1]
    assert len(prompts[0]) < len(SCRIPT) + 350
    assert after == SCRIPT.replace(WRONG, RIGHT)


@pytest.mark.parametrize(
    ("path", "text", "signature"),
    [
        ("calc.py", PYTHON, "@memo\ndef double(n):\n    ...\n```"),
        ("calc.js", SCRIPT, "const double = (n) => {\n  ...\n}\n"),
        ("calc.go", GO, "func double(n int) int {\n\t...\n}\n"),
        ("calc.rb", RUBY, "def double(n)\n  ...\nend\n"),
        ("calc.java", JAVA, "int double(int a,\n    int n)\n{\n  ...\n}\n"),
    ],
    ids=["python", "javascript", "go", "ruby", "java"],
)
def test_documentation_is_not_there_to_copy_and_nor_is_the_body_next(
    tmp_path, path, text, signature
):
    prompts, after = fix(tmp_path, path, text, [text, text])
    assert all("Twice the number" in prompt.partition("```")[0] for prompt in prompts)
    assert all(prompt.count("Twice the number") == 1 for prompt in prompts)
    assert signature in prompts[1] and "2" not in prompts[1] and after == text


IMPORT = "import { mul } from './mul.js'"


@pytest.mark.parametrize(
    ("path", "text", "reply", "after"),
    [
        (
            "calc.py",
            PYTHON,
            '@memo\ndef double(n):\n    "Fixed."\n    return 2 * n',
            PYTHON.replace("n + 2", "2 * n"),
        ),
        (
            "calc.js",
            SCRIPT,
            f"// Fixed.\n{RIGHT}\n\nconsole.log(double(2))",
            SCRIPT.replace(WRONG, RIGHT),
        ),
        ("calc.js", SCRIPT, PLUS.replace("+", "*"), SCRIPT.replace("+", "*")),
        ("calc.js", SCRIPT, f"{IMPORT}\n\n{WRONG}", f"{IMPORT}\n\n{SCRIPT}"),
        ("calc.js", SCRIPT, *2 * [SCRIPT.replace("{ double }", "{ double, plus }")]),
    ],
    ids=["docstring", "comment and exports", "its helper", "import", "whole file"],
)
def test_a_reply_changes_the_code_and_loses_nothing(tmp_path, path, text, reply, after):
    assert fix(tmp_path, path, text, [reply])[1] == after


def test_each_function_that_fails_gets_its_turn_with_its_own_cases(tmp_path):
    wrong = {"double": "def double(n):\n    return n\n", "half": "def half(n):\n    return n\n"}
    tests = "def test_a():\n    assert double(1) == 2\ndef test_b():\n    assert half(8) == 4\n"
    (tmp_path / "test_calc.py").write_text(f"from calc import double, half\n{tests}")
    replies = [wrong["double"], "def half(n):\n    return n / 2"]
    check = f"{sys.executable} -m pytest -q"
    prompts, after = fix(tmp_path, "calc.py", "\n\n".join(wrong.values()), replies, check=check)
    assert "function double" in prompts[0] and "half(8)" not in prompts[0]
    assert "function half" in prompts[1] and "half(8) == 4" in prompts[1]
    assert "double(1)" not in prompts[1] and "n / 2" in after


def test_a_fresh_draft_is_told_of_the_case_that_the_last_attempt_broke(tmp_path):
    tests = "def test_a():\n    assert double(1) == 2\ndef test_b():\n    assert double(2) == 4\n"
    (tmp_path / "test_calc.py").write_text(f"from calc import double\n{tests}")
    start, *replies = (f"def double(n):\n    return {each}\n" for each in ("4", "2", "2 * n"))
    prompts, _ = fix(tmp_path, "calc.py", start, replies, check=f"{sys.executable} -m pytest -q")
    assert "It must pass:\nassert double(1) == 2\nassert double(2) == 4\n" in prompts[1]


def test_a_task_about_the_comment_may_change_it(tmp_path):
    reply = f"// Doubles it.\n{WRONG}"
    prompts, after = fix(tmp_path, "calc.js", SCRIPT, [reply], "Shorten the comment of double")
    assert COMMENT in prompts[0] and after == SCRIPT.replace(COMMENT, "// Doubles it.\n")


FIXED = block("def double(n):\n    return 2 * n")


@pytest.mark.parametrize(
    "replies",
    [
        [f"{FIXED}\n\n" + " ".join(f"Reason {n}." for n in range(3000))],
        ["```\ndef double(n):\n" + "    n += 0\n" * 3000, FIXED],
        ["```\ndef double(n):\n" + "".join(f"    n += {n}\n" for n in range(3000)), FIXED],
    ],
    ids=["explains", "loops", "runs on"],
)
def test_no_reply_takes_the_whole_budget(tmp_path, replies):
    (tmp_path / "calc.py").write_text("def double(n):\n    return n\n")
    check = f"{sys.executable} -c 'import calc; assert calc.double(2) == 4'"
    with ChatServer(list(replies)) as server:
        options = {"model": "openai:tiny-3b", "base_url": server.url, "token_budget": 3000}
        outcome = iterant.iterate("Fix double", dir=tmp_path, checks=check, **options)
    assert (outcome.verified, outcome.iterations) == (True, len(replies))
    assert outcome.usage.output_tokens < 1000
