"""Work whose result is a reply. A retry's prompt starts with the first, so prefix caches hit."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import reply_schema
from iterant.engine.conversation import Conversation
from iterant.engine.objective import Attempt
from iterant.models.base import Message
from iterant.workers.base import CUT_OFF, Brief, Worker, WorkResult
from iterant.workers.feedback import paragraphs, what_failed

SYSTEM = "Do the task. Reply with the result alone: no preamble, notes or explanation."
_OTHER_DRAFTS = 100_000  # apart from the variations that iterations and empty replies use

Failures = list[tuple[Criterion, Evaluation]]


class TextWorker(Worker):
    parallel = True

    async def attempt(self, brief: Brief) -> WorkResult:
        return await self.write(brief)

    async def write(
        self,
        brief: Brief,
        *,
        schema: dict[str, Any] | None = None,
        enough: Callable[[str], bool] | None = None,
    ) -> WorkResult:
        request, settings = brief.request, self.run.settings
        if brief.move == "fresh" and (last := brief.last_evaluated):
            request = paragraphs(request, self.what_to_avoid(brief, last))
        conversation = Conversation.start(settings.system or SYSTEM, request)
        conversation.messages += self.follow_up(brief)
        conversation.pinned = len(conversation.messages)
        reply = await conversation.reply(
            self.run,
            purpose="draft" if brief.draft else "work",  # only one stream can be shown
            schema=reply_schema(brief.board.criteria) or schema,
            temperature=brief.temperature,
            variation=brief.number - 1 + _OTHER_DRAFTS * brief.draft,
            enough=enough,
        )
        text = _without_echo(reply.message.text, request.removeprefix(settings.task))
        return WorkResult(text, CUT_OFF if reply.cut_off else "")

    def follow_up(self, brief: Brief) -> list[Message]:
        """A repair shows the best attempt as the model's own reply, and says what fails in it."""
        best, last = brief.board.best, brief.last
        if brief.move != "repair" or best is None:
            return []
        worse = last is not None and last.number != best.number
        request = paragraphs(
            f"That fails:\n{brief.failed(best)}",
            f"A later try was worse:\n{brief.failed(brief.last_evaluated)}" if worse else "",
            "Fix only that, keep what already passes, and reply with the whole corrected result.",
        )
        return [Message("assistant", best.text or "(nothing)"), Message("user", request)]

    def what_to_avoid(self, brief: Brief, last: Attempt) -> str:
        """For a fresh draft: what the best and the latest got wrong, without a word of either."""
        return avoid(last, self.earlier_failures(brief, last))

    def earlier_failures(self, brief: Brief, last: Attempt) -> Failures:
        latest = {
            criterion.text: (criterion, _unquoted(found))
            for attempt in (brief.board.best or last, last)
            for criterion, found in self.failures(brief, attempt)
        }
        return list(latest.values())

    def failures(self, brief: Brief, attempt: Attempt) -> Failures:
        return brief.board.failures(attempt)


def avoid(last: Attempt, failures: Failures) -> str:
    failed = what_failed(last, failures)
    return f"Earlier drafts failed like this:\n{failed}\nWrite a new one that does not."


def _unquoted(found: Evaluation) -> Evaluation:
    """Shown a piece of its failed draft, a model is apt to write that piece again."""
    evidence = reduce(lambda text, cut: text.replace(cut, ""), found.excerpts, found.evidence)
    return replace(found, evidence=evidence)


def _without_echo(reply: str, added: str) -> str:
    """A copy of the requirements has every word that they ask for, and is no part of a result.

    `added` is what the prompt has after the task.
    """
    heading, *listed = [_plain(line) for line in added.splitlines() if line.strip()] or [""]
    lines = reply.split("\n")
    if not any(a == heading and b in listed for a, b in pairwise(map(_plain, lines))):
        return reply
    return "\n".join(line for line in lines if _plain(line) not in (heading, *listed)).strip()


def _plain(line: str) -> str:
    """A copy obeys the requirements too: it may be in another case, or have another bullet."""
    return line.strip().lstrip("-*• ").casefold()
