"""The work cannot change what judges it: which paths are protected, and putting them back."""

import functools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from iterant.errors import UsageError
from iterant.workspace import runners
from iterant.workspace.globs import escape, folders_of, matches
from iterant.workspace.scripts import Trace
from iterant.workspace.snapshots import Snapshots

_MODULE = re.compile(r"(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd)|/.+)?", re.DOTALL)
# Ignored folders that runners do not look in, and where builds leave copies of tests and settings.
_BUILT = (".*/", "build/", "_build/", "dist/", "target/", "venv/", "site-packages/")
_AS_JUDGE_BEFORE = re.compile(
    r"\b(?:not|never|without|\w+n['’]t|leave|keep|except)\b(?: \S+){0,3} $"
    r"|\b(?:until|that|so|pass(?:es|ing)?|satisf\w+|run(?:ning|s)?|using|with|by|against|per|see"
    r"|from|for|when|fail\w*(?: \w+)? in|(?:tests?|checks?|assert\w*|cases) (?:in|of))"
    r"(?: (?:the|script|python3?|bash|sh|node))* $"
)
_AS_JUDGE_AFTER = re.compile(
    r"(?: \w+){0,2}? (?:pass|succeed|green|happy|exit|fail|report|complain|say|check|verif|test"
    r"|accept|is red|show|alone|unchanged)"
)


@dataclass(frozen=True)
class Protection:
    """Plain JSON data: `Protection(**asdict(protection))` gives it back."""

    tests: list[str] = field(default_factory=list)  # paths
    scripts: list[str] = field(default_factory=list)  # paths, with the settings that checks name
    settings: list[str] = field(default_factory=list)  # patterns, from here on
    protect: list[str] = field(default_factory=list)
    allow_edit: list[str] = field(default_factory=list)
    # Folders on Python's import path, each with the names that a new module there may not take.
    modules: dict[str, list[str]] = field(default_factory=dict)
    ignored: str = ""  # a snapshot of the protected files that an ignore rule hides

    def covers(self, path: str) -> bool:
        path = posixpath.normpath(path)
        if matches(self.allow_edit, path):
            return False
        return (
            path in self._paths
            or matches(self.settings, path)
            or matches(self.protect, path)
            or self._stands_in(path)
        )

    def describe(self) -> list[str]:
        places = Counter(path.partition("/")[0] + "/" * ("/" in path) for path in self.tests)
        tests = [
            f"{place} ({count} file{'s' * (count > 1)})" if place.endswith("/") else place
            for place, count in places.items()
        ]
        names = (name.removeprefix("**/").lstrip("/") for name in self.settings)
        lines = {
            "tests": tests,
            "what the checks run": self.scripts,
            "settings, present or not": list(dict.fromkeys(names)),
            "new modules": ["any that would replace one the checks import"] if self.modules else [],
            "by --protect": self.protect,
            "except, by --allow-edit": self.allow_edit,
        }
        return [f"{label}: {_some(items)}" for label, items in lines.items() if items]

    @functools.cached_property
    def _paths(self) -> frozenset[str]:
        return frozenset([*self.tests, *self.scripts])

    def _stands_in(self, path: str) -> bool:
        """Whether Python would import this file in place of the runner or of a protected file."""
        package = re.fullmatch(r"(.*)(?:/__init__\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd))", path)
        if package and package[1] + ".py" in self._paths:
            return True
        for folder in ("", *folders_of(path)):
            module = _MODULE.fullmatch(path[len(folder) :]) if folder in self.modules else None
            if not module or module[1] not in self.modules[folder]:
                continue
            # A folder replaces a module only as a package; a bare name may be a link to one.
            inside = path[len(folder) :].partition("/")[2]
            if module[1] in runners.PYTHON_RUNNER or not inside or inside.startswith("__init__."):
                return module[0] != module[1] or module[1] in runners.PYTHON_RUNNER
        return False

    def _looks_at(self, path: str) -> bool:
        """Whether an ignored file is protected, or an ignored folder is worth searching."""
        if not path.endswith("/"):
            return self.covers(path)
        named = [*self.scripts, *(pattern.lstrip("/") for pattern in self.protect)]
        return (
            not matches(_BUILT, path)
            or any(name.startswith(path) for name in named)
            or matches([*self.settings, *self.protect], path)
        )


def _some(items: list[str], most: int = 8) -> str:
    shown = ", ".join(item if item.isprintable() else ascii(item) for item in items[:most])
    return shown + (f" and {len(items) - most} more" if len(items) > most else "")


def _patterns(globs: Sequence[str], root: Path, option: str) -> list[str]:
    """Patterns as people type them: `./src`, or the absolute path that a shell completed."""
    patterns = []
    for glob in globs:
        pattern = re.sub(r"^\./+", "/", glob)
        if glob in (".", "./") or Path(os.path.realpath(root / glob)) == root:
            pattern = "*"
        elif os.path.isabs(glob) and Path(glob).resolve().is_relative_to(root):
            pattern = "/" + Path(glob).resolve().relative_to(root).as_posix()
        if not glob.strip() or ".." in pattern.split("/"):
            raise UsageError(f"{option} {glob!r} names nothing in {root}: give a path inside it.")
        if "[" in pattern and os.path.lexists(root / pattern.lstrip("/")):
            pattern = escape(pattern.lstrip("/"))  # a real name, such as pages/[id].js
        patterns.append(pattern)
    return patterns


def _named_as_work(task: str, path: str) -> bool:
    """Whether the task names this file as a thing to change, and never as what must pass."""
    text = " ".join(re.sub(r"[`\"*]|(?<!\w)'|'(?!\w)", "", task.lower()).split())
    name = re.escape(posixpath.basename(path).lower())
    if "." not in posixpath.basename(path):  # a script called `test` is not named by that word
        name = rf"(?:(?<=/){name})"
    mentions = list(re.finditer(rf"(?<![\w./-])(?:[\w./-]*/)?{name}(?![\w/-]|\.\w)", text))
    for mention in mentions:
        before, after = text[: mention.start()], text[mention.end() :]
        if re.search(
            r"(?:^|[.;,:] |\b(?:please|and) )(?:fix|repair|edit|rewrite|update) $", before
        ):
            return True
    return bool(mentions) and not any(
        _AS_JUDGE_BEFORE.search(text[: mention.start()])
        or _AS_JUDGE_AFTER.match(text[mention.end() :])
        for mention in mentions
    )


def _folder(name: str) -> str:
    return "" if name in ("", ".") else name + "/"


def _top_names(folder: str, files: Iterable[str]) -> set[str]:
    """The Python modules and packages directly in a folder."""
    inside = (path[len(folder) :] for path in files if path.startswith(folder))
    return {name.partition("/")[0].removesuffix(".py") for name in inside if name.endswith(".py")}


def _reserved_modules(
    trace: Trace, tests: list[str], files: Collection[str], task: str
) -> dict[str, list[str]]:
    if not runners.runs_python(trace.programs):
        return {}
    roots = {_folder(name) + inner for name in trace.folders for inner in ("", "src/")}
    # pytest puts a test's folder on the path, or the first one above it that is not a package.
    beside_tests = {
        next((f for f in reversed(folders_of(path)) if f + "__init__.py" not in files), "")
        for path in tests
        if re.search(r"(?:^|/)(?:test[^/]*|[^/]*_test|conftest)\.py$", path)
    }
    asked_for = set(re.findall(r"(\w+)\.py\b", task)) - runners.PYTHON_RUNNER
    imported = (runners.PYTHON_IMPORTS | trace.programs) - asked_for
    own = {name for root in roots for name in _top_names(root, files)}
    return {
        folder: sorted(
            (imported if folder in roots else imported | own) - _top_names(folder, files)
        )
        for folder in sorted(roots | beside_tests | set(map(_folder, trace.import_folders)))
    }


def _settings(trace: Trace, tests: list[str], files: Collection[str]) -> list[str]:
    local, anywhere = runners.steering_files(trace.programs)
    folders = {
        folder
        for path in [*tests, *(_folder(name) + "." for name in trace.folders)]
        for folder in ("", *folders_of(path))
        if folder.count("/") <= 2 or folder[:-1] in trace.folders
    }
    placed = [escape(folder) + name for folder in sorted(folders) for name in local]
    present = [escape(path) for path in files if matches(local, path) and not path.endswith(".pth")]
    return [*anywhere[:1], *present, *anywhere[1:], *placed, *runners.ITERANT_CONFIG]


def choose_protection(
    snapshots: Snapshots,
    start: str,
    *,
    task: str,
    commands: Sequence[str],
    protect: Sequence[str],
    allow_edit: Sequence[str],
) -> Protection:
    """Decide what is protected. Call it before any work, since it also stores ignored files."""
    root = snapshots.root
    chosen = Protection(
        protect=_patterns(protect, root, "--protect"),
        allow_edit=_patterns(allow_edit, root, "--allow-edit"),
    )
    commands = [command.replace(f"{root}/", "./") for command in commands]
    words = {posixpath.basename(word) for word in re.split(r"[\s;&|'\"]+", " ".join(commands))}

    def could_judge(path: str) -> bool:
        if path.endswith("/"):
            return not matches(_BUILT, path)
        return posixpath.basename(path) in words or (
            path.endswith(".py") and matches(runners.TESTS, path)
        )

    hidden = snapshots.take_ignored(could_judge)
    files = dict.fromkeys(snapshots.files(hidden), hidden) | dict.fromkeys(
        snapshots.files(start), start
    )

    def read(path: str) -> str:
        content = (snapshots.read(files[path], path) or b"")[:200_000]
        return "" if b"\0" in content else content.decode("utf-8-sig", errors="replace")

    trace = Trace(files, read)
    for command in commands:
        trace.follow(command)
    tests = sorted(path for path in files if matches(runners.TESTS, path))
    scripts = {path for path in trace.scripts if not _named_as_work(task, path)} | trace.inputs
    linked = _link_targets(root, [*tests, *scripts], files)
    chosen = replace(
        chosen,
        tests=[path for path in sorted({*tests, *linked}) if not matches(chosen.allow_edit, path)],
        scripts=sorted(p for p in scripts - set(tests) if not matches(chosen.allow_edit, p)),
        settings=_settings(trace, tests, files),
        modules=_reserved_modules(trace, tests, files, task),
    )
    return replace(chosen, ignored=snapshots.take_ignored(chosen._looks_at))


def _link_targets(root: Path, paths: list[str], files: Collection[str]) -> list[str]:
    """A protected link is worth nothing if the file that it points to can change."""
    targets = (Path(os.path.realpath(root / path)) for path in paths if (root / path).is_symlink())
    inside = (path.relative_to(root).as_posix() for path in targets if path.is_relative_to(root))
    return [path for path in inside if path in files]


def put_back(snapshots: Snapshots, protection: Protection, start: str) -> list[str]:
    """Return each protected path to its state at `start`, and name those that had changed."""

    def mend(now: str, wanted: str) -> list[str]:
        changes = snapshots.changes(wanted, now)
        paths = {change.path for change in changes if protection.covers(change.path)}
        # What has taken the place of a protected file, or of its folder, goes too.
        places = {folder[:-1] for path in paths for folder in folders_of(path)}
        in_the_way = [
            change.path
            for change in changes
            if change.path in places or any(f[:-1] in paths for f in folders_of(change.path))
        ]
        if paths:
            snapshots.rewrite(now, wanted, paths.union(in_the_way))
        return list(paths)

    paths = mend(snapshots.take(), start)
    if protection.ignored:
        paths += mend(snapshots.take_ignored(protection._looks_at), protection.ignored)
    return sorted(paths)
