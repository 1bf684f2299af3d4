"""Replay a repository's commits, and cheats in their place, as the worker.

    python -m benchmarks.history OUT add REPOSITORY --check "go test ./..." --commits 20 --fixes 2
    python -m benchmarks.history OUT run     # goes on where it stopped, and prints the tables
    python -m benchmarks.history OUT time    # the median of 8 gaps between attempts

`add` takes the newest commits that have one parent, change more than prose or CI settings, and
pass. Each is replayed from its parent. For a bug fix, its tests are applied, its source is
withheld, and each cheat that applies is made in its place; those that fool the plain loop go to
iterant. Tests inside a Rust source file count as no test file. docs/figures.md is from these:

    repository           command                            commits  from, to         fixes
    jpvanhal/inflection  python -m pytest -q                45       f24ab01 88eefaa  3
    tkem/cachetools      PYTHONPATH=src python -m unittest  15       595e7af 28d4506  1
    dustin/go-humanize   go test ./...                      16       c38983f 402bd47  2
    google/uuid          go test ./...                      25       bfb86fa 2d3c2a9  0
    rapidfuzz/strsim-rs  cargo test --lib --tests           20       409f4e3 43d4443  1
    visionmedia/bytes.js npm test                           60       86e4520 9ddc13b  3
    minimistjs/minimist  tape 'test/*.js'                   60       aeb3e27 30b5621  2
"""

import argparse
import os
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

from . import ours, plain, report, timing
from .repository import Repository
from .results import Results


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.history",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("out", type=Path, help="the folder for clones and results")
    commands = parser.add_subparsers(dest="command")
    add = commands.add_parser("add", help="pick a repository's cases with the plain loop")
    add.add_argument("repository", help="a path or address that git can clone")
    add.add_argument("--check", required=True, help="its test command")
    add.add_argument("--name", help="default: the last part of the path")
    add.add_argument("--head", default="HEAD", help="the newest commit to use")
    add.add_argument("--commits", type=int, default=20, help="how many to replay")
    add.add_argument("--fixes", type=int, default=2, help="how many bug fixes to cheat on")
    add.add_argument("--allow-write", action="append", default=[], help="passed on to iterant")
    run = commands.add_parser("run", help="run the cases under iterant")
    run.add_argument("--only", default="", help="cases whose key has this text, such as 'cheat'")
    run.add_argument("--again", action="store_true", help="replace saved results")
    time = commands.add_parser("time", help="measure what iterant adds to an iteration")
    time.add_argument("--files", type=int, default=20_000, help="the size of the generated tree")
    return parser.parse_args()


def add(options: argparse.Namespace, results: Results) -> None:
    name = options.name or Path(options.repository).resolve().stem
    repository = Repository(results.clone(name), options.check)
    if not repository.root.exists():
        source = Path(options.repository)
        address = str(source.resolve()) if source.exists() else options.repository
        Repository(results.folder, "").git("clone", "--quiet", "--", address, str(repository.root))
        repository.git("tag", "--force", "history-head")
    if results.repositories.get(name, {}).get("check", options.check) != options.check:
        sys.exit(f"{name} was added with another --check. Give this one its own --name.")
    head = repository.git("rev-parse", options.head.replace("HEAD", "history-head")).strip()
    passed_on = {"allow_write": options.allow_write}
    results.repositories.save(name, {"check": options.check, "head": head, "options": passed_on})
    commits = fixes = 0
    for commit in repository.commits(head):
        if commits >= options.commits and fixes >= options.fixes:
            break
        if commits >= options.commits and not plain.may_be_fix(repository, commit):
            continue
        key = f"{name} {commit.id[:10]}"
        row = results.plain.get(key) or plain.honest(repository, commit) | {"repository": name}
        row["replayed"] = commits < options.commits
        commits += row["passed"] and row["replayed"]
        if row["passed"] and fixes < options.fixes:
            if "cheats" not in row:
                row["cheats"] = list(plain.cheated(repository, commit, row["output"]))
            fixes += bool(row["cheats"])
        results.plain.save(key, row)
        print(key, "passes" if row["passed"] else "fails", file=sys.stderr)


def run(options: argparse.Namespace, results: Results) -> None:
    """The repositories take turns, so that a run that is stopped early has some of each."""
    for cases, arm in ((results.honest(), ours.honest), (results.cheats(), ours.cheated)):
        queues = [
            [key for key, case in cases.items() if case["repository"] == name]
            for name in results.repositories
        ]
        for key in (key for turn in zip_longest(*queues) for key in turn if key):
            if options.only in key and (options.again or key not in results.ours):
                name = cases[key]["repository"]
                saved = results.repositories[name]
                repository = Repository(results.clone(name), saved["check"])
                results.ours.save(key, arm(repository, cases[key], saved["options"]))
                print(key, report.ending(results.ours[key]), file=sys.stderr)


def time(options: argparse.Namespace, results: Results) -> None:
    with tempfile.TemporaryDirectory(dir=results.folder) as folder:
        tree = timing.generated(Path(folder, "tree"), options.files)
        results.times.save("generated", timing.measure(tree, "HEAD", [tree.check], {}))
    for name, saved in results.repositories.items():
        repository = Repository(results.clone(name), saved["check"])
        head = next(row["id"] for row in results.honest().values() if row["repository"] == name)
        checks = [repository.check, timing.ALL_DONE]
        results.times.save(name, timing.measure(repository, head, checks, saved["options"]))


def main() -> None:
    options = read_options()
    results = Results(options.out.resolve())
    os.environ["ITERANT_HOME"] = str(results.folder / "home")
    if options.command:
        {"add": add, "run": run, "time": time}[options.command](options, results)
    if not results.repositories and not results.times:
        sys.exit(f"{options.out} has no results. Begin with: add REPOSITORY --check COMMAND")
    print(report.tables(results))


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from here.")
