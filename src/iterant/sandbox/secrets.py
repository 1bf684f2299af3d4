"""Finding the files that hold keys."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from iterant import keys
from iterant.paths import real

_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .pgpass .my.cnf .npmrc
    .pypirc .vault-token .password-store .s3cfg .boto .terraformrc .databrickscfg .kaggle
    .terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml .gem/credentials
    .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens .local/share/keyrings
    .local/share/uv/credentials .local/share/opencode/auth.json .claude .claude.json .codex .gemini
    .aider.conf.yml .mozilla .bash_history .zsh_history .python_history .psql_history
"""
_IN_CONFIG = """
    gcloud gh hub glab-cli git/credentials op rclone doctl sops containers/auth.json
    github-copilot pypoetry/auth.toml io.datasette.llm/keys.json google-chrome chromium
"""
_ELSEWHERE = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets")
_NAMED_BY = (
    "GOOGLE_APPLICATION_CREDENTIALS",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "KUBECONFIG",
    "GNUPGHOME",
    "DOCKER_CONFIG",
    "NETRC",
    "PGPASSFILE",
)
_NOT_SEARCHED = {".git", "node_modules", "site-packages", "__pycache__"}
_MOST_ENTRIES = 200_000
_MOST_NEIGHBOURS = 500
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *["']?([^"'\s]+)""", re.MULTILINE)


def credential_paths() -> list[Path]:
    """The usual places for credentials, whether or not they exist."""
    home = Path.home()
    configs = {home / ".config", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")}
    named = [part for name in _NAMED_BY for part in os.environ.get(name, "").split(os.pathsep)]
    return [
        *(home / name for name in _IN_HOME.split()),
        *(config / name for config in configs for name in _IN_CONFIG.split()),
        *(Path(path) for path in (*_ELSEWHERE, *named) if os.path.isabs(path)),
    ]


def env_files(root: Path, *, deep: bool) -> list[Path]:
    """The `.env` files in the workspace, above it, and in the projects beside it."""
    found = list(_search(root, _MOST_ENTRIES if deep else _MOST_NEIGHBOURS))
    for folder in {*root.parents, Path.home()}:
        entries = _entries(folder)
        found += [Path(entry) for entry in entries if _is_env_file(entry)]
        if folder in (root.parent, Path.home()):
            found += [Path(entry, ".env") for entry in entries[:_MOST_NEIGHBOURS]]
    return [real(path) for path in found if os.path.isfile(path)]


def variables_in(env_file: Path) -> dict[str, str]:
    try:
        with env_file.open(encoding="utf-8-sig", errors="replace") as file:
            return dict(_ASSIGNMENT.findall(file.read(100_000)))
    except OSError:
        return {}


class Tracker:
    """Follows hidden files by handle, so that moving one, or its folder, does not reveal it."""

    def __init__(self) -> None:
        self._handles: dict[Path, int] = {}

    def add(self, path: Path) -> None:
        if path not in self._handles:
            with contextlib.suppress(OSError):
                self._handles[path] = os.open(path, os.O_PATH)

    def paths(self) -> list[Path]:
        return [Path(os.readlink(f"/proc/self/fd/{handle}")) for handle in self._handles.values()]

    def close(self) -> None:
        while self._handles:
            os.close(self._handles.popitem()[1])


def _search(root: Path, budget: int) -> Iterator[Path]:
    folders = deque([str(root)])  # breadth first, as keys lie near the top
    while folders and budget > 0:
        for entry in _entries(folders.popleft()):
            budget -= 1
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _NOT_SEARCHED:
                    folders.append(entry.path)
            elif _is_env_file(entry) or (entry.is_symlink() and keys.is_env_file(real(entry.path))):
                yield Path(entry)


def _is_env_file(entry: os.DirEntry[str]) -> bool:
    return entry.name.startswith(".") and keys.is_env_file(Path(entry.name))


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
