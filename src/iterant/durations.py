"""Times and lengths of time, as people write them."""

import re
import time

from iterant.errors import UsageError

_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*"


def parse_duration(text: str) -> float:
    """Seconds, from such as "90", "90s", "30m" or "1h 30m"."""
    written = text.strip().lower()
    written += "s" if written[-1:].isdigit() and not re.search("[a-z]", written) else ""
    parts = re.findall(_PART, written) if re.fullmatch(f"(?:{_PART}){{1,4}}", written) else []
    units = [_UNITS.get(unit) or _UNITS.get(unit.removesuffix("s")) for _, unit in parts]
    if not parts or not all(units):
        raise UsageError(f"{text!r} is not a length of time; write it like 90s, 30m or 2h.")
    return sum(float(number) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True))


def local_time(moment: float) -> str:
    """Such as "15:04 CET on Tue 29 Dec", from seconds since the epoch."""
    return time.strftime("%H:%M %Z on %a %d %b", time.localtime(moment))
