"""The arms that fix a bug through a command line, as a user would: iterant's, and aider's.

One attempt and resampling are iterant's own first attempt, in a new folder each time. So they have
its prompt, the failure in that prompt and its way of reading a reply, and only the loop differs.
"""

import asyncio
import json
import shutil
import socket
import sys
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE

from iterant import IterantError

from . import bugs
from .plain import WARM, Ending, Job
from .serving import served

PORT = 8000  # in a network namespace of its own
# It makes the model's socket inside the namespace, hands that out, and becomes the program.
_LAUNCHER = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as harness:
    with socket.create_server(("127.0.0.1", {PORT})) as inside:
        socket.send_fds(harness, [b"."], [inside.fileno()])
os.execv(sys.argv[2], sys.argv[2:])
"""


async def iterant(job: Job) -> Ending:
    return await _iterate(job, "--max", 50, "--seed", job.seed)


async def tools(job: Job) -> Ending:
    """iterant as a larger model gets it."""
    return await _iterate(job, "--max", 50, "--seed", job.seed, small=False)


async def once(job: Job, number: int = 0) -> Ending:
    warmth = ["--temperature", WARM] if number else []
    return await _iterate(job, "--max", 1, "--seed", job.seed_for(number), *warmth)


async def resample(job: Job) -> Ending:
    for number in count():
        before, ending = job.model.spent, await once(job, number)
        if ending.done or job.model.spent in (before, job.model.budget):
            break
    return ending


async def _iterate(job: Job, *flags: object, small: bool = True) -> Ending:
    task, model = job.task, job.model
    with bugs.fresh(task) as folder, socket.create_server(("127.0.0.1", 0)) as where:
        command = [sys.executable, "-m", "iterant", "iterate", task.prompt, "--json", *flags]
        command += ["--check", task.project.command, "--token-budget", model.budget - model.spent]
        command += ["--model", "openai:metered", "--timeout", "24h"]
        command += ["--base-url", f"http://127.0.0.1:{where.getsockname()[1]}/v1"]
        async with served(model, where, job.seed, small=small and model.traits.small):
            printed, errors = await (await _start(command, folder)).communicate()
        outcome = json.loads(printed or "{}")
        if "status" not in outcome:
            raise IterantError(f"iterant did not run: {(printed + errors).decode()}")
        return Ending(bugs.result(task, folder), outcome["status"] == "done", outcome["verified"])


async def aider(job: Job) -> Ending:
    """It reports to its makers by default, so it has a dummy key and no network but loopback."""
    task, program = job.task, shutil.which("aider")
    if not (program and shutil.which("bwrap")):
        raise IterantError("The arm aider needs aider and bwrap on the PATH.")
    ours, theirs = socket.socketpair()
    with bugs.fresh(task) as folder, ours:
        command = ["bwrap", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/"]
        command += ["--dev", "/dev", "--bind", folder.parent, folder.parent]
        command += [sys.executable, "-IS", "-c", _LAUNCHER, theirs.fileno()]
        command += [program, task.project.source, "--auto-test", "--yes-always"]
        # Its first prompt holds the failure, as iterant's does.
        command += ["--message", f"{task.prompt}\n\n{await bugs.failure(task, folder)}"]
        command += ["--test-cmd", task.project.command, "--model", "openai/metered"]
        unwanted = ("git", "pretty", "analytics", "check-update", "show-model-warnings")
        command += [f"--no-{name}" for name in (*unwanted, "show-release-notes", "detect-urls")]
        with theirs:
            process = await _start(
                command,
                folder,
                [theirs.fileno()],
                OPENAI_API_BASE=f"http://127.0.0.1:{PORT}/v1",
                OPENAI_API_KEY="dummy",
                LITELLM_LOCAL_MODEL_COST_MAP="True",
                BROWSER="true",
            )
        _, made, _, _ = await asyncio.to_thread(socket.recv_fds, ours, 1, 1)
        if made:
            async with served(job.model, socket.socket(fileno=made[0]), job.seed, small=False):
                printed, errors = await process.communicate()
        else:
            printed, errors = await process.communicate()
        if not (job.model.calls or job.model.ran_out or job.model.failure):
            raise IterantError(f"aider asked the model nothing: {(printed + errors).decode()}")
        result = bugs.result(task, folder)
    return Ending(result, await task.grade_given(result))


async def _start(
    command: list, folder: Path, sockets: list[int] | None = None, **variables: str
) -> asyncio.subprocess.Process:
    """With none of the user's keys or settings."""
    own = {"HOME": str(folder.parent), "TMPDIR": str(folder.parent), "LANG": "C.UTF-8"}
    return await asyncio.create_subprocess_exec(
        *map(str, command),
        cwd=folder,
        env=bugs.ENVIRONMENT | own | variables,
        pass_fds=sockets or (),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
    )
