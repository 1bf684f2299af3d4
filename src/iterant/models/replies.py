"""Reading what a model wrote: JSON in a reply or in a call's arguments, and its reasoning."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

from iterant.models.base import Reply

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
_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    # What gpt-oss writes between its reasoning and its answer.
    "<|start|>assistant<|channel|>final": "<|message|>",
    "<|channel|>final": "<|message|>",
}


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
    text = _without_reasoning(text).strip()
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
    items = _LIST_ITEM.findall(_without_reasoning(reply.message.text))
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
            spans.clear()  # neither its parts nor an earlier accumulator is the answer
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


class ReasoningSplitter:
    """Splits a stream into reasoning and text. Only leading blocks count as reasoning."""

    def __init__(self) -> None:
        self._held = ""
        self._closer: str | None = None
        self._reasoned = False
        self._answering = False

    def feed(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text that this piece settles."""
        if self._answering:
            return "", piece
        self._held += piece
        thought = ""
        while True:
            if self._closer:
                before, found, after = self._held.partition(self._closer)
                if not found:  # the end may be the first part of the closing tag
                    keep = len(self._closer)
                    self._held = before[-keep:]
                    return thought + before[:-keep], ""
                thought += before
                self._held, self._closer, self._reasoned = after, None, True
            start = self._held.lstrip()
            if opener := next((tag for tag in _REASONING_TAGS if start.startswith(tag)), None):
                self._held, self._closer = start[len(opener) :], _REASONING_TAGS[opener]
            elif any(tag.startswith(start) for tag in _REASONING_TAGS):
                return thought, ""
            else:
                self._answering = True
                return thought, self.flush()[1]

    def flush(self) -> tuple[str, str]:
        """What is still held when the stream ends. A block that never closed is reasoning."""
        held, self._held = self._held, ""
        if self._closer:
            return held, ""
        return "", held.lstrip() if self._reasoned else held


def without_unopened_reasoning(text: str) -> str:
    """Drop reasoning whose opening tag was in the prompt. A tag that is only quoted stays."""
    before, found, after = text.partition("</think>")
    if not found or "<think>" in before:
        return text
    line = re.sub(r"\\.", "", before.rpartition("\n")[2])
    quoted = line.count('"') % 2 or before.count("`") % 2 or line.endswith("'")
    in_a_sentence = line.endswith(" ") and re.match(r" \w|[.,;:)]", after)
    return text if quoted or in_a_sentence else after.lstrip()


def _without_reasoning(text: str) -> str:
    """A whole reply without its reasoning."""
    splitter = ReasoningSplitter()
    return without_unopened_reasoning(splitter.feed(text)[1] + splitter.flush()[1])
