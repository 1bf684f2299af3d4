"""Which sandbox works on this machine, and a policy in its terms: bubblewrap's or Landlock's.

Both stop writes outside the workspace, the network, and reading keys. They differ in these ways:

- bubblewrap mounts `.git`, the config and dependency folders read-only, unless one is a link or is
  not there yet. From 0.11 it lets a command write to a dependency folder, and throws that away.
  Under Landlock, changes to these are only noticed afterwards.
- Landlock leaves modes and times open to change, the names in a hidden folder readable, and
  `/dev/shm` and `/dev/pts` shared. It stops truncation from Linux 6.2 and signals from 6.12, and
  before 5.19 it refuses to move a file between folders.
- Landlock without user namespaces cannot stop a write to a hidden file in a writable folder. Nor
  can a suite use its own loopback server, or before Linux 7.1 its own Unix sockets.
- Elsewhere before Linux 7.1, only the machine's sockets that exist as a command starts are closed.

Neither stops a command from reaching a nested read-only folder by renaming the one above it.
"""

import contextlib
import functools
import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from iterant.errors import UsageError
from iterant.paths import real, within
from iterant.sandbox import confine, seccomp
from iterant.sandbox.copies import Origin
from iterant.sandbox.policy import Policy
from iterant.sandbox.process import Confinement, Process

Kind = Literal["bubblewrap", "landlock"]
_KINDS: tuple[Kind, ...] = ("bubblewrap", "landlock")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_READ = confine.READ_FILE | confine.EXECUTE


def sandbox_kind() -> Kind | None:
    """The best sandbox that works here. ITERANT_SANDBOX narrows the choice to one, or to none."""
    chosen = os.environ.get("ITERANT_SANDBOX", "").strip().lower()
    if chosen not in ("", "none", *_KINDS):
        raise UsageError(f"ITERANT_SANDBOX is {chosen!r}: set it to bubblewrap, landlock or none.")
    return next((kind for kind in _KINDS if chosen in ("", kind) and _works(kind)), None)


def confinement(kind: Kind, policy: Policy, empty: Path) -> Confinement:
    """How to start a command under the policy. `empty` is a file to show for hidden ones."""
    if kind == "bubblewrap":
        return _bubblewrap(policy, empty)
    return _landlock(policy, empty, namespaces=has_namespaces())


@functools.cache
def has_namespaces() -> bool:
    """Whether Landlock can be helped by a private network and private mounts."""
    policy = Policy(writable=(Path("/sys"),), hidden=(Path("/sys/kernel"),))
    return _runs(_landlock(policy, Path(os.devnull), namespaces=True))


@functools.cache
def _works(kind: Kind) -> bool:
    if sys.platform != "linux":
        return False
    if kind == "bubblewrap":
        return bool(_bwrap_path()) and _runs(confinement(kind, Policy(), Path(os.devnull)))
    if not (confine.landlock_version() and seccomp.socket_filter([])):
        return False
    return has_namespaces() or _runs(confinement(kind, Policy(), Path(os.devnull)))


def _runs(attempt: Confinement) -> bool:
    try:
        with Process(attempt, None, merge=True) as process:
            process.start(["/bin/sh", "-c", ":"], Path("/"), {})
            return process.child.wait(30) == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


@functools.cache
def _bwrap_path() -> str | None:
    # The system's copy first: PATH often starts with a folder in the workspace.
    return shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap")


def _bubblewrap(policy: Policy, empty: Path) -> Confinement:
    # As process 1 the supervisor cannot be killed from inside, and everything ends when it does.
    wrapper = [str(_bwrap_path()), "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts"]
    if not policy.network:
        wrapper.append("--unshare-net")
    close_sockets = not policy.network and _kernel_closes_sockets()
    families = [seccomp.AF_UNIX, seccomp.AF_INET, seccomp.AF_INET6, seccomp.AF_NETLINK]
    limits = {
        "covers": [],
        "own_network": False,
        # Any Landlock ruleset forbids moving files between folders unless it grants that.
        "handled": confine.RESOLVE_UNIX | confine.REFER if close_sockets else 0,
        "scoped": 0,
        "rules": [("/", confine.REFER)],
        "seccomp": b"" if policy.network else seccomp.socket_filter(families),
    }
    return Confinement([*wrapper, *_mounts(policy, empty), "--"], limits)


def _mounts(policy: Policy, empty: Path) -> list[str]:
    mounts = {Path("/"): ["--ro-bind", "/"]}
    mounts |= {path: ["--dev-bind", str(path)] for path in policy.writable}  # a GPU, perhaps
    mounts |= {path: ["--ro-bind", str(path)] for path in policy.read_only}
    mounts |= {path: ["--overlay-src", str(path), "--tmp-overlay"] for path in policy.overlaid}
    mounts |= {Path("/dev"): ["--dev"], Path("/proc"): ["--proc"]}
    folders = [path for path in policy.hidden if path.is_dir()]
    mounts |= {path: ["--tmpfs"] for path in folders}
    covered = [] if policy.network else _sockets_to_cover()
    for path in (*policy.hidden, *(path for path in covered if not within(path, folders))):
        if path not in folders:
            mounts[path] = ["--ro-bind", str(empty)]
    if policy.mirror:
        mounts = _mirrored(policy.mirror, mounts)
        folders.append(policy.mirror.root)
    return _arguments(mounts, folders)


def for_agent(origin: Origin | None) -> Confinement:
    """No sandbox: it only keeps an agent in a copy from running, or writing to, the original."""
    if not origin or sandbox_kind() != "bubblewrap":
        return Confinement()
    mounts = {Path("/"): ["--dev-bind", "/"]}
    if origin.way_back():
        arguments = _arguments(_mirrored(origin, mounts), [origin.root])
    elif origin.shared:
        arguments = _arguments(mounts | {p: ["--ro-bind", str(p)] for p in origin.shared}, [])
    else:
        return Confinement()
    return Confinement([str(_bwrap_path()), *arguments, "--"])


def _mirrored(origin: Origin, mounts: dict[Path, list[str]]) -> dict[Path, list[str]]:
    used = [path for path in (*origin.shared, *origin.history) if path.exists()]
    mounts = {path: ["--ro-bind", str(path)] for path in used} | mounts
    if origin.copy.is_relative_to(origin.root):  # the store lies in the project
        mounts.setdefault(origin.copy, ["--dev-bind", str(origin.copy)])
    return mounts | _links(origin.root, origin.copy, list(mounts)) | {origin.root: ["--tmpfs"]}


def _arguments(mounts: dict[Path, list[str]], sealed: list[Path]) -> list[str]:
    arguments = [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
    return arguments + [word for path in sealed for word in ("--remount-ro", str(path))]


def _links(original: Path, copy: Path, mounted: Collection[Path]) -> dict[Path, list[str]]:
    """Links from the original's paths to the copy's files, around what is mounted there.

    One mount would not do: the copy's dependency folders are links into the original.
    """
    links: dict[Path, list[str]] = {}
    for name in os.listdir(copy) if copy.is_dir() else ():
        if not any(path.is_relative_to(original / name) for path in mounted):
            links[original / name] = ["--symlink", str(copy / name)]
        elif original / name not in mounted:
            links |= _links(original / name, copy / name, mounted)
    return links


def _landlock(policy: Policy, empty: Path, *, namespaces: bool) -> Confinement:
    """Landlock only grants, and a grant covers all that lies below.

    So a path is hidden by granting its neighbours one by one. Files made beside it later have no
    grant, which hurts where a command writes: there, if the kernel allows namespaces, the path is
    covered with a mount instead.
    """
    version = confine.landlock_version()
    handled = confine.FIRST_RIGHTS
    handled |= (confine.REFER if version >= 2 else 0) | (confine.TRUNCATE if version >= 3 else 0)
    write = handled & ~_READ & ~confine.MAKE_DEVICE
    scoped = confine.SCOPE_SIGNALS

    shown = (*policy.writable, *policy.read_only)
    covered = [
        path
        for path in policy.hidden
        if namespaces
        and within(path, policy.writable)
        and not any(within(p, [path]) for p in shown)
    ]
    # Root could read a whole disk through /dev.
    denied = {Path("/dev"), *policy.hidden}.difference(covered)
    tops = [Path("/"), *(path for path in shown if within(path, denied))]
    rules = [("/", confine.READ_DIR)]
    rules += [(path, _READ) for top in tops for path in _all_but(top, denied)]
    rules += [(str(path), write) for path in policy.writable]
    rules += [(os.path.realpath(f"/dev/{name}"), _READ | write) for name in _DEVICES]

    families = []
    if not policy.network:
        scoped |= confine.SCOPE_ABSTRACT_SOCKETS
        if _kernel_closes_sockets():
            handled |= confine.RESOLVE_UNIX
            families = [seccomp.AF_UNIX]
        if namespaces:
            covered += _sockets_to_cover()
            families = [seccomp.AF_UNIX, seccomp.AF_INET, seccomp.AF_INET6, seccomp.AF_NETLINK]
    limits = {
        "covers": [(str(path), str(empty)) for path in covered],
        "own_network": namespaces and not policy.network,
        "handled": handled,
        "scoped": scoped if version >= 6 else 0,
        "rules": rules,
        "seccomp": b"" if policy.network else seccomp.socket_filter(families),
    }
    return Confinement(limits=limits)


def _all_but(top: Path, denied: Collection[Path]) -> Iterator[str]:
    """The fewest paths that cover everything under `top` except what is denied."""
    above = {str(parent) for path in denied for parent in path.parents}
    # A rule belongs to the file and not to its name, so a hard link to a hidden file gets none.
    identities = {_identity(str(path)) for path in denied}
    pending = [str(top)]
    while pending:
        path = pending.pop()
        if _identity(path) in identities:
            continue
        if path not in above:
            yield path
            continue
        with contextlib.suppress(OSError):
            pending += [entry.path for entry in os.scandir(path) if not entry.is_symlink()]


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _kernel_closes_sockets() -> bool:
    return confine.landlock_version() >= 9


def _sockets_to_cover() -> list[Path]:
    """A read-only mount does not close a Unix socket, so older kernels need each one covered."""
    if _kernel_closes_sockets():
        return []
    # A socket that was mounted into a container is missing from the kernel's list.
    names = {*glob.glob("/run/*"), *glob.glob("/run/*/*.sock"), os.environ.get("SSH_AUTH_SOCK", "")}
    with contextlib.suppress(OSError):
        lines = os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        names.update(line.split(maxsplit=7)[-1] for line in lines if " /" in line)
    found = set()
    for name in filter(os.path.isabs, names):
        with contextlib.suppress(OSError):
            if Path(name).is_socket():
                found.add(real(name))
    return sorted(found)
