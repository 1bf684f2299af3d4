"""Which paths snapshots leave out. The rules are read once, so the work cannot change them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from iterant.errors import UsageError
from iterant.workspace.git import ask_user_repository
from iterant.workspace.globs import Patterns, folders_of

MAX_FILES = 100_000
MAX_BYTES = 2 * 1024**3

PARTIAL = ".iterant-partial"  # a file that a restore is still writing
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".pytype")
DEPENDENCIES = (".venv", "node_modules", ".tox", ".nox", "__pypackages__", "bower_components")
_NEVER = Patterns(
    [
        *CACHES,
        *DEPENDENCIES,
        *(PARTIAL, ".[gG][iI][tT]", ".hg/", ".svn/", ".jj/", ".coverage", ".eslintcache"),
        *(".env", ".env.*", "!.env.*/", "!.env*.example", "!.env*.sample", "!.env*.template"),
    ]
)


@dataclass
class Inventory:
    """The workspace as the run found it. Paths are relative, and a folder's ends with a slash."""

    # The text of ignore files, by folder from the top of the repository that the root lies in.
    ignore_files: dict[str, str] = field(default_factory=dict)
    prefix: str = ""  # from that top to the root
    tracked: list[str] = field(default_factory=list)  # by the user's repository, though ignored
    left_out: list[str] = field(default_factory=list)  # whatever the ignore files say
    dependencies: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)


class IgnoreRules:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self._patterns = {
            at: Patterns.from_file(text) for at, text in inventory.ignore_files.items()
        }
        self._tracked = {part for path in inventory.tracked for part in (path, *folders_of(path))}
        self._left_out = set(inventory.left_out)
        self._ignored_folders: dict[str, bool] = {}

    def off_limits(self, path: str) -> bool:
        """Whether this very entry is one that iterant neither stores nor changes."""
        return path in self._left_out or bool(_NEVER.decide(path))

    def skips(self, path: str) -> bool:
        """Whether to leave out an entry of a folder that is not itself left out."""
        if self.off_limits(path):
            return True
        return path not in self._tracked and self._ignored(self.inventory.prefix + path)

    def _ignored(self, path: str) -> bool:
        folders = ["", *folders_of(path)]
        if parent := folders[-1]:
            if parent not in self._ignored_folders:
                self._ignored_folders[parent] = self._ignored(parent)
            if self._ignored_folders[parent]:
                return True
        for folder in reversed(folders):
            patterns = self._patterns.get(folder)
            if patterns and (verdict := patterns.decide(path[len(folder) :])) is not None:
                return verdict
        return False


def _text(file: Path) -> str:
    try:
        return (
            os.fsdecode(file.read_bytes()).removeprefix("\ufeff") + "\n" if file.is_file() else ""
        )
    except OSError:
        return ""


def _private_rules(folder: Path) -> str:
    """What the user ignores in this repository without saying so in a .gitignore."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    everywhere = ask_user_repository(folder, "config", "--path", "core.excludesFile")
    here = ask_user_repository(folder, "rev-parse", "--git-path", "info/exclude")
    return _text(folder / (everywhere or settings / "git/ignore")) + _text(folder / (here or ""))


def list_folder(folder: str | Path) -> list[str]:
    """The names in a folder, with a slash after each real folder. A link counts as a file."""
    try:
        with os.scandir(folder) as entries:
            return [entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def limit() -> str:
    most = f"{MAX_FILES:,} files and {MAX_BYTES // 1024**3} GB"
    return f"a workspace is limited to {most} that are not ignored"


def _too_large(root: Path, reason: str) -> UsageError:
    return UsageError(
        f"{root} {reason}, and {limit()}: choose a project's folder with --dir, "
        "or list the bulk in .gitignore."
    )


class _Walker(IgnoreRules):
    """Rules that grow as the walk meets ignore files and nested repositories."""

    def __init__(self, root: Path) -> None:
        super().__init__(Inventory())
        self.root = root
        self.files = self.size = 0

    def learn(self, folder: str, text: str) -> None:
        if text:
            known = self.inventory.ignore_files
            known[folder] = known.get(folder, "") + text
            self._patterns[folder] = Patterns.from_file(known[folder])

    def leave_out(self, folder: str) -> None:
        self._left_out.add(folder)
        self.inventory.left_out.append(folder)

    def learn_from_above(self) -> None:
        prefix = ask_user_repository(self.root, "rev-parse", "--show-prefix")
        # A root that its repository ignores whole is a project of its own.
        if not prefix or ask_user_repository(
            self.root, "check-ignore", "--no-index", self.root.as_posix()
        ):
            return
        self.inventory.prefix = prefix
        above = ["", *folders_of(prefix)]
        top = self.root.parents[len(above) - 1]
        self.learn("", _private_rules(self.root))
        for folder in above:
            self.learn(folder, _text(top / folder / ".gitignore"))
        self.note_tracked("")

    def note_tracked(self, folder: str) -> None:
        listed = ask_user_repository(self.root / folder, "ls-files", "-z") or ""
        for name in filter(None, listed.split("\0")):
            self._tracked.update([folder + name, *folders_of(folder + name)])

    def set_apart(self, folder: str) -> bool:
        """Note a folder of dependencies or build products, whatever it is called."""
        path = self.root / folder
        marked = {mark for mark in ("pyvenv.cfg", "conda-meta") if os.path.exists(path / mark)}
        if marked or path.name in DEPENDENCIES:
            self.inventory.dependencies.append(folder)
        elif folder in self._tracked or not os.path.exists(path / "CACHEDIR.TAG"):
            return False
        self.leave_out(folder)
        return True

    def visit(self, folder: str) -> list[str]:
        """Take in one folder, and return those in it that are still to visit."""
        here, names = self.root / folder, list_folder(self.root / folder)
        if ".git" in names or ".git/" in names:
            self.learn(self.inventory.prefix + folder, _private_rules(here))
            self.note_tracked(folder)
        if "Cargo.toml" in names and folder + "target/" not in self._tracked:
            self.leave_out(folder + "target/")
        if ".gitignore" in names:
            self.learn(self.inventory.prefix + folder, _text(here / ".gitignore"))
        paths = [folder + name for name in names]
        kept = [
            p for p in paths if not (p.endswith("/") and self.set_apart(p)) and not self.skips(p)
        ]
        if not kept:
            self.inventory.empty_folders.append(folder)
        for path in kept:
            self.count(path)
        return [path for path in kept if path.endswith("/")]

    def count(self, path: str) -> None:
        if path.endswith("/"):
            return
        if path in self._tracked and self._ignored(self.inventory.prefix + path):
            self.inventory.tracked.append(path)
        self.files += 1
        try:
            self.size += os.lstat(f"{self.root}/{path}").st_size
        except OSError:
            return
        if self.files > MAX_FILES or self.size > MAX_BYTES:
            raise _too_large(self.root, "is too large to snapshot")


def take_inventory(root: Path, home: Path) -> Inventory:
    """Read the ignore rules, and refuse a folder as soon as it is seen to be past the limit."""
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder: name an existing one with --dir.")
    if root == root.parent or Path(os.path.expanduser("~")).resolve().is_relative_to(root):
        raise _too_large(root, "is or holds your home folder")
    if root == home or root.is_relative_to(home / "snapshots"):
        raise UsageError(f"{root} is where iterant keeps its runs: set ITERANT_HOME elsewhere.")
    walker = _Walker(root)
    if home.is_relative_to(root):
        walker.leave_out(home.relative_to(root).as_posix() + "/")
    walker.learn_from_above()
    waiting = [""]
    while waiting:
        waiting += walker.visit(waiting.pop())
    return walker.inventory
