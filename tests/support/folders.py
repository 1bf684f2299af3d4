"""Runs of a shell agent in a folder, and the commands that they print."""

import re
import shlex

from click.testing import CliRunner

import iterant
from iterant.cli.app import app

# The score is the number of these that pass: `echo 1 > score` is better than 0, and 2 is done.
CHECKS = ["grep -q '[12]' score", "grep -q 2 score"]


def agent(*attempts):
    cases = "".join(f"{n}) {script}\n;; " for n, script in enumerate(attempts, 1))
    return f"case $ITERANT_ITERATION in {cases}esac"


def work(root, *attempts, checks=CHECKS, **options):
    criteria = [iterant.checks.command(check) for check in checks]
    options = {"max_iterations": len(attempts), "no_sandbox": True, **options}
    return iterant.iterate(
        "Raise it", criteria=criteria, agent=agent(*attempts), dir=root, **options
    )


def command(line):
    """One of the commands on stored runs, in this process."""
    arguments = shlex.split(line.removeprefix("iterant "))
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def losses(outcome):
    kinds = ("set_aside", "not_restorable", "interrupted", "commit")
    return [warning for warning in outcome.warnings if warning.kind in kinds]


def said(outcome):
    return [*outcome.decisions, *(warning.text for warning in outcome.warnings)]


def restoring(outcome, path):
    """The command that the outcome gives for this file."""
    (line,) = [line for line in said(outcome) if path in line and "--to" in line]
    return re.search("`(iterant undo .*?)`", line)[1]


def texts(root):
    found = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_text().strip() for path in found}
