"""Changing a file without tools: the model is given the file, and gives back a code block."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from iterant import keys
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import ToolCall
from iterant.strategies import code_blocks, feedback
from iterant.strategies.attempt import Attempt
from iterant.strategies.iterate.policy import Move
from iterant.strategies.iterate.state import State
from iterant.workspace.suspects import rank_suspects

SYSTEM = "You are a careful programmer. You reply with one code block and nothing else."
CHARACTERS_FOR_EACH_TOKEN = 1  # of context: the file, the failure and the new file must all fit
TRIES_FOR_EACH_FILE = 4


@dataclass(frozen=True)
class Target:
    path: str
    text: str | None  # None for a file that is to be created
    function: str | None = None  # the one that the failure points to


def starting_point(state: State) -> Attempt | None:
    """Edits that gained nothing are clutter, which a small model would copy and add to."""
    ratchet = state.ratchet
    floor, best = ratchet.floor, ratchet.best
    if floor and best and ratchet.on_files and ratchet.score(best)[1] <= ratchet.score(floor)[1]:
        return floor
    return ratchet.standing


def request(state: State, target: Target, move: Move) -> str:
    """A small model that sees a faulty function copies it, so a fresh draft hides its body."""
    now = starting_point(state)
    failures = state.ratchet.failures(now) if now else []
    if target.function and target.text and move in ("fresh", "resample"):
        hidden = replace(target, text=code_blocks.without_body(target.text, target.function))
        cases = re.findall(r"(?m)^ *line: (.+)", "\n".join(found.detail for _, found in failures))
        failing = feedback.what_failed(now, failures) if now else ""
        return feedback.paragraphs(
            show(hidden),
            "It must pass:\n" + "\n".join(cases)
            if cases
            else f"An earlier version failed:\n{failing}",
            f"Write the function {target.function}. "
            "Reply with that function alone, in a code block.",
        )
    return feedback.paragraphs(
        show(target),
        f"This fails:\n{feedback.what_failed(now, failures)}" if now and failures else "",
        f"Reply with the corrected function {target.function} alone, in a code block."
        if target.function
        else instruction(target),
    )


async def choose(run: Run, site: Workspace, state: State) -> Target | None:
    """The editable file that the task and the failures point to most."""
    files, now = site.files, starting_point(state)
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
        path, text = suspects[state.dry // TRIES_FOR_EACH_FILE % len(suspects)]
        return Target(path, text, code_blocks.suspect_function(path, text or "", failing))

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


async def apply(
    run: Run, site: Workspace, target: Target, reply: str, *, shown: bool = True
) -> None:
    """Write the reply's code to the file, through the tool that a model would have used."""
    content = code_blocks.new_content(target.path, target.text, reply, shown=shown)
    if content is None:
        run.notice(f"The reply held nothing that could be written to {target.path}.")
    elif keys.MASK in content:
        run.notice(f"{target.path} holds a key, which a rewrite would lose, so it was left alone.")
    else:
        await site.tools.use(
            [ToolCall("rewrite", "write_file", {"path": target.path, "content": content})]
        )
