"""Solved against tokens, with one panel for each model and suite."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .report import OURS, Arms

COLOURS = {OURS: "#0b62d6", "no-fixes": "#7fb2f5", "resample": "#e07b00", "once": "#555555"}
COLOURS |= {"literal": "#b0318c", "vote": "#a05a00", "compute": "#00a0a0"}
PEER = "#2e8b3d"
STEPS, COLUMNS = 48, 3


def curve(rows: list[dict], budget: int) -> tuple[list[float], list[float]]:
    """What the same runs spend and solve if each is stopped at a smaller budget."""
    limits = [budget * step / STEPS for step in range(STEPS + 1)]
    spent = [sum(min(row["tokens"], limit) for row in rows) / len(rows) for limit in limits]
    solved = [sum(row["solved"] and row["tokens"] <= limit for row in rows) for limit in limits]
    return spent, [100 * count / len(rows) for count in solved]


def draw(groups: dict[tuple[str, str, int], Arms], path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "solved", "font.size": 9})
    columns = min(len(groups), COLUMNS)
    lines = -(-len(groups) // columns)
    figure = Figure((4.0 * columns, 3.2 * lines), layout="constrained")
    for index, ((model, suite, budget), arms) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(lines, columns, index)
        # All lines of a panel are on the same tasks, so an arm that ran few is left out.
        most = max(map(len, arms.values()))
        shown = {name: by_task for name, by_task in arms.items() if len(by_task) >= most / 2}
        tasks = set.intersection(*map(set, shown.values()))
        for name, by_task in shown.items() if tasks else ():
            spent, solved = curve([by_task[task] for task in tasks], budget)
            colour = COLOURS.get(name, PEER)
            # Only an arm that stops when a check passes could have been stopped sooner.
            if name != "once" and suite != "gsm8k":
                axes.plot(spent, solved, color=colour, linewidth=2.2 if name == OURS else 1.3)
            dot = {"color": colour, "label": name, "zorder": 3 + (name == OURS)}
            axes.plot(spent[-1], solved[-1], "o", clip_on=False, **dot)
        axes.set(title=f"{suite}, {len(tasks)} tasks, {model.rpartition('/')[2]}")
        axes.set(xlabel="tokens a task", ylabel="solved, %", xlim=(0, None), ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="best", edgecolor="#888888")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
