"""A project with a plan, and a coding agent that is a shell script with a command for each task."""

import json
import shlex

from support.command import run_iterant
from support.repositories import repository
from support.trees import git, write

import iterant

CHECK = "test ! -e broken"


def checklist(*titles):
    return "".join(f"- [ ] {title}\n" for title in titles)


class PlanProject:
    """The agent writes TITLE.txt, unless `does` says otherwise."""

    def __init__(self, folder, files, monkeypatch=None):
        self.root, self.outside = folder / "work", folder / "outside"
        self.outside.mkdir()
        files = {"code.c": "one\n"} | files
        files = {name: text for name, text in files.items() if text is not None}
        if monkeypatch:
            repository(self.root, files, monkeypatch)
        else:
            write(self.root, files)
        self.file, self.agent = self.root / "PLAN.md", f"sh {self.outside}/agent.sh"
        self.does()

    def does(self, **commands):
        cases = "".join(f"{title})\n{command}\n;;\n" for title, command in commands.items())
        (self.outside / "agent.sh").write_text(
            f"OUT={self.outside}; read -r title rest; title=${{title%%[!a-z]*}}\n"
            'cat > "$OUT/$title.$ITERANT_ITERATION"; echo "$title" >> "$OUT/calls"\n'
            f'case $title in\n{cases}*) echo "$title" > "$title.txt"; echo "Wrote it." ;;\nesac\n'
            "echo Finished.\n"
        )

    def plan(self, **options):
        options = {"agent": self.agent, "checks": CHECK, "max_iterations": 1} | options
        return iterant.plan(self.file, dir=self.root, **options)

    def command(self, *flags):
        return ("plan", self.file, "--agent", self.agent, "--check", CHECK, *flags)

    def iterant(self, *arguments):
        return run_iterant(*arguments, cwd=self.root)

    def run(self, printed):
        return self.iterant(*shlex.split(printed)[1:])

    @property
    def calls(self):
        return (
            (self.outside / "calls").read_text().split() if any(self.outside.glob("calls")) else []
        )

    def prompt(self, title, iteration=1):
        return (self.outside / f"{title}.{iteration}").read_text()

    def files(self):
        return sorted(path.name for path in self.root.iterdir() if path.name != ".git")

    def git(self, *arguments):
        said = git(self.root, *arguments)
        return (said.decode() if isinstance(said, bytes) else said).strip()


def statuses(outcome):
    return [task.status for task in outcome.tasks]


def ruling(quote, passed=True):
    return json.dumps({"quote": quote, "reason": "So it reads.", "passed": passed})
