"""Changing a short file. Inside a JSON string, a small model writes JSON in place of the file."""

import zlib
from dataclasses import dataclass, replace

from iterant.models.base import Reply, ToolCall
from iterant.strategies import code_blocks, feedback
from iterant.strategies.goal.guided import choices
from iterant.strategies.goal.state import Lead

CUT_OFF = "The reply was cut off, so nothing was written. Give only the file."
UNCHANGED = "That is the old file, without the change."
NO_BLOCK = "The reply has no code block with the file, so nothing was written."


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
    fits = len(text) <= choices.MOST_REWRITTEN and "```" not in text
    return text if fits and text != "(the file is empty)" else ""


def of(path: str | None, lead: Lead) -> Rewrite | None:
    """A write that a check failed is done again from the file as it was."""
    old = path and (lead.sources.get(path) if lead.redone else lead.read.get(path))
    return Rewrite(path, old, lead.tries > 0) if path and old else None
