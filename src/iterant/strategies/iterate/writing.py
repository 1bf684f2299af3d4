"""Work whose result is text: one draft or several at once, each stopped when it has said enough."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from iterant.checks.criteria import reply_schema, wants_payload
from iterant.checks.fixes import leaves
from iterant.checks.prospects import is_looping, lost_cause
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.models.base import Message
from iterant.strategies.code_blocks import up_to_end_of_code
from iterant.strategies.conversation import Conversation
from iterant.strategies.feedback import paragraphs
from iterant.strategies.iterate import patching, policy, prompts
from iterant.strategies.iterate.policy import Move
from iterant.strategies.iterate.state import State

LOOK_EVERY = 40  # characters; each look reads the whole text
SHOWN_ENDING = 600  # characters
_OTHER_DRAFTS = 100_000  # apart from the variations that iterations and empty replies use


@dataclass(frozen=True)
class Draft:
    text: str
    cut_off: bool = False
    abandoned: bool = False  # cut off on purpose


async def temperature(run: Run, move: Move) -> float | None:
    return policy.temperature(move, run.settings.temperature, small=(await run.traits()).small)


async def write(run: Run, state: State, move: Move) -> list[Draft]:
    if move == "patch":
        return [Draft(await patching.patch(run, state))]
    if run.settings.parallel == 1:
        return [await _draft(run, state, move, 0)]

    async def within_budget(index: int) -> Draft | Stop:
        try:
            return await _draft(run, state, move, index)
        except Stop as stop:  # the drafts that did finish are paid for, and one may pass
            if stop.status != "budget":
                raise
            return stop

    ends = await run.together([partial(within_budget, n) for n in range(run.settings.parallel)])
    if drafts := [end for end in ends if isinstance(end, Draft)]:
        return drafts
    raise next(end for end in ends if isinstance(end, Stop))


async def _draft(run: Run, state: State, move: Move, index: int) -> Draft:
    small = (await run.traits()).small
    talk, criteria = _opening(run, state, move, small=small), state.ratchet.criteria
    # A strong model's unseen reasoning could not be counted if its reply were stopped.
    is_code = small and any(map(wants_payload, criteria))
    is_lost = _lost_test(run, state) if small and not is_code and move != "extend" else None
    added = talk.messages[1].text.removeprefix(run.settings.task)
    reply = await talk.turn(
        run,
        purpose="draft" if index else "work",  # only one stream can be shown
        schema=reply_schema(criteria) or (_schema(state) if small else None),
        temperature=await temperature(run, "resample" if index else move),
        variation=run.state.iterations + _OTHER_DRAFTS * index,
        enough=_has_block if is_code else (_now_and_then(is_lost) if is_lost else None),
    )
    text = reply.message.text
    if is_code and (block := up_to_end_of_code(text)):
        return Draft(block)
    text = prompts.without_echo(text, added)
    if move == "extend":
        text = _joined(state.unfixed, text)
    return Draft(text, reply.cut_off, bool(reply.cut_off and is_lost and is_lost(text)))


def _opening(run: Run, state: State, move: Move, *, small: bool) -> Conversation:
    brief, best = prompts.brief(run, state), state.ratchet.best
    if move == "fresh":
        brief = paragraphs(brief, prompts.fresh_text(state, small=small))
    talk = Conversation.opening(run.settings.system or prompts.TEXT_SYSTEM, brief)
    if move in ("repair", "extend") and best:
        shown = _ending(state.unfixed) if move == "extend" else best.text
        talk.messages.append(Message("assistant", shown or "(nothing)"))
        talk.say(prompts.extend_text(state) if move == "extend" else prompts.repair_text(state))
        talk.pinned = len(talk.messages)
    return talk


def _ending(text: str) -> str:
    """Enough to go on from. The whole of a long text would cost as much as writing it did."""
    if len(text) <= SHOWN_ENDING:
        return text
    return "… " + text[-SHOWN_ENDING:].partition(" ")[2]


def _joined(start: str, more: str) -> str:
    """Asked to go on, a model often begins again, so lines that are already there are left out."""
    had = {line.strip() for line in start.splitlines()} - {""}
    new = "\n".join(line for line in more.splitlines() if line.strip() not in had)
    return paragraphs(start, re.sub(r"\n{3,}", "\n\n", new).strip("\n"))


def _has_block(text: str) -> bool:
    return up_to_end_of_code(text) is not None


def _lost_test(run: Run, state: State) -> Callable[[str], bool] | None:
    """A draft is given up only if there is time for another."""
    ratchet, settings, last = state.ratchet, run.settings, state.last
    if run.state.iterations + 1 >= settings.max_iterations:
        return None
    # If the next draft repeats itself as well, that may be what the task asks for.
    may_loop = last is not None and is_looping(last.text)
    all_rules = all(criterion.kind == "rule" for criterion in ratchet.criteria)
    specs = []
    if all_rules and not settings.fix and ratchet.best and not ratchet.best.flaw:
        specs = [criterion.spec for criterion in ratchet.criteria]
    if settings.retry == "auto":  # a patch can replace a word
        specs = [rule for rule in leaves(specs) if rule["rule"] == "count"]
    return lambda text: (
        (is_looping(text) and not may_loop)
        or lost_cause(specs, text, fixes=settings.exact_fixes) is not None
    )


def _schema(state: State) -> dict[str, Any] | None:
    """A small model that wrote bad JSON is held to the kind of value that it set out to write."""
    ratchet, best = state.ratchet, state.ratchet.best
    failing = [criterion.spec for criterion, _ in ratchet.failures(best)] if best else []
    if not best or {"rule": "json"} not in leaves(failing):
        return None
    return {"type": "array" if best.text.lstrip("`json \n").startswith("[") else "object"}


def _now_and_then(test: Callable[[str], bool]) -> Callable[[str], bool]:
    looked_at = 0

    def look(text: str) -> bool:
        nonlocal looked_at
        if looked_at <= len(text) < looked_at + LOOK_EVERY:
            return False
        looked_at = len(text)
        return test(text)

    return look
