"""Validating with jsonschema-rs. Run as a script, it answers requests on its standard input.

It imports nothing of iterant's, so that the script starts quickly.
"""

import faulthandler
import json
import sys
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, ValidationErrorKind

PYTHON_PATTERN = "x-iterant-python-pattern"
FORMATS = jsonschema_rs.known_formats(jsonschema_rs.Draft202012)
_MOST_ERRORS = 100
_VALUE = "\0"  # stands for the value in a message, where all of it would crowd out the reason
_UNIONS = (ValidationErrorKind.AnyOf, ValidationErrorKind.OneOfNotValid)
_OPTIONS: dict[str, Any] = {
    "validate_formats": True,
    "email_options": jsonschema_rs.EmailOptions(allow_display_text=False),
    "offline": True,  # or references are fetched, from the network and from files
}
_CLASSES = {
    4: jsonschema_rs.Draft4Validator,
    6: jsonschema_rs.Draft6Validator,
    7: jsonschema_rs.Draft7Validator,
    19: jsonschema_rs.Draft201909Validator,
    20: jsonschema_rs.Draft202012Validator,
}


@lru_cache(maxsize=16)
def compiled(schema: str, draft: int) -> jsonschema_rs.Validator:
    """Raises ValueError for a schema that cannot be used."""
    # Whoever writes `uuid` under an older draft means it too.
    newer = {
        name: jsonschema_rs.Draft202012Validator({"format": name}, **_OPTIONS).is_valid
        for name in {*FORMATS} - {*jsonschema_rs.known_formats(draft)}
    }
    keywords: Any = {PYTHON_PATTERN: _PythonPattern}
    return _CLASSES[draft](schema, formats=newer, keywords=keywords, mask=_VALUE, **_OPTIONS)


class _PythonPattern:
    def __init__(self, _schema: Any, pattern: str, _path: Any) -> None:
        self._pattern = pattern

    def validate(self, value: Any) -> None:
        import regex

        if isinstance(value, str) and not regex.search(self._pattern, value):
            raise ValueError(f'{_VALUE} does not match "{self._pattern}"')


def describe(error: ValidationError) -> str:
    """Where the value is wrong, and how."""
    error = _nearest(error)
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    return f"${''.join(steps)}: {_reason(error)}"


def _reason(error: ValidationError) -> str:
    kinds, message = ValidationErrorKind, error.message
    match error.kind:
        case kinds.PropertyNames(inner):
            return f"the name {_reason(inner)}"
        case kinds.AdditionalProperties(names) | kinds.UnevaluatedProperties(names):
            return f"no such property is allowed: {', '.join(map(repr, names))}"
        case kinds.FalseSchema():
            return "nothing is allowed here"
        case kinds.Enum(options):  # its own message names only two
            message = f"{_VALUE} is not one of {json.dumps(options, ensure_ascii=False)}"
        case _ if types := _types(error):
            message = f"{_VALUE} is not of type {' or '.join(map(repr, types))}"
    shown = json.dumps(error.instance, ensure_ascii=False, default=str)
    return message.replace(_VALUE, shown[:40] + "…" * (len(shown) > 40))


def _types(error: ValidationError) -> list[str]:
    """The types that would do, if the value's own is what is wrong."""
    if isinstance(error.kind, ValidationErrorKind.Type):
        return error.kind.types
    branches = error.kind.context if isinstance(error.kind, _UNIONS) else []
    wanted = [
        [
            name
            for each in errors
            if each.instance_path == error.instance_path
            for name in _types(each)
        ]
        for errors in branches
    ]
    return [*dict.fromkeys(chain(*wanted))] if all(wanted) else []


def _nearest(error: ValidationError) -> ValidationError:
    """Of a union that nothing fits, the error of the branch that the value was meant for."""
    if not isinstance(error.kind, _UNIONS):
        return error

    def distance(errors: list[ValidationError]) -> tuple[bool, bool, int]:
        mistyped = any(_types(e) for e in errors if e.instance_path == error.instance_path)
        return mistyped, any(e.kind.name == "const" for e in errors), len(errors)

    best, *others = sorted(error.kind.context, key=distance)
    is_clear = not others or distance(best) < distance(others[0])
    return _nearest(best[0]) if is_clear and not _types(error) else error


def _serve() -> None:
    """A request gets a verdict, and after `false` the errors. Taking too long ends the process."""

    def answer(value: object) -> None:
        print(json.dumps(value), flush=True)

    for line in sys.stdin.buffer:
        schema, draft, value, to_decide, to_explain = json.loads(line)
        # Its timer is a thread of C's, so it fires while the validator holds the GIL.
        faulthandler.dump_traceback_later(to_decide, exit=True)
        try:
            validator = compiled(schema, draft)
            fits = validator.is_valid(value)
        except ValueError as error:
            answer(describe(error) if isinstance(error, ValidationError) else str(error))
        else:
            answer(fits)
            if not fits:
                faulthandler.dump_traceback_later(to_explain, exit=True)
                answer([describe(e) for e in islice(validator.iter_errors(value), _MOST_ERRORS)])
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve()
