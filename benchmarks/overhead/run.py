"""What the engine itself costs, beside bare loops and other frameworks. Linux only.

python benchmarks/overhead/run.py --peers VENV    # VENV has this folder's requirements.txt

It needs `unshare` and `ip`, since it runs in a network namespace with only loopback. The arms take
turns, each in a new process, at 100 tool steps with a result of 1 KB each. A step's CPU is the
process's user and system time from the first tool call to the last, over the 99 steps between.
Start-up is the CPU time until the first tool call, and peak memory is `VmHWM`.

iterant runs `ask` with its SQLite store, streams each reply and prices each call. The frameworks
use their calls that do not stream, with tracing off.
"""

import argparse
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import model
import work

OURS = {"bare_http": "bare HTTP loop", "bare_sdk": "bare `openai` SDK loop", "iterant": "iterant"}
PEERS = {
    "openai_agents": "OpenAI Agents SDK",
    "pydantic_ai": "Pydantic AI",
    "langgraph_sqlite": "LangGraph, SQLite checkpointer",
    "smolagents": "smolagents",
}
LIGHTER = {"langgraph": "LangGraph, no checkpointer"}
# Nothing else is passed on: no real key, no proxy, and nothing that stops bytecode being cached.
ENVIRONMENT = {
    "PATH": os.defpath,
    "LANG": "C.UTF-8",
    "OPENAI_API_KEY": "sk-benchmark-0123456789abcdef",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
}
HELP_ROUNDS = 21
Figures = dict[str, float]


def isolate() -> None:
    """Start again in a network namespace that has only loopback, so that nothing reports home."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *inside])


def cpu_of(command: list[object], folder: str) -> tuple[float, str]:
    """The CPU seconds of a whole process, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=ENVIRONMENT | {"HOME": folder},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def one_run(python: Path, arm: str, steps: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder, model.serving(steps) as url:
        script = Path(__file__).resolve().with_name("arms.py")
        whole, printed = cpu_of([python, script, arm, url, steps], folder)
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return json.loads(printed.splitlines()[-1]) | {"whole": whole, "stored": stored}


def measure(pythons: dict[str, Path], steps: int, rounds: int) -> dict[str, list[Figures]]:
    for arm, python in pythons.items():  # to compile bytecode and fill the file cache
        one_run(python, arm, 2)
    runs: dict[str, list[Figures]] = {arm: [] for arm in pythons}
    for _ in range(rounds):  # in turn, so that a busy spell falls on all alike
        for arm, python in pythons.items():
            runs[arm].append(one_run(python, arm, steps))
            print(arm, json.dumps(runs[arm][-1]), file=sys.stderr, flush=True)
    return runs


def help_against_click() -> tuple[float, float]:
    commands = (
        [Path(sys.executable).with_name("iterant"), "--help"],
        [sys.executable, "-c", "import click"],
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = [[cpu_of(command, folder)[0] for command in commands] for _ in range(HELP_ROUNDS)]
    ours, click = map(statistics.median, zip(*rows, strict=True))
    return ours, click


def print_table(runs: dict[str, list[Figures]], medians: dict[str, Figures]) -> None:
    print("| | CPU a step (least to most) | Start-up | Whole run | Peak memory | Stored |")
    print("|---|---|---|---|---|---|")
    for arm, middle in medians.items():
        each = [1000 * run["step"] for run in runs[arm]]
        cells = (
            (OURS | PEERS | LIGHTER)[arm],
            f"{1000 * middle['step']:.1f} ms ({min(each):.1f} to {max(each):.1f})",
            f"{middle['start']:.2f} s",
            f"{middle['whole']:.2f} s",
            f"{middle['peak'] / 1e6:.0f} MB",
            f"{middle['stored'] / 1e6:.2f} MB" if middle["stored"] else "",
        )
        print(f"| {' | '.join(cells)} |")


def ratios(medians: dict[str, Figures], steps: int) -> list[tuple[str, float, float]]:
    """Each target's words, iterant's ratio, and the ratio to stay under."""
    ours, found = medians["iterant"], []
    if peers := [medians[arm] for arm in PEERS if arm in medians]:
        for words, name, limit in (
            ("CPU a step", "step", 1 / 3),
            ("Start-up", "start", 1),
            ("Peak memory", "peak", 1),
        ):
            best = min(peer[name] for peer in peers)
            found.append((f"{words}, against the best of the four", ours[name] / best, limit))
        for arm, label in LIGHTER.items():
            ratio = ours["step"] / medians[arm]["step"]
            found.append((f"CPU a step, against {label}", ratio, 1 / 3))
    arguments = sum(len(json.dumps({"number": n + 1})) for n in range(steps))
    text = len(work.TASK) + arguments + steps * work.RESULT_BYTES + len(work.ANSWER)
    found.append(
        (f"A new store, against the {text / 1e3:.0f} kB of text", ours["stored"] / text, 3)
    )
    mine, click = help_against_click()
    words = (
        f"`iterant --help` ({mine * 1e3:.0f} ms), against importing click ({click * 1e3:.0f} ms)"
    )
    return [*found, (words, mine / click, 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, help="a venv with requirements.txt installed")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.steps < 2 or options.rounds < 1:
        parser.error("give at least 2 steps and 1 round")
    pythons = dict.fromkeys(OURS, Path(sys.executable))
    if options.peers:
        python = options.peers.absolute() / "bin" / "python"
        if not python.exists():
            parser.error(f"{options.peers} is not a virtual environment")
        pythons |= dict.fromkeys(PEERS | LIGHTER, python)
        isolate()
    runs = measure(pythons, options.steps, options.rounds)
    medians = {
        arm: {name: statistics.median(run[name] for run in each) for name in each[0]}
        for arm, each in runs.items()
    }
    print_table(runs, medians)
    found = ratios(medians, options.steps)
    print("\n| Target | Ratio | Limit | |\n|---|---|---|---|")
    for words, ratio, limit in found:
        print(f"| {words} | {ratio:.2f} | {limit:.2f} | {'met' if ratio < limit else 'missed'} |")


if __name__ == "__main__":
    main()
