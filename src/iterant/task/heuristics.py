"""Guesses, from the wording of a task and its checks, about the files that it concerns."""

import os
import posixpath
import re
from pathlib import Path

from iterant.checks.base import Criterion

_LARGEST_SCRIPT = 1_000_000
PROSE = "txt|md|rst|json|jsonl|ya?ml|toml|csv|tsv|html?|xml|svg|tex|ini|cfg|png|jpe?g|gif|webp"
_CODE = "py|js|mjs|ts|tsx|jsx|sh|rb|go|rs|c|h|cpp|java|css|sql"
_FILE = rf"[`'\"“‘]?(?P<path>[\w./-]*\w\.(?:{PROSE}|(?P<code>{_CODE})))\b(?![\w/-]|\.\w)"
_CALLED = r"(?:(?:an?|the|both|my|our|new|text|file|script|called|named)\s+)*"
_MAKES = r"write|create|generate|make|produce|draft|save|put|store|output|export|dump"
EDITS = (
    r"rewrite|edit|update|shorten|expand|fix|correct|improve|polish|revise|reformat|format|change"
    r"|add|append|insert|remove|delete|rename|move|replace|refactor|implement|repair|draw|build"
)
_PART_OF = r"(?:to|at|as)\s+(?:\w+\s+){1,2}(?:end|top|bottom|start|beginning|line|row)\s+of"
_DESTINATION = re.compile(rf"\b(?:to|into|as|called|named|{_PART_OF})\s+{_CALLED}{_FILE}", re.I)
_MADE = re.compile(rf"\b(?:{_MAKES})\s+{_CALLED}{_FILE}", re.I)
_SAVED_IN = re.compile(rf"\b(?:save|put|store)\b[^.\n]{{0,60}}?\bin\s+{_CALLED}{_FILE}", re.I)
_EDITED = re.compile(rf"^\s*(?:{EDITS})\b[^.\n]{{0,60}}?{_FILE}", re.I)
_PLACE = re.compile(
    r"\b(?:this|current)\s+(?:repo|repository|codebase|project|folder|directory)\b"
    r"|\b(?:the|my|our)\s+(?:repo|repository|codebase|readme|test suite|failing tests?)\b"
    r"|\b(?:files?|folders?)\s+(?:are\s+|is\s+)?here\b|\b(?:these|my)\s+files\b"
    r"|^\s*(?:create|list)\s+(?:(?:a|the|all|new|empty)\s+)*(?:files?|folders?|director(?:y|ies))\b",
    re.I,
)
_CODE_WORK = re.compile(
    r"\s*(?:fix|refactor|debug|repair)\b[^:\n]{0,80}\b"
    r"(?:bugs?|tests?|parser|function|module|class|build|lint\w*|imports?|crash|code)\b[^:\n]*$",
    re.I,
)
_PROJECT_MARKS = (".git", "pyproject.toml", "package.json", "Cargo.toml", "go.mod", "Makefile")
# Products that are spelt like files.
_NOT_FILES = re.compile(r"(?:node|vue|next|nuxt|react|three|d3|chart|express)\.js", re.I)


def named_paths(task: str, folder: Path) -> list[str]:
    """The paths in the task that exist in the folder."""
    words = (word.rstrip(".") for word in re.findall(r"[\w./-]{1,255}", task))
    # A bare word such as "docs" is more often English than a path.
    pathlike = (w for w in words if re.search(r"\w[./]|^\.\w|^(?:README|Makefile|LICENSE)$", w))
    inside = (os.path.normpath(word) for word in pathlike if _stays_inside(word))
    return list(dict.fromkeys(path for path in inside if os.path.exists(folder / path)))


def file_names(task: str) -> list[str]:
    """What the task spells like a file, whether or not it exists."""
    found = dict.fromkeys(each["path"] for each in re.finditer(rf"(?<![\w./-]){_FILE}", task))
    return [path for path in found if _stays_inside(path) and not _NOT_FILES.fullmatch(path)]


def product_file(task: str) -> str | None:
    """The file that the task asks to have written, which criteria about text then apply to."""
    for pattern in (_MADE, _SAVED_IN, _DESTINATION, _EDITED):
        for found in pattern.finditer(task):
            # "Add a flag to cli.py" is work on code; words such as "short" are about the reply.
            on_code = found["code"] and pattern in (_DESTINATION, _EDITED)
            if on_code and not re.search(rf"\b(?:{_MAKES})\b", task[: found.start()], re.I):
                continue
            if _stays_inside(found["path"]) and not _NOT_FILES.fullmatch(found["path"]):
                return os.path.normpath(found["path"])
    return None


def is_about_files(task: str, folder: Path) -> bool:
    if named_paths(task, folder) or product_file(task) or _PLACE.search(task):
        return True
    return bool(_CODE_WORK.match(task)) and any((folder / m).exists() for m in _PROJECT_MARKS)


def asks_for_change(task: str, folder: Path) -> bool:
    """Whether the result is the files themselves, rather than a reply about them."""
    if product_file(task):
        return True
    edits = re.match(rf"\s*(?:please\s+)?(?:{EDITS}|make|create)\b", task, re.I)
    return bool(edits) and is_about_files(task, folder)


def checks_files(criterion: Criterion, folder: Path) -> bool:
    """Whether it is a command that looks at the workspace and not at the attempt's text."""
    if criterion.kind != "command":
        return False
    command = criterion.spec["command"]
    if "ITERANT_OUTPUT" in command:
        return False
    return not any(_reads_output(folder / path) for path in named_paths(command, folder))


def _reads_output(script: Path) -> bool:
    try:
        small = script.is_file() and script.stat().st_size < _LARGEST_SCRIPT
        return small and b"ITERANT_OUTPUT" in script.read_bytes()
    except OSError:
        return False


def _stays_inside(path: str) -> bool:
    return not path.startswith("/") and ".." not in path.split("/")


_CHANGE = (
    r"(?:fix|repair|debug|correct|edit|change|modify|update|rewrite|refactor|improve|implement"
    r"|finish|complete|extend|optimi[sz]e|speed up|port|add|remove|write|regenerate)"
)
_THE = r"(?:(?:the|my|our|broken|buggy|script|file|program) )*"
# Each of these is matched against the clause before the name.
_DIRECT = re.compile(rf"\b{_CHANGE} {_THE}(?:\S+\.\w+(?:,| and|, and) )*$")
_INSIDE = re.compile(rf"(?:\b{_CHANGE}\b|\bbugs?\b).* (?:in|inside|to|of) {_THE}$")
_MAKE = re.compile(rf"\b(?:make|get) {_THE}$")
_FORBIDDEN = re.compile(r"\b(?:not|never|without|\w+n['’]t|except|avoid|no)\b(?: \S+){0,3} $")
_AS_JUDGE = re.compile(
    r"\b(?:until|so|according|described|shown|listed|found|reported|specified|pass\w*|satisf\w+)\b"
    r"|\b(?:fail\w*|tests?|checks?|assert\w*|cases?) (?:in|of) \W*$"
)
# And these against what follows it.
_MUST_PASS = re.compile(
    r"(?:['’]s)?(?: \w+){0,2}? (?:pass|succe|green|happy|exit|fail|complain|accept|stop|ok\b)"
)
_IS_BROKEN = re.compile(
    r" (?:is (?:broken|buggy|wrong|too slow)|has (?:an? |some )?\S* ?bug|crashes)"
)


def named_as_work(task: str, path: str) -> bool:
    text = " ".join(re.sub(r"[`\"*]|(?<!\w)'|'(?!\w)", "", task.lower()).split())
    name = re.escape(posixpath.basename(path).lower())
    # A script called `test` is not named by that word.
    folder = r"(?:[\w./-]*/)" + ("?" if "." in name or name.endswith("makefile") else "")
    for mention in re.finditer(rf"(?<![\w./-]){folder}{name}(?![\w/-]|\.\w)", text):
        if not f"/{path.lower()}".endswith("/" + mention[0].removeprefix("./")):
            continue
        before = re.split(r"[.;:!?] ", text[max(0, mention.start() - 300) : mention.start()])[-1]
        after = text[mention.end() :]
        if _FORBIDDEN.search(before):
            continue
        if (
            (_DIRECT.search(before) and not re.match(r"(?:['’]s)? fail", after))
            or (_INSIDE.search(before) and not _AS_JUDGE.search(before))
            or (_MAKE.search(before) and not _MUST_PASS.match(after))
            or _IS_BROKEN.match(after)
        ):
            return True
    return False


_TOOL = (
    r"pytest|unittest|jest|vitest|mocha|ruff|mypy|pyright|flake8|pylint|eslint|tsc|clippy|tox"
    r"|typescript|(?:cargo|go|npm|pnpm|yarn|make|ruff)(?: run)? (?:test|check|lint|vet|clippy)"
)
_CHECKER = (
    rf"(?:{_TOOL}|tests?|test suite|suite|specs?|checks?|ci|build|pipeline|lint(?:ers?|ing)?"
    r"|type[ -]?check(?:s|er|ing)?|compiler?"
    r"|(?:[\w.-]+/)*(?:test_\w+|[\w-]+[._](?:test|spec))\.\w+)"
)
_WHICH = (
    r"(?:(?:all|of|the|every|any|my|our|these|whole|failing|broken|red|remaining|existing|unit"
    r"|integration) )*"
)
_CHECK = rf"{_WHICH}{_CHECKER}(?: (?:tests?|checks?|suite))?(?: in [\w-]*[./][\w./-]*)?"
_CHECKS = rf"{_CHECK}(?:(?:,| and|, and) {_CHECK}){{0,5}}"
_PASSING = (
    r"(?:(?:is|are|all|to|stays?|go(?:es)?|runs?) ){0,2}"
    r"(?:pass(?:es|ing)?|green|clean|happy|succeeds?)(?: again| cleanly)?"
)
_FAULTS = r"(?:errors?|failures?|warnings?|violations?)"
_REQUEST = (
    r"(?:please )?(?:"
    rf"(?:make|get|keep|turn|(?:make sure|ensure)(?: that)?) {_CHECKS} {_PASSING}"
    rf"|{_CHECKS} (?:must|should) (?:be )?{_PASSING}"
    rf"|(?:fix|repair) {_CHECKS}"
    rf"|(?:fix|resolve|clear) (?:{_CHECKS}|{_WHICH}type) {_FAULTS}"
    r")(?:,? please)?"
)
_HANDS_OFF = r"(?:without|do not|don['’]t) (?:chang|edit|modify|touch)\w* (?:the |any )?tests?"
_ONLY_CHECKS = (
    rf"{_REQUEST}(?:(?:[.,;]|,? and) {_REQUEST}){{0,3}}(?:[.,;]? (?:but )?{_HANDS_OFF})?[.!]*"
)


def asks_only_that_checks_pass(task: str) -> bool:
    """Whether checks that pass already leave nothing to do.

    Every word must be accounted for: a wrong yes would verify work that nobody did.
    """
    text = " ".join(task.lower().replace("`", "").split())
    return len(text) < 200 and re.fullmatch(_ONLY_CHECKS, text) is not None
