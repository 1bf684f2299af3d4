"""The fields of a JSON or YAML record, under any spelling of their names."""

import re
import textwrap
from collections.abc import Iterable

from iterant.yaml_tree import Entries, Entry, Items, Node, Scalar


def plain(name: str) -> str:
    """The same for `dependsOn`, `depends_on` and `Depends on`."""
    return re.sub(r"[\W_]", "", name).casefold()


def fields(record: Node, names: str) -> list[Entry]:
    """Those that it has of `names`, which has spaces between them, in that order."""
    entries = record.entries if isinstance(record, Entries) else []
    # Of a repeated key the last counts, as it does for other programs.
    by_name = {plain(entry.key): entry for entry in entries}
    return [by_name[name] for name in names.split() if name in by_name]


def first_text(record: Node, names: str) -> str:
    values = (entry.value for entry in fields(record, names))
    return next(filter(None, (as_text(v) for v in values if isinstance(v, Scalar))), "")


def members(node: Node) -> list[Node]:
    """A list's items. A single value stands for a list of one."""
    items = node.items if isinstance(node, Items) else [node]
    return [item for item in items if not isinstance(item, Scalar) or as_text(item)]


def as_text(node: Node) -> str:
    if isinstance(node, Scalar):
        return (node.text or "").strip()
    if isinstance(node, Items):
        return bullets(map(as_text, node.items))
    return "\n".join(filter(None, map(labelled, node.entries)))


def bullets(texts: Iterable[str]) -> str:
    return "\n".join("- " + text.replace("\n", "\n  ") for text in texts if text)


def labelled(entry: Entry) -> str:
    text = as_text(entry.value)
    if isinstance(entry.value, Scalar):
        return text and f"{entry.key}: {text}"
    return text and f"{entry.key}:\n{textwrap.indent(text, '  ')}"
