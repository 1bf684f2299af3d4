"""Keeping text that spells a control token, such as <|im_end|>, from acting as one.

llama.cpp fills in the chat template and then reads control tokens anywhere in the result, so a
file that holds one could end its turn and open a system turn. An invisible mark breaks it up.
"""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

_CANDIDATE = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z_]{1,30}\]")
_MARK = "\u2060"


async def defuse(client: "httpx2.AsyncClient", value: Any) -> Any:
    """A copy of a JSON value in which no string spells one of this model's control tokens."""
    candidates: set[str] = set()
    _map_strings(value, lambda text: candidates.update(_CANDIDATE.findall(text)))
    if not candidates:
        return value
    # A control token is one piece only when the tokenizer is told to look for them.
    controls = await _pieces(client, candidates, True) - await _pieces(client, candidates, False)

    def broken(match: re.Match[str]) -> str:
        token = match[0]
        return token[0] + _MARK + token[1:] if token in controls else token

    return _map_strings(value, lambda text: _CANDIDATE.sub(broken, text))


def restore(value: Any) -> Any:
    """Take the mark out of what a model copied."""
    return _map_strings(value, lambda text: re.sub(rf"(?<=[<\[]){_MARK}", "", text))


async def _pieces(client: "httpx2.AsyncClient", texts: Iterable[str], special: bool) -> set[str]:
    content = "\n".join(texts).encode(errors="replace").decode()
    body = {"content": content, "with_pieces": True, "parse_special": special}
    tokens = (await client.post("/tokenize", json=body)).raise_for_status().json()["tokens"]
    return {token["piece"] for token in tokens if isinstance(token["piece"], str)}


def _map_strings(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): _map_strings(item, change) for key, item in value.items()}
    return value
