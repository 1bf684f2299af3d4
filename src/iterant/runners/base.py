"""`Runner`: all that iterant knows of one test runner or linter."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from iterant.reports import Failure, Report
from iterant.runners.diagnostics import Findings
from iterant.text_files import as_text

# Starts each line that a test printed, so that no reader takes it for a runner's. Output has had
# its control characters removed, and so cannot hold this one.
CAPTURED = "\0"


class ReportRequest(NamedTuple):
    env: dict[str, str]  # variables to set, in which `{scratch}` is a private folder
    files: dict[str, str]  # the JUnit files to collect from that folder, by label


@dataclass(frozen=True)
class Runner:
    """Every field is optional. One that is a string lists words, with spaces between them.

    A runner may be behind make, npm or a script, so its functions are tried on every command and
    on all output. Each must answer with nothing for what is not its own.
    """

    programs: str = ""  # a check that runs one of these has the settings below protected

    # What it protects, as .gitignore patterns.
    settings: str = ""  # read from the folder that the tool runs in, or from one above a test
    nested_settings: str = ""  # read from whichever folder they are put in
    tests: str = ""  # its test files, which are protected whatever a check runs
    takes_tests: str = ""  # those of `programs` whose arguments are test files

    # How a project's test command is found: from a file that it has, or by a function of its root.
    markers: Mapping[str, str] = field(default_factory=dict)
    detect: Callable[[Path], str | None] | None = None

    # How a JUnit file or fuller output is had from it, without changing the command.
    junit_options: str = ""  # the options and variables by which a command names such a file
    request: Callable[[str], ReportRequest | None] | None = None  # given the command
    # Reads the text of a failed JUnit case, given the test's id and that text.
    read_failure: Callable[[str, str], Failure | None] | None = None

    # How its output is counted. The text has no colour or other terminal codes.
    strip_captured: Callable[[str], str] | None = None  # drops, or sets apart, what tests printed
    read: Callable[[str], list[Report]] | None = None  # one report for each run in the output
    given_command: Callable[[Report, str], Report] | None = None  # corrects one of those reports
    has_totals: bool = True  # if not, output that was cut gives only a part of the counts
    diagnose: Callable[[str], Findings | None] | None = None  # a linter's or a compiler's errors

    def is_among(self, programs: Collection[str]) -> bool:
        return any(name in programs for name in self.programs.split())

    def test_command(self, root: Path) -> str | None:
        for marker, command in self.markers.items():
            if any(root.glob(marker)):
                return command
        return self.detect(root) if self.detect else None


def split_runs(text: str, ends: Iterable[re.Match[str]]) -> Iterator[tuple[str, re.Match[str]]]:
    """Each summary that ends a run, after the output that led up to it."""
    start = 0
    for end in ends:
        yield text[start : end.start()], end
        start = end.end()


def set_apart(printed: str) -> str:
    return "".join(CAPTURED + line for line in printed.splitlines(keepends=True))


def captured(text: str) -> str:
    """The lines of the text that were set apart."""
    return "".join(re.findall(rf"(?m)^{CAPTURED}(.*\n?)", text))


def project_text(file: Path) -> str:
    """For detection, where a file that is missing or cannot be read says nothing."""
    try:
        return (as_text(file.read_bytes()) or "") if file.is_file() else ""
    except OSError:
        return ""
