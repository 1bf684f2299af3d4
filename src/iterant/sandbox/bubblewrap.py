"""A policy as bubblewrap's mounts and namespaces."""

import functools
import os
import shutil
from pathlib import Path

from iterant.sandbox import confine, seccomp, sockets
from iterant.sandbox.access import Policy, within
from iterant.sandbox.process import Confinement


@functools.cache
def program() -> str | None:
    # The system's copy first: PATH often starts with a folder in the workspace.
    return shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap")


def confinement(policy: Policy, empty: Path) -> Confinement:
    # As process 1 the supervisor cannot be killed from inside, and everything ends when it does.
    wrapper = [str(program()), "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts"]
    if not policy.network:
        wrapper.append("--unshare-net")
    close_sockets = not policy.network and sockets.kernel_closes_sockets()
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
    mounts |= {Path("/dev"): ["--dev"], Path("/proc"): ["--proc"]}
    folders = [path for path in policy.hidden if path.is_dir()]
    mounts |= {path: ["--tmpfs"] for path in folders}
    covered = [] if policy.network else sockets.sockets_to_cover()
    for path in (*policy.hidden, *(path for path in covered if not within(path, folders))):
        if path not in folders:
            mounts[path] = ["--ro-bind", str(empty)]
    arguments = [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
    return arguments + [word for path in folders for word in ("--remount-ro", str(path))]
