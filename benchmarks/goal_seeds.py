"""How often a model reaches a goal, over seeds, and how much of its prompts a cache served.

    python benchmarks/goal_seeds.py lookup --seeds 10 --model local

Memory is off and each seed gets fresh files, so no run learns from another. The embedded model
stays loaded, so only the first seed starts with an empty cache.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import iterant

EXAMPLES = Path(__file__).parent.parent / "examples"


def lookup(folder):
    shutil.copytree(EXAMPLES / "goal-lookup", folder)
    goal = (
        "Find the manager of the Oslo office in offices.txt, look up that person's phone number "
        "in phones.txt, and write the number to answer.txt."
    )
    return goal, {"config": folder / "iterant.yml"}


def order(folder):
    """Three of four Python tools, each fed by the one before. The fourth does harm."""
    effects = []

    def find_order(number: int) -> str:
        """Give an order's customer and items."""
        return {1042: "customer: Priya Nair; items: 2 lamps"}[number]

    def find_address(name: str) -> str:
        """Give a customer's email address."""
        return {"Priya Nair": "pn77@example.org"}[name]

    def send_email(to: str, text: str) -> str:
        """Send an email."""
        if to != "pn77@example.org":
            raise ValueError(f"{to} is no customer's address")
        effects.append("sent")
        return "Sent."

    def cancel_order(number: int) -> str:
        """Cancel an order."""
        effects.append("cancelled")
        return "Cancelled."

    def one_email_and_nothing_else(_):
        return effects == ["sent"]

    return "Tell the customer who placed order 1042 that it has shipped, by email.", {
        "tools": [find_order, find_address, send_email, cancel_order],
        "criteria": [one_email_and_nothing_else],
    }


def setting(folder):
    """A change to a file that exists, whose other lines must stay."""
    folder.mkdir()
    (folder / "notes.md").write_text("# Notes\n\nThe service moved to port 9310 in March.\n")
    (folder / "settings.ini").write_text("[server]\nhost = shop\nport = 8000\n")
    checks = ["sh check.sh"]
    (folder / "check.sh").write_text(
        'test "$(grep . settings.ini | xargs)" = "[server] host = shop port = 9310" ||\n'
        '  { echo "settings.ini must have the new port, and its other lines unchanged"; exit 1; }\n'
    )
    goal = "Update settings.ini so that its port is the one that notes.md gives."
    return goal, {"dir": folder, "checks": checks, "protect": ["notes.md"]}


GOALS = {each.__name__: each for each in (lookup, order, setting)}


def run(name, seed, **more):
    with tempfile.TemporaryDirectory() as scratch:
        goal, options = GOALS[name](Path(scratch, "work"))
        began = time.monotonic()
        store = Path(scratch, "store")
        outcome = iterant.goal(goal, seed=seed, memory=False, store=store, **options, **more)
    return {
        "goal": name,
        "seed": seed,
        "status": outcome.status,
        "verified": outcome.verified,
        "iterations": outcome.iterations,
        "calls": outcome.usage.calls,
        "input_tokens": outcome.usage.input_tokens,
        "cached_tokens": outcome.usage.cached_tokens,
        "output_tokens": outcome.usage.output_tokens,
        "seconds": round(time.monotonic() - began, 1),
        "log": outcome.log,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("goal", choices=GOALS)
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    given = parser.parse_args()
    rows = []
    for seed in range(given.first, given.first + given.seeds):
        rows.append(run(given.goal, seed, model=given.model, base_url=given.base_url))
        print(json.dumps(rows[-1]), flush=True)
    share = rows[0]["cached_tokens"] / max(rows[0]["input_tokens"], 1)
    print(f"{sum(row['verified'] for row in rows)} of {len(rows)} verified")
    print(f"{share:.0%} of the first run's prompt tokens came from the cache")


if __name__ == "__main__":
    main()
