"""Model calls: replayed where they finished before, and held to the budgets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from iterant import events
from iterant.engine import codec
from iterant.engine.budget import Budget, rates
from iterant.engine.journal import Journal
from iterant.engine.tracing.base import Trace
from iterant.models.base import (
    Listener,
    Message,
    Model,
    ModelError,
    Reply,
    Request,
    Tokens,
    estimate_prompt,
    estimate_tokens,
)

# Models refuse a cap above their own maximum. More room than this is enforced on the stream.
LARGEST_CAP = 16_000
# Text is at least this sparse in practice, so a stream is not cut before the server's cap is.
SPARSE = 0.75


class Calls:
    def __init__(
        self, journal: Journal, budget: Budget, tell: Callable[[events.Event], None], trace: Trace
    ) -> None:
        self._journal = journal
        self.budget = budget
        self._tell = tell
        self._trace = trace
        self._prepared: list[Model] = []
        calls, reports = journal.past("call"), journal.past("usage")
        # An agent's call that a crash cut off is charged what it had last reported.
        ended = {call.get("id") for call in calls}
        for call in {each["id"]: each for each in reports if each["id"] not in ended}.values():
            journal.add("call", call)
            calls.append(call)
            budget.lost_a_call = True
        for call in calls:
            if "tokens" in call:
                budget.charge(codec.load(Tokens, call["tokens"]), call["cost"])

    async def prepare(self, model: Model) -> None:
        if model not in self._prepared:
            with self.budget.paused():
                await model.prepare(_Relay(self._tell))
            self._prepared.append(model)

    async def make(
        self,
        model: Model,
        purpose: str,
        request: Request,
        *,
        show: bool,
        enough: Callable[[str], bool] | None = None,
    ) -> Reply:
        key = self._journal.next_key(f"model:{purpose}")
        if self._journal.has(key):
            return self._replay(self._journal.recall(key))
        if model.traits.agent:
            return await self._ask_agent(model, request, key)
        await self.prepare(model)
        prompt = estimate_prompt(request.messages, request.tools)
        room = self.budget.room(model, prompt)
        capped = room is not None and room < (request.max_tokens or LARGEST_CAP)
        if capped:
            request = replace(request, max_tokens=room)
        record = {"purpose": purpose, "prompt": self._journal.refer(request.messages)}
        stream = _Stream(self._tell, self.budget, show=show, enough=enough)
        try:
            if room is not None:
                stream.watch(prompt, rates(model, prompt))
            with self._trace.call(model.name, purpose, request) as finished:
                reply = await _complete(model, request, stream, prompt)
                finished(reply)
        except ModelError as error:
            if error.kind == "overflow":
                overflow = {"overflow": str(error), "context": error.context}
                self._journal.write("call", record | overflow, key)
            raise
        except BaseException:
            if stream.characters:  # cut short, but paid for
                tokens = Tokens(prompt, estimate_tokens(stream.characters), estimated=True)
                self._journal.add("call", record | self._charge(tokens, model.price(tokens)))
            raise
        finally:
            self.budget.untrack(stream)
        record |= self._charge(reply.tokens, reply.cost)
        if capped and reply.cut_off and (stop := self.budget.exhausted(model, prompt)):
            # The budget cut this reply, not the model. With more budget it is asked for again.
            self._journal.add("call", record)
            raise stop
        answer = {
            "reply": self._journal.refer([reply.message]),
            "cut_off": reply.cut_off,
            "model": reply.model or model.name,
        }
        self._journal.write("call", record | answer, key)
        return reply

    async def _ask_agent(self, model: Model, request: Request, key: str) -> Reply:
        """Stored as any reply is, so that a run can be resumed with another kind of judge."""
        reply = await model.complete(request, _Relay(self._tell))
        answer = {"reply": self._journal.refer([reply.message]), "model": model.name}
        self._journal.write("step", answer | {"tokens": {}, "cost": None, "cut_off": False}, key)
        return reply

    def _charge(self, tokens: Tokens, cost: float | None) -> dict[str, Any]:
        self.budget.charge(tokens, cost)
        counts = {"input": 0, "output": 0} | codec.dump(tokens, brief=True)
        return {"tokens": counts, "cost": cost}

    def _replay(self, record: dict[str, Any]) -> Reply:
        if "overflow" in record:
            raise ModelError("overflow", record["overflow"], context=record["context"])
        (message,) = self._journal.resolve(record["reply"])
        tokens = codec.load(Tokens, record["tokens"])
        return Reply(message, tokens, record["cut_off"], record["model"], record["cost"])


class _Enough(Exception):
    """The caller has no use for the rest of the reply."""


async def _complete(model: Model, request: Request, stream: "_Stream", prompt: int) -> Reply:
    try:
        return await model.complete(request, stream)
    except _Enough:  # a server reports usage only at the end
        tokens = Tokens(prompt, estimate_tokens(stream.characters), estimated=True)
        message = Message("assistant", stream.so_far)
        return Reply(message, tokens, cut_off=True, model=model.name, cost=model.price(tokens))


class _Relay(Listener):
    def __init__(self, tell: Callable[[events.Event], None]) -> None:
        self._tell = tell

    def notice(self, sentence: str) -> None:
        self._tell(events.Notice(text=sentence))

    def outage(self, sentence: str, *, throttled: bool) -> None:
        self._tell(events.Notice(text=sentence, outage="throttled" if throttled else "failed"))

    def progress(self, label: str, done: int, total: int | None) -> None:
        self._tell(events.Progress(label=label, done=done, total=total))


class _Stream(_Relay):
    """Passes text on, and cuts the call once it has spent what was left."""

    def __init__(
        self,
        tell: Callable[[events.Event], None],
        budget: Budget,
        *,
        show: bool,
        enough: Callable[[str], bool] | None,
    ) -> None:
        super().__init__(tell)
        self.characters = 0
        self.budget = budget
        self._show = show
        self._enough = enough
        self.so_far = ""  # kept only for `enough`
        self._watched: tuple[int, tuple[float, float]] | None = None

    def watch(self, prompt: int, prices: tuple[float, float]) -> None:
        self._watched = (prompt, prices)
        self.unseen("")

    def text(self, piece: str) -> None:
        if self._enough:
            # Asked only when more arrives, so that a reply which was ending anyway stays whole.
            if piece and self._enough(self.so_far):
                raise _Enough
            self.so_far += piece
        if self._show:
            self._tell(events.TextStreamed(text=piece))
        self.unseen(piece)

    def unseen(self, piece: str) -> None:
        self.characters += len(piece)
        if self._watched:
            prompt, (asking, each) = self._watched
            output = int(estimate_tokens(self.characters) * SPARSE)
            self.budget.track(self, prompt + output, asking + each * output)
            self.budget.enforce()

    def restart(self) -> None:
        self.characters, self.so_far = 0, ""
