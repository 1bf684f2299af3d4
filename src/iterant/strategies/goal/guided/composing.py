"""Working out a file from the files that were read, in a prompt of its own.

In the run's conversation a small model copies whatever is nearest: a file's name, or its own last
answer. Shown only the files, the goal and one example, it mostly works the content out.
"""

import re

from iterant.checks.prospects import is_looping
from iterant.engine.run import Run
from iterant.models.base import Message, ToolCall
from iterant.strategies import code_blocks, feedback
from iterant.strategies.goal import prompts
from iterant.strategies.goal.guided import choices, rewriting
from iterant.strategies.goal.state import State

SYSTEM = "You work out what a file must contain."
DRAWS = 3  # for a content that the checks have not refused already
MOST_SHOWN = 2 * choices.MOST_REWRITTEN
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


def is_possible(state: State, path: str | None) -> bool:
    """Only where short files are all that the work has to go on. Code is left to a rewrite."""
    texts = state.lead.sources.values()
    if not path or path.endswith(".py") or not texts or set(state.used) - _FILE_TOOLS:
        return False
    return all(texts) and sum(map(len, texts)) <= MOST_SHOWN


async def compose(
    run: Run, state: State, path: str, number: int, temperature: float | None
) -> ToolCall:
    messages, refused = _messages(run, state, path), state.lead.refused.get(path, [])
    content = None
    for draw in range(DRAWS):
        reply = await run.reply(
            "action",
            messages,
            temperature=1.0 if draw and temperature is not None else temperature,
            variation=DRAWS * (number - 1) + draw,
            enough=lambda text: is_looping(text) or _content(path, text, whole=False) is not None,
        )
        content = _content(path, reply.message.text, whole=not reply.cut_off) or content
        if content and rewriting.fingerprint(content) not in refused:
            break
    if content is None:
        return ToolCall(f"step{number}", "write_file", {"path": path}, rewriting.NO_BLOCK)
    state.talk.say(f"Give {path}.")
    state.talk.messages.append(Message("assistant", f"```\n{content}```"))
    return ToolCall(f"step{number}", "write_file", {"path": path, "content": content})


def _messages(run: Run, state: State, path: str) -> list[Message]:
    lead = state.lead
    files = [f"{name}:\n```\n{text.rstrip()}\n```" for name, text in lead.sources.items()]
    worded = [each for each in state.ratchet.criteria if each.kind in ("rule", "judged")]
    # Only every other time: told of a failure, a small model often writes about the failure.
    setback = lead.redone % 2 == 0 and lead.redone and prompts.gist(state.faults, 300)
    request = feedback.paragraphs(
        *files,
        feedback.requirements(worded),
        feedback.guidance(run.guidance),
        f"An earlier try failed: {setback}" if setback else "",
        f"Goal: {run.settings.task}\nWhat is in {path} afterwards?",
    )
    system = Message("system", feedback.paragraphs(run.settings.system or "", SYSTEM))
    return [system, *_EXAMPLE, Message("user", request)]


def _content(path: str, reply: str, *, whole: bool) -> str | None:
    """The block under the file's name. In a whole reply, the last block will do."""
    blocks = [each for each in _BLOCK.finditer(reply) if each[2] not in ("python", "sh", "bash")]
    named = [each for each in blocks if each[1].strip("*` :").lower() == path.lower()]
    chosen = named or (blocks[-1:] if whole else [])
    if not chosen:
        return None
    return code_blocks.new_content(path, None, f"```\n{chosen[0][3]}```", shown=True)
