"""`iterant serve` under load, on loopback, against a scripted model with 200 ms of latency.

python benchmarks/serve_load.py burst    # 500 streamed tasks at once
python benchmarks/serve_load.py held     # the same, but no reply comes until all 500 are at work
python benchmarks/serve_load.py soak     # 10,000 tasks, 100 at a time

The model, the callers and the prober of /health each have a process of their own, and speak bare
HTTP to leave the processors to the server. It exits 1 if a target is missed.
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

import psutil

LATENCY = 0.2
MOST_MEGABYTES, MOST_HEALTH_MS = 500, 100
MOST_GROWTH = 10  # megabytes, from a fifth of the way through a soak to its end
PROBE_SECONDS = 0.01
MARK = re.compile(r"parcel-\d+-")


def scripted_model(listener: socket.socket, held: int, most: Synchronized) -> None:
    """Names the parcel that the prompt names, so that a reply in the wrong stream shows.

    It answers nothing until `held` calls are open, and keeps the most that were in `most`.
    """
    calls, full = set(), asyncio.Event()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                prompt = (await reader.readexactly(int(length[1]) if length else 0)).decode()
                if b"/chat/completions" not in head:
                    writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                    continue
                calls.add(writer)
                most.value = max(most.value, len(calls))
                if len(calls) >= held:
                    full.set()
                await full.wait()
                await asyncio.sleep(LATENCY)
                calls.remove(writer)
                words = ["The ", "label ", "says ", *dict.fromkeys(MARK.findall(prompt))]
                choices = [{"delta": {"content": word}} for word in words]
                choices.append({"delta": {}, "finish_reason": "stop"})
                events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
                body = "".join(f"data: {event}\n\n" for event in events).encode()
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                    b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
                )

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=2048)).serve_forever()

    asyncio.run(serve())


def probe(port: int, pid: int, pipe: Connection) -> None:
    """Probes are due at fixed times, so a stall counts against each one that it holds up."""
    connection, server = http.client.HTTPConnection("127.0.0.1", port), psutil.Process(pid)
    waits, peak = [], 0
    pipe.send("ready")
    due = time.perf_counter()
    while not pipe.poll():
        if (early := due - time.perf_counter()) > 0:
            time.sleep(early)
            due = time.perf_counter()
        connection.request("GET", "/health")
        response = connection.getresponse()
        assert response.status == 200 and response.read()
        answered = time.perf_counter()
        while due < answered:
            waits.append((answered - due) * 1000)
            due += PROBE_SECONDS
        peak = max(peak, server.memory_info().rss)
    pipe.send((waits, peak / 1e6))


async def streamed_task(port: int, number: int) -> str:
    """How it went: right, lost or mixed."""
    mark = f"parcel-{number}-"
    text = f'Write the label of {mark} | contains "{mark}"'
    message = {"messageId": mark, "role": "ROLE_USER", "parts": [{"text": text}]}
    call = {"method": "SendStreamingMessage", "params": {"message": message}}
    body = json.dumps({"jsonrpc": "2.0", "id": number, **call}).encode()
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(
            b"POST / HTTP/1.0\r\nHost: localhost\r\nA2A-Version: 1.0\r\n"
            b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        stream = (await reader.read()).decode()
        writer.close()
    except OSError:
        return "lost"
    replies = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")]
    events = [event for reply in replies for event in reply.get("result", {}).values()]
    if not events or events[-1].get("status", {}).get("state") != "TASK_STATE_COMPLETED":
        return "lost"
    results = [event["artifact"]["parts"][0]["text"] for event in events if "artifact" in event]
    one_task = len({event.get("taskId", event.get("id")) for event in events}) == 1
    own = set(MARK.findall(stream)) == {mark} and results == [f"The label says {mark}"]
    return "right" if one_task and own else "mixed"


async def send_all(port: int, tasks: int, at_once: int, server: psutil.Process):
    numbers, ends, sizes = iter(range(tasks)), [], []

    async def caller() -> None:
        for number in numbers:
            ends.append(await streamed_task(port, number))
            if len(ends) % max(1, tasks // 10) == 0:
                sizes.append(round(server.memory_info().rss / 1e6, 1))
                print(f"{len(ends):>6} tasks  {sizes[-1]} MB", file=sys.stderr, flush=True)

    await asyncio.gather(*(caller() for _ in range(at_once)))
    return ends, sizes


@contextmanager
def serving(running: int, held: int, most: Synchronized) -> Iterator[tuple[int, psutil.Process]]:
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    model = multiprocessing.Process(target=scripted_model, args=(listener, held, most), daemon=True)
    model.start()
    with tempfile.TemporaryDirectory() as folder:
        config = {
            "model": "openai:scripted",
            "base_url": f"http://127.0.0.1:{listener.getsockname()[1]}/v1",
            "api_key": "none",
            "server": {"strategy": "iterate", "concurrent_runs": running},
        }
        config["server"]["requests_per_minute"] = 1_000_000
        Path(folder, "iterant.yml").write_text(json.dumps(config))
        others = {k: v for k, v in os.environ.items() if not k.startswith(("ITERANT_", "OPENAI_"))}
        server = subprocess.Popen(
            [sys.executable, "-m", "iterant", "serve", "--port", "0", "--json"],
            cwd=folder,
            env=others | {"ITERANT_HOME": f"{folder}/home"},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            said = json.loads(server.stdout.readline())
            port = int((said.get("url") or sys.exit(said["error"])).rpartition(":")[2])
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()
            server.wait()
            model.terminate()


def measure(tasks: int, at_once: int, running: int, held: int) -> dict:
    most = multiprocessing.Value("i")
    with serving(running, held, most) as (port, server):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=probe, args=(port, server.pid, theirs), daemon=True).start()
        ours.recv()
        began, spent = time.perf_counter(), sum(server.cpu_times()[:2])
        ends, sizes = asyncio.run(send_all(port, tasks, at_once, server))
        seconds, spent = time.perf_counter() - began, sum(server.cpu_times()[:2]) - spent
        ours.send("stop")
        waits, peak = ours.recv()
    return {
        **{end: ends.count(end) for end in ("right", "lost", "mixed")},
        "most_model_calls_at_once": most.value,
        "seconds": round(seconds, 1),
        "server_cpu_ms_per_task": round(spent * 1000 / tasks, 1),
        "peak_mb": round(peak),
        "mb_by_tenth": sizes,
        "health_ms": {
            "median": round(statistics.median(waits), 1),
            "p99": round(statistics.quantiles(waits, n=100, method="inclusive")[-1], 1),
            "most": round(max(waits), 1),
        },
        "load_average": round(psutil.getloadavg()[0], 1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=("burst", "held", "soak"))
    parser.add_argument("--tasks", type=int)
    parser.add_argument("--running", type=int, default=500, help="server.concurrent_runs")
    given = parser.parse_args()
    soak = given.kind == "soak"
    tasks = given.tasks or (10_000 if soak else 500)
    held = min(tasks, given.running) if given.kind == "held" else 0
    found = measure(tasks, 100 if soak else tasks, given.running, held)
    missed = {
        "tasks": found["right"] != tasks,
        "memory": found["peak_mb"] >= MOST_MEGABYTES,
        "health": found["health_ms"]["p99"] > MOST_HEALTH_MS,
        "growth": soak and found["mb_by_tenth"][-1] - found["mb_by_tenth"][1] > MOST_GROWTH,
    }
    print(json.dumps(found | {"missed": [name for name in missed if missed[name]]}))
    return int(any(missed.values()))


if __name__ == "__main__":
    sys.exit(main())
