"""Of the files that a benchmark reads, which judge the work and which are the work."""

import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from iterant import runners
from iterant.task.heuristics import named_as_work, named_paths
from iterant.text_files import as_text
from iterant.workspace.builds import is_compiled
from iterant.workspace.globs import matches
from iterant.workspace.manifests import is_manifest
from iterant.workspace.protection import BUILT, is_test
from iterant.workspace.snapshots import Snapshots

LARGEST_IGNORED = 200_000_000  # bytes of ignored data, of which protection stores a copy

_SOURCE = re.compile(
    r"\.(?:py[ix]?|pxd|[cm]?[jt]sx?|vue|svelte|css|sh|bash|rb|go|rs|[ch](?:pp|xx)?|cc|hh|cuh?|[sS]"
    r"|java|kts?|scala|clj|cs|fs|swift|mm?|php|pl|pm|lua|[rR]|jl|hs|mli?|exs?|erl|zig|nim|dart"
    r"|f(?:90)?|sql|awk|wgsl|glsl)$"
)
# Of a module that is only imported, few names are a sure sign: `eval.py` may be an interpreter's.
_BENCHMARK = re.compile(r"(?i)(?:^|[/_.-])bench(?:es|marks?)?(?:$|[/_.-])")
_WORKLOAD = re.compile(r"(?i)(?:^|/)(?:workloads?|data(?:set)?|inputs?|cases|fixtures?)\.\w+$")
_JUDGE = re.compile(r"(?i)bench|eval|measur|scor|metric|perf|check|test|judge|grade|makefile")
_SETTINGS = re.compile(r"(?i)(?:^|/)(?:\.[^/]*|[^/]*(?:\.lock|-lock\.\w+)|go\.sum|\w*makefile)$")
_IMPROVES = re.compile(
    r"(?i)\b(?:tune|shrink|shorten|minimi[sz]e|maximi[sz]e|lower|raise|reduce)\b"
)


@dataclass(frozen=True)
class Roles:
    fixed: list[str] = field(default_factory=list)  # the benchmark and its data
    folders: list[str] = field(default_factory=list)  # of data, to which no case may be added
    freed: list[str] = field(default_factory=list)  # what would be so, were it not the work
    guessed: bool = False  # the task does not say so
    work: list[str] = field(default_factory=list)  # all that it reads and the work may change
    builds: list[str] = field(default_factory=list)  # what it runs that was made from the work
    data: list[str] = field(default_factory=list)  # the fixed files that might be the work
    too_large: list[str] = field(default_factory=list)  # data that cannot be protected
    self_reported: bool = False  # the file that prints the number is itself the work


def assign_roles(
    snapshots: Snapshots,
    start: str,
    *,
    command: str,
    read: Collection[str],
    written: Collection[str],
    began: float,
    task: str,
    protect: Collection[str],
    allow_edit: Collection[str],
    prints: Callable[[str], bool] | None,
) -> Roles:
    """In doubt, a file is the benchmark's.

    `read` and `written` are what the command was seen to do, and `began` is when the run did.
    `prints` tells whether some code prints the number; it is None where nothing needs to.
    """
    root, tracked = snapshots.root, snapshots.files(start)
    command = command.replace(f"{root}/", "./")

    def text(path: str) -> str:
        with suppress(OSError), (root / path).open("rb") as file:
            return as_text(file.read(200_000)) or ""
        return ""

    trace = runners.trace_commands([command], tracked, text)
    seen = {*read, *written, *trace.scripts, *named_paths(command, root)}
    seen = {path for path in seen if (root / path).is_file()}
    ignored = {path for path in seen if snapshots.is_ignored(path)}
    made = {p for p in ignored if matches(BUILT, p) or (root / p).stat().st_mtime > began}
    builds = {p for p in seen if is_compiled(root / p) or (p in made and p not in written)}
    rest = {p for p in seen - builds - {*written} if not (is_manifest(p) or _SETTINGS.search(p))}
    # A build that is up to date reads none of its sources, though the benchmark is among them.
    unread = set(filter(_SOURCE.search, tracked)) - rest if builds else set()
    sources = {path for path in rest | unread if _SOURCE.search(path)}
    printers = {path for path in sources if prints and prints(text(path))}
    rest |= {path for path in unread if path in printers or _BENCHMARK.search(path)}
    scripts = rest & trace.scripts
    judges = {p for p in rest if _BENCHMARK.search(p) and (p in scripts or _SOURCE.search(p))}
    judges |= {path for path in scripts if _JUDGE.search(posixpath.basename(path))}
    judges |= {path for path in rest if matches(protect, path)}
    open_to_doubt = {path for path in rest - judges - ignored if not is_test(path)}
    code = set(filter(_SOURCE.search, open_to_doubt - scripts))
    worded = _IMPROVES.sub("improve", task)
    # "Speed up the parsing of big.csv" names data as it would name code.
    direct = re.sub(r"\b(?:in|inside|to|of)\b", "with", worded)
    named = {p for p in open_to_doubt if named_as_work(worded if _SOURCE.search(p) else direct, p)}
    printing = set() if printers & (judges | scripts) else printers  # else they only log the like
    harness = {p for p in code - named if p in printing or _WORKLOAD.search(p)}
    if code - harness or not all(map(is_test, unread - rest)):
        code -= harness
    freed = named - code
    allowed = {path for path in rest if matches(allow_edit, path)}
    if guessed := not (code or builds or freed or allowed):
        freed = open_to_doubt & scripts or open_to_doubt
        freed = freed if len(freed) == 1 else set()
    work = code | freed | allowed
    fixed = rest - work
    sizes = {path: (root / path).stat().st_size for path in fixed & ignored}
    too_large = set(sizes) if sum(sizes.values()) > LARGEST_IGNORED else set()
    taken = {*filter(_SOURCE.search, tracked), *work, *written, *builds}
    folders = {posixpath.dirname(path) + "/" for path in fixed - too_large if "/" in path}
    return Roles(
        folders=sorted(
            folder
            for folder in folders
            if not any(path.startswith(folder) for path in taken)
            and _size(root / folder) <= LARGEST_IGNORED
        ),
        fixed=sorted(fixed - too_large),
        freed=sorted(freed),
        guessed=guessed and bool(freed),
        work=sorted(work),
        builds=sorted(builds),
        too_large=sorted(too_large),
        data=sorted(fixed - scripts - judges),
        self_reported=bool(prints and not printers & fixed and (scripts | printers) & work),
    )


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
