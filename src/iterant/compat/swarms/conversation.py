"""An instance's replies, and the forms in which `run` returns them."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from iterant.errors import UsageError

Said = dict[str, str]


class Conversation(list[Said]):
    """A list of `{"role": …, "content": …}`, with the names that Swarms reads it by."""

    @property
    def conversation_history(self) -> list[Said]:
        return self

    def add(self, role: str, content: str) -> None:
        self.append({"role": role, "content": content})

    def to_dict(self) -> list[Said]:
        return _copied(self)

    def get_str(self) -> str:
        return _text(self)

    return_history_as_string = get_str


def _copied(messages: Sequence[Said]) -> list[Said]:
    return [dict(message) for message in messages]


def _text(messages: Sequence[Said]) -> str:
    return "\n\n".join(f"{message['role']}: {message['content']}" for message in messages)


def _last(messages: Sequence[Said]) -> str:
    return messages[-1]["content"]


def _yaml(messages: Sequence[Said]) -> str:
    import yaml

    return yaml.safe_dump(_copied(messages), sort_keys=False)


_FORMS: dict[str, Callable[[Sequence[Said]], Any]] = {
    **dict.fromkeys(("dict", "dictionary", "list"), _copied),
    **dict.fromkeys(("string", "str", "all"), _text),
    **dict.fromkeys(("final", "last"), _last),
    "json": lambda messages: json.dumps(_copied(messages), ensure_ascii=False),
    "yaml": _yaml,
    "dict-all-except-first": lambda messages: _copied(messages[1:]),
    "str-all-except-first": lambda messages: _text(messages[1:]),
    "list-final": lambda messages: [_last(messages)],
    "dict-final": lambda messages: (_last(messages), _last(messages)),
}


def form(output_type: object) -> Callable[[Sequence[Said]], Any]:
    if not isinstance(output_type, str) or output_type not in _FORMS:
        raise UsageError(
            f"There is no output_type {output_type!r}; use one of {', '.join(_FORMS)}."
        )
    return _FORMS[output_type]
