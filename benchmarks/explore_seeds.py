"""How often `explore --compute` finds the 40th prime, over ten seeds.

python benchmarks/explore_seeds.py RESULTS.jsonl [--seeds 1 2 3] [--max 5] [--model local]

Each result is appended as it comes, and seeds that the file already has are not run again.
"""

import argparse
import json
import re
import time
from pathlib import Path

import iterant
from iterant import events

QUESTION, ANSWER = "What is the 40th prime number?", "173"


def is_right(text: str) -> bool:
    """173 and no other number, apart from the question's own."""
    return set(re.findall(r"\d+", text)) - {"40"} == {ANSWER}


def run(model: str, seed: int, rounds: int) -> dict[str, object]:
    seen: list[events.Event] = []
    started = time.monotonic()
    outcome = iterant.explore(
        QUESTION, model=model, compute=True, seed=seed, max_iterations=rounds, on_event=seen.append
    )
    scored = (event for event in seen if isinstance(event, events.PathScored))
    return {
        "seed": seed,
        "status": outcome.status,
        "result": outcome.result,
        "outputs": [event.outcome for event in scored if event.scored_by == "program"],
        "decisions": outcome.decisions,
        "tokens": outcome.usage.input_tokens + outcome.usage.output_tokens,
        "seconds": round(time.monotonic() - started),
    }


def read(results: Path) -> list[dict]:
    return list(map(json.loads, results.read_text().splitlines())) if results.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(1, 11))
    parser.add_argument("--max", type=int, default=5)
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    options = parser.parse_args()
    for seed in options.seeds:
        if seed not in {row["seed"] for row in read(options.results)}:
            line = json.dumps(run(options.model, seed, options.max))
            with options.results.open("a") as file:
                print(line, file=file)
            print(line, flush=True)
    rows = read(options.results)
    outputs = [output for row in rows for output in row["outputs"]]
    print(f"runs that ended on {ANSWER}: {sum(is_right(r['result']) for r in rows)} of {len(rows)}")
    print(f"programs that printed it: {sum(map(is_right, outputs))} of {len(outputs)}")
    print(f"tokens: {sum(row['tokens'] for row in rows):,}")


if __name__ == "__main__":
    main()
