"""IFEval: constraints in the task's own sentences, and a grader that shares no code with iterant.

The graders follow the set's strict rules, with two differences: the language of a text is not
detected, and sentences and words are found by patterns and not by NLTK.
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .tasks import Task, rows

NEEDS_A_JUDGE = "language:response_language"


def load(folder: Path) -> Iterator[Task]:
    for rank, row in rows(folder / "ifeval.jsonl"):
        kinds = row["instruction_id_list"]
        if len(kinds) < 2 or NEEDS_A_JUDGE in kinds:
            continue
        given = [
            (kind.partition(":")[2], {k: v for k, v in values.items() if v is not None})
            for kind, values in zip(kinds, row["kwargs"], strict=True)
        ]
        said = [" ".join(stating(row["prompt"], *each)) for each in given]
        checkers = {
            words: partial(grade, [c for c, its in zip(given, said, strict=True) if its == words])
            for words in said
        }
        yield Task(rank, row["prompt"], partial(grade, given), [*checkers], checkers=checkers)


def stating(prompt: str, kind: str, values: dict) -> list[str]:
    """The prompt's sentences that state a constraint, or all of it if none can be told."""
    named = [values[key] for key in _NAMED & values.keys()]
    named = [text for each in named for text in (each if isinstance(each, list) else [each])]
    sentences = [found[0].strip() for found in _SENTENCE.finditer(prompt)]
    cued = [each for each in sentences if re.search(CUES[kind], each, re.I)]
    naming = [each for each in cued if any(text.strip().lower() in each.lower() for text in named)]
    return naming or cued or [prompt.strip()]


async def grade(constraints: list[tuple[str, dict]], text: str) -> bool:
    return bool(text.strip()) and all(GRADERS[k](text, **values) for k, values in constraints)


# A quotation, an abbreviation or what a colon announces does not end one.
_SENTENCE = re.compile(
    r"""(?=\S)(?:"[^"]*[^".?!]"|"[^"]*"(?!\s+[A-Z])|\b(?:i\.e|e\.g|(?:P\.)+S)\.|:\s+"""
    r"""|[.?!]?\n(?=[*-])|[.?!](?!\s|$)|[^.?!\n"]|"(?![^"]*"))*(?:"[^"]*"|[.?!]+)?"""
)
_NAMED = {"keyword", "keywords", "forbidden_words", "end_phrase"}
_CAPITALS = r"capital|\bcaps\b|upper ?-?case"
_MENTION = r"word|includ|mention|contain|\bus(e|ing)\b|\bsay|appear|avoid|exclude"
CUES = {
    "no_comma": r"\bcommas?\b",
    "number_words": r"\d[\d+]*[- ]words?\b|\b(number of words|word count)|(hundred|ty) words",
    "number_sentences": r"(\d\+?|one|two|three|four|five|six|ten|single|of)[- ]sentences?\b",
    "title": r"<<|angular bracket",
    "forbidden_words": rf"(\bno|n't|avoid|without|exclude|refrain|never|cannot).*({_MENTION})"
    r"|avoid|exclude|words?\b.*(not|n't|never)\b",
    "number_highlighted_sections": r"highlight|italic|\bbold",
    "quotation": r"quotation|double quote",
    "english_lowercase": rf"lower ?-?case|{_CAPITALS}",
    "english_capital": rf"lower ?-?case|{_CAPITALS}",
    "capital_word_frequency": _CAPITALS,
    "frequency": rf"{_MENTION}|times|twice",
    "existence": rf"{_MENTION}|start with",
    "letter_frequency": r"\bletters? \W?\w\b|\W\w\W letter|hashtag|exclamation",
    "number_bullet_lists": r"bullet",
    "number_placeholders": r"placeholder|square bracket",
    "repeat_prompt": r"\brepeat",
    "two_responses": r"\*{6}|asterisk|\btwo (different )?(responses|versions|answers)",
    "number_paragraphs": r"\*{3}|\b(paragraphs|sections|parts|stanzas)\b",
    "end_checker": r"\b(end|finish|last|clos|conclud)",
    "postscript": r"post ?script|P\.S",
    "json_format": r"json",
    "multiple_sections": r"section|paragraph|\bmark",
    "nth_paragraph_first_word": r"paragraph",
}


def _holds(count: int, relation: str, limit: int) -> bool:
    return count < limit if relation == "less than" else count >= limit


def _sentences(text: str) -> int:
    text = re.sub(r"\b(?:Mrs?|Ms|Dr|St|vs|e\.g|i\.e|[A-Z])\.", "x", text, flags=re.I)
    return sum(bool(re.search(r"[^\W\d]", s)) for s in re.split(r"[.!?]+[\"”')*]*\s+", text))


def _parts(text: str, separator: str) -> list[str]:
    """None at all if one between two separators is empty."""
    parts = [part.strip() for part in text.split(separator)]
    return [part for part in parts if part] if all(parts[1:-1]) else []


def _is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"(?i)^```(?:json)?|```$", "", text.strip()))
    except ValueError:
        return False
    return True


def _nth_starts(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    paragraphs = [part for part in text.split("\n\n") if part.strip()]
    if len(paragraphs) != num_paragraphs:
        return False
    word = paragraphs[nth_paragraph - 1].split()[0].lstrip("'\"")
    return re.split(r"[.,?!'\"]", word)[0].lower() == first_word.lower()


def _highlights(text: str) -> int:
    spans = re.findall(r"\*([^\n*]*)\*", text) + re.findall(r"\*\*([^\n*]*)\*\*", text)
    return sum(bool(span.strip()) for span in spans)


GRADERS = {
    "no_comma": lambda t: "," not in t,
    "number_words": lambda t, relation, num_words: _holds(
        len(re.findall(r"\w+", t)), relation, num_words
    ),
    "number_sentences": lambda t, relation, num_sentences: _holds(
        _sentences(t), relation, num_sentences
    ),
    "title": lambda t: any(title.strip("<> ") for title in re.findall(r"<<[^\n]+>>", t)),
    "forbidden_words": lambda t, forbidden_words: (
        not any(re.search(rf"(?i)\b{re.escape(word)}\b", t) for word in forbidden_words)
    ),
    "number_highlighted_sections": lambda t, num_highlights: _highlights(t) >= num_highlights,
    "quotation": lambda t: bool(re.fullmatch(r'(?s)".*"', t.strip())),
    "english_lowercase": str.islower,
    "english_capital": str.isupper,
    "capital_word_frequency": lambda t, capital_relation, capital_frequency: _holds(
        sum(map(str.isupper, re.findall(r"\w+(?:-\w+)*", t))), capital_relation, capital_frequency
    ),
    "frequency": lambda t, relation, keyword, frequency: _holds(
        t.lower().count(keyword.strip().lower()), relation, frequency
    ),
    "existence": lambda t, keywords: all(word.lower() in t.lower() for word in keywords),
    "letter_frequency": lambda t, let_relation, letter, let_frequency: _holds(
        t.lower().count(letter.lower()), let_relation, let_frequency
    ),
    "number_bullet_lists": lambda t, num_bullets: (
        len(re.findall(r"(?m)^\s*(?:\*[^*]|-)", t)) == num_bullets
    ),
    "number_placeholders": lambda t, num_placeholders: (
        len(re.findall(r"\[.*?\]", t)) >= num_placeholders
    ),
    "repeat_prompt": lambda t, prompt_to_repeat: (
        t.strip().lower().startswith(prompt_to_repeat.strip().lower())
    ),
    "two_responses": lambda t: len(set(parts := _parts(t, "******"))) == len(parts) == 2,
    "number_paragraphs": lambda t, num_paragraphs: len(_parts(t, "***")) == num_paragraphs,
    "end_checker": lambda t, end_phrase: (
        t.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    ),
    "postscript": lambda t, postscript_marker: postscript_marker.lower() in t.lower(),
    "json_format": _is_json,
    "multiple_sections": lambda t, section_spliter, num_sections: (
        len(re.findall(rf"{re.escape(section_spliter)}\s?\d+", t)) >= num_sections
    ),
    "nth_paragraph_first_word": _nth_starts,
}
