"""Whether a JSON or YAML record is done, and the edits that say so in the file's own style."""

import json
import re
from collections.abc import Sequence

from iterant.plans.base import Edit
from iterant.plans.fields import as_text, fields, first_text, plain
from iterant.yaml_tree import Entries, Entry, Node, Problem, Scalar

FLAGS = "passes passed passing complete completed done iscomplete iscompleted isdone implemented"
STATUS = "status state"
_TRUE_FOR = {"false": "true", "no": "yes", "n": "y", "off": "on", "0": "1", "": "true"}
_DONE = "done complete completed finished closed passed passing passes implemented resolved"
_SKIPPED = "cancelled canceled deferred skipped skip wontfix wontdo dropped obsolete onhold"


def is_done(record: Node) -> bool:
    """A flag outranks a status, which loops often leave as it was."""
    if flags := fields(record, FLAGS):
        return all(map(_says_done, flags))
    return any(map(_says_done, fields(record, STATUS)))


def skip_reason(record: Node) -> str:
    status = first_text(record, STATUS)
    return f"its status is {status}" if plain(status) in _SKIPPED.split() else ""


def _says_done(entry: Entry) -> bool:
    value = as_text(entry.value)
    is_date = re.match(r"\d{4}-\d\d-\d\d", value)  # as in `completed: 2026-01-31`
    return plain(value) in (*_TRUE_FOR.values(), *_DONE.split()) or bool(is_date)


class Marker:
    """`records` are all the file's tasks, whose words for being done are used again."""

    def __init__(self, text: str, records: Sequence[Node], *, is_json: bool, key: str) -> None:
        self._text = text
        self._is_json = is_json
        flags = [entry for record in records for entry in fields(record, FLAGS)]
        statuses = [entry for record in records for entry in fields(record, STATUS)]
        words = [as_text(entry.value) for entry in statuses if _says_done(entry)]
        self._word = next((word for word in words if word.isalpha()), "")
        self._key = next((entry.key for entry in flags + statuses), key)

    def edits(self, record: Node) -> list[Edit]:
        if isinstance(record, Scalar):
            return [self._expand(record)]
        assert isinstance(record, Entries)
        own = [entry for entry in record.entries if record.start <= entry.start < record.end]
        if self._text[record.start] == "&" or not own:
            raise _shared(record.line)
        merged = [entry for entry in fields(record, f"{FLAGS} {STATUS}") if entry not in own]
        added = [entry.key for entry in merged if not _says_done(entry)]
        if not fields(record, f"{FLAGS} {STATUS}"):
            added = [self._key]
        return self.changes(record) + [self._insert(record, own, key) for key in added]

    def changes(self, record: Node) -> list[Edit]:
        """For the fields that it has already."""
        return [
            self._replace(entry)
            for entry in fields(record, f"{FLAGS} {STATUS}")
            if isinstance(record, Entries) and record.start <= entry.start < record.end
            if not _says_done(entry)
        ]

    def _value(self, key: str, old: str = "") -> str:
        if plain(key) in FLAGS.split():
            new = _TRUE_FOR.get(old.lower(), "true")
        elif self._word:
            return self._word
        else:
            new = "passing" if old.lower() == "failing" else "done"
        return new.upper() if old.isupper() else new.title() if old[:1].isupper() else new

    def _replace(self, entry: Entry) -> Edit:
        value = entry.value
        if not isinstance(value, Scalar):
            raise Problem(entry.line, f"{entry.key!r} holds several values; make it one word.")
        written = self._text[value.start : value.end].rstrip()
        if value.start < entry.start or written.startswith("&"):
            raise _shared(entry.line)
        new = self._value(entry.key, as_text(value))
        if written[:1] in ("'", '"'):
            new = written[0] + new + written[0]
        elif self._is_json and new not in ("true", "1"):
            new = json.dumps(new)
        return Edit(value.start, value.start + len(written), new if written else f" {new}")

    def _field(self, key: str, colon: str = ": ") -> str:
        value = self._value(key)
        if self._is_json:
            key, value = json.dumps(key), value if value == "true" else json.dumps(value)
        return key + colon + value

    def _insert(self, record: Entries, own: list[Entry], key: str) -> Edit:
        text, last = self._text, own[-1]
        if text[record.start] == "{":
            gap = text[len(text[: last.start].rstrip()) : last.start]
            colon = ": " if text[last.end + 1].isspace() or not self._is_json else ":"
            gap = gap[gap.rfind("\n") :] if "\n" in gap else gap or colon[1:]
            if isinstance(last.value, Scalar) and last.value.start > last.start:
                return Edit(last.value.end, last.value.end, f",{gap}{self._field(key, colon)}")
            return Edit(last.start, last.start, f"{self._field(key, colon)},{gap}")
        indent = "\n" + " " * self._column(last.start)
        for entry in reversed(own):
            end = (text + "\n").index("\n", entry.start)
            if isinstance(entry.value, Scalar) and entry.start < entry.value.end <= end:
                return Edit(end, end, indent + self._field(key))
        return Edit(last.start, last.start, self._field(key) + indent)

    def _expand(self, title: Scalar) -> Edit:
        """A task that is only a string has no room for a field, and so becomes a record."""
        written = self._text[title.start : title.end].rstrip()
        before = self._text[title.start - self._column(title.start) : title.start]
        if written.startswith("&"):
            raise _shared(title.line)
        if self._is_json:
            new = f'{{"title": {written}, {self._field(self._key)}}}'
        elif before.strip() == "-" and "\n" not in written:
            new = f"title: {written}\n{' ' * len(before)}{self._field(self._key)}"
        else:
            new = f"{{title: {json.dumps(title.text, ensure_ascii=False)}, "
            new += self._field(self._key) + "}"
        return Edit(title.start, title.start + len(written), new)

    def _column(self, position: int) -> int:
        return position - self._text.rfind("\n", 0, position) - 1


def _shared(line: int) -> Problem:
    return Problem(
        line, "an anchor shares this with other tasks, so it cannot be ticked alone; write it out."
    )
