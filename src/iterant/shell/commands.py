"""Running shell commands in a workspace, and running the user's own agent."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from iterant import keys, paths
from iterant.errors import MachineError, UsageError
from iterant.shell import blocked, environment, hidden, private, sandbox
from iterant.shell.access import Access, Policy, real, within
from iterant.shell.output import Capture
from iterant.shell.process import Confinement, Process
from iterant.threads import in_thread

_ALWAYS_READ_ONLY = (".git", "iterant.yml", "agentup.yml")
_SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"
_LONGEST_ARGUMENT = 100_000  # bytes; Linux refuses one of 128 KiB
_LARGEST_REPORT = 32_000_000
_AGENT_OUTPUT, _AGENT_ERRORS = 4_000_000, 8_000


@dataclass(frozen=True)
class Completed:
    exit_code: int | None  # None if time ran out; 128 + N if signal N ended the command
    output: str
    timed_out: bool = False
    blocked: str | None = None  # what to allow, when the failure looks like the sandbox's doing
    collected: Mapping[str, str] = field(default_factory=dict)
    errors: str = ""  # an agent's standard error


class Shell:
    """Runs commands in `root`. `secrets` are further keys to withhold and mask."""

    def __init__(
        self, root: Path, access: Access, *, writable: bool = True, secrets: Sequence[str] = ()
    ) -> None:
        self.root = real(root)
        self.kind = sandbox.sandbox_kind() if access.sandbox else None
        if access.sandbox and not self.kind:
            raise UsageError(
                "No sandbox works on this machine: install bubblewrap, "
                "or pass --no-sandbox to run commands with all your own rights."
            )
        self._access = access
        allowed = [real(self._path(name)) for name in access.allow_write]
        self._writable = [*allowed, self.root] if writable else allowed
        kept = [self._path(name) for name in (*_ALWAYS_READ_ONLY, *access.read_only)]
        self._read_only = [
            path
            for path in dict.fromkeys(kept)
            if within(path, self._writable) and real(path) not in allowed
        ]
        env_files = hidden.env_files(self.root, deep=writable)
        own_files = [path for path in env_files if path.is_relative_to(self.root)]
        self._secrets = keys.known_secrets(*secrets, *hidden.secrets_in_files(own_files))
        self._given_secrets = secrets
        self._hidden = [paths.home(), *map(self._path, access.hidden), *env_files]
        if self.kind and self.root in map(real, self._hidden):
            raise UsageError(
                f"{self.root} is both the workspace and where runs are stored: "
                "set ITERANT_HOME to another folder."
            )
        # A mount needs something to stand on, and cannot hold a link in place.
        self.unenforced = tuple(
            path
            for path in self._read_only
            if self.kind != "bubblewrap" or os.path.islink(path) or not os.path.exists(path)
        )
        self._tracker = hidden.Tracker()
        with _machine_errors():
            for path in allowed:
                if self.kind and not os.path.exists(path):
                    path.mkdir(parents=True)
            self._private = private.PrivateFolder()
        self._finalizers = [
            weakref.finalize(self, part.close) for part in (self._private, self._tracker)
        ]

    def close(self) -> None:
        for finalizer in self._finalizers:
            finalizer()

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: str | None = None,
        env: Mapping[str, str] = {},
        files: Mapping[str, str] = {},
        collect: Mapping[str, str] = {},
        limit: int = 16_000,
        on_output: Callable[[str], None] | None = None,
        cache: str = "checks",
    ) -> Completed:
        """Run a command to its end.

        Each text in `files` is put in a file that the variable of that name points to. `collect`
        names files to read back from the command's temporary folder, for which `{scratch}` stands
        in `env`. Commands that name different caches cannot plant bytecode for one another.
        """
        if "\0" in command:
            return Completed(126, "A command cannot contain a NUL character.")
        secrets = keys.known_secrets(*self._secrets)
        output = Capture(limit, secrets, on_output)
        with _machine_errors(), self._private.for_command() as folder:
            scratch, caches = folder / "tmp", self._private.cache(cache)
            scratch.mkdir()
            variables, withheld = environment.without_keys(self._access.env, self._given_secrets)
            variables |= self._private_variables(folder, caches)
            variables |= {k: os.environ[k] for k in self._access.env if k in os.environ}
            variables |= {k: v.replace("{scratch}", str(scratch)) for k, v in env.items()}
            variables |= {k: str(_write(folder / f"{k}.txt", text)) for k, text in files.items()}
            policy, confinement = Policy(), Confinement()
            if self.kind:
                policy = self._policy(folder, caches)
                confinement = sandbox.confinement(self.kind, policy, _write(folder / "empty", ""))
            with (
                _input(stdin, folder) as source,
                Process(confinement, source, merge=True) as process,
            ):
                argv = _argv(command, folder)
                await in_thread(lambda: process.start(argv, self.root, variables))
                code = await process.finish(timeout, output)
            collected = {
                name: keys.redact(text, secrets)
                for name, file in collect.items()
                if (text := private.read_report(scratch / file, scratch, _LARGEST_REPORT))
                is not None
            }
            text, reason = output.text(), None
            if code != 0:
                reason = blocked.missing_variable(text, withheld)
                if self.kind and not reason:
                    reason = blocked.by_sandbox(text, self.root, policy)
        return Completed(code, text, code is None, reason, collected)

    def _path(self, name: str) -> Path:
        return self.root / os.path.expanduser(name)

    def _private_variables(self, folder: Path, caches: Path) -> dict[str, str]:
        variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(folder / "tmp"))
        # With a prefix, Python ignores every __pycache__ folder, stale or planted.
        variables |= {"PYTHONPYCACHEPREFIX": str(caches / "bytecode"), "PWD": str(self.root)}
        if self.kind and not within(real(Path.home() / ".cache"), self._writable):
            private.make_home(folder / "home", caches, self._writable)
            variables |= environment.for_private_home(folder / "home", caches)
        return variables

    def _policy(self, *own: Path) -> Policy:
        writable = [path for path in (*self._writable, *own) if os.path.exists(path)]
        read_only = [real(path) for path in self._read_only if os.path.exists(path)]
        # A link that leads out of the workspace must not bring a hidden place back into view.
        read_only = [path for path in read_only if within(path, [self.root])]
        if not within(self.root, writable):
            read_only.append(self.root)
        shown = {*writable, *read_only}
        wanted = {real(p) for p in (*self._hidden, *self._tracker.paths()) if os.path.exists(p)}
        usual = {real(path) for path in hidden.credential_paths() if os.path.exists(path)}
        wanted |= {path for path in usual - shown if not path.is_char_device()}
        hide: list[Path] = []
        for path in sorted(wanted):
            nearest = next((p for p in path.parents if p in shown or p in hide), None)
            if nearest not in hide:
                hide.append(path)
                if within(path, writable):
                    self._tracker.add(path)
        return Policy(tuple(writable), tuple(read_only), tuple(hide), self._access.allow_network)


async def run_agent(
    command: str,
    root: Path,
    *,
    stdin: str | None = None,
    env: Mapping[str, str] = {},
    timeout: float,
    on_output: Callable[[str], None] | None = None,
    secrets: Sequence[str] = (),
) -> Completed:
    """Run the user's own program as they would: with their environment, and no sandbox."""
    known = keys.known_secrets(*secrets)
    output = Capture(_AGENT_OUTPUT, known, on_output)
    errors = Capture(_AGENT_ERRORS, known, on_output)
    variables = {**os.environ, "PWD": str(root.absolute()), **env}
    with (
        _machine_errors(),
        _input(stdin, None) as source,
        Process(Confinement(), source, merge=False) as process,
    ):
        await in_thread(lambda: process.start([_SHELL, "-c", command], root.absolute(), variables))
        code = await process.finish(timeout, output, errors)
    return Completed(code, output.text(), code is None, errors=errors.text())


def _argv(command: str, folder: Path) -> list[str]:
    encoded = command.encode(errors="replace")
    if len(encoded) > _LONGEST_ARGUMENT:
        return [_SHELL, str(_write(folder / "command.sh", command))]
    return [_SHELL, "-c", os.fsdecode(encoded)]


def _write(path: Path, text: str) -> Path:
    path.write_bytes(text.encode(errors="replace"))
    return path


@contextlib.contextmanager
def _input(text: str | None, folder: Path | None) -> Iterator[IO[bytes] | None]:
    """Standard input as a file, which unlike a pipe cannot fill up or break."""
    if text is None:
        yield None
        return
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(text.encode(errors="replace"))
        file.seek(0)
        yield file


@contextlib.contextmanager
def _machine_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(f"A command could not be set up ({error}).") from error
