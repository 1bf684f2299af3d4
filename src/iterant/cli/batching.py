"""The commands for many runs."""

import time
from typing import Any

import click

from iterant.cli import flags
from iterant.cli.stored import opened_store, print_json

_BATCH = [
    click.option(
        "--out",
        "-o",
        metavar="FILE",
        required=True,
        help="The results: JSON Lines, or a table if it ends in .csv or .tsv.",
    ),
    flags.value("--jobs", "-j", meta="N", kind=int, help="The most tasks at once. Default: 4."),
    flags.value("--template", meta="TEXT", help='Makes each row a task, as in "Describe {name}".'),
    flags.value("--strategy", meta="NAME", help="For rows that name none. Default: iterate."),
    flags.value("--total-tokens", meta="N", kind=int, help="For the whole batch."),
    flags.value("--total-cost", meta="USD", kind=float, help="For the whole batch."),
    flags.switch("--allow-commands", help="Run the commands in the rows' own criteria."),
    flags.value("--temporal", meta="HOST:PORT", help="Have Temporal's workers do the runs."),
]


@click.command()
@click.argument("tasks")
@flags.takes(_BATCH, flags.ITERATE, flags.GOAL, flags.EXPLORE, flags.RUN)
def batch(**options: Any) -> int:
    """Run every task of a sheet, and write one result for each.

    TASKS is a JSON Lines, CSV, TSV or xlsx file with the column task, and if you like id,
    criteria, strategy and max. The same command goes on where it stopped, and repeats no
    finished work. It exits 0 only if every task is done.
    """
    from iterant.cli.batch_running import run_batch

    return run_batch(options)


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
    """
    from iterant.api import history
    from iterant.cli.person import at_a_terminal
    from iterant.durations import parse_duration
    from iterant.errors import UsageError

    if not any(map(str.isalpha, older_than)) and parse_duration(older_than):
        raise UsageError(f"--older-than {older_than} has no unit; write it like 7d or 12h.")
    moment = time.time() - parse_duration(older_than)

    def runs(count: int) -> str:
        return f"{count:,} run{'s' * (count != 1)} older than {older_than}"

    with opened_store() as store:
        found = sum(1 for _ in history.old_runs(store, moment))
        if found and not (dry_run or yes) and at_a_terminal():
            click.confirm(f"Remove {runs(found)}?", abort=True, err=True)
        removed = 0 if dry_run else history.prune(store, moment)
    if as_json:
        print_json({"found": found, "removed": removed})
    else:
        print(f"Would remove {runs(found)}." if dry_run else f"Removed {runs(removed)}.")
    return 0


COMMANDS = (batch, prune)
