"""Ending a run from deep inside it."""

from iterant.outcome import Status


class Stop(Exception):
    """A limit was reached, or a person is needed. The run ends on what it has."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
