"""What the loop carries from one iteration to the next."""

from dataclasses import dataclass, field

from iterant.strategies.attempt import Attempt
from iterant.strategies.iterate.policy import Trace
from iterant.strategies.ratchet import Ratchet

ABANDONED = "it was stopped once it could no longer pass"


@dataclass
class State:
    ratchet: Ratchet = field(default_factory=Ratchet)
    last: Attempt | None = None
    unfixed: str = ""  # the best attempt's text as the model wrote it
    traces: list[Trace] = field(default_factory=list)  # the latest, since the last guidance
    setbacks: int = 0  # retries that gained nothing
    dry: int = 0  # how many of those came in a row
    blocked: int = 0  # attempts in a row whose every edit was to a protected path
    tried: list[str] = field(default_factory=list)  # the latest changes that were rolled back
