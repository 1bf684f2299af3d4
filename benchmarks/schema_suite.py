"""Run the JSON Schema Test Suite through `iterant.checks.schema` and `iterant.iterate`.

    python benchmarks/schema_suite.py JSON-Schema-Test-Suite [--optional] [--list]

The folder is a clone of github.com/json-schema-org/JSON-Schema-Test-Suite. Each case's value is the
reply of a scripted model, and it counts as valid if the run is verified.
"""

import argparse
import asyncio
import json
from collections import Counter
from pathlib import Path

import iterant
from iterant import aio, checks
from iterant.testing import ScriptedModel

DRAFT3 = "http://json-schema.org/draft-03/schema#"
DRAFTS = {
    "draft3": DRAFT3,
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft6": "http://json-schema.org/draft-06/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}
REMOTE = "http://localhost:1234/"  # where the suite expects its remotes/ to be served


async def verdict(schema, value):
    """True, False, or why the schema was refused."""
    try:
        criterion = checks.schema(schema)
    except iterant.UsageError as error:
        return str(error)
    model = ScriptedModel(lambda _: json.dumps(value))
    outcome = await aio.iterate(
        "Reply.", [criterion], model=model, max_iterations=1, store=":memory:"
    )
    return outcome.reason if outcome.status == "error" else outcome.verified


def kind_of(schema, case, got, file):
    # The validator carries the meta-schemas of the other drafts, but not that of draft 3.
    elsewhere = REMOTE in json.dumps(schema) or schema == {"$schema": DRAFT3, "$ref": DRAFT3}
    if elsewhere and "nothing is fetched" in str(got):
        return "remote"
    if isinstance(schema, dict) and schema["$schema"].startswith(REMOTE):
        return "remote"
    if got is case["valid"]:
        return "passed"
    # These want a malformed email and the like to pass, which checking formats rules out.
    return "format checked" if file.name == "format.json" and got is False else "failed"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--optional", action="store_true", help="the optional cases instead")
    parser.add_argument("--list", action="store_true", help="name each case that failed")
    arguments = parser.parse_args()
    for draft, uri in DRAFTS.items():
        counts = Counter()
        files = (arguments.suite / "tests" / draft).glob(
            "optional/**/*.json" if arguments.optional else "*.json"
        )
        for file in sorted(files):
            for group in json.loads(file.read_text(encoding="utf-8")):
                schema = group["schema"]
                schema = {"$schema": uri} | schema if isinstance(schema, dict) else schema
                for case in group["tests"]:
                    got = await verdict(schema, case["data"])
                    counts[kind := kind_of(schema, case, got, file)] += 1
                    if kind == "failed" and arguments.list:
                        print(file.name, group["description"], case["description"], got, sep=": ")
        print(draft, dict(counts))


if __name__ == "__main__":
    asyncio.run(main())
