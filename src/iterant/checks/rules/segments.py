"""A text's words, lines, list items, paragraphs and characters."""

import re
import unicodedata

from iterant.checks.rules.marks import pattern

# Scripts in which only a dictionary can tell where a word ends, such as Thai, Khmer and Burmese.
UNDIVIDED = r"[\p{Line_Break=Complex_Context}\p{Tibetan}\p{Javanese}\p{Balinese}]"
_SYLLABLE = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]&&[\p{L}\p{N}]--\p{Grapheme_Extend}]"
UNSPACED = f"[{_SYLLABLE}{UNDIVIDED}]"  # scripts that put no space between words

_WORD = rf"{_SYLLABLE}\p{{Grapheme_Extend}}*|[\S--{_SYLLABLE}]+"
# `red,green` is two words. `1,000`, `a.m.` and `col·lecció` are one each.
_WORD_BREAK = (
    r"--|[—―…\N{ETHIOPIC WORDSPACE}]|[,;](?=\p{L})"
    r"|[\p{Terminal_Punctuation}--\p{ASCII}](?!(?<=\d.)\d)"
)
_MARKER = re.compile(
    r"[ \t\u3000]*+(?:(\d{1,3}(?:[.)]\s|[．）、](?!\d)))|[-*+–]\s|([^\w\s]))\s*+(?=\S)"
)
_BULLET_NAME = re.compile(
    r"BULLET(?! TRAIN)|MIDDLE DOT$"
    r"|^(?:BLACK|WHITE) (?:SMALL |MEDIUM )?(?:CIRCLE|SQUARE|DIAMOND|RIGHT-POINTING \w+)$"
)
# An arrow, a tick or an emoji may mark an item, or only adorn a line. A dash may open speech.
_SYMBOL_FIRST = r"(?m)^[ \t]*+(?=[[\p{S}\p{Pd}]--\p{ASCII}--\p{Sc}])\X ++(?=\S)"
_DIVIDER = re.compile(r"\s*+(?:[-*_=]\s*+){3,}+$")
_HEADING = re.compile(r" {0,3}#{1,6}\s")


def words(text: str) -> list[str]:
    spaced = pattern(_WORD_BREAK).sub(" ", "\n".join(map(unmarked, text.splitlines())))
    return list(filter(has_content, pattern(_WORD).findall(spaced)))


def words_at_most(text: str) -> list[str]:
    """Where no space divides words, each letter could be one."""
    return words(pattern(rf"(?={UNDIVIDED})\X").sub(r" \g<0> ", text))


def lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def items(text: str) -> list[str]:
    return [unmarked(line) for line in lines(text) if is_item(line)]


def bullets(text: str) -> list[str]:
    return items("\n".join(line for line in lines(text) if not line.lstrip()[0].isdigit()))


def numbered_items(text: str) -> list[str]:
    return items("\n".join(line for line in lines(text) if line.lstrip()[0].isdigit()))


def symbols_as_bullets(text: str) -> str:
    """The text with plain bullets, if several lines start with a symbol that could be one."""
    changed, count = pattern(_SYMBOL_FIRST).subn("- ", text)
    return changed if count > 1 else text


def paragraphs(text: str) -> list[str]:
    blocks: list[list[str]] = [[]]
    for line in text.splitlines():
        if not line.strip() or _DIVIDER.match(line) or _HEADING.match(line):
            blocks.append([])
        else:
            blocks[-1].append(line)
    return ["\n".join(block).strip() for block in blocks if block]


def characters(text: str) -> list[str]:
    # Indentation counts, or a line of code could pass a limit that it breaks.
    text = text.replace("\r\n", "\n").lstrip("\n").rstrip()
    return list(unicodedata.normalize("NFC", text))


def is_item(line: str) -> bool:
    return unmarked(line) != line and not _DIVIDER.match(line)


def unmarked(line: str) -> str:
    found = _MARKER.match(line)
    if not found or (found[2] and not _BULLET_NAME.search(unicodedata.name(found[2], ""))):
        return line
    return line[found.end() :]


def has_content(text: str) -> bool:
    return any(map(str.isalnum, text))
