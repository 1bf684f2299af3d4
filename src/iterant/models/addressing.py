"""Where a provider's requests go and what signs them. A test holds this to the providers' SDKs."""

import os
import re
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from iterant.errors import UsageError
from iterant.models.providers import Endpoint

ANTHROPIC_VERSION = "2026-10-21"
_OPENAI_VARIABLES = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


def address(endpoint: Endpoint) -> tuple[str, str]:
    """What stands before and after a route's path."""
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
            route = f"deployments/{quote(endpoint.model, safe='')}" if dated else "v1"
            path = f"{path.removesuffix('/openai')}/openai/{route}"
    return parts._replace(path=path, query="").geturl(), f"?{urlencode(query)}" if query else ""


def headers(endpoint: Endpoint) -> dict[str, str]:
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
        if (
            "/deployments/" in address(endpoint)[0]
        ):  # the older route takes a key in that header alone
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
