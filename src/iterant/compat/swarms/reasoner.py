"""The class itself."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any, TypeVar

from iterant import events
from iterant.api import arguments, launch
from iterant.api.request import new_request
from iterant.api.sync import run_blocking
from iterant.compat.swarms import bridge
from iterant.compat.swarms.agent_model import AgentModel
from iterant.compat.swarms.conversation import Conversation, Said, form
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.errors import IterantError, UsageError
from iterant.models.base import Model
from iterant.store.opening import open_store
from iterant.strategies.explore import loop, prompts
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import State

T = TypeVar("T")
OPTIONS = (
    *("base_url", "api_key", "fallback", "temperature", "max_output_tokens", "seed"),
    *("reasoning_effort", "token_budget", "max_cost", "timeout", "store", "on_event"),
)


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
        return self._take(lambda s: Steps(s.run, s.state, task).hypothesise(self.max_paths))

    def simulate_path(self, path: str) -> tuple[str, float, str]:
        """The outcome, a score from 0.0 to 1.0 (0.0 if none can be read), and the errors."""
        arguments.text_of(path, "path")
        found = self._take(lambda steps: steps.simulate(path))
        return found.outcome, bridge.UNREAD if found.score is None else found.score, found.errors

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

        async def search(steps: Steps, site: Workspace) -> str:
            methods = bridge.Bridge(self, steps)
            try:
                await loop.search(steps.run, site, steps.state, methods)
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

    def _bridge(self) -> bridge.Bridge | None:
        found = bridge.current.get()
        return found if found and found.owner is self else None

    def _take(self, step: Callable[[Steps], Awaitable[T]]) -> T:
        if inside := self._bridge():
            return inside.take(step)
        task = self._task
        return self._in_a_run(
            task or "One step", lambda s, _: step(Steps(s.run, s.state, task)), [], stored=False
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

        async def strategy(run: Run, site: Workspace) -> None:
            try:
                results.append(await work(Steps(run, State(classic=True), run.settings.task), site))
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
