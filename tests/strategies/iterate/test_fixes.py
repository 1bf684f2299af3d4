import pytest
from support.chat_server import ChatServer, Turn
from support.command import model_flags, run_iterant

import iterant
from iterant import events
from iterant.testing import ScriptedModel, tool_call


def run(replies, criteria, **options):
    model, seen = ScriptedModel(replies), []
    options = {"max_iterations": 1, "on_event": seen.append} | options
    outcome = iterant.iterate("Write it", criteria, model=model, **options)
    return outcome, "\n".join(event.text for event in seen if isinstance(event, events.Notice))


def defines_area(code):
    scope = {}
    exec(code, scope)
    return round(eval("area(2)", scope)) == 13


@pytest.mark.parametrize(
    ("criteria", "draft", "fixed"),
    [
        (["all lowercase"], "Good Bread", "good bread"),
        (["no commas"], "Warm, fresh, 1,200 loaves", "Warm fresh 1200 loaves"),
        (["no exclamation marks"], "Hot! Really?!", "Hot. Really?"),
        (["wrapped in double quotes"], 'Say "hi" now', "\"Say 'hi' now\""),
        (['ends with "Come again."'], "We bake.", "We bake.\n\nCome again."),
        (['ends with "Come again."'], "We bake. come again!", "We bake. Come again."),
        (['starts with "Dear"'], "Here it is:\nDear Ana", "Dear Ana"),
        (["exactly 2 bullets"], "1. Rye\n2. Oat", "* Rye\n* Oat"),
        (["a title in double angle brackets"], "# Rye\nIt is dark.", "<<Rye>>\nIt is dark."),
        (["2 paragraphs separated by ***"], "We bake. We sell.", "We bake.\n\n***\n\nWe sell."),
        (["exactly 2 bullets"], "We bake. We sell.", "* We bake.\n* We sell."),
        (['starts with "Good day."'], "We bake.\n\nGood day.", "Good day.\n\nWe bake."),
        (["valid JSON"], 'Sure: {"a": 1} Enjoy.', '{"a": 1}'),
        (["no commas"], "We bake, we sell;\nwe rest.", "We bake we sell;\nwe rest."),
        (['starts with "Good day."'], '"Good day."\nWe bake.', "Good day.\n\nWe bake."),
        (['ends with "Come again."'], "Come again. We bake.", "We bake.\n\nCome again."),
        (["exactly 2 paragraphs"], "Dear Ana,\n\nHi.\n\nBye.", "Dear Ana,\nHi.\n\nBye."),
        (
            ["2 parts separated by ***"],
            "Loaves:\n\n- Rye\n- Oat\n\nCome soon.",
            "Loaves:\n\n- Rye\n- Oat\n\n***\n\nCome soon.",
        ),
        (
            ['contains "Day 1" and "Day 2"'],
            "We bake. We sell.",
            "Day 1\nWe bake.\n\nDay 2\nWe sell.",
        ),
        (
            ["2 parts separated by ***"],
            "MENU\n1. Rye\n\nIt is dark.\n\nMENU\n2. Oat\n\nIt is pale, and it keeps for a week.",
            "MENU\n1. Rye\n\nIt is dark.\n\n***\n\n"
            "MENU\n2. Oat\n\nIt is pale, and it keeps for a week.",
        ),
        (
            ["2 parts separated by ***"],
            "# Loaves\n\n## Why rye?\n\nIt is dark.\n\nBuy.",
            "# Loaves\n\n## Why rye?\n\nIt is dark.\n\n***\n\nBuy.",
        ),
        (["2 parts separated by ***"], "rye\n\noat", "rye\n\n***\n\noat"),
        # Each of these would spoil the text, or make up words for the model.
        (["all lowercase"], "Open https://example.org/Menu", None),
        (["all lowercase"], "def Bake():\n    return True", None),
        (["no commas"], "int a = f(1, b);", None),
        (['starts with "Good day."'], '"Good day."', None),
        (['contains "Day 1" and "Day 2"'], "Day 1: We bake. We sell.", None),
        (['contains "Day 1" and "Day 3"'], "We bake. We sell.", None),
        (["exactly 3 paragraphs"], "- Rye\n- Oat\n- Spelt", None),
        (["2 different answers separated by ***"], "Rye.\n***\nOat.\n*****\nSpelt.", None),
        (["2 parts separated by ***"], "## Rye\n\nIt is dark.", None),
        (["no commas"], "It costs 3,5 euros", None),
        (['ends with "bread"'], "We bake cakes", None),
        (["a title in double angle brackets"], "Rye is dark.\nOat is pale.", None),
        (["valid JSON"], 'Either {"a": 1} or {"a": 2}', None),
        (["under 4 words", 'ends with "Come again."'], "We bake daily.", None),
    ],
)
def test_a_rule_mends_the_text_only_where_it_stays_sound(criteria, draft, fixed):
    outcome, notices = run([draft], criteria)
    if fixed:
        assert (outcome.verified, outcome.result, outcome.usage.calls) == (True, fixed, 1)
        assert "without the model" in notices and "without the model" in outcome.log[0]
    else:
        assert (outcome.verified, outcome.result) == (False, draft)


def test_fixes_can_be_switched_off(tmp_path):
    with ChatServer(["Good Bread"]) as server:
        line = "Write it | all lowercase | max:1"
        flags = ["--no-exact-fixes", "--json", *model_flags(server)]
        ran = run_iterant("iterate", line, *flags, cwd=tmp_path)
    assert (ran.code, ran.json["result"]) == (1, "Good Bread")


def test_a_reply_that_was_cut_off_is_never_fixed():
    with ChatServer([Turn("We Bake and", finish_reason="length")]) as server:
        outcome = iterant.iterate(
            'Write it | ends with "Come again." | max:1',
            model="openai:scripted",
            base_url=server.url,
            fix='echo "Come again." >> "$ITERANT_OUTPUT"',
        )
    assert (outcome.status, outcome.result) == ("max_iterations", "We Bake and")


def test_code_gets_the_import_that_the_check_missed():
    code = "def area(r):\n    return math.pi * r * r"
    outcome, _ = run([f"```python\n{code}\n```"], ["valid Python", defines_area])
    assert (outcome.verified, outcome.result) == (True, f"import math\n\n{code}")


def test_an_import_goes_inside_the_fence_that_a_callable_is_given():
    def check(reply):
        return defines_area(reply.strip("`"))

    code = "def area(r):\n    return math.pi * r * r"
    outcome, _ = run([f"```\n{code}\n```"], [check])
    assert (outcome.verified, outcome.result) == (True, f"```\nimport math\n\n{code}\n```")


def test_a_function_is_not_renamed_to_suit_the_check():
    draft = "def disc(r):\n    return 13"
    outcome, _ = run([draft], ["valid Python", defines_area])
    assert (outcome.verified, outcome.result) == (False, draft)


def test_a_fix_command_edits_the_text():
    fix = 'sed -i s/cake/bread/ "$ITERANT_OUTPUT"; exit 1'  # as a linter does over what is left
    outcome, _ = run(["Good cake"], ['contains "bread"'], fix=fix)
    assert (outcome.verified, outcome.result) == (True, "Good bread")
    assert "ran `sed" in outcome.log[0]


def test_a_fix_command_is_not_run_on_a_pass_and_is_dropped_if_it_does_harm():
    spoil = 'echo "Nothing, at all" > "$ITERANT_OUTPUT"'
    assert run(["Good bread"], ["2 words"], fix=spoil)[0].result == "Good bread"
    outcome, notices = run(["Good cake"], ["2 words", 'contains "bread"'], fix=spoil)
    assert outcome.result == "Good cake" and "made the attempt worse" in notices


def test_a_fix_command_that_cannot_run_says_why():
    outcome, notices = run(["Good cake"], ['contains "bread"'], fix="no-such-linter")
    assert outcome.status == "max_iterations" and "exited 127" in notices


@pytest.mark.parametrize(
    ("fix", "left"), [("sed -i s/tabs/spaces/ a.cfg", "new spaces"), (": > a.cfg", "new tabs")]
)
def test_a_fix_command_edits_files_and_is_rolled_back_if_it_does_harm(tmp_path, fix, left):
    (tmp_path / "a.cfg").write_text("old\n")
    replies = [tool_call("write_file", path="a.cfg", content="new tabs\n"), "Done."]
    checks = ["grep -q new a.cfg", "grep -q spaces a.cfg"]
    outcome, _ = run(replies, None, dir=tmp_path, checks=checks, fix=fix)
    assert (tmp_path / "a.cfg").read_text() == f"{left}\n"
    assert outcome.verified == ("spaces" in left)
