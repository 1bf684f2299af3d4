"""Criteria that are the user's own Python: a callable, or a Pydantic model."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any

from iterant.checks import broken, parsed
from iterant.checks.base import Criterion, Evaluation
from iterant.threads import call_any
from iterant.wording import one_line

_one_line = partial(one_line, characters=300)


def is_model_class(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "model_validate_json")


def function_criterion(function: Any, index: int) -> Criterion:
    """The stored stand-in for the caller's `index`th callable."""
    name = getattr(function, "__name__", type(function).__name__)
    if is_model_class(function):
        spec = {"index": index, "schema": function.model_json_schema()}
        return Criterion(f"JSON that fits {name}", "function", spec, f"the Pydantic model {name}")
    if name == "<lambda>":
        return Criterion(f"Python check {index + 1}", "function", {"index": index}, "a lambda")
    # The model is shown these words, and a docstring tells it more than a name does.
    summary = (function.__doc__ or "").strip() if hasattr(function, "__name__") else ""
    words = summary.partition("\n")[0] or name.replace("_", " ").strip()
    return Criterion(words, "function", {"index": index}, f"the function {name}")


async def apply_function(
    function: Any,
    text: str,
    timeout: float,
    *,
    reads_only_text: bool = False,
    others: Iterable[Any] = (),
) -> Evaluation:
    """`others` are the run's callables, among which is its schema's class."""
    kind = parsed.annotation(function, filter(is_model_class, others))
    kind = kind if is_model_class(kind) or kind in (dict, list) else None
    found = await _call(function, kind, text, timeout)
    if isinstance(found, Evaluation):
        return found
    evidence = _one_line(f"the check raised {type(found).__name__}: {found}")
    # No other object is at hand, so a check on one is blamed only for what no value could cause.
    sure = broken.how_sure(found, text, reads_only_text=reads_only_text and not kind)
    probe = text if kind else broken.PROBE
    again = await _call(function, kind, probe, timeout) if sure != "no" else None
    if not isinstance(again, BaseException) or broken.signature(again) != broken.signature(found):
        return Evaluation(False, evidence)
    place = broken.place(found)
    return Evaluation(False, evidence + (place and f" (at {place})"), broken=sure)


async def _call(function: Any, kind: Any, text: str, timeout: float) -> Evaluation | BaseException:
    limit = asyncio.timeout(timeout)
    try:
        async with limit:
            if is_model_class(function):
                finding: Evaluation = await call_any(parsed.fits_model, function, text)
                return finding
            given = await call_any(parsed.argument, kind, text) if kind else text
            if isinstance(given, Evaluation):
                return given
            return _read(await call_any(function, given))
    except (Exception, SystemExit) as error:
        if limit.expired():
            return Evaluation(False, f"the check timed out after {timeout:g} s")
        return error


def _read(returned: Any) -> Evaluation:
    paired = isinstance(returned, tuple | list) and len(returned) == 2
    passed, evidence = returned if paired else (returned, None)
    # Any message, even "too long", is true to Python; so only clear answers are believed.
    clear = passed is None or type(passed).__name__ in ("bool", "bool_", "Match")
    if not clear:
        kind = type(passed).__name__
        return Evaluation(False, f"the check returned a {kind}, not a bool or (bool, evidence)")
    said = str(evidence or f"the check returned {'None' if passed is None else bool(passed)}")
    line = _one_line(said)
    return Evaluation(
        bool(passed), line, float(bool(passed)), detail="" if line == said else said[:2000]
    )
