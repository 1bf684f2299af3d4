"""Who can do a run's work, one row each. A row names its code, which is imported when used."""

import pkgutil
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class WorkerKind:
    """What the rest of iterant may know of a worker."""

    code: str = ""  # module:class
    pattern: str = ""  # the values of `agent` that choose it
    # The user's own program. It needs no model and takes no tools, works only in `iterate`, runs
    # with the user's rights, and has the time limit for each attempt and not for the run.
    external: bool = True
    reports_usage: bool = False  # so that a budget in tokens or money can hold

    def load(self) -> Any:
        return pkgutil.resolve_name(self.code)


MODEL = WorkerKind(external=False, reports_usage=True)
# The first row that matches is taken.
WORKERS = (WorkerKind("iterant.workers.command:CommandWorker", r".+"),)


def worker_kind(agent: str | None) -> WorkerKind:
    """The worker that this value of the option `agent` stands for."""
    matching = (row for row in WORKERS if agent and re.fullmatch(row.pattern, agent, re.DOTALL))
    return next(matching, MODEL)
