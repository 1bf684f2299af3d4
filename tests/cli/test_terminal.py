"""The command on a real terminal."""

import re

from support.chat_server import ChatServer, Turn, call
from support.command import model_flags
from support.terminal import terminal


def test_text_streams_as_it_comes_and_no_color_is_honoured(tmp_path):
    script = [Turn("First [red]words, then more", stall_after=3)]
    with (
        ChatServer(script) as server,
        terminal(
            "iterate", "a | 1 word", *model_flags(server), cwd=tmp_path, NO_COLOR="1"
        ) as screen,
    ):
        screen.expect("First [red]words")
    assert not re.search(rb"\x1b\[[0-9;]*3[0-8][;m]", screen.seen)


def test_inferred_criteria_can_be_edited(tmp_path):
    script = [{"criteria": ["under 9 words", "no commas", "no digits"]}, "Bread 4 you"]
    with (
        ChatServer(script) as server,
        terminal("iterate", "Tagline", *model_flags(server), cwd=tmp_path) as screen,
    ):
        screen.expect("Use these criteria?")
        screen.type("e\r")
        for shown, keys in [("under 9 words", "\r"), ("no commas", "\r"), ("no digits", "\x15\r")]:
            screen.expect(shown)
            screen.type(keys)
        screen.type("\r")
        screen.expect("2/2 criteria passed")
        assert screen.process.wait(120) == 0


def test_without_a_sandbox_a_terminal_asks_before_each_command(tmp_path):
    script = [call("shell", command="touch no"), call("shell", command="touch yes"), "All done"]
    with ChatServer(script) as server:
        arguments = ["ask", "Go", "--dir", ".", *model_flags(server)]
        with terminal(*arguments, cwd=tmp_path, ITERANT_SANDBOX="none") as screen:
            for name in ("no", "yes"):
                screen.expect(f"$ touch {name}")
                screen.expect("Run this command?")
                screen.type(name[0])
            screen.expect("All done")
    assert [path.name for path in tmp_path.iterdir()] == ["yes"]
