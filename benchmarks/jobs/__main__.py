"""python -m benchmarks.jobs [--source SRC] [JOB...]

With --source, the `src` folder of another checkout is measured in place of this one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support.chat_server import ChatServer
from support.web_site import WebSite

from benchmarks.jobs.model import Request, respond
from benchmarks.jobs.scenarios import JOBS


@dataclass(frozen=True)
class Cost:
    calls: int
    characters: int
    ending: str
    right: bool


def measure(name: str, source: str | None = None) -> Cost:
    job = JOBS[name]()
    server = ChatServer(lambda body: respond(job, Request(body)), translates=True)
    with server, WebSite() as site, tempfile.TemporaryDirectory() as place:
        (folder := Path(place, "work")).mkdir()
        for path, text in job.files.items():
            (folder / path).write_text(text)
        environment = {"PATH": os.environ["PATH"], "HOME": place, "PYTHONPATH": source or ""}
        flags = ["--model", "openai:gpt-5.4", "--base-url", server.url, "--yes", "--json"]
        command = [sys.executable, "-m", "iterant", *job.arguments(site.url), *flags]
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        outcome = json.loads(ran.stdout)
        ending = outcome.get("status") or f"refused: {outcome['error']}"
        right = "result" in outcome and job.is_right(outcome["result"], folder)
    sizes = [Request(body).size for body in server.requests]
    return Cost(len(sizes), sum(sizes), ending, right)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--source", type=os.path.abspath)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}; the jobs are {', '.join(JOBS)}")
    print("| Job | Calls | Characters | Ending | Right result |\n|---|--:|--:|---|---|")
    for name in options.jobs or JOBS:
        cost = measure(name, options.source)
        right = "yes" if cost.right else "no"
        print(
            f"| {name} | {cost.calls} | {cost.characters:,} | {cost.ending} | {right} |", flush=True
        )


if __name__ == "__main__":
    main()
