"""`${VAR}`, `${VAR:default}` and `${VAR:-default}` in a value."""

import os
import re
from dataclasses import dataclass, field

_REFERENCE = re.compile(
    r"(?P<escape>\$)?\$\{(?P<name>[A-Za-z_]\w*)"
    r"(?::(?P<dash>-)?(?P<default>(?:\$\{[^{}]*\}|[^{}])*))?\}"
)


@dataclass
class Substitution:
    text: str = ""  # an unset variable stays as it was written
    unset: list[str] = field(default_factory=list)
    used: dict[str, str] = field(default_factory=dict)


def substitute(text: str) -> Substitution:
    """A variable's value is never searched for further references."""
    result = Substitution()

    def replace(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0][1:]
        value = os.environ.get(match["name"])
        if value or (value is not None and not match["dash"]):
            result.used[match["name"]] = value
            return value
        if match["default"] is not None:
            return _REFERENCE.sub(replace, match["default"])
        result.unset.append(match["name"])
        return match[0]

    result.text = _REFERENCE.sub(replace, text)
    return result
