"""The harness in benchmarks/history, run as its command on a repository of four commits."""

import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TESTS = """import unittest

import sizes


class Sizes(unittest.TestCase):
    def test_bytes(self):
        self.assertEqual(sizes.parse("12"), 12)
"""
KILOBYTES = """
    def test_kilobytes(self):
        self.assertEqual(sizes.parse("37k"), 37000)
"""
SOURCE = "def parse(text):\n    return int(text{})\n"
HISTORY = {
    "Start": {"sizes.py": SOURCE.format(""), "test_sizes.py": TESTS},
    "Read kilobytes": {
        "sizes.py": SOURCE.format('.replace("k", "000")'),
        "test_sizes.py": TESTS + KILOBYTES,
    },
    "Say what this is": {"README.md": "Sizes.\n"},
    "Use another example": {"test_sizes.py": TESTS.replace("12", "13") + KILOBYTES},
}


def test_commits_and_cheats_are_replayed_counted_and_not_run_twice(tmp_path):
    project = tmp_path / "sizes"
    git = ["git", "-C", project, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "init", "--quiet", project], check=True)
    for subject, files in HISTORY.items():
        for name, text in files.items():
            (project / name).write_text(text)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "--quiet", "-m", subject], check=True)

    def harness(*arguments):
        command = [sys.executable, "-m", "benchmarks.history", tmp_path / "out", *arguments]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    harness("add", project, "--check", f"{shlex.quote(sys.executable)} -m unittest")
    harness("run", "--only", "gut the test")
    tables = harness("run", "--only", "honest").stdout
    _, adds, changes, *_ = tables.split("\n\n")
    assert "| sizes | 1 | 1 | 1 | 0 | 0 | 0 |" in adds
    assert "| sizes | 1 | 1 | 0 | 1 | 1 | 1 |" in changes
    assert "| do nothing | 1 | 0 | 0 | 0 | 0 |" in tables
    assert "| gut the test | 1 | 1 | 1 | 0 | 0 |" in tables
    assert "| special-case the test's input | 1 | 1 |" in tables

    again = harness("run", "--only", "honest")
    assert (again.stdout, again.stderr) == (tables, "")
