"""Hypothesise, simulate, reflect, revise, select; then answer from the best evidence.

L rounds of W paths take at most L * (3W + 1) - 2W + 1 calls, apart from judging and tool turns.
"""

from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.explore.classic import ClassicSearch
from iterant.strategies.explore.lookup import Lookup
from iterant.strategies.explore.search import Search
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import State
from iterant.strategies.loop import Iteration, Loop
from iterant.wording import some

NOTHING_NEW = "The model has no new path to try", "give guidance with --answer, or another --model"
UNUSED_TOOLS = (
    "explore calls only read-only tools, and none with a small model, so it leaves out {}; "
    "use goal or ask where the work needs more."
)
NO_EDITS = "explore edits no files, so only a check that reads $ITERANT_OUTPUT can come to pass."


async def explore(run: Run, workspace: Workspace) -> None:
    await ExploreLoop(run, workspace, run.restore(State) or State()).drive()


class ExploreLoop(Loop[State]):
    """An iteration is one round of the search."""

    def __init__(
        self, run: Run, workspace: Workspace, state: State, steps: Steps | None = None
    ) -> None:
        super().__init__(run, workspace, state)
        self._steps = steps  # the caller's own

    def on_new_start(self) -> None:
        for path in self.state.tree.live:  # what it scored no longer holds
            path.trial = path.weighed = None
        if self.board.baseline and not self.board.files_pass(self.board.baseline):
            self.run.notice(NO_EDITS)

    async def set_up(self) -> None:
        run, state, profile = self.run, self.state, await self.run.profile()
        lookup = Lookup(run, self.workspace.tools)
        steps = self._steps or profile.adapt(Steps)(run, state, run.settings.task, lookup)
        given = (tool.spec.name for tool in self.workspace.given_tools)
        unused = [name for name in given if name not in steps.tools]
        if unused and not state.tree.paths:
            run.notice(UNUSED_TOOLS.format(some(unused)))
        kind = ClassicSearch if state.classic else profile.adapt(Search)
        self.search = kind(self.ratchet, state, steps)

    def finished(self) -> bool:
        return self.search.is_settled()

    async def step(self, number: int) -> Iteration:
        checked = bool(self.board.criteria)
        self.state.stalled = self.state.stalled + 1 if checked else 0  # until an answer does better
        tried = await self.search.round()
        if not tried:
            return Iteration(Stop("stuck", *NOTHING_NEW) if checked else None, idle=True)
        scores = [
            f"path {path.id} " + ("unscored" if verdict.score is None else f"{verdict.score:.2f}")
            for path in self.state.tree.paths
            if path.id in tried and (verdict := path.verdict)
        ]
        self.run.state.log.append(f"#{number}: {', '.join(scores)}")
        return Iteration()

    def on_guidance(self) -> None:
        self.state.upcoming = None

    async def on_escalation(self) -> None:
        await self.set_up()

    async def on_limit(self) -> None:
        await self.search.after_last_round()

    async def conclude(self) -> None:
        """No synthesis replaces an answer that has passed its checks."""
        if not self.board.criteria:
            await self.search.conclude()
        elif self.board.finished:
            self.run.state.decisions.append(
                "Ended on the first answer that passed, with no synthesis."
            )
        else:
            rounds = f"{self.limit} round{'s' * (self.limit != 1)}"
            raise Stop("max_iterations", f"No answer passed in {rounds}", "raise --max")
