"""Running the real `iterant` command, as a user would."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def environment(**variables):
    """With this environment's programs, such as pytest, first on the path."""
    return {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **variables}


def start_iterant(*arguments, cwd, **variables):
    return subprocess.Popen(
        [BIN / "iterant", *map(str, arguments)],
        cwd=cwd,
        env=environment(**variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def finish(process, stdin=b""):
    try:
        out, err = process.communicate(stdin, timeout=300)
    finally:
        process.kill()
    assert b"Traceback (most recent" not in err, err.decode()
    return Ran(process.returncode, out.decode(), err.decode())


def run_iterant(*arguments, cwd, stdin=b"", **variables):
    return finish(start_iterant(*arguments, cwd=cwd, **variables), stdin)


def model_flags(server):
    return ["--model", "openai:scripted", "--base-url", server.url]


def wait_until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.02)
    return found
