"""The TypeScript compiler."""

import re

from iterant.runners.base import Runner
from iterant.runners.diagnostics import Findings, find, total_of

_ERROR = (
    r"^(?:(?P<file>[^\s:][^:\n]*?)[(:](?P<line>\d+)[,:]\d+(?:\):| -) )?"
    r"error (?P<rule>TS\d+): (?P<message>.*)"
)
# The parser's errors. The other codes under 2000 come from the checker, and hide nothing.
_SYNTAX = re.compile(
    r"TS(?:100[2359]|101[012]|1068|1109|1110|11[23]\d|114[0-6]|116[01]|1185|138[12]"
    r"|143[4-9]|144[0-3]|1472|1700[28])"
)
# npm echoes a script. One that goes on after tsc, or comes before `test`, never reached the tests.
_BUILDS_FIRST = re.compile(r"(?m)^> (?:\S+ )?pretest$|^[>$] .*\btsc\b[^&\n]*&&.*(?:est|mocha|node)")


def _diagnose(text: str) -> Findings | None:
    found = find(_ERROR, text)
    if not found:
        return None
    return Findings(
        found,
        total_of(r"^Found (\d{1,9}) errors?(?: in [^(\n]+|\.)$", text),
        broken=bool(_BUILDS_FIRST.search(text)),
        unparsed=any(_SYNTAX.fullmatch(diagnostic.rule) for diagnostic in found),
        certain=True,
    )


RUNNER = Runner("tsc", "tsconfig*.json jsconfig.json", diagnose=_diagnose)
