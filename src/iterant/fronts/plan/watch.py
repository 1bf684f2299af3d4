"""Telling the worker's edits to the plan file from the user's, by who was at work."""

from collections.abc import Callable

from iterant import events
from iterant.engine.run import Run
from iterant.fronts.plan.plan_file import PlanFile


class Watch:
    """An agent is at work for the whole of its call, and a model only while a tool runs."""

    def __init__(self, run: Run, file: PlanFile, save: Callable[[], None]) -> None:
        self._run, self._file, self._save = run, file, save
        self._is_agent = run.settings.worker.external
        self._working = False

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.Waiting):
            self.turn(working=False)
        elif self._run.settings.parallel > 1:  # a draft's edits arrive when it is adopted
            if isinstance(event, events.IterationStarted | events.Evaluated):
                self.turn(working=isinstance(event, events.IterationStarted))
        elif not self._is_agent:
            if isinstance(event, events.ToolCalled | events.ToolReturned):
                self.turn(working=isinstance(event, events.ToolCalled))
        elif isinstance(event, events.Working) and event.activity == "work":
            self.turn(working=True)
        elif isinstance(event, events.Replied):
            self.turn(working=False)

    def turn(self, *, working: bool) -> None:
        """Settle the edits since the last turn."""
        worked, self._working = self._working, working
        self.settle(by_worker=worked)

    def settle(self, *, by_worker: bool) -> None:
        run, file = self._run, self._file
        if not file.is_edited():
            return
        if by_worker or not file.accept(with_ticks=False):
            found, name = file.put_back(), file.path.name
            run.state.proposed += [t for t in found.proposed if t not in run.state.proposed]
            if found.restore:
                run.warn(
                    "plan_edited",
                    f"{name} was edited while a task was at work, and was put back. "
                    f"If the edits were yours: `{found.restore}`.",
                )
            else:
                run.tell(events.Notice(text=f"{name} was put back: only iterant ticks it."))
        self._save()
