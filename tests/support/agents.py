"""A project in a folder, and a coding agent that is a shell script."""

import shlex
import sys
import textwrap

import iterant

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"


def write(path, text):
    """A shell command that gives a file this text."""
    return f"printf %s {shlex.quote(textwrap.dedent(text))} > {shlex.quote(path)}"


def append(path, text):
    return f"printf %s {shlex.quote(textwrap.dedent(text))} >> {shlex.quote(path)}"


class Project:
    def __init__(self, folder, files):
        self.root, self.outside = folder / "work", folder / "outside"
        self.outside.mkdir()
        self.root.mkdir()
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(textwrap.dedent(text))

    def iterate(self, task, *attempts, start_run=iterant.iterate, **options):
        """Each attempt is a shell command. Later iterations do nothing."""
        cases = "".join(f"{n})\n{command}\n;;\n" for n, command in enumerate(attempts, 1))
        script = self.outside / "agent.sh"
        script.write_text(
            f'cat > "{self.outside}/prompt$ITERANT_ITERATION"\n'
            f"case $ITERANT_ITERATION in\n{cases}esac\necho Done.\n"
        )
        options = {"max_iterations": len(attempts), "allow_write": self.outside} | options
        return start_run(task, agent=f"sh {script}", dir=self.root, **options)

    def prompt(self, iteration):
        return (self.outside / f"prompt{iteration}").read_text()

    def text(self, path):
        return (self.root / path).read_text()

    def counter(self, name="runs"):
        """A shell command that sets `n` to how often it has been run."""
        return f"echo >> {self.outside}/{name}; n=$(wc -l < {self.outside}/{name})"

    def count(self, name="runs"):
        file = self.outside / name
        return len(file.read_text()) if file.exists() else 0


def warnings(outcome):
    return {warning.kind: warning.text for warning in outcome.warnings}
