"""Making and reading folders of files."""

import os
import subprocess
from pathlib import Path


def write(root: Path, files: dict[str, str | bytes]) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def state(root: Path) -> dict[str, object]:
    """Every file's permissions and bytes, and every link's target."""
    found: dict[str, object] = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            name = path.relative_to(root).as_posix()
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_file():
                found[name] = (path.stat().st_mode & 0o777, path.read_bytes())
    return found


def git(root: Path, *arguments: str, stdin: bytes = b"") -> str:
    who = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    done = subprocess.run(["git", *who, *arguments], cwd=root, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout)


def commit_all(root: Path) -> None:
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "files")


def quick_python(cache: Path) -> dict[str, str]:
    """An environment in which many real pytest runs load no plugins and compile pytest once."""
    return os.environ | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(cache / "bytecode"),
    }
