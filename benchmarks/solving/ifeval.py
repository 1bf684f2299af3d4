"""IFEval: each constraint as a user would word it, and a grader that shares no code with iterant.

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
        criteria = [WORDS[kind](**values) for kind, values in given]
        yield Task(rank, row["prompt"], partial(grade, given), criteria)


async def grade(constraints: list[tuple[str, dict]], text: str) -> bool:
    return bool(text.strip()) and all(GRADERS[k](text, **values) for k, values in constraints)


def _quoted(*texts: str, joint: str = "") -> str:
    return joint.join('"' + text.strip().replace('"', '\\"') + '"' for text in texts)


WORDS = {
    "no_comma": lambda: "no commas",
    "number_words": lambda relation, num_words: f"{relation} {num_words} words",
    "number_sentences": lambda relation, num_sentences: f"{relation} {num_sentences} sentences",
    "title": lambda: "has a title in double angular brackets, such as <<title>>",
    "forbidden_words": lambda forbidden_words: (
        f"does not use the words {_quoted(*forbidden_words, joint=' or ')}"
    ),
    "number_highlighted_sections": lambda num_highlights: (
        f"at least {num_highlights} highlighted sections in markdown, such as *highlighted section*"
    ),
    "quotation": lambda: "wrapped in double quotes",
    "english_lowercase": lambda: "all lowercase",
    "english_capital": lambda: "all capital letters",
    "capital_word_frequency": lambda capital_relation, capital_frequency: (
        f"{capital_relation} {capital_frequency} words in all capital letters"
    ),
    "frequency": lambda relation, keyword, frequency: (
        f"uses the word {_quoted(keyword.lower())} {relation} {frequency} times"
    ),
    "existence": lambda keywords: f"contains {_quoted(*map(str.lower, keywords), joint=' and ')}",
    "letter_frequency": lambda let_relation, letter, let_frequency: (
        f"the letter {_quoted(letter.lower())} appears {let_relation} {let_frequency} times"
    ),
    "number_bullet_lists": lambda num_bullets: f"exactly {num_bullets} bullet points",
    "number_placeholders": lambda num_placeholders: (
        f"at least {num_placeholders} placeholders in square brackets"
    ),
    "repeat_prompt": lambda prompt_to_repeat: f"starts with {_quoted(prompt_to_repeat)}",
    "two_responses": lambda: "2 different responses separated by ******",
    "number_paragraphs": lambda num_paragraphs: (
        f"exactly {num_paragraphs} paragraphs separated by ***"
    ),
    "end_checker": lambda end_phrase: f"ends with {_quoted(end_phrase)}",
    "postscript": lambda postscript_marker: f"has a postscript starting with {postscript_marker}",
    "json_format": lambda: "valid JSON",
    "multiple_sections": lambda section_spliter, num_sections: (
        "contains "
        + _quoted(*(f"{section_spliter} {n + 1}" for n in range(num_sections)), joint=" and ")
    ),
    "nth_paragraph_first_word": lambda num_paragraphs, nth_paragraph, first_word: (
        f"exactly {num_paragraphs} paragraphs and paragraph {nth_paragraph} starts with "
        f"the word {_quoted(first_word)}"
    ),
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
