"""When a search is over, and the answer that it ends on."""

from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.strategies.explore import agreement, policy
from iterant.strategies.explore.agreement import Camp
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import State


def is_answered(run: Run, state: State) -> bool:
    """Whether an answer has passed the checks or, where there are none, has enough behind it."""
    if state.ratchet.criteria:
        return state.ratchet.finished
    camps = _camps(run, state)
    camp = agreement.agreed(camps)
    weighed = [agreement.weigh(path, camps) for path in camp.paths] if camp else []
    return any(trial and (trial.score or 0) >= run.settings.keep_threshold for trial in weighed)


def is_settled(run: Run, state: State) -> bool:
    """Whether another round could add nothing that is wanted."""
    if is_answered(run, state):
        return True
    if state.ratchet.criteria or state.classic or not state.tree.live or state.tree.untried:
        return False
    return not any(policy.is_weak(path, run.settings.keep_threshold) for path in state.tree.live)


def publish(run: Run, state: State) -> None:
    """Without checks: have the run end on its best answer, should a limit end it now."""
    paths, camps = state.tree.paths, _camps(run, state)
    if _is_computed(camps) or (camps and camps[0].votes > 1):
        paths = camps[0].paths
    trials = (path.trial for path in policy.ranked(paths, run.settings.keep_threshold))
    run.state.result = next((trial.outcome for trial in trials if trial and trial.outcome), "")


def log_round(run: Run, state: State, tried: list[str]) -> None:
    scores = [
        f"path {path.id} " + ("unscored" if verdict.score is None else f"{verdict.score:.2f}")
        for path in state.tree.paths
        if path.id in tried and (verdict := path.verdict)
    ]
    run.state.log.append(f"#{run.state.iterations}: {', '.join(scores)}")


async def conclude(run: Run, state: State, steps: Steps) -> None:
    """Return if there is an answer to call done. No synthesis replaces one that has evidence."""
    decisions = run.state.decisions
    if state.ratchet.criteria:
        if not state.ratchet.finished:
            rounds = _counted(run.settings.max_iterations, "round")
            raise Stop("max_iterations", f"No answer passed in {rounds}; raise --max.")
        decisions.append("Ended on the first answer that passed, with no synthesis.")
        return
    camps = _camps(run, state)
    if _is_computed(camps):
        decisions.append(f"{_backing(camps, 'program')}; a program is evidence, not proof.")
        return
    # Between short answers a small model would only guess again.
    if not camps or not (await run.traits()).small:
        await _synthesise(run, state, steps, agreement.agreed(camps))
    if run.settings.compute:
        decisions.append("No program ran to an answer, so this is the model's own.")
    if camps:
        decisions.append(f"{_backing(camps, 'path')}; nothing checked it.")


async def _synthesise(run: Run, state: State, steps: Steps, agreed: Camp | None) -> None:
    tree, settings, standing = state.tree, run.settings, run.state
    tried = [path for path in tree.paths if path.trial]
    ranked = policy.ranked(tried, settings.keep_threshold)[: settings.max_paths]
    best = [path.text for path in (tree.live if state.classic else ranked)]
    memory = [path.text for path in tried]
    while not (text := await steps.synthesise(best, memory, standing.result if agreed else "")):
        if standing.result and not state.classic:
            standing.decisions.append("The synthesis was empty, so the best outcome stands.")
            return
        run.stop_once(Stop("stuck", "The model gave no answer; try another --model."))
    if agreed and not agreement.states(text, agreed.answer):
        standing.decisions.append("The synthesis left out the agreed answer, so it was set aside.")
    else:
        standing.result = text


def _camps(run: Run, state: State) -> list[Camp]:
    return [] if state.classic else agreement.camps(state.tree.paths, run.settings.task)


def _is_computed(camps: list[Camp]) -> bool:
    trial = camps[0].paths[0].trial if camps else None
    return trial is not None and trial.scored_by == "program"


def _backing(camps: list[Camp], noun: str) -> str:
    if camps[0].votes == 1:
        return f"No two independent {noun}s agreed on the answer"
    rest = f", against {_counted(len(camps) - 1, 'other answer')}" if camps[1:] else ""
    return f"{camps[0].votes} independent {noun}s agreed on the answer{rest}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
