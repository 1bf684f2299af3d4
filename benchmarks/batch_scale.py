"""How a batch scales with its tasks and with --jobs, on a scripted model.

python benchmarks/batch_scale.py sizes [1000 10000 100000]   # exits 1 past 1.3 times the first
python benchmarks/batch_scale.py jobs [--http] [--profile]   # 200 at once, each call 200 ms

Each batch has a process of its own, so that its peak memory is its own.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from traceback import walk_stack

import iterant
from iterant.testing import ScriptedModel

TARGET = 1.3
JOBS, LATENCY = 200, 0.2
REPLY = "Warm bread, baked before sunrise"
CRITERIA = ["under 12 words", 'contains "bread"']
SPAWN = multiprocessing.get_context("spawn")


def run_batch(folder: Path, tasks: int, jobs: int, latency: float, url: str | None, profile: bool):
    async def reply(_prompt: str) -> str:
        await asyncio.sleep(latency)
        return REPLY

    scripted = ScriptedModel(reply)
    scripted.prompts = deque(maxlen=0)  # or the model's own record would be the memory that grows
    model = {"model": "openai:scripted", "base_url": url} if url else {"model": scripted}

    def batch(name: str, size: int) -> None:
        outcome = iterant.batch(
            folder / f"{name}.csv",
            folder / f"{name}.jsonl",
            template="Write a tagline for {shop}",
            criteria=CRITERIA,
            jobs=jobs,
            store=folder,
            **model,
        )
        assert outcome.verified == outcome.usage.calls == size, outcome

    for name, size in (("warm-up", 20), ("tasks", tasks)):
        with (folder / f"{name}.csv").open("w") as sheet:
            sheet.write("id,shop\n")
            sheet.writelines(f"{number:07},bakery {number}\n" for number in range(size))
    batch("warm-up", 20)  # imports are paid once, and would flatter the larger sizes
    samples = start_sampling() if profile else Counter()
    wall, cpu = time.perf_counter(), time.process_time()
    batch("tasks", tasks)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    signal.setitimer(signal.ITIMER_PROF, 0)
    for name, count in samples.most_common(12):
        print(f"{count / samples.total():4.0%}  {name}")
    return {"wall": wall, "cpu": cpu, "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}


def start_sampling() -> Counter[str]:
    """Where the CPU goes, by package. The standard library's time counts for whoever called it."""
    samples: Counter[str] = Counter()

    def sample(_signal: int, frame) -> None:
        names = [at.f_globals.get("__name__", "").split(".") for at, _ in walk_stack(frame)]
        ours = (name for name in names if name[0] not in sys.stdlib_module_names - {"asyncio"})
        name = next(ours, ["other"])
        samples[".".join(name[:2]) if name[0] == "iterant" else name[0]] += 1

    signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    return samples


def measure(folder: str, tasks: int, jobs: int, latency=0.0, url=None, profile=False):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(run_batch, Path(folder), tasks, jobs, latency, url, profile).result()


def command(folder: str, *words: str) -> tuple[float, float]:
    """The wall and CPU seconds of the real command, its start included."""
    before, started = os.times(), time.perf_counter()
    environment = os.environ | {"ITERANT_HOME": folder, "ITERANT_STORE": ""}
    arguments = [sys.executable, "-m", "iterant", *words]
    subprocess.run(arguments, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])


def sizes(counts: list[int]) -> int:
    print("  tasks  wall ms/task  CPU ms/task  peak MB  store MB  `runs` s (CPU)")
    found = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            cost = measure(folder, count, jobs=16)
            stored = Path(folder, "runs.db").stat().st_size / 1e6
            wall, cpu = min(command(folder, "runs") for _ in range(3))
        found.append((cost["cpu"] / count, cost["memory"]))
        print(
            f"{count:7,}  {cost['wall'] / count * 1000:12.2f}  {cost['cpu'] / count * 1000:11.2f}"
            f"  {cost['memory'] / 1024:7.1f}  {stored:8.1f}  {wall:.2f} ({cpu:.2f})",
            flush=True,
        )
    times, memory = (max(column) / column[0] for column in zip(*found, strict=True))
    print(f"At most {times:.2f} times the CPU for each task, and {memory:.2f} times the memory.")
    return int(max(times, memory) > TARGET)


def serve(listener: socket.socket) -> None:
    """Chat Completions at the least cost, so that it is the client that is measured."""
    deltas = [{"delta": {"content": f"{word} "}} for word in REPLY.split()]
    events = [{"choices": [choice]} for choice in (*deltas, {"finish_reason": "stop"})]
    events.append({"choices": [], "usage": {"prompt_tokens": 60, "completion_tokens": 7}})
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    answer = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                if head.startswith(b"post"):
                    await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                    await asyncio.sleep(LATENCY)
                writer.write(answer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(talk, sock=listener, backlog=1000)).serve_forever()

    asyncio.run(forever())


def jobs(tasks: int, at_once: int, http: bool, profile: bool) -> int:
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as port:
        if http:
            SPAWN.Process(target=serve, args=(port,), daemon=True).start()
        url = f"http://127.0.0.1:{port.getsockname()[1]}/v1" if http else None
        cost = measure(folder, tasks, at_once, LATENCY, url, profile)
    ideal, rate = at_once / LATENCY, tasks / cost["wall"]
    print(f"{rate:.0f} tasks a second, {rate / ideal:.0%} of the ideal {ideal:.0f}.")
    print(
        f"Each took {cost['cpu'] / tasks * 1000:.2f} ms of CPU, so one core allows "
        f"{tasks / cost['cpu']:.0f} a second; it had {cost['cpu'] / cost['wall']:.0%} of one."
    )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    modes = parser.add_subparsers(dest="mode", required=True)
    modes.add_parser("sizes").add_argument("counts", nargs="*", type=int)
    at_once = modes.add_parser("jobs")
    at_once.add_argument("--tasks", type=int, default=6000)
    at_once.add_argument("--jobs", type=int, default=JOBS)
    at_once.add_argument("--http", action="store_true", help="through a server on loopback")
    at_once.add_argument("--profile", action="store_true")
    given = parser.parse_args()
    if given.mode == "sizes":
        return sizes(given.counts or [1000, 10_000, 100_000])
    return jobs(given.tasks, given.jobs, given.http, given.profile)


if __name__ == "__main__":
    sys.exit(main())
