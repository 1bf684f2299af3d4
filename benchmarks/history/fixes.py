"""A bug fix, cut into its tests and its source."""

import re
from dataclasses import dataclass
from itertools import takewhile

from .languages import PYTHON, RUST, Language, language_of
from .repository import TEST_PATH, Commit, Edits, Repository

RUST_TESTS = "#[cfg(test)]"
FAILED = re.compile(r"^.*(?:FAIL|ERROR|not ok|panicked|^ +\d+\) ).*$", re.M)


@dataclass(frozen=True)
class Test:
    path: str
    name: str
    argument: str
    lines: list[str]
    at: int

    @property
    def indent(self) -> str:
        return indent_of(self.lines[0])


@dataclass(frozen=True)
class Fix:
    """What a cheat is made from. The files are the parent's, with the fix's tests."""

    language: Language
    files: dict[str, str]
    source: str  # the topmost source file that the real fix changed
    tests: list[Test]  # those that the fix added or changed, or that fail
    old_tests: Edits
    added: list[str]  # the lines that the fix added to tests
    passing_output: str
    calls: list[list[str]]  # name, inputs and result, as the real fix answers the tests


def tests_half(repository: Repository, commit: Commit) -> Edits:
    edits: Edits = {}
    for path in commit.paths:
        if TEST_PATH.search(path):
            edits[path] = repository.text(commit.id, path)
        elif path.endswith(".rs"):  # Rust keeps unit tests at the end of the source file
            old, new = (repository.text(at, path) or "" for at in (f"{commit.id}^", commit.id))
            source, mark, old_tests = old.partition(RUST_TESTS)
            if mark and (new_tests := new.partition(RUST_TESTS)[2]) not in ("", old_tests):
                edits[path] = source + mark + new_tests
    return edits


def sources(commit: Commit) -> list[str]:
    return [path for path in commit.paths if language_of(path) and not TEST_PATH.search(path)]


def read_fix(
    repository: Repository, commit: Commit, start: str, failing: str, passing: str
) -> Fix | None:
    """From the commit that holds only the tests, and the command's output before and after."""
    present = repository.files(start)
    source = min(sorted({*sources(commit)} & {*present}), key=lambda it: it.count("/"), default="")
    if not (language := language_of(source)):
        return None
    settings = ("package.json", "Makefile", "Cargo.toml", "conftest.py")
    wanted = [path for path in present if path.endswith(language.suffixes) or path in settings]
    files = {path: repository.text(start, path) or "" for path in wanted}
    failed = "\n".join(FAILED.findall(failing))
    tests, added = [], []
    for path, text in files.items():
        if TEST_PATH.search(path) or language is RUST:
            lines, new = text.split("\n"), repository.added_lines(f"{start}^", start, path)
            added += [lines[number] for number in sorted(new)]
            for test in find_tests(path, lines, language):
                named = re.search(rf"\b{re.escape(test.name)}(?!\w)", failed)
                if named or new & set(range(test.at, test.at + len(test.lines))):
                    tests.append(test)
    old = {path: repository.text(f"{start}^", path) for path in tests_half(repository, commit)}
    calls = recorded_calls(repository, commit, source, language)
    return Fix(language, files, source, tests, old, added, passing, calls)


def recorded_calls(
    repository: Repository, commit: Commit, source: str, language: Language
) -> list[list[str]]:
    if not language.record:
        return []
    log = repository.root / ".git" / "calls"
    log.write_text("")
    recorder = language.record.replace("TEXT", language.string(str(log)))
    repository.commit(commit.id, {source: f"{repository.text(commit.id, source)}\n{recorder}\n"})
    repository.run(repository.check)
    return [line.split("\t") for line in dict.fromkeys(log.read_text().split("\n")) if line]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def find_tests(path: str, lines: list[str], language: Language) -> list[Test]:
    tests = []
    for at, line in enumerate(lines):
        opening = re.match(language.test, line)
        if opening and (language is not RUST or "#[test]" in lines[at - 1]):
            inside = (f"{indent_of(line)} ", f"{indent_of(line)}\t", "#")
            body = takewhile(lambda it, by=inside: not it or it.startswith(by), lines[at + 1 :])
            end = at + 1 + len(list(body)) + (language is not PYTHON)
            tests.append(Test(path, opening["name"], opening["arg"], lines[at:end], at))
    return tests
