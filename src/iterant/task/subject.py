"""Whether a rule about text is meant for the worker's reply or for files, and for which.

What the run changed decides first. Wording only ever excuses the files: a task that names one and
is not understood, as in another language, is held to that file.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from iterant.task.heuristics import EDITS, PROSE, file_names, product_file

# Scripts without spaces run straight into a file's name.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
_BARE_NAME = re.compile(
    r"\b(?:LICEN[CS]E|COPYING|NOTICE|AUTHORS|README|CHANGELOG|[A-Z][a-z]+file)\b(?![./]\w)"
    r"|(?<![\w./])\.[a-z]+(?:ignore|rc|config)\b|(?<=\bfile )[A-Z]{2,}\b(?!\.\w)"
)
_POLITE = r"(?:(?:please|kindly|now|then|also|just|(?:can|could|would|will) you),? )*"
_CLAUSE = rf"(?:^|[.,;:!?] |\band |\n){_POLITE}"
_EDIT = re.compile(rf"{_CLAUSE}(?:{EDITS})\b", re.I)
_IN_PLACE = re.compile(r"\band \w+ (?:it|them)(?: up)?\W*$|\bin place\b", re.I)
_COMPOSE = re.compile(rf"{_CLAUSE}(?:write|create|generate|produce|draft|compose)\b", re.I)
# These may ask what a document says, or ask to have it say something.
_STATE = re.compile(rf"{_POLITE}(?:say|name|list|describe|explain)\b.*\bin \S+\.(?:md|rst)\b", re.I)
_SOME_FILE = re.compile(
    rf"{_POLITE}\w+ (?:(?:an?|the) (?:\w+ )?file(?= with| that| for|\W*$)"
    r"|(?:[\w ]{1,40} to )?the (?:docs|documentation)\b)",
    re.I,
)
_TELL = re.compile(
    rf"{_CLAUSE}(?:summari[sz]e|explain|describe|list|tell|say|show|give|name|quote|count|sum"
    r"|calculate|compute|find|extract|identify|review|compare|analy[sz]e|classify|suggest|propose"
    r"|translate|report|what|which|who|why|how|where|does|(?:is|are) there"
    r"|r[eé]sum[ea]|riassumi|fasse|erkl[aä]re|expli(?:que|ca))\b|要約|説明|总结|解释",
    re.I,
)
_FAVOUR = r"(?:can|could|would|will) you|kannst du|peux-tu|pouvez-vous|puedes|можешь|くれ|もらえ"
_QUESTION = re.compile(rf"(?!.*(?:{_FAVOUR})).*[?？]\s*", re.I | re.S)
_REPLY_ONLY = re.compile(rf"{_CLAUSE}(?:reply|answer) only\W*$|\bin your (?:reply|answer)\b", re.I)
_SOURCE = (
    r"\b(?:(?:based on|according to|using|from|read)\b[^.,\n]{0,80}"
    r"|(?:(?<!version )(?<!copy )of|about) (?:the )?)"
)
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|webp)$", re.I)
_FORMATS = {"json": "json", "schema": "json", "yaml": "ya?ml", "python": "py"}
_FORMATS |= {"html": "html?", "xml": r"xml|svg|xsd|xslt?|xhtml|rss|plist|\w+proj", "csv": "csv"}


@dataclass(frozen=True)
class Subject:
    """The rule must hold for all of it. With no files and no reply, a file is still to be made."""

    files: tuple[str, ...] = ()
    reply: bool = False


@dataclass(frozen=True)
class Facts:
    before: Collection[str]  # the files that the run started with
    changed: Collection[str]  # those that it changed or made, and that are still there
    exists: Callable[[str], bool]  # also knows the files that snapshots leave out


REPLY = Subject(reply=True)


def subject_of(rule: Mapping[str, Any], task: str, facts: Facts) -> Subject:
    if _REPLY_ONLY.search(task):
        return REPLY
    text = _UNSPACED.sub(" ", task)
    there = _named(text, [*facts.before, *facts.changed], facts.changed)
    absent = _absent(text, there, facts)
    question = _QUESTION.fullmatch(task) and not _EDIT.match(task)
    states = rule["rule"] == "contains" and _STATE.match(task)
    tells = question or (_TELL.search(task) and not states and not _IN_PLACE.search(task))
    edits = _EDIT.search(task)

    def fitting(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(p for p in paths if _fits(rule, p) and not (tells and _is_code(p)))

    inputs = [] if edits else [path for path in there if _follows(_SOURCE, path, text)]
    changed = fitting(path for path in there if path in facts.changed)
    product = product_file(re.sub(rf"^\s*{_POLITE}", "", task, flags=re.I))
    if product:
        # Only a change to another named file overrules it, and a new file must be made even so.
        meant = next((p for p in changed if f"/{p}".endswith(f"/{product}")), product)
        if meant in changed or not changed or product in absent:
            return Subject((product if product in changed else meant,))
    if question:
        return REPLY
    composes = _COMPOSE.search(task)
    changed = tuple(path for path in changed if not (composes and path in inputs))
    made = [path for path in changed if path not in facts.before]
    # "Summarise a.md in b.md": what is put somewhere that was not there, or beside its source.
    placed = [p for p in absent if _follows(r"\bin ", p, text.partition("\n")[0])]
    placed += [p for p in there if _follows(r"\w\.\w+\W? in ", p, text)]
    if files := tuple(made) or fitting(placed) or changed:
        return Subject(files)

    # No file that the task names has changed.
    if tells and not edits and not composes:
        return REPLY
    named = [p for p in (*absent, *there) if not ((composes or tells) and p in inputs)]
    if files := fitting(named):
        return Subject(files, reply=not edits)
    unnamed = (edits or composes) and not there and not absent and _SOME_FILE.match(task)
    if unnamed and ((files := fitting(facts.changed)) or not facts.changed):
        return Subject(files)
    return REPLY


def _named(text: str, paths: Iterable[str], changed: Collection[str]) -> list[str]:
    """Those that the task names: in full, else by the file's own name, else as "the readme"."""
    lowered, paths = text.lower(), sorted(set(paths))
    likely = [path for path in paths if posixpath.basename(path).lower() in lowered]
    # A bare word such as "test" is more often English than a file.
    names = [p for p in likely if p in changed or not re.fullmatch("[a-z]+", posixpath.basename(p))]
    whole = [path for path in names if _mentions(text, path)]
    short = [path for path in names if _mentions(text, posixpath.basename(path))]
    taken = {posixpath.basename(path) for path in whole}
    found = whole + [path for path in short if posixpath.basename(path) not in taken]
    usual = [stem for stem in ("readme", "changelog") if _mentions(lowered, stem)]
    return found + [p for p in paths if p.lower().partition(".")[0] in usual and p not in found]


def _absent(text: str, there: Collection[str], facts: Facts) -> list[str]:
    """What the task spells like a file, and is nowhere."""
    known = {name for p in there for name in (posixpath.basename(p), p.partition(".")[0])}
    spelt = map(posixpath.normpath, [*file_names(text), *_BARE_NAME.findall(text)])
    return [path for path in dict.fromkeys(spelt) if path not in known and not facts.exists(path)]


def _mentions(text: str, name: str, after: str = r"(?<![\w./-])") -> bool:
    return bool(re.search(rf"{after}(?:\./)?{re.escape(name)}(?![\w/-]|\.\w)", text))


def _follows(words: str, path: str, text: str) -> bool:
    names = {path, posixpath.basename(path), path.partition(".")[0] or path}
    return any(_mentions(text, name, rf"(?i){words}[`'\"“‘]?") for name in names)


def _is_code(path: str) -> bool:
    ending = posixpath.splitext(path)[1]
    return bool(ending) and not re.fullmatch(rf"\.(?:{PROSE}|markdown|adoc|org)", ending, re.I)


def _fits(rule: Mapping[str, Any], path: str) -> bool:
    """Nobody counts the sentences of a program, asks a README to be JSON, or reads a photo."""
    if _IMAGE.search(path):
        return False
    if ending := _FORMATS.get(rule["rule"]):
        return re.search(rf"\.(?:{ending})$", path) is not None
    suits_code = rule["rule"] in ("contains", "avoids", "matches", "starts")
    return suits_code or rule.get("unit") == "lines" or not _is_code(path)
