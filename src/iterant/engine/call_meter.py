"""Holding one model call to the budgets, and charging each of its tries."""

import uuid
from dataclasses import replace
from typing import Any

from iterant.engine import codec
from iterant.engine.budget import Budget, Rates
from iterant.engine.journal import Journal
from iterant.models.base import LONGEST_REPLY, Model, Reply, Request, Tokens, estimate_tokens

# Text is at least this sparse in practice, so a stream is not cut before the server's cap is.
SPARSE = 0.75


class CallMeter:
    def __init__(
        self,
        journal: Journal,
        budget: Budget,
        record: dict[str, Any],
        request: Request,
        prompt: int,
    ) -> None:
        self.prompt = prompt  # tokens, estimated
        self._journal = journal
        self._budget = budget
        self._record = record
        self._wish = request.max_tokens
        self._wanted = request.max_tokens or LONGEST_REPLY
        self._rates: Rates | None = None  # None where no budget bears on the try
        self._cap = 0
        self._too_little = 0  # a cap that has cut this call's reply
        self._sent: str | None = None

    async def admit(self, model: Model, request: Request) -> Request:
        """Asked again for each try, since the last may have spent and a fallback has its price."""
        if not self._budget.is_limited:
            return request
        rates = Rates.of(model, self.prompt)
        cap = await self._budget.reserve(self, rates, self._wanted, self._too_little)
        if cap is None:
            self._rates = None
            return replace(request, max_tokens=self._wish, budgeted=False)
        self._rates, self._cap = rates, cap
        if self._sent is None:  # should iterant die during the try, this much is known of its cost
            self._sent, tokens = uuid.uuid4().hex, Tokens(self.prompt, estimated=True)
            call = self._record | _usage(tokens, model.price(tokens))
            self._journal.add("sent", {"id": self._sent, "call": call})
            self._journal.flush_soon()
        return replace(request, max_tokens=cap, budgeted=self._wish is None)

    def streamed(self, characters: int) -> None:
        """Raises once a server that ignores its cap has spent what was left."""
        if self._rates:
            output = int(estimate_tokens(characters) * SPARSE)
            self._budget.track(self, *self._rates.spending(output))
            self._budget.enforce()

    def charge(self, tokens: Tokens, cost: float | None) -> dict[str, Any]:
        """The try's record, for the journal."""
        self.release()
        self._budget.charge(tokens, cost)
        return self._record | _usage(tokens, cost)

    def release(self) -> None:
        self._budget.untrack(self)
        if self._sent:
            self._journal.add("settled", self._sent)
            self._sent = None

    def note_if_cut_by_budget(self, reply: Reply) -> bool:
        """Whether it was, not by the model's limit. If so, only a higher cap is admitted again."""
        if not (self._rates and reply.cut_off and self._cap < self._wanted):
            return False
        if reply.tokens.output < 0.9 * self._cap and not self._budget.is_exhausted(self._rates):
            return False
        self._too_little = self._cap
        return True


def record_interrupted_tries(journal: Journal) -> list[dict[str, Any]]:
    """Those that a crash cut off, each as a call that used its prompt."""
    settled = set(journal.past("settled"))
    interrupted = [sent for sent in journal.past("sent") if sent["id"] not in settled]
    for sent in interrupted:
        journal.add("call", sent["call"])
        journal.add("settled", sent["id"])
    return [sent["call"] for sent in interrupted]


def _usage(tokens: Tokens, cost: float | None) -> dict[str, Any]:
    return {"tokens": {"input": 0, "output": 0} | codec.dump(tokens, brief=True), "cost": cost}
