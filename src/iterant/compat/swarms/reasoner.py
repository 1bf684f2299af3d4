"""`IterativeReflectiveExpansion`: the search of `explore`, with the interface of Swarms' class."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import closing
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from iterant import events
from iterant.api import arguments, launch
from iterant.api.request import new_request
from iterant.api.sync import run_blocking
from iterant.compat.swarms.agent_model import AgentModel
from iterant.compat.swarms.conversation import Conversation, Said, form
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.errors import IterantError, UsageError
from iterant.models.base import Model
from iterant.store.opening import open_store
from iterant.strategies.explore import ExploreLoop, parsing, prompts
from iterant.strategies.explore.parsing import Simulation
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import State
from iterant.threads import in_thread

T = TypeVar("T")
OPTIONS = (
    *("base_url", "api_key", "fallback", "temperature", "max_output_tokens", "seed"),
    *("reasoning_effort", "token_budget", "max_cost", "timeout", "store", "on_event"),
)

# The 0.0 that `simulate_path` gives for an unreadable score. A run knows it by identity, even
# through an override, and so does not take it for a score of 0.
UNREAD = float("0")

current: ContextVar["Bridge | None"] = ContextVar("bridge", default=None)


class IterativeReflectiveExpansion:
    """Hypothesise, simulate, reflect, revise, select and synthesise, as Swarms' class does.

    `run` goes through the six step methods, so a subclass can override any of them. It calls them
    in threads, and a round's simulations, reflections and revisions at once.
    """

    def __init__(
        self,
        agent_name: str = "General-Reasoning-Agent",
        description: str = "A reasoning agent that can answer questions and help with tasks.",
        agent: Any = None,
        max_loops: int = 5,
        system_prompt: str | None = prompts.SYSTEM,
        model_name: str | Model = "gpt-5.4",
        output_type: str = "dict",
        *,
        max_paths: int = 3,
        keep_threshold: float = 0.7,
        **options: Any,
    ) -> None:
        self.agent_name = agent_name
        self.description = description
        self.agent = agent
        self.max_loops = max_loops
        self.system_prompt = system_prompt
        self.model_name = model_name
        self.output_type = output_type
        self.max_paths = max_paths
        self.keep_threshold = keep_threshold
        self.conversation = Conversation()
        self._options = options
        self._task = ""  # for steps that are called one by one, outside `run`
        form(output_type)
        self._keywords()  # so that a bad argument is refused now

    def generate_initial_hypotheses(self, task: str) -> list[str]:
        """The first paths. Steps that are called by hand after this are about the same task."""
        if not arguments.text_of(task, "task").strip():
            raise UsageError("The task is empty; say what is to be done.")
        if self._bridge() is None:
            self._task = task
        return self._take(lambda s: s.about(task).hypothesise(self.max_paths))

    def simulate_path(self, path: str) -> tuple[str, float, str]:
        """The outcome, a score from 0.0 to 1.0 (0.0 if none can be read), and the errors."""
        arguments.text_of(path, "path")
        found = self._take(lambda steps: steps.simulate(path))
        return found.outcome, UNREAD if found.score is None else found.score, found.errors

    def meta_reflect(self, error_info: str) -> str:
        """What caused the errors, and what to do differently."""
        arguments.text_of(error_info, "error_info")
        return self._take(lambda steps: steps.reflect(error_info))

    def revise_path(self, path: str, feedback: str) -> list[str]:
        """New paths that meet the feedback."""
        arguments.text_of(path, "path")
        arguments.text_of(feedback, "feedback")
        return self._take(lambda steps: steps.revise(path, feedback))

    def select_promising_paths(self, paths: list[str]) -> list[str]:
        """The paths that the model would go on with."""
        given = _texts(paths, "paths")
        return self._take(lambda steps: steps.select(given))

    def synthesize_solution(self, paths: list[str], memory_pool: list[str]) -> str:
        """The final answer, from the promising paths and every earlier one."""
        given, earlier = _texts(paths, "paths"), _texts(memory_pool, "memory_pool")
        return self._take(lambda steps: steps.synthesise(given, earlier))

    def run(self, task: str) -> Any:
        """The conversation in the form of `output_type`. A run that ends short raises."""
        formatted, said = form(self.output_type), list[Said]()
        self._task = ""

        async def search(steps: Steps, workspace: Workspace) -> str:
            methods = Bridge(self, steps)
            try:
                await ExploreLoop(steps.run, workspace, steps.state, methods).drive()
            finally:
                await methods.close()
            return steps.run.state.result

        solution = self._in_a_run(task, search, said)
        if not said or said[-1]["content"].strip() != solution:  # an override wrote it
            self._note(solution, said)
        # Another thread's run may have spoken since.
        messages = list(self.conversation)
        end = next((at for at, each in enumerate(messages, 1) if each is said[-1]), None)
        return formatted(messages[:end] if end else said)

    def _bridge(self) -> "Bridge | None":
        found = current.get()
        return found if found and found.owner is self else None

    def _take(self, step: Callable[[Steps], Awaitable[T]]) -> T:
        if inside := self._bridge():
            return inside.take(step)
        task = self._task
        return self._in_a_run(
            task or "One step", lambda s, _: step(s.about(task)), [], stored=False
        )

    def _in_a_run(
        self,
        task: str,
        work: Callable[[Steps, Workspace], Awaitable[T]],
        said: list[Said],
        *,
        stored: bool = True,
    ) -> T:
        keywords, results, errors = self._keywords(), list[T](), list[Exception]()
        theirs = keywords.get("on_event")

        def listen(event: events.Event) -> None:
            if isinstance(event, events.Replied):
                self._note(event.text, said)
            if theirs:
                theirs(event)

        async def strategy(run: Run, workspace: Workspace) -> None:
            try:
                kind = (await run.profile()).adapt(Steps)
                steps = kind(run, State(classic=True), run.settings.task)
                results.append(await work(steps, workspace))
            except (Stop, IterantError):
                raise
            except Exception as error:  # from an override or an agent, whose owner will want it
                errors.append(error)
                raise

        request = new_request("explore", task, keywords | {"on_event": listen}, launch.PROGRAM)
        with closing(open_store(request.store if stored else ":memory:")) as store:
            outcome = run_blocking(launch.launch(store, request, strategy))
        if errors:
            raise errors[0]
        if outcome.status != "done":
            which = f"Run {outcome.run} ended as {outcome.status}: " if stored else ""
            raise IterantError(which + outcome.reason)
        return results[0]

    def _note(self, reply: str, said: list[Said]) -> None:
        message = {"role": self.agent_name, "content": reply}
        said.append(message)
        self.conversation.append(message)

    def _keywords(self) -> dict[str, Any]:
        """Read at each call, since attributes may have been set after the constructor."""
        if unknown := self._options.keys() - {*OPTIONS}:
            raise UsageError(
                f"IterativeReflectiveExpansion has no argument {min(unknown)}; remove it, "
                "or use iterant.explore, which has more."
            )
        if type(self.max_loops) is not int or self.max_loops < 1:
            raise UsageError(f"max_loops must be a whole number from 1, not {self.max_loops!r}.")
        model, system = self.model_name, self.system_prompt
        if self.agent is not None:
            if not callable(getattr(self.agent, "run", None)):
                raise UsageError("The agent has no method run(prompt); give one that has, or None.")
            model = AgentModel(self.agent)
            system = "" if system in (None, prompts.SYSTEM) else system  # it has its own
        own: dict[str, Any] = {"model": model, "system": system, "max_iterations": self.max_loops}
        own |= {"max_paths": self.max_paths, "keep_threshold": self.keep_threshold}
        return arguments.normalize("explore", self._options | own)


def _texts(items: object, what: str) -> list[str]:
    if not isinstance(items, list | tuple):
        raise UsageError(f"{what} must be a list of texts, not {type(items).__name__}.")
    return [arguments.text_of(item, "path") for item in items]


class Bridge(Steps):
    """Between the async search and an instance's synchronous step methods, in both directions.

    The search calls each method in a thread. A method that is not overridden, or an override that
    calls `super()`, comes back across the bridge to take its step in the same run.
    """

    def __init__(self, owner: IterativeReflectiveExpansion, plain: Steps) -> None:
        super().__init__(plain.run, plain.state, plain.task)
        self.owner = owner
        self._plain = plain
        self._loop = asyncio.get_running_loop()
        self._taking: set[asyncio.Task[Any]] = set()
        self._closed = False

    def take(self, step: Callable[[Steps], Awaitable[T]]) -> T:
        """From a method's thread: take a step in the run, and wait for it."""

        async def tracked() -> T:
            if self._closed:
                raise Stop("cancelled", "The run has ended.")
            self._taking.update(filter(None, [asyncio.current_task()]))
            return await step(self._plain)

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop).result()

    async def close(self) -> None:
        """A thread cannot be cancelled, but the model call that it waits for can."""
        self._closed = True
        for task in self._taking:
            task.cancel()
        await asyncio.gather(*self._taking, return_exceptions=True)

    async def hypothesise(self, count: int, tried: Sequence[str] = ()) -> list[str]:
        return _paths(await self._call(self.owner.generate_initial_hypotheses, self.task))

    async def simulate(self, path: str) -> Simulation:
        outcome, score, errors = await self._call(self.owner.simulate_path, path)
        read = None if score is UNREAD or score is None else float(score)
        return Simulation(_text(outcome), read, _text(errors))

    async def reflect(self, errors: str) -> str:
        return _text(await self._call(self.owner.meta_reflect, errors))

    async def revise(self, path: str, advice: str) -> list[str]:
        return _paths(await self._call(self.owner.revise_path, path, advice))

    async def select(self, paths: Sequence[str]) -> list[str]:
        return _paths(await self._call(self.owner.select_promising_paths, list(paths)))

    async def synthesise(
        self, paths: Sequence[str], memory: Sequence[str], agreed: str = ""
    ) -> str:
        return _text(await self._call(self.owner.synthesize_solution, list(paths), list(memory)))

    async def _call(self, method: Callable[..., T], *arguments: object) -> T:
        token = current.set(self)
        try:
            return await in_thread(partial(method, *arguments))
        finally:
            current.reset(token)


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _paths(value: Iterable[object] | None) -> list[str]:
    if isinstance(value, str):
        return parsing.read_paths(value)
    return parsing.distinct(map(_text, value or ()))
