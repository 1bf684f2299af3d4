"""Starting and resuming the runs of a plan's tasks, within the plan's totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from iterant.agents import agent_for
from iterant.api import history
from iterant.api.agents import require_installed, require_reported
from iterant.api.launch import Listener, launch
from iterant.api.models import provider_of, require_prices
from iterant.api.request import Caller, Request, resumed_request
from iterant.checks.base import Criterion
from iterant.engine import codec
from iterant.engine.driver import Strategy
from iterant.fronts.batch.progress import Progress
from iterant.fronts.plan.assignment import commands_in
from iterant.fronts.plan.state import PlanOptions
from iterant.models.registry import default_model
from iterant.options import OPTIONS
from iterant.outcome import Outcome, Usage
from iterant.spec import RunSpec
from iterant.store.runs import Record, Store
from iterant.strategies.iterate.plan_task import plan_task
from iterant.wording import doubled
from iterant.workspace.globs import escape, typed_patterns

_TOTALS = ("--total-tokens", "--total-cost")


@dataclass(frozen=True)
class TaskRuns:
    store: Store
    settings: RunSpec  # as `iterate` would have them, with the criteria that the user gave
    options: PlanOptions
    live: Mapping[str, Any]  # the options that cannot be stored, such as model objects
    caller: Caller

    def request(self, criteria: Sequence[Criterion]) -> Request:
        """For a run with these criteria too, which decide whether it needs a judge."""
        settings = replace(self.settings, prove=False)
        stored = Record("", "iterate", "", "", None, "error", 0, 0, codec.dump(settings), None, 0)
        given = {**self.live, "criteria": [*self.live.get("criteria", ()), *criteria]}
        return resumed_request(stored, given, self.caller)

    def try_out(self, criteria: Sequence[Criterion]) -> list[str]:
        """Refuse what could not work, before any task starts. Returns notices for the user."""
        request, options = self.request(criteria), self.options
        require_installed(self.settings.agent, self.settings.dir)
        tokens, cost = bool(self.totals().total_tokens), bool(options.total_cost)
        models = request.dependencies.models.values()
        for agent in (self.settings.agent, *(m.name for m in models if m.traits.agent)):
            require_reported(agent, tokens=tokens, cost=cost, flags=_TOTALS)
        if cost:
            require_prices(models, "--total-cost", "--total-tokens")
        self.permissions(None, (), ())
        return request.notices

    @property
    def has_judge(self) -> bool:
        """Whether there is one without downloading the embedded model."""
        settings = self.settings
        # With no criteria yet, the settings name the default model, which may be that one.
        named = settings.model and provider_of(settings.model) != "local"
        named = bool(named or settings.judge or agent_for(settings.agent or ""))
        named = named or "model" in self.live or "judge" in self.live
        return named or not settings.worker.external or default_model()[0] != "local"

    def totals(self, usages: Sequence[Usage] = ()) -> Progress:
        progress = Progress(self.options.total_tokens, self.options.total_cost)
        for usage in usages:
            progress.charge({}, vars(usage))
        return progress

    def outcome(self, record: Record) -> Outcome:
        under_way = record.status in history.UNDER_WAY
        return history.outcome_of(record, self.store.entries(record.id) if under_way else ())

    def limits(self, spent: Sequence[Usage]) -> dict[str, Any]:
        """The budgets of a run, where what is left of a total is less than the task's own."""
        totals, settings, limits = self.totals(spent), self.settings, dict[str, Any]()
        if tokens := totals.total_tokens:
            limits["token_budget"] = tokens - totals.usage.input_tokens - totals.usage.output_tokens
        if totals.total_cost:
            limits["max_cost"] = round(totals.total_cost - totals.cost, 10)
        return {n: left for n, left in limits.items() if left <= (getattr(settings, n) or left)}

    def reached(self, spent: Sequence[Usage], outcome: Outcome) -> str | None:
        """For a run that is out of budget: what to say, if the budget was one of the totals."""
        limits, totals = self.limits(spent), self.totals([*spent, outcome.usage])
        own = [name for name in ("token_budget", "max_cost") if getattr(self.settings, name)]
        if not limits or any(name not in limits for name in own):
            return totals.exhausted()
        return max(totals.shares())[1]  # it stopped short of a call that would have passed it

    def raised_total(self, spent: Sequence[Usage]) -> str:
        """The flag that lets the plan go on: the total that is most spent, doubled."""
        totals = self.totals(spent)
        used = totals.usage.input_tokens + totals.usage.output_tokens, totals.cost
        given = zip(_TOTALS, used, (totals.total_tokens, totals.total_cost), strict=True)
        shares = [
            (n / total, f"{flag} {doubled(max(n, total))}") for flag, n, total in given if total
        ]
        return max(shares)[1] if shares else ""

    def permissions(
        self, plan_file: str | None, criteria: Sequence[Criterion], confirmed: Sequence[str]
    ) -> dict[str, tuple[str, ...]]:
        settings, folder = self.settings, Path(self.settings.dir or "")
        # A pattern may be an absolute path in the checkout, which would match nothing in a copy.
        found = {
            name: tuple(typed_patterns(getattr(settings, name), folder, OPTIONS[name].flag or ""))
            for name in ("protect", "allow_edit", "keep")
        }
        # No rollback may take the user's edits out of the plan.
        found["keep"] += (escape(plan_file),) if plan_file else ()
        if (report := self.options.report) and Path(report).is_relative_to(folder):
            found["keep"] += (escape(Path(report).relative_to(folder).as_posix()),)  # is no work
        chosen = [*confirmed, *commands_in(settings.criteria)]
        guessed = (command for command in commands_in(criteria) if command not in chosen)
        return found | {"sandbox_only": (*settings.sandbox_only, *guessed)}

    async def run(
        self,
        run: str,
        criteria: Sequence[Criterion],
        changes: Mapping[str, Any],
        on_event: Listener | None,
        answer: str | None,
        strategy: Strategy = plan_task,
    ) -> Outcome:
        """Start the run or go on with it. `changes` are to the settings that all tasks share."""
        request = self.request([each for each in criteria if each.kind != "function"])
        prove = self.settings.prove and bool(commands_in(criteria))
        own: dict[str, Any] = {
            "criteria": tuple(criteria),
            "prove": prove,
            "notify": None,
            "branch": None,
        }
        settings = replace(request.settings, **{**own, **changes})
        request = Request(settings, replace(request.dependencies, on_event=on_event))
        return await launch(
            self.store,
            request,
            strategy,
            run_id=run,
            tag=settings.part_of,
            record=self.store.get(run),
            answer=answer,
        )
