"""Simulating a round's paths: by the checks, by a program, or by the model's own account."""

import zlib
from contextlib import AbstractContextManager
from functools import partial

from iterant import events
from iterant.checks.criteria import reply_schema
from iterant.engine.compute import run_python
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Reply
from iterant.strategies import feedback
from iterant.strategies.attempt import Attempt
from iterant.strategies.explore import agreement, ending, growing, prompts, reading
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import Path, State, Trial

# A program that ran is evidence and no more: alone, agreement halves this.
PROGRAM_SCORE = 0.8


async def simulate(run: Run, site: Workspace, state: State, steps: Steps) -> list[str]:
    """Try the untried paths, until an answer is found. Returns those that were tried."""
    paths, settings = state.tree.untried, run.settings
    # A small model is served a call at a time, and a budget would cut every reply short at once.
    # In both cases, taking turns saves the calls that come after the answer.
    limited = settings.token_budget or settings.max_cost
    in_turn = not state.classic and (limited or (await run.traits()).small)
    for group in [[path] for path in paths] if in_turn else [paths]:
        if not ending.is_answered(run, state):
            await _try(run, site, state, steps, group)
    for path in state.tree.untried:
        growing.drop(run, path, "not needed")
    if not state.ratchet.criteria and not state.classic:
        _weigh(run, state)
    return [path.id for path in paths if path.trial]


async def _try(run: Run, site: Workspace, state: State, steps: Steps, paths: list[Path]) -> None:
    if not state.ratchet.criteria and not run.settings.compute:
        await run.together([partial(_imagine, run, state, steps, path) for path in paths])
        return
    replies = await run.together([partial(_draft, run, state, steps, path) for path in paths])
    # Programs and checks share a folder, and may need a person's consent, so they take turns.
    for path, reply in zip(paths, replies, strict=True):
        if not state.ratchet.finished:
            with _under(run, path, "checking"):
                _record(run, state, path, await _ground(run, site, state, path, reply))


def _under(run: Run, path: Path, step: str) -> AbstractContextManager[None]:
    """Journal by path, so that a resume with other settings pairs each verdict with its answer."""
    return run.journal.branch(f"{step} {path.id}{' by program' * run.settings.compute}")


async def _imagine(run: Run, state: State, steps: Steps, path: Path) -> None:
    with _under(run, path, "simulating"):
        # Asked for a score, a small model leaves out the working, and the score says little.
        unscored = not state.classic and (await run.traits()).small
        found = await (steps.work_out if unscored else steps.simulate)(path.text)
        _record(run, state, path, Trial(found.outcome, found.score, found.errors, "model"))


async def _draft(run: Run, state: State, steps: Steps, path: Path) -> Reply:
    parent = state.tree.parent_of(path)
    failed = parent.trial if parent and parent.trial and parent.trial.scored_by != "model" else None
    setback = failed.errors if failed else ""
    with _under(run, path, "drafting"):
        if run.settings.compute:
            return await steps.ask("program", prompts.program(path.text, setback))
        schema = reply_schema(state.ratchet.criteria)
        prompt = prompts.carry_out(path.text, setback, bare=schema is not None)
        return await steps.ask("answer", prompt, schema, path=path.text)


async def _ground(run: Run, site: Workspace, state: State, path: Path, reply: Reply) -> Trial:
    text, checked = reply.message.text, bool(state.ratchet.criteria)
    program = reading.read_program(text) if run.settings.compute else None
    if program is not None:
        path.program = zlib.crc32("".join(program.split()).encode(errors="replace"))
        ran = await run_python(run, site, program)
        if ran.failure:
            return Trial("", 0.0, ran.failure, "program")
        if checked:
            return await _check(run, site, state, ran.output, cut_off=False)
        return Trial(ran.output, PROGRAM_SCORE, "", "program")
    if checked:
        return await _check(run, site, state, reading.read_answer(text), cut_off=reply.cut_off)
    guess = reading.read_simulation(text).outcome
    return Trial(guess, 0.0, "It gave no Python program to run.", "model")


async def _check(run: Run, site: Workspace, state: State, answer: str, *, cut_off: bool) -> Trial:
    ratchet, number = state.ratchet, run.state.iterations + 1
    attempt = await ratchet.evaluate(run, site, number, answer, cut_off=cut_off)
    if ratchet.best is None or ratchet.score(attempt) > ratchet.score(ratchet.best):
        state.dry = 0
    await ratchet.keep(run, site, attempt)
    errors = feedback.what_failed(attempt, ratchet.failures(attempt))
    return Trial(attempt.text, _score(attempt), errors, "checks")


def _score(attempt: Attempt) -> float:
    """The share of the criteria that pass, with up to half a mark for a near miss."""
    marks = [1.0 if v.passed else v.finding.closeness / 2 for v in attempt.verdicts]
    return 0.0 if attempt.flaw else round(sum(marks) / len(marks), 3)


def _weigh(run: Run, state: State) -> None:
    tree = state.tree
    if len({path.root for path in tree.paths}) < 2:
        return
    camps = agreement.camps(tree.paths, run.settings.task)
    for path in tree.paths:
        before, path.weighed = path.verdict, agreement.weigh(path, camps)
        if path.verdict != before:
            _report(run, path)
    ending.publish(run, state)


def _record(run: Run, state: State, path: Path, trial: Trial) -> None:
    path.trial = trial
    _report(run, path)
    if not state.ratchet.criteria:
        ending.publish(run, state)


def _report(run: Run, path: Path) -> None:
    if verdict := path.verdict:
        run.emit(events.PathScored(path=path.id, **vars(verdict)))
