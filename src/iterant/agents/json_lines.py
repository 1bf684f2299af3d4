"""Reading a stream of JSON events, of which any may be unknown or damaged."""

import json
import time
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from iterant.agents.base import Transcript
from iterant.agents.usage import list_price, total
from iterant.events import Event, TextStreamed, ToolCalled, ToolReturned
from iterant.models.base import Tokens

# What comes of reading JSON whose shape is not the expected one.
_DAMAGED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_LONGEST_TEXT = 100_000


class JsonTranscript(Transcript):
    """A line that is no event is shown as text, and is the message if no event gave one."""

    provider: ClassVar[str] = ""  # whose list prices its requests

    def __init__(self) -> None:
        super().__init__()
        self.began = time.time()
        self.log: SessionLog | None = None
        self.requests: dict[Hashable, Tokens] = {}
        self._prices: dict[Hashable, float | None] = {}
        self._is_stream = False
        self._plain = ""
        self._tools: dict[str, str] = {}  # names, by the id of the call

    def take(self, event: dict[str, Any]) -> list[Event] | None:
        """What to show of an event, or None if its type is unknown. It may raise."""
        raise NotImplementedError

    def logged(self, record: dict[str, Any]) -> None:
        """Take in a record of `log`. It may raise."""

    def read(self, line: str) -> list[Event]:
        self._read_log()
        with suppress(*_DAMAGED):
            data = json.loads(line)
            taken = [self.take(event) for event in (data if isinstance(data, list) else [data])]
            if any(shown is not None for shown in taken):
                self._is_stream = True
                return [event for shown in taken for event in shown or ()]
            if self._is_stream and "type" in data:
                return []
        text = line.rstrip("\r\n") + "\n"
        self._plain = (self._plain + text)[-_LONGEST_TEXT:]
        return [TextStreamed(text=text)]

    def close(self, exit_code: int | None, errors: str) -> None:
        self._read_log()
        if self._is_stream and self.message is None:
            self.message = self._plain.strip()

    def used(self, request: Hashable, model: str, tokens: Tokens) -> None:
        """Count one request to the model, in place of what was known of it."""
        if self.requests.get(request) != tokens:
            self.requests[request] = tokens
            self._prices[request] = list_price(self.provider, model, tokens)
            self.tokens = total(self.requests.values())
            prices = [price for price in self._prices.values() if price is not None]
            self.cost = sum(prices) if len(prices) == len(self._prices) else None

    def said(self, text: Any) -> Event:
        self.message = string(text)
        return TextStreamed(text=f"{text}\n")

    def called(self, id_: Any, name: Any, arguments: Any) -> Event:
        self._tools[id_] = string(name)
        return ToolCalled(name=name, arguments={**(arguments or {})}, id=str(id_))

    def returned(self, id_: Any, text: Any, is_error: object) -> Event:
        name, said = self._tools.get(id_, "tool"), string(text or "")
        return ToolReturned(name=name, text=said, is_error=bool(is_error), id=str(id_))

    def _read_log(self) -> None:
        for record in self.log.new_records() if self.log else ():
            with suppress(*_DAMAGED):
                self.logged(record)


class SessionLog:
    """The agent's own record of a call, for one whose stream tells its usage only at the end.

    It is no public interface of the agent's, so nothing depends on its being there.
    """

    def __init__(self, folder: Path, pattern: str, since: float) -> None:
        self._folder, self._pattern = folder, pattern
        self._since = since  # a session that is resumed holds earlier calls too
        self._path: Path | None = None
        self._position = 0

    def new_records(self) -> list[dict[str, Any]]:
        records = []
        with suppress(OSError, ValueError):
            self._path = self._path or max(self._folder.glob(self._pattern))
            with self._path.open("rb") as file:
                file.seek(self._position)
                while (line := file.readline()).endswith(b"\n"):
                    self._position += len(line)
                    with suppress(*_DAMAGED):
                        record = json.loads(line)
                        if datetime.fromisoformat(record["timestamp"]).timestamp() >= self._since:
                            records.append(record)
        return records


def string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value
