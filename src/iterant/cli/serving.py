"""The commands that serve runs to other programs and to people."""

import sys
from typing import Any

import click

from iterant.cli import flags
from iterant.errors import UsageError

LOOPBACK = "127.0.0.1"


def _port(default: int) -> flags.Flag:
    return click.option(
        "--port",
        metavar="P",
        type=click.IntRange(0, 65535),
        default=default,
        help=f"0 takes any free one. Default: {default}.",
    )


@click.command()
@click.option(
    "--host", metavar="H", default=LOOPBACK, help=f"Beyond {LOOPBACK}, the default, needs keys."
)
@_port(8000)
@click.option("--temporal", metavar="ADDRESS", help="Hand runs to this Temporal server's workers.")
@flags.takes(flags.ITERATE, flags.RUN)
def serve(host: str, port: int, temporal: str | None, **options: Any) -> None:
    """Serve the agent to other programs, over A2A.

    Each task is a run with these options, in a workspace of its own. Keys come from
    ITERANT_TOKEN and from the config's security section. The page for runs is at /ui.
    """
    _require("server", "a2a", "sse_starlette", "starlette", "uvicorn")
    _serve(host, port, temporal, options, keyed=True)


@click.command()
@_port(8700)
@flags.takes(flags.ITERATE, flags.RUN)
def ui(port: int, **options: Any) -> None:
    """Serve the page for runs, on this machine only.

    The options apply to runs that are started from the page.
    """
    _require("ui", "starlette", "uvicorn")
    _serve(LOOPBACK, port, None, options, keyed=False)


def _require(extra: str, *modules: str) -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise UsageError(f"This command needs an extra; run pip install 'iterant[{extra}]'.")


def _serve(
    host: str, port: int, temporal: str | None, options: dict[str, Any], *, keyed: bool
) -> None:
    import asyncio
    import json
    import logging
    from pathlib import Path

    from iterant.cli.logs import log_to_terminal
    from iterant.fronts.server import hosting
    from iterant.fronts.server.policy import Operator

    as_json = options.pop("as_json")

    def announce(url: str) -> None:
        sentence = f"Serving A2A at {url}/ and the page" if keyed else "Serving the page"
        print(f"{sentence} at {url}/ui. Ctrl-C stops it.", file=sys.stderr, flush=True)
        if as_json:
            print(json.dumps({"url": url}), flush=True)

    given = {name: value for name, value in options.items() if value not in (None, ())}
    operator = Operator(given, Path.cwd(), host, keyed=keyed)
    log_to_terminal("iterant.fronts.server")
    # The SDK logs a traceback for each malformed request, which its caller is told of anyway.
    logging.getLogger("a2a").setLevel(logging.CRITICAL)
    asyncio.run(hosting.serve(operator, port, temporal, announce))


COMMANDS = (serve, ui)
