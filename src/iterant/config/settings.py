"""The base of the config file's sections."""

# Pydantic copies a list that is a default.
import re

# Pydantic copies a list that is a default.
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from iterant.durations import parse_duration
from iterant.errors import UsageError


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    spellings: ClassVar[dict[str, str]] = {}  # another name for a key
    inlined: ClassVar[str | None] = None  # an older subsection, whose keys now belong here
    not_acted_on: ClassVar[str] = ""  # AgentUp's other keys, which are not misspellings


class Serving(Section):
    """What `iterant serve` lets its callers do."""

    not_acted_on = "host port workers reload debug"

    strategy: Literal["ask", "iterate", "goal", "explore"] | None = None
    """For a message that names none. By default, the one that agent_type names."""
    allow: list[Literal["commands", "agent", "dir", "model", "base_url"]] = []
    """What a caller may supply beyond a task, criteria about text and lower limits."""
    url: str | None = None
    """The address in the agent card, for a server behind a proxy."""
    hosts: list[str] = []
    """Host names that the server answers to, besides loopback and the one in url."""
    max_body_bytes: Annotated[int, Field(ge=1)] = 1_000_000
    """The largest request."""
    requests_per_minute: Annotated[int, Field(ge=1)] = 6000
    """For each key."""
    concurrent_runs: Annotated[int, Field(ge=1)] = 32
    """The most runs at work at once."""
    queued_runs: Annotated[int, Field(ge=0)] = 1000
    """The most runs that wait for a turn. Past that, a task is refused."""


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


Seconds = Annotated[
    float, Field(gt=0, le=10**9, json_schema_extra={"format": "seconds"}), BeforeValidator(_seconds)
]
Count = Annotated[int, Field(ge=1)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Transport = Annotated[
    Literal["stdio", "streamable_http", "sse"],
    _choice(http="streamable_http", streamablehttp="streamable_http"),
]


class IterativeConfig(Section):
    """The limits and habits of a goal run."""

    max_iterations: int = Field(default=10, ge=1, le=100)
    """The most model turns."""
    reflection_interval: Count = 1
    """Reflect after every this many iterations."""
    require_explicit_completion: bool = True
    """Whether only mark_goal_complete can finish the run."""
    timeout_minutes: float = Field(default=30, ge=1)
    """The time limit of the run."""
    completion_confidence_threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest confidence at which a completion is accepted."""


class Memory(Section):
    """Lessons that goal runs keep for later runs."""

    persistence: bool = True
    """Whether lessons are stored and recalled."""
    max_entries: Count = 1000
    """The most lessons kept for this agent."""
    ttl_hours: float = Field(default=24, gt=0)
    """How long a lesson is kept."""


class AiProvider(Section):
    """The model, as AgentUp names it."""

    not_acted_on = "stream chunk_size stream_timeout timeout top_p top_k organization"

    provider: str | None = None
    model: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    base_url: str | None = None
    temperature: Temperature | None = None
    max_tokens: Count | None = None


class Ai(Section):
    """The system prompt, as AgentUp names it."""

    not_acted_on = "enabled max_context_turns fallback_to_routing llm_service model"

    system_prompt: str | None = None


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


class Settings(Section):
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
    """What `iterant run` does: answer one request, or work towards a goal."""

    model: str | None = None
    """PROVIDER:NAME, or local."""
    base_url: str | None = None
    """The address of the model's server."""
    api_key: str | None = Field(default=None, repr=False)
    """By default, the provider's usual variable."""
    system: str | None = None
    """The system prompt."""
    temperature: Temperature | None = None
    max_output_tokens: Count | None = None
    """The limit of one reply."""
    seed: Annotated[int, Field(ge=0, le=2**31 - 1)] | None = None
    reasoning_effort: str | None = None
    """Such as low, medium or high."""
    judge: str | None = None
    """The model that judges criteria which code cannot decide."""
    fallback: str | None = None
    """The model that takes over in an outage."""
    escalate: str | None = None
    """The model that takes over when the run is stuck."""

    max_iterations: Count | None = None
    token_budget: Count | None = None
    """Prompts plus replies, for one run."""
    max_cost: Annotated[float, Field(gt=0)] | None = None
    """US dollars, for one run."""
    timeout: Seconds | None = None
    """The time limit of a run: seconds, or a time such as 30m."""
    check_timeout: Seconds | None = None
    """The time limit of one check."""

    criteria: list[str] = []
    """What done means, in words."""
    checks: list[str] = []
    """Shell commands that must exit 0."""
    dir: str | None = None
    """The workspace, relative to this file."""
    protect: list[str] = []
    """Globs of files that the work may not change."""
    allow_edit: list[str] = []
    """Globs of protected files that the work may change after all."""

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
