"""The results: appended to while tasks run, replaced whole before and after, and tabulated."""

import contextlib
import csv
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from iterant.errors import MachineError, UsageError
from iterant.fronts.batch.defaults import digest
from iterant.fronts.batch.manifest import Result
from iterant.wording import as_cell

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FIRST = ("id", "status", "verified", "result")
_LAST = ("failed", "reason", "iterations", "input_tokens", "output_tokens", "cost", "run")
_IF_FILLED = ("workspace", "proof", "warnings")
_MOST_FIELDS = 100


class ResultsFile:
    def __init__(self, out: object) -> None:
        if not isinstance(out, str | os.PathLike) or not os.fspath(out) or "\0" in str(out):
            raise UsageError(f"out must be a path such as results.jsonl, not {out!r}.")
        named = Path(out).expanduser()
        if str(out) == "-" or (named.exists() and not named.is_file()):
            raise UsageError(f"{out} is not a file; give --out one, such as results.jsonl.")
        self.path = named.resolve()
        ending = self.path.suffix.lower()
        if ending in (".xlsx", ".xls"):
            raise UsageError("Results are not written as a workbook; give --out results.csv.")
        self._separator = _SEPARATORS.get(ending)
        # A spreadsheet changes a table that it saves, so a table is never read back.
        self.lines = _beside(self.path, ".jsonl") if self._separator else self.path
        self.names = list(dict.fromkeys([self.path.name, self.lines.name]))
        self.old = _beside(self.lines, ".old")
        self._lock = self.path.with_name(f".{self.lines.name}.lock")
        self._id_file = self.path.with_name(f".{self.lines.name}.id")
        self.own_files = {self.path, self.lines, self.old, self._lock, self._id_file}

    def refuse_as_input(self, tasks: Path) -> None:
        for path in self.own_files:
            with contextlib.suppress(OSError, ValueError):
                if path.samefile(tasks):
                    raise UsageError(f"The results would replace {tasks}; give another --out.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self._lock, timeout=0, thread_local=False)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UsageError(
                f"Another batch is writing {self.path}; wait for it, or give another --out."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write {self.path} ({error.strerror}); give another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def tag(self, is_used: Callable[[str], bool]) -> str:
        """What the batch's runs are stored under. Whoever removes the results starts a new one."""

        def current() -> str:
            mark = self._id_file.read_bytes().hex() if self._id_file.exists() else ""
            return f"batch-{digest(str(self.path), mark)}"

        with self._write_errors():
            if not self.lines.exists() and is_used(current()):
                self._id_file.write_text(secrets.token_hex(8))
            return current()

    def load_earlier(self, adopt: Callable[[Result], bool]) -> int:
        """Offer each earlier result. Those that are not wanted are kept aside, and counted."""
        if not self.lines.exists():
            if self.path.exists() and self.path.stat().st_size:
                raise self._foreign(f"{self.lines.name} is not beside it")
            return 0
        unwanted = 0
        with self._write_errors(), contextlib.ExitStack() as stack:
            for _ in self.read():  # nothing is written until all of the file is known to be ours
                pass
            aside = None
            for result in self.read():
                if not adopt(result) and result["run"]:
                    aside = aside or stack.enter_context(self.old.open("a", encoding="utf-8"))
                    aside.write(_line(result))
                    unwanted += 1
        return unwanted

    def read(self) -> Iterator[Result]:
        with self.lines.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    result = json.loads(line)
                except (ValueError, RecursionError):
                    # Torn by a crash. The store still has the run, so it costs nothing to redo.
                    start = line.strip(b"\0 \r\n")[:5]
                    if b'{"id"'.startswith(start):
                        continue
                    result = None
                if not _is_result(result):
                    raise self._foreign(f"line {number} of {self.lines.name} is not a result")
                yield result

    def rewrite(self, results: Iterable[Result]) -> None:
        with self._replacing(self.lines, "utf-8") as file:
            file.writelines(map(_line, results))

    def write_table(self) -> None:
        if self._separator:
            # Without the mark, Excel takes UTF-8 for the local code page.
            with self._replacing(self.path, "utf-8-sig") as file:
                _write_table(file, self.read, self._separator)

    def append(self, result: Result) -> None:
        with self._write_errors(), self.lines.open("ab") as file:
            file.write(_line(result).encode())

    @contextlib.contextmanager
    def _replacing(self, path: Path, encoding: str) -> Iterator[TextIO]:
        partial = path.with_name(f".{path.name}.partial")
        with self._write_errors():
            try:
                with partial.open("w", encoding=encoding, errors="replace", newline="") as file:
                    if path.exists():
                        shutil.copymode(path, partial)
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MachineError(
                f"Could not write {self.path} ({error.strerror}); "
                "put that right and run the same command again, which repeats no finished work."
            ) from error

    def _foreign(self, why: str) -> UsageError:
        return UsageError(
            f"{self.path} holds something other than a batch's results ({why}); "
            "remove it, or give another --out."
        )


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _line(result: Result) -> str:
    return json.dumps(result) + "\n"


def _is_result(value: object) -> bool:
    kinds = {"fingerprint": str, "status": str, "usage": dict, "criteria": list, "reason": str}
    return (
        isinstance(value, dict)
        and {"run", "verified", "max_iterations"} <= value.keys()
        and all(isinstance(value.get(name), kind) for name, kind in kinds.items())
    )


def _write_table(file: TextIO, read: Callable[[], Iterator[Result]], separator: str) -> None:
    """With cells that a spreadsheet shows and never runs."""
    fields: dict[str, None] = {}
    filled: set[str] = set()
    for result in read():
        filled.update(filter(result.get, _IF_FILLED))
        if len(fields) < _MOST_FIELDS:
            fields |= dict.fromkeys(_data(result))
    columns = [*_FIRST, *list(fields)[:_MOST_FIELDS], *_LAST]
    columns += [name for name in _IF_FILLED if name in filled]
    # All text is quoted: where semicolons separate, `a;=b` would otherwise be cut into two cells.
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(file, delimiter=separator).writerow(re.sub("[;\t]", " ", c) for c in columns)
    for result in read():
        failed = "\n".join(c["text"] for c in result["criteria"] if not c["passed"])
        warnings = "\n".join(each["text"] for each in result.get("warnings", ()))
        cells = result | result["usage"] | _data(result) | {"failed": failed, "warnings": warnings}
        writer.writerow(_cell(cells.get(column)) for column in columns)


def _data(result: Result) -> dict[str, Any]:
    data = result.get("data")
    return {f"data.{name}": value for name, value in data.items()} if isinstance(data, dict) else {}


def _cell(value: Any) -> str | float:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return as_cell(text)
