"""What a model can do, from its name and from what its server says of it."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from iterant.models.base import Traits
from iterant.models.draft import count
from iterant.models.providers import Endpoint
from iterant.models.quirks import Quirks
from iterant.models.transport import Transport

SMALL_BELOW = 6.5e9  # parameters; models sold as 7B start at 6.7
OLLAMA_WINDOW = 16_384  # Ollama's own default can be 4,096, and a model's limit may not fit in RAM

# Not the 3 of 30b-a3b, which counts active parameters, nor the 1 of a context of 1m.
_SIZE = re.compile(r"(?<![a-z\d.])e?(?:(\d+)x)?(?:(\d+(?:[._]\d)?\d*)b|(\d{2,3})m)(?![a-z\d])")
_SEES = re.compile(r"vision|llava|pixtral|\dvl|[-_]vl|gemma-?[34](?!.*(\b1b|270m))|llama-?4")
_BLIND = re.compile(r"gpt-3\.?5|gpt-4(-\d{4})?$|o[13]-mini")


@dataclass(frozen=True)
class Survey:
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


async def ask_server(endpoint: Endpoint, transport: Transport, known: Survey) -> Survey | None:
    """None where the server is not there to ask."""
    if endpoint.provider == "ollama":
        return await _ollama(endpoint, transport, known)
    if endpoint.compatible and not endpoint.well_known:
        return await _compatible(endpoint, transport, known)
    return known


async def _compatible(endpoint: Endpoint, transport: Transport, known: Survey) -> Survey | None:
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
        if _part(props, "chat_template_caps").get("supports_tools") is False:
            quirks = replace(quirks, native_tools=False)
    elif any(model.get("owned_by") == "library" for model in models):
        warning = (
            f"{endpoint.host} looks like Ollama, which drops the start of a long prompt on this "
            f"route; name the model ollama:{endpoint.model} to prevent that."
        )
    if parameters := count(entry, "meta", "n_params"):
        traits = replace(traits, small=parameters < SMALL_BELOW)
    return Survey(replace(traits, context=context or traits.context), quirks, warning)


async def _ollama(endpoint: Endpoint, transport: Transport, known: Survey) -> Survey | None:
    version = await transport.probe("/api/version")
    if version is None:
        return None
    if "version" not in version:  # a gateway in front of it
        warning = (
            f"{endpoint.host} does not offer Ollama's own API, so the start of a prompt that is "
            "too long may be dropped without an error."
        )
        return Survey(known.traits, replace(known.quirks, wire="chat"), warning)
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
    return Survey(traits, quirks)


def _part(document: dict[str, Any], key: str) -> dict[str, Any]:
    part = document.get(key)
    return part if isinstance(part, dict) else {}
