"""Changing a file without tools: the model is given the file, and gives back a code block."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from iterant import keys
from iterant.engine.run import Run
from iterant.engine.site import Site
from iterant.models.base import ToolCall
from iterant.strategies import feedback
from iterant.strategies.iterate import code_blocks
from iterant.strategies.iterate.state import State
from iterant.workspace.suspects import rank_suspects

SYSTEM = "You are a careful programmer. You reply with one code block and nothing else."
CHARACTERS_FOR_EACH_TOKEN = 1  # of context: the file, the failure and the new file must all fit
TRIES_FOR_EACH_FILE = 4


@dataclass(frozen=True)
class Target:
    path: str
    text: str | None  # None for a file that is to be created


async def choose(run: Run, site: Site, state: State) -> Target | None:
    """The editable file that the task and the failures point to most."""
    files, now = site.files, state.ratchet.standing
    if files is None or now is None or now.snapshot is None:
        return None
    snapshot, failing = now.snapshot, feedback.what_failed(now, state.ratchet.failures(now))
    largest = ((await run.traits()).context or 32_000) * CHARACTERS_FOR_EACH_TOKEN

    def rank() -> Target | None:
        suspects = rank_suspects(
            files.snapshots,
            snapshot,
            task=feedback.paragraphs(run.settings.task, *run.guidance),
            failure=failing,
            product=site.referee.product,
            is_protected=files.is_protected,
            largest=largest,
        )
        if not suspects:
            return None
        return Target(*suspects[state.dry // TRIES_FOR_EACH_FILE % len(suspects)])

    target: Target | None = await run.once("target", Target | None, lambda: files.work(rank))
    return target


def show(target: Target) -> str:
    if target.text is None:
        return ""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("```+", target.text))])
    language = "python" if target.path.endswith(".py") else PurePosixPath(target.path).suffix[1:]
    return f"This is {target.path}:\n{fence}{language}\n{target.text.rstrip()}\n{fence}"


def instruction(target: Target) -> str:
    whole = "content" if target.text is None else "corrected content"
    return f"Reply with the whole {whole} of {target.path} in one code block."


async def apply(run: Run, site: Site, target: Target, reply: str, *, shown: bool = True) -> None:
    """Write the reply's code to the file, through the tool that a model would have used."""
    content = code_blocks.new_content(target.path, target.text, reply, shown=shown)
    if content is None:
        run.notice(f"The reply held nothing that could be written to {target.path}.")
    elif keys.MASK in content:
        run.notice(f"{target.path} holds a key, which a rewrite would lose, so it was left alone.")
    elif content != target.text:
        await site.tools.use(
            [ToolCall("rewrite", "write_file", {"path": target.path, "content": content})]
        )
