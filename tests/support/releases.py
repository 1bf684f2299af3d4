"""Reading what a release left behind, through iterant's public surface only."""

import functools
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

from filelock import FileLock
from support import services
from support.a2a_caller import Caller
from support.command import start_iterant

ARCHIVES = Path(__file__).parents[1] / "store" / "releases"
# A run knows its workspace by path, so an archive is made and unpacked at the same one.
PLACE = Path("/tmp/iterant-release")


@contextmanager
def empty_place():
    with FileLock(PLACE.with_suffix(".lock")):
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir()
        try:
            with mock.patch.dict(os.environ, ITERANT_HOME=str(PLACE / "home")):
                yield
        finally:
            shutil.rmtree(PLACE)


@functools.cache
def console_script():
    (script,) = entry_points(group="console_scripts", name="iterant")
    return script.load()


def run_here(*arguments):
    """The command's exit code and output, without the second that a new process takes to start."""
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with mock.patch.object(sys, "argv", ["iterant", *map(str, arguments)]), redirect_stdout(out):
        try:
            code = console_script()()
        except SystemExit as stop:
            code = stop.code
    return code or 0, out.buffer.getvalue().decode()


def printed(*arguments, code=0):
    ended, text = run_here(*arguments)
    assert ended == code, (arguments, text)
    return text


def document(*arguments, code=0):
    return json.loads(printed(*arguments, "--json", code=code))


def trimmed(now, released):
    """`now` without the keys that were added since, at any depth."""
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: trimmed(now[key], released[key]) for key in released if key in now}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return [trimmed(*pair) for pair in zip(now, released, strict=True)]
    return now


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def read_files(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def attempts_in(work):
    """The numbers of the attempts that the archives' agent has begun in this workspace."""
    return [int(number) for number in work.with_suffix(".attempts").read_text().split()]


@contextmanager
def serving(*arguments, cwd, **variables):
    """A caller of a real server, which is killed at the end."""
    with start_iterant(*arguments, "--port", 0, "--json", cwd=cwd, **variables) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith(b'{"url"'), process.stderr.read().decode()
            caller = Caller(json.loads(line)["url"])
            with caller.http:
                yield caller
        finally:
            process.kill()


def postgres_client(name, *arguments):
    # Beside the server, since Debian's on the path is a link to a wrapper.
    program = services._program("initdb", "PostgreSQL").with_name(name)
    ran = subprocess.run([program, *arguments], capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    return ran.stdout.decode()
