"""Finding the secrets in a config, and hiding them where it is shown."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from iterant.config.settings import Server
from iterant.keys import MASK, SHORTEST, is_secret_name, redact, secrets_in

_URL = re.compile(r"://[^\s'\"]+")
_NAME = re.compile(r"""(?<![\w-])(?:(?P<name>[\w-]+)(?:=|"\s*:\s*)|(?P<flag>--[\w-]+) +)""")
_VALUE = re.compile(r"""'[^']*'|"[^"]*"|[^\s'"]+""")
_HEADER_VALUE = re.compile(
    r"(?i)(\b(?:authorization|cookie|[\w]*key|token): *|\bbearer +)[^'\"\n]+"
)
_TOKEN = re.compile(r"(?<![\w-])(?:sk-[\w-]{8,}|(?=[\w-]*[A-Za-z0-9]{20})(?=[\w-]*\d)[\w-]+)")
# As in `--token=X`, `?key=X`, `Authorization: Bearer X` and `{"apiKey": "X"}`.
_NAMED_VALUE = re.compile(
    r"""(?<![\w-])([\w-]++)"?[=:] *"?(?!//)(?:Bearer +|Basic +)?([^\s"'&]+)"""
)
_HEADER_FLAGS = ("-H", "--header", "--headers", "-u")


def mask(value: Any, known: Collection[str], key: str = "") -> Any:
    """A copy of plain data, with secrets found by their key, their shape or their `known` text."""
    if isinstance(value, dict):
        if key in ("env", "headers"):
            return dict.fromkeys(value, MASK)
        return {name: mask(item, known, name) for name, item in value.items()}
    if isinstance(value, list):
        return [
            MASK if key == "args" and _takes_secret(before) else mask(item, known, key)
            for before, item in zip(["", *value], value, strict=False)
        ]
    if isinstance(value, str):
        if key not in ("args", "url", "base_url"):
            known = [secret for secret in known if len(secret) >= SHORTEST]
        return MASK if key in ("api_key", "key") else mask_text(value, known)
    return value


def mask_text(text: str, known: Collection[str] = ()) -> str:
    text = _URL.sub(lambda match: _mask_url(match[0]), redact(text, known))
    shown, done = [], 0
    for match in _NAME.finditer(text):
        is_secret = match.start() >= done and is_secret_name(match["name"] or match["flag"])
        if is_secret and (value := _VALUE.match(text, match.end())):
            shown += [text[done : value.start()], MASK]
            done = value.end()
    text = "".join([*shown, text[done:]])
    return _TOKEN.sub(MASK, _HEADER_VALUE.sub(rf"\1{MASK}", text))


def keys_of(server: Server) -> list[str]:
    """The keys in a server's variables, headers, arguments and URL."""
    named = [*server.env.items(), *(p for p in pairwise(server.args) if _takes_secret(p[0]))]
    named += [(name, value.rpartition(" ")[2]) for name, value in server.headers.items()]
    for text in (*server.args, server.url or "", *server.env.values()):
        named += [("", text), *_NAMED_VALUE.findall(text)]
    found = [key for name, value in named for key in secrets_in({name: value})]
    # Hosted servers put a key in the path too.
    found += _TOKEN.findall("".join((server.url or "").split("/", 3)[3:]).partition("?")[0])
    return [key for key in dict.fromkeys(found) if "${" not in key]


def _takes_secret(argument: str) -> bool:
    is_flag = argument.startswith("-") and "=" not in argument
    return argument in _HEADER_FLAGS or (is_flag and is_secret_name(argument))


def _mask_url(url: str) -> str:
    """Hosted servers put keys in the user part, the query and the path alike."""
    url = re.sub(r"^://[^?]*@", f"://{MASK}@", url)
    url = re.sub(r"([?&#][^=&?#]*=)[^&#]*", rf"\1{MASK}", url)
    return re.sub(r"(?<=/)[0-9a-fA-F-]{32,}(?=[/?]|$)", MASK, url)
