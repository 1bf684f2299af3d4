"""What a model can do and what it costs: from its name, its server, and genai-prices' list."""

import os
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from iterant.models.accumulator import count
from iterant.models.base import Tokens, Traits
from iterant.models.providers import Endpoint, Quirks
from iterant.models.transport import Transport

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

SMALL_BELOW = 6.5e9  # parameters; models sold as 7B start at 6.7
OLLAMA_WINDOW = 16_384  # Ollama's own default can be 4,096, and a model's limit may not fit in RAM

# Not the 3 of 30b-a3b, which counts active parameters, nor the 1 of a context of 1m.
_SIZE = re.compile(r"(?<![a-z\d.])e?(?:(\d+)x)?(?:(\d+(?:[._]\d)?\d*)b|(\d{2,3})m)(?![a-z\d])")
_SEES = re.compile(r"vision|llava|pixtral|\dvl|[-_]vl|gemma-?[34](?!.*(\b1b|270m))|llama-?4|grok-4")
_BLIND = re.compile(r"gpt-3\.?5|gpt-4(-\d{4})?$|o[13]-mini")


@dataclass(frozen=True)
class Capabilities:
    traits: Traits
    quirks: Quirks
    warning: str | None = None


def traits_from_name(endpoint: Endpoint) -> Traits:
    name = endpoint.model.lower()
    size = _SIZE.search(name)
    small = False
    if size:
        experts, billions, millions = size.groups()
        each = float(billions.replace("_", ".")) * 1e9 if billions else int(millions) * 1e6
        small = int(experts or 1) * each < SMALL_BELOW
    hosted = endpoint.well_known or endpoint.provider == "azure"
    return Traits(small, images=bool(_SEES.search(name) or (hosted and not _BLIND.search(name))))


async def probe_server(
    endpoint: Endpoint, transport: Transport, known: Capabilities
) -> Capabilities | None:
    """None where the server is not there to ask."""
    if endpoint.provider == "ollama":
        return await _ollama(endpoint, transport, known)
    if endpoint.compatible and not endpoint.well_known:
        return await _compatible(endpoint, transport, known)
    return known


async def _compatible(
    endpoint: Endpoint, transport: Transport, known: Capabilities
) -> Capabilities | None:
    listing = await transport.probe("/models")
    if listing is None:
        return None
    data = listing.get("data")
    models = [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else []
    # llama-server answers with its one model whatever name is asked for.
    named = [entry for entry in models if entry.get("id") == endpoint.model or len(models) == 1]
    entry = named[0] if named else {}
    context = count(entry, "max_model_len") or count(entry, "context_length")
    context = context or count(entry, "context_window")
    traits, quirks, warning = known.traits, known.quirks, None
    if entry.get("owned_by") == "llamacpp":
        props = await transport.probe(f"{endpoint.url.removesuffix('/v1')}/props") or {}
        context = count(props, "default_generation_settings", "n_ctx")
        traits = replace(traits, images=bool(count(props, "modalities", "vision")))
        # It takes tools for a template that has no place for them, and drops them unannounced.
        able = _part(props, "chat_template_caps")
        if able.get("supports_tools") is False:
            quirks = replace(quirks, native_tools=False)
        elif able.get("supports_tool_calls") is False:
            quirks = replace(quirks, native_calls=False)
    elif any(model.get("owned_by") == "library" for model in models):
        warning = (
            f"{endpoint.host} looks like Ollama, which drops the start of a long prompt on this "
            f"route; name the model ollama:{endpoint.model} to prevent that."
        )
    if parameters := count(entry, "meta", "n_params"):
        traits = replace(traits, small=parameters < SMALL_BELOW)
    return Capabilities(replace(traits, context=context or traits.context), quirks, warning)


async def _ollama(
    endpoint: Endpoint, transport: Transport, known: Capabilities
) -> Capabilities | None:
    version = await transport.probe("/api/version")
    if version is None:
        return None
    if "version" not in version:  # a gateway in front of it
        warning = (
            f"{endpoint.host} does not offer Ollama's own API, so the start of a prompt that is "
            "too long may be dropped without an error."
        )
        return Capabilities(known.traits, replace(known.quirks, adapter="chat"), warning)
    shown = await transport.probe("/api/show", {"model": endpoint.model}) or {}
    facts = _part(shown, "model_info")
    trained = count(facts, f"{facts.get('general.architecture')}.context_length")
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.M)
    chosen = os.environ.get("OLLAMA_CONTEXT_LENGTH") or (in_modelfile[1] if in_modelfile else "")
    window = (int(chosen) if chosen.isdecimal() else 0) or OLLAMA_WINDOW
    window = trained if trained and shown.get("remote_host") else min(window, trained or window)
    traits, quirks = replace(known.traits, context=window), replace(known.quirks, window=window)
    if parameters := count(facts, "general.parameter_count"):
        traits = replace(traits, small=parameters < SMALL_BELOW)
    if isinstance(able := shown.get("capabilities"), list):
        traits = replace(traits, images="vision" in able)
        quirks = replace(quirks, native_tools="tools" in able)
    return Capabilities(traits, quirks)


def _part(document: dict[str, Any], key: str) -> dict[str, Any]:
    part = document.get(key)
    return part if isinstance(part, dict) else {}


@dataclass(frozen=True)
class Listing:
    provider: "Provider"
    model: "ModelInfo"

    def price(self, tokens: Tokens) -> float:
        from genai_prices import Usage

        usage = Usage(
            # Some servers leave cached tokens out of the total.
            input_tokens=max(tokens.input, tokens.cache_read + tokens.cache_write),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return float(self.model.calc_price(usage, self.provider).total_price)


def find_listing(endpoint: Endpoint) -> Listing | None:
    """The list ships with the library and is slow to load, so only a likely model loads it."""
    searches: list[tuple[str | None, str | None]] = []  # by provider's id, or by address
    if endpoint.custom and endpoint.url.startswith("https:"):
        searches.append((None, endpoint.url))
    if endpoint.row.price_list and not (endpoint.compatible and not endpoint.well_known):
        searches.append((endpoint.row.price_list, None))
    if endpoint.compatible and endpoint.well_known:  # a gateway to any of the big providers
        searches.append((None, None))
    for provider_id, url in searches:
        from genai_prices.data_snapshot import get_snapshot

        try:
            name = endpoint.model.removeprefix("models/")
            if endpoint.provider == "vertex":
                name = name.removeprefix("google/")
            return Listing(*get_snapshot().find_provider_model(name, None, provider_id, url))
        except LookupError:
            continue
    return None
