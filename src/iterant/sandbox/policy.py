"""Which paths a command may write, only read, or not see: as the user states it, and resolved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from iterant import paths
from iterant.errors import UsageError
from iterant.paths import real, within
from iterant.sandbox import secrets, toolchains
from iterant.sandbox.copies import Origin

_ALWAYS_READ_ONLY = (".git", "iterant.yml", "agentup.yml")


@dataclass(frozen=True)
class Access:
    """Relative paths start at the workspace."""

    sandbox: bool = True
    allow_network: bool = False
    allow_write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()  # variables to pass on even though they look like keys
    hidden: tuple[str, ...] = ()  # cannot be read
    read_only: tuple[str, ...] = ()  # in the workspace, but cannot be changed
    dependencies: tuple[str, ...] = ()  # what a command writes in these is thrown away, or refused
    origin: Origin | None = None  # what the workspace is a copy of
    mirrored: bool = False  # whether the copy takes its place


@dataclass(frozen=True)
class Policy:
    """Real, existing paths. Where two nest, the inner one decides. All else is read-only."""

    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = False
    # Only bubblewrap can do these.
    overlaid: tuple[Path, ...] = ()  # can be written to, until the command ends
    mirror: Origin | None = None  # shows a copy's files at the original's path


class Layout:
    def __init__(self, root: Path, access: Access, *, writable: bool) -> None:
        def located(names: Sequence[str]) -> list[Path]:
            return [root / os.path.expanduser(name) for name in dict.fromkeys(names)]

        self._root = root
        self._network = access.allow_network
        self._origin, self._mirrored = access.origin, access.mirrored
        allowed = [real(path) for path in located(access.allow_write)]
        self.writable = [*allowed, root] if writable else allowed
        self.read_only = [
            path
            for path in located((*_ALWAYS_READ_ONLY, *access.read_only, *access.dependencies))
            if within(path, self.writable) and real(path) not in allowed
        ]
        self._dependencies = [
            path
            for path in toolchains.package_folders(root, located(access.dependencies))
            if path not in allowed and (path.is_relative_to(root) or not within(path, allowed))
        ]
        env_files = secrets.env_files(root, deep=writable)
        self.own_env_files = sorted({path for path in env_files if path.is_relative_to(root)})
        if access.origin:
            env_files += secrets.env_files(access.origin.root, deep=False)
        self._hidden = [paths.home(), *located(access.hidden), *env_files]
        self._tracker = secrets.Tracker()
        if not access.sandbox:
            return
        if root in map(real, self._hidden):
            raise UsageError(
                f"{root} is both the workspace and where runs are stored: "
                "set ITERANT_HOME to another folder."
            )
        for path in allowed:
            if not os.path.exists(path):  # only what exists can be granted
                path.mkdir(parents=True)

    def policy(self, private: Path, own: Sequence[Path], *, overlay: bool) -> Policy:
        """The paths as they stand now. Of the `private` folder, a command sees only its `own`."""
        # An earlier command may have put a link where a folder was.
        writable = [p for p in (*self.writable, *own) if os.path.exists(p) and real(p) == p]
        read_only = [real(path) for path in self.read_only if os.path.exists(path)]
        read_only = [path for path in read_only if path.is_relative_to(self._root)]
        if not within(self._root, writable):
            read_only.append(self._root)
        if self._origin and self._origin.copy != self._root:  # the rest of its repository
            read_only.append(self._origin.copy)
        shown = {*writable, *read_only}

        always = (private, *self._hidden, *self._tracker.paths())
        wanted = {real(path) for path in always if os.path.exists(path)}
        usual = {real(path) for path in secrets.credential_paths() if os.path.exists(path)}
        wanted |= {path for path in usual - shown if not path.is_char_device()}
        hide: list[Path] = []
        for path in sorted(wanted):
            nearest = next((p for p in path.parents if p in shown or p in hide), None)
            if nearest not in hide:
                hide.append(path)
                if within(path, writable):
                    self._tracker.add(path)
        overlaid = [
            path
            for path in self._dependencies
            if overlay and path.is_dir() and real(path) == path
            # A link that the work made must not bring a hidden folder into view.
            if next((p for p in (path, *path.parents) if p in shown or p in hide), None) not in hide
        ]
        return Policy(
            tuple(writable),
            tuple(read_only),
            tuple(hide),
            self._network,
            tuple(overlaid),
            self._origin if self._mirrored else None,
        )

    def close(self) -> None:
        self._tracker.close()
