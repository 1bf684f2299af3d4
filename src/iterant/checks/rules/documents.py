"""Rules on format for HTML, XML and CSV, read with the standard library's parsers."""

import csv
import io
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import takewhile
from xml.parsers import expat

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, amount, listed, quote, unsure
from iterant.checks.rules.formats import invalid
from iterant.checks.rules.marks import pattern
from iterant.checks.rules.segments import is_item

# From the HTML standard: the elements that have no end tag, and those that may leave it out.
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_OPTIONAL_END = re.compile(
    "html|head|body|p|li|dt|dd|rt|rp|optgroup|option|caption|colgroup|thead|tbody|tfoot|tr|td|th"
)
_MAX_DEPTH = 512  # as in browsers
_MAX_ENTITY = 1_000  # characters


class _Tags(HTMLParser):
    """Raises ValueError at the first tag that does not pair up."""

    # What looks like a tag inside these is text.
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea")  # type: ignore[misc]

    def __init__(self) -> None:
        super().__init__()
        self.open: list[tuple[str, int]] = []
        self.elements = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        names = [name for name, _ in attrs]
        if len(set(names)) < len(names) or re.search("[<\"']", tag + "".join(names)):
            raise ValueError(f"<{tag}> at line {self._line} has a broken or repeated attribute")
        self.elements += 1
        if _OPTIONAL_END.fullmatch(tag) and any(name == tag for name, _ in self._unended()):
            self.close_up_to(tag)
        if len(self.open) > _MAX_DEPTH:
            raise ValueError(f"nested more than {_MAX_DEPTH} levels deep")
        if not _VOID.fullmatch(tag):
            self.open.append((tag, self._line))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        # Outside SVG and MathML the slash means nothing, and `<div/>` stays open.
        foreign = (name in ("svg", "math") for name, _ in reversed(self.open))
        if not _VOID.fullmatch(tag) and any(foreign):
            self.open.pop()

    def handle_endtag(self, tag: str) -> None:
        if all(name != tag for name, _ in reversed(self.open)):
            if tag in ("html", "head", "body", "tbody", "colgroup"):  # their start is optional too
                return
            raise ValueError(f"</{tag}> at line {self._line} closes nothing")
        self.close_up_to(tag)

    def close_up_to(self, tag: str | None) -> None:
        while self.open:
            name, line = self.open.pop()
            if name == tag:
                return
            if not _OPTIONAL_END.fullmatch(name):
                raise ValueError(f"<{name}> at line {line} is not closed")

    def _unended(self) -> Iterator[tuple[str, int]]:
        """The innermost elements, as far as the next `<li>` or `<tr>` can end them."""
        return takewhile(lambda each: _OPTIONAL_END.fullmatch(each[0]), reversed(self.open))

    @property
    def _line(self) -> int:
        return self.getpos()[0]


def check_html(_spec: Spec, text: str) -> Evaluation:
    text, tags = text.lstrip("\ufeff").rstrip(), _Tags()
    try:
        tags.feed(text)
        if "<" in tags.rawdata and not tags.cdata_elem:
            raise ValueError(f"{quote(tags.rawdata, 30)} is cut off")
        tags.close_up_to(None)
    except (ValueError, AssertionError) as error:  # the parser asserts on a broken `<![`
        return invalid("HTML", str(error))
    if not tags.elements:
        return invalid("HTML", "it has no element")
    if not (text.lstrip().startswith("<") and text.endswith(">")):
        if re.search(r"(?i)<(?:!doctype|html|body)\b", text):
            return invalid("HTML", "there is text outside the document")
        fix = "Reply with HTML only, with all its text inside elements."
        return unsure("it may be HTML, or words about HTML", 0.9, fix)
    return Evaluation(True, f"valid HTML, with {amount(tags.elements, 'element', 'elements')}")


def check_xml(_spec: Spec, text: str) -> Evaluation:
    names: list[str] = []
    # It reads no external entity unless it is given a handler. With a separator it refuses a
    # prefix that is not declared, as browsers and ElementTree do.
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = lambda name, _: names.append(name)
    parser.EntityDeclHandler = _refuse_expansion
    try:
        parser.Parse(text.strip(), True)
    except (expat.ExpatError, ValueError) as error:
        return invalid("XML", str(error))
    return Evaluation(True, f"valid XML, with {amount(len(names), 'element', 'elements')}")


def _refuse_expansion(name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
    """Short entities that hold no others keep a document's size in proportion to its text."""
    if value and (len(value) > _MAX_ENTITY or re.search(r"&(?!#|(?:amp|lt|gt|quot|apos);)", value)):
        raise ValueError(
            f"the entity {quote(name)} holds another, or over {_MAX_ENTITY:,} characters"
        )


def check_csv(spec: Spec, text: str) -> Evaluation:
    reader = csv.reader(io.StringIO(text.lstrip("\ufeff").strip(), newline=""), strict=True)
    try:
        rows = [(reader.line_num, row) for row in reader if row]
    except csv.Error as error:
        return invalid("CSV", f"{error} at line {reader.line_num}")
    if not rows:
        return invalid("CSV", "it is empty")
    header = [name.strip() for name in rows[0][1]]
    for line, row in rows:
        if len(row) != len(header):
            has = amount(len(row), "field", "fields")
            return invalid("CSV", f"line {line} has {has}, and the first has {len(header)}")
    if missing := [key for key in spec.get("keys", []) if key not in header]:
        fix = f"Start with a header row that has {listed(spec['keys'])}."
        return Evaluation(False, f"valid CSV, but without {listed(missing)}", 0.5, fix)
    shape = f"{amount(len(rows), 'row', 'rows')} of {amount(len(header), 'field', 'fields')}"
    # To the letter of CSV, any line of prose is a row.
    like_prose = re.search(r"[^\W\d] \w+[.!?:]$", rows[0][1][-1])
    if not spec.get("keys") and (
        like_prose or _is_other_text(rows) or min(len(rows), len(header)) < 2
    ):
        if like_prose and min(len(rows), len(header)) < 2:
            return invalid("CSV", "it is plain text, with no table")
        fix = "Reply with CSV only: a header row, then the data, with commas between fields."
        return unsure(f"{shape}, which may be CSV or plain text", 0.5, fix)
    return Evaluation(True, f"valid CSV: {shape}")


def _is_other_text(rows: list[tuple[int, list[str]]]) -> bool:
    """Whether all lines are sentences, list items or rows of a Markdown table."""
    lines = [",".join(row) for _, row in rows]
    ends_sentence = pattern(r"(?r)\p{L}\p{Sentence_Terminal}").match
    return all(is_item(line) or line.startswith("|") or ends_sentence(line) for line in lines)
