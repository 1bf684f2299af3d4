"""A command that starts with an agent, as the user wrote it, and what can be added to it."""

import os
import shlex
from collections.abc import Iterable, Sequence

from iterant.runners.shell import Script


class CommandLine:
    """Flags are added before the user's own, and the rest of the text is kept as it is."""

    def __init__(self, written: str) -> None:
        self._written = written
        first, *others = Script(written).simple_commands
        self._program, *self._arguments = first.words
        self._start = self._program.end - len(self._program.text)
        self._values = [part for word in self._arguments for part in _expanded(word.text)]
        again = any(command.program == first.program for command in others)
        # Otherwise another program or a file gets the output, and expects it as it was.
        self.is_ours_to_read = not first.is_diverted and not again

    def has(self, *names: str) -> bool:
        """Whether one of these flags or subcommands is given."""
        return any(_value_in(word, name) is not None for word in self._values for name in names)

    def values(self, *flags: str) -> list[str]:
        following = [*self._values[1:], ""]
        return [
            attached or after
            for word, after in zip(self._values, following, strict=False)
            for flag in flags
            if (attached := _value_in(word, flag)) is not None
        ]

    def adding(self, words: Sequence[str], after: Sequence[str] = (), unquoted: str = "") -> str:
        """With these words after the first subcommand in `after`, or else after the program."""
        end = next((w for w in self._arguments if w.text in after), self._program).end
        added = "".join(f" {shlex.quote(word)}" for word in words)
        return self._written[:end] + added + unquoted + self._written[end:]

    def keeping(self, options: Sequence[str], switches: Sequence[str] = ()) -> "CommandLine":
        """The program alone, with only these of its flags."""
        kept, words = [self._written[: self._program.end]], (w.text for w in self._arguments)
        for word in words:
            if word in options:
                kept += [word, next(words, "")]
            elif word in switches or any(_value_in(word, flag) for flag in options):
                kept.append(word)
        return CommandLine(" ".join(kept))

    def variable(self, name: str) -> str:
        """As the agent would get it: from an assignment before its name, or the environment."""
        assigned = (word.partition("=") for word in _expanded(self._written[: self._start]))
        return {**os.environ, **{key: value for key, _, value in assigned}}.get(name, "")

    def setting(self, name: str, value: str) -> "CommandLine":
        before, after = self._written[: self._start], self._written[self._start :]
        return CommandLine(f"{before}{name}={shlex.quote(value)} {after}")


def commands_in(checks: Iterable[str]) -> list[str]:
    """Agents ask permission for each part of `cd web && npm test` on its own."""
    parts = (command.text for check in checks for command in Script(check).simple_commands)
    return list(dict.fromkeys(parts))


def _expanded(word: str) -> list[str]:
    """A variable may hold flags, which some agents refuse to be given twice."""
    try:
        return shlex.split(os.path.expandvars(word))
    except ValueError:
        return [word]


def _value_in(word: str, flag: str) -> str | None:
    """What follows the flag in `--model=x` or `-mx`. None if the word is not that flag."""
    if word == flag or word.startswith(f"{flag}=" if flag.startswith("--") else ()):
        return word[len(flag) + 1 :]
    if len(flag) == 2 and flag.startswith("-") and word.startswith(flag):
        return word[2:].removeprefix("=")
    return None
