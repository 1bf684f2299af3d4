"""What IterativeReflectiveExpansion sends in two loops, to a server that always says the same.

python benchmarks/prompt_size.py iterant
python benchmarks/prompt_size.py swarms     # with a Python that has Swarms, and no network
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support.chat_server import ChatServer

REPLY = """Here are some hypotheses:
1. Use a sieve
**Outcome:** 173
**Score:** 0.9
**Errors:** None"""
MOST_CALLS = 100  # given this reply, Swarms goes on for thousands


def main(package: str) -> None:
    sizes: list[int] = []

    def report(ending: str) -> None:
        print(f"{package} {ending}: {len(sizes)} calls, {sum(sizes):,} characters", flush=True)

    def reply(body: dict) -> str:
        sizes.append(sum(len(message["content"]) for message in body["messages"]))
        if len(sizes) == MOST_CALLS:
            report("was stopped")
            os._exit(0)  # an error would only be tried again
        return REPLY

    with ChatServer(reply) as server, tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ.pop("ITERANT_STORE", None)
        os.environ.update(
            OPENAI_BASE_URL=server.url,
            OPENAI_API_KEY="not-a-real-key",
            ITERANT_HOME=home,
            SWARMS_TELEMETRY_ON="false",
            LITELLM_LOCAL_MODEL_COST_MAP="True",
        )
        reasoner = importlib.import_module(package).IterativeReflectiveExpansion
        reasoner(model_name="gpt-4o", max_loops=2).run("What is the 40th prime number?")
    report("finished")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "iterant")
