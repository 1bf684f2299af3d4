"""What a linter, a type checker or a compiler found, and a digest of it by rule and file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from iterant.reports import Report
from iterant.runners.report import counted

_MOST_NAMED = 10
_MOST_EXAMPLES = 40


class Diagnostic(NamedTuple):
    file: str
    line: int
    rule: str
    message: str


@dataclass(frozen=True)
class Findings:
    """The errors of one tool. Warnings that let it go on are left out."""

    diagnostics: Sequence[Diagnostic]
    total: int = 0  # the tool's own count, which survives a cut in the output
    broken: bool = False
    unparsed: bool = False
    certain: bool = False  # with no total, there is other proof that no test printed these

    @property
    def count(self) -> int:
        return max(self.total, len(self.diagnostics))

    def report(self) -> Report:
        broken = self.broken or self.unparsed
        return Report(problems=self.count, broken=broken, unparsed=self.unparsed)


def find(pattern: str, text: str) -> list[Diagnostic]:
    """The matches of a pattern whose groups are named after a diagnostic's fields."""
    found = (match.groupdict("") for match in re.finditer(pattern, text, re.MULTILINE))
    return [
        Diagnostic(
            groups.get("file", "").removeprefix("./"),
            int(groups.get("line", "")[:9] or 0),
            groups.get("rule", ""),
            groups.get("message", "").strip(),
        )
        for groups in found
    ]


def find_grouped(heading: str, pattern: str, text: str) -> list[Diagnostic]:
    """For output that names each file once, in `heading`'s one group, above its errors."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return [
        diagnostic._replace(file=file)
        for file, body in zip(["", *parts[1::2]], parts[::2], strict=True)
        for diagnostic in find(pattern, body)
    ]


def total_of(pattern: str, text: str) -> int:
    return sum(int(count) for count in re.findall(pattern, text, re.MULTILINE))


def digest(findings: Sequence[Findings]) -> list[str]:
    """Lines in falling order of use, so that any number of the first can be shown."""
    found = sorted(diagnostic for tool in findings for diagnostic in tool.diagnostics)
    total = sum(tool.count for tool in findings)
    head = counted(total, "problem")
    if len(found) < total:
        head += f", of which the output shows {len(found)}"
    if any(tool.unparsed for tool in findings):
        head += ". The code cannot be read in full, which may hide others"
    elif any(tool.broken for tool in findings):
        head += ". The code does not build"
    lines = [head + "."]
    if len(found) > 3:
        lines += _ranked("By rule", (diagnostic.rule for diagnostic in found))
        lines += _ranked("By file", (diagnostic.file for diagnostic in found))
    # One example of each rule comes before the second of any.
    seen: Counter[str] = Counter()
    turns = []
    for diagnostic in dict.fromkeys(found):
        turns.append((seen[diagnostic.rule], diagnostic))
        seen[diagnostic.rule] += 1
    for _, (file, line, rule, message) in sorted(turns)[:_MOST_EXAMPLES]:
        place = f"{file}:{line}:" if line else file and f"{file}:"
        lines.append(" ".join(filter(None, [place, rule, message])))
    return lines


def _ranked(label: str, names: Iterable[str]) -> list[str]:
    counts = sorted(Counter(filter(None, names)).items(), key=lambda pair: (-pair[1], pair[0]))
    shown = [f"{name} ({count})" for name, count in counts[:_MOST_NAMED]]
    more = [f"and {len(counts) - _MOST_NAMED} more"] if counts[_MOST_NAMED:] else []
    return [f"{label}: {', '.join(shown + more)}"] if counts else []
