"""The one door between a strategy and the outside."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NoReturn, Protocol, TypeVar

from iterant import events
from iterant.checks.translation import Translations
from iterant.engine import codec
from iterant.engine.audit import AuditLog
from iterant.engine.budget import Budget
from iterant.engine.calls import Calls
from iterant.engine.journal import Journal
from iterant.engine.notify import notify
from iterant.engine.state import RunState, Stop
from iterant.engine.tracing import open_trace
from iterant.events import Event
from iterant.models.base import Message, Model, Reply, Request, ToolSpec, Traits
from iterant.outcome import Outcome, RunWarning, StopDetail
from iterant.registry import Profile, profile_for
from iterant.spec import RunSpec
from iterant.store.guidance import Inbox
from iterant.store.runs import Entry, Lease, Store
from iterant.tools.base import Tool
from iterant.wording import one_line

T = TypeVar("T")
Role = Literal["model", "judge"]
logger = logging.getLogger("iterant")
# These only describe the steps beside them, so they can share those steps' transactions.
_ROUTINE = (events.IterationStarted, events.Replied, events.ToolCalled, events.ToolReturned)
# With the run's id, since a tool that a draft calls may start a run of its own.
_draft: ContextVar[tuple[str, int]] = ContextVar("draft", default=("", 0))


class Person(Protocol):
    """Someone at a terminal. Each answer is text, as `resume --answer` would give it."""

    async def review(self, criteria: Sequence[str]) -> str: ...

    async def allow(self, command: str) -> str: ...


ToolOpener = Callable[[Callable[[str], None]], AbstractAsyncContextManager[list[Tool]]]


@dataclass(frozen=True)
class Dependencies:
    """What a run needs that cannot be stored with it."""

    models: dict[str, Model]  # by role: model, judge, escalate
    functions: Sequence[Any] = ()  # the callable criteria and Pydantic classes, in order
    tools: list[Tool] = field(default_factory=list)
    open_tools: ToolOpener | None = None  # the config's tools, which hold connections
    secrets: tuple[str, ...] = ()
    hidden: Sequence[Path] = ()  # files that hold keys
    programs: Sequence[Path] = ()  # files that run outside the sandbox, so the work may not edit
    on_event: Callable[[Event], object] | None = None
    person: Person | None = None
    measure: Callable[[Any], Any] | None = None  # the function that gives `optimize` its number
    translations: Translations | None = None  # in a batch or a plan


class Run:
    """Every step taken through a `Run` is journaled, budgeted and cancellable."""

    def __init__(
        self,
        store: Store,
        lease: Lease,
        past: Sequence[Entry],
        settings: RunSpec,
        dependencies: Dependencies,
    ) -> None:
        self.id = lease.run
        self.store = store
        self.settings = settings
        self.dependencies = dependencies
        self.budget = Budget(settings, past[-1].elapsed if past else 0.0)
        self.journal = Journal(
            store, lease, past, clock=self.budget.elapsed, secrets=dependencies.secrets
        )
        self.guidance: list[str] = self.journal.past("guidance")
        self._inbox = Inbox(store.database, self.id)
        self._taken: set[str] = set(self.journal.past("guidance taken"))
        self.answer: str | None = None  # for the question that the run was waiting on
        self.trace = open_trace(self.id, settings, self.journal.redacted)
        self._audit = AuditLog(store.folder, self.id, settings, self.journal)
        self._calls = Calls(self.journal, self.budget, self.tell, self.trace)
        checkpoint, ended = self.journal.last_checkpoint()
        self._saved: dict[str, Any] = checkpoint or {}
        self._escalated: bool = self._saved.get("escalated", False)
        self.state = codec.load(RunState, self._saved.get("standing", {}))
        # From the journal, since a step that is replayed does not warn again.
        self.state.warnings = codec.load(list[RunWarning], self.journal.past("warning"))
        # A crash came between the decision to stop and the end itself.
        self.unfinished_stop = None
        if (stop := self._saved.get("stop")) and not ended:
            self.unfinished_stop = Stop(*stop, detail=StopDetail.of(self._saved.get("detail")))

    def restore(self, kind: type[T]) -> T | None:
        """The strategy's state at the last checkpoint; None for a new run."""
        return codec.load(kind, self._saved["state"], self.journal) if self._saved else None

    def checkpoint(self, state: object, stop: Stop | None = None) -> None:
        self.journal.checkpoint(
            {
                "state": codec.dump(state, context=self.journal),
                "standing": codec.dump(self.state),
                "escalated": self._escalated,
                "stop": stop and [stop.status, stop.reason],
                "detail": stop and stop.detail and stop.detail.stored(),
            }
        )

    def stop(self, state: object, stop: Stop) -> NoReturn:
        """End the run now. If it is resumed, it goes on from `state`."""
        self.checkpoint(state, stop)
        raise stop

    def stop_once(self, stop: Stop) -> None:
        """End the run in the middle of an iteration. If it is resumed, this call returns."""
        key = self.journal.next_key("stop")
        if not self.journal.has(key):
            self.journal.add("step", None, key)
            raise stop

    def waiting_guidance(self) -> dict[str, str]:
        """What `steer` has sent and the run has not taken, by id."""
        waiting = self._inbox.waiting()
        for mark, text in waiting.items():
            waiting[mark] = self.journal.redacted(text)
            if waiting[mark] != text:  # a key that only this process knows
                self._inbox.rewrite(mark, waiting[mark])
        # A crash can fall between taking it and removing it.
        if taken := [mark for mark in waiting if mark in self._taken]:
            self._inbox.remove(taken)
        return {mark: text for mark, text in waiting.items() if mark not in taken}

    def take_guidance(self) -> bool:
        """Before an iteration, unless it is being replayed: its steps never saw the guidance."""
        news = self.waiting_guidance() if self.journal.is_between_iterations() else {}
        for mark, text in news.items():
            self.guidance.append(text)
            self._taken.add(mark)
            self.journal.add("guidance", text)
            self.journal.add("guidance taken", mark)
            number = self.state.iterations + 1
            self.state.decisions.append(f"#{number} was given guidance: {one_line(text)}")
            self.tell(
                events.Notice(text=f"Iteration {number} takes your guidance: {one_line(text)}")
            )
        if news:
            self._inbox.remove(list(news))
        return bool(news)

    def emit(self, event: events.Event) -> None:
        """Report a step of the strategy, unless it was reported before the run was resumed."""
        key = self.journal.next_key(type(event).__name__)
        if not self.journal.has(key):
            self.tell(event, key)

    def tell(self, event: events.Event, key: str | None = None) -> None:
        """Report something that is news each time it happens."""
        if event.stored:
            self.record(event, key)
            if isinstance(event, _ROUTINE):
                self.journal.flush_soon()
            else:
                self.journal.flush()
        self.deliver(event)

    def record(self, event: events.Event, key: str | None = None) -> None:
        data = codec.dump(self._labelled(event))
        del data["run"]
        if not data["draft"]:
            del data["draft"]
        self.journal.add("event", {"event": type(event).__name__, **data}, key)

    def deliver(self, event: events.Event) -> None:
        self._audit.note(event)
        self.trace.event(event)
        if self.dependencies.on_event is not None:
            try:
                self.dependencies.on_event(self._labelled(event))
            except Exception:  # a broken listener must not cost the work
                logger.exception("on_event raised; the run goes on")

    @contextmanager
    def about_draft(self, number: int) -> Iterator[None]:
        """The events in the block say that they are of this draft."""
        token = _draft.set((self.id, number))
        try:
            yield
        finally:
            _draft.reset(token)

    def _labelled(self, event: events.Event) -> events.Event:
        run, number = _draft.get()
        return replace(event, run=self.id, draft=number if run == self.id else 0)

    def notice(self, text: str) -> None:
        self.emit(events.Notice(text=text))

    def warn(self, kind: str, text: str) -> None:
        """Tell the user now, and again in the outcome. Saying the same again does nothing."""
        warning = RunWarning(kind, self.journal.redacted(text))
        if warning not in self.state.warnings:
            self.state.warnings.append(warning)
            self.journal.add("warning", codec.dump(warning))
            self.tell(events.Notice(text=text))

    async def once(
        self,
        name: str,
        kind: Any,
        make: Callable[[], Awaitable[T]],
        about: object = None,
        *,
        key: str = "",
    ) -> T:
        """Do something with an effect or a chancy result. After a resume it is not done again.

        `key` is for steps that are counted in one order and taken in another.
        """
        key = key or self.journal.next_key(name)
        if self.journal.has(key):
            data = self.journal.recall(key)
        else:
            with self.journal.branch(key), self.trace.step(name, about) as finished:
                data = self.journal.redacted(codec.dump(await make(), kind))
                finished(data)
            self.journal.write("step", data, key)
        value: T = codec.load(kind, data)
        return value

    def begin(self) -> bool:
        """Inside `once`: note that the effect starts now. False if it was cut off before."""
        key = self.journal.next_key("begun")
        if self.journal.has(key):
            return False
        self.journal.write("step", None, key)
        return True

    async def together(self, jobs: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
        """Run the jobs at once. The first to raise cancels the rest."""
        key = self.journal.next_key("together")

        def ended(_: object) -> None:
            self.budget.branches -= 1

        async def branch(index: int) -> T:
            with self.journal.branch(f"{key}.{index}"):
                return await jobs[index]()

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(branch(index)) for index in range(len(jobs))]
                self.budget.branches += len(tasks)
                for task in tasks:
                    task.add_done_callback(ended)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [task.result() for task in tasks]

    async def question(
        self, text: str, detail: StopDetail, put: Callable[[Person], Awaitable[str]]
    ) -> str:
        """A person's answer. With nobody at hand, the run ends as `needs_input`."""

        async def get() -> str:
            if self.answer is not None:
                answer, self.answer = self.answer, None
                return answer
            if self.dependencies.person is None:
                raise Stop("needs_input", text, detail=detail)
            with self.budget.paused():
                usage = self.budget.usage
                await self.notify(
                    self.state.outcome(self.id, self.settings, "needs_input", text, usage, [])
                )
                return await put(self.dependencies.person)

        return await self.once("answer", str, get)

    async def notify(self, outcome: Outcome, **more: Any) -> None:
        """A failure is only told, since the journal of a run that has ended is closed."""
        if command := self.settings.notify:
            document = self.journal.redacted(outcome.to_dict() | more)
            if failure := await notify(command, document, self.dependencies.secrets):
                self.deliver(events.Notice(text=failure))
                if self.dependencies.on_event is None:
                    logger.warning(failure)

    async def traits(self, role: Role = "model") -> Traits:
        model = self._model(role)
        await self._calls.prepare(model)
        return model.traits

    async def profile(self, role: Role = "model") -> Profile:
        """It goes with the model, so ask again at each iteration: the run may have escalated."""
        return profile_for(await self.traits(role))

    def escalate(self) -> bool:
        """Move to the stronger model. False if there is none, or it is already at work."""
        if self._escalated or "escalate" not in self.dependencies.models:
            return False
        self._escalated = True
        sentence = f"Moved to {self._model('model').name}, as the first model made no progress."
        self.state.decisions.append(sentence)
        self.notice(sentence)
        return True

    async def reply(
        self,
        purpose: str,
        messages: Sequence[Message],
        *,
        role: Role = "model",
        tools: Sequence[ToolSpec] = (),
        schema: dict[str, Any] | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        variation: int = 0,
        enough: Callable[[str], bool] | None = None,
    ) -> Reply:
        """One model call. The text of those for "work" is streamed to the user.

        With a seed, the same prompt gives the same reply: `variation` asks for another.
        Once `enough` is true of the text so far, the reply is cut off there.
        """
        settings, left = self.settings, self.budget.seconds_left()
        request = Request(
            messages=list(messages),
            tools=tools,
            schema=schema,
            temperature=settings.temperature if temperature is None else temperature,
            max_tokens=settings.max_output_tokens or max_tokens,
            seed=None if settings.seed is None else (settings.seed + 7919 * variation) % 2**31,
            reasoning_effort=settings.reasoning_effort,
            deadline=time.monotonic() + (settings.timeout if left is None else left),
        )
        self.tell(events.Working(activity=purpose))
        reply = await self._calls.make(
            self._model(role), purpose, request, show=purpose == "work", enough=enough
        )
        self.emit(events.Replied(purpose=purpose, text=reply.message.text, usage=self.budget.usage))
        return reply

    def _model(self, role: Role) -> Model:
        models = self.dependencies.models
        if role == "judge" and "judge" in models:
            return models["judge"]
        if self._escalated and "escalate" in models:
            return models["escalate"]
        if model := models.get("model") or models.get("judge"):
            return model
        raise Stop("error", "This step needs a model", "resume with --model")
