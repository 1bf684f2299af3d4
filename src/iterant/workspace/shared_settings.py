"""Files that hold many tools' settings, and the parts of them that no check reads."""

import configparser
import posixpath
import re
from collections.abc import Iterable, Sequence

_INI_FILES = ("setup.cfg", "tox.ini")
# Tools whose settings no other tool reads. Any that is not listed may be a runner's plugin.
_STANDALONE = re.compile(
    r"tox|flake8|pylint|isort|black|ruff|mypy|pyright|bandit|codespell"
    r"|bumpversion|towncrier|commitizen|semantic_release|cibuildwheel|bdist_wheel"
)
# What these run is not traced, so it may be anything.
_LAUNCHERS = re.compile(
    r"tox|nox|pre-commit|hatch|pdm|poe|invoke|inv|just|task|turbo|nx|lerna|wireit|concurrently"
    r"|npm-run-all2?|run-[sp]|workspaces?|recursive"
)
# npm runs these without their being named.
_IMPLIED = re.compile(r"(?:pre|post)?(?:test|install|prepare|prepublish|pack|start|dependencies)")


def is_ini(path: str) -> bool:
    return posixpath.basename(path) in _INI_FILES


def mentioned_in(scripts: Iterable[str], settings: Iterable[str]) -> list[str] | None:
    """The words in what the checks run. None if they may run what they do not name."""
    text = "\n".join(scripts)
    words = {*re.findall(r"\w[\w:.-]*", text), *re.findall(r"\w+", text)}
    if any(map(_LAUNCHERS.fullmatch, words)) or re.search(r"\brun\W+[$/*]", text):
        return None
    # A plugin runs a tool for an option, such as `addopts = --mypy`.
    return sorted(words.union(*(re.findall(r"--(\w+)", each) for each in settings)))


def is_unread(name: str, keys: Sequence[str], mentioned: list[str] | None) -> bool:
    """Whether no check reads what a manifest of this name has under these keys."""
    if mentioned is None or len(keys) < 2:
        return False
    if (name, keys[0]) == ("package.json", "scripts"):
        names = {keys[1], re.sub(r"^(?:pre|post)", "", keys[1])}
        plain = re.fullmatch(r"\w[\w:.-]*", keys[1])
        return bool(plain) and not _IMPLIED.fullmatch(keys[1]) and names.isdisjoint(mentioned)
    return (name, keys[0]) == ("pyproject.toml", "tool") and _is_idle(keys[1], mentioned)


def only_unread_sections_differ(old: bytes, new: bytes, mentioned: list[str] | None) -> bool:
    if mentioned is None:
        return False
    try:
        return _read_sections(old, mentioned) == _read_sections(new, mentioned)
    except (configparser.Error, ValueError):
        return False


def _is_idle(tool: str, mentioned: list[str]) -> bool:
    return bool(_STANDALONE.fullmatch(tool)) and tool not in mentioned


def _read_sections(content: bytes, mentioned: list[str]) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser()
    parser.read_string(content.decode("utf-8-sig"))

    def tool(section: str) -> str:
        first = re.split(r"[:.-]", section.removeprefix("tool:"))[0]
        return "tox" if first == "testenv" else first

    return {
        name: dict(section)
        for name, section in parser.items()
        if not _is_idle(tool(name), mentioned)
    }
