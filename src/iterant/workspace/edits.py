"""Which edits to protected files may stand, and putting back the rest."""

from collections.abc import Collection
from dataclasses import dataclass

from iterant.workspace import manifests, shared_settings
from iterant.workspace.additions import only_adds
from iterant.workspace.diff import Diff
from iterant.workspace.globs import folders_of, matches
from iterant.workspace.protection import Protection
from iterant.workspace.snapshots import Snapshots


def permits(protection: Protection, path: str, old: bytes | None, new: bytes | None) -> bool:
    """Whether a protected file that was `old` at the start may be `new`."""
    if new is None or new == old or not protection.may_edit(path):
        return False
    if manifests.is_manifest(path) and not protection.is_test_file(path):
        return manifests.only_dependencies_differ(path, old, new, protection.mentioned)
    if shared_settings.is_ini(path) and not protection.is_test_file(path):
        mentioned = protection.mentioned
        return old is not None and shared_settings.only_unread_sections_differ(old, new, mentioned)
    if old is None:  # an empty conftest.py changes Python's import path
        return path.endswith("conftest.py") and b"fixture" in new and only_adds(path, b"", new)
    return only_adds(path, old, new)


@dataclass(frozen=True)
class Enforced:
    snapshot: str  # the files as they are left
    put_back: list[str]


def enforce(
    snapshots: Snapshots, protection: Protection, start: str, now: str, *, kept: str | None = None
) -> Enforced:
    """Take back each edit that may not stand. The caller has just taken `now`.

    A file goes back to its state in `kept`, if that may stand, so that what an earlier attempt
    added is not lost with it.
    """
    undone = set(put_back_ignored(snapshots, protection))
    for wanted in dict.fromkeys([kept or start, start]):
        if paths := _refused(snapshots, protection, Diff(snapshots, start, now)):
            _revert(snapshots, now, wanted, paths)
            undone |= paths
            now = snapshots.take()
    return Enforced(now, sorted(undone))


def put_back(snapshots: Snapshots, protection: Protection, start: str) -> list[str]:
    """Take back each edit that may not stand, and name the files."""
    return enforce(snapshots, protection, start, snapshots.take()).put_back


def put_back_ignored(snapshots: Snapshots, protection: Protection) -> list[str]:
    """No rollback reaches these, so no edit of them may stand. The caller has just scanned."""
    if not protection.ignored:
        return []
    now = snapshots.take_ignored(protection.looks_at, scanned=True)
    paths = set(filter(protection.covers, Diff(snapshots, protection.ignored, now).kinds))
    if paths:
        _revert(snapshots, now, protection.ignored, paths)
    return sorted(paths)


def _refused(snapshots: Snapshots, protection: Protection, diff: Diff) -> set[str]:
    def stands(path: str) -> bool:
        if not protection.may_edit(path) or (snapshots.root / path).is_symlink():
            return False
        return permits(protection, path, diff.old(path), diff.new(path))

    refused = {path for path in diff.kinds if protection.covers(path) and not stands(path)}
    # A lock file and the manifests that it was made from go back together or not at all.
    groups: dict[str, set[str]] = {}
    for path in filter(manifests.is_manifest, diff.kinds):
        if lock := next((p for p in reversed(manifests.locks_of(path)) if p in diff.kinds), None):
            groups.setdefault(lock, {lock}).add(path)
    for group in groups.values():
        if group & refused:
            refused |= {path for path in group if not matches(protection.allow_edit, path)}
    return refused


def _revert(snapshots: Snapshots, now: str, wanted: str, paths: Collection[str]) -> None:
    # What has taken the place of a protected file, or of its folder, goes too.
    places = {folder[:-1] for path in paths for folder in folders_of(path)}
    in_the_way = [
        change.path
        for change in snapshots.changes(wanted, now)
        if change.path in places or any(f[:-1] in paths for f in folders_of(change.path))
    ]
    snapshots.rewrite(now, wanted, {*paths, *in_the_way})
