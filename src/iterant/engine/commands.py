"""A run's shell: which sandbox it has, and when a person must agree to a command."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from iterant.engine.run import Run
from iterant.outcome import StopDetail
from iterant.spec import RunSpec

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.files import Files
    from iterant.sandbox import Shell
    from iterant.sandbox.copies import Origin

YES = re.compile(
    r"(?:y|yes|yep|ok|okay|accept|allow|confirm(?:ed)?|go|proceed|looks good)[.!]*", re.I
)
USUAL = (".venv", "venv", "node_modules")  # dependency folders, where no snapshot has found them


def require_a_guard(settings: RunSpec, *, has_person: bool) -> None:
    """Refuse a run that would run a model's code with neither a sandbox nor a person's consent."""
    checks = any(criterion.kind == "command" for criterion in settings.criteria)
    checks = checks or bool(settings.benchmark and settings.benchmark.command)
    runs_commands = settings.dir or settings.compute or settings.fix or checks
    if not runs_commands:
        return
    from iterant.sandbox import advice

    advice.require_posix()
    if not has_person and not settings.approve and _is_unguarded(settings):
        raise advice.no_sandbox("pass --approve to be asked before each command")


def _is_unguarded(settings: RunSpec) -> bool:
    from iterant.sandbox import sandbox_kind

    # An agent command has already run as the user, so its checks may too.
    return not settings.no_sandbox and not settings.worker.external and sandbox_kind() is None


class Commands:
    def __init__(self, run: Run, files: Files | None) -> None:
        self._run = run
        self._files = files

    @property
    def folder(self) -> Path:
        """Without a workspace, commands see the current folder and cannot change it."""
        return self._files.root if self._files else Path(self._run.settings.dir or Path.cwd())

    @property
    def need_consent(self) -> bool:
        return self._run.settings.approve or _is_unguarded(self._run.settings)

    @property
    def hidden(self) -> list[Path]:
        """What holds keys or other runs, besides the usual places."""
        database = self._run.store.database.path
        stored = [Path(f"{database}{end}") for end in ("", "-wal", "-shm")] if database else []
        named = list(self._run.dependencies.hidden)
        named += [self.origin.in_copy(path) for path in named] if self.origin else []
        return list(dict.fromkeys([self._run.store.folder, *stored, *named]))

    @cached_property
    def origin(self) -> Origin | None:
        from iterant.sandbox.copies import origin_of

        return origin_of(self.folder, self._run.store.folder)

    def way_back(self, command: str) -> str | None:
        """In a copy of a folder, what would lead the command to the original."""
        if self.origin and re.search(rf"{re.escape(str(self.origin.root))}(?![\w.-])", command):
            return "a path in the command"
        return self._installed_way_back

    @cached_property
    def _installed_way_back(self) -> str | None:
        return self.origin.way_back() if self.origin else None

    @cached_property
    def shell(self) -> Shell:
        from iterant.sandbox import Access, Shell, sandbox_kind

        settings = self._run.settings
        dependencies = self._files.snapshots.dependency_folders() if self._files else USUAL
        checks = [
            (settings.benchmark and settings.benchmark.command) or "",
            *(each.spec["command"] for each in settings.criteria if each.kind == "command"),
        ]
        access = Access(
            sandbox=not settings.no_sandbox and sandbox_kind() is not None,
            allow_network=settings.allow_network,
            allow_write=settings.allow_write,
            env=settings.env,
            hidden=tuple(map(str, self.hidden)),
            dependencies=tuple(map(str, dependencies)),
            origin=self.origin,
            # An ignored file, such as a build's, may name the original in any way.
            mirrored=bool(self.origin and self.origin.history) or any(map(self.way_back, checks)),
        )
        return Shell(
            self.folder, access, writable=bool(settings.dir), secrets=self._run.dependencies.secrets
        )

    async def allows(self, command: str) -> bool:
        run = self._run
        if not self.need_consent:
            return True
        question = f"May this command run? Say --answer yes or --answer no: {command}"
        detail = StopDetail(f"May this command run?\n{command}", ["yes", "no"])
        answer = await run.question(question, detail, lambda person: person.allow(command))
        return bool(YES.fullmatch(answer.strip()))

    def redate_changes(self) -> None:
        if self._files:
            self._files.dates.refresh()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Report changes that the sandbox could not prevent and no snapshot can take back."""
        from iterant.workspace import scan

        files = self._files
        paths = [p for p in self.shell.unenforced if files and files.snapshots.is_ignored(p)]
        before = scan.fingerprint(paths)
        yield
        if changed := scan.changed(before, scan.fingerprint(paths)):
            names = ", ".join(Path(path).name for path in changed)
            sentence = f"A command changed {names}, which iterant cannot put back; inspect it."
            self._run.state.decisions.append(sentence)
            self._run.warn("not_restorable", sentence)

    def close(self) -> None:
        if "shell" in vars(self):
            self.shell.close()
