"""From the YAML tree to typed settings, remembering the line of each value."""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from iterant.config.masking import mask_text
from iterant.config.settings import (
    AS_SECONDS,
    CallerKey,
    IterativeConfig,
    Memory,
    Section,
    Settings,
)
from iterant.keys import holds_secret
from iterant.options import OPTIONS
from iterant.yaml_tree import Entries, Entry, Items, Node, Problem, Scalar

Location = tuple[str | int, ...]

_SANDBOX_KEYS = ("sandbox", *(name for name, option in OPTIONS.items() if option.sandbox))
_COMMAND_KEYS = [name for name, o in OPTIONS.items() if o.meta == "CMD" and o.accepts != "Agent"]
_HOMES: dict[str, type[Section]] = {"iterative_config": IterativeConfig, "memory": Memory}
_FINITE = ConfigDict(allow_inf_nan=False)
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True)
class Place:
    location: Location  # in the settings
    key: str  # as the file spells it
    line: int

    def child(self, name: str | int, line: int, written: str | None = None) -> "Place":
        step = f"[{name}]" if isinstance(name, int) else f".{_printable(written or name)}"
        return Place((*self.location, name), (self.key + step).removeprefix("."), line)

    def problem(self, complaint: str) -> Problem:
        return Problem(self.line, f"{self.key or 'the file'} {complaint}")


class Reader:
    """Reads one file. What it noticed on the way stays in its attributes."""

    def __init__(self) -> None:
        self.places: dict[Location, Place] = {}
        self.ignored: list[str] = []
        self.flags_only: list[Place] = []
        self.unset: list[tuple[Place, str]] = []
        self.secrets: set[str] = set()
        self.only_servers = False  # the file is another program's list of MCP servers

    def settings(self, tree: Node) -> Settings:
        settings: Settings = self.value(Settings, tree, Place((), "", tree.line)) or Settings()
        return settings

    def value(self, annotation: Any, node: Node, place: Place) -> Any:
        """None stands for a value that is left to its default."""
        kind = _bare(annotation)
        self.places[place.location] = place
        is_null = isinstance(node, Scalar) and node.text is None
        if get_origin(kind) is dict:
            # A list of allowed tools with every line commented out must not allow them all.
            return {} if is_null else self._mapping(get_args(kind)[1], node, place)
        if is_null:
            return None
        if get_origin(kind) is list:
            return self._list(get_args(kind)[0], node, place)
        if isinstance(kind, type) and issubclass(kind, Section):
            return self._section(kind, node, place)
        if not isinstance(node, Scalar):
            raise place.problem(f"must be {_expected(annotation)}, not {_shape(node)}.")
        return self._scalar(annotation, node.text or "", place)

    def _list(self, kind: Any, node: Node, place: Place) -> list[Any]:
        if isinstance(node, Entries) and kind is not str:
            raise place.problem("must be a list; start each item with '- '.")
        values: list[Any] = []
        for item in node.items if isinstance(node, Items) else [node]:
            item_place = place.child(len(values), item.line)
            value = self.value(kind, _as_criterion(item, place), item_place)
            if value is not None:
                values.append(value)
        return values

    def _mapping(self, kind: Any, node: Node, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for entry in _entries(node, place):
            child = place.child(entry.key, entry.line)
            value = self.value(kind, entry.value, child)
            value = kind() if value is None else value
            if values.setdefault(entry.key, value) != value:
                raise child.problem("is set twice, to different values; keep one.")
        return values

    def _section(self, section: type[Section], node: Node, place: Place) -> Section:
        if section is CallerKey and isinstance(node, Scalar):
            node = Entries(node.line, [Entry(node.line, "key", node)])
        found: dict[str, list[tuple[Place, Node]]] = {}
        for name, entry in self._known_entries(section, node, place):
            found.setdefault(name, []).append(
                (place.child(name, entry.line, entry.key), entry.value)
            )
        values = {}
        for name, info in section.model_fields.items():
            value = self._field(info.rebuild_annotation(), found[name]) if name in found else None
            if value is not None:
                values[name] = value
            elif info.is_required():
                raise place.problem(f"has no {name}; add one.")
        return section(**values)

    def _field(self, annotation: Any, found: list[tuple[Place, Node]]) -> Any:
        """A key may come twice, or under two spellings, as long as nothing has to be dropped."""
        found = [pair for pair in found if pair[1] != Scalar(pair[1].line, None)] or found
        first, node = found[0]
        sections = [node for _, node in found if isinstance(node, Entries)]
        if len(sections) == len(found):
            entries = [entry for section in sections for entry in section.entries]
            return self.value(annotation, Entries(node.line, entries), first)
        value = self.value(annotation, node, first)
        for place, other in found[1:]:
            if self.value(annotation, other, place) != value:
                raise place.problem(f"has another value at line {first.line}; keep one.")
        return value

    def _known_entries(
        self, section: type[Section], node: Node, place: Place
    ) -> Iterator[tuple[str, Entry]]:
        names = {**{name: name for name in section.model_fields}, **section.spellings}
        known = {_fold(written): name for written, name in names.items()}
        for entry in _entries(node, place):
            inside = [entry]
            # `agent: claude` is a key, where AgentUp's `agent:` is a section.
            is_key = _fold(entry.key) in known and not isinstance(entry.value, Entries)
            if _fold(entry.key) == section.inlined and not is_key:
                inside = _entries(entry.value, place.child(entry.key, entry.line))
            for inner in inside:
                written = entry.key if inner is entry else f"{entry.key}.{inner.key}"
                name = known.get(_fold(written)) or known.get(_fold(inner.key))
                if name:
                    yield name, Entry(inner.line, written, inner.value)
                else:
                    self._unknown(section, inner.key, place.child(written, inner.line))

    def _unknown(self, section: type[Section], key: str, place: Place) -> None:
        folded = _fold(key)
        if section is Settings and folded in map(_fold, _SANDBOX_KEYS):
            self.flags_only.append(place)
            return
        if key.startswith(("x-", "$", ".")):  # a place for anchors, or a note for an editor
            return
        theirs = {_fold(name) for name in section.not_acted_on.split()}
        if folded not in theirs:
            ours = {_fold(name): name for name in (*section.model_fields, *section.spellings)}
            if section is Settings:  # a key that lost its indentation
                for home, inner in _HOMES.items():
                    ours = {_fold(name): f"{home}.{name}" for name in inner.model_fields} | ours
            close = difflib.get_close_matches(folded[:80], [*ours, *theirs], n=1, cutoff=0.75)
            if close and close[0] in ours:
                raise place.problem(f"is not a known key; did you mean {ours[close[0]]}?")
            if ":" in key:
                raise Problem(place.line, "a key here holds a ':'; put a space after it.")
        self.ignored.append(place.key)

    def _scalar(self, annotation: Any, written: str, place: Place) -> Any:
        if _is_command(written, place):
            return written  # its variables are the shell's, and may be set only when it runs
        result = substitute(written)
        self.unset += [(place, name) for name in result.unset]
        self.secrets.update(
            value
            for name, value in result.used.items()
            if holds_secret(name, value) or ("args" in place.location and not os.path.isabs(value))
        )
        if "\0" in result.text or re.search("[\ud800-\udfff]", result.text):
            raise place.problem("holds a character that is not text; remove it.")
        if place.location == ("name",):  # lessons are found by it, however it was typed
            return " ".join(unicodedata.normalize("NFC", result.text).split()) or None
        if _bare(annotation) is str:
            exact = not {"args", "env", "system", "system_prompt"}.isdisjoint(place.location)
            return result.text if exact else result.text.strip() or None
        text = unicodedata.normalize("NFKC", result.text).strip()
        if result.unset or not text:
            return None
        if _bare(annotation) is int and _GROUPED_NUMBER.fullmatch(text):
            text = text.replace(",", "")
        try:
            return TypeAdapter(annotation, config=_FINITE).validate_python(text)
        except ValidationError:
            shown = _printable(mask_text(text[:200], self.secrets))
            source = f" (from ${{{next(iter(result.used))}}})" if result.used else ""
            raise place.problem(
                f"must be {_expected(annotation)}, not '{shown}'{source}."
            ) from None


def _fold(key: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", key).casefold())


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:60])


def _bare(annotation: Any) -> Any:
    """The type without its constraints and its `| None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(arg for arg in get_args(annotation) if arg is not NoneType))
    return annotation


def _entries(node: Node, place: Place) -> list[Entry]:
    if isinstance(node, Entries):
        return node.entries
    if isinstance(node, Scalar) and node.text is None:
        return []
    raise place.problem("must hold `key: value` lines, with a space after each colon.")


def _shape(node: Node) -> str:
    return "a list" if isinstance(node, Items) else "a section (put text with ': ' in quotes)"


def _is_command(text: str, place: Place) -> bool:
    key = place.location[0]
    return key in _COMMAND_KEYS or (key == "criteria" and text.lower().startswith("passes:"))


def _as_criterion(node: Node, place: Place) -> Node:
    """YAML reads an unquoted `- passes: make test` as a section."""
    if place.location == ("criteria",) and isinstance(node, Entries) and len(node.entries) == 1:
        entry = node.entries[0]
        if isinstance(entry.value, Scalar) and entry.value.text:
            return Scalar(node.line, f"{entry.key}: {entry.value.text}")
    return node


def _expected(annotation: Any) -> str:
    schema = TypeAdapter(annotation).json_schema()
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return f"{', '.join(schema['enum'][:-1])} or {schema['enum'][-1]}"
    if schema.get("format") == "seconds" or AS_SECONDS in get_args(annotation):
        return "a time above 0, such as 90s or 30m"
    words = {"integer": "a whole number", "number": "a number", "boolean": "true or false"}
    kind = words.get(schema["type"], "text")
    if "maximum" in schema:
        return f"{kind} from {schema['minimum']} to {schema['maximum']}"
    if "minimum" in schema:
        return f"{kind} of at least {schema['minimum']}"
    return f"{kind} above {schema['exclusiveMinimum']}" if "exclusiveMinimum" in schema else kind


_REFERENCE = re.compile(
    r"(?P<escape>\$)?\$\{(?P<name>[A-Za-z_]\w*)"
    r"(?::(?P<dash>-)?(?P<default>(?:\$\{[^{}]*\}|[^{}])*))?\}"
)


@dataclass
class Substitution:
    text: str = ""  # an unset variable stays as it was written
    unset: list[str] = field(default_factory=list)
    used: dict[str, str] = field(default_factory=dict)


def substitute(text: str) -> Substitution:
    """A variable's value is never searched for further references."""
    result = Substitution()

    def replace(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0][1:]
        value = os.environ.get(match["name"])
        if value or (value is not None and not match["dash"]):
            result.used[match["name"]] = value
            return value
        if match["default"] is not None:
            return _REFERENCE.sub(replace, match["default"])
        result.unset.append(match["name"])
        return match[0]

    result.text = _REFERENCE.sub(replace, text)
    return result
