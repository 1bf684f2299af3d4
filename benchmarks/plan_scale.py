"""iterant's own cost for each task of a plan, in time and in prompt size, as the plan grows.

python benchmarks/plan_scale.py [TASKS ...]

The plan runs with --commit, and its agent and its check take no time.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import iterant

# It and the check take a few milliseconds, so what is measured is iterant's.
AGENT = 'read -r task; wc -c >> "$SIZES"; echo done > "src/${task##* }.txt"; echo "Wrote $task."'
GIT = "init -q", "config user.name A", "config user.email a@example.com", "add .", "commit -qm a"


def cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def measure(tasks: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        root, sizes = Path(folder, "work"), Path(folder, "sizes")
        (root / "src").mkdir(parents=True)
        (root / "src/main.c").write_text("int main() {}\n")
        lines = "".join(f"- [ ] Add part {number}\n" for number in range(tasks))
        (root / "PLAN.md").write_text(f"# Parts\n\nKeep each part in src.\n\n{lines}")
        for command in GIT:
            subprocess.run(["git", *command.split()], cwd=root, check=True)
        os.environ.update(ITERANT_HOME=str(Path(folder, "home")), SIZES=str(sizes))
        began, used = time.perf_counter(), cpu_seconds()
        outcome = iterant.plan(
            root / "PLAN.md", dir=root, agent=AGENT, checks="test -d src", commit=True
        )
        wall, cpu = time.perf_counter() - began, cpu_seconds() - used
        assert outcome.verified and len({task.commit for task in outcome.tasks}) == tasks
        largest = max(map(int, sizes.read_text().split()))
    return f"| {tasks} | {wall / tasks * 1000:.0f} | {cpu / tasks * 1000:.0f} | {largest:,} |"


def main(*sizes: int) -> None:
    measure(1)  # imports
    print("| Tasks | ms a task | CPU ms a task | Largest prompt, bytes |\n|---|---|---|---|")
    for tasks in sizes or (10, 100):
        print(measure(tasks), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
