"""Other versions of the work's files, on which running the checks shows what a pass is worth."""

import posixpath
import re

from iterant.workspace import manifests, rust_tests, suppressions
from iterant.workspace.diff import Contents, Diff
from iterant.workspace.globs import matches
from iterant.workspace.protection import Protection, is_test
from iterant.workspace.shared_settings import is_ini
from iterant.workspace.source import encode, language


def edited_tests(diff: Diff, protection: Protection) -> list[str]:
    return [
        path
        for path in diff.kinds
        if protection.covers(path)
        and (protection.is_test_file(path) or not (manifests.is_manifest(path) or is_ini(path)))
    ]


def original_tests(diff: Diff, protection: Protection) -> Contents:
    added = (path for path, kind in diff.kinds.items() if kind == "added" and is_test(path))
    # A Rust module is declared by its parent, which would not compile without it.
    removable = (path for path in added if not re.search(r"(?:^|/)src/.*\.rs$", path))
    contents: Contents = {p: None for p in removable if not matches(protection.allow_edit, p)}
    return contents | {path: diff.old(path) for path in edited_tests(diff, protection)}


def new_tests(diff: Diff, protection: Protection) -> Contents:
    present = [path for path, kind in diff.kinds.items() if kind != "deleted"]
    edited = edited_tests(diff, protection)
    contents: Contents = {p: diff.new(p) for p in present if is_test(p) or p in edited}
    rust = [path for path in present if language(path) == "rust" and path not in contents]
    contents |= rust_tests.new_tests_on_old_code(diff, rust)
    if not any(contents.values()):
        return {}
    lock_files = " ".join(manifests.LOCK_FILES.values()).split()
    return contents | {
        path: diff.new(path)
        for path in present
        if manifests.is_manifest(path) or posixpath.basename(path) in lock_files
    }


def without_suppressions(diff: Diff, protection: Protection) -> Contents:
    found = suppressions.new_suppressions(diff, diff.kinds)
    return {
        path: encode(
            suppressions.without(diff.texts(path)[1], [s for s in found if s.path == path])
        )
        for path in sorted({each.path for each in found})
        if not matches(protection.allow_edit, path)
    }
