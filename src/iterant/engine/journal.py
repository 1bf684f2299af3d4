"""A run's append-only record, and its replay after a stop or a crash.

A strategy checkpoints its small state at each iteration. A resumed run starts from the last
checkpoint, and each step that finished after it is answered from the record. Steps are known by
name and count ("work#2"), never by their content, so a later release with other prompts or more
events still finds them.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from pydantic_core import to_json

from iterant import keys
from iterant.engine import codec
from iterant.models.base import Message
from iterant.store.blobs import map_strings
from iterant.store.runs import Entry, Lease, Store

# Steps that run at once finish in any order, so each branch counts its own.
_branch: ContextVar[str] = ContextVar("branch", default="")


class Journal:
    def __init__(
        self,
        store: Store,
        lease: Lease,
        past: Sequence[Entry],
        *,
        clock: Callable[[], float],
        secrets: tuple[str, ...],
    ) -> None:
        self._store = store
        self._lease = lease
        self._clock = clock
        self._secrets = secrets
        self._past = past
        self._counts: Counter[str] = Counter()
        self._unsaved: list[Entry] = []
        self._messages: list[Message] = []
        self._by_identity: dict[int, tuple[Message, int]] = {}
        self._by_content: dict[int, int] = {}
        self._last_referred: tuple[list[Message], list[list[int]]] = ([], [])
        self._finished: dict[str, Any] = {}
        for entry in past:
            if entry.kind == "message":
                self._remember(codec.load(Message, entry.data))
            elif entry.kind in ("checkpoint", "abandoned"):
                self._finished.clear()
            elif entry.key is not None:
                self._finished[entry.key] = entry.data
        self._forget_last_overflows()

    def past(self, kind: str) -> list[Any]:
        """The data of the entries of this kind that were written before the run was resumed."""
        return [entry.data for entry in self._past if entry.kind == kind]

    def last_checkpoint(self) -> tuple[Any, bool]:
        """Its data or None, and whether the run came to an orderly end after it."""
        ended = False
        for entry in reversed(self._past):
            if entry.kind == "checkpoint":
                return entry.data, ended
            ended = ended or (entry.kind == "event" and entry.data["event"] == "RunEnded")
        return None, ended

    @property
    def last_written(self) -> float:
        """The time of the last entry before the run was resumed."""
        return self._past[-1].at if self._past else 0.0

    def cut_off(self) -> list[str]:
        """The keys of the steps whose effect had begun, and that never finished."""
        begun = (key.rpartition("/begun#")[0] for key in self._finished)
        return [key.rpartition("/")[2] for key in begun if key and key not in self._finished]

    def next_key(self, name: str) -> str:
        name = _branch.get() + name
        self._counts[name] += 1
        return f"{name}#{self._counts[name]}"

    @contextmanager
    def branch(self, name: str) -> Iterator[None]:
        token = _branch.set(name and f"{name}/")  # keys already hold their parents' names
        try:
            yield
        finally:
            _branch.reset(token)

    def is_between_iterations(self) -> bool:
        """Whether there is no step to replay."""
        return not self._finished

    def has(self, key: str) -> bool:
        return key in self._finished

    def will_replay(self, name: str) -> bool:
        """Whether the next step of this name was finished before the run was resumed."""
        name = _branch.get() + name
        return self.has(f"{name}#{self._counts[name] + 1}")

    def recall(self, key: str) -> Any:
        return self._finished[key]

    def add(self, kind: str, data: Any, key: str | None = None) -> None:
        """Queue an entry. It is written with the next `write` or `flush`."""
        self._unsaved.append(Entry(kind, self.redacted(data), key, self._clock()))

    def write(self, kind: str, data: Any, key: str | None = None) -> None:
        self.add(kind, data, key)
        self.flush()

    def flush(self) -> None:
        if self._unsaved:
            self._store.append(self._lease, self._unsaved)
            self._unsaved = []

    def flush_soon(self) -> None:
        """Write with the next step, or as soon as the run waits for anything."""

        def flush() -> None:
            with suppress(Exception):  # the entries stay queued, so the next write raises
                self.flush()

        asyncio.get_running_loop().call_soon(flush)

    def checkpoint(self, data: Any) -> None:
        """It can wait for the next write: until then, the steps before it can be replayed."""
        self.add("checkpoint", data)
        self.flush_soon()
        self._finished.clear()
        self._counts.clear()

    def abandon_iteration(self) -> None:
        """Drop the steps since the last checkpoint, because what they built on has changed."""
        self.add("abandoned", None)
        self._finished.clear()

    def close(self, status: str, outcome: dict[str, Any]) -> None:
        last, self._unsaved = self._unsaved, []
        self._store.release(self._lease, status, self.redacted(outcome), last)

    def redacted(self, data: Any) -> Any:
        if not self._secrets or not self._may_hold_secret(data):
            return data
        return map_strings(data, lambda text: keys.redact(text, self._secrets))

    def refer(self, messages: Sequence[Message]) -> list[list[int]]:
        """The messages as spans of numbers, after adding those that the journal lacks."""
        known, spans = self._last_referred
        given = list(messages)
        if given[: len(known)] != known:  # mostly, a history has only grown at its end
            known, spans = [], []
        spans = [list(span) for span in spans]
        for number in map(self._number, given[len(known) :]):
            if spans and spans[-1][1] == number:
                spans[-1][1] += 1
            else:
                spans.append([number, number + 1])
        if len(given) > 1:
            self._last_referred = given, spans
        return spans

    def resolve(self, spans: Sequence[Sequence[int]]) -> list[Message]:
        return [message for start, end in spans for message in self._messages[start:end]]

    def _may_hold_secret(self, data: Any) -> bool:
        """JSON escapes each character by itself, so one search of it stands for a walk."""
        try:
            text = to_json(data)
            return any(to_json(secret)[1:-1] in text for secret in self._secrets)
        except ValueError:  # half a surrogate pair, or a value that is not JSON
            return True

    def _number(self, message: Message) -> int:
        # By identity first: a long history is referred to again at every step.
        if known := self._by_identity.get(id(message)):
            return known[1]
        number = self._by_content.get(_sketch(message))
        if number is None or self._messages[number] != message:
            self.add("message", codec.dump(message, brief=True))
            return self._remember(message)
        self._by_identity[id(message)] = (message, number)
        return number

    def _remember(self, message: Message) -> int:
        number = len(self._messages)
        self._messages.append(message)
        self._by_identity[id(message)] = (message, number)
        self._by_content[_sketch(message)] = number
        return number

    def _forget_last_overflows(self) -> None:
        # An overflow that was coped with is replayed, so that the steps after it line up. One
        # that ended the run is tried again: the user may have come back with a larger context.
        for key in reversed([key for key in self._finished if "model:" in key]):
            if "overflow" not in self._finished[key]:
                break
            del self._finished[key]


def _sketch(message: Message) -> int:
    calls = [(call.id, call.name, call.arguments_json) for call in message.tool_calls]
    return hash((message.role, message.text, message.images, message.call_id, *calls))
