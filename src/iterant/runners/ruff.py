"""ruff, in each of its text formats. flake8 and pylint write the same lines."""

import re

from iterant.runners.base import Runner
from iterant.runners.diagnostics import Findings, find, find_grouped, total_of

_FILE = r"[^\s:][^:\n]*\.(?:pyi?|ipynb|toml|md)"
_PLACE = rf"(?P<file>{_FILE})(?::cell \d+)?:(?P<line>\d+)(?::\d+)?"
# A rule goes by its code or, in the preview, by its name.
_RULE = r"(?P<rule>[A-Z]+\d+|(?:[a-z]+(?:-[a-z0-9]+)+|unformatted|SyntaxError)(?=[:\]]))"
_FINDING = rf"\[?{_RULE}\]?:? (?:\[\*\] )?(?P<message>.*)"
_FORMATS = (
    rf"^{_FINDING}\n +--> {_PLACE}",  # full
    rf"^(?:::\w+ title=[rR]uff.*?::)?{_PLACE}: {_FINDING}",  # concise, pylint and github
    r"^##vso\[task.logissue type=error;sourcepath=(?P<file>[^;]+);linenumber=(?P<line>\d+);"
    r"columnnumber=\d+;(?:code=(?P<rule>[\w-]+);)?\](?P<message>.*)",  # azure
    r"^(?P<message>Would reformat): (?P<file>.+)",
    r"^error: Failed to (?P<rule>parse) (?P<file>[^:\n]+):(?P<line>\d+):\d+: (?P<message>.*)",
)
_SYNTAX = ("invalid-syntax", "SyntaxError", "E999", "E0001", "parse")


def _diagnose(text: str) -> Findings | None:
    found = [diagnostic for pattern in _FORMATS for diagnostic in find(pattern, text)]
    found += find_grouped(rf"^({_FILE}):$", rf"^ +(?P<line>\d+):\d+ +{_FINDING}", text)
    statistics = re.findall(r"(?m)^ *(\d{1,9})\t([\w ]*)\t(?:\[.\] )?([a-z-]+)$", text)
    if not found and not statistics:
        return None
    total = total_of(r"^Found (\d{1,9}) errors?\.$", text)
    total += total_of(r"^Found \d+ errors? \(\d+ fixed, (\d{1,9}) remaining\)", text)
    rules = {diagnostic.rule for diagnostic in found} | {name for _, _, name in statistics}
    total = total or sum(int(count) for count, _, _ in statistics)
    return Findings(found, total, unparsed=not rules.isdisjoint(_SYNTAX))


RUNNER = Runner(
    "ruff",
    nested_settings="ruff.toml .ruff.toml pyproject.toml .ignore .gitignore",
    diagnose=_diagnose,
)
