"""Opening the models that a run's options name."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from iterant.agents import agent_for
from iterant.api.agents import require_reported
from iterant.errors import UsageError
from iterant.models.base import Model, Tokens
from iterant.models.registry import (
    base_url_in_use,
    default_model,
    open_model,
    require_azure_deployment,
    stated_provider,
)
from iterant.options import RunOptions

ROLES = ("model", "judge", "escalate")
# Whoever starts many runs keeps their models, and with them the connections, open in one of these.
ModelPool = dict[tuple[str | None, ...], Model]


@dataclass
class ModelChoice:
    names: dict[str, str]  # by role, as they are stored
    base_url: str | None
    models: dict[str, Model] = field(default_factory=dict)
    objects: tuple[str, ...] = ()  # the roles that the caller filled with objects
    owned: list[Model] = field(default_factory=list)  # opened for this run, so closed after it
    notices: list[str] = field(default_factory=list)


def choose_models(
    options: RunOptions, pool: ModelPool | None, *, needed: bool, works: bool = True
) -> ModelChoice:
    """`needed` is false where no model works and code decides every criterion.

    `works` is false where the run only evaluates.
    """
    given = {role: value for role in ROLES if (value := getattr(options, role)) is not None}
    choice = ModelChoice({r: v for r, v in given.items() if isinstance(v, str)}, options.base_url)
    if not needed:
        return choice
    if written := _judging_agent(options, choice):
        from iterant.engine.agent_model import AgentModel

        given.pop("judge", None)
        choice.models["judge"], choice.names["judge"] = AgentModel(written), written
    judge_is_enough = (options.worker.external and "judge" in choice.names.keys() | given) or (
        written and not works
    )
    if "model" not in given and not judge_is_enough:
        given["model"], why = default_model()
        if options.base_url and given["model"] == "local":
            raise UsageError("--base-url needs the server's model too; add --model openai:NAME.")
        if given["model"] == "local":
            require_azure_deployment()
        choice.notices.append(why)
    lead = given.get("model") or given.get("judge")
    opener = _Opener(options, lead if isinstance(lead, str) else None)
    for role in filter(given.__contains__, ROLES):
        if not isinstance(name := given[role], str):
            model = name
            choice.objects += (role,)
        elif pool is None:
            choice.owned.append(model := opener.open(name, options.fallback))
        else:
            key = (name, opener.url, options.api_key, options.fallback)
            model = pool.setdefault(key, opener.open(name, options.fallback))
        choice.models[role], choice.names[role] = model, model.name
    choice.base_url = opener.url
    return choice


def _judging_agent(options: RunOptions, choice: ModelChoice) -> str | None:
    """The agent that `judge` names; else the worker, if only the embedded model is at hand."""
    if options.judge is not None:
        return (
            options.judge if isinstance(options.judge, str) and agent_for(options.judge) else None
        )
    agent = agent_for(options.agent or "")
    if not agent or options.model or options.base_url or default_model()[0] != "local":
        return None
    choice.notices.append(
        f"A fresh, read-only call of {agent.name} judges, because no model is named; "
        "start iterant with --judge for another."
    )
    return options.agent


def model_in_environment() -> str:
    return os.environ.get("ITERANT_MODEL", "").strip()


async def close_models(pool: ModelPool) -> None:
    while pool:
        await pool.popitem()[1].close()


def require_measurable_budget(options: RunOptions, choice: ModelChoice) -> None:
    """A budget that cannot be measured is refused, since it would not hold."""
    judges = [model.name for model in choice.models.values() if model.traits.agent]
    for agent in (options.agent, *judges):
        require_reported(
            agent,
            tokens=bool(options.token_budget),
            cost=bool(options.max_cost),
            flags=("--token-budget", "--max-cost"),
        )
    if options.max_cost is not None:
        spending = list(choice.models.values())
        if options.fallback:
            spending.append(_Opener(options, choice.names.get("model")).open(options.fallback))
        require_prices(spending, "--max-cost", "--token-budget")


def require_prices(models: Iterable[Model], flag: str, alternative: str) -> None:
    for model in models:
        if model.traits.agent:
            require_reported(model.name, tokens=False, cost=True, flags=(alternative, flag))
        elif model.price(Tokens(1000, 1000)) is None:
            raise UsageError(
                f"The price of {model.name} is unknown, so {flag} cannot hold; "
                f"use {alternative} instead.",
                plain=f"The price of {model.name} is unknown; limit its tokens instead.",
            )


def provider_of(model: object) -> str:
    """A name that states no provider is taken to be one of a compatible server's."""
    return stated_provider(str(model), on_server=True) or "openai"


class _Opener:
    """The URL and key are the leading model's, and are shared only within its provider."""

    def __init__(self, options: RunOptions, lead: str | None) -> None:
        self._given = given = options.base_url
        self.url = base_url_in_use(lead, given) if lead else given
        self._key = options.api_key
        self._lead = lead

    def open(self, name: str, fallback: str | None = None) -> Model:
        spare = self.open(fallback) if fallback and fallback != name else None
        if name == self._lead:
            # A URL from a provider's variable must not change which provider the name means.
            return open_model(name, base_url=self._given, api_key=self._key, fallback=spare)
        if self._lead is None or self._shares_provider(name, self._lead):
            return open_model(name, base_url=self.url, api_key=self._key, fallback=spare)
        return open_model(name, fallback=spare)

    def _shares_provider(self, name: str, lead: str) -> bool:
        ours = open_model(lead, base_url=self._given, api_key=self._key).name.partition(":")[0]
        theirs = stated_provider(name, on_server=bool(self.url))
        return theirs == ours or (bool(self.url) and theirs is None)
