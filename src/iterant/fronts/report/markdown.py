"""A report as Markdown for a pull request, where strangers read it and a forge acts on it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from iterant.api import history
from iterant.checks.criteria import is_holdout
from iterant.engine import codec
from iterant.fronts import verdict
from iterant.fronts.report import Need, Row, describe
from iterant.outcome import CriterionResult, StopDetail
from iterant.spec import RunSpec
from iterant.store.runs import Entry, Record, Store
from iterant.wording import one_line, some

MOST_BYTES = 60_000  # GitHub takes 65,536 characters
HIDDEN = "(a hidden check)"
# What neither Markdown nor a forge gives a meaning to. Any other word is set as code, since a
# backslash does not stop a mention, a link, or "fixes #1".
_PLAIN = re.compile(r"(?!GH-)[^\W_]+(?:['\u2019/-][^\W_]+)*|\d[\d.,]*%?|[\u2014\u2013…→]?", re.I)
_WORD = re.compile(r"""([("'“]*)(?:`([^`#]+)`(?![^\s.,;:!?)"'”…])|(\S+?))([.,;:!?)"'”…]*)(?: |$)""")
_PATH = re.compile(r"(?<![\w.~…*])(/[^\s/]+)(?:/[^\s/'\"`]+)*/([^\s/'\"`]+)")


def render(store: Store, record: Record) -> str:
    entries = store.entries(record.id)
    outcome = history.outcome_of(record, entries)
    # A remedy is for whoever has the terminal.
    outcome = replace(outcome, reason=StopDetail.of(record.outcome).cause or outcome.reason)
    report, text = describe(outcome, record), _Text(store, record)
    lines = [f"## {text(record.title, 200)}", "", report.summary]
    if not report.tasks and (proof := verdict.proof_in_words(outcome)):
        lines[-1] += f" Proof: {proof}."
    totals = " · ".join(f"{name}: {text(value)}" for name, value in report.totals.items())
    ending = ["", f"{totals} · Run `{report.run}`", ""]
    if outcome.changed_files:
        ending[:0] = ["", f"Changed {text(some(outcome.changed_files, 30), 1500)}"]
    if not report.tasks and outcome.result.strip():
        ending[:0] = ["", "### Result", "", _block(text.public(outcome.result, whole=True)[:3000])]
    table = [
        "| | Task | Status | Proof | Warnings | Cost | Commit |",
        "|--:|---|---|---|--:|--:|---|",
    ]
    sections = [
        (["### Needs you", ""], [_need(need, text) for need in report.needs]),
        (["### Criteria", ""], [_criterion(each, text) for each in report.criteria]),
        (["### Diagnoses", ""], list(_diagnoses(entries, text))),
        (["### Tasks", "", *table], [_row(n, row, text) for n, row in enumerate(report.tasks, 1)]),
    ]
    sections = [(head, items) for head, items in sections if items]
    for later, (head, items) in zip(range(len(sections))[::-1], sections, strict=True):
        lines += ["", *head]
        room = MOST_BYTES - _size([*lines, *ending])
        lines += _fitted(items, room * 2 // 3 if later else room, report.run)
    return "\n".join([*lines, *ending])


def _need(need: Need, text: "_Text") -> str:
    about = f"{text(need.task, 200)} — " if need.task else ""
    commands = (f"\n  - {why}: {_code(text.public(line))}" for why, line in need.commands.items())
    return f"- **{need.kind.title()}:** {about}{text(need.text)}{''.join(commands)}"


def _criterion(result: CriterionResult, text: "_Text") -> str:
    mark = ("Passed" if result.passed else "Failed") + " (judged)" * (result.basis == "judged")
    if result.text in text.holdouts:
        return f"- **{mark}:** {HIDDEN}"
    return f"- **{mark}:** {text(result.text, 300)} — {text(result.evidence, 300)}"


def _diagnoses(entries: Sequence[Entry], text: "_Text") -> Iterator[str]:
    """A check's own says no more than its evidence did."""
    number = 0
    for event in (entry.data for entry in entries if entry.kind == "event"):
        if event["event"] == "IterationStarted":
            number = event["iteration"]
        elif event["event"] == "Diagnosed" and event.get("source", "check") != "check":
            parts = event["cause"], event["fix"], "; ".join(event["at_risk"])
            labelled = zip(("Cause", "Fix", "Risk"), parts, strict=True)
            lines = (f"\n  - {label}: {text(part, 300)}" for label, part in labelled if part)
            yield f"- **Attempt {number}, by the {event['source']}**{''.join(lines)}"


def _row(number: int, row: Row, text: "_Text") -> str:
    title = text(row.title, 200).replace("|", "\\|")
    cells = [number, title, row.status, row.proof, row.warnings or "", text(row.cost), row.commit]
    return f"| {' | '.join(map(str, cells))} |"


def _fitted(items: Sequence[str], room: int, run: str) -> list[str]:
    for at, item in enumerate(items):
        if (room := room - _size([item])) < 0:
            return [*items[:at], "", f"And {len(items) - at:,} more: see `iterant show {run}`."]
    return list(items)


def _size(lines: Sequence[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


class _Text:
    """Makes a user's or a model's text into one line that shows as it is, and does nothing."""

    def __init__(self, store: Store, record: Record) -> None:
        settings = codec.load(RunSpec, record.settings)
        self.holdouts = {c.text: c.spec["command"] for c in settings.criteria if is_holdout(c)}
        folders = {Path.home(): "~", store.folder: "…"}
        folders |= {Path(folder): "." for folder in (settings.dir, settings.copy) if folder}
        self._folders = sorted(folders.items(), key=lambda pair: -len(pair[0].parts))

    def __call__(self, text: str, characters: int = 800) -> str:
        def inert(found: re.Match[str]) -> str:
            before, code, word, after = found.groups()
            shown = word if word and _PLAIN.fullmatch(word) else _code(code or word)
            return f"{before}{shown}{after} "

        return _WORD.sub(inert, one_line(self.public(text), characters)).rstrip()

    def public(self, text: str, *, whole: bool = False) -> str:
        """Without hidden checks, this machine's paths, and control characters."""
        for command in sorted(self.holdouts.values(), key=len, reverse=True):
            text = _without(" ".join(command.split()), text)
        for folder, name in self._folders:
            if folder.parent != folder:
                text = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w-])", name, text)
        # A route such as /api/users is no folder here, and stays.
        text = _PATH.sub(lambda path: f"…/{path[2]}" if os.path.isdir(path[1]) else path[0], text)
        text = text if whole else " ".join(text.split())
        return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _without(command: str, text: str) -> str:
    """Also where a message has cut the command short."""

    def hide(found: re.Match[str]) -> str:
        return HIDDEN if command.startswith(found[0][:-1].rstrip()) else found[0]

    whole = r"\s+".join(map(re.escape, command.split()))
    text = re.sub(rf"(?<!\w){whole}(?!\w)", HIDDEN, text)
    return re.sub(rf"{re.escape(command[:3])}(?:(?!passes: )[^…\n])*…", hide, text)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _block(text: str) -> str:
    return f"{_fence(text, 3)}text\n{text.strip()}\n{_fence(text, 3)}"
