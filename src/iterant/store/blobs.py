"""Long texts are stored once for each run, however many entries hold them."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

SHORTEST_BLOB = 200
# A string that starts with the mark is a reference. Any real string that does becomes a blob.
MARK = "\x01"
_REFERENCE = re.compile(r'"\\u0001([0-9a-f]+)"')


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return value


def digest_of(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def take_out(value: Any, blobs: dict[str, str]) -> Any:
    """Replace the long strings in a JSON value by references, and add them to `blobs`."""

    def refer(text: str) -> str:
        if len(text) < SHORTEST_BLOB and not text.startswith(MARK):
            return text
        digest = digest_of(text.encode(errors="surrogatepass"))
        blobs[digest] = text
        return MARK + digest

    return map_strings(value, refer)


def named_in(stored: str) -> list[str]:
    """The digests that a value refers to, read from its JSON. Text that only looks like a
    reference may add some that name nothing."""
    return _REFERENCE.findall(stored)


def put_back(value: Any, blobs: Mapping[str, str]) -> Any:
    return map_strings(value, lambda text: blobs[text[1:]] if text.startswith(MARK) else text)
