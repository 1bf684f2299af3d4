"""From a model's name to a model."""

import difflib
import os
import re
from urllib.parse import urlsplit

from iterant.errors import UsageError
from iterant.models.base import Model
from iterant.models.providers import PROVIDERS, Endpoint
from iterant.models.retry import RetryingModel

_KNOWN = ("local", *PROVIDERS)
_OTHER_SPELLINGS = {"google": "gemini", "claude": "anthropic", "hf": "local", "grok": "xai"}
# Beside a base URL, names such as mistral:7b and deepseek-r1:8b have always been the server's own.
# So there these providers count only when spelt exactly, and not before one of Ollama's tags.
_ADDED = ("groq", "deepseek", "mistral", "xai", "bedrock", "vertex")
_TAG = re.compile(r"$|v?\d|(latest|instruct|text)\b")


def open_model(
    name: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    fallback: Model | None = None,
) -> Model:
    """The named model behind the retry layer. Nothing is loaded or contacted yet."""
    provider, model = _split(name, base_url)
    if provider == "local":
        if base_url:
            raise UsageError(
                "The embedded model takes no base URL; for a server, name its model as openai:NAME."
            )
        from iterant.models.local import LocalModel

        return RetryingModel(LocalModel(model or None), fallback)
    from iterant.models.remote import RemoteModel

    return RetryingModel(RemoteModel(_endpoint(provider, model, base_url, api_key)), fallback)


def base_url_in_use(name: str, base_url: str | None) -> str | None:
    """The URL that the caller or the provider's variable gives; None for the provider's own."""
    provider, _ = _split(name, base_url)
    return None if provider == "local" else _given_url(provider, base_url)


def default_model() -> tuple[str, str]:
    """The model to use when none is named, and a sentence that says why."""
    another = "start iterant with --model for another"
    for provider, row in PROVIDERS.items():
        variable, _ = _first_set(row.key_variables)
        if variable and row.default:
            name = f"{provider}:{row.default}"
            return name, f"Using {name}, because {variable} is set; {another}."
    for provider in _ADDED:
        if variable := _first_set(PROVIDERS[provider].key_variables)[0]:
            hint = f"to use {variable}, start iterant with --model {provider}:NAME"
            return "local", f"Using the embedded model, because no model is named; {hint}."
    return "local", f"Using the embedded model, because no provider's key is set; {another}."


def require_azure_deployment() -> None:
    """For where the embedded model would be the default. Only its owner knows a deployment."""
    row = PROVIDERS["azure"]
    if (variable := _first_set(row.key_variables)[0]) and _first_set(row.url_variables)[0]:
        raise UsageError(
            f"{variable} is set, but no deployment is named; give --model azure:DEPLOYMENT, "
            "or --model local for the embedded model."
        )


def stated_provider(name: str, *, on_server: bool) -> str | None:
    """The provider before a name's colon, or `local`. `on_server`: there is a base URL."""
    prefix, _, rest = name.strip().lower().partition(":")
    servers_own = on_server and prefix in _ADDED and _TAG.match(rest)
    return prefix if prefix in _KNOWN and not servers_own else None


def _split(name: str, base_url: str | None) -> tuple[str, str]:
    name = name.strip()
    if not name:
        raise UsageError("The model's name is empty; give one as PROVIDER:NAME, or local.")
    prefix, mark, rest = name.partition(":")
    # A server's own names have slashes too, and there the whole is the name.
    if prefix.lower() not in _KNOWN and not base_url:
        prefix, mark, rest = re.split(r"([:/]|$)", name, maxsplit=1)
    if stated_provider(f"{prefix}:{rest}", on_server=bool(base_url)):
        if not rest.strip() and prefix.lower() != "local":
            raise UsageError(f"{name!r} names no model; write {prefix.lower()}:NAME.")
        return prefix.lower(), rest.strip()
    checked = [known for known in _KNOWN if known not in _ADDED]
    misspelt = mark and "llama" not in prefix and difflib.get_close_matches(prefix, checked, 1, 0.8)
    if base_url and not misspelt:
        return "openai", name
    for provider, row in PROVIDERS.items():
        if row.own_names and re.match(row.own_names, name):
            return provider, name
    raise _unknown(name, prefix if mark else None, rest)


def _unknown(name: str, prefix: str | None, rest: str) -> UsageError:
    word = (prefix or name).lower()
    near = _OTHER_SPELLINGS.get(word) or next(iter(difflib.get_close_matches(word, _KNOWN)), None)
    cause = f"There is no provider {prefix!r}" if prefix else f"{name!r} names no provider"
    if near == "ollama" and word.startswith("llama"):  # one of its models, not a misspelling
        rest = name
    elif near in _ADDED and _TAG.match(rest):  # a model too, such as mistral-large or mixtral:8x7b
        near = None
    if near:
        return UsageError(f"{cause}; did you mean {f'{near}:{rest}' if rest else near}?")
    return UsageError(
        f"{cause}; write PROVIDER:NAME with one of {', '.join(_KNOWN)}, "
        "or give --base-url for a compatible server."
    )


def _endpoint(provider: str, model: str, base_url: str | None, api_key: str | None) -> Endpoint:
    row = PROVIDERS[provider]
    given = _given_url(provider, base_url)
    url = given or (row.cloud_url() if row.cloud_url else row.url)
    if url is None:
        raise UsageError(
            f"{provider}:{model} has no address; set {row.url_variables[0]} or give --base-url."
        )
    variable, key = (None, api_key.strip()) if api_key else _first_set(row.key_variables)
    if not key and row.needs_key and given in (None, row.url):
        raise UsageError(f"{provider}:{model} needs a key; set {row.usual_key_variable}.")
    if key and not re.fullmatch(r"[ -~]+", key):
        raise UsageError(
            f"The key in {variable or 'api_key'} has a line break or a character that no key has; "
            "copy it again."
        )
    return Endpoint(provider, model, url, key, variable)


def _given_url(provider: str, base_url: str | None) -> str | None:
    row = PROVIDERS[provider]
    source, url = ("--base-url", base_url.strip()) if base_url else _first_set(row.url_variables)
    if url is None:
        return None
    if provider == "ollama" and "://" not in url:  # OLLAMA_HOST is a host, with or without a port
        host, slash, path = url.partition("/")
        host = re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", host)
        port = "" if re.search(r":\d+$", host) else ":11434"
        url = f"http://{host}{port}{slash}{path}"
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\x00-\x20\x7f]", url):
        raise UsageError(f"{source} is not a web address; write it like http://localhost:8080/v1.")
    if parts.password:  # a run stores its URL
        raise UsageError(f"{source} holds a password; give the secret as the API key instead.")
    path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
    if row.under_root and source == row.under_root[0] and not re.search("/openai(/v1)?$", path):
        path += row.under_root[1]
    return parts._replace(path=path, fragment="").geturl()


def _first_set(variables: tuple[str, ...]) -> tuple[str, str] | tuple[None, None]:
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            return variable, value
    return None, None
