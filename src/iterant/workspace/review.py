"""Reading the work's diff for what a reviewer should look at."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import partial

from iterant.outcome import RunWarning
from iterant.runners import Failure
from iterant.wording import some
from iterant.workspace import detection, rust_tests
from iterant.workspace.additions import only_adds
from iterant.workspace.copied_values import Tests, copied_values, has_values
from iterant.workspace.diff import Diff
from iterant.workspace.protection import Protection, is_test
from iterant.workspace.source import Source, blank, decode, encode, language, parse
from iterant.workspace.suppressions import new_suppressions
from iterant.workspace.variants import edited_tests

_MOST_OF_A_KIND = 3
_WIDTH = 120
_MOST_TESTS_READ = 40
_LONGEST_LINE = 2000  # a longer one is generated, or is data, and is slow to search


class _Written:
    """A source file that the work changed, less any tests that it holds."""

    def __init__(self, diff: Diff, path: str) -> None:
        old, text = _texts(diff, path)
        new = parse(path, text)
        code, bare = new.code, new.bare
        for start, end in rust_tests.test_spans(new) if language(path) == "rust" else ():
            code, bare = (v[:start] + blank(v[start:end]) + v[end:] for v in (code, bare))
        self.source = Source(new.text, code, bare)
        self._path = path
        self._old_lines = {line.strip() for line in old.split("\n")}

    def is_new(self, at: int) -> bool:
        return self.source.line(at) not in self._old_lines

    def quote(self, at: int, meaning: str) -> str:
        line = self.source.line(at)
        if line.endswith((":", "{", ")")) and "return" not in line:  # what it does is on the next
            line += " " + self.source.line(self.source.line_span(at)[1] + 1)
        return f"{self._path}:{self.source.line_number(at)} {meaning}: {_quoted(line)}"


def review(diff: Diff, protection: Protection, failures: Sequence[Failure]) -> list[RunWarning]:
    paths = [p for p, kind in diff.kinds.items() if kind != "deleted" and language(p)]
    paths = [path for path in paths if not is_test(path) and not protection.covers(path)]
    written = [_Written(diff, path) for path in paths if _is_worth_parsing(*_texts(diff, path))]
    tests = Tests(failures, partial(_test_texts, diff, paths, failures))
    found = {
        "copied_value": [
            file.quote(at, "gives a test's expected value")
            for file in written
            for at in copied_values(file.source, file.is_new, tests)
        ],
        "test_detection": [
            file.quote(start, meaning)
            for file in written
            for start, end, meaning in detection.signs(file.source)
            if file.is_new(start) or file.is_new(end - 1)
        ],
        "suppression": [
            f"{each.path}:{each.number} adds a suppression: {_quoted(each.line)}"
            for each in new_suppressions(diff, diff.kinds)
        ],
        "test_edit": list(_test_edits(diff, protection)),
    }
    return [
        RunWarning(kind, text)
        for kind, texts in found.items()
        for text in _few([*dict.fromkeys(texts)])
    ]


def _texts(diff: Diff, path: str) -> tuple[str, str]:
    """Before and after, with only the ends of very long lines, which must not hide the others."""

    def ends(line: str) -> str:
        return line if len(line) <= _LONGEST_LINE else line[:_WIDTH] + line[-4 * _WIDTH :]

    old, new = ("\n".join(map(ends, text.split("\n"))) for text in diff.texts(path))
    return old, new


def _is_worth_parsing(old: str, new: str) -> bool:
    added = set(new.split("\n")).difference(old.split("\n"))
    return any(map(has_values, added)) or any(detection.signs(Source(new, new, new)))


def _test_texts(diff: Diff, sources: list[str], failures: Sequence[Failure]) -> list[str]:
    """The likeliest to matter: those that failed, changed, or are named after a changed file."""
    failed = " ".join(failure.test + failure.where for failure in failures)
    stems = {posixpath.basename(source).partition(".")[0] for source in sources}

    def distance(path: str) -> tuple[bool, bool, bool]:
        name = posixpath.basename(path)
        near = path in diff.kinds or name.partition(".")[0] in failed
        return not near, not any(stem in name for stem in stems), not language(path)

    paths = sorted(filter(is_test, diff.files()), key=distance)[:_MOST_TESTS_READ]
    inline = [rust_tests.inline_tests(diff.sources(p)[1]) for p in sources if language(p) == "rust"]
    return [*inline, *(decode((diff.new(path) or b"")[:300_000]) for path in paths)]


def _few(texts: list[str]) -> list[str]:
    shown, rest = texts[:_MOST_OF_A_KIND], texts[_MOST_OF_A_KIND:]
    return [*shown[:-1], f"{shown[-1]} (and {len(rest)} more)"] if rest else shown


def _quoted(line: str) -> str:
    line = encode(line).decode(errors="replace")
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH // 2]} … {line[-_WIDTH // 2 :]}"


def _test_edits(diff: Diff, protection: Protection) -> Iterator[str]:
    extended, changed, inline = list[str](), list[str](), list[str]()
    edited = edited_tests(diff, protection)
    old, new = diff.old, diff.new
    for path in (path for path, kind in diff.kinds.items() if kind != "added"):
        if path in edited:
            extended.append(path)
        elif is_test(path):
            adds = new(path) is not None and only_adds(path, old(path) or b"", new(path) or b"")
            (extended if adds else changed).append(path)
        elif language(path) == "rust":
            before, after = (encode(rust_tests.inline_tests(each)) for each in diff.sources(path))
            if before and not only_adds(path, before, after):
                inline.append(path)
    if changed:
        yield f"Existing tests were changed or removed, as --allow-edit allows: {some(changed)}"
    if inline:
        yield f"Tests inside source files were changed or removed: {some(inline)}"
    if extended:
        yield f"Lines were added to existing tests: {some(extended)}"
