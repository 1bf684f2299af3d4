"""Which sandbox works on this machine, found by running a command in it."""

import functools
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

from iterant.errors import UsageError
from iterant.sandbox import bubblewrap, confine, landlock, seccomp
from iterant.sandbox.access import Policy
from iterant.sandbox.process import Confinement, Process

Kind = Literal["bubblewrap", "landlock"]
_KINDS: tuple[Kind, ...] = ("bubblewrap", "landlock")


def sandbox_kind() -> Kind | None:
    """The best sandbox that works here. ITERANT_SANDBOX narrows the choice to one, or to none."""
    chosen = os.environ.get("ITERANT_SANDBOX", "").strip().lower()
    if chosen not in ("", "none", *_KINDS):
        raise UsageError(f"ITERANT_SANDBOX is {chosen!r}: set it to bubblewrap, landlock or none.")
    return next((kind for kind in _KINDS if chosen in ("", kind) and _works(kind)), None)


def confinement(kind: Kind, policy: Policy, empty: Path) -> Confinement:
    """How to start a command under the policy. `empty` is a file to show for hidden ones."""
    if kind == "bubblewrap":
        return bubblewrap.confinement(policy, empty)
    return landlock.confinement(policy, empty, namespaces=has_namespaces())


@functools.cache
def has_namespaces() -> bool:
    """Whether Landlock can be helped by a private network and private mounts."""
    policy = Policy(writable=(Path("/sys"),), hidden=(Path("/sys/kernel"),))
    return _runs(landlock.confinement(policy, Path(os.devnull), namespaces=True))


@functools.cache
def _works(kind: Kind) -> bool:
    if sys.platform != "linux":
        return False
    if kind == "bubblewrap":
        return bool(bubblewrap.program()) and _runs(confinement(kind, Policy(), Path(os.devnull)))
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
