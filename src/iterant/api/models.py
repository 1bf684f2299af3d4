"""Which models a run uses, from the flags, the environment and the config, in that order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from iterant.errors import UsageError
from iterant.models.base import Model, Tokens
from iterant.models.providers import PROVIDERS
from iterant.models.registry import base_url_in_use, default_model, open_model
from iterant.spec import RunSpec

ROLES = ("model", "judge", "escalate")
ModelPool = dict[tuple[str | None, ...], Model]


@dataclass
class Choice:
    models: dict[str, Model] = field(default_factory=dict)
    owned: list[Model] = field(default_factory=list)  # opened here, so closed after the run
    stored: dict[str, Any] = field(default_factory=dict)  # the settings that record the choice
    notices: list[str] = field(default_factory=list)


def choose_models(options: Mapping[str, Any], pool: ModelPool | None, *, needed: bool) -> Choice:
    """`needed` is false where an agent command works and code decides every criterion."""
    choice = Choice()
    named = {role: options[role] for role in ROLES if options.get(role) is not None}
    for role, given in named.items():
        if not isinstance(given, str | Model):
            raise UsageError(f"{role} must be a name such as 'openai:NAME', not {given!r}.")
    if not needed:
        return choice
    if "model" not in named and not (options.get("agent") and "judge" in named):
        named["model"], why = default_model()
        if options.get("base_url") and named["model"] == "local":
            raise UsageError("--base-url needs the server's model too; add --model openai:NAME.")
        choice.notices.append(why)
    lead = named.get("model") or named["judge"]
    opener = _Opener(options, lead if isinstance(lead, str) else None)
    for role in ROLES:
        if isinstance(given := named.get(role), str):
            model = opener.open(given, options.get("fallback"))
            if pool is None:
                choice.owned.append(model)
            else:
                key = (given, opener.url, options.get("api_key"), options.get("fallback"))
                model = pool.setdefault(key, model)
            choice.models[role] = model
        elif given is not None:
            choice.models[role] = given
    choice.stored = {role: model.name for role, model in choice.models.items()}
    choice.stored["model_objects"] = [r for r in named if not isinstance(named[r], str)]
    choice.stored["base_url"] = opener.url
    return choice


def require_prices(
    settings: RunSpec, models: Mapping[str, Model], options: Mapping[str, Any]
) -> None:
    """A budget that cannot be measured is refused, since it would not hold."""
    if settings.agent and (settings.max_cost or settings.token_budget):
        flag = "--max-cost" if settings.max_cost else "--token-budget"
        raise UsageError(f"{flag} cannot see what an --agent command spends; limit it with --max.")
    if settings.max_cost is None:
        return
    spending = list(models.values())
    if settings.fallback:
        spending.append(_Opener(options, settings.model).open(settings.fallback, None))
    for model in spending:
        if model.price(Tokens(1000, 1000)) is None:
            raise UsageError(
                f"The price of {model.name} is unknown, so --max-cost cannot hold; "
                "use --token-budget instead."
            )


class _Opener:
    """The URL and key are the leading model's, and are shared only within its provider."""

    def __init__(self, options: Mapping[str, Any], lead: str | None) -> None:
        self._given = given = options.get("base_url")
        self.url = base_url_in_use(lead, given) if lead else given
        self._key = options.get("api_key")
        self._lead = lead

    def open(self, name: str, fallback: str | None) -> Model:
        spare = self.open(fallback, None) if fallback and fallback != name else None
        if name == self._lead:
            # A URL from a provider's variable must not change which provider the name means.
            return open_model(name, base_url=self._given, api_key=self._key, fallback=spare)
        if self._lead is None or self._shares_provider(name, self._lead):
            return open_model(name, base_url=self.url, api_key=self._key, fallback=spare)
        return open_model(name, fallback=spare)

    def _shares_provider(self, name: str, lead: str) -> bool:
        ours = open_model(lead, base_url=self._given, api_key=self._key).name.partition(":")[0]
        theirs = name.partition(":")[0].lower()
        return theirs == ours or (bool(self.url) and theirs not in ("local", *PROVIDERS))
