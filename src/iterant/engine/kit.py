"""What a run needs that cannot be stored with it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from iterant.events import Event
from iterant.models.base import Model
from iterant.tools.base import Tool


class Person(Protocol):
    """Someone at a terminal. Each answer is text, as `resume --answer` would give it."""

    async def review(self, criteria: Sequence[str]) -> str: ...

    async def allow(self, command: str) -> str: ...


ToolOpener = Callable[[Callable[[str], None]], AbstractAsyncContextManager[list[Tool]]]


@dataclass(frozen=True)
class Kit:
    models: dict[str, Model]  # by role: model, judge, escalate
    functions: Sequence[Any] = ()  # the callable criteria and Pydantic classes, in order
    tools: list[Tool] = field(default_factory=list)
    open_tools: ToolOpener | None = None  # the config's tools, which hold connections
    secrets: tuple[str, ...] = ()
    hidden: Sequence[Path] = ()  # files that hold keys
    programs: Sequence[Path] = ()  # files that run outside the sandbox, so the work may not edit
    on_event: Callable[[Event], object] | None = None
    person: Person | None = None
