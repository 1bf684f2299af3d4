"""Everything that a rule can count."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from iterant.checks.rules import letters, markdown
from iterant.checks.rules.marks import find_marks, pattern
from iterant.checks.rules.segments import (
    UNDIVIDED,
    bullets,
    characters,
    items,
    lines,
    numbered_items,
    paragraphs,
    symbols_as_bullets,
    words,
    words_at_most,
)
from iterant.checks.rules.sentences import Ends, is_question, sentences

__all__ = ["UNITS", "Unit", "body_paragraphs", "paragraphs", "sentences", "words"]

Find = Callable[[str], list[str]]

_URL = (
    r"(?i)\b(?:https?://|ftp://|www\.)\S+"
    r"|(?<![\w@.-])(?:[\w-]++\.)+(?:com|org|net|edu|gov|io)\b(?:/\S*)?"
)


class Unit(NamedTuple):
    one: str
    many: str
    find: Find
    # Where readers could differ: the ways to find the fewest and the most.
    otherwise: tuple[Find, ...] = ()

    def readings(self, text: str) -> list[list[str]]:
        """Each way to read the text, the likeliest first."""
        found = [self.find(text)]
        for find in self.otherwise:
            if (other := find(text)) not in found:
                found.append(other)
        return found


def _every(source: str) -> Find:
    return lambda text: pattern(source).findall(text)


def _mark(mark: str) -> Find:
    return partial(find_marks, mark)


def _markup(*kinds: str) -> Find:
    return partial(markdown.find, kinds)


def _or_tags(find: Find, names: str) -> tuple[Find, tuple[Find, ...]]:
    """HTML can make the same thing, which may or may not be what was meant."""
    tags = _every(rf"(?i)<(?:{names})(?:\s[^<>]*+)?>")
    return find, (lambda text: find(text) + tags("\n".join(markdown.prose(text))),)


def _outside_code(find: Find) -> Find:
    return lambda text: find(markdown.without_code(text))


def _sentences_of_prose(text: str) -> list[str]:
    """No mark in a span of code ends one, as in `a ? b : c`."""
    unmarked = re.sub(r"`[^`\n]++`", lambda span: re.sub(r"(?<=[.?!]) +", "", span[0]), text)
    return sentences(unmarked, Ends.YES)


def _list_readings(find: Find) -> tuple[Find, ...]:
    return (
        lambda text: find(symbols_as_bullets(text)),
        lambda text: find(re.sub(r"(?m)^ {0,3}>[> ]*+", "", text)),  # in a quotation
        _outside_code(find),
    )


def body_paragraphs(text: str) -> list[str]:
    letter = letters.split(paragraphs(text))
    return [*letter.body, *letter.postscripts]


def _capital_words(text: str) -> list[str]:
    return [word for word in words(text) if word.isupper()]


def _links(text: str) -> list[str]:
    bare = [url for block in markdown.prose(text) for url in pattern(_URL).findall(block)]
    marked = markdown.find(["link_open"], text)
    return marked + [url for url in bare if url not in marked]


def _questions(text: str) -> list[str]:
    return list(filter(is_question, sentences("\n\n".join(markdown.prose(text)))))


def _questions_at_most(text: str) -> list[str]:
    """Also a question inside a sentence, and what is in a language that asks without a mark."""
    said = sentences("\n\n".join(markdown.prose(text)), Ends.UNLIKELY)
    unmarked = pattern(rf"{UNDIVIDED}|[かの吗嗎呢]\W*$")
    return [
        each
        for each in said
        if find_marks("?", pattern(_URL).sub("", each))
        or is_question(each)
        or unmarked.search(each)
    ]


# The keys are stored in specs.
UNITS = {
    "words": Unit("word", "words", words, (words_at_most,)),
    "lines": Unit("line", "lines", lines),
    "sentences": Unit(
        "sentence",
        "sentences",
        sentences,
        (
            partial(sentences, least=Ends.YES),
            partial(sentences, least=Ends.UNLIKELY),
            _outside_code(_sentences_of_prose),
        ),
    ),
    "paragraphs": Unit(
        "paragraph", "paragraphs", body_paragraphs, (_outside_code(body_paragraphs),)
    ),
    "bullets": Unit("bullet", "bullets", bullets, _list_readings(bullets)),
    "items": Unit("list item", "list items", items, _list_readings(items)),
    "numbered_items": Unit(
        "numbered item", "numbered items", numbered_items, _list_readings(numbered_items)
    ),
    "characters": Unit("character", "characters", characters),
    "commas": Unit("comma", "commas", _mark(",")),
    "periods": Unit("period", "periods", _mark(".")),
    "exclamations": Unit("exclamation mark", "exclamation marks", _mark("!")),
    "questions": Unit("question mark", "question marks", _mark("?")),
    "colons": Unit("colon", "colons", _mark(":")),
    "semicolons": Unit("semicolon", "semicolons", _mark(";")),
    "hyphens": Unit("hyphen", "hyphens", _every(r"[\p{Hyphen}&&\p{Pd}]")),
    "em_dashes": Unit("em dash", "em dashes", _every("[—―⸺⸻︱﹘]")),
    "dashes": Unit("dash or hyphen", "dashes or hyphens", _every(r"\p{Pd}")),
    "ellipses": Unit("ellipsis", "ellipses", _every(r"[…⋯︙]+|\.{3,}|(?:\. ){2,}\.")),
    "apostrophes": Unit("apostrophe", "apostrophes", _every("['’ʼ]")),
    "quotes": Unit(
        "quotation mark",
        "quotation marks",
        _every(r"[\p{Quotation_Mark}--['’]]|(?<!\w)'(?=\w+\b(?<!\d\ds))"),
    ),
    "parentheses": Unit("parenthesis", "parentheses", _every("[()（）]")),
    "asterisks": Unit("asterisk", "asterisks", _every(r"\*")),
    "punctuation": Unit("punctuation mark", "punctuation marks", _every(r"\p{P}")),
    "digits": Unit("digit", "digits", _every(r"\d")),
    "capitals": Unit("capital letter", "capital letters", _every(r"[\p{Lu}\p{Lt}]")),
    "small_letters": Unit("lowercase letter", "lowercase letters", _every(r"\p{Ll}")),
    "capital_words": Unit("word in ALL CAPS", "words in ALL CAPS", _capital_words),
    "spaces": Unit("space", "spaces", lambda text: re.findall(r"[^\S\r\n]", text.strip())),
    "emoji": Unit(
        "emoji",
        "emoji",
        _every(r"(?=\p{Emoji_Presentation}|.[\ufe0f\u20e3]|(?![©®™])\p{Extended_Pictographic})\X"),
    ),
    "hashtags": Unit("hashtag", "hashtags", _every(r"(?<![\w#&/])#\d*+[^\W\d]\w*")),
    "urls": Unit("URL", "URLs", _every(_URL)),
    "emphases": Unit(
        "*highlighted* phrase",
        "*highlighted* phrases",
        _every(r"(?<![*\w])\*{1,3}+[^*\s][^*\n]{0,500}+(?<!\s)\*{1,3}+"),
    ),
    "placeholders": Unit(
        "[placeholder] in square brackets",
        "[placeholders] in square brackets",
        _every(r"\[ *+[^\[\]\s][^\[\]\n]*+\](?!\()"),
    ),
    "titles": Unit(
        "<<title>> in double angle brackets",
        "<<titles>> in double angle brackets",
        _every(r"<< *+[^<>\s][^<>\n]*+>>"),
    ),
    "headings": Unit(
        "Markdown heading", "Markdown headings", *_or_tags(_markup(markdown.HEADINGS), "h[1-6]")
    ),
    "markdown": Unit("Markdown element", "Markdown elements", _markup(*markdown.ANY)),
    "bold": Unit("bold phrase", "bold phrases", *_or_tags(_markup(markdown.BOLD), "b|strong")),
    "italics": Unit("italic phrase", "italic phrases", *_or_tags(_markup("em_open"), "i|em")),
    "code_blocks": Unit(
        "code block", "code blocks", *_or_tags(_markup(markdown.CODE_BLOCKS), "pre")
    ),
    "tables": Unit("Markdown table", "Markdown tables", _markup(markdown.TABLES)),
    "links": Unit("link", "links", *_or_tags(_links, "a")),
    "question_sentences": Unit("question", "questions", _questions, (_questions_at_most,)),
}
