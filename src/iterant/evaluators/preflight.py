"""Telling, from its first run, a check that cannot run from one that fails."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from iterant import runners
from iterant.checks.criteria import is_final, is_holdout
from iterant.engine.state import Stop
from iterant.paths import real
from iterant.runners.base import project_text
from iterant.runners.failures import strip_terminal_codes
from iterant.runners.shell import Script
from iterant.sandbox import Completed
from iterant.spec import RunSpec

LAUNCHERS = {"make", "gmake", "npm", "npx", "pnpm", "yarn", "bun", "just", "task"}

# How shells, and programs that start another, say that they could not.
_NOT_STARTED = re.compile(
    r"(?m)^(?P<by>[^\s:]+): (?:line \d+: |\d+: )?(?:exec: |failed to run command )?"
    r"['‘]?(?P<name>[^\s:'‘’]+)['’]?: "
    r"(?P<why>(?:command )?not found|No such file or directory|Permission denied)$"
)
_MAKE = r"g?make(?:\[\d+\])?"  # it gives its depth when another make started it, or us
_STARTERS = re.compile(rf"(ba|da|z|k)?sh|{_MAKE}|env|timeout|nice|xargs")
_NO_SUBCOMMAND = re.compile(
    r"(?m)^(?:\S*python[\d.]*: No module named |error: (?:Failed to spawn|no such command): `)"
    r"([\w.-]+)`?$"
)
_NO_RECIPE = {
    "the package script": r"(?mi)^(?:npm (?:error|ERR!)|.?ERR_PNPM_NO_SCRIPT.?|error:?)\s+"
    r'(?:Missing script: "?|Command "|Script not found ")([^\s"]+)',
    "the make target": rf"(?m)^{_MAKE}: \*\*\* No rule to make target ['`]([^']+)'\.",
}
_NO_RECIPES = {
    "Makefile": rf"(?m)^{_MAKE}: \*\*\* No targets specified and no makefile found",
    "package.json": r"(?m)^npm (?:error|ERR!) enoent .*package\.json",
}
_SYNTAX = re.compile(r"(?m)^\S*sh: (?:-c: line \d+: |\d+: )((?:[Ss]yntax error|unexpected EOF).*)$")
_SETS_UP = re.compile(
    r"(?i)\b(add|create|install|set ?up|introduce|migrate|switch|port|convert|define|write|"
    r"script|target|Makefile|package\.json)\b"
)
_A_TEST_RAN = re.compile(r"(?m)AssertionError|^(FAIL(ED)?:|not ok\b)|\b[Ee]xpected\b.*\bgot\b")
_NOT_A_PROJECT = re.compile(r"(?i)\..*|(readme|licen[cs]e).*|.*\.md|iterant\.yml")


class _Missing(NamedTuple):
    kind: str
    name: str
    fault: str = "was not found"
    remedy: str = "install it"


def require_runnable(
    settings: RunSpec, command: str, done: Completed, report: runners.Report | None
) -> None:
    """Stop the run if no work could make this check pass. In doubt, the run goes on."""
    if done.exit_code in (0, None):
        return
    if report and (report.passed or report.failed > report.unloaded or report.problems):
        return
    script, output = Script(command), strip_terminal_codes(done.output)
    own_shell = done.exit_code == 2 and not script.programs & LAUNCHERS
    if own_shell and (error := _SYNTAX.search(output)):
        raise refusal(settings, command, "the shell cannot read it", f" ({error[1]})")
    for missing in _missing(script, command, done, output):
        if not _may_be_the_work(missing, settings):
            cause = f"{missing.kind} {{}}{missing.fault}"
            raise refusal(settings, command, cause, f"{missing.name} ", missing.remedy)
    if done.blocked and not _may_avoid_the_block(script, done, settings.task):
        said, _, remedy = done.blocked.rstrip(".").partition(": ")
        raise refusal(settings, command, "the sandbox blocked it", f". {said}", remedy)


def refusal(settings: RunSpec, command: str, cause: str, detail: str = "", mend: str = "") -> Stop:
    """`detail` goes at the `{}` in `cause`, or after it. A holdout's is left out."""
    own = [each for each in settings.criteria if each.spec.get("command") == command]
    hidden, final = any(map(is_holdout, own)), any(map(is_final, own))
    flag = "--holdout" if hidden else "--final-check" if final else "--check"
    subject = "A hidden check" if hidden else f"The check `{command}`"
    cause = (cause if "{}" in cause else cause + "{}").replace("{}", "" if hidden else detail)
    again = f"start again with another {flag}"
    remedy = f"{mend}, then resume, or {again}" if mend else again
    stop = Stop("error", f"{subject} cannot run: {cause}", remedy)
    stop.detail = stop.detail and replace(stop.detail, check="" if hidden else command)
    return stop


def lost_in_a_pipe(root: Path, output: str) -> bool:
    """Whether a program that the Makefile or a package script feeds into a pipe was not found."""
    names = [found["name"] for found in _NOT_STARTED.finditer(output)]
    files = ("GNUmakefile", "makefile", "Makefile", "package.json") if names else ()
    text = "\n".join(project_text(root / name) for name in files)
    piped = r'(?m)(?:^\t@?|: *"|&& *){}\s[^|\n]*\|(?!.*\|\|)[^|]'
    return any(re.search(piped.format(re.escape(name)), text) for name in names)


def _missing(script: Script, command: str, done: Completed, output: str) -> Iterator[_Missing]:
    known = runners.known_programs()
    launched = bool(script.programs & LAUNCHERS)
    gave_up = done.exit_code in (126, 127) or bool(re.search(r"\] Error 12[67]$", output, re.M))
    for found in _NOT_STARTED.finditer(output):
        name = found["name"]
        # The code under test may print the same, about a mistake that the work is to mend.
        if _STARTERS.fullmatch(os.path.basename(found["by"])):
            sure = gave_up and (launched or name in command)
            sure |= name in script.programs and "not found" in found["why"]
        else:
            sure = gave_up and name in known
        if sure and found["why"] != "Permission denied":
            yield _Missing("the program", name)
        elif sure and not done.blocked:
            yield _Missing("the program", name, "is not executable", "make it so with chmod +x")
    for name in _NO_SUBCOMMAND.findall(output):
        if name in known or (name in command and "No module named" not in output):
            yield _Missing("the program", name)
    if launched:
        for kind, pattern in _NO_RECIPE.items():
            names = (name for name in re.findall(pattern, output) if name in command)
            yield from (_Missing(kind, name, "does not exist", "add it") for name in names)
        for name, pattern in _NO_RECIPES.items():
            if re.search(pattern, output):
                yield _Missing("the file", name, "does not exist", "add it")


def _may_be_the_work(missing: _Missing, settings: RunSpec) -> bool:
    if not settings.dir:
        return False
    root, name, task = real(settings.dir), missing.name, settings.task
    path = Path(os.path.normpath(root / name))
    if "/" in name and path.is_relative_to(root) and missing.fault != "is not executable":
        return True
    if settings.setting_up or all(_NOT_A_PROJECT.fullmatch(entry) for entry in os.listdir(root)):
        return True
    if missing.kind != "the program" and re.search(r"(?i)\b(makefile|package\.json)\b", task):
        return True
    # "Make pytest pass" and "fix the failing test" name these without asking for them.
    is_common = missing.kind != "the program" or name in runners.known_programs()
    return _names(task, path.name) and (not is_common or bool(_SETS_UP.search(task)))


def _may_avoid_the_block(script: Script, done: Completed, task: str) -> bool:
    """Whether a test got to speak, the task is about the block, or the server is the work's own."""
    subjects = re.findall(r"(?<!\S)/[^\s:,]*[^\s:,.]|\b[A-Z]+_[A-Z_]+\b", done.blocked or "")
    if _A_TEST_RAN.search(done.output) or any(subject in task for subject in subjects):
        return True
    if "--allow-network" not in (done.blocked or ""):
        return False
    about = r"(?i)\b(server|listen\w*|port|offline|network|mock\w*)\b"
    return script.starts_background_job or bool(re.search(about, task))


def _names(task: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", task))
