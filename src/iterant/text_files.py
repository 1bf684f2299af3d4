"""Read a user's text file, however their editor saved it."""

import codecs
from pathlib import Path

from iterant.errors import UsageError

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def read_text_file(path: Path, *, limit: int) -> str:
    """The file's text, with no byte-order mark and with `\\n` line ends. `limit` is in bytes."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}; check the path.") from None
    except (OSError, ValueError) as error:
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file.") from None
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {path} ({reason}); check its path and access.") from None
    if len(raw) > limit:
        raise UsageError(f"{path} is over the limit of {limit:,} bytes; use a smaller file.")
    return decode_text(raw, name=str(path))


def decode_text(raw: bytes, *, name: str) -> str:
    """As `read_text_file`, for bytes from elsewhere. `name` is what an error calls them."""
    for encoding in likely_encodings(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            # DOS tools end a file with Ctrl-Z.
            text = text.lstrip("\ufeff").removesuffix("\x1a")
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise UsageError(f"{name} is not text in a known encoding; save it as UTF-8.")


def likely_encodings(raw: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return (encoding,)
    if b"\0" not in raw:
        return ("utf-8", "cp1252")
    # Without a mark, the zero bytes of ASCII characters show the width and the byte order.
    even, odd = raw[0::2].count(0), raw[1::2].count(0)
    if max(even, odd) * 8 < len(raw):
        return ()
    return ("utf-32-le", "utf-32-be", "utf-16-le" if odd > even else "utf-16-be")
