"""A goal run's own events, for a person to read."""

from iterant import events
from iterant.cli.terminal import Screen, one_line

MARKS = {
    "pending": ("[ ]", "dim"),
    "active": ("[>]", "bold"),
    "done": ("[x]", "green"),
    "failed": ("[!]", "red"),
}
ACHIEVED = {"yes": "achieved", "partly": "partly achieved", "no": "not achieved"}


class GoalView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._plan: list[events.PlanTask] = []

    def show(self, event: events.Event) -> None:
        match event:
            case events.LessonsRecalled():
                self._screen.line("Lessons from earlier runs:", "bold")
                for lesson in event.lessons:
                    self._screen.line(f"  - {one_line(lesson, 200)}", "dim")
            case events.Planned():
                self._planned(event)
            case events.Reflected():
                self._reflected(event)
            case events.CompletionDecided():
                self._decided(event)
            case events.ThresholdLowered():
                change = f"The threshold goes from {event.before:g} to {event.after:g}."
                self._screen.line(f"  Stuck. {one_line(event.reason)} {change}", "yellow")

    def _planned(self, event: events.Planned) -> None:
        """The whole plan when it is new, and otherwise the tasks whose state has changed."""
        known = [] if event.revised else self._plan
        if not known:
            self._screen.line("  Revised plan:" if event.revised else "Plan:", "bold")
        for at, task in enumerate(event.tasks):
            if known[at : at + 1] != [task]:
                mark, style = MARKS[task.state]
                self._screen.line(f"  {mark} {at + 1}. {one_line(task.text)}", style)
        self._plan = event.tasks

    def _reflected(self, event: events.Reflected) -> None:
        sure = "" if event.confidence is None else f", confidence {event.confidence:g}"
        progress = one_line(event.progress) or "no account was given"
        self._screen.line(f"  Reflection ({ACHIEVED[event.achieved]}{sure}): {progress}", "magenta")
        for label, notes in (("Insight", event.insights), ("Challenge", event.challenges)):
            for note in notes:
                self._screen.line(f"    {label}: {one_line(note)}", "dim")

    def _decided(self, event: events.CompletionDecided) -> None:
        verdict, style = ("accepted", "bold green") if event.accepted else ("rejected", "yellow")
        bar = f"{'the lowered' if event.lowered else 'a'} threshold of {event.threshold:g}"
        sure = (
            "" if event.confidence is None else f": confidence {event.confidence:g}, against {bar}"
        )
        self._screen.line(f"  Completion {verdict}{sure}.", style)
