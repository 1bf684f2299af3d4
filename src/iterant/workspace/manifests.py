"""Package manifests, which both list dependencies and say how the checks run."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from iterant import runners
from iterant.workspace.globs import folders_of
from iterant.workspace.shared_settings import is_unread

LOCK_FILES = {
    "package.json": "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock "
    "bun.lockb",
    "pyproject.toml": "uv.lock poetry.lock pdm.lock pylock.toml",
    "Cargo.toml": "Cargo.lock",
    "go.mod": "go.sum",
}
_ABOUT = (
    "version description keywords author authors maintainers contributors license license-file "
    "license-files readme homepage repository documentation categories classifiers urls"
)
# Keys, with dots between their levels, under which dependencies are listed.
_DEPENDENCIES = {
    "package.json": "dependencies *Dependencies peerDependenciesMeta overrides resolutions "
    "pnpm.overrides",
    "pyproject.toml": "project.dependencies project.optional-dependencies dependency-groups "
    "build-system.requires tool.poetry.*dependencies tool.poetry.extras tool.uv.*dependencies "
    "tool.uv.sources tool.pdm.dev-dependencies tool.hatch.envs.*dependencies",
    "Cargo.toml": "dependencies dev-dependencies build-dependencies target.*dependencies "
    "workspace.dependencies features patch",
    "go.mod": "require replace exclude",
}
# Keys that describe the package and steer no check: the tables that hold `_ABOUT`, and others.
_METADATA = {
    "package.json": (
        "",
        "name bugs funding private files engines publishConfig bin main module browser exports "
        "types typings sideEffects",
    ),
    "pyproject.toml": (
        "project. tool.poetry.",
        "project.name project.requires-python project.dynamic project.scripts tool.poetry.scripts",
    ),
    "Cargo.toml": (
        "package. workspace.package.",
        "*package.edition *package.rust-version *package.include *package.exclude "
        "*package.publish package.metadata.docs badges",
    ),
    "go.mod": ("", "go toolchain retract"),
}
_ASSERTION_LIBRARIES = (
    "typescript chai expect assert should tape tap uvu jasmine c8 nyc ts-jest babel-jest @jest/* "
    "@vitest/* pretty_assertions assert_cmd insta rstest proptest */testify */go-cmp gotest.tools* "
    "*/ginkgo* */gomega pluggy"
)
_COMMANDS = {"bin", "scripts"}  # keys under which a package installs programs of its own
_ELSEWHERE = re.compile(r"[:/\\@]|^\.|\.(?:tgz|whl)$")  # not a version from the registry

_Setting = tuple[tuple[str, ...], str]  # the keys that lead to a value, and the value


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in LOCK_FILES


def locks_of(path: str) -> list[str]:
    """Where a manifest's lock file may be: beside it, or at the top of its workspace."""
    names = LOCK_FILES.get(posixpath.basename(path), "").split()
    return [folder + name for folder in ("", *folders_of(path)) for name in names]


def only_dependencies_differ(
    path: str, old: bytes | None, new: bytes, mentioned: list[str] | None = None
) -> bool:
    """Whether the checks run as they did, with the same tools.

    Metadata may differ too, as may the scripts and tools that are not `mentioned`.
    """
    name = posixpath.basename(path)
    try:
        before = set() if old is None else set(_settings(_parse(name, old)))
        after = set(_settings(_parse(name, new)))
    except (ValueError, RecursionError):
        return False
    tables, others = _METADATA[name]
    about = [table + key for table in tables.split(" ") for key in _ABOUT.split()]
    listed = {each for each in before | after if _is_under(each, _DEPENDENCIES[name].split())}
    changed = {each for each in before ^ after if not is_unread(name, each[0], mentioned)}
    if not all(_is_under(each, [*about, *others.split()]) for each in changed - listed):
        return False
    if old is None and not listed:
        return False  # its mere presence can move the runner's root
    had, has = (
        {tool for each in side & listed for tool in _tools(each)} for side in (before, after)
    )
    installed = (each for each in changed - before if each in listed or _COMMANDS & set(each[0]))
    return had <= has and not any(map(_replaces_a_tool, installed))


def _parse(name: str, content: bytes) -> Any:
    text = content.decode("utf-8-sig")
    if name != "go.mod":
        return json.loads(text) if name == "package.json" else tomllib.loads(text)
    directives: dict[str, list[dict[str, str]]] = {}
    text = re.sub(r"//.*", "", text)
    for verb, block, line in re.findall(r"(\w+)\s*(?:\(([^()]*)\)|(.*))", text):
        for words in filter(None, map(str.split, (block or line).splitlines())):
            directives.setdefault(verb, []).append({words[0]: " ".join(words[1:])})
    return directives


def _settings(value: Any, keys: tuple[str, ...] = ()) -> Iterator[_Setting]:
    if isinstance(value, dict):
        # An empty table counts: `[tool.ruff]` alone decides which settings are read.
        if not value and keys:
            yield keys, ""
        for key, inner in value.items():
            yield from _settings(inner, (*keys, key))
    elif isinstance(value, list) and value and re.search("(?i)depend|^re[qp]", ".".join(keys)):
        for inner in value:
            yield from _settings(inner, keys)
    else:
        yield keys, value if isinstance(value, str) else json.dumps(value, default=str)


def _is_under(setting: _Setting, patterns: list[str]) -> bool:
    keys = setting[0]
    # Only the level that a pattern names counts: `jest.fooDependencies` is not `*Dependencies`.
    return any(
        fnmatchcase(".".join(keys[:depth]), pattern)
        for pattern in patterns
        for depth in (range(1, len(keys) + 1) if "." in pattern else [1])
    )


def _tools(setting: _Setting) -> set[str]:
    """The runners, linters and assertion libraries that an entry names."""
    keys, value = setting
    known = [*runners.known_programs(), *_ASSERTION_LIBRARIES.split()]
    requirement = re.match(r"[\w.-]*", value.lower())
    names = [*keys[1:][-2:], requirement[0] if requirement else ""]
    return {name for name in names if any(fnmatchcase(name, tool) for tool in known)}


def _replaces_a_tool(setting: _Setting) -> bool:
    keys, value = setting
    if not _tools(setting):
        return False
    redirected = {"replace", "patch", "sources", "path", "git", "url", "package", *_COMMANDS}
    return bool(redirected & set(keys) or _ELSEWHERE.search(value))
