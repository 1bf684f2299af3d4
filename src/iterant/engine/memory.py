"""Lessons that pass from one run to the next, for one agent and one caller."""

import logging
import re
from collections.abc import Sequence

from iterant import events
from iterant.engine.run import Run
from iterant.errors import MachineError
from iterant.store.lessons import Lessons

MOST_RECALLED = 6
# A lesson about what the agent lacked seldom names the tool that would have served.
_LIMITATION = re.compile(
    r"\b(?:tools?|cannot|(?:can|couldn)['’]t|could not|unable|unavailable|impossible|lack\w*"
    r"|no (?:\w+ )?(?:way|means|access)|not (?:available|possible|able))\b",
    re.I,
)
logger = logging.getLogger("iterant")


async def recall(run: Run, tools: Sequence[str]) -> list[str]:
    """The lessons that bear most on the task. A resumed run gets the same ones again."""
    settings = run.settings
    if not settings.memory:
        return []

    async def search() -> list[str]:
        found = Lessons(run.store.database).recall(
            settings.agent_name,
            settings.caller,
            settings.task,
            ttl_hours=settings.memory_ttl_hours,
            limit=MOST_RECALLED * 10,
        )
        sound = [each.text for each in found if not is_outdated(each.text, each.tools, tools)]
        return sound[:MOST_RECALLED]

    lessons = await run.once("recall", list[str], search)
    if lessons:
        run.emit(events.LessonsRecalled(lessons=lessons))
    return lessons


def is_outdated(lesson: str, then: Sequence[str] | None, now: Sequence[str]) -> bool:
    """Whether a change of tools may have made it false. `then` is None where it is not known.

    A lesson that is wrongly left out costs little, and a false one can make the agent give up.
    """
    if then is None:
        return bool(_LIMITATION.search(lesson))
    if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", lesson) for name in {*then} - {*now}):
        return True
    added = {*now} - {*then}
    subjects = tuple(word for name in added for word in _words(name))
    on_the_subject = any(word.startswith(subjects) for word in _words(lesson))
    return on_the_subject or bool(added and _LIMITATION.search(lesson))


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[^\W_a-z]+", text) if word[2:]]


def remember(run: Run, lessons: Sequence[str], tools: Sequence[str] | None) -> None:
    """Storing a lesson again only renews it, so this is safe to repeat after a resume.

    It never waits and never raises, so that a run can call it while it is being cancelled.
    """
    settings = run.settings
    if not settings.memory or not lessons:
        return
    try:
        Lessons(run.store.database).add(
            settings.agent_name,
            settings.caller,
            run=run.id,
            goal=settings.task,
            texts=run.journal.redacted(list(lessons)),
            tools=tools,
            ttl_hours=settings.memory_ttl_hours,
            max_entries=settings.memory_max_entries,
        )
    except MachineError as error:
        logger.warning("The run's lessons were not stored. %s", error)
