"""The providers, one row each."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from iterant.models.quirks import Quirks


@dataclass(frozen=True)
class Provider:
    wire: Literal["chat", "responses", "anthropic", "ollama"]
    url: str | None  # None where each customer has their own
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    quirks: Quirks = Quirks()
    needs_key: bool = True
    price_list: str | None = None  # the provider's id in genai-prices
    own_names: str | None = None  # a pattern for the names that imply this provider
    default: str | None = None  # the model to use when only a key is set


_OPENAI = Provider(
    "chat",
    "https://api.openai.com/v1",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ("OPENAI_API_KEY",),
    Quirks(max_tokens_field="max_completion_tokens", call_ids=r".{1,40}"),
    price_list="openai",
    own_names=r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d+(-|$))",
    default="gpt-5-mini",
)

PROVIDERS = {
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        Quirks(call_ids=r"[A-Za-z0-9_-]+", cache_marks=True),
        price_list="anthropic",
        own_names=r"claude-",
        default="claude-sonnet-4-6",
    ),
    "openai": _OPENAI,
    "openai-responses": replace(
        _OPENAI, wire="responses", quirks=Quirks(call_ids=r".{1,64}"), default=None
    ),
    "gemini": Provider(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_BASE_URL",),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        Quirks(tool_schemas="plain", stand_in="signature"),
        price_list="google",
        own_names=r"gemini-",
        default="gemini-flash-latest",
    ),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_BASE_URL",),
        ("OPENROUTER_API_KEY",),
        Quirks(effort="nested"),
        price_list="openrouter",
        default="openai/gpt-5-mini",
    ),
    "azure": Provider(
        "chat",
        None,
        ("AZURE_OPENAI_ENDPOINT",),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        _OPENAI.quirks,
        price_list="azure",
    ),
    "ollama": Provider(
        "ollama",
        "http://127.0.0.1:11434",
        ("OLLAMA_HOST", "OLLAMA_BASE_URL"),
        ("OLLAMA_API_KEY",),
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
    def host(self) -> str:
        """The address without the parts that may hold a secret."""
        return re.split(r"[/?#]", self.url.partition("://")[2])[0].rpartition("@")[2]

    @property
    def loopback(self) -> bool:
        return bool(re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", self.host))

    @property
    def well_known(self) -> bool:
        """Whether the name is that of a big provider's model, whoever serves it."""
        bare = self.model.rpartition("/")[2]
        return any(p.own_names and re.match(p.own_names, bare) for p in PROVIDERS.values())

    def first_quirks(self) -> Quirks:
        if self.provider == "openai" and self.custom and not self.well_known:
            # A compatible server may ignore `max_completion_tokens` without a word.
            return Quirks()
        if self.provider == "openrouter" and self.model.startswith("anthropic/"):
            return replace(self.row.quirks, cache_marks=True)
        return self.row.quirks
