from iterant import events
from iterant.cli.screen import Screen


class ExploreView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def show(self, event: events.Event) -> None:
        pass
