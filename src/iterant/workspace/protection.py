"""The work cannot change what judges it: which paths are protected, and how far."""

import functools
import os
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from iterant import runners
from iterant.runners import python
from iterant.runners.commands import Trace
from iterant.task.heuristics import named_as_work
from iterant.text_files import as_text
from iterant.wording import some
from iterant.workspace.builds import BUILDER, is_compiled
from iterant.workspace.globs import escape, folders_of, matches, typed_patterns
from iterant.workspace.manifests import is_manifest
from iterant.workspace.shared_settings import is_ini, mentioned_in
from iterant.workspace.snapshots import Snapshots

_ITERANT_CONFIG = ["/iterant.yml", "/iterant.yaml", "/agentup.yml", "/agentup.yaml"]
_EXPECTED_OUTPUT = re.compile(
    r"(?:^|[/_.-])(?:expected|golden|fixtures?)(?:[_.-][^/]*)?\.(?:txt|out|jsonl?|[ct]sv|ya?ml|xml)$"
    r"|(?:^|/)(?:expected|golden)/|\.expected$|(?:^|/)cases\.(?:txt|jsonl?|[ct]sv|ya?ml)$"
)
_STEERS_TESTS = re.compile(r"(?i)(?:^|/)(?:[^/]*\.opts|(?:global-?)?setup(?:-?tests)?\.\w+)$")
_MODULE = re.compile(r"(\w+)(?:\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd)|/.+)?", re.DOTALL)
# Ignored folders that runners do not look in, and where builds leave copies of tests and settings.
BUILT = (".*/", "build/", "_build/", "dist/", "target/", "venv/", "site-packages/")


@dataclass(frozen=True)
class Protection:
    """Plain JSON data: `Protection(**asdict(protection))` gives it back."""

    tests: list[str] = field(default_factory=list)  # paths
    scripts: list[str] = field(default_factory=list)  # paths, with the settings that checks name
    settings: list[str] = field(default_factory=list)  # patterns
    # Patterns from each of `folders`: where the checks run, and those above a test.
    folder_settings: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    protect: list[str] = field(default_factory=list)
    allow_edit: list[str] = field(default_factory=list)
    # The names that a new module may not take, and the folders on Python's import path, each with
    # the names that are free there.
    modules: list[str] = field(default_factory=list)
    import_folders: dict[str, list[str]] = field(default_factory=dict)
    ignored: str = ""  # a snapshot of the protected files that an ignore rule hides
    mentioned: list[str] | None = None  # the words in what the checks run, where all are known

    def covers(self, path: str) -> bool:
        path = posixpath.normpath(path)
        if matches(self.allow_edit, path):
            return False
        return (
            path in self._paths
            or self._is_setting(path)
            or matches(self.protect, path)
            or self._stands_in(path)
        )

    def may_edit(self, path: str) -> bool:
        """Whether some edits to this protected file may stand: additions, or dependencies."""
        if matches(self.protect, path):
            return False
        if is_manifest(path) or is_ini(path) or posixpath.basename(path) == "conftest.py":
            return True
        return self.is_test_file(path) and not _STEERS_TESTS.search(path)

    def is_test_file(self, path: str) -> bool:
        """Whether this is a protected test or its data, and not settings that lie among them."""
        return path in self.tests and not self._is_setting(path)

    def describe(self) -> list[str]:
        places = Counter(path.partition("/")[0] + "/" * ("/" in path) for path in self.tests)
        tests = [
            f"{place} ({count} file{'s' * (count > 1)})" if place.endswith("/") else place
            for place, count in places.items()
        ]
        settings = [*self.settings[:2], *self.folder_settings, *self.settings[2:]]
        names = (name.removeprefix("**/").lstrip("/") for name in settings)
        lines = {
            "tests": tests,
            "what the checks run": self.scripts,
            "settings, present or not": list(dict.fromkeys(names)),
            "new modules": ["any that would replace one the checks import"] if self.modules else [],
            "by name": [pattern.lstrip("/") for pattern in self.protect],
            "free to edit": [pattern.lstrip("/") for pattern in self.allow_edit],
        }
        return [f"{label}: {some(items)}" for label, items in lines.items() if items]

    @functools.cached_property
    def _paths(self) -> frozenset[str]:
        return frozenset([*self.tests, *self.scripts])

    def _is_setting(self, path: str) -> bool:
        return matches(self.settings, path) or any(
            folder in self.folders and matches(self.folder_settings, path[len(folder) :])
            for folder in ("", *folders_of(path))
        )

    def _stands_in(self, path: str) -> bool:
        """Whether Python would import this file in place of the runner or of a protected file."""
        package = re.fullmatch(r"(.*)(?:/__init__\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd))", path)
        if package and package[1] + ".py" in self._paths:
            return True
        for folder in self.import_folders.keys() & {"", *folders_of(path)}:
            module = _MODULE.fullmatch(path[len(folder) :])
            if not module or module[1] not in self.modules:
                continue
            if module[1] in self.import_folders[folder]:
                continue
            # A folder replaces a module only as a package. A bare name may be a link to one, but
            # is more often a program, so it counts only for the runner's own names.
            rest = module[0].removeprefix(module[1])
            if module[1] in python.RUNNER_MODULES or rest.startswith((".", "/__init__.")):
                return True
        return False

    def looks_at(self, path: str) -> bool:
        """Whether an ignored file is protected, or an ignored folder is worth searching."""
        if not path.endswith("/"):
            return self.covers(path)
        named = [*self.scripts, *(pattern.lstrip("/") for pattern in self.protect)]
        return (
            not matches(BUILT, path)
            or any(name.startswith(path) for name in named)
            or matches([*self.settings, *self.folder_settings, *self.protect], path)
        )


def is_test(path: str) -> bool:
    """Whether the path is that of a test or its data, protected or not."""
    return matches(runners.test_patterns(), path) or bool(_EXPECTED_OUTPUT.search(path))


def _folder(name: str) -> str:
    return "" if name in ("", ".") else name + "/"


def _top_names(folder: str, files: Iterable[str]) -> set[str]:
    """The Python modules and packages directly in a folder."""
    inside = (path[len(folder) :] for path in files if path.startswith(folder))
    return {name.partition("/")[0].removesuffix(".py") for name in inside if name.endswith(".py")}


def _reserved_modules(
    trace: Trace, tests: list[str], files: Collection[str], task: str
) -> tuple[list[str], dict[str, list[str]]]:
    if not python.RUNNER.is_among(trace.programs):
        return [], {}
    roots = {_folder(name) + inner for name in trace.folders for inner in ("", "src/")}
    # pytest puts a test's folder on the path, or the first one above it that is not a package.
    beside_tests = {
        next((f for f in reversed(folders_of(path)) if f + "__init__.py" not in files), "")
        for path in tests
        if re.search(r"(?:^|/)(?:test[^/]*|[^/]*_test|conftest)\.py$", path)
    }
    asked_for = set(re.findall(r"(\w+)(?:\.py\b|`? (?:module|package)\b)", task))
    # In `python -m NAME`, a name that the task uses and no known tool has is the work itself.
    asked_for |= trace.modules & set(re.findall(r"\w+", task))
    asked_for -= {*python.RUNNER_MODULES, *runners.known_programs()}
    run = filter(str.isidentifier, trace.modules)
    imported = {*python.RUNNER_MODULES, *sys.stdlib_module_names, *run} - asked_for
    sources = [path for path in files if path.endswith(".py")]
    # A copy of the project's own module, put beside a test, would be tested in its place.
    own = {name for root in roots for name in _top_names(root, sources)} - {"__init__"}
    free = {}
    for folder in sorted(roots | beside_tests | set(map(_folder, trace.import_folders))):
        present = _top_names(folder, sources) & (imported | own)
        free[folder] = sorted(present | (own - imported) if folder in roots else present)
    return sorted(imported | own), free


def choose_protection(
    snapshots: Snapshots,
    start: str,
    *,
    task: str,
    commands: Sequence[str],
    protect: Sequence[str],
    allow_edit: Sequence[str],
    setting_up: bool = False,
) -> Protection:
    """Decide what is protected. Call it before any work, since it also stores ignored files.

    Work that is `setting_up` a new project must be free to write what the checks run.
    """
    root = snapshots.root
    chosen = Protection(
        protect=typed_patterns(protect, root, "--protect"),
        allow_edit=typed_patterns(allow_edit, root, "--allow-edit"),
    )
    commands = [command.replace(f"{root}/", "./") for command in commands]
    words = {posixpath.basename(word) for word in re.split(r"[\s;&|'\"]+", " ".join(commands))}

    test_patterns = runners.test_patterns()

    def could_judge(path: str) -> bool:
        if path.endswith("/"):
            return not matches(BUILT, path)
        return posixpath.basename(path) in words or (
            path.endswith(".py") and matches(test_patterns, path)
        )

    hidden = snapshots.take_ignored(could_judge)
    files = dict.fromkeys(snapshots.files(hidden), hidden) | dict.fromkeys(
        snapshots.files(start), start
    )

    def read(path: str) -> str:
        return as_text((snapshots.read(files[path], path) or b"")[:200_000]) or ""

    trace = runners.trace_commands(commands, files, read)
    tests = sorted(path for path in files if matches(test_patterns, path))
    expected = [path for path in files if _EXPECTED_OUTPUT.search(path)]
    # As in `make && ./app`, a program that is built from the work is no judge of it.
    is_built = any(map(BUILDER.fullmatch, trace.programs))
    built = {p for p in trace.scripts if (is_built or files[p] == hidden) and is_compiled(root / p)}
    judges = {*trace.scripts, *expected}
    work = sorted(path for path in judges - set(tests) if named_as_work(task, path))
    allowed = [*chosen.allow_edit, *(escape(p) for p in work if not matches(chosen.protect, p))]
    tests = [path for path in (*tests, *expected) if path not in built]
    scripts = (trace.scripts | trace.inputs) - {*tests, *built}
    tests += _link_targets(root, [*tests, *scripts], files)
    local, nested = runners.settings_patterns(trace.programs)
    present = [path for path in files if matches(local, path) and not path.endswith(".pth")]
    options = [path for path in present if path.endswith((".ini", ".cfg", ".toml"))]
    places = [*tests, *(_folder(name) + "." for name in trace.folders)]
    modules, import_folders = _reserved_modules(trace, tests, files, task)
    chosen = replace(
        chosen,
        tests=sorted({path for path in tests if not matches(allowed, path)}),
        scripts=sorted(path for path in scripts if not matches(allowed, path)),
        settings=[*nested, *_ITERANT_CONFIG, *map(escape, present)],
        folder_settings=["/" + name for name in local],
        folders=sorted({"", *(folder for path in places for folder in folders_of(path))}),
        allow_edit=allowed,
        modules=modules,
        import_folders=import_folders,
        mentioned=mentioned_in(trace.texts, map(read, options)),
    )
    if setting_up:
        chosen = replace(chosen, scripts=[], settings=_ITERANT_CONFIG, folder_settings=[])
    return replace(chosen, ignored=snapshots.take_ignored(chosen.looks_at))


def _link_targets(root: Path, paths: list[str], files: Collection[str]) -> list[str]:
    """A protected link is worth nothing if the file that it points to can change."""
    targets = (Path(os.path.realpath(root / path)) for path in paths if (root / path).is_symlink())
    inside = (path.relative_to(root).as_posix() for path in targets if path.is_relative_to(root))
    return [path for path in inside if path in files]
