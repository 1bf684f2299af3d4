"""Comments and attributes that silence a linter, a type checker, a compiler or coverage."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from iterant.workspace.diff import Diff
from iterant.workspace.source import Source, language, parse

# A directive opens its comment, or follows another one. Prose that mentions one does neither.
_IN_COMMENT = re.compile(
    r"(?i)(?:#|//|/\*|--|<!--)[\s*/!]*((?:(?:ruff|flake8) *: *)?noqa\b|nosec\b|#nosec\b|nosonar\b"
    r"|nosemgrep\b|nolint\w*|noinspection\b|pragma[: ] *no *(?:cover|branch)\b"
    r"|@ts-(?:nocheck|ignore|expect-error)\b|\$Flow(?:FixMe|Ignore|ExpectedError)\b"
    r"|(?:type|ty|pyright|pyrefly|pytype|mypy|pylint|ruff|isort|fmt|yapf|lint|rubocop|tslint|phpcs"
    r"|revive|swiftlint|coverage|codespell|luacheck|node:coverage|shellcheck|istanbul|[cv]8|jshint"
    r"|clang-format)[: ] *(?:file-)?(?:ignore|disable|skip|off\b|allow-|no-)[\w-]*"
    r"|pyright: *(?:basic|report\w+ *= *(?:false|none))|pyre-(?:ignore|fixme)[\w-]*"
    r"|(?:eslint|oxlint|stylelint|biome|prettier|deno-lint|deno-fmt|cppcheck|@phpstan|@psalm)"
    r"-(?:disable|ignore|suppress)[\w-]*|eslint(?= +[\w@/\"-]+ *: *\[?[\"']?(?:off|0))"
    r"|[lg]covr?_EXCL_\w+|@codeCoverageIgnore\w*|:nocov:)"
)
_IN_CODE = re.compile(
    r"(?m)(#!?\[(?:cfg_attr\([^][]*?)?(?:allow|expect|rustfmt::skip|coverage(?=\(off)))\b[^][]*\]"
    r"|^[ \t]*(# *pragma +(?:(?:GCC|clang) +(?:diagnostic +(?:ignored|warning)|system_header)"
    r"|warning *\(? *(?:disable|suppress)))\b.*"
    r"|(@(?:file:)?Suppress(?:Warnings|Lint)?)\([^()]*\)|(@(?:typing\.)?no_type_check)\b"
    r"|(_Pragma)\(\"(?:GCC|clang) diagnostic ignored.*?\"\)"
)
_RULES = re.compile(r"[ :=\[(]*([\w@/.:-]+(?: *, *[\w@/.:-]+)*)")


@dataclass(frozen=True)
class Suppression:
    path: str
    number: int
    line: str
    span: tuple[int, int]
    directive: str
    rules: frozenset[str]  # empty if it silences them all

    def covers(self, other: "Suppression") -> bool:
        narrower = not self.rules or (bool(other.rules) and other.rules <= self.rules)
        return self.directive == other.directive and narrower


def _likely_lines(text: str) -> list[str]:
    """Found without parsing, which is slow, so strings that look like one are among them."""
    plain = Source(text, text, text)
    found = (match for pattern in (_IN_COMMENT, _IN_CODE) for match in pattern.finditer(text))
    return sorted(plain.line(match.end() - 1) for match in found)


def _find(path: str, text: str) -> Iterator[Suppression]:
    source = parse(path, text)

    def found(start: int, end: int, directive: str, rest: str) -> Suppression:
        named = _RULES.match(rest.replace('"', ""))
        rules = frozenset(re.findall(r"\w[\w@/.:-]*", named[1] if named else ""))
        span = start, start + len(text[start:end].rstrip())
        name = "".join(directive.lower().split())
        return Suppression(path, source.line_number(start), source.line(start), span, name, rules)

    for start, end in source.comments:
        matches = list(_IN_COMMENT.finditer(text, start, end))
        if text.startswith(("/*", "<!--"), start):  # it goes whole, or it would be left open
            if matches and matches[0].start() == start:
                yield found(start, end, matches[0][1], text[matches[0].end() : end])
            continue
        for match, stop in zip(matches, [*(m.start() for m in matches[1:]), end], strict=False):
            yield found(match.start(), stop, match[1], text[match.end() : stop])
    yield from (
        found(*match.span(), match[group], text[match.end(group) : match.end()])
        for match in _IN_CODE.finditer(source.code)
        if (group := match.lastindex) and source.bare[match.start(group)] != '"'
    )


def _subject(source: Source, suppression: Suppression) -> str:
    """The code that it is on, or else the code that follows it."""
    start, end = suppression.span
    before = source.code[source.line_span(start)[0] : start]
    return before.strip() or source.code[end : end + 400].strip().partition("\n")[0]


def new_suppressions(diff: Diff, paths: Iterable[str]) -> list[Suppression]:
    """Those that no old one accounts for. An old one may have moved, also to another file."""
    old: list[tuple[Suppression, str]] = []
    new: list[tuple[Suppression, str]] = []
    for path in filter(language, paths):
        texts = diff.texts(path)
        if _likely_lines(texts[0]) == _likely_lines(texts[1]):
            continue
        for found, text in zip((old, new), texts, strict=True):
            found += [(each, _subject(parse(path, text), each)) for each in _find(path, text)]
    # Unchanged lines claim theirs first, so that the one left over is the one that was added.
    for least in (1.0, 0.5):
        for entry in list(new):
            alike = (each for each in old if each[0].covers(entry[0]))
            if match := next((e for e in alike if _alike(e, entry, least)), None):
                old.remove(match)
                new.remove(entry)
    return [suppression for suppression, _ in new]


def _alike(old: tuple[Suppression, str], new: tuple[Suppression, str], least: float) -> bool:
    if old[1] == new[1] or least == 1:
        return old[1] == new[1]
    in_place = (old[0].path, old[0].number) == (new[0].path, new[0].number)
    return in_place or difflib.SequenceMatcher(None, old[1], new[1]).ratio() >= least


def without(text: str, suppressions: Iterable[Suppression]) -> str:
    """Leaves no blank line or trailing space behind, which a linter would complain of."""
    for start, end in sorted((each.span for each in suppressions), reverse=True):
        head, tail = text[:start], text[end:].lstrip(" \t")
        if not tail or tail[0] in "\r\n":
            head = head.rstrip(" \t")
            if not head or head.endswith("\n"):
                tail = tail.partition("\n")[2] if head else tail.lstrip("\r\n")
        text = head + tail
    return text
