"""The decisions of a search: what is weak, what is revised, what goes on. All are pure."""

from collections.abc import Sequence

from iterant.strategies.explore import markup
from iterant.strategies.explore.reading import reports_errors
from iterant.strategies.explore.tree import Path, Tree


def is_weak(path: Path, threshold: float) -> bool:
    """An unscored path is not weak, and one that failed a check is, whatever its score."""
    verdict = path.verdict
    if verdict is None or verdict.score is None:
        return False
    failed = verdict.scored_by in ("checks", "program") and bool(verdict.errors)
    return failed or verdict.score < threshold


def ranked(paths: Sequence[Path], threshold: float) -> list[Path]:
    """Best first. A path with no score stands just below those that are kept."""

    def rank(path: Path) -> tuple[float, bool]:
        score = path.verdict.score if path.verdict else None
        return (-threshold, True) if score is None else (-score, False)

    return sorted(paths, key=rank)


def not_worth_revising(
    weak: Sequence[Path], tree: Tree, threshold: float, *, small: bool
) -> list[tuple[Path, str]]:
    """The weak paths whose two calls are better spent on a new path, each with the reason."""
    passed_over: list[tuple[Path, str]] = []
    revised: dict[str, Path] = {}
    for path in weak:
        trial = path.trial
        answer = markup.key(trial.outcome) if trial and trial.scored_by == "checks" else ""
        reason = _futility(path, tree.parent_of(path), threshold, small=small)
        if not reason and (twin := revised.get(f"={answer}")):
            reason = f"the same answer as path {twin.id}"
        if not reason and small and revised:
            reason = "another path came nearer"
        if reason:
            passed_over.append((path, reason))
        else:
            revised[f"={answer}" if answer else path.id] = path
    return passed_over


def shortlist(live: Sequence[Path], revised: Sequence[Path], width: int) -> list[Path]:
    """Kept paths, then each weak path's first revision, best parent first, then the seconds."""
    place = {path.id: index for index, path in enumerate(revised)}

    def rank(path: Path) -> tuple[int, int]:
        if path.parent not in place or path.trial:
            return 0, 0
        return int(path.id.rpartition(".")[2]), place[path.parent]

    return sorted(live, key=rank)[:width]


def _futility(path: Path, parent: Path | None, threshold: float, *, small: bool) -> str:
    trial, before = path.trial, parent.trial if parent else None
    assert trial is not None
    doubted = trial.score is not None and trial.score < threshold
    if path.weighed and not doubted and not reports_errors(trial.errors):
        return "too few paths agree, and it has no fault to reflect on"
    if before and (before.outcome, before.errors) == (trial.outcome, trial.errors):
        return "it failed as its parent did"
    # A small model can be led from a near miss to a pass, but seldom from further away.
    if small and (trial.score or 0) <= ((before and before.score) or 0):
        return "no better than its parent" if before else "too far off to revise"
    return ""
