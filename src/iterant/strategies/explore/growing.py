"""Growing the tree: first hypotheses, then reflection, revision and selection."""

from collections.abc import Sequence
from functools import partial

from iterant import events
from iterant.engine.run import Run
from iterant.strategies.explore import agreement, policy, prompts
from iterant.strategies.explore.reading import reports_errors
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import Path, State, Tree

DIRECT_ROUNDS = 2


def plant(run: Run, tree: Tree) -> None:
    """Add the direct path, or one more try of it."""
    tries = max((prompts.try_of(path.text) for path in tree.paths), default=0)
    _propose(run, tree, [prompts.direct(tries + 1)], None, 1)


async def grow(run: Run, state: State, steps: Steps) -> None:
    """Leave at most `max_paths` live paths, with those that are new still untried."""
    tree, width = state.tree, run.settings.max_paths
    if run.state.iterations:
        await _revise_and_select(run, state, steps)
    if state.classic and tree.paths:
        return
    if await _tries_directly(run, state):
        for _ in range(width - len(tree.live)):
            plant(run, tree)
    elif (room := width - len(tree.live)) > 0:
        roots = [path.text for path in tree.paths if path.parent is None]
        texts = await steps.hypothesise(room, roots if run.state.iterations else ())
        _propose(run, tree, texts, None, room)
    if not tree.paths:
        plant(run, tree)


def drop(run: Run, path: Path, reason: str) -> None:
    path.live = False
    run.emit(events.PathDropped(path=path.id, reason=reason))


async def _tries_directly(run: Run, state: State) -> bool:
    """A small model's hypotheses cost as much as an answer each round, and seldom guide it.

    They wait until plain tries have failed. Prose gains nothing from tries: no vote can count it.
    """
    if state.classic or run.settings.compute or run.state.iterations >= DIRECT_ROUNDS:
        return False
    paths = state.tree.paths
    answered = any(path.trial and path.trial.outcome for path in paths)
    is_prose = answered and not agreement.camps(paths, run.settings.task)
    return (bool(state.ratchet.criteria) or not is_prose) and (await run.traits()).small


async def _revise_and_select(run: Run, state: State, steps: Steps) -> None:
    tree, threshold = state.tree, run.settings.keep_threshold
    weak = [path for path in tree.live if policy.is_weak(path, threshold) and not path.reflected]
    weak = policy.ranked(weak, threshold)
    if not state.classic:
        small = (await run.traits()).small
        for path, reason in policy.not_worth_revising(weak, tree, threshold, small=small):
            drop(run, path, reason)
        weak = [path for path in weak if path.live]
    await _revise(run, state, steps, weak)
    if state.classic:
        chosen = _chosen(run, tree, await steps.select([path.text for path in tree.live]))
    else:
        chosen = policy.shortlist(tree.live, weak, run.settings.max_paths)
    for path in tree.live:
        if path not in chosen:
            drop(run, path, "not selected")


async def _revise(run: Run, state: State, steps: Steps, weak: Sequence[Path]) -> None:
    """Replace each path by its revisions."""

    async def revisions(path: Path) -> list[str]:
        with run.journal.branch(f"revising {path.id}"):
            advice = await steps.reflect(_trouble(path, bare=state.classic))
            run.emit(events.PathReflected(path=path.id, feedback=advice))
            return await steps.revise(path.text, advice)

    answers = await run.together([partial(revisions, path) for path in weak])
    most = run.settings.max_paths if state.classic else prompts.REVISIONS
    for path, texts in zip(weak, answers, strict=True):
        path.reflected = True
        if _propose(run, state.tree, texts, path.id, most):
            path.live = False
        elif not state.classic:
            drop(run, path, "its revisions were nothing new")


def _trouble(path: Path, *, bare: bool) -> str:
    """`bare` gives the errors alone where there are any, as `meta_reflect` expects."""
    trial = path.trial
    assert trial is not None
    if not reports_errors(trial.errors):
        return prompts.attempt(path.text, trial.outcome, f"It scored only {trial.score}.")
    return trial.errors if bare else prompts.attempt(path.text, trial.outcome, trial.errors)


def _chosen(run: Run, tree: Tree, texts: Sequence[str]) -> list[Path]:
    """The paths that the model selected. If it named none, the best by score."""
    width, chosen = run.settings.max_paths, list[Path]()
    for text in texts:
        known = tree.find(text)
        if len(chosen) < width and known not in chosen:
            chosen += [known] if known else _propose(run, tree, [text], None, 1)
    for path in chosen:
        path.live = True
    return chosen or policy.ranked(tree.live, run.settings.keep_threshold)[:width]


def _propose(
    run: Run, tree: Tree, texts: Sequence[str], parent: str | None, most: int
) -> list[Path]:
    added: list[Path] = []
    for text in texts:
        if len(added) < most and tree.find(text) is None:
            added.append(tree.add(text, parent))
            run.emit(events.PathProposed(path=added[-1].id, parent=parent, text=text))
    return added
