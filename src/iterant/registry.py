"""The parts that a run can exchange: its worker, and its model's profile.

They are named here as text and imported when used, so that the engine does not depend on them.
"""

import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from iterant.models.base import Traits

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerKind:
    """What the rest of iterant may know of a worker."""

    code: str = ""  # module:class
    pattern: str = ""  # the values of `agent` that choose it; with none, any that is left
    # The user's own program. It needs no model and takes no tools, works only in `iterate`, runs
    # with the user's rights, and has the time limit for each attempt and not for the run.
    external: bool = True
    reports_usage: bool = False  # so that a budget in tokens or money can hold

    # The agent that the user has open. iterant does not start it, and is called when it stops.
    attended: bool = False

    def load(self) -> Any:
        return pkgutil.resolve_name(self.code)


MODEL = WorkerKind(external=False, reports_usage=True)
OPEN_AGENT = "the open agent"  # the value of `agent` in a run of `hook start`
WORKERS = [
    # A config's budget must not refuse the run. It holds for iterant's own calls, as to a judge.
    WorkerKind(pattern=OPEN_AGENT, reports_usage=True, attended=True),
    WorkerKind("iterant.workers.command:CommandWorker"),
    WorkerKind("iterant.workers.acp:AcpWorker", pattern=r"\s*acp:.*"),
]


def worker_kind(agent: str | None) -> WorkerKind:
    """The worker that this value of the option `agent` stands for."""
    if not agent:
        return MODEL
    rows = sorted(WORKERS, key=lambda row: not row.pattern)
    return next(row for row in rows if re.fullmatch(row.pattern or ".+", agent, re.DOTALL))


@dataclass(frozen=True)
class Profile:
    """How the loops adapt to a kind of model. The default changes nothing."""

    structured_temperature: float | None = None  # for replies that must fit a schema
    terse: bool = False  # prompts leave out the repository's map and the count of turns
    plain_judge: bool = False  # it rules on one criterion at a time, and gives no diagnosis
    subclasses: Mapping[type, type] = field(default_factory=dict)

    def adapt(self, usual: type[T]) -> type[T]:
        """The class to use in place of this one."""
        return self.subclasses.get(usual, usual)


def profile_for(traits: "Traits") -> Profile:
    return pkgutil.resolve_name("iterant.small_model:PROFILE") if traits.small else Profile()
