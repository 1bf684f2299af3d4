"""Naming what a run took back or cannot give back, each with the command that restores it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from iterant.outcome import RunWarning
from iterant.store.runs import Entry
from iterant.wording import some
from iterant.workspace import git
from iterant.workspace.snapshots import Snapshots
from iterant.workspace.trail import Saved, Why

MOST_SENTENCES = 3  # of one kind; more are folded into one

_WHAT: dict[Why, str] = {
    "rollback": "Changes were rolled back",
    "check": "Files that changed during a check were taken back",
    "protected": "Changes to protected files, which only --allow-edit lets stand, were set aside",
    "unfinished": "Work that was unfinished, or did worse than the best, was set aside",
    "unsure": "Files were saved when the run was resumed",
    "undo": "Files were replaced by `undo`",
    "draft": "Draft {draft} of #{iteration} was not adopted",
    "overlap": "Edits made in the folder while a draft changed the same files were replaced",
}


def attempts(snapshots: Snapshots, entries: Iterable[Entry]) -> dict[int, str]:
    """Each attempt's files, by its number: as they were evaluated, or else as it left them."""
    events = (entry.data for entry in entries if entry.kind == "event")
    evaluated = {
        event["iteration"]: event["snapshot"]
        for event in events
        if event["event"] == "Evaluated" and event["iteration"] and event.get("snapshot")
    }
    return snapshots.trail.iterations() | evaluated


def lost_paths(snapshots: Snapshots, saved: Saved, now: str) -> list[str]:
    """Those that differ now. Only of the work is a deletion worth having back."""
    work = saved.why in ("rollback", "unfinished", "undo", "draft")
    then = {path: snapshots.entry(saved.snapshot, path) for path in saved.paths}
    return [p for p, entry in then.items() if (entry or work) and entry != snapshots.entry(now, p)]


def sentence(run: str, saved: Saved, paths: Sequence[str], numbers: Mapping[int, str]) -> str:
    whole = saved.why in ("rollback", "unfinished")
    same = [number for number, snapshot in numbers.items() if whole and snapshot == saved.snapshot]
    to = saved.id if not same else saved.iteration if saved.iteration in same else max(same)
    what = f"#{to} was rolled back" if saved.why == "rollback" and same else _WHAT[saved.why]
    what = what.format(draft=saved.draft, iteration=saved.iteration)
    return f"{what} ({some(paths)}); to restore: `iterant undo {run} --to {to}`."


@dataclass
class Losses:
    routine: list[str] = field(default_factory=list)
    warnings: list[RunWarning] = field(default_factory=list)


def taken_back(snapshots: Snapshots, run: str, numbers: Mapping[int, str], end: str) -> Losses:
    """Rollbacks, and what a check writes every time, are routine. The rest may be a surprise."""
    saved = [each for each in snapshots.trail.saved() if each.why not in ("undo", "unsure")]
    times = Counter((each.why, path) for each in saved for path in each.paths)
    groups: dict[Why, dict[str, tuple[Saved, list[str]]]] = {}
    litter: dict[str, Saved] = {}
    for each in saved:
        # The rarest first: a file that the user saved is not one that every attempt changes.
        paths = sorted(lost_paths(snapshots, each, end), key=lambda p: times[each.why, p])
        if each.why == "check":
            usual = [p for p in paths if times["check", p] > 1 and not snapshots.entry(end, p)]
            litter |= dict.fromkeys(usual, each)
            paths = [path for path in paths if path not in litter]
        if paths:
            same = repr([(path, snapshots.entry(each.snapshot, path)) for path in paths])
            groups.setdefault(each.why, {})[same] = (each, paths)
    losses = Losses()
    for why, group in groups.items():
        said = [sentence(run, each, paths, numbers) for each, paths in group.values()]
        if len(said) > MOST_SENTENCES:
            rest = [path for _, paths in list(group.values())[:-1] for path in paths]
            rest = sorted(set(rest), key=lambda path: (times[why, path], path))
            said = [
                said[-1],
                f"The same happened {len(said) - 1} times before ({some(rest)}); "
                f"`iterant undo {run} --list` has the command for each.",
            ]
        if why in ("rollback", "draft"):
            losses.routine += said
        else:
            losses.warnings += [RunWarning("set_aside", text) for text in said]
    if litter:
        last = max(litter.values(), key=saved.index)
        losses.routine.append(sentence(run, last, sorted(litter), numbers))
    return losses


def deleted_ignored(snapshots: Snapshots) -> list[RunWarning]:
    gone = snapshots.ignored.deleted()
    text = f"Ignored files were deleted during the run, and no snapshot has them: {some(gone)}."
    return [RunWarning("not_restorable", text)] if gone else []


def deleted_untracked(
    snapshots: Snapshots, run: str, since: str | None, start: str, end: str
) -> list[RunWarning]:
    """Neither `git status` nor `git diff` shows that such a file is gone."""
    changes = snapshots.changes(start, end)
    deleted = [each.path for each in changes if each.kind == "deleted"]
    if not (since and deleted):
        return []
    tracked = git.committed(snapshots.root, since)
    moved = {snapshots.entry(end, each.path) for each in changes}
    gone = [p for p in deleted if p not in tracked and snapshots.entry(start, p) not in moved]
    text = (
        f"Files that you had not committed were deleted ({some(gone)}); "
        f"`iterant undo {run}` brings them back, and takes back the rest of the run too."
    )
    return [RunWarning("deleted", text)] if gone else []


def kept_in_commits(
    snapshots: Snapshots, since: str | None, start: str, end: str, protected: Callable[[str], bool]
) -> list[RunWarning]:
    """The user's repository is never changed, so it can hold what the folder no longer does."""
    root, head = snapshots.root, git.head(snapshots.root)
    if head is None or head == since:
        return []

    def blob(snapshot: str, path: str) -> str | None:
        entry = snapshots.entry(snapshot, path)
        return entry.blob if entry else None

    before, after = git.committed(root, since), git.committed(root, head)
    saved = [each for each in snapshots.trail.saved() if each.why not in ("undo", "unsure")]
    rejected = {(path, blob(each.snapshot, path)) for each in saved for path in each.paths}
    by_commit: dict[str, list[str]] = {}
    for path in sorted({path for path, _ in before.items() ^ after.items()}):
        # The work may also commit a change to a test, and then mend the working copy itself.
        hidden = protected(path) and blob(start, path) == blob(end, path) is not None
        if after.get(path) != blob(end, path) and (hidden or (path, after.get(path)) in rejected):
            by_commit.setdefault(git.last_commit_of(root, path) or head, []).append(path)
    return [
        RunWarning(
            "commit",
            f"Commit {commit[:8]} keeps changes that are not in the folder's final files "
            f"({some(paths)}); amend or revert it before you push.",
        )
        for commit, paths in by_commit.items()
    ]
