"""Tokens a second of the embedded model, beside your own llama-server on the same weights.

Each reads a prompt of about 200 tokens, and writes 64 tokens of prose and 64 of an edit to that
prompt's code. The rates are llama.cpp's own, with no prefix cache, and are medians over the
rounds. Both stay loaded and take turns, so that drift falls on both. Only the embedded model
speculates.
"""

import argparse
import asyncio
import inspect
import shlex
import socket
import statistics
import subprocess
from collections import defaultdict
from contextlib import ExitStack, suppress

import httpx2

from iterant.models.base import Listener
from iterant.models.local import server, weights
from iterant.models.local.job import Job

CODE = inspect.getsource(shlex.join) + inspect.getsource(shlex.quote)
EDIT = f"Rename `s` to `text` here. Reply with the code alone.\n```python\n{CODE}```"
PROSE = "Describe a morning in a bakery."
REPLY_TOKENS = 64


async def embedded(stack: ExitStack, settings: server.Settings):
    running = server.Server(settings)
    stack.callback(running.stop)
    await Job(Listener()).run(running.wait_until_loaded)
    return running.client()


async def own_server(stack: ExitStack, settings: server.Settings, program: str):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} -c {settings.context} -np 1 -t {settings.threads}"
    command = [program, "-m", settings.file, "--offline", *flags.split()]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stack.callback(process.kill)
    client = httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False)
    while process.poll() is None:
        await asyncio.sleep(0.5)
        with suppress(httpx2.ConnectError):
            if (await client.get("/health")).is_success:
                return client
    raise SystemExit(f"{program} did not start.")


async def timings(client: httpx2.AsyncClient, prompt: str) -> dict:
    body = {
        "messages": [{"role": "user", "content": prompt}],
        "chat_template_kwargs": {"enable_thinking": False},
        "max_tokens": REPLY_TOKENS,
        "temperature": 0,
        "cache_prompt": False,
    }
    response = await client.post("/v1/chat/completions", json=body)
    return response.raise_for_status().json()["timings"]


async def main(options: argparse.Namespace) -> None:
    source = weights.parse_source(options.model)
    found = await Job(Listener()).run(lambda job: weights.find(source, job))
    usual = server.Settings(found.file, 1024, 1, server.usual_threads())
    rates = defaultdict(list)
    with ExitStack() as stack:
        builds = {
            "Embedded": await embedded(stack, usual),
            "llama-server": await own_server(stack, usual, options.server),
        }
        for _ in range(options.rounds):
            for name, client in builds.items():
                edit, prose = await timings(client, EDIT), await timings(client, PROSE)
                written = (each["predicted_per_second"] for each in (prose, edit))
                rates[name].append((edit["prompt_per_second"], *written))
                print(name, *(f"{rate:.1f}" for rate in rates[name][-1]), flush=True)
    print("\n| | Reads | Writes prose | Writes an edit |\n|---|--:|--:|--:|")
    for name, rounds in rates.items():
        medians = (f"{statistics.median(each):.1f}" for each in zip(*rounds, strict=True))
        print(f"| {name} | {' | '.join(medians)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("server", help="the path of a llama-server")
    parser.add_argument("--rounds", type=int, default=3)
    asyncio.run(main(parser.parse_args()))
