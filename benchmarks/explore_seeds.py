"""How often `explore --compute` finds the 40th prime, over ten seeds.

python benchmarks/explore_seeds.py RESULTS.jsonl [--seeds 1 2 3] [--max 5] [--model local]

Each result is appended as it comes, and seeds that the file already has are not run again.
The seeds run at once: set ITERANT_LOCAL_PARALLEL for the embedded model to batch their calls.
"""

import argparse
import asyncio
import json
import re
from pathlib import Path

import iterant
from iterant import events

QUESTION, ANSWER = "What is the 40th prime number?", "173"


def is_right(text: str) -> bool:
    """173 and no other number, apart from the question's own."""
    return set(re.findall(r"\d+", text)) - {"40"} == {ANSWER}


async def run(seed: int, options: argparse.Namespace) -> None:
    seen: list[events.Event] = []
    outcome = await iterant.aio.explore(
        QUESTION,
        model=options.model,
        compute=True,
        seed=seed,
        max_iterations=options.max,
        timeout="3h",  # they wait for each other
        on_event=seen.append,
    )
    scored = (event for event in seen if isinstance(event, events.PathScored))
    row = {
        "seed": seed,
        "status": outcome.status,
        "result": outcome.result,
        "outputs": [event.outcome for event in scored if event.scored_by == "program"],
        "decisions": outcome.decisions,
        "tokens": outcome.usage.input_tokens + outcome.usage.output_tokens,
    }
    write(options.results, json.dumps(row))


def write(results: Path, line: str) -> None:
    with results.open("a") as file:
        print(line, file=file)
    print(line, flush=True)


def read(results: Path) -> list[dict]:
    return list(map(json.loads, results.read_text().splitlines())) if results.exists() else []


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(1, 11))
    parser.add_argument("--max", type=int, default=5)
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    options = parser.parse_args()
    done = {row["seed"] for row in read(options.results)}
    await asyncio.gather(*(run(seed, options) for seed in options.seeds if seed not in done))
    rows = read(options.results)
    outputs = [output for row in rows for output in row["outputs"]]
    print(f"runs that ended on {ANSWER}: {sum(is_right(r['result']) for r in rows)} of {len(rows)}")
    print(f"programs that printed it: {sum(map(is_right, outputs))} of {len(outputs)}")
    print(f"tokens: {sum(row['tokens'] for row in rows):,}")


if __name__ == "__main__":
    asyncio.run(main())
