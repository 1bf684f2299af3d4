"""Recognising keys, so that they can be kept out of commands, prompts, logs and the store."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import PurePath

MASK = "[redacted]"
SHORTEST = 8  # masking a placeholder such as "x" or "ollama" would only garble text

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:KEYS?|PASS|PW|PAT|AUTH|AUTHORIZATION|BEARER|CREDS|COOKIE|DSN|JWT|WEBHOOK)(?:_|$)"
    r"|(?:TOKEN|SECRETS?|(?:API|ACCESS|PRIVATE|SECRET)KEY)(?:_|$|\d)"
    r"|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|CONNECTION_STRING|._PWD$|(?:OTLP|CUSTOM)_\w*HEADERS$"
)
# Git refuses to start when one of its numbered settings is missing. A model's tokens are no keys.
_HARMLESS_NAME = re.compile(r"GIT_CONFIG_KEY_\d+|\w*TOKEN_(?:BUDGET|LIMIT|COUNT)")
# These say where or how a key is used. A command goes without them, but their values are no secret.
_ABOUT_A_KEY = re.compile(r"_(?:FILE|PATH|DIR|SOCK|TYPE|MODE|METHOD|NAME|USER|HOST|DOMAIN)$")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@|[?&]password=([^&\s]+)")
_KEY_SHAPE = re.compile(
    r"(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|AIza|AKIA)[\w-]{16,}$"
    r"|(?:gsk_|xai-|ABSK|bedrock-api-key-|ya29\.)[\w+/=.-]{40,}$"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY"
)
_TEMPLATES = {"example", "sample", "template", "dist", "defaults"}


@lru_cache(maxsize=1024)  # every run asks about the whole environment
def is_secret_name(name: str) -> bool:
    """Whether a variable or setting of this name usually holds a key."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]", "_", name).upper()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.fullmatch(words)


def holds_secret(name: str, value: str) -> bool:
    """Whether a variable looks like a key, by its name or by its value."""
    return is_secret_name(name) or bool(_KEY_SHAPE.match(value) or _URL_PASSWORD.search(value))


def is_env_file(path: PurePath) -> bool:
    """Whether this is named like a `.env` file. Templates such as `.env.example` hold no keys."""
    name = path.name.lower()
    if name.startswith(".env."):
        return _TEMPLATES.isdisjoint(name.split("."))
    return name in (".env", ".envrc")


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values among these variables that look like real keys."""
    found: list[str] = []
    for name, padded in variables.items():
        value = padded.strip()
        found += map("".join, _URL_PASSWORD.findall(value))
        named = is_secret_name(name) and not _ABOUT_A_KEY.search(name.upper())
        if _KEY_SHAPE.match(value) or (named and not _is_path(value)):
            found.append(value)
    # A short plain word, such as the password "postgres", is all over ordinary output.
    return [v for v in found if len(v) >= (12 if v.isalpha() and v.islower() else SHORTEST)]


def known_secrets(*extra: str | None) -> tuple[str, ...]:
    """The keys in this process's environment, and the given ones."""
    given = [value.strip() for value in extra if value and len(value.strip()) >= SHORTEST]
    return tuple(dict.fromkeys([*secrets_in(os.environ), *given]))


def redact(text: str, secrets: Iterable[str]) -> str:
    # Longest first, or a key that contains another would be left half visible.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)
