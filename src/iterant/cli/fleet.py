"""The command that makes this machine one of many."""

import click

from iterant.cli import flags


@click.command()
@click.option("--temporal", metavar="ADDRESS", required=True, help="The server, as HOST:PORT.")
@click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1, 1000),
    default=8,
    help="The most runs at once. Default: 8.",
)
@flags.value("--config", "-c", meta="FILE", help="This machine's copy of the submitter's config.")
def worker(temporal: str, jobs: int, config: str | None) -> None:
    """Take the runs that batch and serve submit with --temporal.

    Workers and submitters share a store: give them all one PostgreSQL URL in ITERANT_STORE.
    Models' keys come from the worker's own environment. Ctrl-C hands its runs to other workers.
    """
    import asyncio
    from contextlib import closing
    from pathlib import Path

    from iterant.cli.logs import log_to_terminal
    from iterant.config import load_config
    from iterant.fronts.fleet import require_temporal
    from iterant.fronts.signals import on_signal
    from iterant.store.opening import open_store

    require_temporal()
    from iterant.fronts.fleet.worker import work

    if config is not None:
        config = str(Path(config).expanduser().resolve())
        load_config(Path(config), Path.cwd())  # a broken one is refused now, not for each run
    log_to_terminal("iterant.worker")

    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_signal(stop.set)
        with closing(open_store()) as store:
            await work(temporal, store, jobs=jobs, config=config, stop=stop)

    asyncio.run(until_stopped())


COMMANDS = (worker,)
