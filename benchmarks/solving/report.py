"""The table: each arm beside iterant, on the tasks that both have run."""

import random
from collections import defaultdict

OURS = "iterant"
RESAMPLES = 10_000
Arms = dict[str, dict[tuple[int, int], dict]]  # by arm, then by rank and seed


def grouped(rows: list[dict], split: str) -> dict[tuple[str, str, int], Arms]:
    """By model, suite and budget. A later row replaces an earlier one for the same work."""
    groups = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if row["split"] == split:
            arm = groups[row["model"], row["suite"], row["budget"]][row["arm"]]
            arm[row["rank"], row["seed"]] = row
    return groups


def interval(gains: list[float]) -> tuple[float, float]:
    """A 95% bootstrap interval for the mean of paired differences."""
    draw, size = random.Random(0), len(gains)
    means = sorted(sum(draw.choices(gains, k=size)) / size for _ in range(RESAMPLES))
    return means[RESAMPLES // 40], means[-RESAMPLES // 40]


def table(arms: Arms) -> str:
    lines = [
        "| Arm | Tasks | Solved | Tokens a task | Said done, was wrong | iterant on those tasks "
        "| iterant's lead in points (95%) | Won, lost |",
        "|---|--:|--:|--:|--:|---|---|---|",
    ]
    ours = arms.get(OURS, {})
    for name, all_rows in sorted(arms.items(), key=lambda arm: arm[0] == OURS):
        keys = sorted(all_rows.keys() & ours.keys() if ours else all_rows)
        if not keys:
            continue
        rows = [all_rows[key] for key in keys]
        wrong = sum(row["done"] and not row["solved"] for row in rows)
        said = f"{wrong} of {_total(rows, 'done')}"
        cells = [name, len(rows), _total(rows, "solved"), _tokens(rows), said]
        paired = ours and name != OURS
        cells += _beside(rows, [ours[key] for key in keys]) if paired else ["", "", ""]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    if false := sorted({key[0] for key, row in ours.items() if row["falsely_verified"]}):
        lines.append(f"\nVerified, but the grader fails a criterion that was given: ranks {false}")
    return "\n".join(lines)


def _beside(theirs: list[dict], ours: list[dict]) -> list[str]:
    by_task = defaultdict(list)  # seeds of one task are not independent
    for their, our in zip(theirs, ours, strict=True):
        by_task[our["rank"]].append(100 * (our["solved"] - their["solved"]))
    gains = [sum(each) / len(each) for each in by_task.values()]
    low, high = interval(gains)
    lead = f"{sum(gains) / len(gains):+.0f} ({low:+.0f} to {high:+.0f})"
    tally = f"{sum(gain > 0 for gain in gains)}, {sum(gain < 0 for gain in gains)}"
    return [f"{_total(ours, 'solved')} for {_tokens(ours)}", lead, tally]


def _total(rows: list[dict], field: str) -> int:
    return sum(row[field] for row in rows)


def _tokens(rows: list[dict]) -> str:
    return f"{_total(rows, 'tokens') / len(rows):,.0f}"
