import asyncio
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iterant.errors import MachineError, UsageError
from iterant.sandbox import Access, Shell, run_agent, sandbox_kind
from iterant.sandbox.process import Capture

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture
def nap():
    """An argument for `sleep` that no other process on the machine has."""
    return f"60.{uuid.uuid4().int % 10**12}"


def sleepers(nap):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", nap]]


def detach(nap):
    return f"sleep {nap} & setsid sleep {nap} & (setsid env -i nohup sleep {nap} &) ; "


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.02)


async def test_reports_output_and_exit_code(open_shell, mode, root):
    shell = open_shell(mode)
    done = await shell.run(
        "pwd; echo err >/dev/stderr; cat /dev/stdin; exit 3", timeout=20, stdin="é"
    )
    assert (done.exit_code, done.output, done.blocked) == (3, f"{root}\nerr\né", None)
    assert (await shell.run("kill -9 $$", timeout=20)).exit_code == 137


async def test_background_children_neither_hang_nor_survive(open_shell, mode, nap):
    done = await open_shell(mode).run(detach(nap) + "sleep 0.1; echo hi", timeout=20)
    assert (done.exit_code, done.output, sleepers(nap)) == (0, "hi\n", [])


async def test_timeout_keeps_output_and_ends_everything(open_shell, mode, nap):
    command = f"trap '' TERM; {detach(nap)} echo so far; wait"
    done = await open_shell(mode).run(command, timeout=1.5)
    assert (done.exit_code, done.timed_out, done.output) == (None, True, "so far\n")
    assert not sleepers(nap)


async def test_cancelling_ends_everything(open_shell, mode, nap):
    task = asyncio.create_task(open_shell(mode).run(detach(nap) + "wait", timeout=30))
    await until(lambda: len(sleepers(nap)) == 3)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleepers(nap)


async def test_killing_iterant_ends_everything(open_shell, mode, nap, root):
    open_shell(mode)
    program = f"""
import asyncio, pathlib
from iterant.sandbox import Access, Shell
shell = Shell(pathlib.Path(), Access(sandbox={mode != "none"}))
asyncio.run(shell.run({detach(nap) + "wait"!r}, timeout=30))
"""
    env = os.environ | {"TMPDIR": str(root.parent)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=root, env=env) as host:
        await until(lambda: len(sleepers(nap)) == 3)
        host.kill()
    await until(lambda: not sleepers(nap))


async def test_a_command_that_kills_its_parent_leaves_nothing(open_shell, mode, nap):
    await open_shell(mode).run(f"sleep {nap} & sleep 0.1; kill -9 $PPID", timeout=20)
    await until(lambda: not sleepers(nap))


async def test_prompts_do_not_wait(open_shell, mode, monkeypatch):
    monkeypatch.setenv("EDITOR", "sleep 60;")
    command = """cat; read x </dev/tty; cd $TMPDIR; git init -q; touch a; git add a
        git -c user.name=a -c user.email=a@b commit"""
    done = await open_shell(mode).run(command, timeout=20)
    assert done.exit_code == 1
    assert "-m" in done.output


async def test_output_is_bounded_and_any_bytes_are_taken(open_shell):
    shell = open_shell("none")
    done = await shell.run("seq 1 2000000", timeout=60, limit=500)
    assert len(done.output) <= 500
    assert done.output.startswith("1\n2\n")
    assert done.output.endswith("\n2000000\n")
    assert "characters cut" in done.output
    assert (await shell.run(r"printf 'a\0\377b\303'", timeout=20)).output == "a��b�"
    assert (await shell.run("yes", timeout=0.3)).timed_out
    assert (await shell.run("yes | head -1", timeout=20)).output == "y\n"


async def test_odd_commands_and_unread_input(open_shell):
    shell = open_shell("none")
    long = await shell.run(f"echo {'x' * 300_000} | wc -c", timeout=20, stdin="y" * 10**6)
    assert long.output.strip() == "300001"
    assert "NUL" in (await shell.run("echo \0", timeout=20)).output
    assert (await shell.run("echo \ud800", timeout=20)).output == "?\n"


@given(st.lists(st.sampled_from([KEY, "sk-", "é", "\n", "s"]), max_size=12), st.integers(1, 40))
def test_a_key_is_masked_however_the_stream_is_split(parts, size):
    text, streamed = "".join(parts), []
    capture = Capture(1000, [KEY], streamed.append)
    for at in range(0, len(text.encode()), size):
        capture.feed(text.encode()[at : at + size])
    capture.close()
    assert capture.text() == "".join(streamed) == text.replace(KEY, "[redacted]")


async def test_keys_are_withheld_unless_named_and_always_masked(open_shell, mode, monkeypatch):
    variables = {"MY_TOKEN": KEY, "DB": "postgres://u:hunter2hunter2@h/d", "ODD": "given-1234"}
    for name, value in {**variables, "PLAIN": "plain"}.items():
        monkeypatch.setenv(name, value)
    command = 'echo "$PLAIN,$MY_TOKEN,$DB,$ODD"; : ${MY_TOKEN?}'
    done = await open_shell(mode, secrets=["given-1234"]).run(command, timeout=20)
    assert done.output.startswith("plain,,,\n")
    assert "--env MY_TOKEN" in done.blocked
    done = await open_shell(mode, env=("MY_TOKEN",)).run(command, timeout=20)
    assert (done.exit_code, done.output) == (0, "plain,[redacted],,given-1234\n")


async def test_files_go_in_and_reports_come_out(open_shell, mode):
    done = await open_shell(mode).run(
        'cp "$TEXT" "$REPORT"; cd $TMPDIR; mkfifo fifo; ln -s "$TEXT" link; ln -s .. up; pwd',
        timeout=20,
        files={"TEXT": "a\r\nb"},
        env={"REPORT": "{scratch}/r.xml"},
        collect={"r": "r.xml", "f": "fifo", "l": "link", "u": "up/TEXT.txt", "n": "no", "d": "."},
    )
    assert done.collected == {"r": "a\r\nb"}
    assert not Path(done.output.strip()).exists()


async def test_commands_run_side_by_side(open_shell, mode):
    shell = open_shell(mode)
    first, second = await asyncio.gather(
        shell.run("until [ -e go ]; do sleep 0.02; done; echo 1", timeout=20),
        shell.run("touch go; echo 2", timeout=20),
    )
    assert (first.output, second.output) == ("1\n", "2\n")


async def test_private_folders_are_removed_even_after_a_crash(open_shell, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    live = open_shell("none")
    (tmp_path / "iterant-sh-crashed").mkdir()
    for folder in tmp_path.glob("iterant-sh-*"):
        os.utime(folder, (0, time.time() - 3600))
    open_shell("none").close()
    assert len(list(tmp_path.glob("iterant-sh-*"))) == 1
    assert (await live.run("true", timeout=20)).exit_code == 0
    live.close()
    assert not list(tmp_path.glob("iterant-sh-*"))


async def test_a_vanished_workspace_is_the_machines_fault(open_shell, mode, root):
    shell = open_shell(mode)
    root.rmdir()
    with pytest.raises(MachineError, match="could not be started"):
        await shell.run("true", timeout=20)


def test_without_a_sandbox_the_shell_refuses(root, monkeypatch):
    monkeypatch.setenv("ITERANT_SANDBOX", "none")
    assert sandbox_kind() is None
    with pytest.raises(UsageError, match="--no-sandbox"):
        Shell(root, Access())
    monkeypatch.setenv("ITERANT_SANDBOX", "docker")
    with pytest.raises(UsageError, match="bubblewrap, landlock or none"):
        sandbox_kind()


async def test_an_agent_runs_as_the_user_would_run_it(root, monkeypatch, nap):
    monkeypatch.setenv("MY_TOKEN", KEY)
    command = detach(nap) + "echo $MY_TOKEN >../key; cat; echo $N $MY_TOKEN; echo oops >&2; exit 2"
    done = await run_agent(command, root, stdin="do ", env={"N": "1"}, timeout=20)
    assert (done.exit_code, done.output, done.errors) == (2, "do 1 [redacted]\n", "oops\n")
    assert (root.parent / "key").read_text() == f"{KEY}\n"
    assert not sleepers(nap)


async def test_an_agent_that_hangs_may_tidy_up(root):
    done = await run_agent("trap 'echo tidy; exit' TERM; sleep 60 & wait", root, timeout=1.5)
    assert (done.timed_out, done.output) == (True, "tidy\n")
