"""What a remote caller may ask of a run: a client of the server or of MCP, or a batch's row.

The operator's options hold. A caller adds criteria, lowers limits, and sets only what its option's
declaration and the operator allow.
"""

import math
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

from iterant.api.agents import checks_in
from iterant.api.arguments import normalize, text_of
from iterant.api.models import model_in_environment
from iterant.checks.criteria import is_command, read_words
from iterant.durations import parse_duration
from iterant.errors import UsageError
from iterant.options import LIMITS, OPTIONS, WORKING_STRATEGIES, default_limits
from iterant.registry import worker_kind
from iterant.task.parse import MAX_CRITERIA

if TYPE_CHECKING:
    from iterant.config.file import Config

# Stands in for a key, so that the operator's is not sent to a server that a caller named.
NO_KEY = "none"
# Those that a caller has some say in.
OPEN = [n for n, o in OPTIONS.items() if o.limit or o.remote in ("sets", "adds")]
# Read from the config before a run, to be merged with a caller's or to tell what a job needs.
MERGED = [*OPEN, "holdout", "final_check", "ignore_failing"]
# Unknown names are passed over. To pass over a flag's would run a task that was not meant.
_BY_FLAG = {flag[2:]: n for n in OPEN if (flag := OPTIONS[n].flag) and "-" not in flag[2:]}


class Policy:
    """A front extends this with what is particular to it."""

    def __init__(
        self, flags: Mapping[str, Any], config: "Config | None", allowed: Collection[str] = ()
    ) -> None:
        if flags.get("branch") is not None:
            raise UsageError("--branch is for one run, and this starts many; leave it out.")
        self.flags = flags  # the operator's, for any strategy
        self.config = config
        self.worker = worker_kind(flags.get("agent") or self._unconfined("iterate").get("agent"))
        self.allowed = allowed  # the gates that the operator has opened

    @property
    def strategies(self) -> tuple[str, ...]:
        """Those that do work. None may take a model in the place of an external worker."""
        if self.worker.external:
            return tuple(filter(OPTIONS["agent"].is_taken_by, WORKING_STRATEGIES))
        return WORKING_STRATEGIES

    def own(self, strategy: str) -> dict[str, Any]:
        """The operator's options: the flags, over the config's that a caller's are merged with.

        The run reads the rest of the config itself, so that a key never travels with a job.
        """
        flags = {
            name: value
            for name, value in self.flags.items()
            if name not in OPTIONS or OPTIONS[name].is_taken_by(strategy)
        }
        flags = normalize(strategy, flags)
        if self.config is None:
            return flags
        written = self._from_config(self.config, strategy, flags) | self._unconfined(strategy)
        may_have_agent = self.worker.external or "agent" in self.allowed
        if may_have_agent and strategy == "iterate" and not self.config.named_by_user:
            written["sandbox_only"] = checks_in(written)
        return normalize(strategy, written | {"config": self.config.path}) | flags

    def ceilings(self, strategy: str) -> dict[str, float]:
        own = self.own(strategy)
        return self._default_ceilings(strategy) | {n: own[n] for n in LIMITS if n in own}

    def limits(
        self, strategy: str, asked: Mapping[str, Any], *, capped: bool = True
    ) -> dict[str, Any]:
        """Those that are asked for. Only without `capped` may they pass the operator's."""
        limits = {n: _read_limit(n, asked[n]) for n in LIMITS if asked.get(n) is not None}
        ceilings = self.ceilings(strategy) if capped and limits else {}
        for name, limit in limits.items():
            if limit > ceilings.get(name, math.inf):
                raise UsageError(
                    f"This server's limit for {name} is {ceilings[name]:g}; ask for less."
                )
        return limits

    def options(
        self, strategy: str, asked: Mapping[str, Any], *, capped: bool = True
    ) -> dict[str, Any]:
        """The keywords for a new run. `asked` has no None in it."""
        self._refuse_forbidden(asked)
        options = self.own(strategy) | self.limits(strategy, asked, capped=capped)
        uses = {name: OPTIONS[name].remote for name in OPEN if name in asked}
        options |= normalize(strategy, {n: asked[n] for n in uses if uses[n] == "sets"})
        if "base_url" in asked:
            options["api_key"] = NO_KEY
        theirs = _read_texts("criteria", asked.get("criteria", ()))
        for words in filter(is_command, theirs):
            self._require("commands", f"a criterion that runs a command ({words[:80]})")
        options["criteria"] = [*options.get("criteria", ()), *theirs]
        # Once the commands are read, `allow_commands` governs only the caller's later answers.
        options |= self._read_commands(options) | {"allow_commands": "commands" in self.allowed}
        for name in uses:
            value = asked[name]
            if OPTIONS[name].strategies:  # or a demand that cannot be met would be passed over
                value = normalize(strategy, {name: value})[name]
            if uses[name] == "adds" and name != "criteria":
                options |= _added(name, value, options)
        if options.get("agent") and "commands" in self.allowed:
            asked_for = {
                "criteria": theirs,
                "checks": _read_texts("checks", asked.get("checks", ())),
            }
            options["sandbox_only"] = [*options.get("sandbox_only", ()), *checks_in(asked_for)]
        return options

    def refusal(self, gate: str, what: str) -> UsageError:
        return UsageError(
            f"A caller may not supply {what} here; leave it out, "
            f"or have the operator add {gate} to server.allow."
        )

    def _from_config(
        self, config: "Config", strategy: str, flags: Collection[str]
    ) -> dict[str, Any]:
        written = config.run_options(strategy, model_overridden=True, overridden=flags)
        return {name: value for name, value in written.items() if name in MERGED}

    def _unconfined(self, strategy: str) -> dict[str, Any]:
        """A job's run does not take these from the file, as it cannot tell who named that."""
        if self.config is None:
            return {}
        wanted = {name for name in self.config.unconfined if not self.flags.get(name)}
        has_model = bool(self.flags.get("model") or model_in_environment())
        return self.config.run_options(
            strategy, model_overridden=has_model, overridden=OPTIONS.keys() - wanted
        )

    def _default_ceilings(self, strategy: str) -> dict[str, float]:
        return default_limits(strategy)

    def _read_commands(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return commands_as_checks(options, is_command)

    def _refuse_forbidden(self, asked: Mapping[str, Any]) -> None:
        for name in asked:
            if (option := OPTIONS.get(name)) is None:
                if name in _BY_FLAG:
                    raise UsageError(f"There is no option {name}; did you mean {_BY_FLAG[name]}?")
            elif option.remote == "refused":
                raise UsageError(f"Only the server's operator can set {name}; leave it out.")
            elif option.gate:
                self._require(option.gate, name)

    def _require(self, gate: str, what: str) -> None:
        if gate not in self.allowed:
            raise self.refusal(gate, what)


def commands_as_checks(
    options: Mapping[str, Any], is_trusted: Callable[[str], bool]
) -> dict[str, Any]:
    """The criteria and checks, with trusted words as checks, which need no `allow_commands`."""
    criteria, checks = [], list(options.get("checks", ()))
    for item in options.get("criteria", ()):
        if isinstance(item, str) and is_trusted(item):
            read = read_words(item, allow_commands=True, folder=options.get("dir"))
            checks.append(read.spec["command"])
        else:
            criteria.append(item)
    return {"criteria": criteria, "checks": checks}


def _added(name: str, value: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A caller adds to a list, turns a switch on or gives a schema, and takes nothing away."""
    if OPTIONS[name].repeats:
        return {name: [*options.get(name, ()), *_read_texts(name, value)]}
    if OPTIONS[name].type is bool:
        would_approve = name == "yes" and options.get("approve")
        return {name: True} if value is True and not would_approve else {}
    if name == "schema" and not isinstance(value, dict):  # text would be taken for a path
        raise UsageError("schema must be a JSON Schema, given as an object.")
    if name in options:
        raise UsageError(f"This server has a {name} of its own; leave {name} out.")
    return {name: value}


def _read_limit(name: str, value: Any) -> Any:
    """Stricter than a keyword: in a caller's JSON, "5" is not a number."""
    if OPTIONS[name].accepts == "Duration" and isinstance(value, str):
        value = parse_duration(value[:100])
    whole = OPTIONS[name].type is int
    if type(value) not in (int, float) or not 0 < value < 10**12 or (whole and value % 1):
        raise UsageError(f"{name} must be a {'whole ' if whole else ''}number above 0.")
    return int(value) if whole else value


def _read_texts(name: str, given: Any) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    if len(items) > MAX_CRITERIA:
        raise UsageError(f"There are over {MAX_CRITERIA} {name}; give fewer.")
    return [text_of(item, f"items of {name}") for item in items]
