"""Reading JSON from what a model wrote: a reply's text, or a call's arguments."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

from iterant.models.base import Reply
from iterant.models.reasoning import answer_of

# json-repair is slow on long, badly broken text.
LONGEST_REPAIR = 20_000

_FENCED = re.compile(
    r"^[ \t]*```(?:json\w*)?[ \t]*\r?\n((?:(?!^```).)*?)```[ \t\r]*$", re.S | re.M | re.I
)
_STRING = r'"(?:[^"\\]|\\.)*+"'
# An apostrophe opens a string only where a key or a value may start.
_TOKEN = re.compile(rf"""{_STRING}|(?<=[{{\[(,:=])\s*+'(?:[^'\\]|\\.)*+'|["{{}}\[\]()]""", re.S)
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)])[ \t]+(\S.*)$", re.M)
_LAST_COMMA = re.compile(rf"({_STRING}?)|,\s*(?=[}}\]])", re.S)


def read_json(reply: Reply) -> Any:
    """The JSON value in a reply. The `ValueError` for none is worded for the model."""
    text = reply.message.text.strip().lstrip("\ufeff")
    try:
        value = _strict(text)
    except ValueError:
        pass
    else:
        # A number that was cut off still parses.
        if not reply.cut_off or isinstance(value, dict | list | str):
            return value
    if reply.cut_off:
        raise ValueError("The reply hit the length limit before its JSON ended. Write less.")
    text = answer_of(text).strip()
    if not text:
        raise ValueError("The reply was empty. Answer with JSON.")
    for candidate in _candidates(text):
        try:
            return _repaired(candidate)
        except ValueError:
            continue
    raise ValueError(f"The reply is not valid JSON ({_fault(text)}). Answer with JSON alone.")


def list_items(reply: Reply) -> list[str]:
    """The items of a Markdown list, less one that the length limit may have cut."""
    items = _LIST_ITEM.findall(answer_of(reply.message.text))
    return items[:-1] if reply.cut_off else items


def read_arguments(raw: Any) -> dict[str, Any]:
    """A call's arguments. They may be unwrapped, but nothing that is missing is guessed."""
    if raw is None or (isinstance(raw, str) and not raw.strip()):
        return {}
    value = _unwrapped(raw) if isinstance(raw, str) else raw
    if isinstance(value, str) and value.lstrip().startswith("{"):  # encoded twice
        value = _unwrapped(value)
    if not isinstance(value, dict):
        raise ValueError("they must be one JSON object")
    return value


def read_value(text: str) -> Any:
    """JSON, or a slip with one meaning: a raw line break, a last comma, a Python literal."""
    for reading in (_strict, _without_last_commas, _python):
        try:
            return reading(text)
        except ValueError:
            continue
    raise ValueError(_fault(text))


def closing(text: str, start: int) -> int | None:
    """The position just after the bracket that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        mark = token.group()
        if mark == '"':  # a string that never ends
            return None
        depth += (mark in ("{", "[", "(")) - (mark in ("}", "]", ")"))
        if depth == 0:
            return token.end()
    return None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)


def _strict(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _without_last_commas(text: str) -> Any:
    return _strict(_LAST_COMMA.sub(lambda found: found[1] or "", text))


def _python(text: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _strict(json.dumps(ast.literal_eval(text.strip())))
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _fault(text: str) -> str:
    try:
        _strict(text)
    except ValueError as error:
        return str(error)
    return "it has an unexpected form"


def _unwrapped(text: str) -> Any:
    try:
        return _strict(text)
    except ValueError as error:
        start = text.find("{")
        end = closing(text, start) if start >= 0 and "[" not in text[:start] else None
        if end is None:
            raise
        # More data after the object means that it ended early, or that there are two.
        rest = text[end:].replace(text[start:end], "")
        if re.search(r'[{"]', rest):
            raise error from None
        return read_value(text[start:end])


def _candidates(text: str) -> Iterator[str]:
    """The parts of a reply that may be its JSON, the likeliest first."""
    spans: list[str] = []
    position = 0
    opener = re.compile(r"""\{\s*(?:["'}/]|\w+\s*:)|\[\s*(?:["'{\[\]\d-]|true|false|null)""")
    while found := opener.search(text, position):
        end = closing(text, found.start())
        if end is None:
            spans.clear()  # neither its parts nor an earlier draft is the answer
            break
        spans.append(text[found.start() : end])
        position = end
    if not text.startswith(("{", "[")):
        yield from (block.strip() for block in reversed(_FENCED.findall(text)))
    if not spans:
        yield text
    # An answer follows its drafts, and a short list in prose is often a citation such as [1].
    lists = sorted((span for span in spans if span[0] == "["), key=len, reverse=True)
    objects = [span for span in reversed(spans) if span[0] == "{"]
    longest_is_a_list = lists and len(lists[0]) > max(map(len, objects), default=0)
    yield from lists + objects if longest_is_a_list else objects + lists


def _repaired(text: str) -> Any:
    try:
        return read_value(text)
    except ValueError:
        whole = text.startswith(("{", "[")) and closing(text, 0) == len(text)
        if not whole or len(text) > LONGEST_REPAIR:
            raise
    import json_repair

    try:
        value = json_repair.loads(text, skip_json_loads=True)
    except RecursionError:
        value = None
    if not value or not isinstance(value, dict | list):
        raise ValueError("it is beyond repair")
    return _strict(json.dumps(value))
