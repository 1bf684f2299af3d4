"""Lessons that pass from one run to the next, for one agent and one caller."""

import logging
from collections.abc import Sequence

from iterant import events
from iterant.engine.run import Run
from iterant.errors import MachineError
from iterant.store.lessons import Lessons

MOST_RECALLED = 6
logger = logging.getLogger("iterant")


async def recall(run: Run) -> list[str]:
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
            limit=MOST_RECALLED,
        )
        return [lesson.text for lesson in found]

    lessons = await run.once("recall", list[str], search)
    if lessons:
        run.emit(events.LessonsRecalled(lessons=lessons))
    return lessons


def remember(run: Run, lessons: Sequence[str]) -> None:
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
            ttl_hours=settings.memory_ttl_hours,
            max_entries=settings.memory_max_entries,
        )
    except MachineError as error:
        logger.warning("The run's lessons were not stored. %s", error)
