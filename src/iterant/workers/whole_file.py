"""Changing a file without tools: the model is given the file, and gives back a code block."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from iterant import keys
from iterant.engine.objective import Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import ToolCall
from iterant.workers.base import Brief
from iterant.workers.fault_localization import rank_suspects
from iterant.workers.feedback import paragraphs

CHARACTERS_FOR_EACH_TOKEN = 1  # of context: the file, the failure and the new file must all fit
TRIES_FOR_EACH_FILE = 4


@dataclass(frozen=True)
class Target:
    path: str
    text: str | None  # None for a file that is to be created

    def show(self, extent: str = "") -> str:
        if self.text is None:
            return ""
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("```+", self.text))])
        language = "python" if self.path.endswith(".py") else PurePosixPath(self.path).suffix[1:]
        return f"This is {extent}{self.path}:\n{fence}{language}\n{self.text.rstrip()}\n{fence}"

    def instruction(self) -> str:
        whole = "content" if self.text is None else "corrected content"
        return f"Reply with the whole {whole} of {self.path} in one code block."


@dataclass
class WholeFile:
    run: Run
    workspace: Workspace

    async def choose(self, brief: Brief) -> Target | None:
        """The editable file that the task and the failures point to most."""
        run, files, now = self.run, self.workspace.files, starting_point(brief.board)
        if files is None or now is None or now.snapshot is None:
            return None
        snapshot, failing = now.snapshot, brief.failed(now)
        largest = ((await run.traits()).context or 32_000) * CHARACTERS_FOR_EACH_TOKEN

        def rank() -> Target | None:
            suspects = rank_suspects(
                files.snapshots,
                snapshot,
                task=paragraphs(run.settings.task, *run.guidance),
                failure=failing,
                product=self.workspace.product,
                is_protected=self.workspace.is_protected,
                largest=largest,
                among=brief.suspects,
            )
            if not suspects:
                return None
            path, text = suspects[brief.stalled // TRIES_FOR_EACH_FILE % len(suspects)]
            return Target(path, text)

        target: Target | None = await run.once("target", Target | None, lambda: files.work(rank))
        return target

    async def write(self, path: str, content: str | None) -> None:
        """Through the tool that a model would have used."""
        if content is None:
            self.run.notice(f"The reply held nothing that could be written to {path}.")
        elif keys.MASK in content:
            self.run.notice(
                f"{path} holds a key, which a rewrite would lose, so it was left alone."
            )
        else:
            write = ToolCall("rewrite", "write_file", {"path": path, "content": content})
            await self.workspace.tools.use([write])


def starting_point(board: Scoreboard) -> Attempt | None:
    """Edits that gained nothing are clutter, which a rewrite would copy and add to."""
    if board.best and board.on_files and not board.better(board.best, board.baseline):
        return board.baseline
    return board.current
