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


def main(package: str) -> None:
    with ChatServer(lambda _: REPLY) as server, tempfile.TemporaryDirectory() as home:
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
    sent = sum(len(m["content"]) for body in server.requests for m in body["messages"])
    print(f"{package}: {len(server.requests)} calls, {sent:,} prompt characters")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "iterant")
