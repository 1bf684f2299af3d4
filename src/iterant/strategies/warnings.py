"""What a reviewer should know of how the checks saw the attempt that a run ends on."""

from iterant.engine.objective import Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.outcome import RunWarning
from iterant.wording import some


def about(run: Run, board: Scoreboard, attempt: Attempt, *, unchanged: bool) -> list[RunWarning]:
    warnings = []
    if unchanged or (attempt.lacks and attempt.idle):
        why = (
            "the work did not fix them"
            if board.failed_at_start()
            else "they passed before the work"
        )
        text = f"No file changed, so the checks do not show that the task is done: {why}."
        warnings.append(RunWarning("unchanged", text))
    elif attempt.lacks:
        text = "The checks pass, but no new test fails on the starting code, as --prove asks."
        warnings.append(RunWarning("unproven", text))
    if attempt.number and not attempt.idle and (silent := board.uncounted(attempt)):
        commands = some([f"`{board.criteria[at].spec['command']}`" for at in silent])
        text = (
            f"{commands} gave no counts, so the attempts that fail it could not be ranked. "
            f"The files are those of #{attempt.number}, which may not be the best; "
            f"`iterant undo {run.id} --to N` gives another's."
        )
        warnings.append(RunWarning("unranked", text))
    elif attempt.ties and not board.files_pass(attempt):
        text = (
            f"The checks counted the same for {some([f'#{n}' for n in attempt.ties])} and "
            f"#{attempt.number}, so they could not be ranked. The files are those of the last; "
            f"`iterant undo {run.id} --to N` gives another's."
        )
        warnings.append(RunWarning("unranked", text))
    for at, found in enumerate(attempt.evaluations):
        if found.excused:
            text = f"These tests still fail, as --ignore-failing allows: {some(found.excused)}."
            warnings.append(RunWarning("ignored_failures", text))
        elif not found.passed and (old := board.old_failures(attempt, at)):
            text = (
                f"The tests that still fail also failed at the start: {some(old)}. "
                "If they are not this task's, name them on the command line with --ignore-failing."
            )
            warnings.append(RunWarning("old_failures", text))
    return warnings
