"""The command on a real terminal."""

import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager

from support.chat_server import ChatServer, Turn, call
from support.command import BIN, environment, model_flags


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.seen, self._from = descriptor, process, b"", 0

    def expect(self, text):
        while (at := self.seen.find(text.encode(), self._from)) < 0:
            assert select.select([self.descriptor], [], [], 120)[0], self.seen.decode()
            self.seen += os.read(self.descriptor, 4096)
        self._from = at + len(text)

    def type(self, keys):
        os.write(self.descriptor, keys.encode())


@contextmanager
def terminal(*arguments, cwd, **variables):
    ours, theirs = pty.openpty()
    variables = environment(TERM="xterm", PROMPT_TOOLKIT_NO_CPR="1", **variables)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([BIN / "iterant", *arguments], cwd=cwd, env=variables, **streams)
    try:
        yield Terminal(ours, process)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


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
