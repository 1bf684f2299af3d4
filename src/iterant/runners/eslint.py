"""ESLint, in its default format."""

from iterant.runners.base import Runner
from iterant.runners.diagnostics import Findings, find_grouped, total_of


def _diagnose(text: str) -> Findings | None:
    strict = "ESLint found too many warnings" in text
    level = "(?:error|warning)" if strict else "error"
    found = find_grouped(
        r"^(\S.*\.\w+)$",
        rf"^ +(?P<line>\d+):\d+ +{level} +(?P<message>\S.*?)(?:(?<! )  +(?P<rule>[\w@/-]+))?$",
        text,
    )
    counts = r"^✖ (\d{1,9}) problems? \(" if strict else r"^✖ \d+ problems? \((\d{1,9}) error"
    total = total_of(counts, text)
    unparsed = any(diagnostic.message.startswith("Parsing error") for diagnostic in found)
    return Findings(found, total, unparsed=unparsed) if found or total else None


RUNNER = Runner(
    "eslint",
    "package.json",
    nested_settings="eslint.config.* .eslintrc* .eslintignore",
    diagnose=_diagnose,
)
