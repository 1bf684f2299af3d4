"""gcc, clang and their linkers."""

import re

from iterant.runners.base import Runner
from iterant.runners.diagnostics import Findings, find

_COMPILER = (
    r"^(?P<file>[^\s:][^:\n]*\.(?:[ch](?:pp|xx|\+\+)?|cc|hh|mm?|cu|in[cl]|[it]pp|C|S)):"
    r"(?P<line>\d+):(?:\d+:)? (?:fatal )?error: (?P<message>.*?)"
    r"(?: \[(?:-Werror[=,])?(?P<rule>[\w+=-]+)\])?$"
)
# Tests print `file.c:3: error:` too, but not the rest of what a compiler does.
_SIGNS = re.compile(
    r"(?m)^ *\d+ \| |^ *\^[~ ]*$|: In (?:member )?function |errors? generated\.$"
    r"|^compilation terminated"
)
_LINKER = (
    r"^(?:\S*ld(?:\.\w+)?: )?(?P<file>[^\s:]+):(?:\S*:)? "
    r"(?P<message>(?:undefined reference to|multiple definition of) [^;\n]+)",
    r"^\S*\bld(?:\.\w+)?: (?:error: )?"
    r"(?P<message>(?:cannot find|(?:undefined|duplicate) symbol).*)",
    r'^  (?P<message>"\w+", referenced from):$',
    r"^\S*(?:cc|\+\+|clang|cc1\w*): (?:fatal )?error: (?P<message>.*[nN]o such file.*)",
    r"^g?make(?:\[\d+\])?: \*\*\* (?P<message>No rule to make target .*, needed by .*)",
)
_LINK_FAILED = r"^\S+: error: (?P<message>ld returned \d+ exit status|linker command failed.*)"
_SYNTAX = re.compile(r"expected |stray |missing terminating|unterminated|extraneous closing")


def _diagnose(text: str) -> Findings | None:
    compiled = find(_COMPILER, text) if _SIGNS.search(text) else []
    linked = [diagnostic for pattern in _LINKER for diagnostic in find(pattern, text)]
    # A header's error is repeated for each file that includes it, and a missing name for each use.
    found = list(dict.fromkeys(compiled + linked)) or find(_LINK_FAILED, text)
    stopped = bool(compiled) and ": fatal error: " in text
    unparsed = stopped or any(_SYNTAX.match(diagnostic.message) for diagnostic in compiled)
    return Findings(found, broken=True, unparsed=unparsed) if found else None


RUNNER = Runner(diagnose=_diagnose)
