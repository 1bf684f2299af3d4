"""All use of git: questions to the user's repository, and snapshots as objects in iterant's own.

Neither the environment nor the user's settings change what it does, and no index or work tree is
involved, so git never filters a byte.

A snapshot is a commit with no parent and a fixed date, so equal files give an equal id. Git keeps
only whether a file is executable; the commit's message holds any other permissions, as JSON.
"""

import contextlib
import errno
import hashlib
import json
import os
import re
import stat
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from iterant.errors import MachineError

LINK = 0o120000
_CHUNK = 1 << 20
_DAMAGED = "damaged"  # a folder in the store
_BLOB = b"blob\nmark :%d\ndata %d\n"
# Any name that a file system takes is stored as it is, and a snapshot is on disk before it is used.
_SETTINGS = (
    "core.ignoreCase=false",
    "core.protectNTFS=false",
    "core.protectHFS=false",
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.compression=1",
    "core.bigFileThreshold=16m",
    "core.packedGitWindowSize=8m",  # or reading a large file maps all of it into memory
    "core.packedGitLimit=32m",
    "core.fsync=committed",
    "fastimport.unpackLimit=0",
)
_MISSING = re.compile("pack|object|tree|read|corrupt|inflate", re.IGNORECASE)
_DROPPED = ("GIT_", "ITERANT_STORE")  # the store's URL may hold a password
_FILES = {
    "config": "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
    # `git archive` gives every file back as it was, whatever a stored .gitattributes says.
    "info/attributes": (
        "* -text -filter -ident -export-ignore -export-subst -working-tree-encoding\n"
    ),
    "HEAD": "ref: refs/heads/unused\n",
}


class Entry(NamedTuple):
    mode: int  # LINK, or a file's permissions
    blob: str


class Content(NamedTuple):
    mode: int
    data: bytes


@dataclass(frozen=True)
class Commit:
    id: str = ""
    tree: str = ""
    modes: dict[str, int] = field(default_factory=dict)


class FileShrankError(Exception):
    """A file got shorter while it was being stored."""


def head(root: Path) -> str | None:
    """The commit that the user's repository is on, if there is one."""
    return ask_user_repository(root, "rev-parse", "--quiet", "--verify", "HEAD")


def committed(root: Path, commit: str | None) -> dict[str, str]:
    """The blob of each file under `root` in a commit of the user's repository."""
    listing = commit and ask_user_repository(root, "ls-tree", "-rz", commit)
    lines = (line.partition("\t") for line in (listing or "").split("\0")[:-1])
    return {path: details.split()[2] for details, _, path in lines}


def last_commit_of(root: Path, path: str) -> str | None:
    return ask_user_repository(root, "rev-list", "-1", "HEAD", "--", f":(literal){path}")


def blob_of(location: Path) -> str | None:
    """The id that a file's content would have in a snapshot. None if there is no such file."""
    try:
        if location.is_symlink():
            target = os.fsencode(os.readlink(location))
            return hashlib.sha1(b"blob %d\0" % len(target) + target).hexdigest()
        if not location.is_file():
            return None
        with location.open("rb") as file:
            header = b"blob %d\0" % os.fstat(file.fileno()).st_size
            return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()
    except OSError:
        return None


def ask_user_repository(folder: Path, *arguments: str) -> str | None:
    """The answer to a read-only question about the repository at `folder`, if there is one."""
    # A repository's config can name a file monitor, which is a program that git would run.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None


def create(store: Path) -> None:
    if not (store / "HEAD").exists():
        store.mkdir(mode=0o700, exist_ok=True)
        for folder in ("objects/pack", "refs"):
            (store / folder).mkdir(parents=True, exist_ok=True)
        for name, text in _FILES.items():
            write_whole(store / name, text)


def set_damaged_aside(store: Path) -> list[str]:
    """Git would not store again what a broken pack claims to hold, so such a pack must go."""
    broken = [index for index in store.glob("objects/pack/*.idx") if not _is_whole(index)]
    for index in broken:
        (store / _DAMAGED).mkdir(exist_ok=True)
        for file in index.parent.glob(f"{index.stem}.*"):
            file.replace(store / _DAMAGED / file.name)
    return [f"{index.stem}.pack" for index in broken]


def damage(store: Path) -> str | None:
    """A clause that names the damaged packs, if there are any."""
    broken = [index for index in store.glob("objects/pack/*.idx") if not _is_whole(index)]
    names = sorted({f"{file.stem}.pack" for file in (*broken, *store.glob(f"{_DAMAGED}/*"))})
    return f"a snapshot pack in {store} is truncated or damaged ({names[0]})" if names else None


def _is_whole(index: Path) -> bool:
    """A pack ends with its checksum, which its index repeats before its own."""
    try:
        with index.open("rb") as listing, index.with_suffix(".pack").open("rb") as pack:
            listing.seek(-40, os.SEEK_END)
            pack.seek(-20, os.SEEK_END)
            return listing.read(20) == pack.read(20)
    except OSError as error:
        return error.errno not in (errno.EINVAL, errno.ENOENT)  # too short, or half of it is gone


def commit(
    store: Path, refs: str, base: Commit, files: Mapping[str, Path | Content | Entry | None]
) -> Commit:
    """Store `base` with these files, under a new ref in `refs`. A path is read from the disk."""
    modes = {path: mode for path, mode in base.modes.items() if path not in files}
    removed, written = [], []
    with pipe(store, "fast-import", "--quiet", "--done", "--depth=0") as (requests, answers):
        for mark, (path, source) in enumerate(files.items(), start=2):
            if isinstance(source, Content):
                requests.write(_BLOB % (mark, len(source.data)) + source.data)
            mode = (
                _send_file(requests, source, mark)
                if isinstance(source, Path)
                else (source.mode if source else None)
            )
            if mode is None:
                removed.append(path)
                continue
            kind = LINK if mode == LINK else 0o100755 if mode & 0o100 else 0o100644
            blob = source.blob if isinstance(source, Entry) else f":{mark}"
            written.append(b"M %o %s %s\n" % (kind, blob.encode(), _quoted(path)))
            if mode not in (LINK, 0o644, 0o755):
                modes[path] = mode
        message = json.dumps({"modes": modes}, sort_keys=True).encode()
        # A new name each time: a lock that a killed git left behind is never in the way.
        requests.write(f"commit {refs}/{uuid.uuid4().hex}\nmark :1\n".encode())
        requests.write(b"committer iterant <> 0 +0000\ndata %d\n%s\n" % (len(message), message))
        if base.tree:
            requests.write(f'M 040000 {base.tree} ""\n'.encode())
        requests.writelines(b"D %s\n" % _quoted(path) for path in removed)
        requests.writelines([*written, b'\nget-mark :1\nls :1 ""\ndone\n'])
        requests.close()
        answer = answers.read().decode().split()
    return Commit(answer[0], answer[3], modes)


def read_commit(store: Path, snapshot: str) -> Commit:
    header, _, message = run(store, "cat-file", "commit", snapshot).partition(b"\n\n")
    return Commit(snapshot, header.split()[1].decode(), json.loads(message)["modes"])


def entries(store: Path, snapshot: str) -> dict[str, Entry]:
    modes = read_commit(store, snapshot).modes
    found = {}
    for line in os.fsdecode(run(store, "ls-tree", "-rz", snapshot)).split("\0")[:-1]:
        details, _, path = line.partition("\t")
        kind, _, blob = details.split()
        mode = int(kind, 8)
        found[path] = Entry(modes.get(path, mode if mode == LINK else mode & 0o777), blob)
    return found


@contextlib.contextmanager
def blobs(store: Path) -> Iterator[Callable[[str, IO[bytes]], None]]:
    """A function that copies a blob to a stream."""
    with pipe(store, "cat-file", "--batch") as (requests, answers):

        def copy(blob: str, target: IO[bytes]) -> None:
            requests.write(blob.encode() + b"\n")
            requests.flush()
            size = answers.readline().rpartition(b" ")[2].strip()
            if not size.isdigit() or not _copy(answers, target, int(size)):
                cause = damage(store) or f"the snapshots in {store} are damaged"
                raise MachineError(f"A file cannot be read back, as {cause}: start a new run.")
            answers.read(1)

        yield copy


def write_whole(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(file.name + ".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(file)


def run(store: Path, *arguments: str) -> bytes:
    with pipe(store, *arguments) as (requests, answers):
        requests.close()
        return answers.read()


@contextlib.contextmanager
def pipe(store: Path, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The input and output of a git command in iterant's own repository."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    with tempfile.TemporaryFile(dir=store) as errors:
        try:
            process = subprocess.Popen(
                ["git", "--git-dir=.", *settings, *arguments],
                cwd=store,
                env=_environment() | alone,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # Ctrl-C is for iterant, which then stops in good order
            )
        except FileNotFoundError:
            raise MachineError("Snapshots need git, which is not on PATH: install git.") from None
        assert process.stdin and process.stdout
        # When git goes away early, its own words say why better than the broken pipe does.
        with contextlib.suppress(BrokenPipeError, EOFError), process:
            try:
                yield process.stdin, process.stdout
            except (BrokenPipeError, EOFError):
                raise
            except BaseException:
                process.kill()
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.close()
                raise
        if process.wait():
            errors.seek(0)
            said = errors.read(2000).decode(errors="replace").strip().partition("\n")[0]
            cause = damage(store) if _MISSING.search(said) else None
            remedy = "check that the disk has free space and the folder is writable"
            raise MachineError(
                f"git failed in {store} ({said or 'no message, as on a full disk'}): "
                + (f"{cause}, so start a new run." if cause else f"{remedy}.")
            )


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    return kept | {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}


def _send_file(requests: IO[bytes], location: Path, mark: int) -> int | None:
    """Send a file's content and return its mode, or None for what cannot be stored."""
    try:
        kind = os.lstat(location).st_mode
        link = os.fsencode(os.readlink(location)) if stat.S_ISLNK(kind) else None
        file = open(location, "rb") if stat.S_ISREG(kind) else None  # noqa: SIM115
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    if link is not None:
        requests.write(_BLOB % (mark, len(link)) + link)
        return LINK
    if file is None:
        return None
    with file:
        size = os.fstat(file.fileno()).st_size
        requests.write(_BLOB % (mark, size))
        if not _copy(file, requests, size):
            raise FileShrankError(location)
    return kind & 0o777


def _copy(source: IO[bytes], target: IO[bytes], size: int) -> bool:
    while size and (chunk := source.read(min(size, _CHUNK))):
        target.write(chunk)
        size -= len(chunk)
    return size == 0


def _quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'[\0-\x1f"\\]', lambda m: b"\\%03o" % m[0][0], os.fsencode(path))
