"""The web links in a text of Markdown, HTML or plain prose, and which page each is."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import regex
from markdown_it import MarkdownIt

Link = tuple[str, ...]  # the ways to read it: the likeliest, then with more of the marks after it

_START = r"(?:https?://|(?<![\w./@-])www\.(?=\w))"
# Of the punctuation outside ASCII, only hyphens and the en dash are usual in an address.
_ADDRESS = regex.compile(
    rf"""(?i){_START}(?:(?![,;]{_START})[[^\s<>"`|\\\[\]\P{{ASCII}}][\w‐–]])+""", regex.V1
)
_TRAILING = ".,;:!?*_~'"
_MOST_TRAILING = 3
_DEFAULT_PORTS = {"http": 80, "https": 443}


def links_in(text: str) -> list[Link]:
    """An image is not one, nor is an address in code unless it stands alone there."""
    # Without these rules an indented or numbered list of sources, and a_b_c, stay as written.
    parser = MarkdownIt("commonmark").disable(["code", "reference", "emphasis"])
    for tag in ("code", "script", "style"):  # prose may only speak of one, which hides nothing
        if f"</{tag}" not in text.lower():
            text = re.sub(rf"(?i)<(?={tag}\b)", "&lt;", text)
    reader = _Reader()
    reader.feed(parser.render(text))
    reader.close()
    return reader.links


def page_of(url: str) -> str:
    """The same for two spellings of one address, and for any place within its page."""
    try:
        parts = urlsplit(url)
        port = "" if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else parts.port
        host = unquote(parts.hostname or "").encode("idna").decode()
    except ValueError:
        return url
    return f"{parts.scheme}://{host}:{port}{unquote(parts.path) or '/'}?{unquote(parts.query)}"


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[Link] = []
        self._open: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._open.add(tag)
        target = (dict(attrs).get("href") or "").strip()
        if tag == "a" and re.match(rf"(?i){_START}", target):
            self.links.append(_with_scheme((target,)))

    def handle_endtag(self, tag: str) -> None:
        self._open.discard(tag)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem in ("script", "style"):
            return
        if "code" in self._open:
            # reStructuredText's `Title <address>`_ looks like code.
            lines = (line.rpartition("<")[2].strip(" >") for line in data.splitlines())
            found = list(filter(_ADDRESS.fullmatch, lines))
        else:
            found = _ADDRESS.findall(data)
        if "a" in self._open:  # a link is often labelled with its site's name
            found = [each for each in found if "://" in each]
        links = map(_readings, found)
        self.links += [_with_scheme(link) for link in links if not link[0].endswith("://")]


def _readings(written: str) -> Link:
    """Prose puts its own brackets around an address, and its own marks after it."""
    depth = 0
    for at, character in enumerate(written):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            written = written[:at]
            break
    bare = len(written.rstrip(_TRAILING))
    return tuple(written[:end] for end in range(bare, min(len(written), bare + _MOST_TRAILING) + 1))


def _with_scheme(link: Link) -> Link:
    if link[0][:4].lower() != "www.":
        return link
    return tuple(f"{scheme}://{each}" for scheme in ("https", "http") for each in link)
