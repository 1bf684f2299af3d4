"""How many tasks may run at once: halved when the service pushes back, and regained slowly."""

import re

from iterant.errors import UsageError

MOST_JOBS = 1000
_PUSHBACK = re.compile(r"is unavailable \(HTTP (?:429|503|529)\b")


def is_pushback(sentence: str) -> bool:
    return bool(_PUSHBACK.search(sentence))


class Pace:
    def __init__(self, jobs: int) -> None:
        if type(jobs) is not int or not 1 <= jobs <= MOST_JOBS:
            raise UsageError(f"--jobs must be a whole number from 1 to {MOST_JOBS}, not {jobs!r}.")
        self._most = jobs
        self._allowed = float(jobs)
        self.round = 0  # grows each time that the pace is cut

    @property
    def allowed(self) -> int:
        return int(self._allowed)

    def pushed_back(self, since: int, running: int) -> None:
        """One burst refuses many calls. Only one that began at the present pace says anything."""
        if since == self.round:
            self.round += 1
            self._allowed = max(1.0, min(self._allowed, running) / 2)

    def went_well(self) -> None:
        """One more at once, for each full set of tasks that met no refusal."""
        self._allowed = min(self._most, self._allowed + 1 / self.allowed)
