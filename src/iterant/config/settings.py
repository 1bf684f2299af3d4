"""Every key of the config file, with its type, range and default.

The keys for a run's options come from their declarations. The reader, its error messages and the
published JSON Schema all follow from these classes.
"""

# Pydantic copies a list that is a default.
# ruff: noqa: RUF012

import re

# Pydantic copies a list that is a default.
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from iterant.durations import parse_duration
from iterant.errors import UsageError
from iterant.options import OPTIONS, STRATEGIES, WORKING_STRATEGIES, Option


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    spellings: ClassVar[dict[str, str]] = {}  # another name for a key
    inlined: ClassVar[str | None] = None  # an older subsection, whose keys now belong here
    not_acted_on: ClassVar[str] = ""  # AgentUp's other keys, which are not misspellings


def _seconds(value: Any) -> Any:
    try:
        return parse_duration(value) if isinstance(value, str) else value
    except UsageError:  # the reader words it, with the line
        return value


def _choice(**synonyms: str) -> BeforeValidator:
    def spell(value: str) -> str:
        word = re.sub(r"[ -]", "_", value.lower())
        return synonyms.get(word, word)

    return BeforeValidator(spell)


AS_SECONDS = BeforeValidator(_seconds)
_LENGTH = Field(le=10**9, json_schema_extra={"format": "seconds"})
Seconds = Annotated[float, Field(gt=0), _LENGTH, AS_SECONDS]
_SecondsOrZero = Annotated[float, Field(ge=0), _LENGTH, AS_SECONDS]
Count = Annotated[int, Field(ge=1)]
_StrategyName: Any = Literal[WORKING_STRATEGIES]
_Gate: Any = Literal[tuple(option.gate for option in OPTIONS.values() if option.gate)]
Transport = Annotated[
    Literal["stdio", "streamable_http", "sse"],
    _choice(http="streamable_http", streamablehttp="streamable_http"),
]


def _key(option: Option, default: Any) -> Any:
    words = option.config if isinstance(option.config, str) else option.help
    bounds = {} if option.accepts == "Duration" else option.bounds  # `Seconds` has its own
    return Field(default=default, description=words, repr=option.name != "api_key", **bounds)


def _top_level_key(option: Option) -> tuple[Any, Any]:
    """It has no default, so that the option's own applies."""
    seconds = _SecondsOrZero if option.ge == 0 else Seconds
    kind = seconds if option.accepts == "Duration" else str if option.type is Any else option.type
    if option.repeats:
        return list[kind], _key(option, [])  # type: ignore[valid-type]
    return kind | None, _key(option, None)


def _for(name: str) -> Any:
    """AgentUp's key for this option, with its range, default and description."""
    return _key(OPTIONS[name], OPTIONS[name].default)


_KEYS: dict[str, Any] = {name: _top_level_key(o) for name, o in OPTIONS.items() if o.config}
_OptionKeys: Any = create_model("_OptionKeys", __base__=Section, **_KEYS)
_GOAL = STRATEGIES["goal"]


class IterativeConfig(Section):
    """The limits and habits of a goal run."""

    max_iterations: int = Field(default=_GOAL.iterations, ge=1, le=_GOAL.most_iterations)
    """The most model turns."""
    reflection_interval: int = _for("reflection_interval")
    require_explicit_completion: bool = _for("require_explicit_completion")
    timeout_minutes: float = Field(default=int(OPTIONS["timeout"].default / 60), ge=1)
    """The time limit of the run."""
    completion_confidence_threshold: float = _for("completion_confidence_threshold")


class Memory(Section):
    """Lessons that goal runs keep for later runs."""

    persistence: bool = _for("memory")
    max_entries: int = _for("memory_max_entries")
    ttl_hours: float = _for("memory_ttl_hours")


class AiProvider(Section):
    """The model, as AgentUp names it."""

    not_acted_on = "stream chunk_size stream_timeout timeout top_p top_k organization"

    provider: str | None = None
    model: str | None = None
    api_key: str | None = _for("api_key")
    base_url: str | None = _for("base_url")
    temperature: float | None = _for("temperature")
    max_tokens: int | None = _for("max_output_tokens")


class Ai(Section):
    """The system prompt, as AgentUp names it."""

    not_acted_on = "enabled max_context_turns fallback_to_routing llm_service model"

    system_prompt: str | None = _for("system")


class Server(Section):
    """An MCP server: a command to start, or a URL."""

    spellings: ClassVar = {"type": "transport", "cwd": "working_dir"}
    not_acted_on = "expose_as_skills registry_id registry_version registry_package_index"

    name: str
    enabled: bool = True
    transport: Transport | None = None
    """By default stdio for a command, sse for a URL that ends in /sse, else streamable_http."""
    command: str | None = None
    args: list[str] = Field(default=[], repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    """Variables for the command, which inherits only PATH, HOME and the like."""
    working_dir: str | None = None
    """Where the command runs, relative to this file."""
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    timeout: Seconds = 30
    """The time limit of one call."""
    tool_scopes: dict[str, list[str]] | None = None
    """The tools to offer, each with the scopes that it needs. Without it, all are offered."""


class Mcp(Section):
    """Tools from MCP servers."""

    spellings: ClassVar = {"client.enabled": "client_enabled"}
    inlined = "client"
    not_acted_on = (
        "client_timeout client_retry_attempts server server_enabled server_host server_port "
        "server_name"
    )

    enabled: bool = True
    client_enabled: bool = True
    servers: list[Server] = []


class CallerKey(Section):
    key: str = Field(repr=False)
    scopes: list[str] = []


class ApiKeyAuth(Section):
    header_name: str = "X-API-Key"
    location: Annotated[Literal["header", "query", "cookie"], _choice()] = "header"
    keys: list[CallerKey] = []


class Auth(Section):
    not_acted_on = "bearer jwt oauth2"

    api_key: ApiKeyAuth | None = None


class Security(Section):
    """The keys and scopes of an agent's callers."""

    not_acted_on = "api_key bearer jwt oauth2 max_string_length sanitization_enabled"

    enabled: bool = True
    type: str | None = None
    """The server refuses to start with any but api_key."""
    auth: Auth = Auth()
    scope_hierarchy: dict[str, list[str]] = {}


class Serving(Section):
    """What `iterant serve` lets its callers do."""

    not_acted_on = "host port workers reload debug"

    strategy: _StrategyName | None = None
    """For a message that names none. By default, the one that agent_type names."""
    allow: list[_Gate] = []
    """What a caller may supply beyond a task, criteria about text and lower limits."""
    url: str | None = None
    """The address in the agent card, for a server behind a proxy."""
    hosts: list[str] = []
    """Host names that the server answers to, besides loopback and the one in url."""
    max_body_bytes: Count = 1_000_000
    """The largest request."""
    requests_per_minute: Count = 6000
    """For each key."""
    concurrent_runs: Count = 32
    """The most runs at work at once."""
    queued_runs: Annotated[int, Field(ge=0)] = 1000
    """The most runs that wait for a turn. Past that, a task is refused."""


class Settings(_OptionKeys):  # type: ignore[misc]
    """An iterant agent."""

    spellings: ClassVar = {"iterative": "iterative_config", "memory_config": "memory"}
    inlined = "agent"
    not_acted_on = (
        "apiVersion api cache cors custom development dispatcher_path documentation_url "
        "environment global_defaults icon_url logging mcp_enabled mcp_init_path mcp_shutdown_path "
        "middleware plugin_defaults plugins provider_organization provider_url push_notifications "
        "rate_limiting routing services services_enabled services_init_path skills state "
        "state_management url"
    )

    name: str | None = None
    """The agent's name. Its lessons are stored under it."""
    description: str | None = None
    version: str | None = None
    agent_type: Annotated[Literal["reactive", "iterative"], _choice()] = "reactive"
    """What `iterant run` does: reactive answers one request, and iterative works towards a goal."""

    tools: list[str] = []
    """file.py:function, module:function, the name of an entry point, or fetch_url."""
    allow_private_hosts: list[str] = []
    """Private host names, addresses and networks that fetch_url may reach."""

    iterative_config: IterativeConfig = IterativeConfig()
    memory: Memory = Memory()
    mcp: Mcp = Mcp()
    ai_provider: AiProvider = AiProvider()
    ai: Ai = Ai()
    security: Security = Security()
    server: Serving = Serving()
