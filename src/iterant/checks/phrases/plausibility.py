"""Whether a rule can be what English words say, where only some of those words can be read."""

import re

from iterant.checks.phrases.vocabulary import Token, tokens

_SUBJECTS = ("unit", "uncounted", "format", "case", "quoted")
_STEM = 5  # letters, so that "capitalize" names a capital


def could_mean(words: str, rule: str) -> bool:
    """The words must name the rule's subject, and it must keep their bounds and their `each`."""
    said, ruled = _read(words), _read(rule)
    # "Not over" is "at most", and there is no telling what a `not` among unknown words covers.
    bounds = set() if any(token.kind in ("no", "not") for token in said) else _bounds(said)
    return (
        all(_is_named(token, said) for token in ruled if token.kind in _SUBJECTS)
        and (not bounds or _bounds(ruled) <= bounds)
        and (_is_for_each(ruled) or not _is_for_each(said))
    )


def _read(words: str) -> list[Token]:
    return list(tokens(" ".join(words.split()), past_unknown=True))


def _is_named(subject: Token, said: list[Token]) -> bool:
    return any(
        (subject.value and subject.value == token.value)
        or (subject.value == "characters" and token.kind == "width")
        or _stems(subject["name"] or subject.text) & _stems(token.text)
        for token in said
    )


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in re.findall(r"\w{3,}", text.lower())}


def _bounds(read: list[Token]) -> set[str]:
    kinds = ("comparison", "bound", "limit")
    return {token.value or "at most" for token in read if token.kind in kinds}


def _is_for_each(read: list[Token]) -> bool:
    return any(
        token.kind in ("each", "per", "width") or token.text in ("each", "every", "per")
        for token in read
    )
