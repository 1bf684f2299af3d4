"""A policy as Landlock rules.

Landlock only grants, and a grant covers all that lies below. So a path is hidden by granting its
neighbours one by one. Files made beside it later have no grant, which hurts where a command
writes: there, if the kernel allows namespaces, the path is covered with a mount instead.
"""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from iterant.sandbox import confine, seccomp, sockets
from iterant.sandbox.access import Policy, within
from iterant.sandbox.process import Confinement

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_READ = confine.READ_FILE | confine.EXECUTE


def confinement(policy: Policy, empty: Path, *, namespaces: bool) -> Confinement:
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
        if sockets.kernel_closes_sockets():
            handled |= confine.RESOLVE_UNIX
            families = [seccomp.AF_UNIX]
        if namespaces:
            covered += sockets.sockets_to_cover()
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
