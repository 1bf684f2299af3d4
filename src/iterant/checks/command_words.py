"""Words which ask only that commands pass: ones that they name, or the project's own."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_STATED = re.compile(r"\s*passes\s*:\s*(?:`(?P<quoted>[^`]+)`|(?P<bare>.*?))\s*", re.I | re.S)
_LONGEST = 2000  # characters
# How people name each kind of check.
_KINDS = {
    "tests": r"(?:(?:unit|full) )*(?:tests?|specs)(?: suite)?",
    "typecheck": r"type[ -]?check(?:s|ed|ing|er)?|types|typescript",
    "lint": r"lint(?:s|ing|ers?)?",
    "build": r"builds?|compil(?:es?|er|ation)",
}
_PASSES = (
    r"pass(?:es|ed|ing)?|succeeds?|successful(?:ly)?|green|clean(?:ly)?"
    r"|(?:exits?|returns?)(?: with)?(?: exit)?(?: code| status)? (?:0|zero)"
    r"|(?:with no|without(?: any)?|no|zero) (?:errors?|failures?)"
)
_ANY_KIND = "|".join(_KINDS.values())
_NONE_FAILS = re.compile(
    rf"(?i)\b(?:no|zero|without) (?:(?:failing|failed) ({_ANY_KIND})"
    rf"|((?:(?:{_ANY_KIND})(?:,| or|, or)? )+)(?:errors|failures|fails?))\b"
)
# A check that is to be run is meant to pass, and "it builds" needs no other verb.
_RUN = r"run(?:s|ning)?"
_IS_ITS_OWN_VERB = (
    r"(?:it|code|project|everything|must|should|still) (?:build|compile|type[ -]?check)s?"
    r"|builds|compiles|type-?checks"
)
_FILLER = (
    r"all|every|of|the|and|both|is|are|be|must|should|still|always|completes?|with|via|it|that|to"
    r"|ensure|verify|confirm|make sure|checks?|command|code|project(?:'?s)?|everything|existing"
    r"|locally|before (?:committing|finishing)(?: changes)?"
)
# Without backticks, "make sure it passes" must not be taken for a call of make.
_UNQUOTED = re.compile(
    r"^((?:npm|pnpm|yarn|bun)(?: run)? [\w:-]+|(?:make|cargo|go) (?:test|check|lint|vet|clippy"
    rf"|build|typecheck|ci)[\w-]*(?: \./\.\.\.)?|pytest)(?= (?:{_PASSES})\.?$)"
)
# In "Security scan passes: `make scan`", the words before the command only say what it is.
_LABEL = re.compile(
    rf"(?i)(?:(?!(?:not?|never|and|or|but|if|unless)\b)[a-z-]+ ){{1,6}}(?:{_PASSES})"
    r"(?=:? \(?`[^`]+`\)?\W*$)"
)
_NEVER_ENDS = re.compile(r"\b(?:dev|start|serve|runserver|watch(?:All)?)\b(?![=/.])")


class Asked(NamedTuple):
    commands: tuple[str, ...] = ()  # that the words name
    kinds: tuple[str, ...] = ()  # of the project's own checks
    spelt_out: bool = False  # as `passes: CMD`


def commands_asked(words: str, *, listed: bool = False) -> Asked | None:
    """None unless every word is accounted for.

    `listed` is for a plan's criteria, where a command with no word beside it is a check.
    """
    if stated := _STATED.fullmatch(words):
        return Asked((stated["quoted"] or stated["bare"],), spelt_out=True)
    if len(words) > _LONGEST:
        return None
    words = _UNQUOTED.sub(r"`\1`", words.strip())
    if "`" in words:
        return _named(words, listed=listed)
    rest = _plain(words)
    if not (_says_only_that_checks_pass(rest) and _has(rest, _PASSES, _RUN, _IS_ITS_OWN_VERB)):
        return None
    return Asked(kinds=kinds) if (kinds := _kinds_in(rest)) else None


def _named(words: str, *, listed: bool) -> Asked | None:
    from iterant.checks.shell_lines import CODE_SPAN, is_command
    from iterant.runners.project import kinds_of

    if label := _LABEL.match(words):
        words = f"passes{words[label.end() :]}"
    commands = tuple(code.strip() for _, code in CODE_SPAN.findall(words))
    rest = _plain(CODE_SPAN.sub(" ", words))
    if not commands or not _says_only_that_checks_pass(rest):
        return None
    if not all(is_command(code) and not _NEVER_ENDS.search(code) for code in commands):
        return None
    # "The command is `git push`" may be what a reply should say.
    are_checks = all(kinds_of(code) or _has(code, _ANY_KIND) for code in commands)
    meant = listed or _has(rest, _PASSES, _ANY_KIND) or (are_checks and _has(rest, _RUN))
    # In "Tests and lint pass: `make ci`" the kinds only say what the command is.
    asks_for_more = _has(rest, "and") and not re.search(r"(?:[:(]|\b(?:via|with))\s*`", words)
    return Asked(commands, _kinds_in(rest) if asks_for_more else ()) if meant else None


def _kinds_in(words: str) -> tuple[str, ...]:
    words = re.sub(r"(?i)typescript compil\w+", "typecheck", words)
    return tuple(kind for kind, name in _KINDS.items() if _has(words, name))


def _plain(words: str) -> str:
    """With "no lint errors" put as "lint passes"."""
    words = " ".join(words.replace("’", "'").split())
    words = re.sub(r"(?i)\btype(?= errors| or |, )", "types", words)
    return _NONE_FAILS.sub(
        lambda found: re.sub(r"(?i)\bor\b", "and", f"{found[1] or found[2]} passes"), words
    )


def _has(words: str, *patterns: str) -> bool:
    return bool(re.search(_one_of(patterns), words))


def _says_only_that_checks_pass(words: str) -> bool:
    return not re.search(r"\w", re.sub(_one_of([_PASSES, _ANY_KIND, _RUN, _FILLER]), "", words))


def _one_of(patterns: Iterable[str]) -> str:
    return rf"(?i)\b(?:{'|'.join(patterns)})\b"
