"""Running shell commands in a workspace, and running the user's own agent."""

import contextlib
import functools
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from iterant import keys
from iterant.errors import MachineError
from iterant.paths import real, within
from iterant.sandbox import advice, backends, blocked, tempdirs, toolchains
from iterant.sandbox.copies import Origin
from iterant.sandbox.policy import Access, Layout, Policy
from iterant.sandbox.process import Capture, Confinement, NotStarted, Process
from iterant.sandbox.secrets import variables_in
from iterant.threads import in_thread

_SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"
_LONGEST_ARGUMENT = 100_000  # bytes; Linux refuses one of 128 KiB
_LARGEST_REPORT = 32_000_000
_AGENT_OUTPUT, _AGENT_ERRORS = 4_000_000, 8_000
_NO_PROMPTS = {
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_SEQUENCE_EDITOR": "false",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # or `git status` rewrites the user's index
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # so that a command that hangs shows how far it got
}
_DROPPED = ("FORCE_COLOR", "CLICOLOR_FORCE", "PYTHONDONTWRITEBYTECODE", "OLDPWD", "ITERANT_STORE")
# These tools record their own location, and would rebuild everything if it seemed to move.
_TOOL_HOMES = {
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "GOPATH": "go",
}
_CACHES = {
    "npm_config_cache": "npm",
    "MPLCONFIGDIR": "matplotlib",
    "UV_CACHE_DIR": "uv",
    "GOCACHE": toolchains.GO_CACHE,
    "CCACHE_DIR": "ccache",
}


@dataclass(frozen=True)
class Completed:
    exit_code: int | None  # None if time ran out; 128 + N if signal N ended the command
    output: str
    timed_out: bool = False
    blocked: str | None = None  # what to allow, when the failure looks like the sandbox's doing
    collected: Mapping[str, str] = field(default_factory=dict)
    errors: str = ""  # an agent's standard error
    seconds: float = field(default=0.0, compare=False)  # without the sandbox's start-up


class Shell:
    """Runs commands in `root`. `secrets` are further keys to withhold and mask."""

    def __init__(
        self, root: Path, access: Access, *, writable: bool = True, secrets: Sequence[str] = ()
    ) -> None:
        advice.require_posix()
        self.root = real(root)
        self.kind = backends.sandbox_kind() if access.sandbox else None
        if access.sandbox and not self.kind:
            raise advice.no_sandbox()
        self._access = access
        self._covers = self.kind == "bubblewrap" or (bool(self.kind) and backends.has_namespaces())
        self._given_secrets = secrets
        self._overlays = self.kind == "bubblewrap"
        with _machine_errors():
            self._layout = Layout(self.root, access, writable=writable)
            self._temp = tempdirs.TempRoot()
        dotenvs = [variables_in(path) for path in self._layout.own_env_files]
        self._secrets = (*secrets, *(key for each in dotenvs for key in keys.secrets_in(each)))
        # A one-word name, such as DEBUG, turns up in output by chance.
        self._dotenv_names = [name for each in dotenvs for name in each if "_" in name]
        # A mount needs something to stand on, and cannot hold a link in place.
        self.unenforced = tuple(
            path
            for path in self._layout.read_only
            if self.kind != "bubblewrap" or os.path.islink(path) or not os.path.exists(path)
        ) + tuple(() if self._covers else self._layout.own_env_files)
        self._finalizers = [
            weakref.finalize(self, part.close) for part in (self._temp, self._layout)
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
        capture = functools.partial(Capture, limit, secrets, on_output)
        with _machine_errors(), self._temp.for_command() as folder:
            scratch, caches = folder / "tmp", self._temp.cache(cache)
            scratch.mkdir()
            if self.kind:
                await in_thread(lambda: toolchains.prepare_go_cache(self.root, caches))
            variables, withheld = _environment(self._access.env, self._given_secrets)
            variables |= self._private_variables(folder, caches)
            variables |= {k: os.environ[k] for k in self._access.env if k in os.environ}
            moved = self._access.origin.variables() if self._access.origin else {}
            variables |= {k: v for k, v in moved.items() if variables.get(k) == os.environ[k]}
            variables |= {k: v.replace("{scratch}", str(scratch)) for k, v in env.items()}
            variables |= {k: str(_write(folder / f"{k}.txt", text)) for k, text in files.items()}
            start = (_argv(command, folder), variables, stdin, timeout)
            # A model that can download a package must not be left thinking that it installed it.
            overlay = self._overlays and (cache == "checks" or not self._access.allow_network)
            attempt = functools.partial(self._attempt, folder, caches)
            try:
                code, output, policy, seconds = await attempt(capture(), *start, overlay=overlay)
            except NotStarted as error:
                # A path to be hidden may have vanished just as it was covered. Or there are no
                # overlays: they need bubblewrap 0.11, and a file system that takes them.
                self._overlays &= "overlay" not in str(error)
                overlay &= self._overlays
                code, output, policy, seconds = await attempt(capture(), *start, overlay=overlay)
            collected = {
                name: keys.redact(text, secrets)
                for name, file in collect.items()
                if (text := tempdirs.read_report(scratch / file, scratch, _LARGEST_REPORT))
                is not None
            }
            reason = None
            if code != 0:
                reason = blocked.missing_variable(output, withheld)
                if self.kind and not reason:
                    unset = [name for name in self._dotenv_names if name not in variables]
                    reason = blocked.by_sandbox(output, code, self.root, policy, self._covers)
                    reason = reason or blocked.hidden_variable(output, unset)
        return Completed(code, output, code is None, reason, collected, seconds=seconds)

    async def _attempt(
        self,
        folder: Path,
        caches: Path,
        output: Capture,
        argv: list[str],
        variables: Mapping[str, str],
        stdin: str | None,
        timeout: float,
        *,
        overlay: bool,
    ) -> tuple[int | None, str, Policy, float]:
        policy, confinement = Policy(), Confinement()
        if self.kind:
            policy = self._layout.policy(self._temp.path, [folder, caches], overlay=overlay)
            confinement = backends.confinement(self.kind, policy, _write(folder / "empty", ""))
        with _input(stdin, folder) as source, Process(confinement, source, merge=True) as process:
            await in_thread(lambda: process.start(argv, self.root, variables))
            code = await process.finish(timeout, output)
        return code, output.text(), policy, process.seconds

    def _private_variables(self, folder: Path, caches: Path) -> dict[str, str]:
        variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(folder / "tmp"))
        # With a prefix, Python ignores every __pycache__ folder, stale or planted.
        variables |= {"PYTHONPYCACHEPREFIX": str(caches / "bytecode"), "PWD": str(self.root)}
        if self.kind and not within(real(Path.home() / ".cache"), self._layout.writable):
            tempdirs.make_home(folder / "home", caches, self._layout.writable)
            variables |= _home_variables(folder / "home", caches)
        if self.kind and not self._access.allow_network:
            variables["CARGO_NET_OFFLINE"] = "true"  # or it asks the registry about what it has
        target = os.environ.get("CARGO_TARGET_DIR")
        if self.kind and target and not within(real(self.root / target), self._layout.writable):
            variables["CARGO_TARGET_DIR"] = str(caches / "cargo-target")
        return variables


async def run_agent(
    command: str,
    root: Path,
    *,
    stdin: str | IO[bytes] | None = None,
    env: Mapping[str, str] = {},
    timeout: float,
    on_output: Callable[[str], None] | None = None,
    on_line: Callable[[str], None] | None = None,
    secrets: Sequence[str] = (),
    origin: Origin | None = None,  # what `root` is a copy of
) -> Completed:
    """Run the user's own program as they would: with their environment, and no sandbox.

    `on_line` gets standard output as it was written, keys and all, to parse and then mask.
    """
    advice.require_posix()
    known = keys.known_secrets(*secrets)
    output = Capture(_AGENT_OUTPUT, known, on_output, on_line)
    errors = Capture(_AGENT_ERRORS, known, on_output)
    moved = origin.variables() if origin else {}
    variables = {**os.environ, **moved, "PWD": str(root.absolute()), **env}
    variables.pop("ITERANT_STORE", None)  # iterant's own, and it may hold a password
    with (
        _machine_errors(),
        _input(stdin, None) as source,
        Process(backends.for_agent(origin), source, merge=False) as process,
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
def _input(text: str | IO[bytes] | None, folder: Path | None) -> Iterator[IO[bytes] | None]:
    """Standard input as a file, which unlike a pipe cannot fill up or break."""
    if not isinstance(text, str):
        yield text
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


def _environment(
    passed: Collection[str], secrets: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """The user's variables made fit for a command, and the names held back as keys."""
    withheld = [
        name
        for name, value in os.environ.items()
        if name not in passed and (keys.holds_secret(name, value) or value in secrets)
    ]
    env = {k: v for k, v in os.environ.items() if k not in withheld and k not in _DROPPED}
    return env | _NO_PROMPTS, withheld


def _home_variables(home: Path, cache: Path) -> dict[str, str]:
    actual = Path.home()
    env = {
        name: str(actual / folder)
        for name, folder in _TOOL_HOMES.items()
        if name not in os.environ and os.path.isdir(actual / folder)
    }
    env |= {name: str(cache / folder) for name, folder in _CACHES.items()}
    return env | {"HOME": str(home), "XDG_CACHE_HOME": str(cache)}
