"""What an agent's error means. Only errors come here: a task's own text may be about limits."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from iterant.agents.base import Failure

_BAD_KEY = re.compile(
    r"\b401\b|unauthori[sz]ed|unauthenticated|authentication_?(error|failed)|not logged in"
    r"|(invalid|incorrect|missing) (x-)?api.key|api key (not valid|expired|is missing)"
    r"|missing environment variable|(log|sign) in again",
    re.IGNORECASE,
)
_USAGE_LIMIT = re.compile(
    r"\b429\b|(usage|rate).?limit|resource.exhausted|exhausted your|QuotaError", re.IGNORECASE
)
_UNITS = {"ms": 0.001, "d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_UNITS)})[a-z]*"
_DELAY = re.compile(rf"(?:again|retry|resets?) (?:in|after) ((?:{_AMOUNT}[ ,]*)+)")
_LOCAL_TIME = re.compile(r"again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_UTC_TIME = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")


def failure_from(message: str, status: object = None) -> Failure:
    """`status` is the HTTP one, where the agent gives it."""
    if status == 401 or (status != 429 and _BAD_KEY.search(message)):
        return Failure("bad_key", message)
    if status == 429 or _USAGE_LIMIT.search(message):
        return Failure("usage_limit", message, _reset_in(message))
    return Failure("other", message)


def _reset_in(message: str) -> float | None:
    if delay := _DELAY.search(message):
        amounts = re.findall(_AMOUNT, delay[1])
        return time.time() + sum(float(amount) * _UNITS[unit] for amount, unit in amounts)
    with suppress(ValueError, OverflowError):
        if found := _UTC_TIME.search(message):
            return datetime.fromisoformat(f"{found[1]} {found[2]}").replace(tzinfo=UTC).timestamp()
        if found := _LOCAL_TIME.search(message):
            now = datetime.now()
            day = datetime.strptime(found[1] + found[2], "%b %d, %Y") if found[1] else now
            reset = datetime.combine(day, datetime.strptime(found[3], "%I:%M %p").time())
            if not found[1] and reset < now - timedelta(minutes=10):
                reset += timedelta(days=1)
            return reset.timestamp() + 60  # the seconds are left off
    return None
