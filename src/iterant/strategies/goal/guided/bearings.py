"""What every step goes by: the folder as it is, and how warm the model should be."""

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.strategies.goal.guided import choices
from iterant.strategies.goal.state import State
from iterant.task import heuristics

MOST_STEPS = 6
FINISH = "Give the result"
SENTENCE = {"type": "string", "maxLength": 200}


async def look(run: Run, site: Workspace) -> choices.Folder | None:
    if (files := site.files) is None:
        return None

    def survey() -> choices.Folder:
        now, goal = files.snapshots.take(), run.settings.task
        every = files.snapshots.files(now)
        named = [path for path in heuristics.named_paths(goal, files.root) if path in every]
        listed = [path for path in every if path in named or not files.is_protected(path)]
        listed = listed if len(listed) <= choices.MOST_LISTED else []
        sizes = {path: len(files.snapshots.read(now, path) or b"") for path in (*listed, *named)}
        long = [path for path, size in sizes.items() if size > choices.MOST_REWRITTEN]
        return choices.Folder(listed, named, long, heuristics.product_file(goal))

    return await run.once("folder", choices.Folder, lambda: files.work(survey))


def temperature(run: Run, state: State) -> float | None:
    """Cool while things go well. After a setback, only warmth makes the next try differ."""
    if run.settings.temperature is not None:
        return None
    return 0.7 if state.lead.setbacks else 0.2
