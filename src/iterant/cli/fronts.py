"""The commands that start the other fronts: the server, the page, MCP, a batch and a worker."""

import sys
from typing import Any

import click

from iterant.cli import flags
from iterant.cli.terminal import printable

LOOPBACK = "127.0.0.1"


def _port(default: int) -> flags.Flag:
    return click.option(
        "--port",
        metavar="P",
        type=click.IntRange(0, 65535),
        default=default,
        help=f"0 takes any free one. Default: {default}.",
    )


@flags.run_command("iterate", refuses=["branch"])
@click.option(
    "--host", metavar="H", default=LOOPBACK, help=f"Beyond {LOOPBACK}, the default, needs keys."
)
@_port(8000)
@click.option("--temporal", metavar="ADDRESS", help="Hand runs to this Temporal server's workers.")
def serve(host: str, port: int, temporal: str | None, **options: Any) -> None:
    """Serve the agent to other programs, over A2A.

    Each task is a run with these options, in a workspace of its own. Keys come from
    ITERANT_TOKEN and from the config's security section. The page for runs is at /ui.

    \b
    Example:
      iterant serve --port 8000 --config iterant.yml
    """
    _require("server")
    _serve(host, port, temporal, options, keyed=True)


@flags.run_command("iterate", refuses=["branch"])
@_port(8700)
def ui(port: int, **options: Any) -> None:
    """Serve the page for runs, on this machine only.

    The options apply to runs that are started from the page. Each works on its own copy of --dir.

    \b
    Examples:
      iterant ui --port 8700
      iterant ui --dir . --check "pytest -q"
    """
    _require("ui")
    _serve(LOOPBACK, port, None, options, keyed=False)


def _serve(
    host: str, port: int, temporal: str | None, options: dict[str, Any], *, keyed: bool
) -> None:
    import asyncio
    import json
    import logging
    from pathlib import Path

    from iterant.fronts.server import app
    from iterant.fronts.server.policy import Operator

    as_json = options.pop("as_json")

    def announce(url: str) -> None:
        sentence = f"Serving A2A at {url}/ and the page" if keyed else "Serving the page"
        print(f"{sentence} at {url}/ui. Ctrl-C stops it.", file=sys.stderr, flush=True)
        if as_json:
            print(json.dumps({"url": url}), flush=True)

    operator = Operator(_given(options), Path.cwd(), host, keyed=keyed)
    _log_to_terminal("iterant.server")
    # The SDK logs a traceback for each malformed request, which its caller is told of anyway.
    logging.getLogger("a2a").setLevel(logging.CRITICAL)
    asyncio.run(app.serve(operator, port, temporal, announce))


_MCP = [
    flags.switch("--allow-commands", help="Let callers give shell commands as checks."),
    flags.repeated("--allow-dir", meta="DIR", help="Let callers name a workspace in this folder."),
]


@flags.run_command("iterate", "goal", "explore", refuses=["branch", "approve"])
@flags.takes(_MCP)
def mcp(allow_commands: bool | None, allow_dir: tuple[str, ...], **options: Any) -> None:
    """Offer iterate, goal, explore and check as MCP tools.

    An MCP client starts this command, and speaks to it on standard input and output. The options
    apply to every call. A caller can add criteria and lower limits, and gets no shell command or
    folder unless you allow it here.

    \b
    Example:
      iterant mcp --dir . --check "pytest -q"
    """
    import asyncio
    from pathlib import Path

    _require("mcp")
    from iterant.fronts.mcp.policy import McpPolicy

    policy = McpPolicy(
        _given(options), Path.cwd(), commands=bool(allow_commands), folders=allow_dir
    )

    def announce() -> None:
        folder = policy.own("iterate").get("dir")
        where = f"the workspace {folder}" if folder else "no workspace of its own (see --dir)"
        sentence = f"Serving MCP on standard input and output, with {where}."
        print(printable(sentence), file=sys.stderr, flush=True)

    from iterant.fronts.mcp import server

    asyncio.run(server.serve(policy, announce))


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

    \b
    Example:
      iterant worker --temporal localhost:7233 --jobs 4
    """
    import asyncio
    from contextlib import closing
    from pathlib import Path

    from iterant.config import load_config
    from iterant.fronts.fleet import require_temporal
    from iterant.fronts.signals import on_signal
    from iterant.store.opening import open_store

    require_temporal()
    from iterant.fronts.fleet.worker import work

    if config is not None:
        config = str(Path(config).expanduser().resolve())
        load_config(Path(config), Path.cwd())  # a broken one is refused now, not for each run
    _log_to_terminal("iterant.worker")

    async def until_stopped() -> None:
        stop = asyncio.Event()
        on_signal(stop.set)
        with closing(open_store()) as store:
            await work(temporal, store, jobs=jobs, config=config, stop=stop)

    asyncio.run(until_stopped())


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


@flags.run_command("iterate", "goal", "explore", refuses=["branch"])
@click.argument("tasks")
@flags.takes(_BATCH)
def batch(**options: Any) -> int:
    """Run every task of a sheet, and write one result for each.

    TASKS is a JSON Lines, CSV, TSV or xlsx file with the column task, and if you like id,
    criteria, strategy and max. The same command goes on where it stopped, and repeats no
    finished work. It exits 0 only if every task is done.

    \b
    Examples:
      iterant batch tasks.jsonl --out results.jsonl
      iterant batch products.csv --template "Describe {name}" \\
          --criterion "under 50 words" --out described.csv
    """
    from iterant.cli.batch import run_batch

    return run_batch(_given(options))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def _require(extra: str) -> None:
    from iterant import extras

    extras.require(extra, "This command")


def _log_to_terminal(name: str) -> None:
    """All that this logger says, and the warnings of any other."""
    import logging

    class Printable(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(Printable("%(asctime)s %(message)s", "%H:%M:%S"))
    logging.getLogger().addHandler(handler)
    logging.getLogger(name).setLevel(logging.INFO)


COMMANDS = (serve, ui, mcp, batch, worker)
