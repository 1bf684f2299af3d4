"""A web page as text for a model: its words, headings, lists, tables and links."""

import contextlib
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

_HIDDEN = {"script", "style", "template", "svg", "noscript"}
_BLOCKS = re.compile(
    "p|div|br|hr|tr|ul|ol|dl|dt|dd|pre|title|table|section|article|header|footer|main|nav|aside"
    "|blockquote|figure|form|li|h[1-6]"
)
_MARKS = {"li": "- ", "td": " | ", "th": " | "} | {f"h{n}": "#" * n + " " for n in range(1, 7)}


def html_to_text(html: str, url: str) -> str:
    parser = _Text(url)
    # A last tag flushes the text. close() would too, but takes quadratic time on unclosed tags.
    parser.feed(html + "<p>")
    lines = (line.rstrip() for line in "".join(parser.parts).split("\n"))
    return "\n".join(line for line in lines if line)


class _Text(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts = ["\n"]
        self._url = url
        self._hidden = 0
        self._preformatted = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden += tag in _HIDDEN
        if self._hidden:
            return
        self._preformatted |= tag == "pre"
        if _BLOCKS.fullmatch(tag):
            self.parts.append("\n")
        if tag in _MARKS:
            self._add(_MARKS[tag])
        href = dict(attrs).get("href")
        if tag == "a" and href and not href.startswith("#"):
            with contextlib.suppress(ValueError):
                self._link = urljoin(self._url, href)

    def handle_endtag(self, tag: str) -> None:
        if tag in _HIDDEN:
            self._hidden = max(0, self._hidden - 1)
        elif tag == "a":
            if self._link.startswith("http"):
                self._add(f" ({self._link})")
            self._link = ""
        elif _BLOCKS.fullmatch(tag):
            self._preformatted &= tag != "pre"
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        if self._preformatted:
            self.parts.append(data)
        else:
            self._add(re.sub(r"\s+", " ", data))

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        # Browsers read `<![...` as a comment; some versions of this parser raise instead.
        return self.parse_bogus_comment(i)

    def _add(self, text: str) -> None:
        if self.parts[-1].endswith((" ", "\n")):
            text = text.lstrip()
        if text:
            self.parts.append(text)
