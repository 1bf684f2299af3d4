"""Telling from a failed command's output whether the sandbox was the cause."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from iterant.paths import real, within
from iterant.sandbox.policy import Policy

# Error codes count only in capitals: ModuleNotFoundError has ENOTFOUND in it.
_NETWORK = re.compile(
    r"network is unreachable|(?-i:ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED)|connection refused"
    r"|failure in name resolution|could(?: not|n't) (?:resolve|connect)|name or service not known"
    r"|failed to (?:connect|lookup address)|cannot connect to|UnknownHostException"
    r"|\.connect\(.*\n(?:.*\n)?.*PermissionError|connect.{0,80}(?:permission denied|(?-i:EACCES))"
    r"|dial (?:tcp|unix)|permission denied while trying to connect"
    r"|but --offline was specified|you're using offline mode|you are in the offline mode",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"read-only file system|(?-i:EROFS|EACCES)|permission denied|resource busy", re.IGNORECASE
)
_NOT_EXECUTABLE = 126
_QUOTED = re.compile(r"""['"‘`]([^'"’`\n]+)['"’`]""")
_ABSOLUTE = re.compile(r"""(?<![\w./:])/[^\s'"`:,)]+""")
_BARE = re.compile(r"(\S+): (?:read-only|permission denied)", re.IGNORECASE)


def missing_variable(output: str, withheld: Iterable[str]) -> str | None:
    name = _mentioned(output, withheld)
    return name and (
        f"{name} was withheld because it looks like a key: "
        f"start iterant with --env {name} to pass it."
    )


def hidden_variable(output: str, in_env_files: Iterable[str]) -> str | None:
    name = _mentioned(output, in_env_files)
    return name and (
        f"The sandbox hides the .env file that sets {name}: "
        f"export it, and start iterant with --env {name}."
    )


def _mentioned(output: str, names: Iterable[str]) -> str | None:
    return next((name for name in names if re.search(rf"\b{re.escape(name)}\b", output)), None)


def by_sandbox(
    output: str, code: int | None, root: Path, policy: Policy, covers: bool
) -> str | None:
    """`covers` is whether the sandbox can lay a mount over a hidden path."""
    if not policy.network and _NETWORK.search(output):
        return "The sandbox has no network, unless iterant is started with --allow-network."
    lines = [line[:2000] for line in output.splitlines()]
    for at in [at for at, line in enumerate(lines) if _REFUSED.search(line)][:50]:
        line = lines[at]
        names = _BARE.findall(line) + _QUOTED.findall(line)
        # Some tools, such as cargo, give the cause some lines below the path.
        names = names or _ABSOLUTE.findall("\n".join(lines[max(at - 3, 0) : at + 1]))[-1:]
        for name in names:
            path = real(root / name)
            if code == _NOT_EXECUTABLE and not os.access(path, os.X_OK):
                continue
            if reason := _about_path(path, root, policy, covers):
                return reason
        if not names and "read-only" in line.lower():
            return (
                "The sandbox allows writing only in the workspace: "
                "start iterant with --allow-write PATH to add a path."
            )
    return None


def _about_path(path: Path, root: Path, policy: Policy, covers: bool) -> str | None:
    inside = path.is_relative_to(root)
    if any(within(path, [p]) and not (inside and within(root, [p])) for p in policy.hidden):
        return (
            f"The sandbox hides {path}, which may hold keys: "
            "start iterant with --env NAME to pass a variable."
        )
    if not within(path, policy.writable):
        if os.path.isfile(path) and not os.access(path, os.W_OK):
            return None  # it would have failed without the sandbox too
        folder = path if os.path.isdir(path) else path.parent
        return (
            f"The sandbox does not allow writing to {path}: "
            f"use $TMPDIR for temporary files, or start iterant with --allow-write {folder}."
        )
    for kept in policy.read_only:
        if path.is_relative_to(kept):
            return f"The sandbox keeps {kept} read-only: start iterant with --allow-write {kept}."
    for neighbour in policy.hidden if not covers else ():
        if path.is_relative_to(neighbour.parent) and within(neighbour, policy.writable):
            return (
                f"To hide {neighbour}, this sandbox lets new files beside it be read only from "
                "the next command on: run it again, install bubblewrap, "
                "or start iterant with --no-sandbox."
            )
    return None
