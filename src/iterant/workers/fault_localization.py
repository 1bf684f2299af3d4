"""Which file a failure is most likely to be fixed in, for a model that cannot go and look."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from iterant.text_files import as_text

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.workspace.snapshots import Snapshots

MOST_READ = 40  # files; each read starts a process
MOST_SUSPECTS = 3
_SOURCE = re.compile(r"\.(?:py|js|mjs|ts|tsx|jsx|sh|rb|go|rs|c|h|cpp|java|php|sql)$")
_MISSING_MODULE = re.compile(r"No module named '(\w+)'")


def rank_suspects(
    snapshots: Snapshots,
    snapshot: str,
    *,
    task: str,
    failure: str,
    product: str | None,
    is_protected: Callable[[str], bool],
    largest: int,
    among: Sequence[str] = (),
) -> list[tuple[str, str | None]]:
    """The likeliest paths with their text, best first. The text is None for a file to create."""

    def read(path: str) -> str | None:
        content = snapshots.read(snapshot, path)
        return None if content is None else as_text(content)

    paths = snapshots.files(snapshot)
    if product and product not in paths and not is_protected(product):
        return [(product, None)]
    editable = [path for path in paths if not is_protected(path)]
    named = [path for path in editable if _mentions(task, path)]
    tests = [p for p in paths if is_protected(p) and _stem(p) in _words(failure)][:MOST_SUSPECTS]
    test_words = _words(" ".join(read(path) or "" for path in tests))
    task_words, failure_words = _words(task), _words(failure)
    scores: Counter[str] = Counter()
    for path in named or [p for p in editable if p in among] or filter(_SOURCE.search, editable):
        stem = _stem(path)
        scores[path] = (
            1
            + 8 * _mentions(failure, path)
            + 4 * (stem in test_words)
            + 4 * any(stem in _stem(test) for test in tests)
            + 2 * len(set(stem.split("_")) & task_words)
        )
    texts = {path: read(path) for path, _ in scores.most_common(MOST_READ)}
    for path, text in texts.items():
        defined = set(re.findall(r"\b(?:def|class|function|func|fn)\s+(\w+)", (text or "").lower()))
        scores[path] += 6 * bool(defined & (failure_words | task_words)) + 2 * bool(
            defined & test_words
        )
    ranked = [
        (path, text)
        for path, _ in scores.most_common(MOST_READ)
        if (text := texts.get(path)) is not None and len(text) <= largest
    ]
    missing = _MISSING_MODULE.search(failure)
    if (
        missing
        and not named
        and missing[1].lower() in task_words
        and not is_protected(f"{missing[1]}.py")
    ):
        return [(f"{missing[1]}.py", None)]
    close = [(path, text) for path, text in ranked if 2 * scores[path] >= scores[ranked[0][0]]]
    return list(close[:MOST_SUSPECTS])


def _mentions(text: str, path: str) -> bool:
    name = posixpath.basename(path)
    return (
        "." in name and name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}\b", text))
    )


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return (posixpath.basename(folder) if stem in ("__init__", "index") else stem).lower()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
