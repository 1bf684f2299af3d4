"""The two ends of a goal that a coding agent works on: its plan, and the review of the work."""

from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field, replace

from iterant import plans
from iterant.engine.fork import Fork
from iterant.engine.objective import NOT_RUN, Scoreboard
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.errors import UsageError
from iterant.strategies.ratchet import Ratchet
from iterant.wording import one_line, some
from iterant.workers import feedback
from iterant.workers.base import Brief, Worker

FILE = "plan.md"
TRIES = 3
MOST_TASKS = 50
PROMPT = """\
Write a plan for the goal below. Read the repository first, but do none of the work: you are in a \
copy, which is thrown away.

Each task goes to an agent that starts afresh, and is checked and committed by itself. So make \
each one whole, say in it all that its agent must know, and use as few as the goal needs. A task \
should leave the project working, and name a command that fails until it is done.

Reply with the plan alone, in this form:

    # A title

    What every task must know.

    ## Task 1: What to do

    How, and in which files.

    Acceptance criteria:
    - [ ] `a command` passes

    ## Task 2: What to do next

    Depends on: Task 1

The goal:"""


@dataclass(frozen=True)
class Start:
    """The files before any work, and the goal's checks on them, by their texts."""

    snapshot: str
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


async def write_plan(run: Run, workspace: Workspace) -> None:
    """The result is the plan. The data is a `Start`."""
    board, files = Scoreboard(), workspace.files
    assert files
    await Ratchet(run, workspace, board).prepare(infer=False)
    assert board.baseline
    start = Start(files.start)
    for at in board.on_files:
        if (found := board.baseline.evaluations[at]) != NOT_RUN:
            (start.passed if found.passed else start.failed).append(board.criteria[at].text)
    run.state.criteria, run.state.snapshot, run.state.data = [], None, asdict(start)
    fork = Fork(run, workspace, await run.once("base", str, files.with_kept), 1)
    try:
        async with fork.opened(nullcontext) as copy:
            run.state.result = await _ask(run.settings.worker.load()(run, copy), board)
    finally:
        await fork.close()


async def _ask(worker: Worker, board: Scoreboard) -> str:
    run, problem = worker.run, ""
    task = feedback.paragraphs(
        PROMPT, run.settings.task, feedback.requirements(board.criteria), run.settings.background
    )
    first = Brief(1, task, (), False, board, None, "", (), (), 0, 0)
    for number in range(1, TRIES + 1):
        again = problem and f"Your last reply could not be used: {problem}"
        brief = replace(first, number=number, task=feedback.paragraphs(task, again))
        result = await worker.attempt(brief)
        run.state.iterations = number
        try:
            if result.flaw:
                raise UsageError(f"{result.flaw}.")
            return _plan_in(result.text)
        except UsageError as error:
            problem = str(error)
        if result.stop:
            raise result.stop
        run.notice(f"That is no usable plan: {problem}")
    raise Stop("stuck", f"The agent wrote no usable plan in {TRIES} tries. The last: {problem}")


def _plan_in(reply: str) -> str:
    """An agent may put its plan in a code block, between words of its own."""
    from markdown_it import MarkdownIt

    for token in MarkdownIt("commonmark").parse(reply):
        if token.type == "fence" and token.info.strip() in ("", "md", "markdown", "json"):
            with suppress(UsageError):
                return _usable(token.content)
    return _usable(reply)


def _usable(text: str) -> str:
    tasks = plans.parse_plan(text.encode(), FILE).tasks
    if any(task.done or task.skip for task in tasks):
        raise UsageError("it marks a task as done or skipped; list only what is still to do.")
    if len(tasks) > MOST_TASKS:
        raise UsageError(f"it has over {MOST_TASKS} tasks; make them larger.")
    return text.strip() + "\n"


async def review(run: Run, workspace: Workspace, *, start: Start) -> None:
    """Try the goal's criteria on the files. `background` names those that a judge is to read."""
    board, files, guard = Scoreboard(), workspace.files, workspace.guard
    ratchet = Ratchet(run, workspace, board)
    await ratchet.prepare(infer=False)
    assert files and guard and board.baseline
    # All the tasks count as one attempt, so no suppression or added test line may carry a check.
    guard.since, board.baseline = start.snapshot, replace(board.baseline, snapshot=start.snapshot)
    for at in (at for at in board.on_files if board.criteria[at].text in start.failed):
        failed = replace(board.baseline.evaluations[at], passed=False)
        board.baseline = board.baseline.with_evaluation(at, failed)
    attempt = await ratchet.evaluate(run.settings.background)
    run.state.criteria = board.results(attempt)
    if failing := [f"{c.text} ({c.evidence})" for c in run.state.criteria if not c.passed]:
        raise Stop("stuck", f"The goal is not reached: {one_line('; '.join(failing), 600)}.")
    if attempt.snapshot != files.start:
        changed = some(workspace.modified(files.start, attempt.snapshot))
        raise Stop("stuck", f"The goal's checks pass only with other content in {changed}.")
