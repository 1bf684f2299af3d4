"""What a task's acceptance criteria become: a command, the run's own checks, or a judgement.

None becomes a rule. "Includes a date column" is about the code, and not about a reply's text.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from iterant import checks
from iterant.checks.criteria import means_tests_pass
from iterant.plans.base import Plan, Task
from iterant.plans.shell_lines import CODE_SPAN, is_command
from iterant.runners import trace_commands

# For each kind of check: how a criterion names it, and the calls that are one.
_KINDS = {
    "tests": (
        r"(?:(?:existing|unit|full) )*(?:tests?|specs)(?: suite)?",
        r"(?:pytest|py\.test|unittest|jest|vitest|mocha|ava|rspec|phpunit|ctest|bats|tox)\b"
        r"|(?:go|cargo|deno|bun|dotnet|mix|swift|flutter|dart|mvnw?|gradlew?) (?:\S+ )*?"
        r"(?:test|nextest)\b|(?:node|tsx) .*--test\b"
        r"|(?:(?:node|python|bash|sh) (?:\S*/)?)?(?:run[_-]?)?tests?\.\w+$",
    ),
    "typecheck": (
        r"type[ -]?check(?:s|ing|er)?|types?|typescript",
        r"(?:tsc|vue-tsc|svelte-check|mypy|pyright|basedpyright)\b|(?:ty|deno|flow) check"
        r"|cargo (?:check|build|clippy|test)|go (?:build|vet)",
    ),
    "lint": (
        r"lint(?:s|ing|ers?)?",
        r"(?:eslint|oxlint|flake8|pylint|golangci-lint|staticcheck|rubocop|shellcheck)\b"
        r"|(?:ruff|biome) (?:check|ci)|(?:biome|deno|next) lint|cargo clippy|go vet",
    ),
    "build": (
        r"builds?|compilation",
        r"(?:go|cargo|dotnet|swift|vite|next|gradlew?) build|mvnw? (?:\S+ )*?(?:package|compile)"
        r"|cmake --build|tsc\b(?!.*--noEmit)",
    ),
}
_SOME_TESTS = re.compile(r" (?:-k|-t|-m|-run|--grep|--filter)\b|::| [^\s*-][^\s*]*\.[a-z]{2,3}\b")
_PASSES = (
    r"pass(?:es|ed|ing)?|succeeds?|successful(?:ly)?|green|clean(?:ly)?"
    r"|(?:exits?|returns?)(?: with)?(?: exit)?(?: code| status)? (?:0|zero)"
    r"|(?:with no|without|no|zero) (?:errors?|failures?)"
)
_FILLER = (
    r"all|the|and|both|is|are|must|should|still|run(?:s|ning)?|completes?|with|via|it|that"
    r"|ensure|verify|make sure|checks?|command"
)
_NEVER_ENDS = re.compile(r"\b(?:dev|start|serve|runserver|watch(?:All)?)\b(?![=/.])")


@dataclass(frozen=True)
class TaskCriterion:
    text: str  # as the file words it
    kind: Literal["command", "covered", "judged"]
    commands: tuple[str, ...] = ()  # those that it names, or the shared checks that cover it
    lacks: tuple[str, ...] = ()  # the kinds of shared check that would save it from being judged

    def for_run(self) -> list[checks.Criterion]:
        """What a task's run needs besides the shared checks."""
        if self.kind == "judged":
            return [checks.judged(self.text)]
        own = self.commands if self.kind == "command" else ()
        return [replace(checks.command(command), origin=self.text) for command in own]


def task_criteria(
    task: Task,
    shared: Sequence[str] = (),
    files: Collection[str] = (),
    read: Callable[[str], str] = lambda path: "",
) -> list[TaskCriterion]:
    """`shared` are the run's own checks. With the project's `files`, and `read` for the text of
    one, a check such as `make test` or `npm run lint` is followed to what it really runs.
    """
    kinds = {check: kinds_of(check, files, read) for check in shared} if task.criteria else {}
    return [_read(words, kinds) for words in task.criteria]


def named_commands(plan: Plan) -> list[str]:
    """Every command that working through the plan would take from the file, to be confirmed."""
    open_tasks = (task for task in plan.tasks if not task.done and not task.skip)
    own = (c for task in open_tasks for words in task.criteria for c in _commands(words))
    return list(dict.fromkeys([*plan.commands, *own]))


def _read(words: str, shared: dict[str, set[str]]) -> TaskCriterion:
    if commands := _commands(words):
        is_shared = all(command in shared for command in commands)
        return TaskCriterion(words, "covered" if is_shared else "command", commands)
    wanted = _kinds_wanted(words)
    lacks = tuple(kind for kind in wanted if not any(kind in has for has in shared.values()))
    if lacks or not wanted:
        return TaskCriterion(words, "judged", lacks=lacks)
    return TaskCriterion(words, "covered", tuple(c for c in shared if shared[c] & {*wanted}))


def _commands(words: str) -> tuple[str, ...]:
    """The commands, if all that the words ask is that they pass."""
    if stated := re.fullmatch(r"(?is)passes\s*:\s*(?:`([^`]+)`|(\S.*))", words):
        return (stated[1] or stated[2],)
    # Without backticks, "make sure it passes" must not be taken for a call of make.
    bare = r"(?:npm|pnpm|yarn|bun)(?: run)? [\w:-]+|(?:make|cargo|go) [\w-]+(?: \./\.\.\.)?|pytest"
    if "`" not in words:
        words = re.sub(rf"^({bare})(?= (?:{_PASSES})\.?$)", r"`\1`", words)
    commands = tuple(code.strip() for _, code in CODE_SPAN.findall(words))
    rest = CODE_SPAN.sub(" ", words)
    if not all(is_command(code) and not _NEVER_ENDS.search(code) for code in commands):
        return ()
    names = [name for name, _ in _KINDS.values()]
    return commands if _says_only(rest, [_PASSES, *names]) else ()


def _kinds_wanted(words: str) -> list[str]:
    if means_tests_pass(words):
        return ["tests"]
    words = re.sub(r"(?i)^no (.*) (?:errors|failures)\.?$", r"\1 passes", words)
    names = {kind: name for kind, (name, _) in _KINDS.items()}
    if (
        "`" in words
        or not _has(words, _PASSES)
        or not _says_only(words, [_PASSES, *names.values()])
    ):
        return []
    return [kind for kind, name in names.items() if _has(words, name)]


def _has(words: str, pattern: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:{pattern})\b", words))


def _says_only(words: str, patterns: Iterable[str]) -> bool:
    rest = re.sub(rf"(?i)\b(?:{'|'.join(patterns)}|{_FILLER})\b", "", words)
    return not re.search(r"\w", rest)


def kinds_of(
    check: str, files: Collection[str] = (), read: Callable[[str], str] = lambda path: ""
) -> set[str]:
    """Which of "tests", "typecheck", "lint" and "build" it runs for the whole project."""
    trace = trace_commands([check], files, read)
    if any(re.search(r"\|\| *(?:true|:|exit 0)|; *true\s*$", text) for text in trace.texts[:1]):
        return set()  # it cannot fail
    calls = [" ".join(call) for call in trace.calls]
    return {
        kind
        for kind, (_, pattern) in _KINDS.items()
        for call in calls
        if (found := re.match(pattern, call))
        if not (kind == "tests" and _SOME_TESTS.search(call, found.end()))
    }
