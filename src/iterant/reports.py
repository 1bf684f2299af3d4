"""What a test runner, a linter or a compiler found. `runners` reads these from their output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Failure:
    test: str
    error: str = ""  # the assertion or exception, with the runner's explanation
    input: str = ""  # the test's arguments, or the call that gave the wrong value
    expected: str = ""
    actual: str = ""
    line: str = ""  # the line of the test that failed
    where: str = ""  # the file and line at which the error was raised
    output: str = ""  # what the test printed or, if the runner does not tell them apart, its file


@dataclass(frozen=True)
class Report:
    passed: int = 0
    failed: int = 0  # errors count, those that kept a file from loading too
    skipped: int = 0  # expected failures count
    ran: list[str] = field(default_factory=list)  # ids, if all of them are known
    failures: list[Failure] = field(default_factory=list)
    unloaded: int = 0  # how many of `failed` are files that did not load, and so not tests
    source: str = "output"  # or "junit", or "packages" where only those were counted
    failing: list[str] = field(default_factory=list)  # the ids of `failed`, if all are known
    problems: int = 0  # errors of a linter, a type checker or a compiler
    broken: bool = False  # the code did not build, so no test of it could run
    unparsed: bool = False  # it broke on a syntax error, which hides the other problems
    partial: bool = False  # more tests may have run than were counted
    skips: list[int] = field(default_factory=list)  # `skipped` by suite, if there were several

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Report":
        """The reverse of `dataclasses.asdict`."""
        return cls(**{**data, "failures": [Failure(**failure) for failure in data["failures"]]})
