"""The `plan` command."""

from typing import Any

import click

from iterant.cli import flags

OWN = [
    flags.switch("--commit", help="Make one commit for each finished task."),
    flags.value("--report", meta="FILE", help="Write the plan's report there, as Markdown."),
    flags.value("--total-tokens", meta="N", kind=int, help="For all of a plan's tasks together."),
    flags.value("--total-cost", meta="USD", kind=float, help="For all of a plan's tasks together."),
]


@flags.run_command("iterate")
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="List the tasks and what each criterion becomes.")
@click.option("--answer", metavar="TEXT", help="The answer for a task that is blocked.")
@flags.takes(OWN)
def plan(file: str, dry_run: bool, answer: str | None, **options: Any) -> int:
    """Work through a task list, and tick only what is shown to be done.

    FILE is a Markdown checklist, a prd.json or a YAML list. Each task is a run of iterate, with
    limits of its own. Commands that the file names run once you confirm them, or with --yes. The
    same command goes on where it stopped.

    \b
    Examples:
      iterant plan TODO.md --dry-run
      iterant plan TODO.md --agent claude --check "make test" --commit
    """
    import sys
    from functools import partial

    from iterant.cli import running
    from iterant.cli.stored import print_json
    from iterant.cli.terminal import one_line, printable
    from iterant.fronts.plan import starting

    answer = answer and running.read_argument(answer)
    outcome = running.run(partial(starting.start, file, answer=answer, dry_run=dry_run), options)
    if not dry_run:
        return running.finish(outcome, options, strict=bool(options["require_verified"]))
    if options["as_json"]:
        print_json(outcome.to_dict())
    else:
        print(printable(outcome.result), flush=True)
    for warning in outcome.warnings:
        print(f"iterant: warning: {one_line(warning.text)}", file=sys.stderr)
    return 0


COMMANDS = (plan,)
