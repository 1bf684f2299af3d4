"""Regular expressions."""

import re

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, one_line, quote
from iterant.errors import UsageError

TIMEOUT_SECONDS = 2.0
# The `regex` package unrolls counted repeats when it compiles, where no timeout applies.
_MAX_REPEAT = 100_000


def pattern_spec(pattern: str, *, absent: bool = False) -> Spec:
    import regex

    if not pattern:
        raise UsageError("An empty regular expression matches everything; give a pattern.")
    try:
        if _unrolled(pattern) > _MAX_REPEAT:
            raise ValueError(f"it repeats more than {_MAX_REPEAT:,} times")
        regex.compile(pattern)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise UsageError(
            f"/{one_line(pattern, 60)}/ is not a valid regular expression ({error}); correct it, "
            "or put a backslash before a character that is meant literally."
        ) from None
    return {"rule": "matches", "pattern": pattern} | ({"absent": True} if absent else {})


def _unrolled(pattern: str) -> int:
    """The most times that any part must repeat, with nested repeats multiplied."""
    groups, last = [1], 1
    for token in re.finditer(r"(?s)\\.|\{(\d+)(?:,\d*)?\}|.", pattern):
        if token[0] == "(":
            groups.append(1)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop()
        else:
            last = last * int(token[1]) if token[1] else 1
        if token[0] != "(":
            groups[-1] = max(groups[-1], last)
    return max(groups)


def check_matches(spec: Spec, text: str) -> Evaluation:
    import regex

    shown = f"/{one_line(spec['pattern'], 500)}/"
    absent = spec.get("absent", False)
    fix = f"Write text that {'never matches' if absent else 'matches'} the pattern {shown}."
    try:
        found = regex.search(
            spec["pattern"], text.strip().replace("\r\n", "\n"), timeout=TIMEOUT_SECONDS
        )
    except TimeoutError:
        return Evaluation(False, f"{shown} was stopped after {TIMEOUT_SECONDS:g} s", fix=fix)
    evidence = f"{shown} matches {quote(found[0])}" if found else f"nothing matches {shown}"
    passed = bool(found) != absent
    return Evaluation(passed, evidence, fix="" if passed else fix)


def describe_matches(spec: Spec) -> str:
    return f"{'no' if spec.get('absent') else 'a'} match for /{one_line(spec['pattern'], 500)}/"
