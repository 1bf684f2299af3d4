"""What a task's run is told, and what it is held to."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from iterant import checks, plans
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_final, is_holdout
from iterant.engine.compaction import middle_cut
from iterant.errors import UsageError
from iterant.outcome import Outcome, TaskOutcome
from iterant.runners.base import project_text
from iterant.runners.project import find_command, kinds_of
from iterant.wording import one_line, some
from iterant.workers import feedback

CONTEXT_TOKENS = 4000
GUIDANCE_TOKENS = 3000
SAID_TOKENS = 120
REMEMBERED = 5  # finished tasks
_NOT_CODE = re.compile(r"(?i)(readme|licen[cs]e).*|.*\.(md|txt|rst)|iterant\.ya?ml")
_RECIPE = re.compile(r"(?:(?P<make>make)|(?:npm|pnpm|yarn|bun)(?: run)?) (?P<name>[\w-]+)")
_SETTING_UP = (
    "The project is new. You may create its manifest, scripts and test settings, so that the "
    "checks run. They are protected once it has tests."
)


def text_of(task: plans.Task) -> str:
    """The task's own words. Only these can lift a protection, as a typed task's do."""
    return feedback.paragraphs(task.title, task.body.strip())


def background(
    plan: plans.Plan,
    task: plans.Task,
    *,
    name: str,
    handover: Sequence[str],
    retry: str,
    guidance: Sequence[str],
    setting_up: bool,
) -> str:
    """Its size has a bound, however long the plan is."""
    under = f', under "{one_line(" > ".join(task.headings), 300)}"' if task.headings else ""
    context = middle_cut(plan.context.strip(), CONTEXT_TOKENS)
    return feedback.paragraphs(
        f"This is one task of the plan in {name}{under}. Do only this one: the others have runs "
        "of their own. iterant ticks a task once it is shown to be done, and puts back your edits "
        "to that file; a task that you add to it is passed to the user as a proposal.",
        context and f"The plan says this of all its tasks:\n{context}",
        _SETTING_UP if setting_up else "",
        feedback.listed("The latest tasks that were finished:", handover),
        retry,
        middle_cut(feedback.guidance(guidance), GUIDANCE_TOKENS),
    )


def handover_line(task: plans.Task, outcome: Outcome, changed: Sequence[str]) -> str:
    said = " ".join(middle_cut(outcome.result, SAID_TOKENS).split())
    line = f"{one_line(task.title, 120)}: changed {one_line(some(changed), 300) or 'no file'}."
    return line + (said and f' Its worker said: "{said}"')


def retry_note(task: TaskOutcome, answer: str | None) -> str:
    """For the next try at a task that failed or was blocked."""
    what = "stopped to ask" if task.status == "blocked" else "failed"
    note = f"An earlier try at this task {what}, and its work was set aside: "
    return note + one_line(task.reason, 1200) + (f"\nThe user answered: {answer}" if answer else "")


def concealed(text: str, criteria: Sequence[Criterion]) -> str:
    """For what a later worker can read: a prompt, or a commit's message."""
    for command in commands_in([each for each in criteria if is_holdout(each)]):
        text = text.replace(" ".join(command.split()), "(a hidden check)")
    return text


def shared_criteria(given: Sequence[Criterion], plan: plans.Plan) -> list[Criterion]:
    known = commands_in(given)
    return [*given, *(checks.command(each) for each in plan.commands if each not in known)]


def commands_in(criteria: Sequence[Criterion]) -> list[str]:
    return [each.spec["command"] for each in criteria if each.kind == "command"]


def readings(
    task: plans.Task, shared: Sequence[Criterion], root: Path
) -> list[plans.TaskCriterion]:
    """What each of its criteria becomes. "Lint passes" runs the project's linter, as if typed."""
    shown = commands_in([each for each in shared if not (is_holdout(each) or is_final(each))])
    files = os.listdir(root) if task.criteria else []
    found = plans.task_criteria(
        task, shown, files, lambda path: project_text(root / path), partial(find_command, root)
    )
    return [_covered_once_written(each, shown, files) for each in found]


def require_commands(tasks: Sequence[plans.Task], shared: Sequence[Criterion], root: Path) -> None:
    """A judge cannot tell that a check passes, so a kind that nothing runs is refused."""
    for task in tasks:
        for reading in readings(task, shared, root):
            if reading.lacks:
                raise UsageError(
                    f"No {reading.lacks[0].removesuffix('s')} command was found in {root}, so "
                    f'"{one_line(reading.text, 80)}" of task {task.number} cannot be run; give one '
                    "with --check, or name it there, as in: `make check` passes."
                )


def _covered_once_written(
    reading: plans.TaskCriterion, checks: Sequence[str], files: Sequence[str]
) -> plans.TaskCriterion:
    """In a new project `npm test` cannot be followed to what it runs, so its name has to do."""
    named = {
        found["name"].replace("-", "").replace("test", "tests"): command
        for command in checks
        if (found := _RECIPE.fullmatch(command))
        if ("Makefile" if found["make"] else "package.json") not in files
    }
    if reading.lacks and named.keys() >= set(reading.lacks):
        return plans.TaskCriterion(
            reading.text, "covered", tuple(map(named.__getitem__, reading.lacks))
        )
    return reading


def own_criteria(task: plans.Task, shared: Sequence[Criterion], root: Path) -> list[Criterion]:
    """Those besides the shared ones. A task that has nothing to meet is judged by its words."""
    own: list[Criterion] = []
    for reading in readings(task, shared, root):
        known = commands_in([*shared, *own])
        own += reading.for_run() if reading.kind == "judged" else []
        own += [checks.command(each) for each in reading.commands if each not in known]
    return own if own or shared else [judged_by_its_words(task)]


def judged_by_its_words(task: plans.Task) -> Criterion:
    return checks.judged(f"The files show that the whole task is done: {one_line(task.title, 300)}")


def has_own_evidence(task: plans.Task, plan: plans.Plan, passed: Sequence[Criterion]) -> bool:
    """Whether any of these is about this task, so that it tells even where no file changed."""
    if any(each.kind == "judged" and each.text in task.criteria for each in passed):
        return True
    named: Mapping[bool, set[str]] = {True: set(), False: set(plan.commands)}
    for each in plan.tasks:
        named[each is task].update(c for found in plans.task_criteria(each) for c in found.commands)
    own = (named[True] - named[False]).intersection(commands_in(passed))
    return any(not kinds_of(command) for command in own)


def is_empty(root: Path, plan_file: Path) -> bool:
    """Whether the folder holds only the plan, notes and hidden files."""

    def files() -> Iterator[Path]:
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (Path(folder, name) for name in names if not name.startswith("."))

    return all(path == plan_file or _NOT_CODE.fullmatch(path.name) for path in files())
