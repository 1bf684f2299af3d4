"""The specs that both plain words and the Python builders make, with their defaults."""

from collections.abc import Sequence

from iterant.checks.rules.base import Spec
from iterant.errors import UsageError


def limits(low: int | None, high: int | None) -> Spec:
    if high is not None and high < (low or 0):
        raise UsageError(
            f"No count is at least {low or 0} and at most {high}; correct the criterion's limits."
        )
    return {key: value for key, value in (("min", low), ("max", high)) if value is not None}


def count_spec(unit: str, low: int | None, high: int | None) -> Spec:
    return {"rule": "count", "unit": unit} | limits(low, high)


def wording_spec(
    rule: str, texts: Sequence[str], *, match_case: bool | None = None, **options: bool
) -> Spec:
    """Unless told, a capital in wanted text must be matched, and banned text is so in any case."""
    if match_case is None:
        is_ban = rule == "avoids" or options.get("absent")
        match_case = not is_ban and any(text != text.lower() for text in texts)
    chosen = {key: True for key, on in {"match_case": match_case, **options}.items() if on}
    return {"rule": rule, "texts": list(texts)} | chosen
