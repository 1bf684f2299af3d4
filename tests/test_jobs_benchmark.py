"""The six jobs of benchmarks/jobs end on the right result, within their calls and characters."""

import subprocess
import sys
from pathlib import Path

MOST = {
    "multi-file goal": (8, 45_000),
    "research goal": (6, 25_000),
    "release notes": (4, 18_000),
    "chart": (7, 35_000),
    "bug": (12, 70_000),
    "proof": (5, 6_000),
}


def test_each_job_is_done_right_and_cheaply():
    command = [sys.executable, "-m", "benchmarks.jobs"]
    table = subprocess.check_output(command, cwd=Path(__file__).parent.parent, text=True)
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    assert [row[0] for row in rows] == list(MOST)
    for name, calls, characters, ending, right in rows:
        assert (name, ending, right) == (name, "done", "yes")
        assert int(calls) <= MOST[name][0], name
        assert int(characters.replace(",", "")) <= MOST[name][1], name
