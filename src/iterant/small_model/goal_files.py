"""How a small model writes a goal's file. Inside a JSON string it writes JSON in its place.

It rewrites a short file in a code block, or works a new one out in a prompt of its own: in the
run's conversation it copies whatever is nearest, a file's name or its own last answer.
"""

import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from iterant.engine.run import Run
from iterant.models.base import Message, Reply, ToolCall
from iterant.small_model.early_stop import is_looping
from iterant.small_model.goal_choices import MOST_REWRITTEN
from iterant.workers import code_blocks, feedback

CUT_OFF = "The reply was cut off, so nothing was written. Give only the file."
UNCHANGED = "That is the old file, without the change."
NO_BLOCK = "The reply has no code block with the file, so nothing was written."
SYSTEM = "You work out what a file must contain."
DRAWS = 3  # for a content that the checks have not refused already
MOST_SHOWN = 2 * MOST_REWRITTEN
_FILE_TOOLS = {"read_file", "write_file", "list_files"}
_BLOCK = re.compile(r"(?ms)^([^\n]*)\n*^```(\w*)[ \t]*\n(.*?)^```")
_EXAMPLE = [
    Message(
        "user",
        "ages.txt:\n```\nBo: 30\nIda: 52\n```\n\nwho.txt:\n```\nIda\n```\n\n"
        "Goal: Save the age of the person in who.txt to age.txt.\nWhat is in age.txt afterwards?",
    ),
    Message("assistant", 'who.txt says "Ida". ages.txt says "Ida: 52".\n\nage.txt:\n```\n52\n```'),
]


@dataclass(frozen=True)
class Rewrite:
    path: str
    old: str
    is_retry: bool

    def request(self, task: str, goal: str, insight: str) -> str:
        """The change comes after the file, or the model gives the file back as it is."""
        return feedback.paragraphs(
            f"The old {self.path}:\n```\n{self.old.rstrip()}\n```",
            f"The goal: {goal}\nNext step: {task}",
            insight,
            f"Make the change, and give the updated {self.path} in one code block.",
        )

    def as_call(self, reply: Reply, number: int) -> ToolCall:
        call = ToolCall(f"step{number}", "write_file", {"path": self.path})
        if reply.cut_off:
            return replace(call, problem=CUT_OFF)
        content = code_blocks.new_content(self.path, self.old, reply.message.text, shown=True)
        if content is None:
            return replace(call, problem=NO_BLOCK)
        if content.split() == self.old.split() and not self.is_retry:  # twice, it may be right
            return replace(call, problem=UNCHANGED)
        return replace(call, arguments={"path": self.path, "content": content})


def fingerprint(content: str) -> int:
    return zlib.crc32(content.strip().encode(errors="replace"))


def rewritable(text: str) -> str:
    """What `read_file` gave, if it is a whole file that fits in a code block; else empty."""
    fits = len(text) <= MOST_REWRITTEN and "```" not in text
    return text if fits and text != "(the file is empty)" else ""


def can_compose(path: str | None, sources: Mapping[str, str], used: Collection[str]) -> bool:
    """Only where short files are all that the work has to go on. Code is left to a rewrite."""
    if not path or path.endswith(".py") or not sources or set(used) - _FILE_TOOLS:
        return False
    return all(sources.values()) and sum(map(len, sources.values())) <= MOST_SHOWN


async def compose(
    run: Run,
    path: str,
    sources: Mapping[str, str],
    *,
    notes: str,
    refused: Collection[int],
    temperature: float | None,
) -> str | None:
    """The file's content, if possible not one whose fingerprint the checks have refused."""
    request = feedback.paragraphs(
        *(f"{name}:\n```\n{text.rstrip()}\n```" for name, text in sources.items()),
        notes,
        f"Goal: {run.settings.task}\nWhat is in {path} afterwards?",
    )
    system = Message("system", feedback.paragraphs(run.settings.system or "", SYSTEM))
    content = None
    for draw in range(DRAWS):
        reply = await run.reply(
            "action",
            [system, *_EXAMPLE, Message("user", request)],
            temperature=1.0 if draw and temperature is not None else temperature,
            variation=DRAWS * run.state.iterations + draw,
            enough=lambda text: is_looping(text) or _content(path, text, whole=False) is not None,
        )
        content = _content(path, reply.message.text, whole=not reply.cut_off) or content
        if content and fingerprint(content) not in refused:
            break
    return content


def _content(path: str, reply: str, *, whole: bool) -> str | None:
    """The block under the file's name. In a whole reply, the last block will do."""
    blocks = [each for each in _BLOCK.finditer(reply) if each[2] not in ("python", "sh", "bash")]
    named = [each for each in blocks if each[1].strip("*` :").lower() == path.lower()]
    chosen = named or (blocks[-1:] if whole else [])
    if not chosen:
        return None
    return code_blocks.new_content(path, None, f"```\n{chosen[0][3]}```", shown=True)
