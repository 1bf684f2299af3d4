"""What counts as a word, a sentence, a comma, and everything else that a rule can count."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from iterant.checks.rules import letters

# Scripts that put no space between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_BULLET = re.compile(r"[ \t]*+(?:[-*+–]\s+|[•‣◦▪●]\s*|\d{1,3}[.)]\s+)(?=\S)")
_DIVIDER = re.compile(r"\s*+(?:[-*_=]\s*+){3,}+$")
_HEADING = re.compile(r" {0,3}#{1,6}\s")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff]+")
_WORD_BREAK = re.compile(r"--|[—…]|[,;](?=[^\W\d])")
_URL = (
    r"(?i)\b(?:https?://|ftp://|www\.)\S+"
    r"|(?<![\w@.-])(?:[\w-]++\.)+(?:com|org|net|edu|gov|io)\b(?:/\S*)?"
)
_STOP = re.compile(r"""(?<![.!?…])[.!?…؟।]++["'”’»)\]*_]*+(?:\s++|$)|[。！？]++[」』”]*+""")
_NEVER_LAST = re.compile(
    r"\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Rev|Gen|Capt|Sen|vs|cf|[eE]\.g|[iI]\.e|Fig|approx)\.\s*$"
)
_SHORTENED = re.compile(
    r"(?:\b(?:etc|Inc|Ltd|Co|Corp|Jr|Sr|No|Vol|Ave|[A-Z][a-z]{2}(?=\.\s\d)|\w\.\w)\.|\.\.\.|…"
    r"""|[.!?]["”’')])\s*$"""
)
# `J. K.` or `U.S.`, or the `F.` of `John F. Kennedy`, but not the `B.` of `plan B.`
_INITIAL = re.compile(r"(?:^|\b[A-Z]\w*\.?\s|\b[A-Z]\.)[A-Z]\.\s$")
_LONE_CAPITAL = re.compile(r"\b[A-Z]\.\s$")
_OPENER = re.compile(
    r"(?:The|A|An|It|Its|I|We|He|She|They|You|This|That|These|There|But|And|So|Then|In|If)\b(?!\.)"
)


def words(text: str) -> list[str]:
    spaced = _WORD_BREAK.sub(" ", "\n".join(map(_unmarked, text.splitlines())))
    return [word for word in _WORD.findall(spaced) if _has_content(word)]


def lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def items(text: str) -> list[str]:
    return [_unmarked(line) for line in lines(text) if _is_bullet(line)]


def bullets(text: str) -> list[str]:
    return items("\n".join(line for line in lines(text) if not line.lstrip()[0].isdigit()))


def capital_words(text: str) -> list[str]:
    return [word for word in words(text) if word.isupper()]


def paragraphs(text: str) -> list[str]:
    blocks: list[list[str]] = [[]]
    for line in text.splitlines():
        if not line.strip() or _DIVIDER.match(line) or _HEADING.match(line):
            blocks.append([])
        else:
            blocks[-1].append(line)
    return ["\n".join(block).strip() for block in blocks if block]


def body_paragraphs(text: str) -> list[str]:
    letter = letters.split(paragraphs(text))
    return [*letter.body, *letter.postscripts]


def sentences(text: str) -> list[str]:
    found: list[str] = []
    for paragraph in paragraphs(text):
        # A line break alone ends no sentence, since prose is often wrapped. A new bullet does.
        runs: list[list[str]] = [[]]
        for line in paragraph.splitlines():
            if _is_bullet(line):
                runs.append([])
            runs[-1].append(_unmarked(line).strip())
        for run in runs:
            found += _split_sentences(" ".join(run))
    return found


def _split_sentences(text: str) -> list[str]:
    ends = [stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, stop.end())]
    parts = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [part.strip() for part in parts if _has_content(part)]


def _ends_sentence(text: str, at: int) -> bool:
    before, after = text[max(at - 24, 0) : at], text[at : at + 8]
    if _NEVER_LAST.search(before):
        return False
    if _LONE_CAPITAL.search(before) and (_INITIAL.search(before) or re.match(r"[A-Z]\.", after)):
        return bool(_OPENER.match(after))
    return not (_SHORTENED.search(before) and (after[:1].islower() or after[:1].isdigit()))


def _is_bullet(line: str) -> bool:
    return bool(_BULLET.match(line)) and not _DIVIDER.match(line)


def _unmarked(line: str) -> str:
    marker = _BULLET.match(line)
    return line[marker.end() :] if marker else line


def _has_content(text: str) -> bool:
    return any(map(str.isalnum, text))


def characters(text: str) -> list[str]:
    # Indentation counts, or a line of code could pass a limit that it breaks.
    text = text.replace("\r\n", "\n").lstrip("\n").rstrip()
    return list(unicodedata.normalize("NFC", text))


def _every(pattern: str) -> Callable[[str], list[str]]:
    def find(text: str) -> list[str]:
        import regex  # `re` lacks Unicode properties

        return regex.findall(pattern, text)

    return find


class Unit(NamedTuple):
    one: str
    many: str
    find: Callable[[str], list[str]]


# The keys are stored in specs.
UNITS = {
    "words": Unit("word", "words", words),
    "lines": Unit("line", "lines", lines),
    "sentences": Unit("sentence", "sentences", sentences),
    "paragraphs": Unit("paragraph", "paragraphs", body_paragraphs),
    "bullets": Unit("bullet", "bullets", bullets),
    "items": Unit("list item", "list items", items),
    "characters": Unit("character", "characters", characters),
    "commas": Unit("comma", "commas", _every("[,，、،]")),
    "periods": Unit("period", "periods", _every("[.。．]")),
    "exclamations": Unit("exclamation mark", "exclamation marks", _every("[!！‼⁉❗❕]")),
    "questions": Unit("question mark", "question marks", _every("[?？؟⁉❓❔]")),
    "colons": Unit("colon", "colons", _every("[:：]")),
    "semicolons": Unit("semicolon", "semicolons", _every("[;；؛]")),
    "hyphens": Unit("hyphen", "hyphens", _every("[-‐‑]")),
    "em_dashes": Unit("em dash", "em dashes", _every("[—―]")),
    "dashes": Unit("dash or hyphen", "dashes or hyphens", _every(r"\p{Pd}")),
    "ellipses": Unit("ellipsis", "ellipses", _every(r"…|\.{3,}")),
    "apostrophes": Unit("apostrophe", "apostrophes", _every("['’ʼ]")),
    "quotes": Unit(
        "quotation mark", "quotation marks", _every(r"""["“”„«»「」‘]|(?<!\w)'(?=\w)""")
    ),
    "parentheses": Unit("parenthesis", "parentheses", _every("[()（）]")),
    "asterisks": Unit("asterisk", "asterisks", _every(r"\*")),
    "punctuation": Unit("punctuation mark", "punctuation marks", _every(r"\p{P}")),
    "digits": Unit("digit", "digits", _every(r"\d")),
    "capitals": Unit("capital letter", "capital letters", _every(r"[\p{Lu}\p{Lt}]")),
    "small_letters": Unit("lowercase letter", "lowercase letters", _every(r"\p{Ll}")),
    "capital_words": Unit("word in ALL CAPS", "words in ALL CAPS", capital_words),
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
    "headings": Unit("Markdown heading", "Markdown headings", _every(r"(?m)^ {0,3}#{1,6} +\S.*")),
}
