"""Before any work: is there something to guard, a number to improve, and a file to change?"""

from iterant.engine.objective import Attempt
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.evaluators.metric import Survey
from iterant.options import WALL_TIME
from iterant.strategies.evidence import evaluated
from iterant.strategies.optimize.ratchet import MetricRatchet, NoNumber, Record
from iterant.wording import some


async def measure_start(ratchet: MetricRatchet) -> Record | Stop:
    """Leaves the board and the workspace at the start."""
    run, board, workspace = ratchet.run, ratchet.board, ratchet.workspace
    board.best = None
    if (start := board.baseline) is None:
        text = Attempt(0, run.settings.start or "", [])
        start = board.best = await evaluated(run, workspace, board, text)
        ratchet.report(start)
    await workspace.roll_back(start.snapshot)
    ratchet.publish()
    if failures := board.failures(start):
        criterion, found = failures[0]
        return Stop(
            "error",
            f'"{criterion.text}" fails before the work ({found.evidence}), so it guards nothing',
            "make it pass, as `iterant iterate` can, or name its failing tests with "
            "--ignore-failing, then resume",
        )
    survey = await ratchet.meter.survey(start)
    roles = survey.roles
    try:
        if survey.first.value is None:
            raise NoNumber(survey.first)
        if survey.watched and roles.data and not (roles.work or roles.builds):
            return Stop(
                "error",
                f"All that the benchmark reads would be protected ({some(roles.fixed)})",
                "name what the work may change with --allow-edit, then resume",
            )
        _describe(run, survey, on_files=workspace.files is not None)
        await ratchet.protect_with(survey)
        return await ratchet.measure_start(start, survey)
    except NoNumber as error:
        if error.found.output:
            run.notice(f"The benchmark's output ended with:\n{error.found.output}")
        return Stop(
            "error",
            f"The benchmark gives no number before the work: {error}",
            f"put that right, or choose with --metric NAME or --metric {WALL_TIME}, then resume",
        )


def _describe(run: Run, survey: Survey, *, on_files: bool) -> None:
    roles, choice, benchmark = survey.roles, survey.choice, run.settings.benchmark
    assert benchmark
    source = f"what {benchmark.function} returns"
    if choice:
        picks = "; on the command line, --metric picks another"
        others = f"{picks}: {some(choice.others)}" if choice.others else ""
        which = "the last" if choice.first.form == "bare" else survey.name
        source = f'{which} in "{choice.first.line}"{others}'
    elif survey.name == WALL_TIME:
        source = "the benchmark's own running time"
    run.notice(f"The number to {benchmark.goal} is {source}.")
    if not on_files:
        return
    if roles.guessed and not roles.self_reported:
        run.warn(
            "assumed_work",
            f"{some(roles.freed)} was taken to be the work, as the benchmark reads nothing else "
            "that could be. If it is the benchmark's own, name it on the command line with "
            "--protect.",
        )
    elif roles.freed:
        run.notice(f"Taken to be the work, and so free to edit: {some(roles.freed)}.")
    if roles.self_reported:
        run.warn(
            "self_reported",
            "The work may edit the code that gives the number, so read the diff before you "
            "believe a gain. A separate benchmark script would be protected.",
        )
    if not run.settings.criteria:
        run.warn("unguarded", "No check guards the work, so a gain may come from breaking it.")
    if survey.unchecked:
        run.notice(
            f"The benchmark runs {some(survey.unchecked)}, which no check reads and the work may "
            "change. Name what is the benchmark's own on the command line, with --protect."
        )
    if roles.too_large:
        run.warn("unprotected", f"Too large to be protected: {some(roles.too_large)}.")
    if not survey.watched:
        run.notice(
            "What the benchmark reads could not be seen; "
            "name its data on the command line, with --protect."
        )
    if set(survey.stored_builds) & set(roles.builds):
        run.notice(
            f"{some(survey.stored_builds)} will be rebuilt for each measurement, if the benchmark "
            "can; list builds in .gitignore to have them kept."
        )
