"""Criteria that are the user's own Python: a callable, or a Pydantic model."""

import asyncio
import json
from functools import partial
from typing import Any

from iterant.checks import broken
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
    function: Any, text: str, timeout: float, *, reads_only_text: bool = False
) -> Evaluation:
    found = await _call(function, text, timeout)
    if isinstance(found, Evaluation):
        return found
    evidence = _one_line(f"the check raised {type(found).__name__}: {found}")
    sure = broken.how_sure(found, text, reads_only_text=reads_only_text)
    again = await _call(function, broken.PROBE, timeout) if sure != "no" else None
    if not isinstance(again, BaseException) or broken.signature(again) != broken.signature(found):
        return Evaluation(False, evidence)
    place = broken.place(found)
    return Evaluation(False, evidence + (place and f" (at {place})"), broken=sure)


async def _call(function: Any, text: str, timeout: float) -> Evaluation | BaseException:
    limit = asyncio.timeout(timeout)
    try:
        async with limit:
            if is_model_class(function):
                finding: Evaluation = await call_any(_validate, function, text)
                return finding
            return _read(await call_any(function, text))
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


def _validate(model: Any, text: str) -> Evaluation:
    from pydantic import ValidationError

    try:
        model.model_validate_json(text)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc'])) or '$'}: {e['msg']}" for e in error.errors()]
        is_json = error.errors()[0]["type"] != "json_invalid"
        closeness = 1 / (1 + len(faults)) if is_json else 0.0
        fix = "Reply with only a JSON value that fits the schema."
        return Evaluation(False, _one_line("; ".join(faults)), closeness, fix)
    return Evaluation(True, f"valid as {model.__name__}", 1.0, data=json.loads(text))
