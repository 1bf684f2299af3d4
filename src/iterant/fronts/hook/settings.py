"""Each agent's settings: where they are, what our hook looks like in them, and who changed it."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iterant.errors import UsageError
from iterant.fronts.hook import json_text

# Exit code 2 blocks the stop, and is what an iterant from before `hook` would give for ever.
COMMAND = "iterant hook stop || exit 1"
TIMEOUT = 3600  # seconds
_OURS = re.compile(r"\biterant\W* hook stop\b")
_ABOUT_HOOKS = ("hooks", "disableAllHooks", "hooksConfig", "env")


@dataclass(frozen=True)
class Layout:
    title: str
    file: str
    skills: str
    hooks: dict[str, dict[str, Any]]  # our entry, by event
    next_step: str
    has_comments: bool = False
    required: dict[str, Any] = field(default_factory=dict)


def _group(timeout: int, **more: str) -> dict[str, Any]:
    return {"hooks": [{**more, "type": "command", "command": COMMAND, "timeout": timeout}]}


LAYOUTS = {
    "claude": Layout(
        "Claude Code",
        ".claude/settings.json",
        ".claude/skills",
        # It takes up edited settings at once, so without the second the first could be taken out.
        {"Stop": _group(TIMEOUT), "ConfigChange": _group(60)},
        "Start Claude Code here, and type /iterate TASK | CRITERIA.",
    ),
    "codex": Layout(
        "Codex",
        ".codex/hooks.json",
        ".agents/skills",
        {"Stop": _group(TIMEOUT)},
        "Start Codex here, trust the folder, trust the hook in /hooks (until then it is skipped), "
        "and type $iterate TASK | CRITERIA.",
    ),
    "gemini": Layout(
        "Gemini CLI",
        ".gemini/settings.json",
        ".gemini/skills",
        {"AfterAgent": _group(TIMEOUT * 1000, name="iterant")},
        "Start Gemini CLI here, trust the folder, and ask it to iterate: TASK | CRITERIA.",
        has_comments=True,
    ),
    "cursor": Layout(
        "Cursor",
        ".cursor/hooks.json",
        ".cursor/skills",
        {
            "afterAgentResponse": {"command": COMMAND},
            "stop": {"command": COMMAND, "timeout": TIMEOUT, "loop_limit": None},
        },
        "Open this folder in Cursor, and type /iterate TASK | CRITERIA.",
        has_comments=True,
        required={"version": 1},
    ),
}


def read(file: Path) -> str:
    """With its byte-order mark and its own line ends. Empty if there is no file."""
    try:
        return file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not in UTF-8, which its agent expects; save it so.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {file} ({error.strerror}); put that right.") from None


def parse(text: str, file: Path) -> dict[str, Any]:
    try:
        found = json.loads(plain if (plain := json_text.blanked(text)).strip() else "{}")
    except ValueError as error:
        raise UsageError(f"{file} is not valid JSON ({error}); correct it first.") from None
    hooks = found.get("hooks", {}) if isinstance(found, dict) else None
    if not isinstance(hooks, dict):
        raise UsageError(f'{file} must hold an object, as must its "hooks"; correct it first.')
    return dict(found)


def ours(value: Any, path: json_text.Path = ("hooks",)) -> Iterator[json_text.Path]:
    """The places of the entries that call `iterant hook stop`."""
    if isinstance(value, dict) and _OURS.search(str(value.get("command"))):
        yield path
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from ours(inner, (*path, key))


def holding_the_hook(root: Path) -> list[Path]:
    return [file for file, found in _in_force(root) if any(ours(found.get("hooks")))]


def digests(root: Path) -> dict[str, str]:
    """Not the parts themselves, since `env` may hold keys."""
    return {
        str(file): hashlib.sha256(json.dumps(part, sort_keys=True).encode()).hexdigest()
        for file, found in _in_force(root)
        if (part := {key: found[key] for key in _ABOUT_HOOKS if key in found})
    }


def changed_since(before: dict[str, str], root: Path) -> list[str]:
    return sorted({file for file, _ in before.items() ^ digests(root).items()})


def _in_force(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    names = [*(layout.file for layout in LAYOUTS.values()), ".claude/settings.local.json"]
    for folder in dict.fromkeys([root, *root.parents, Path.home()]):
        for file in (folder / name for name in names):
            with suppress(UsageError):
                yield file, parse(read(file), file)
