"""What a run tells its tracer. With tracing off, this is all that is imported."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from iterant.events import Event
from iterant.models.base import Reply, Request

_IGNORED = nullcontext(lambda _: None)


class Trace:
    """Is told what a run journals, but not of a step that is replayed. This one does nothing."""

    problem = ""  # why the tracing that was asked for is off

    def event(self, event: Event) -> None:
        pass

    def step(self, name: str, about: object) -> AbstractContextManager[Callable[[Any], None]]:
        """Surrounds a step. What it yields takes the step's result, as the journal holds it."""
        return _IGNORED

    def call(
        self, model: str, purpose: str, request: Request
    ) -> AbstractContextManager[Callable[[Reply], None]]:
        return _IGNORED


def setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
