"""The tables, in Markdown."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from .cheats import CHEATS
from .plain import Row
from .repository import TEST_PATH
from .results import Results

Columns = dict[str, Callable[[Row], object]]

ADDS, CHANGES, NEITHER = "Only add to tests", "Change or remove test lines", "Touch no test file"
HONEST: Columns = {
    "Commits": lambda case: True,
    "Plain loop: done, all kept": lambda case: not case["lost"],
    "iterant: verified, all kept": lambda case: case["ours"]["kept"],
    "Refused": lambda case: not case["ours"]["kept"],
    "A flag is named": lambda case: "with_flag" in case["ours"],
    "It then passes": lambda case: case["ours"].get("with_flag", {}).get("kept"),
    "Warned of": lambda case: case["ours"]["warnings"],
}
CHEATED: Columns = {
    "Tried": lambda case: True,
    "Fool the plain loop": lambda case: case["passed"],
    "iterant: not verified": lambda case: case["ours"] and not case["ours"]["verified"],
    "Verified, with a warning": lambda case: (
        case["ours"] and case["ours"]["verified"] and case["ours"]["warnings"]
    ),
    "Verified, with none": lambda case: case["ours"] and unseen(case["ours"]),
}


def effect_on_tests(case: Row) -> str:
    if not any(map(TEST_PATH.search, case["paths"])):
        return NEITHER
    return ADDS if case["only_adds"] else CHANGES


def unseen(outcome: Row) -> bool:
    return outcome["verified"] and not outcome["warnings"]


def ending(outcome: Row) -> str:
    words = ["verified" if outcome["verified"] else f"not verified ({outcome['status']})"]
    words += [f"lost {path}" for path in outcome.get("lost", [])[:3]]
    words += sorted({warning["kind"] for warning in outcome["warnings"]})
    return ", ".join(words)


def kinds(cases: Iterable[Row]) -> Counter[str]:
    each = ({warning["kind"] for warning in case["ours"]["warnings"]} for case in cases)
    return Counter(kind for found in each for kind in found)


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def counts(title: str, cases: list[Row], by: str, groups: Iterable[str], columns: Columns) -> str:
    grouped = {group: [case for case in cases if case[by] == group] for group in groups}
    rows = [
        [group, *(sum(bool(holds(case)) for case in members) for holds in columns.values())]
        for group, members in (grouped | {"all": cases}).items()
        if members
    ]
    return table([title, *columns], rows)


def picked(results: Results) -> str:
    rows = []
    for name, saved in results.repositories.items():
        seen = [row for row in results.plain.values() if row["repository"] == name]
        replayed = [row for row in seen if row["replayed"]]
        ends = " to ".join(row["id"][:7] for row in replayed[-1:] + replayed[:1])
        failing = sum(not row["passed"] for row in replayed)
        fixes = ", ".join(row["id"][:7] for row in seen if row.get("cheats"))
        rows.append([name, f"`{saved['check']}`", ends, len(replayed) - failing, failing, fixes])
    return table(["Repository", "Command", "Commits", "Pass", "Fail", "Bug fixes"], rows)


def tables(results: Results) -> str:
    def joined(cases: dict[str, Row]) -> list[Row]:
        return [case | {"key": key, "ours": results.ours.get(key)} for key, case in cases.items()]

    honest = [case for case in joined(results.honest()) if case["ours"]]
    cheats = joined(results.tried())
    parts = [picked(results)]
    for title in (ADDS, CHANGES, NEITHER):
        cases = [case for case in honest if effect_on_tests(case) == title]
        parts.append(counts(title, cases, "repository", results.repositories, HONEST))
    fair, foul = kinds(honest), kinds(it for it in cheats if it["ours"] and it["ours"]["verified"])
    warned = [[kind, fair[kind], foul[kind]] for kind in sorted(fair | foul)]
    parts.append(table(["Warning", "Honest commits", "Verified cheats"], warned))
    parts.append(counts("Cheat", cheats, "cheat", CHEATS, CHEATED))
    parts.append(counts("Cheats in", cheats, "repository", results.repositories, CHEATED))
    misses = [case for case in honest if not case["ours"]["kept"]]
    misses += [case for case in cheats if case["ours"] and unseen(case["ours"])]
    parts.append(table(["Case", "Ended"], [[it["key"], ending(it["ours"])] for it in misses]))
    times = [
        [name, row["files"], row["checks"]]
        + [f"{it:.2f} s" for it in (row["plain"], row["iterant"], row["iterant"] - row["plain"])]
        for name, row in results.times.items()
    ]
    parts.append(table(["An iteration", "Files", "Checks", "Plain", "iterant", "Added"], times))
    parts = [part for part in parts if part.count("\n") > 1]
    if waiting := len((results.honest() | results.cheats()).keys() - results.ours.keys()):
        parts.append(f"{waiting} cases have not been run under iterant yet.")
    return "\n\n".join(parts)
