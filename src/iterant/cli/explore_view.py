"""A search's tree, drawn line by line as it grows."""

from iterant import events
from iterant.cli.terminal import Screen, one_line

WIDTH = 160  # characters of a model's text on one line
BASES = {
    "model": "the model's own score",
    "checks": "by the checks",
    "program": "by running its program",
    "agreement": "with agreement weighed",
}


class ExploreView:
    """Each line stands at its path's depth and names it, since paths finish in any order."""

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
