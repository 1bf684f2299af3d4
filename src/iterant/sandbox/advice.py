"""How a user gets a sandbox, in words that can be followed on this machine."""

import os
import shutil
import sys

from iterant.errors import UsageError


def require_posix() -> None:
    if sys.platform == "win32":
        raise UsageError("Commands need a POSIX system: on Windows, run iterant inside WSL.")


def how_to_get_a_sandbox() -> str:
    if sys.platform != "linux":
        return "run iterant in a Linux container or virtual machine"
    if os.environ.get("ITERANT_SANDBOX", "").strip():
        return "unset ITERANT_SANDBOX"
    if shutil.which("bwrap"):
        return "let bubblewrap create user namespaces, which a container or AppArmor may forbid"
    return "install bubblewrap"


def no_sandbox(*other_ways: str) -> UsageError:
    ways = "; ".join((how_to_get_a_sandbox(), *other_ways))
    return UsageError(
        f"No sandbox works on this machine: {ways}; "
        "or pass --no-sandbox to let a model's commands run with all your own rights.",
        plain=f"No sandbox works on the server. Whoever runs it can {how_to_get_a_sandbox()}, "
        "or start it with --no-sandbox to let a model's commands run with all their own rights.",
    )
