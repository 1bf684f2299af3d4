"""A run's events, as progress for a person to read."""

import json
import os
import sys
from functools import singledispatchmethod

from iterant import events
from iterant.cli.attempts import MetricView
from iterant.cli.summary import spent
from iterant.cli.terminal import Screen, one_line
from iterant.durations import local_time
from iterant.outcome import Usage

ACTIVITIES = {"work": "working", "criteria": "settling the criteria", "judge": "judging"}
RESULT_LINES = 6
MARKS = {
    "pending": ("[ ]", "dim"),
    "active": ("[>]", "bold"),
    "done": ("[x]", "green"),
    "failed": ("[!]", "red"),
}
ACHIEVED = {"yes": "achieved", "partly": "partly achieved", "no": "not achieved"}
WIDTH = 160  # characters of a model's text on one line
BASES = {
    "model": "the model's own score",
    "checks": "by the checks",
    "program": "by running its program",
    "agreement": "with agreement weighed",
}


def open_screen() -> Screen:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return Screen()
    from iterant.cli.live_screen import LiveScreen

    return LiveScreen()


def _call(event: events.ToolCalled) -> str:
    arguments = ", ".join(
        f"{name}={one_line(json.dumps(value, ensure_ascii=False), 100)}"
        for name, value in event.arguments.items()
    )
    return f"→ {one_line(event.name)}({one_line(arguments)})"


def _put_back(event: events.FilesPutBack) -> str:
    paths = one_line(", ".join(event.paths), 400)
    return f"Protected, so put back: {paths} (--allow-edit PATH allows it)"


class View:
    def __init__(self, screen: Screen | None = None) -> None:
        self.screen = screen or open_screen()
        self._parts = (_GoalView(self.screen), _ExploreView(self.screen), MetricView(self.screen))
        self._usage = Usage()
        self._strategy = ""
        self._streamed = False

    def close(self) -> None:
        self.screen.settle()

    def show(self, event: events.Event) -> None:
        if event.draft and not isinstance(
            event, events.Waiting | events.Progress | events.Measured
        ):
            self._show_draft(event)
            return
        for part in self._parts:
            part.show(event)
        self._show(event)

    def _show_draft(self, event: events.Event) -> None:
        """Drafts work at once, so nothing streams, and each line stands alone and names its own."""
        lines, style = [], ""
        match event:
            case events.Notice():
                lines, style = [one_line(event.text)], "yellow"
            case events.ToolCalled():
                lines, style = [_call(event)], "blue"
            case events.ToolReturned(is_error=True):
                lines, style = [f"│ {one_line(event.text, WIDTH)}"], "red"
            case events.Replied():
                self._usage = event.usage
                said = event.text.strip().splitlines() if event.purpose == "work" else []
                lines = [f"│ {line}" for line in said]
            case events.FilesChanged():
                lines = [f"Changed: {one_line(', '.join(event.paths), 400)}"]
            case events.FilesPutBack():
                lines, style = [_put_back(event)], "bold red"
        for line in lines:
            self.screen.item(f"  [draft {event.draft}]", line, style)
        if isinstance(event, events.Working):
            activity = ACTIVITIES.get(event.activity, event.activity)
            self._show(events.Working(activity=f"draft {event.draft}: {activity}"))
        elif lines:  # a line ends the spinner
            self._show(events.Working(activity="work"))

    @singledispatchmethod
    def _show(self, event: events.Event) -> None:
        """An event that has no view of its own is passed over."""

    @_show.register
    def _started(self, event: events.RunStarted) -> None:
        self._strategy = event.strategy
        if event.strategy == "check":
            return
        verb = "Resuming run" if event.resumed else "Run"
        where = f", in the workspace {event.workspace}" if event.workspace else ""
        self.screen.line(
            one_line(f"{verb} {event.run}: {event.strategy} with {event.worker}{where}"), "bold"
        )

    @_show.register
    def _notice(self, event: events.Notice) -> None:
        self.screen.line(one_line(event.text), "yellow")

    @_show.register
    def _progress(self, event: events.Progress) -> None:
        self.screen.progress(event.label, event.done, event.total)

    @_show.register
    def _stated(self, event: events.CriteriaStated) -> None:
        if self._strategy == "check" and not any(each.translated for each in event.criteria):
            return
        self.screen.line("Inferred criteria:" if event.inferred else "Criteria:", "bold")
        rows = []
        for number, each in enumerate(event.criteria, 1):
            same = each.meaning in ("", each.text)
            how = "judged by a model" if each.basis == "judged" else "executed"
            how += " as the model read it" * each.translated
            how += " once the others pass" * each.final
            origin = f' (from "{each.origin}")' if each.origin else ""
            became = how if same else f"{how}: {each.meaning}"
            rows.append([(f"{number}.", ""), (each.text + origin, ""), (became, "dim")])
        self.screen.table(rows)

    @_show.register
    def _iteration(self, event: events.IterationStarted) -> None:
        move = f": {event.move.lower()}" if event.move else ""
        self.screen.line()
        self.screen.line(f"Iteration {event.iteration} of {event.limit}{move}", "bold cyan")

    @_show.register
    def _working(self, event: events.Working) -> None:
        activity = ACTIVITIES.get(event.activity, event.activity)
        self.screen.waiting(f"{activity} · {spent(self._usage)}" if self._usage.calls else activity)

    @_show.register
    def _waiting(self, event: events.Waiting) -> None:
        reason, until = one_line(event.reason), local_time(event.until)
        self.screen.line(f"{reason}. Waiting until {until}.", "yellow")
        self.screen.countdown(event.until)

    @_show.register
    def _text(self, event: events.TextStreamed) -> None:
        self._streamed = self.screen.streams
        self.screen.stream(event.text)

    @_show.register
    def _replied(self, event: events.Replied) -> None:
        self._usage = event.usage
        if event.purpose == "work" and event.text.strip() and not self._streamed:
            self.screen.quote(event.text)
        self._streamed = False
        self.screen.settle()

    @_show.register
    def _called(self, event: events.ToolCalled) -> None:
        self.screen.line(f"  {_call(event)}", "blue")
        self.screen.waiting(event.name)

    @_show.register
    def _returned(self, event: events.ToolReturned) -> None:
        if not (event.text.strip() or event.is_error):
            return
        lines = (event.text.strip() or "It failed.").split("\n")
        shown = [line[:200] for line in lines[:RESULT_LINES]]
        more = [f"… {len(lines) - RESULT_LINES} more lines"] if lines[RESULT_LINES:] else []
        self.screen.quote("\n".join(shown + more), "red" if event.is_error else "dim")

    @_show.register
    def _changed(self, event: events.FilesChanged) -> None:
        self.screen.line(f"  Changed: {one_line(', '.join(event.paths), 400)}")

    @_show.register
    def _put_back(self, event: events.FilesPutBack) -> None:
        self.screen.line(f"  {_put_back(event)}", "bold red")

    @_show.register
    def _evaluated(self, event: events.Evaluated) -> None:
        if self._strategy == "check":
            return
        if event.iteration == 0:
            self.screen.line("Before the work:", "bold")
        self.screen.table(
            [
                [
                    ("[PASS]", "green") if each.passed else ("[FAIL]", "bold red"),
                    (each.text, ""),
                    (each.evidence + (" (judged)" if each.basis == "judged" else ""), "dim"),
                ]
                for each in event.criteria
            ]
        )
        if self._usage.calls and event.iteration:
            self.screen.line(f"  So far: {spent(self._usage)}", "dim")

    @_show.register
    def _rolled_back(self, event: events.RolledBack) -> None:
        to = f"attempt {event.to}" if event.to else "the original files"
        self.screen.line(f"  Worse than before, so rolled back to {to}.", "yellow")

    @_show.register
    def _diagnosed(self, event: events.Diagnosed) -> None:
        first, *more = event.cause.strip().split("\n")
        author = "" if event.source == "check" else f" by the {event.source}"
        about = event.criterion and f": {one_line(event.criterion)}"
        self.screen.line(f"  Diagnosis{author}{about}", "magenta")
        if first:
            self.screen.line(f"    Root cause: {one_line(first)}")
        for line in more[: 2 * RESULT_LINES]:
            self.screen.line(f"      {line}", "dim")
        for label, text in (("Fix", event.fix), ("At risk", "; ".join(event.at_risk))):
            if text:
                self.screen.line(f"    {label}: {one_line(text)}")

    @_show.register
    def _printed(self, event: events.CheckPrinted) -> None:
        self.screen.line(f"  Output of {one_line(event.criterion)}", "dim")
        for line in event.text.split("\n")[: 2 * RESULT_LINES]:
            self.screen.line(f"    {line}", "dim")

    @_show.register
    def _ended(self, event: events.RunEnded) -> None:
        if self._strategy != "check":
            self.screen.line()


class _GoalView:
    """The plan, reflections and claims of completion."""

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
        confidence, sure = event.confidence, ""
        if confidence is not None and (event.accepted or confidence < event.threshold):
            sure = f": confidence {confidence:g}, against {bar}"
        self._screen.line(f"  Completion {verdict}{sure}.", style)


class _ExploreView:
    """A search's tree. Each line names its path, since paths finish in any order."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def show(self, event: events.Event) -> None:
        match event:
            case events.PathProposed():
                branch = "└─" if event.parent else "●"
                self._line(event.path, branch, one_line(event.text, WIDTH), "")
            case events.PathScored():
                self._scored(event)
            case events.PathReflected():
                advice = one_line(event.feedback, WIDTH)
                self._line(event.path, "↻", f"to revise: {advice}", "magenta")
            case events.PathDropped():
                self._line(event.path, "✗", f"dropped: {one_line(event.reason)}", "dim")

    def _scored(self, event: events.PathScored) -> None:
        if event.score is None:
            score, style = "unscored", "yellow"
        else:
            score = f"{event.score:.2f}, {BASES[event.scored_by]}"
            style = "green" if event.score == 1 else "cyan" if event.outcome else "red"
        found = one_line(event.outcome or event.errors.strip().rpartition("\n")[2], WIDTH)
        self._line(event.path, "=", f"{score}: {found or 'no outcome'}", style)

    def _line(self, path: str, mark: str, text: str, style: str) -> None:
        indent = "  " * (1 + path.count("."))
        self._screen.item(f"{indent}{mark} {path}", text, style)
