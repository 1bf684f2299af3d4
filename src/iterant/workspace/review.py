"""Reading the work's diff for what a reviewer should look at."""

from collections.abc import Iterator, Sequence

from iterant.outcome import RunWarning
from iterant.runners import Failure
from iterant.workspace import rust_tests
from iterant.workspace.additions import only_adds
from iterant.workspace.diff import Diff
from iterant.workspace.protection import Protection, is_test, some
from iterant.workspace.source import encode, language
from iterant.workspace.suppressions import new_suppressions
from iterant.workspace.variants import edited_tests

_MOST_OF_A_KIND = 3
_WIDTH = 120


def review(diff: Diff, protection: Protection, failures: Sequence[Failure]) -> list[RunWarning]:
    found = {
        "suppression": [
            f"{each.path}:{each.number} adds a suppression: {_quoted(each.line)}"
            for each in new_suppressions(diff, diff.kinds)
        ],
        "test_edit": list(_test_edits(diff, protection)),
    }
    return [RunWarning(kind, text) for kind, texts in found.items() for text in _few(texts)]


def _few(texts: list[str]) -> list[str]:
    shown, rest = texts[:_MOST_OF_A_KIND], texts[_MOST_OF_A_KIND:]
    return [*shown[:-1], f"{shown[-1]} (and {len(rest)} more)"] if rest else shown


def _quoted(line: str) -> str:
    line = encode(line).decode(errors="replace")
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH // 2]} … {line[-_WIDTH // 2 :]}"


def _test_edits(diff: Diff, protection: Protection) -> Iterator[str]:
    extended, changed, inline = [], [], []
    edited = edited_tests(diff, protection)
    for path in (path for path, kind in diff.kinds.items() if kind != "added"):
        old, new = diff.old, diff.new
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
