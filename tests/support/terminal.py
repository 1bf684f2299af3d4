"""Running the `iterant` command on a real terminal."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

from support.command import BIN, environment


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
