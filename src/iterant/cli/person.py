"""Questions for the person at the terminal."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from typing import Any

from iterant.cli.terminal import Screen, printable


def at_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def on_stderr() -> dict[str, Any]:
    """Arguments that keep a question off standard output, which is for the result."""
    from prompt_toolkit.output import create_output

    return {"output": create_output(sys.stderr)}


class TerminalPerson:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    async def review(self, criteria: Sequence[str]) -> str:
        import questionary

        self._screen.settle()
        choices = [
            questionary.Choice(word, shortcut_key=word[0].lower())
            for word in ("Accept", "Edit", "Quit")
        ]
        question = questionary.select(
            "Use these criteria?", choices, use_shortcuts=True, **on_stderr()
        )
        choice = await _answer(question) if criteria else "Edit"
        if choice != "Edit":
            return "yes" if choice == "Accept" else "quit"
        self._screen.line(
            "Change each criterion, or clear it to drop it. An empty line ends the list."
        )
        edited: list[str] = []
        waiting = list(criteria)
        while True:
            default = printable(waiting.pop(0)) if waiting else ""
            words = await _answer(questionary.text("Criterion:", default, **on_stderr()))
            if words is None:
                return "quit"
            if words.strip():
                edited.append(f"- {words.strip()}")
            elif not default:
                return "\n".join(edited)

    async def allow(self, command: str) -> str:
        import questionary

        self._screen.settle()
        self._screen.line(f"$ {command}")
        agreed = await _answer(
            questionary.confirm("Run this command?", default=False, **on_stderr())
        )
        if agreed is None:
            signal.raise_signal(signal.SIGINT)  # the prompt took the Ctrl-C that was for the run
            await asyncio.Event().wait()
        return "yes" if agreed else "no"


async def _answer(question: Any) -> Any:
    try:
        return await question.unsafe_ask_async()
    except (KeyboardInterrupt, EOFError):
        return None
