"""The harness in benchmarks/optimize, run as its commands."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run(module, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_simulated_loop_ends_as_the_public_function_does():
    assert run("benchmarks.optimize.public", "--attempts", "6") == "20 of 20 runs agree\n"


def test_with_no_noise_every_gain_is_found_and_none_invented():
    output = run("benchmarks.optimize", "--runs", "2", "--rival", "keep-any-gain")
    rows = [line.strip("| ").split(" | ")[1:] for line in output.split("\n") if "| 0% |" in line]
    claims, coverage, _, equal_attempts = rows
    assert claims == ["0.0%"] * 3
    assert coverage[:2] == ["100.0%"] * 2
    assert equal_attempts[-1] == "+0.0 ± 0.0"
