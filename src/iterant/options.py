"""Every option of a run, each declared once, and the strategies that take them.

The flags, keywords, config keys, stored spec and remote callers' policy all follow from here.
After a change, `make generate` writes the typed keywords, the config's schema and the reference.
`iterant --help` reads this module, so it imports nothing heavy.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from types import UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Self,
    get_args,
    get_origin,
)

from iterant.agents import agent_for
from iterant.registry import WorkerKind, worker_kind

if TYPE_CHECKING:
    from iterant.models.base import Model


@dataclass(frozen=True)
class StrategyKind:
    """A row of `STRATEGIES`. The module `iterant.strategies.NAME` has the function NAME."""

    iterations: int  # the default limit
    most_iterations: int | None = None
    works: bool = True  # False if it only evaluates: it needs no task and changes nothing
    finds_files: bool = True  # whether a task that speaks of files gets the current folder
    remote: bool = True  # whether a server, MCP and a batch offer it


STRATEGIES = {
    "ask": StrategyKind(25),
    "iterate": StrategyKind(5),
    "goal": StrategyKind(10, most_iterations=100),
    "explore": StrategyKind(5, finds_files=False),
    "optimize": StrategyKind(20, remote=False),
    "check": StrategyKind(1, works=False, finds_files=False),
}
WORKING_STRATEGIES = tuple(name for name, kind in STRATEGIES.items() if kind.works and kind.remote)
WALL_TIME = "wall-time"  # as `metric`, the command's own running time

# Keyword types that are wider than the field's. `api.arguments` has a reader for each.
Accepts = Literal[
    "Agent", "AnyCriterion", "AnyModel", "AnyPath", "Duration", "Listener", "Measure",
    "RealPath", "Schema", "Store", "Tool",
]  # fmt: skip


@dataclass(frozen=True)
class Option:
    """What is true of an option beyond its field's name, type and default."""

    help: str = ""
    meta: str = ""  # stands for the value in `--help`
    flag: str | None = ""  # by default the name with dashes; None for no flag
    short_flag: str | None = None
    strategies: tuple[str, ...] = ()  # those that take it; by default all
    accepts: Accepts | None = None
    ge: float | None = None
    gt: float | None = None
    le: float | None = None

    # Whether it is a config key of the same name; a text describes the key in place of `help`.
    # A config that is merely found in a folder sets these too, but for the `unconfined` ones.
    config: bool | str = False
    # Whether it, or this value of it, reaches outside the sandbox. A config sets such a value
    # only if the user named the file.
    unconfined: bool | Callable[[str], object] = False
    agentup: str | None = None  # the dotted key that AgentUp's config has for it
    sandbox: bool = False  # it loosens the sandbox, so a config that has it is warned of that

    adds_on_resume: bool = False  # the values are added to the run's, and do not replace them
    limit: str | None = None  # the status of a run that reaches it
    runs_command: bool = False
    about_files: bool = False

    # A remote caller may lower a limit. With the rest it can do nothing, unless it `sets` the
    # value or `adds` to the operator's. It is told so if the option is `refused`.
    remote: Literal["sets", "adds", "refused"] | None = None
    gate: str | None = None  # what the operator must first allow, as in `server.allow`
    mcp: str | None = None  # describes it to a calling model; MCP's tools have only these

    # Filled in from the field.
    name: str = ""
    type: Any = Any  # of one value
    repeats: bool = False
    default: Any = None

    @property
    def bounds(self) -> dict[str, Any]:
        """The range, as arguments of `pydantic.Field`."""
        given = {"ge": self.ge, "gt": self.gt, "le": self.le}
        return {name: bound for name, bound in given.items() if bound is not None}

    def is_taken_by(self, strategy: str) -> bool:
        return not self.strategies or strategy in self.strategies


Texts = tuple[str, ...]
_ITERATE, _GOAL, _EXPLORE = ("iterate",), ("goal",), ("explore",)
_OPTIMIZE = ("optimize",)

# The formatter would give each argument a line of its own.
# fmt: off


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StoredOptions:
    """The options that a run stores as they are. A new one needs a default, for older runs."""

    fallback: Annotated[str | None, Option(
        "Takes over in an outage.", "MODEL", config=True)] = None
    base_url: Annotated[str | None, Option(
        "The model's server.", "URL",
        config=True, agentup="ai_provider.base_url", remote="sets", gate="base_url")] = None
    system: Annotated[str | None, Option(
        "The system prompt for the work.", "TEXT", config=True, agentup="ai.system_prompt")] = None
    temperature: Annotated[float | None, Option(
        "From 0 to 2.", "T", ge=0, le=2, config=True, agentup="ai_provider.temperature")] = None
    max_output_tokens: Annotated[int | None, Option(
        "The limit for one reply.", "N", ge=1,
        config=True, agentup="ai_provider.max_tokens")] = None
    reasoning_effort: Annotated[str | None, Option(
        "Such as low, medium or high.", "LEVEL", config=True)] = None
    seed: Annotated[int | None, Option(
        "For repeatable runs, where the model takes one.", "N", ge=0, le=2**31 - 1,
        config=True)] = None

    max_iterations: Annotated[int, Option(  # its default is the strategy's
        "The most iterations.", "N", flag="--max", ge=1, limit="max_iterations",
        config=True, agentup="iterative_config.max_iterations", mcp="The most iterations.")]
    token_budget: Annotated[int | None, Option(
        "Prompts plus replies, for the whole run.", "N", ge=1, limit="budget",
        config=True, mcp="The most tokens, prompts and replies together.")] = None
    max_cost: Annotated[float | None, Option(
        "For the whole run.", "USD", gt=0, limit="budget",
        config="US dollars, for one run.", mcp="The most US dollars.")] = None
    timeout: Annotated[float, Option(
        "For the run, or each --agent attempt. Default: 30m.", "TIME", accepts="Duration", gt=0,
        config="The time limit of a run: seconds, or a time such as 30m.",
        agentup="iterative_config.timeout_minutes",
        limit="timeout", mcp="The most seconds.")] = 30.0 * 60
    check_timeout: Annotated[float, Option(
        "For one check or command. Default: 10m.", "TIME", accepts="Duration", gt=0,
        config=True)] = 10.0 * 60
    max_wait: Annotated[float | None, Option(
        "The longest wait for an agent's usage limit to reset. Default: 6h, or 0 where CI is set.",
        "TIME", accepts="Duration", ge=0, config=True, remote="refused")] = None

    dir: Annotated[str | None, Option(
        "The workspace.", "DIR", accepts="RealPath", config="The workspace, relative to this file.",
        remote="sets", gate="dir", mcp="The folder to work in")] = None
    protect: Annotated[Texts, Option(
        "Paths that the work may not change.", "GLOB",
        config=True, adds_on_resume=True, about_files=True)] = ()
    allow_edit: Annotated[Texts, Option(
        "Paths that it may change, though they judge it.", "GLOB",
        config="Globs of protected files that the work may change after all.",
        adds_on_resume=True, about_files=True, remote="refused")] = ()
    keep: Annotated[Texts, Option(
        "Files that no rollback touches, such as notes and logs.", "GLOB",
        config=True, adds_on_resume=True, about_files=True, remote="refused")] = ()
    branch: Annotated[str | None, Option(
        "Work in a copy, and commit the result to this new branch.", "NAME",
        strategies=("iterate", "goal", "optimize"), about_files=True, remote="refused")] = None
    prove: Annotated[bool, Option(
        "Not done until a check that failed passes, or a new test fails on the starting code.",
        strategies=("iterate", "goal", "ask"), config=True, about_files=True,
        remote="adds", mcp="For work on files: not done until a check that failed passes, "
        "or a new test fails on the starting code.")] = False
    ignore_failing: Annotated[Texts, Option(
        "Tests, by id, that may go on failing if they failed at the start.", "GLOB",
        config=True, adds_on_resume=True, remote="refused")] = ()
    allow_write: Annotated[Texts, Option(
        "A place outside the workspace to write to.", "PATH", accepts="AnyPath",
        sandbox=True, adds_on_resume=True, remote="refused")] = ()
    allow_network: Annotated[bool, Option(
        "Let commands use the network.", sandbox=True, remote="refused")] = False
    env: Annotated[Texts, Option(
        "A key-like variable that commands may see.", "NAME",
        sandbox=True, adds_on_resume=True)] = ()
    no_sandbox: Annotated[bool, Option(
        "Run commands with all your own rights.", sandbox=True, remote="refused")] = False
    web: Annotated[bool, Option(
        "Give the model the tools web_search and fetch_url.",
        config=True, unconfined=True, remote="refused")] = False
    searxng: Annotated[str | None, Option(
        "Your SearXNG, for --web to search with in place of public engines.", "URL",
        config=True, unconfined=True, remote="refused")] = None
    approve: Annotated[bool, Option("Ask before each command.")] = False
    allow_commands: Annotated[bool, Option(
        "Lets a `passes:` string among the criteria run.", flag=None, remote="refused")] = False

    config: Annotated[str | None, Option(
        "Default: iterant.yml, else agentup.yml.", "FILE", short_flag="-c", accepts="RealPath",
        remote="refused")] = None
    require_verified: Annotated[bool, Option(
        "Exit 1 if a run is done but not verified.", remote="adds")] = False
    yes: Annotated[bool, Option(
        "Confirm inferred criteria.", short_flag="-y", remote="adds")] = False
    notify: Annotated[str | None, Option(
        "Run when the run ends or needs a person, with the outcome's JSON on standard input.",
        "CMD", config=True, unconfined=True, remote="refused")] = None

    agent: Annotated[str | None, Option(
        "A command that does the work in place of a model.", "CMD",
        strategies=_ITERATE + _OPTIMIZE,
        config=True, unconfined=True,
        accepts="Agent", runs_command=True, about_files=True, remote="sets", gate="agent")] = None
    # These are the checks that someone other than the user chose.
    sandbox_only: Annotated[Texts, Option(
        "Checks that an agent is told of, but is given no permission to run.",
        flag=None, strategies=_ITERATE + _OPTIMIZE, adds_on_resume=True, remote="refused")] = ()
    retry: Annotated[Literal["auto", "repair", "fresh"], Option(
        "The move after a failure. Default: auto.", "repair|fresh|auto",
        strategies=_ITERATE)] = "auto"
    fix: Annotated[Texts, Option(
        "A command that mends a failed attempt, such as a linter.", "CMD",
        strategies=_ITERATE, config=True)] = ()
    exact_fixes: Annotated[bool, Option(
        "Let rules mend case, commas and the like. Default: on.", strategies=_ITERATE)] = True
    parallel: Annotated[int, Option(
        "Drafts made at once. Default: 1.", "N",
        strategies=_ITERATE + _OPTIMIZE, ge=1, le=32)] = 1

    metric: Annotated[str | None, Option(
        f"Which of several numbers to take, or {WALL_TIME} for the command's running time.", "NAME",
        strategies=_OPTIMIZE, config=True, remote="refused")] = None
    target: Annotated[float | None, Option(
        "Done once the number reaches this.", "X",
        strategies=_OPTIMIZE, config=True, remote="refused")] = None
    patience: Annotated[int, Option(
        "Attempts with no gain before a last one with another approach. Default: 5.", "N",
        strategies=_OPTIMIZE, ge=1, config=True, remote="refused")] = 5
    start: Annotated[str | None, Option(
        "The text to improve, where the work is not files.", flag=None,
        strategies=_OPTIMIZE, remote="refused")] = None

    reflection_interval: Annotated[int, Option(
        "Reflect every N iterations.", "N", strategies=_GOAL, ge=1,
        agentup="iterative_config.reflection_interval")] = 1
    require_explicit_completion: Annotated[bool, Option(
        "Whether only mark_goal_complete can finish the run.", flag=None, strategies=_GOAL,
        agentup="iterative_config.require_explicit_completion")] = True
    completion_confidence_threshold: Annotated[float, Option(
        "The least confidence to accept. Default: 0.8.", "C", flag="--threshold", strategies=_GOAL,
        ge=0, le=1, agentup="iterative_config.completion_confidence_threshold")] = 0.8
    memory: Annotated[bool, Option(
        "Keep and recall lessons. Default: on.", strategies=_GOAL,
        agentup="memory.persistence")] = True
    memory_max_entries: Annotated[int, Option(
        "The most lessons kept for this agent.", flag=None, strategies=_GOAL, ge=1,
        agentup="memory.max_entries")] = 1000
    memory_ttl_hours: Annotated[float, Option(
        "How long a lesson is kept.", flag=None, strategies=_GOAL, gt=0,
        agentup="memory.ttl_hours")] = 24
    agent_name: Annotated[str, Option(
        "The name that lessons are stored under.", flag=None, strategies=_GOAL,
        agentup="name")] = "default"

    max_paths: Annotated[int, Option(
        "The most paths at once. Default: 3.", "N", strategies=_EXPLORE, ge=1, le=32)] = 3
    keep_threshold: Annotated[float, Option(
        "Revise paths below it. Default: 0.7.", "S", strategies=_EXPLORE, ge=0, le=1)] = 0.7
    compute: Annotated[bool, Option(
        "Simulate paths by running Python in the sandbox.", strategies=_EXPLORE)] = False

    @property
    def worker(self) -> WorkerKind:
        return worker_kind(self.agent)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RunOptions(StoredOptions):
    """All the options. Those declared here are not stored, or are stored as what they become."""

    checks: Annotated[Texts, Option(
        "A command that must exit 0.", "CMD", flag="--check",
        config="Shell commands that must exit 0.", runs_command=True, remote="adds",
        gate="commands", mcp="Shell commands that must exit 0, such as pytest -q.")] = ()
    criteria: Annotated[tuple[Any, ...], Option(
        "What must be true, in plain words.", "TEXT", flag="--criterion", accepts="AnyCriterion",
        config=True, remote="adds",
        mcp="What must be true of the result, one thing each, in plain words. Code decides those "
        'such as: under 50 words; contains "refund"; valid JSON. A model judges the rest.')] = ()
    holdout: Annotated[Texts, Option(
        "A check whose output the work never sees.", "CMD",
        config=True, runs_command=True, remote="refused")] = ()
    final_check: Annotated[Texts, Option(
        "A slow check, run only once the others pass.", "CMD",
        config=True, runs_command=True, remote="refused")] = ()
    minimize: Annotated[Any, Option(
        "A command that prints the number to lower.", "CMD", strategies=_OPTIMIZE,
        accepts="Measure", config=True, runs_command=True, remote="refused")] = None
    maximize: Annotated[Any, Option(
        "A command that prints the number to raise.", "CMD", strategies=_OPTIMIZE,
        accepts="Measure", config=True, runs_command=True, remote="refused")] = None
    schema: Annotated[Any, Option(
        "A JSON Schema that the result must fit.", "FILE", accepts="Schema",
        remote="adds", mcp="A JSON Schema that the result must fit.")] = None

    model: Annotated["str | Model | None", Option(
        "Default: the provider whose key is set, or local.", "PROVIDER:NAME", accepts="AnyModel",
        config="PROVIDER:NAME, or local.", agentup="ai_provider.model",
        remote="sets", gate="model")] = None
    judge: Annotated["str | Model | None", Option(
        "The model, or an agent such as claude, for criteria that code cannot decide.", "MODEL",
        accepts="AnyModel", config=True, unconfined=agent_for)] = None
    escalate: Annotated["str | Model | None", Option(
        "Takes over when the first model is stuck.", "MODEL", accepts="AnyModel",
        config=True)] = None
    api_key: Annotated[str | None, Option(
        "By default, the provider's usual variable.", flag=None,
        config=True, agentup="ai_provider.api_key", remote="refused")] = None

    tools: Annotated[tuple[Any, ...], Option(
        "Typed functions that the model may call.", flag=None, accepts="Tool")] = ()
    store: Annotated[Any, Option(
        'Where the run is stored: a folder, a SQLite file, a URL or ":memory:".',
        flag=None, accepts="Store")] = None
    on_event: Annotated[Callable[[Any], object] | None, Option(
        "A function that is given each event. If it raises, that is logged and the run goes on.",
        flag=None, accepts="Listener")] = None

    @classmethod
    def of(cls, strategy: str, values: Mapping[str, Any]) -> Self:
        """From values that have been normalized, with defaults for the rest."""
        return cls(**{"max_iterations": STRATEGIES[strategy].iterations, **values})


# fmt: on


def _declarations() -> dict[str, Option]:
    """In the order of `--help`, which starts with what done means."""
    declared, stored = fields(RunOptions), len(fields(StoredOptions))
    options = {}
    for field in (*declared[stored:], *declared[:stored]):
        annotation, option = get_args(field.type)
        origin = get_origin(annotation)
        one = get_args(annotation)[0] if origin in (tuple, UnionType) else annotation
        options[field.name] = replace(
            option,
            name=field.name,
            flag=f"--{field.name.replace('_', '-')}" if option.flag == "" else option.flag,
            type=one if one in (bool, int, float, str) or get_origin(one) is Literal else Any,
            repeats=origin is tuple,
            default=None if field.default is MISSING else field.default,
        )
    return options


OPTIONS = _declarations()
STORED = tuple(field.name for field in fields(StoredOptions))
LIMITS = tuple(name for name, option in OPTIONS.items() if option.limit)


def options_of(strategy: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.is_taken_by(strategy)]


def limits_behind(status: str) -> list[str]:
    """The limits of which one must be raised for a run with this status to go on."""
    return [name for name in LIMITS if OPTIONS[name].limit == status]


def default_limits(strategy: str) -> dict[str, float]:
    defaults = RunOptions.of(strategy, {})
    return {name: limit for name in LIMITS if (limit := getattr(defaults, name))}
