"""Bytes as text, however an editor saved them. Every reader of a file comes through here."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from iterant.errors import UsageError

CRLF = re.compile(r"(?<!\r)\r+\n")  # a file that was converted twice has CR CR LF
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_DECLARATION = re.compile(rb"""(?:coding|charset)[:=][ \t]*["']?([-\w.]+)""")
_META = re.compile(rb"""(?is)\s*(?=<).*?<meta [^<>]*charset=["']?([-\w.]+)""")
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]


@dataclass(frozen=True)
class Decoded:
    """A file's text, with all that is needed to write the same bytes again."""

    raw: str = ""  # with its own line ends, and stray bytes as surrogates
    encoding: str = "utf-8"
    bom: str = ""

    @property
    def line_end(self) -> str:
        if "\n" not in self.raw and "\r" in self.raw:
            return "\r"
        return "\r\n" if 2 * self.raw.count("\r\n") > self.raw.count("\n") else "\n"


def read_text_file(path: Path, *, limit: int) -> str:
    """The file's text, with no byte-order mark and with `\\n` line ends. `limit` is in bytes."""
    return decode_text(read_file_bytes(path, limit=limit), name=str(path))


def read_file_bytes(path: Path, *, limit: int) -> bytes:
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
    return raw


def decode_text(raw: bytes, *, name: str) -> str:
    """As `read_text_file`, for bytes from elsewhere. `name` is what an error calls them."""
    text = as_text(raw)
    if text is None:
        raise UsageError(f"{name} is not text in a known encoding; save it as UTF-8.")
    # DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r", "\n")


def as_text(raw: bytes) -> str | None:
    """A file as a model is shown it: no byte-order mark, and `\\n` line ends. None if binary."""
    decoded = decode(raw)
    return None if decoded is None else normalized(decoded.raw, decoded.line_end)


def normalized(raw: str, line_end: str) -> str:
    if "\r" in raw:
        raw = raw.replace("\r", "\n") if line_end == "\r" else CRLF.sub("\n", raw)
    try:
        raw.encode()  # several times as fast as the search
    except UnicodeEncodeError:
        return _STRAY_BYTE.sub("\ufffd", raw)
    return raw


def decode(raw: bytes) -> Decoded | None:
    encoding = detect_encoding(raw)
    if encoding is None:
        return None
    text = raw.decode(encoding, "surrogateescape")
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    return Decoded(text.removeprefix(bom), encoding, bom)


def detect_encoding(sample: bytes) -> str | None:
    """The codec that reads `sample`, which should end on a whole character. None if binary.

    The codec keeps a byte-order mark as U+FEFF. "utf-8" may come with a few stray bytes.
    """
    declared = declared_encoding(sample)
    if b"\0" not in sample and _is_utf8(sample, declared):
        return "utf-8"
    from charset_normalizer import from_bytes

    # Left to choose among all code pages, or to reject untidy text, the library misreads short
    # files. Without a mark, only a NUL speaks for UTF-16 or UTF-32.
    wide = b"\0" in sample
    allowed = _WIDE if wide else ["utf_16", declared or "cp1252", "cp1252"]
    for match in from_bytes(sample, cp_isolation=allowed, threshold=10):
        if "\0" not in str(match) and (match.bom or not wide or _has_latin(str(match))):
            order = "_le" if sample.startswith(codecs.BOM_LE) else "_be"
            return codecs.lookup(match.encoding + (order if match.bom else "")).name
    return None if wide else "latin-1"


def declared_encoding(sample: bytes) -> str | None:
    """What the first two lines say, as in Python and XML, or else an HTML page's `meta` tag."""
    found = _DECLARATION.search(b"\n".join(sample[:500].split(b"\n")[:2]))
    found = found or _META.match(sample[:2048])
    try:
        return codecs.lookup(found[1].decode()).name if found else None
    except LookupError:
        return None


def _is_utf8(sample: bytes, declared: str | None) -> bool:
    """The library knows only flawless UTF-8: one stray byte would garble every other accent."""
    if sample.isascii() or sample.startswith(codecs.BOM_UTF8) or declared == "utf-8":
        return True
    valid = sample.decode(errors="ignore")
    stray = len(sample) - len(valid.encode())
    if not stray or declared:
        return not stray
    return stray <= len(valid) - len(valid.encode("ascii", "ignore"))


def _has_latin(text: str) -> bool:
    """Nearly any bytes decode as UTF-16; a binary file or the wrong byte order gives no Latin."""
    start = text[:4096]
    latin = len(re.findall(r"[\t-\r -~\xa0-\xff]", start))
    return latin > len(start) / (4 if re.search("[\r\n]", start) else 2)
