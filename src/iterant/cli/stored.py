"""The commands that work on stored runs."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from iterant.cli import flags
from iterant.cli.terminal import one_line, printable
from iterant.errors import UsageError
from iterant.wording import some

if TYPE_CHECKING:
    from iterant.store.runs import Record, Store


def print_json(document: object) -> None:
    import json

    print(json.dumps(document, indent=2))


@contextmanager
def opened_store() -> Iterator["Store"]:
    from iterant.store.opening import open_store

    with closing(open_store()) as store:
        yield store


def _find(store: "Store", run: str) -> "Record":
    record = store.find(run)
    if run.strip().lower() == "last" and record.folder and not record.belongs_here():
        said = f"No run belongs to this folder; the last is {record.id}, in {record.folder}."
        print(one_line(said), file=sys.stderr)
    return record


@click.command()
@click.option(
    "--limit",
    "-n",
    metavar="N",
    type=click.IntRange(0),
    default=50,
    help="The most to list; 0 for all. Default: 50.",
)
@flags.takes(flags.JSON)
def runs(limit: int, as_json: bool) -> None:
    """List runs, newest first.

    \b
    Example:
      iterant runs -n 10
    """
    from datetime import datetime

    from iterant.api import history

    with opened_store() as store:
        records = store.newest(limit)
    if as_json:
        print_json([history.summary(record) for record in records])
        return
    if not records:
        print("There are no runs yet.", file=sys.stderr)
    for record in records:
        started = f"{datetime.fromtimestamp(record.created):%Y-%m-%d %H:%M}"
        state = f"{record.strategy:<8}  {record.status:<14}"
        print(f"{record.id}  {started}  {state}  {one_line(record.title, 60)}")


@click.command()
@click.argument("run")
@click.option(
    "--html",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the run's page as one file. Default: to standard output.",
)
@click.option(
    "--tsv",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the attempts of `optimize` as a table. Default: to standard output.",
)
@click.option("--markdown", is_flag=True, help="Print the run's report, for a pull request.")
@flags.takes(flags.JSON)
def show(run: str, html: str | None, tsv: str | None, markdown: bool, as_json: bool) -> None:
    """Show all that happened in a run.

    RUN is an id, a unique prefix of one, or "last".

    \b
    Examples:
      iterant show last
      iterant show last --html run.html
    """
    from iterant.api import history
    from iterant.cli import summary
    from iterant.cli.report import print_report
    from iterant.cli.terminal import Screen
    from iterant.cli.view import View
    from iterant.fronts import report
    from iterant.fronts.report.markdown import render

    if markdown and (html or tsv or as_json):
        raise UsageError("--markdown is a form of its own; leave out --html, --tsv and --json.")
    with opened_store() as store:
        record = _find(store, run)
        if html:
            from iterant.fronts.page.export import render_html

            _write(html, render_html(store, record))
        if tsv:
            from iterant.cli.attempts import as_tsv

            _write(tsv, as_tsv(record, history.stored_events(record, store.entries(record.id))))
        if html or tsv:
            return
        if markdown:
            _write("-", render(store, record))
            return
        entries, waiting = store.entries(record.id), history.waiting_guidance(store, record)
    outcome = history.outcome_of(record, entries)
    if as_json:
        document = history.document(record, entries) | report.as_json(outcome, record)
        print_json(document | {"waiting_guidance": waiting})
        return
    print(f"Task: {printable(record.settings['task'])}")
    view = View(Screen(sys.stdout))
    for event in history.stored_events(record, entries):
        view.show(event)
    for text in waiting:
        print(f"Guidance that has not been taken: {one_line(text)}")
    if record.strategy == "plan":
        print_report(outcome, record)
    elif record.status in history.UNDER_WAY:
        print(f"\nRun {record.id} is {record.status}, after {summary.spent(outcome.usage)}.")
    else:
        summary.print_outcome(outcome, sought_proof="proof" in (record.outcome or {}))
        print(
            one_line(
                f"It worked for {entries[-1].elapsed if entries else 0:.1f} s. {outcome.reason}"
            )
        )


def _write(target: str, text: str) -> None:
    try:
        with click.open_file(target, "wb") as file:
            file.write(text.encode(errors="replace"))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise UsageError(
            f"{target} cannot be written ({error.strerror}); name another file."
        ) from None


@click.command()
@click.argument("run")
def diff(run: str) -> None:
    """Show what a run changed, as a patch.

    \b
    Example:
      iterant diff last > fix.patch
    """
    from iterant.api.undoing import RunFiles

    with opened_store() as store:
        patch = RunFiles(store, _find(store, run)).diff()
    if sys.stdout.isatty():
        sys.stdout.write(printable(patch))
    else:  # byte for byte, so that `git apply` takes it
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))


@click.command()
@click.argument("run")
@click.option(
    "--to",
    metavar="N",
    help="Give the files as attempt N left them, kept or not; or restore what has this id.",
)
@click.option("--list", "listing", is_flag=True, help="List what was set aside; change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Also undo files that were edited since the run.")
def undo(run: str, to: str | None, listing: bool, yes: bool) -> int:
    """Take back what a run changed, or restore what it set aside.

    \b
    Examples:
      iterant undo last
      iterant undo last --to 2
    """
    from iterant.api import history
    from iterant.api.undoing import RunFiles
    from iterant.cli.person import at_a_terminal

    def agree(edited: Sequence[str]) -> bool:
        warning = one_line(f"These files may have been edited since the run: {', '.join(edited)}")
        if not yes and not at_a_terminal():
            raise UsageError(f"{warning}; pass --yes to undo them too.")
        print(f"{warning}.", file=sys.stderr)
        return yes or click.confirm("Undo them too?", err=True)

    with opened_store() as store:
        record = _find(store, run)
        if record.settings.get("part_of") and to is not None:
            from iterant.fronts.plan.restoring import restore

            if said := restore(store, record, to.strip().lstrip("#")):
                print(printable(said))
                return 0
        if record.settings.get("branch") and not listing:
            from iterant.api import branching

            print(printable(branching.undo(store, record, to and to.strip().lstrip("#"))))
            return 0
        if record.status == "waiting" and to is None and not listing:
            record = history.cancel(store, record)  # or its hook would ask for the work again
            print(f"Run {record.id} is cancelled.", file=sys.stderr)
        files = RunFiles(store, record)
    if listing:
        print("\n".join(map(one_line, files.set_aside())) or "Nothing is set aside.")
        return 0
    undone = files.undo(agree) if to is None else files.go_to(to.strip().lstrip("#"), agree)
    if undone is None or not undone.paths:
        print("Nothing was changed." if undone is None else "There was nothing to undo.")
        return int(undone is None)
    print(f"Put back: {one_line(', '.join(undone.paths))}")
    print(f"To take this back: {undone.redo}")
    print(f"To get the files as they were a moment ago: {undone.recovery}")
    return 0


@click.command()
@click.argument("run")
@click.argument("text")
def steer(run: str, text: str) -> None:
    """Give guidance to a run that is at work.

    It reaches the next iteration, and all after it. TEXT may have 10,000 characters; a text of -
    is read from standard input.

    \b
    Example:
      iterant steer last "Leave the public API as it is"
    """
    from iterant.api import history
    from iterant.cli.running import read_argument

    text = read_argument(text)
    with opened_store() as store:
        record = _find(store, run)
        history.steer(store, record, text)
    print(f"Run {record.id} will take the guidance at its next iteration, if it has one.")
    if record.status == "interrupted":
        print(f"Its process has died. To go on: iterant resume {record.id}")


@click.command()
@click.argument("run")
def cancel(run: str) -> int:
    """Stop a run. It keeps its best attempt, and can be resumed.

    \b
    Example:
      iterant cancel last
    """
    from iterant.api import history

    with opened_store() as store:
        record: Record = history.cancel(store, _find(store, run))
    if record.status == "running":
        print(f"Run {record.id} has been asked to stop, but has not yet.")
        return 1
    said = (
        "is cancelled" if record.status == "cancelled" else f"had already ended as {record.status}"
    )
    print(f"Run {record.id} {said}.")
    return 0


@click.command()
@click.option(
    "--older-than",
    metavar="TIME",
    default="30d",
    help="Since the run was last worked on, such as 12h or 7d. Default: 30d.",
)
@click.option("--dry-run", is_flag=True, help="Count the runs, and remove none.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@flags.takes(flags.JSON)
def prune(older_than: str, dry_run: bool, yes: bool, as_json: bool) -> int:
    """Remove old runs, with their snapshots and the workspaces that iterant made for them.

    Runs that are running or wait for an answer stay.

    \b
    Example:
      iterant prune --older-than 7d --dry-run
    """
    from iterant.api import history
    from iterant.api.undoing import only_copies
    from iterant.cli.person import at_a_terminal
    from iterant.durations import parse_duration

    if not any(map(str.isalpha, older_than)) and parse_duration(older_than):
        raise UsageError(f"--older-than {older_than} has no unit; write it like 7d or 12h.")
    moment = time.time() - parse_duration(older_than)

    def runs(count: int) -> str:
        return f"{count:,} run{'s' * (count != 1)} older than {older_than}"

    with opened_store() as store:
        found = 0
        for record in history.old_runs(store, moment):
            found += 1
            if paths := only_copies(store, record):
                said = (
                    f"Warning: run {record.id} may hold the only copy of what it took back "
                    f"({some(paths)}); until it is pruned, `iterant undo {record.id} --list` "
                    "shows how to restore that."
                )
                print(one_line(said), file=sys.stderr)
        if found and not (dry_run or yes) and at_a_terminal():
            click.confirm(f"Remove {runs(found)}?", abort=True, err=True)
        removed = 0 if dry_run else history.prune(store, moment)
    if as_json:
        print_json({"found": found, "removed": removed})
    else:
        print(f"Would remove {runs(found)}." if dry_run else f"Removed {runs(removed)}.")
    return 0


COMMANDS = (runs, show, diff, undo, steer, cancel, prune)
