"""How many criteria on a labelled sheet code decides, and how many of those it reads wrongly.

    python benchmarks/criteria.py SHEET.jsonl [--model NAME [--base-url URL]] [--list]

Each line of the sheet is {"criterion": WORDS, "rules": [...]}. `rules` holds every right reading,
in words that iterant reads as a rule; or "command"; or nothing, where code cannot decide it all.
Without --model no model is asked. With it, the criteria are settled as a run settles them.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import iterant
from iterant import events
from iterant.checks.criteria import is_command
from iterant.checks.phrases import read_rule

PER_RUN = 25


def settled(wordings: list[str], model: str, base_url: str | None) -> list[events.StatedCriterion]:
    stated: list[events.StatedCriterion] = []

    def hear(event: events.Event) -> None:
        if isinstance(event, events.CriteriaStated):
            stated.extend(event.criteria)

    # A worker that does nothing leaves the judge nothing to be asked about.
    with tempfile.TemporaryDirectory() as folder:
        iterant.iterate(
            "Write what is asked.",
            wordings,
            agent="true",
            model=model,
            base_url=base_url,
            max_iterations=1,
            store=Path(folder, "runs.db"),
            on_event=hear,
        )
    return stated


def meaning(words: str) -> str | None:
    if words == "command" or is_command(words):
        return "command"
    return rule.meaning if (rule := read_rule(words)) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    parser.add_argument("--list", action="store_true", help="show each that is not right")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.sheet.read_text("utf-8").splitlines() if line]
    read = {row["criterion"]: meaning(row["criterion"]) for row in rows}
    in_part: dict[str, list[str]] = {}
    unread = [words for words, found in read.items() if found is None]
    for start in range(0, len(unread) if options.model else 0, PER_RUN):
        for each in settled(unread[start : start + PER_RUN], options.model, options.base_url):
            if each.basis == "executed" and each.origin:
                in_part.setdefault(each.origin, []).append(each.meaning)
            elif each.basis == "executed":
                read[each.text] = each.meaning
    counts: Counter[str] = Counter()
    for row in rows:
        words, found = row["criterion"], read[row["criterion"]]
        if found is None:
            verdict = "missed" if row["rules"] else "rightly judged"
        else:
            verdict = "right" if found in map(meaning, row["rules"]) else "wrong"
        counts[verdict] += 1
        # The sheet does not label parts, so these are for a reader to look over.
        if options.list and (verdict in ("missed", "wrong") or words in in_part):
            print(f"{verdict}: {words} -> {found or in_part.get(words, 'judged')}")
    decidable = sum(bool(row["rules"]) for row in rows)
    print(
        f"{len(rows)} criteria, of which code could decide {decidable}: "
        f"{counts['right']} decided rightly, {counts['wrong']} wrongly, {counts['missed']} missed"
    )


if __name__ == "__main__":
    main()
