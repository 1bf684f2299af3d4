"""The host's Unix sockets, which a read-only mount does not close."""

import contextlib
import glob
import os
from pathlib import Path

from iterant.sandbox import confine
from iterant.sandbox.access import real


def kernel_closes_sockets() -> bool:
    return confine.landlock_version() >= 9


def sockets_to_cover() -> list[Path]:
    """On older kernels each socket has to be found and covered."""
    if kernel_closes_sockets():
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
