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
_OTHER_SPELLINGS = {"google": "gemini", "claude": "anthropic", "hf": "local"}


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
    for provider, row in PROVIDERS.items():
        variable, _ = _first_set(row.key_variables)
        if variable and row.default:
            name = f"{provider}:{row.default}"
            return name, f"Using {name}, because {variable} is set; choose another with --model."
    return "local", "Using the embedded model, because no provider's key is set; see --model."


def _split(name: str, base_url: str | None) -> tuple[str, str]:
    name = name.strip()
    if not name:
        raise UsageError("The model's name is empty; give one as PROVIDER:NAME, or local.")
    prefix, mark, rest = name.partition(":")
    # A server's own names have slashes too, and there the whole is the name.
    if prefix.lower() not in _KNOWN and not base_url:
        prefix, mark, rest = re.split(r"([:/]|$)", name, maxsplit=1)
    if prefix.lower() in _KNOWN:
        if not rest.strip() and prefix.lower() != "local":
            raise UsageError(f"{name!r} names no model; write {prefix.lower()}:NAME.")
        return prefix.lower(), rest.strip()
    misspelt = mark and "llama" not in prefix and difflib.get_close_matches(prefix, _KNOWN, 1, 0.8)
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
    if near:
        return UsageError(f"{cause}; did you mean {f'{near}:{rest}' if rest else near}?")
    return UsageError(
        f"{cause}; write PROVIDER:NAME with one of {', '.join(_KNOWN)}, "
        "or give --base-url for a compatible server."
    )


def _endpoint(provider: str, model: str, base_url: str | None, api_key: str | None) -> Endpoint:
    row = PROVIDERS[provider]
    url = _given_url(provider, base_url) or row.url
    if url is None:
        raise UsageError(
            f"{provider}:{model} has no address; set {row.url_variables[0]} or give --base-url."
        )
    variable, key = (None, api_key.strip()) if api_key else _first_set(row.key_variables)
    if not key and row.needs_key and url == row.url:
        raise UsageError(f"{provider}:{model} needs a key; set {row.usual_key_variable}.")
    if key and not re.fullmatch(r"[ -~]+", key):
        raise UsageError(
            f"The key in {variable or 'api_key'} has a line break or a character that no key has; "
            "copy it again."
        )
    return Endpoint(provider, model, url, key, variable)


def _given_url(provider: str, base_url: str | None) -> str | None:
    source, url = (
        ("--base-url", base_url.strip())
        if base_url
        else _first_set(PROVIDERS[provider].url_variables)
    )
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
    if source == "GOOGLE_GEMINI_BASE_URL" and not path.endswith("/openai"):  # the API's root
        path += "/v1beta/openai"
    return parts._replace(path=path, fragment="").geturl()


def _first_set(variables: tuple[str, ...]) -> tuple[str, str] | tuple[None, None]:
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            return variable, value
    return None, None
