"""The Markdown in a text, as CommonMark reads it, and the rule that names a heading."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, listed, quote, unsure
from iterant.checks.rules.marks import pattern
from iterant.checks.rules.segments import UNSPACED

if TYPE_CHECKING:
    from markdown_it.token import Token

HEADINGS, BOLD, CODE_BLOCKS, TABLES = "heading_open", "strong_open", "fence", "table_open"
# Plain text has paragraphs, indentation and numbered lists too.
ANY = (
    *(HEADINGS, BOLD, CODE_BLOCKS, TABLES, "em_open", "s_open", "code_inline", "link_open"),
    *("image", "blockquote_open", "bullet_list_open", "hr"),
)
# CommonMark wants a space beside `**注意：**`, which these scripts do not write. Set between
# invisible joiners, the stars are markup whatever stands next to them.
_TIGHT = rf"[{UNSPACED}\p{{Hangul}}]"
_TIGHT_STARS = rf"(?<={_TIGHT})\*++(?=\p{{P}})|(?<=[\p{{P}}--*])\*++(?={_TIGHT})"
_JOINER = "\N{WORD JOINER}"


def find(kinds: Collection[str], text: str) -> list[str]:
    """For each use of these kinds of markup, the text where it starts."""
    lines, found = re.split(r"\r\n?|\n", text), []
    for block in _blocks(text):
        if block.type in kinds and block.map:
            found.append(lines[block.map[0]].strip())
        inline = block.children or []
        for at, token in enumerate(inline):
            if token.type in kinds:
                words = next((each.content for each in inline[at : at + 4] if each.content), "")
                words = words.replace(_JOINER, "")
                found.append(token.markup + words if token.markup.strip("*_~`") == "" else words)
    return found


def prose(text: str) -> list[str]:
    """What is read in each paragraph, heading and cell: no markup, and no code."""
    return [_words(block, "text") for block in _blocks(text) if block.type == "inline"]


def without_code(text: str) -> str:
    """Without its fenced blocks, unless they are all that it has."""
    if "```" not in text and "~~~" not in text:
        return text
    lines = re.split(r"\r\n?|\n", text)
    for block in reversed(_blocks(text)):
        if block.type == CODE_BLOCKS and block.map:
            lines[slice(*block.map)] = [""]
    return "\n".join(lines) if any(map(str.strip, lines)) else text


def rendered(text: str) -> str:
    """The text as it is shown, without its markup."""
    shown = (
        _words(block, "text", "code_inline")
        if block.children
        else block.content.replace(_JOINER, "")
        for block in _blocks(text)
    )
    return "\n".join(filter(None, shown)).strip()


def check_heading(spec: Spec, text: str) -> Evaluation:
    wanted, level = spec["texts"], spec.get("level")
    headings = list(_headings(text))
    there = {_name(words) for depth, words in headings if level in (None, depth)}
    missing = [name for name in wanted if _name(name) not in there]
    if not missing:
        return Evaluation(True, f"has {describe_heading(spec)}")
    written = listed([f"{'#' * (level or 2)} {name}" for name in missing])
    fix = f"Add {written} as a heading, on a line of its own."
    alone = {_name(re.sub(r"</?h[1-6][^<>]*>", "", line)) for line in text.splitlines()}
    if level is None and all(_name(name) in alone for name in missing):
        evidence = f"{quote(missing[0])} has a line of its own, but is no Markdown heading"
        return unsure(evidence, 0.9, fix)
    names = [f"{'#' * depth} {words}"[:60] for depth, words in headings[:8]]
    has = f"the headings are {listed(names)}" if names else "there are no headings"
    closeness = 1 - len(missing) / len(wanted)
    return Evaluation(False, f"no heading {listed(missing, 'or')}; {has}", closeness, fix)


def describe_heading(spec: Spec) -> str:
    level = f"level {spec['level']} " if spec.get("level") else ""
    return f"the {level}heading{'s' * (len(spec['texts']) > 1)} {listed(spec['texts'])}"


def _headings(text: str) -> Iterator[tuple[int, str]]:
    blocks = _blocks(text, html=True)  # one in a comment is not shown, nor is a tag in its name
    for at, block in enumerate(blocks):
        if block.type == HEADINGS:
            yield int(block.tag[1]), _words(blocks[at + 1], "text", "code_inline")


def _name(heading: str) -> str:
    """Case, a number and the signs around a heading are not part of its name."""
    words = " ".join(unicodedata.normalize("NFKC", heading).casefold().replace("’", "'").split())
    found = re.search(r"(?:\d[\d.]*[.)] )?(\w(?:.*\w)?[+#]*)", words)
    return found[1] if found else words


def _words(block: "Token", *kinds: str) -> str:
    inline = block.children or []
    return "".join(
        each.content if each.type in kinds else "\n" * each.type.endswith("break")
        for each in inline
    ).replace(_JOINER, "")


@functools.lru_cache(maxsize=2)  # several rules read the same text
def _blocks(text: str, *, html: bool = False) -> list["Token"]:
    from markdown_it import MarkdownIt

    # Without its rule for indented code, what is indented is read like any other text.
    parser = MarkdownIt("commonmark", {"html": html}).enable(["table", "strikethrough"])
    return parser.disable("code").parse(
        pattern(_TIGHT_STARS).sub(rf"{_JOINER}\g<0>{_JOINER}", text)
    )
