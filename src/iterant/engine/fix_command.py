"""Running a user's `--fix` command on an attempt's files and text."""

from dataclasses import dataclass

from iterant import events
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace

_RESULT = "result.txt"


@dataclass(frozen=True)
class Fixed:
    text: str
    changed: bool = False  # the text or the files
    trouble: str = ""  # to end a sentence about the command


async def run_fix(
    run: Run, site: Workspace, command: str, text: str, snapshot: str | None
) -> Fixed:
    """The workspace must be at `snapshot`. The command may edit `$ITERANT_OUTPUT` in place."""
    files, timeout = site.files, run.settings.check_timeout

    async def back_to_start() -> None:
        if files and snapshot:
            await files.tidy(snapshot)

    async def fix() -> Fixed:
        if not await site.commands.allows(command):
            return Fixed(text, trouble="was declined")
        if not run.begin():  # a crash cut it off
            await back_to_start()
        run.tell(events.Working(activity=f"fix: {command}"))
        with site.commands.watched():
            done = await site.commands.shell.run(
                f'cat > "$ITERANT_OUTPUT"; exec < /dev/null\n{command}',
                stdin=text,
                timeout=timeout,
                env={"ITERANT_OUTPUT": f"{{scratch}}/{_RESULT}"},
                collect={"text": _RESULT},
            )
        if done.timed_out:
            await back_to_start()
            return Fixed(text, trouble=f"timed out after {timeout:g} s")
        new = done.collected.get("text", text)
        now = await files.work(files.snapshots.take) if files else None
        changed = new.rstrip() != text.rstrip() or now != snapshot
        # A linter exits 1 over what it could not fix, having fixed the rest.
        if changed or done.exit_code == 0:
            return Fixed(new, changed)
        why = done.blocked or "".join(done.output.strip().splitlines()[-1:])[:200]
        return Fixed(
            text, trouble=f"changed nothing and exited {done.exit_code}" + (why and f": {why}")
        )

    return await run.once("fix", Fixed, fix)
