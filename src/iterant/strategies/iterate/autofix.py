"""Mending an attempt without the worker: by exact fixes, and by the user's `--fix` commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from iterant import events
from iterant.checks.fixes import fix_import, fix_text, left_to_the_model
from iterant.checks.rules import payload
from iterant.checks.rules.base import Spec
from iterant.engine.objective import Attempt
from iterant.outcome import RunWarning
from iterant.strategies.ratchet import Ratchet
from iterant.workers.base import WorkResult

MOST_IMPORTS = 3  # a check names one at a time
_RESULT = "result.txt"


@dataclass(frozen=True)
class Fixed:
    attempt: Attempt
    original: str  # its text as the worker wrote it
    notes: tuple[str, ...] = ()  # one for each fix


@dataclass(frozen=True)
class _CommandResult:
    text: str
    changed: bool = False  # the text or the files
    trouble: str = ""  # to end a sentence about the command


class Autofix:
    """A fix stands only if the attempt is no worse for it."""

    def __init__(self, ratchet: Ratchet, retried: Sequence[int] | None = ()) -> None:
        """`retried` are the criteria that the worker has failed before; None does not wait."""
        self.ratchet, self.retried = ratchet, retried
        self.run, self.workspace, self.board = ratchet.run, ratchet.workspace, ratchet.board

    async def measure(self, result: WorkResult) -> Fixed:
        settings, board = self.run.settings, self.board
        original = board.result_of(result.text)
        is_text = not board.on_files and not self.workspace.product
        # A fix would make half a reply look whole.
        exact = settings.exact_fixes and is_text and bool(original) and not result.flaw
        specs = [criterion.spec for criterion in board.criteria if criterion.kind == "rule"]
        text, made = fix_text(specs, original, self._waiting(original)) if exact else (original, [])
        attempt = await self.ratchet.measure(text if made else result.text, result.flaw)
        fixed = Fixed(attempt, original, tuple(fix.note for fix in made))
        if exact:
            fixed = await self._add_imports(fixed)
        for command in settings.fix:
            if board.failures(fixed.attempt) and not fixed.attempt.flaw:
                fixed = await self._try_command(fixed, command)
        risky = [fix.note for fix in made if not fix.safe and self.retried is not None]
        if risky and left_to_the_model(specs, original, can_retry=True):
            return _with_warning(fixed, risky)
        return fixed

    def _waiting(self, text: str) -> list[Spec]:
        """The rules that the worker gets to mend itself first."""
        if self.retried is None:
            return []
        rules = (pair for pair in enumerate(self.board.criteria) if pair[1].kind == "rule")
        specs = [criterion.spec for at, criterion in rules if at not in self.retried]
        can_retry = self.run.state.iterations + 1 < self.run.settings.max_iterations
        return left_to_the_model(specs, text, can_retry=can_retry)

    async def _add_imports(self, before: Fixed) -> Fixed:
        after = before
        for _ in range(MOST_IMPORTS):
            text, failures = after.attempt.text, self.board.failures(after.attempt)
            output = "\n".join(f"{found.evidence}\n{found.detail}" for _, found in failures)
            code = payload(text)  # a callable is given the reply with its fence
            fix = fix_import(code, output) if code in text else None
            if fix is None:
                break
            attempt = await self.ratchet.measure(text.replace(code, fix.text, 1))
            after = replace(after, attempt=attempt, notes=(*after.notes, fix.note))
        return before if self.board.better(before.attempt, after.attempt) else after

    async def _try_command(self, fixed: Fixed, command: str) -> Fixed:
        run, before = self.run, fixed.attempt
        result = await run.once("fix", _CommandResult, partial(self._execute, command, before))
        if result.trouble:
            run.notice(f"The fix `{command}` {result.trouble}.")
        if not result.changed:
            return fixed
        # Protected files that a formatter touched are put back, but are not the work's doing.
        after = replace(await self.ratchet.measure(result.text), blocked=before.blocked)
        if not self.board.better(before, after):
            return replace(fixed, attempt=after, notes=(*fixed.notes, f"ran `{command}`"))
        run.notice(f"The fix `{command}` made the attempt worse, so its changes were dropped.")
        await self.workspace.roll_back(before.snapshot)
        return fixed

    async def _execute(self, command: str, attempt: Attempt) -> _CommandResult:
        """The command may edit the workspace, and `$ITERANT_OUTPUT` in place."""
        run, workspace, text = self.run, self.workspace, attempt.text
        timeout = run.settings.check_timeout
        if not await workspace.commands.allows(command):
            return _CommandResult(text, trouble="was declined")
        if not run.begin():  # a crash cut it off
            await workspace.discard_since(attempt.snapshot)
        run.tell(events.Working(activity=f"fix: {command}"))
        with workspace.commands.watched():
            done = await workspace.commands.shell.run(
                f'cat > "$ITERANT_OUTPUT"; exec < /dev/null\n{command}',
                stdin=text,
                timeout=timeout,
                env={"ITERANT_OUTPUT": f"{{scratch}}/{_RESULT}"},
                collect={"text": _RESULT},
            )
        if done.timed_out:
            await workspace.discard_since(attempt.snapshot)
            return _CommandResult(text, trouble=f"timed out after {timeout:g} s")
        new = done.collected.get("text", text)
        changed = new.rstrip() != text.rstrip() or await workspace.snapshot() != attempt.snapshot
        # A linter exits 1 over what it could not fix, having fixed the rest.
        if changed or done.exit_code == 0:
            return _CommandResult(new, changed)
        why = done.blocked or "".join(done.output.strip().splitlines()[-1:])[:200]
        trouble = f"changed nothing and exited {done.exit_code}" + (why and f": {why}")
        return _CommandResult(text, trouble=trouble)


def with_warning_of(repaired: Attempt | None, fixed: Fixed) -> Fixed:
    """A repair starts from the text as a rule left it, and so may still hold that change."""
    own = fixed.attempt.warnings
    old = [w for w in (repaired.warnings if repaired else []) if w.kind == "exact_fix"]
    warnings = [*own, *(warning for warning in old if warning not in own)]
    return replace(fixed, attempt=replace(fixed.attempt, warnings=warnings))


def _with_warning(fixed: Fixed, notes: Sequence[str]) -> Fixed:
    text = f"A rule changed the model's text, so read it over: {'; '.join(notes)}."
    warnings = [*fixed.attempt.warnings, RunWarning("exact_fix", text)]
    return replace(fixed, attempt=replace(fixed.attempt, warnings=warnings))
