"""`iterant explore`, as it is typed."""

import pytest
from support.chat_server import ChatServer
from support.command import model_flags, run_iterant
from support.scenarios import explore_checked
from support.terminal import terminal

import iterant


def test_the_terminal_shows_the_tree(tmp_path):
    def reply(body):
        return explore_checked.reply(body["messages"][-1]["content"]).replace("low", "low\x1b[2J")

    with ChatServer(reply) as server:
        check = ("--check", 'grep -qx 7 "$ITERANT_OUTPUT"')
        ran = run_iterant("explore", "Which number?", *check, *model_flags(server), cwd=tmp_path)
    assert ran.code == 0 and ran.out.startswith("7\n") and "verified by executed" in ran.out
    lines = ran.err.splitlines()
    for line in [
        "  ● 2 count",
        "  = 2 0.00, by the checks: 2",
        "  ✗ 3 dropped: the same answer as path 2",
        "    └─ 2.1 count again",
        "    = 2.1 1.00, by the checks: 7",
    ]:
        assert line in lines
    assert "↻ 2 to revise: Too low" in ran.err and "\x1b" not in ran.err


def test_a_long_path_wraps_under_itself(tmp_path):
    path = "1. Count the numbers one at a time until the right one comes"
    with ChatServer(lambda _: path) as server:
        arguments = ("explore", "Which number?", "--max", "1", *model_flags(server))
        with terminal(*arguments, cwd=tmp_path, COLUMNS="40") as screen:
            screen.expect(
                "  ● 2 Count the numbers one at a time\r\n      until the right one comes"
            )


@pytest.mark.parametrize("option", [{"max_paths": 0}, {"max_paths": 33}, {"keep_threshold": 70}])
def test_a_setting_out_of_range_is_refused(option):
    with pytest.raises(iterant.UsageError, match=next(iter(option))):
        iterant.explore("Which?", model=iterant.testing.ScriptedModel([]), **option)
