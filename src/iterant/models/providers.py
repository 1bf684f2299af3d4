"""The providers, one row each: addresses, keys, headers, and departures from their formats."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from iterant.errors import UsageError

Structure = Literal["schema", "object", "words"]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
ANTHROPIC_VERSION = "2026-10-21"
_OPENAI_VARIABLES = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Quirks:
    """How one server departs from its format.

    A provider's row gives the first guess, and each refusal corrects it (see `server_errors`).
    """

    adapter: Literal["chat", "responses", "anthropic", "ollama"] = "chat"
    # Fields of the request body that the server refuses.
    dropped: frozenset[str] = frozenset()
    max_tokens_field: str = "max_tokens"
    seed_field: str = "seed"
    max_output: int | None = None
    limit_covers_reasoning: bool = True
    # The limit to send where the format demands one and the request has none.
    usual_output: int = 32_000
    # How a reply's shape is asked for: by schema, as any JSON object, or in words alone.
    structured: Structure = "schema"
    # Schemas that were refused by a server that takes others.
    refused_schemas: tuple[dict[str, Any], ...] = ()
    # Keep tools' schemas to the few keywords that every provider reads.
    plain_tools: bool = False
    refused_tools: frozenset[str] = frozenset()
    most_tools: int | None = None  # on Chat Completions
    # Without native tools, they are described in the prompt and calls are read from the text.
    native_tools: bool = True
    # SmolLM3's chat template lists the tools, but leaves earlier calls out unless they are text.
    native_calls: bool = True
    system_role: bool = True
    user_after_tool: bool = True
    # Without them the work can go on. A judge's images are its evidence, and are always sent.
    tool_images: bool = True
    # The call ids that the server takes, as a regular expression.
    call_ids: str = r".+"
    # "nested" is OpenRouter's object, "switch" is DeepSeek's `thinking` beside the effort, and
    # "budget" is Claude's before it took an effort.
    effort: Literal["plain", "nested", "switch", "budget"] = "plain"
    refused_efforts: frozenset[str] = frozenset()
    # The type of `thinking` that turns Claude's off.
    no_thinking: Literal["disabled", "between_tools"] = "disabled"
    # Whether reasoning goes back at all, and what stands in for it on another model's turns.
    takes_reasoning: bool = True
    stand_in: Literal["signature", "reasoning"] | None = None
    # Prompt caching has to be asked for.
    cache_marks: bool = False
    # The context to ask for, where the request chooses it.
    window: int | None = None

    def structure(self, schema: dict[str, Any]) -> Structure:
        refused = self.structured == "schema" and schema in self.refused_schemas
        return "object" if refused else self.structured

    def nearest_effort(self, asked: str | None) -> str | None:
        """Of two that are as near, the lower. Reasoning is never turned off unasked."""
        if asked not in self.refused_efforts:
            return asked
        allowed = [level for level in EFFORTS[1:] if level not in self.refused_efforts]
        rank = EFFORTS.index
        return min(allowed, key=lambda level: abs(rank(level) - rank(asked)), default=None)


@dataclass(frozen=True)
class Provider:
    url: str | None  # None where each customer has their own
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]  # the first that is set wins, as in the provider's SDK
    quirks: Quirks
    needs_key: bool = True
    price_list: str | None = None  # the provider's id in genai-prices
    own_names: str | None = None  # a pattern for the names that imply this provider
    default: str | None = None  # the model to use when only a key is set
    under_root: tuple[str, str] | None = None  # a variable with the API's root, and the path there
    cloud_url: Callable[[], str] | None = None  # builds the address from a cloud's variables

    @property
    def usual_key_variable(self) -> str:
        usual = [name for name in self.key_variables if name.endswith("_API_KEY")]
        return usual[-1] if usual else self.key_variables[0]


def _part_of_url(what: str, pattern: str, *variables: str) -> str:
    """Checked, because the token goes to the address that it becomes part of."""
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not re.fullmatch(pattern, value):
                raise UsageError(f"{variable} does not hold the name of a {what}; correct it.")
            return value
    raise UsageError(f"The model's address needs a {what}; set {variables[0]} or give --base-url.")


def _bedrock_url() -> str:
    region = _part_of_url("region", r"[a-z0-9-]+", "AWS_REGION", "AWS_DEFAULT_REGION")
    return f"https://bedrock-runtime.{region}.amazonaws.com/openai/v1"


def _vertex_url() -> str:
    project = _part_of_url("project", r"[a-zA-Z0-9][a-zA-Z0-9_.:-]*", "GOOGLE_CLOUD_PROJECT")
    location = _part_of_url("location", r"[a-z0-9-]+", "GOOGLE_CLOUD_LOCATION")
    host = "aiplatform" if location == "global" else f"{location}-aiplatform"
    place = f"projects/{project}/locations/{location}"
    return f"https://{host}.googleapis.com/v1/{place}/endpoints/openapi"


_OPENAI = Provider(
    "https://api.openai.com/v1",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ("OPENAI_API_KEY",),
    Quirks(max_tokens_field="max_completion_tokens", call_ids=r".{1,40}", most_tools=128),
    price_list="openai",
    own_names=r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d+(-|$))",
    default="gpt-5.4-mini",
)

PROVIDERS = {
    "anthropic": Provider(
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        Quirks("anthropic", call_ids=r"[A-Za-z0-9_-]+", cache_marks=True),
        price_list="anthropic",
        own_names=r"claude-",
        default="claude-sonnet-5-5",
    ),
    "openai": _OPENAI,
    "openai-responses": replace(
        _OPENAI, quirks=Quirks("responses", call_ids=r".{1,64}"), default=None
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        Quirks(plain_tools=True, stand_in="signature"),
        price_list="google",
        own_names=r"gemini-",
        default="gemini-3.8-flash",
        under_root=("GOOGLE_GEMINI_BASE_URL", "/v1beta/openai"),
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_BASE_URL",),
        ("OPENROUTER_API_KEY",),
        Quirks(effort="nested"),
        price_list="openrouter",
        default="openai/gpt-5.4-mini",
    ),
    "azure": Provider(
        None,
        ("AZURE_OPENAI_ENDPOINT",),
        ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
        _OPENAI.quirks,
        price_list="azure",
    ),
    "ollama": Provider(
        "http://127.0.0.1:11434",
        ("OLLAMA_HOST", "OLLAMA_BASE_URL"),
        ("OLLAMA_API_KEY",),
        Quirks("ollama"),
        needs_key=False,
    ),
    # The rest have no default model: a key that is there for another program must not make a
    # script that ran on the embedded model start to spend, and to send its files away.
    "groq": Provider(
        "https://api.groq.com/openai/v1",
        ("GROQ_BASE_URL",),
        ("GROQ_API_KEY",),
        Quirks(max_tokens_field="max_completion_tokens", most_tools=128),
        price_list="groq",
        under_root=("GROQ_BASE_URL", "/openai/v1"),
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        ("DEEPSEEK_API_BASE",),
        ("DEEPSEEK_API_KEY",),
        Quirks(structured="object", effort="switch", stand_in="reasoning"),
        price_list="deepseek",
    ),
    "mistral": Provider(
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_BASE",),
        ("MISTRAL_API_KEY",),
        Quirks(
            dropped=frozenset({"stream_options"}),
            seed_field="random_seed",
            user_after_tool=False,
            call_ids=r"[A-Za-z0-9]{9}",
        ),
        price_list="mistral",
    ),
    "xai": Provider(
        "https://api.x.ai/v1",
        ("XAI_API_BASE",),
        ("XAI_API_KEY",),
        Quirks(max_tokens_field="max_completion_tokens", limit_covers_reasoning=False),
        price_list="x-ai",
    ),
    "bedrock": Provider(
        None,
        ("AWS_BEDROCK_BASE_URL",),
        ("AWS_BEARER_TOKEN_BEDROCK",),
        Quirks(max_tokens_field="max_completion_tokens", call_ids=r"[A-Za-z0-9_-]{1,40}"),
        price_list="aws",
        cloud_url=_bedrock_url,
    ),
    "vertex": Provider(
        None,
        (),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"),
        Quirks(plain_tools=True, stand_in="signature"),
        price_list="google",
        cloud_url=_vertex_url,
    ),
}


@dataclass(frozen=True)
class Endpoint:
    """One model at one address."""

    provider: str
    model: str
    url: str
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None  # where the key came from, if from the environment

    @property
    def row(self) -> Provider:
        return PROVIDERS[self.provider]

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def custom(self) -> bool:
        """Whether the address is not the provider's own."""
        return self.url != self.row.url

    @property
    def compatible(self) -> bool:
        """Whether this may be any server at all that speaks OpenAI's formats."""
        return self.custom and self.provider.startswith("openai")

    @property
    def free(self) -> bool:
        """Ollama on this machine, except for the models that it passes on to its cloud."""
        return self.provider == "ollama" and self.loopback and not self.model.endswith("cloud")

    @property
    def host(self) -> str:
        """The address without the parts that may hold a secret."""
        return re.split(r"[/?#]", self.url.partition("://")[2])[0].rpartition("@")[2]

    @property
    def loopback(self) -> bool:
        here = r"(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(:\d+)?"
        return bool(re.fullmatch(here, self.host.lower()))

    @property
    def well_known(self) -> bool:
        """Whether the name is that of a big provider's model, whoever serves it."""
        bare = self.model.rpartition("/")[2]
        return any(p.own_names and re.match(p.own_names, bare) for p in PROVIDERS.values())

    @property
    def may_reason_unseen(self) -> bool:
        """Open models on a server of one's own show all that they write."""
        return self.provider != "ollama" and (self.well_known or not self.compatible)

    def first_quirks(self) -> Quirks:
        if self.provider == "openai" and self.compatible and not self.well_known:
            # A compatible server may ignore `max_completion_tokens` without a word.
            return Quirks()
        if self.compatible and not re.match(str(_OPENAI.own_names), self.model):
            return replace(self.row.quirks, most_tools=None)  # a gateway to another provider
        if self.provider == "vertex" and not self.well_known:  # an open model, not Gemini
            return Quirks()
        if self.provider == "openrouter" and self.model.startswith("anthropic/"):
            return replace(self.row.quirks, cache_marks=True)
        return self.row.quirks


def address(endpoint: Endpoint, route: str = "") -> tuple[str, str]:
    """What stands before and after a route's path. A test holds this to the providers' SDKs."""
    parts = urlsplit(endpoint.url)
    path, query = parts.path, dict(parse_qsl(parts.query))
    if endpoint.provider in ("anthropic", "ollama"):
        path = path.removesuffix("/v1").removesuffix("/api" * (endpoint.provider == "ollama"))
    elif endpoint.provider == "azure" and not path.endswith("/v1"):
        # A dated version means the older route, which has the deployment in its path.
        version = query.get("api-version") or os.environ.get("OPENAI_API_VERSION", "")
        dated = version[:1].isdigit()
        if dated:
            query["api-version"] = version
        if "/deployments/" not in path:
            under = f"deployments/{quote(endpoint.model, safe='')}" if dated else "v1"
            path = f"{path.removesuffix('/openai')}/openai/{under}"
        if route == "/responses":  # it takes the deployment in its body alone
            path = path.partition("/deployments/")[0]
    return parts._replace(path=path, query="").geturl(), f"?{urlencode(query)}" if query else ""


def request_headers(endpoint: Endpoint) -> dict[str, str]:
    """A provider's variables go to that provider alone."""
    key = endpoint.key
    found = {"accept": "application/json", "content-type": "application/json"}
    found["user-agent"] = "iterant"
    if key:
        found["authorization"] = f"Bearer {key}"
    if endpoint.provider == "anthropic":
        found |= {"anthropic-version": ANTHROPIC_VERSION} | _listed("ANTHROPIC_CUSTOM_HEADERS")
    elif endpoint.provider.startswith("openai"):
        named = {name: os.environ.get(variable) for name, variable in _OPENAI_VARIABLES.items()}
        found |= {name: value for name, value in named.items() if value}
        found |= _listed("OPENAI_CUSTOM_HEADERS")
    elif key and endpoint.provider == "azure" and endpoint.key_variable != "AZURE_OPENAI_AD_TOKEN":
        found["api-key"] = key
        # The older route takes a key in that header alone.
        if "/deployments/" in address(endpoint)[0]:
            del found["authorization"]
    for name, value in found.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", f"{name}:{value}", re.ASCII):
            prefix = endpoint.provider.partition("-")[0].upper()
            raise UsageError(
                f"A header from the {prefix}_ variables has a character that HTTP does not allow; "
                f"{prefix}_CUSTOM_HEADERS takes one `Name: value` a line, in ASCII."
            )
    return found


def _listed(variable: str) -> dict[str, str]:
    """One `Name: value` a line."""
    lines = (line.partition(":") for line in os.environ.get(variable, "").split("\n"))
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
