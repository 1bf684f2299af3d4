"""The providers, one row each."""

import re
from dataclasses import dataclass, field, replace

from iterant.models.quirks import Quirks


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

    @property
    def usual_key_variable(self) -> str:
        return [name for name in self.key_variables if name.endswith("_API_KEY")][-1]


_OPENAI = Provider(
    "https://api.openai.com/v1",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ("OPENAI_API_KEY",),
    Quirks(max_tokens_field="max_completion_tokens", call_ids=r".{1,40}"),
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

    def first_quirks(self) -> Quirks:
        if self.provider == "openai" and self.compatible and not self.well_known:
            # A compatible server may ignore `max_completion_tokens` without a word.
            return Quirks()
        if self.provider == "openrouter" and self.model.startswith("anthropic/"):
            return replace(self.row.quirks, cache_marks=True)
        return self.row.quirks
