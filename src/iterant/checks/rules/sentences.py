"""Where sentences end.

Unicode says which marks can end one, and `sentencex` knows each language's abbreviations. It is
asked about one mark at a time: given a whole text, it takes all that is in quotation marks or
brackets for one sentence. Nothing says what language a text is in, so some marks stay in doubt.
"""

import functools
import re
from enum import IntEnum

from iterant.checks.rules.marks import is_mark, pattern, told_apart
from iterant.checks.rules.segments import UNDIVIDED, has_content, is_item, paragraphs, unmarked


class Ends(IntEnum):
    """Whether a mark ends its sentence."""

    NO = 0
    UNLIKELY = 1
    LIKELY = 2
    YES = 3


_TERMINAL = r"[\p{Sentence_Terminal}…\N{GREEK QUESTION MARK}]"
_CLOSER = r"""[\p{Pe}\p{Pf}\p{Pi}"'*_]"""
_STOP = (
    rf"(?<!{_TERMINAL})(?P<mark>{_TERMINAL}++)(?P<closers>(?:{_CLOSER}| »)*+)\s++"
    # Chinese and Japanese put no space after theirs.
    rf"|(?P<mark>[{_TERMINAL}--\p{{ASCII}}--…]++)(?<!\d．(?=\d))(?P<closers>[\p{{Pe}}\p{{Pf}}]*+)"
    rf"|(?<=[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}])(?P<mark>[!?]++)(?P<closers>)"
    rf"|(?<={UNDIVIDED}) (?={UNDIVIDED})"
)
# `sentencex` does not tell these, which always lead on, from `Inc.` and `etc.`, which need not.
_LEADS_ON = re.compile(
    r"(?i:mrs?|dr|prof|vs|cf|e\.g|i\.e|approx)|Ms|St|Mt|Rev|Gen|Capt|Sen|Fig|Vol"
)
_LANGUAGES = ("de", "es", "fr", "pl", "pt")
# These list many English words as abbreviations, so they are not asked about plain ASCII.
_FURTHER_LANGUAGES = ("it", "nl", "da", "fi", "sk", "ru", "uk", "bg", "el")
_AROUND = 40  # characters


def sentences(text: str, least: Ends = Ends.LIKELY) -> list[str]:
    found: list[str] = []
    for paragraph in paragraphs(text):
        # A line break alone ends no sentence, since prose is often wrapped. A new bullet does.
        runs: list[list[str]] = [[]]
        for line in paragraph.splitlines():
            if is_item(line):
                runs.append([])
            runs[-1].append(unmarked(line).strip())
        for run in runs:
            found += _split(" ".join(run), least)
    return found


def is_question(sentence: str) -> bool:
    ending = pattern(rf"(?r){_TERMINAL}++(?=[\W_]*$)").search(told_apart(sentence)[-_AROUND:])
    return any(is_mark(each, "?") for each in (ending[0] if ending else ""))


def _split(text: str, least: Ends) -> list[str]:
    cuts = []
    for stop in pattern(_STOP).finditer(told_apart(text)):
        before = text[max(stop.start() - _AROUND, 0) : stop.start()]
        after = text[stop.end() : stop.end() + _AROUND]
        if _ends(before, stop["mark"], stop["closers"], after) >= least:
            cuts.append(stop.end())
    parts = (text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return [part.strip() for part in parts if has_content(part)]


def _ends(before: str, mark: str | None, closers: str, after: str) -> Ends:
    if mark is None:  # in Thai, a space ends a sentence or only a phrase
        return Ends.UNLIKELY
    following = pattern(r"[\p{L}\p{N}]+|$").search(after)
    next_word = following[0] if following else ""
    if after.startswith("`"):  # code keeps its case even where it opens a sentence
        next_word = "The"
    runs_on = next_word[:1].islower() or next_word[:1].isdigit()
    if closers.strip("*_") or mark.endswith(("..", "…")):  # "Stop!" she said.
        if pattern(r"\p{Hiragana}").match(after):
            return Ends.UNLIKELY
        return Ends.NO if runs_on else Ends.YES
    last = pattern(r"(?r)(?:([\w.]+) )?([\w.]+)").match(before)
    if mark != "." or not last or not next_word:
        return Ends.YES
    if _LEADS_ON.fullmatch(last[2]):
        return Ends.NO
    if runs_on:
        return _before_small(last[2], next_word, is_cased=before != before.lower())
    is_initialled = bool(pattern(r"\p{Lu}\.").match(after))
    return _before_capital(
        last[1] or "", last[2], next_word, is_initialled, (before + after).isascii()
    )


def _before_small(word: str, next_word: str, *, is_cased: bool) -> Ends:
    """At a period before a small letter or a digit."""
    if not _is_abbreviation(word, next_word.title(), ("en", *_others(word.isascii()))):
        return Ends.LIKELY if is_cased and next_word[0].islower() else Ends.YES
    # With no capitals to go by, `no.` and `art.` may be words.
    return Ends.NO if is_cased or "." in word or next_word[0].isdigit() else Ends.UNLIKELY


def _before_capital(
    earlier: str, word: str, next_word: str, is_initialled: bool, is_ascii: bool
) -> Ends:
    is_letter = len(word) == 1 and word.isupper()
    if len(word) == 1 and word.isalpha() and is_initialled:  # `J. K.` and `z. B.`
        return Ends.NO
    if is_letter and (not earlier or earlier[0].isupper()) and not _opens(next_word):
        return Ends.NO  # `John F. Kennedy`, but not `plan B. Then`
    if _is_abbreviation(word, next_word, ("en",)):
        if "." in word:
            return Ends.NO if word.isupper() else Ends.UNLIKELY  # `U.S. Army`, `5 p.m. Monday`
        return Ends.YES if word.islower() and len(word) > 1 else Ends.LIKELY
    if _opens(next_word):
        return Ends.YES
    is_ordinal = not is_ascii and word.isdigit() and len(word) < 3  # `im 19. Jahrhundert`
    foreign = _is_abbreviation(word, next_word, _others(is_ascii))
    return Ends.UNLIKELY if foreign else Ends.LIKELY if is_ordinal else Ends.YES


def _others(is_ascii: bool) -> tuple[str, ...]:
    return _LANGUAGES if is_ascii else _LANGUAGES + _FURTHER_LANGUAGES


def _opens(word: str) -> bool:
    """Whether it is a word, such as `The`, that has a capital only to open a sentence."""
    return not _is_abbreviation("Dr", word, ("en",))


@functools.lru_cache(maxsize=4096)
def _is_abbreviation(word: str, next_word: str, languages: tuple[str, ...]) -> bool:
    from sentencex import segment  # type: ignore[import-untyped]

    return any(len(segment(language, f"so {word}. {next_word} so")) == 1 for language in languages)
