"""Model calls: replayed where they finished before, and held to the budgets."""

from collections.abc import Callable
from typing import Any

from iterant import events
from iterant.engine import codec
from iterant.engine.budget import Budget
from iterant.engine.call_meter import CallMeter, record_interrupted_tries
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

LEAST_TO_COMPARE = 200  # tokens; a shorter prompt is mostly the server's own framing


class Calls:
    def __init__(
        self, journal: Journal, budget: Budget, tell: Callable[[events.Event], None], trace: Trace
    ) -> None:
        self._journal = journal
        self.budget = budget
        self._tell = tell
        self._trace = trace
        self._prepared: list[Model] = []
        self._scales: dict[str, float] = {}  # by model: prompt tokens for each one estimated
        calls, reports = journal.past("call"), journal.past("usage")
        # An agent's call that a crash cut off is charged what it had last reported.
        ended = {call.get("id") for call in calls}
        for call in {each["id"]: each for each in reports if each["id"] not in ended}.values():
            journal.add("call", call)
            calls.append(call)
            budget.lost_a_call = True
        for call in calls + record_interrupted_tries(journal):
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
        record = {"purpose": purpose, "prompt": self._journal.refer(request.messages)}
        estimate = self._estimate(request)
        prompt = int(estimate * self._scales.get(model.name, 1))
        meter = CallMeter(self._journal, self.budget, record, request, prompt)
        while True:
            stream = _Stream(self._tell, self._journal, meter, show=show, enough=enough)
            try:
                admitted = await meter.admit(model, request)
                with self._trace.call(model.name, purpose, admitted) as finished:
                    reply = await stream.complete(model, admitted)
                    finished(reply)
            except ModelError as error:
                if error.kind == "overflow":
                    overflow = {"overflow": str(error), "context": error.context}
                    self._journal.write("call", record | overflow, key)
                raise
            finally:
                meter.release()
            charged = meter.charge(reply.tokens, reply.cost)
            if stream.had_enough or not meter.note_if_cut_by_budget(reply):
                break
            # It is asked for again once there is more room: now, or after a resume.
            self._journal.add("call", charged)
        if estimate >= LEAST_TO_COMPARE and not reply.tokens.estimated:
            self._scales[model.name] = max(reply.tokens.input / estimate, 1)
        answer = {
            "reply": self._journal.refer([reply.message]),
            "cut_off": reply.cut_off,
            "model": reply.model or model.name,
        }
        self._journal.write("call", charged | answer, key)
        return reply

    async def _ask_agent(self, model: Model, request: Request, key: str) -> Reply:
        """Stored as any reply is, so that a run can be resumed with another kind of judge."""
        reply = await model.complete(request, _Relay(self._tell))
        answer = {"reply": self._journal.refer([reply.message]), "model": model.name}
        self._journal.write("step", answer | {"tokens": {}, "cost": None, "cut_off": False}, key)
        return reply

    def _estimate(self, request: Request) -> int:
        """A budget must hold in any script, and tokens follow bytes more than characters."""
        estimate = estimate_prompt(request.messages, request.tools)
        if not self.budget.is_limited:
            return estimate
        texts = [message.text for message in request.messages if not message.text.isascii()]
        more = sum(len(text.encode(errors="replace")) - len(text) for text in texts)
        return estimate + estimate_tokens(more)

    def _replay(self, record: dict[str, Any]) -> Reply:
        if "overflow" in record:
            raise ModelError("overflow", record["overflow"], context=record["context"])
        (message,) = self._journal.resolve(record["reply"])
        tokens = codec.load(Tokens, record["tokens"])
        return Reply(message, tokens, record["cut_off"], record["model"], record["cost"])


class _Enough(Exception):
    """The caller has no use for the rest of the reply."""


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
    """Passes text on, and tells the meter what the call spends."""

    def __init__(
        self,
        tell: Callable[[events.Event], None],
        journal: Journal,
        meter: CallMeter,
        *,
        show: bool,
        enough: Callable[[str], bool] | None,
    ) -> None:
        super().__init__(tell)
        self.had_enough = False
        self._journal = journal
        self._meter = meter
        self._show = show
        self._enough = enough
        self._characters = 0  # of the try, unless it has been charged
        self._so_far = ""  # kept only for `enough`
        self._until_enough: tuple[Tokens, float | None] | None = None

    async def complete(self, model: Model, request: Request) -> Reply:
        try:
            return await model.complete(request, self)
        except _Enough:
            tokens, cost = self._until_enough or self._guess(model)
            return Reply(Message("assistant", self._so_far), tokens, True, model.name, cost)
        except BaseException:
            if self._characters:  # cut short, by a model that does not say what it spent
                self.spent(*self._guess(model))
            raise

    async def admit(self, model: Model, request: Request) -> Request:
        return await self._meter.admit(model, request)

    def spent(self, tokens: Tokens, cost: float | None) -> None:
        self._characters = 0
        if self.had_enough:
            self._until_enough = tokens, cost
        else:
            self._journal.add("call", self._meter.charge(tokens, cost))
            self._journal.flush_soon()

    def text(self, piece: str) -> None:
        if self._enough:
            # Asked only when more arrives, so that a reply which was ending anyway stays whole.
            if piece and self._enough(self._so_far):
                self.had_enough = True
                raise _Enough
            self._so_far += piece
        if self._show:
            self._tell(events.TextStreamed(text=piece))
        self.unseen(piece)

    def unseen(self, piece: str) -> None:
        self._characters += len(piece)
        self._meter.streamed(self._characters)

    def restart(self) -> None:
        self._characters, self._so_far = 0, ""

    def _guess(self, model: Model) -> tuple[Tokens, float | None]:
        tokens = Tokens(self._meter.prompt, estimate_tokens(self._characters), estimated=True)
        return tokens, model.price(tokens)
