"""A plan's report, for standard output."""

from iterant.cli.terminal import GUTTER, one_line, printable
from iterant.fronts.report import Need, Row, describe
from iterant.outcome import Outcome
from iterant.store.runs import Record

LONGEST_TITLE = 60


def print_report(outcome: Outcome, record: Record) -> None:
    report = describe(outcome, record)
    lines = ["", "═══ PLAN REPORT ═══", report.summary]
    if report.needs:
        lines += ["", "Needs you:", *(line for need in report.needs for line in _need(need))]
    if report.criteria:
        lines += ["", "Criteria:"]
    for each in report.criteria:
        mark, judged = "PASS" if each.passed else "FAIL", " (judged)" * (each.basis == "judged")
        lines.append("  " + one_line(f"[{mark}] {each.text} — {each.evidence}{judged}"))
    if report.tasks:
        lines += ["", "Tasks:", *_table(report.tasks)]
    totals = [f"{name.lower()}: {value}" for name, value in report.totals.items()]
    print(*lines, "═" * 23, one_line(f"Plan {report.run}; {'; '.join(totals)}."), sep="\n")


def _need(need: Need) -> list[str]:
    if not need.task:
        lines = [f"  {need.kind.upper()}: {one_line(need.text)}"]
    else:
        lines = [f"  {need.kind.upper()}: {one_line(need.task)}"]
        lines += [f"  {GUTTER}{line}" for line in printable(need.text).splitlines()]
    return lines + [f"    {why}: {one_line(line)}" for why, line in need.commands.items()]


def _table(rows: list[Row]) -> list[str]:
    cells = [
        [
            f"{number:>3}.",
            row.status,
            one_line(row.title, LONGEST_TITLE),
            row.commit,
            row.cost,
            row.proof,
            f"{row.warnings} warning{'s' * (row.warnings > 1)}" if row.warnings else "",
        ]
        for number, row in enumerate(rows, 1)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell.ljust(n) for cell, n in zip(row, widths, strict=True) if n).rstrip()
        for row in cells
    ]
