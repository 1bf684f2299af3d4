"""Faults that no single value shows: keys that contradict or need each other."""

import difflib
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from iterant.config.masking import mask_text
from iterant.config.reader import Location, Reader
from iterant.config.settings import Server, Settings
from iterant.errors import UsageError
from iterant.models.providers import PROVIDERS
from iterant.models.registry import base_url_in_use
from iterant.tools.sources import TOOL_REFERENCE

_PROVIDERS = ("local", *PROVIDERS)
_OTHER_PROVIDER_NAMES = {"google": "gemini", "azure-openai": "azure", "claude": "anthropic"}

# Where AgentUp keeps what iterant has at the top level.
AGENTUP_KEYS: dict[str, tuple[str, str]] = {
    "model": ("ai_provider", "model"),
    "base_url": ("ai_provider", "base_url"),
    "api_key": ("ai_provider", "api_key"),
    "temperature": ("ai_provider", "temperature"),
    "max_output_tokens": ("ai_provider", "max_tokens"),
    "system": ("ai", "system_prompt"),
}


def provider_name(written: str) -> str:
    name = written.lower().replace("_", "-")
    return _OTHER_PROVIDER_NAMES.get(name, name)


def check(settings: Settings, reader: Reader) -> None:
    _check_model(settings, reader)
    _check_model_names(settings, reader)
    _check_url(settings.server.url, ("server", "url"), reader)
    for index, reference in enumerate(settings.tools):
        if _is_set(reader, "tools", index) and not TOOL_REFERENCE.fullmatch(reference):
            raise reader.places["tools", index].problem(
                "must be file.py:function, module:function, an entry point's name or fetch_url."
            )
    names = set()
    for index, server in enumerate(settings.mcp.servers):
        at = ("mcp", "servers", index)
        if server.enabled:
            if server.name in names:
                raise reader.places[(*at, "name")].problem("is another server's too; change one.")
            names.add(server.name)
            _check_server(server, at, reader)


def check_workspace_is_inside(settings: Settings, reader: Reader, folder: Path) -> None:
    """The sandbox lets commands write to the workspace, so `dir: /` would undo it."""
    if settings.dir and not beside(folder, settings.dir).is_relative_to(folder.resolve()):
        raise reader.places["dir",].problem(
            "is outside this file's folder, which would widen the sandbox; "
            "pass --dir, or name the file with --config."
        )


def beside(folder: Path, path: str) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(path)))


def _is_set(reader: Reader, *location: str | int) -> bool:
    return all(place.location != location for place, _ in reader.unset)


def _check_model(settings: Settings, reader: Reader) -> None:
    for ours, (section, theirs) in AGENTUP_KEYS.items():
        if None not in (getattr(settings, ours), getattr(getattr(settings, section), theirs)):
            raise reader.places[ours,].problem(f"is also set as {section}.{theirs}; keep one.")
    _check_url(settings.base_url, ("base_url",), reader)
    _check_url(settings.ai_provider.base_url, ("ai_provider", "base_url"), reader)
    written = settings.ai_provider.provider
    if written is None or not _is_set(reader, "ai_provider", "provider"):
        return
    place, provider = reader.places["ai_provider", "provider"], provider_name(written)
    if provider not in _PROVIDERS:
        close = difflib.get_close_matches(provider[:80], _PROVIDERS, n=1, cutoff=0.7)
        remedy = f"did you mean {close[0]}?" if close else "for others, use openai and a base_url."
        raise place.problem(f"must be one of {', '.join(_PROVIDERS)}; {remedy}")
    if settings.model:
        raise place.problem("is set beside a top-level model; keep one.")
    if provider != "local" and not settings.ai_provider.model:
        raise place.problem("has no model beside it; add one.")


def _check_model_names(settings: Settings, reader: Reader) -> None:
    # Only whether there is a server matters to a name; its address may wait on a variable.
    server = "http://localhost" if settings.base_url or settings.ai_provider.base_url else None
    for key in ("model", "judge", "fallback", "escalate"):
        if (name := getattr(settings, key)) and _is_set(reader, key):
            try:
                base_url_in_use(name, server)
            except UsageError as error:
                reason = mask_text(str(error), reader.secrets)
                raise reader.places[key,].problem(f"cannot be used. {reason}") from None


def _check_server(server: Server, at: Location, reader: Reader) -> None:
    if server.transport is None and bool(server.command) == bool(server.url):
        raise reader.places[at].problem("needs either a command or a url; give exactly one.")
    needed = "command" if server.transport == "stdio" else "url"
    if server.transport and not getattr(server, needed):
        raise reader.places[at].problem(f"has no {needed}, which {server.transport} needs; add it.")
    _check_url(server.url, (*at, "url"), reader)
    for name, value in server.headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or re.search("[^ -~]", value):
            raise reader.places[(*at, "headers", name)].problem(
                "is not a valid header; use one line of ASCII, and no space in its name."
            )


def _check_url(url: str | None, at: Location, reader: Reader) -> None:
    if url is None or not _is_set(reader, *at):
        return
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise reader.places[at].problem("must be a URL that starts with http:// or https://.")
