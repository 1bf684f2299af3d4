"""Taking the number that `optimize` works on. Each measurement is one journaled step."""

import asyncio
import math
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from iterant import events
from iterant.checks.criteria import is_final, is_holdout
from iterant.engine.objective import Attempt
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators.execution import require_own_code, run_check
from iterant.options import WALL_TIME
from iterant.runners import readings
from iterant.runners.failures import strip_terminal_codes
from iterant.runners.readings import Choice, Unreadable
from iterant.runners.shell import Script
from iterant.sandbox import Completed
from iterant.sandbox.reads import Opened, watching
from iterant.threads import call_any
from iterant.wording import one_line, some
from iterant.workspace.benchmarks import Roles, assign_roles
from iterant.workspace.builds import is_compiled, needs_compiling
from iterant.workspace.ignore import CACHES, DEPENDENCIES

OUTPUT_LIMIT = 2_000_000  # characters
SHOWN_LINES = 12  # of a run that gave no number
_UNWATCHED = {".git", *CACHES, *DEPENDENCIES}


@dataclass(frozen=True)
class Measurement:
    value: float | None
    failure: str = ""  # why there is no value, as a clause
    output: str = ""  # the end of it, on a failure
    seconds: float = 0.0  # that the step took


@dataclass(frozen=True)
class Survey:
    """What the first run, on the start, showed of the benchmark."""

    first: Measurement
    name: str = "the number"
    unit: str = ""
    choice: Choice | None = None  # where the number is printed
    roles: Roles = field(default_factory=Roles)
    watched: bool = False  # all that it reads is known
    stored_builds: list[str] = field(default_factory=list)  # compiled files that snapshots hold
    unchecked: list[str] = field(default_factory=list)  # work that it reads, and no check does


class Meter:
    def __init__(self, run: Run, workspace: Workspace) -> None:
        assert run.settings.benchmark
        self._run, self._workspace = run, workspace
        self._command = run.settings.benchmark.command or ""
        self._is_timed = run.settings.metric == WALL_TIME
        self._allowed: set[tuple[str | None, str]] = set()
        # The files that the builds were last brought up to date for: by the checks, and by it.
        self._checked: str | None = None
        self._built: str | None = None
        self._last_build: tuple[str, object] | None = None

    def note_checks(self, snapshot: str | None) -> None:
        self._checked, self._built = snapshot, None

    async def survey(self, start: Attempt) -> Survey:
        async def step() -> Survey:
            began = await self._begin(start)
            survey = await (self._survey(start) if self._command else self._survey_function(start))
            await self._workspace.discard_since(start.snapshot)
            return replace(survey, first=replace(survey.first, seconds=time.monotonic() - began))

        return await self._run.once("survey", Survey, step)

    async def measure(self, attempt: Attempt, survey: Survey) -> Measurement:
        """It leaves the workspace at the attempt's files."""

        async def step() -> Measurement:
            began = await self._begin(attempt)
            found = await (self._measure(attempt, survey) if self._command else self._call(attempt))
            await self._workspace.discard_since(attempt.snapshot)
            return replace(found, seconds=time.monotonic() - began)

        return await self._run.once("measure", Measurement, step)

    async def _begin(self, attempt: Attempt) -> float:
        began, which = time.monotonic(), f"#{attempt.number}" if attempt.number else "the start"
        self._run.tell(events.Working(activity=f"measuring {which}"))
        self._run.begin()
        if (files := self._workspace.files) and attempt.snapshot:
            await files.restore(attempt.snapshot)
        return began

    async def _survey_function(self, start: Attempt) -> Survey:
        benchmark = self._run.settings.benchmark
        name = self._run.settings.metric or (benchmark and benchmark.function) or ""
        survey = Survey(await self._call(start), unit="s" * self._is_timed)
        return replace(survey, name=name) if name != "<lambda>" else survey

    async def _survey(self, start: Attempt) -> Survey:
        settings, files = self._run.settings, self._workspace.files
        if not await self._may_run(start):
            return Survey(_DECLINED)
        self._workspace.commands.redate_changes()
        opened = Opened()
        if files:
            with watching(files.root, _UNWATCHED) as opened:
                done = await self._execute(start)
        else:
            done = await self._execute(start)
        survey = Survey(self._read(done, None), WALL_TIME, "s", watched=opened.complete)
        if done.exit_code != 0:
            return survey
        if not self._is_timed:
            try:
                choice = readings.choose(done.output, settings.metric, settings.task)
            except Unreadable as error:
                return Survey(_failure(str(error), done))
            first = choice.first
            survey = Survey(Measurement(first.value), first.label, first.unit, choice)
        if not files:
            return survey
        record, printed = self._run.store.get(self._run.id), survey.choice
        roles = await files.work(
            partial(
                assign_roles,
                files.snapshots,
                files.start,
                command=self._command,
                read=opened.read,
                written=opened.written,
                began=record.created if record else math.inf,
                task=settings.task,
                protect=files.ledger.protection.protect,
                allow_edit=settings.allow_edit,
                prints=partial(readings.is_printed_by, printed.first) if printed else None,
            )
        )
        paths = files.snapshots.files(files.start) if roles.builds else []
        stored = [path for path in paths if is_compiled(files.root / path)]
        survey = replace(survey, roles=roles, watched=opened.complete, stored_builds=stored)
        return replace(survey, unchecked=await self._unchecked(start, roles))

    async def _unchecked(self, start: Attempt, roles: Roles) -> list[str]:
        """A helper of the benchmark looks like the work, but for this."""
        code = {*roles.work} - {*roles.freed}
        if len(code) < 2 or roles.builds:  # a build that is up to date reads no source
            return []
        await self._workspace.discard_since(start.snapshot)
        with watching(self._workspace.root, _UNWATCHED) as opened:
            await self._run_checks(start)
        return sorted(code - opened.read) if opened.complete and code & opened.read else []

    async def _run_checks(self, attempt: Attempt) -> None:
        for check in self._run.settings.criteria:
            if check.kind == "command" and not (is_holdout(check) or is_final(check)):
                await run_check(self._run, self._workspace, check.spec["command"], attempt.text)

    async def _measure(self, attempt: Attempt, survey: Survey) -> Measurement:
        """A build that is ignored stays between measurements, and must be that of these files."""
        if not await self._may_run(attempt):
            return _DECLINED
        found, rebuilt = await self._once(attempt, survey)
        if survey.roles.builds and attempt.snapshot and attempt.snapshot != self._built:
            again = rebuilt and self._is_timed  # the time of the build is not the work's
            if not rebuilt and attempt.snapshot != self._checked:
                again = await self._build_by_checks(attempt, survey)
            if again:
                await self._workspace.discard_since(attempt.snapshot)
                found, _ = await self._once(attempt, survey)
            self._note_build(attempt.snapshot, survey)
        return found

    async def _once(self, attempt: Attempt, survey: Survey) -> tuple[Measurement, bool]:
        """Also whether it built anything."""
        roles = survey.roles
        self._workspace.commands.redate_changes()
        # One that a snapshot put back is dated now, so make would take it to be up to date.
        for path in survey.stored_builds:
            with suppress(OSError):
                os.utime(self._workspace.root / path, (1, 1), follow_symlinks=False)
        builds, fixed = self._statuses(roles.builds), self._statuses(roles.fixed)
        done = await self._execute(attempt)
        found = self._read(done, survey)
        if touched := sorted({path for path, _ in fixed ^ self._statuses(roles.fixed)}):
            found = Measurement(None, f"protected files were written as it ran: {some(touched)}")
        return found, builds != self._statuses(roles.builds)

    async def _build_by_checks(self, attempt: Attempt, survey: Survey) -> bool:
        """Whether they built anything that the benchmark runs."""
        before = self._statuses(survey.roles.builds)
        await self._run_checks(attempt)
        rebuilt = before != self._statuses(survey.roles.builds)
        await self._workspace.discard_since(attempt.snapshot)
        return rebuilt

    def _note_build(self, snapshot: str, survey: Survey) -> None:
        last, files, builds = self._last_build, self._workspace.files, survey.roles.builds
        self._checked = self._built = snapshot
        self._last_build = snapshot, self._statuses(builds)
        same = files and last and last[1] == self._last_build[1]
        if files and last and same and any(map(needs_compiling, files.changed(last[0], snapshot))):
            self._run.warn(
                "stale_build",
                f"Neither the benchmark nor a check rebuilt {some(builds)} when source files "
                "changed; put the build in the benchmark's command.",
            )

    def _statuses(self, paths: list[str]) -> set[tuple[str, int]]:
        """No program can set this time back."""
        found = set()
        for path in paths:
            with suppress(OSError):
                found.add((path, (self._workspace.root / path).stat().st_ctime_ns))
        return found

    async def _may_run(self, attempt: Attempt) -> bool:
        work = attempt.snapshot, attempt.text
        if work in self._allowed or await self._workspace.commands.allows(self._command):
            self._allowed.add(work)
        return work in self._allowed

    async def _execute(self, attempt: Attempt) -> Completed:
        commands, script = self._workspace.commands, Script(self._command)
        require_own_code(self._workspace, self._command, script)
        with commands.watched():
            return await commands.shell.run(
                # With no number to miss, a crash behind a pipe would look like speed.
                script.unmasked() if self._is_timed else self._command,
                timeout=self._run.settings.check_timeout,
                files={"ITERANT_OUTPUT": attempt.text},
                limit=OUTPUT_LIMIT,
            )

    def _read(self, done: Completed, survey: Survey | None) -> Measurement:
        if done.timed_out:
            return _failure(f"it timed out after {self._run.settings.check_timeout:g} s", done)
        if done.exit_code != 0:
            last = "".join(strip_terminal_codes(done.output).strip().splitlines()[-1:])
            why = one_line((done.blocked or last).rstrip("."), 300)
            return _failure(f"it exited {done.exit_code}" + (why and f" ({why})"), done)
        if not (survey and survey.choice):
            return Measurement(done.seconds)
        try:
            strict = not survey.roles.self_reported
            return Measurement(survey.choice.read(done.output, strict=strict))
        except Unreadable as error:
            return _failure(str(error), done)

    async def _call(self, attempt: Attempt) -> Measurement:
        function, settings = self._run.dependencies.measure, self._run.settings
        assert function
        work = self._workspace.root if self._workspace.files else attempt.text
        limit, began = asyncio.timeout(settings.check_timeout), time.perf_counter()
        try:
            async with limit:
                returned = await call_any(function, work)
        except (Exception, SystemExit) as error:
            if limit.expired():
                return Measurement(None, f"it timed out after {settings.check_timeout:g} s")
            return Measurement(None, one_line(f"it raised {type(error).__name__}: {error}", 300))
        if self._is_timed:
            return Measurement(time.perf_counter() - began)
        return _as_number(returned, settings.metric)


_DECLINED = Measurement(None, "the user declined to run it")


def _failure(why: str, done: Completed) -> Measurement:
    lines = strip_terminal_codes(done.output[-20_000:]).strip().splitlines()[-SHOWN_LINES:]
    return Measurement(None, why, "\n".join(line[:200] for line in lines))


def _as_number(returned: Any, name: str | None) -> Measurement:
    value = returned
    if isinstance(returned, Mapping):
        names = [name] if name else readings.SCORES
        value = next((returned[each] for each in names if each in returned), None)
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool | str | bytes) and math.isfinite(value):
            return Measurement(float(value))
    return Measurement(None, f"it returned {one_line(repr(returned), 80)}, and no finite number")
