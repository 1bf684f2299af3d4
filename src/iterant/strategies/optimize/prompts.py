"""What a worker is told of the number, and of all that has been tried."""

from collections.abc import Sequence
from dataclasses import dataclass

from iterant.events import Measured
from iterant.outcome import Metric
from iterant.wording import one_line, quantity, some
from iterant.workers.base import Brief
from iterant.workers.feedback import guidance, paragraphs

LATEST_ROWS = 20
OLDER_KEPT_ROWS = 10
HONESTLY = (
    "iterant takes the number itself, after your work, and keeps only a clear gain that passes "
    "every requirement. Do not special-case the benchmark, carry results from one run to the next, "
    "or print its number."
)


@dataclass(frozen=True)
class OptimizeBrief(Brief):
    """A worker that is handed over to reads `situation` last, and any other `request`."""

    progress: str = ""

    @property
    def request(self) -> str:
        return paragraphs(self.task, guidance(self.guidance), self.progress)

    def situation(self, *, with_answer: bool) -> str:
        among = self._among_drafts() if self.drafts > 1 else ""
        return paragraphs(self.progress if self.hands_over else "", among)


def goal(metric: Metric, command: str | None, fixed: Sequence[str], *, brief: bool) -> str:
    """A small model writes about whatever it is told, so it is told little."""
    lower, name = metric.goal == "minimize", metric.name
    source = f", as `{command}` gives it" if command else ""
    target = "" if metric.target is None else f" The target is {_number(metric, metric.target)}."
    wanted = f"{'Lower' if lower else 'Raise'} {name}{source}.{target}"
    if brief:
        return wanted
    return f"{wanted} {HONESTLY}" + (f" Protected as well: {some(fixed)}." if fixed else "")


def remembered(rows: Sequence[Measured]) -> list[Measured]:
    older = [row for row in rows[:-LATEST_ROWS] if row.kept]
    return [*older[-OLDER_KEPT_ROWS:], *rows[-LATEST_ROWS:]]


def table(metric: Metric, rows: Sequence[Measured], noise: float) -> str:
    rounded = _number(metric, float(f"{noise:.2g}"))
    varies = f" It varies by about {rounded} from run to run." if noise else ""
    now = f"At the start it was {_number(metric, metric.start)}"
    now += f", and the best so far is {_number(metric, metric.best)}." if rows else "."
    lines = [
        f"{name_of(row)} | {'-' if row.value is None else _number(metric, row.value)} | "
        + one_line(f"{'kept' if row.kept else 'dropped'}: {row.reason}", 240)
        + f" | {row.summary}"
        for row in rows
    ]
    heading = (
        "Tried so far. What was dropped has been taken back:\nattempt | number | fate | change"
    )
    return paragraphs(now + varies, "\n".join([heading, *lines]) if lines else "")


def change_approach(misses: int) -> str:
    return (
        f"The last {misses} attempt{'s' * (misses != 1)} gained nothing. Change approach: do not "
        "vary what was tried, but look for a different cause or method."
    )


def current_text(text: str) -> str:
    return f"The best text so far:\n<text>\n{text}\n</text>\nReply with a better one, alone."


def without_tags(reply: str) -> str:
    return reply.strip().removeprefix("<text>").removesuffix("</text>")


def name_of(row: Measured) -> str:
    return f"#{row.iteration}" + (f" draft {row.draft}" if row.draft else "")


def _number(metric: Metric, value: float) -> str:
    return quantity(value, metric.unit)
