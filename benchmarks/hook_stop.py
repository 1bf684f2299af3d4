"""Time `iterant hook stop` with no run started, against `iterant --help`.

python benchmarks/hook_stop.py [ROUNDS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ITERANT = Path(sys.executable).with_name("iterant")
COMMANDS = {"--help": "Usage:", "hook stop": "{}"}  # and how each one's output starts


def main(rounds: int = 40) -> None:
    times: dict[str, list[float]] = {command: [] for command in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        call = json.dumps({"session_id": "s", "cwd": folder, "hook_event_name": "Stop"})
        variables = os.environ | {"ITERANT_HOME": folder}
        for _ in range(rounds):  # in turns, so that a busy machine slows both alike
            for command, start in COMMANDS.items():
                began = time.perf_counter()
                printed = subprocess.check_output(
                    [ITERANT, *command.split()], input=call, text=True, env=variables, cwd=folder
                )
                times[command].append(time.perf_counter() - began)
                assert printed.startswith(start), printed
    usual, stop = map(statistics.median, times.values())
    print(f"--help {usual * 1000:.0f} ms, hook stop {stop * 1000:.0f} ms: {stop / usual:.2f} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
