"""mypy."""

import re

from iterant.runners.base import Runner
from iterant.runners.diagnostics import Findings, find, total_of

_ERROR = (
    r"^(?P<file>[^\s:][^:\n]*\.pyi?)(?::(?P<line>\d+))?(?::\d+)*: error:"
    r"(?P<message>.*?)(?:  \[(?P<rule>[a-z-]+)\])?$"
)


def _diagnose(text: str) -> Findings | None:
    found = find(_ERROR, text)
    total = total_of(r"^Found (\d{1,9}) errors? in \d+ files? \(", text)
    stopped = re.search(r"(?m)^Found .*\(errors prevented further checking\)$", text)
    unparsed = bool(stopped) or any(diagnostic.rule == "syntax" for diagnostic in found)
    return Findings(found, total, unparsed=unparsed) if found or total else None


RUNNER = Runner("mypy", "mypy.ini .mypy.ini pyproject.toml setup.cfg", diagnose=_diagnose)
