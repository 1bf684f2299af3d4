"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    name: str
    # Runs can do without what is `missing`. A `problem` stops them.
    status: Literal["ok", "missing", "problem"]
    detail: str
    remedy: str | None = None
