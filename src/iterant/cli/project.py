"""The commands that set up and inspect a project."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from iterant.cli import flags
from iterant.cli.stored import opened_store, print_json
from iterant.cli.terminal import one_line
from iterant.errors import UsageError

TYPES = {
    "iterative": "Iterative (plans, acts and reflects until a goal is reached)",
    "reactive": "Reactive (answers one request)",
}
WEB = {
    "no": "No",
    "public": "Yes (its queries go to public search engines; no key is needed)",
    "searxng": "Yes, with my own SearXNG",
}


@click.command()
@click.argument("name", required=False)
@click.option(
    "--type",
    "agent_type",
    type=click.Choice(list(TYPES), case_sensitive=False),
    metavar="TYPE",
    help="iterative or reactive. Default: iterative.",
)
@flags.takes(
    [
        flags.value(
            "--model",
            meta="PROVIDER:NAME",
            help="Default: the provider whose key is set, or local.",
        ),
        flags.switch("--web", help="Let it search and read the web."),
        flags.value("--searxng", meta="URL", help="As --web, and search with your SearXNG."),
        flags.value("--dir", "folder", meta="DIR", help="Where to write. Default: NAME, or here."),
        flags.switch("--yes", "-y", help="Ask nothing, and take the defaults."),
    ]
)
def init(
    name: str | None,
    agent_type: str | None,
    model: str | None,
    web: bool | None,
    searxng: str | None,
    folder: str | None,
    yes: bool,
) -> None:
    """Write a project that runs at once.

    At a terminal it asks for the type, the model and whether to use the web. It overwrites nothing.

    \b
    Example:
      iterant init researcher --type iterative --web
    """
    from iterant.api.web import require_searxng_address
    from iterant.cli.person import at_a_terminal
    from iterant.config.scaffold import RESEARCH, first_command, require_room, write_project

    place = Path(folder or name or ".").expanduser()
    require_room(place)
    require_searxng_address(searxng)
    asking = not (yes or (agent_type and model)) and at_a_terminal()
    agent_type = agent_type or (_ask_type() if asking else "iterative")
    model = model or (_ask_model() if asking else _usual_model())
    if problem := _model_problem(model):
        raise UsageError(problem)
    web = bool(web or searxng)
    if asking and not web:
        web, searxng = _ask_web()
    called = (Path(name).name if name else "") or place.resolve().name or "agent"
    written = write_project(
        place, name=called, agent_type=agent_type, model=model.strip(), web=web, searxng=searxng
    )
    for path in written:
        print(one_line(f"Wrote {path}"))
    print("\nTo run it:")
    if place.resolve() != Path.cwd().resolve():
        print(f"  {one_line(f'cd {shlex.quote(str(place))}')}")
    print(f"  {first_command(web=web)}")
    if not web:
        print(f'To let it search and read the web:\n  iterant run --web "{RESEARCH}"')
    sys.stdout.flush()
    _say_what_is_lacking(model, searches_publicly=web and not searxng)


def _ask_type() -> str:
    import questionary

    from iterant.cli.person import on_stderr

    choices = [questionary.Choice(title, name) for name, title in TYPES.items()]
    return str(questionary.select("Agent type:", choices, **on_stderr()).unsafe_ask())


def _ask_model() -> str:
    import questionary

    from iterant.cli.person import on_stderr

    question = questionary.text(
        "Model (local, or PROVIDER:NAME):",
        _usual_model(),
        validate=lambda name: _model_problem(name) or True,
        **on_stderr(),
    )
    return str(question.unsafe_ask())


def _ask_web() -> tuple[bool, str | None]:
    """Whether it may use the web, and the address of a SearXNG."""
    import questionary

    from iterant.api.web import require_searxng_address
    from iterant.cli.person import on_stderr

    choices = [questionary.Choice(title, name) for name, title in WEB.items()]
    chosen = questionary.select("Search and read the web?", choices, **on_stderr()).unsafe_ask()
    if chosen != "searxng":
        return chosen == "public", None
    question = questionary.text(
        "Its address:",
        "http://localhost:8888",
        validate=lambda url: _problem(require_searxng_address, url.strip() or "none") or True,
        **on_stderr(),
    )
    return True, str(question.unsafe_ask()).strip()


def _usual_model() -> str:
    from iterant.models.registry import default_model

    return os.environ.get("ITERANT_MODEL", "").strip() or default_model()[0]


def _model_problem(name: str) -> str | None:
    from iterant.models.registry import base_url_in_use

    return _problem(base_url_in_use, name, None)


def _problem(check: Callable[..., object], *arguments: object) -> str | None:
    try:
        check(*arguments)
    except UsageError as error:
        return str(error)
    return None


def _say_what_is_lacking(model: str, *, searches_publicly: bool) -> None:
    """A key or an extra can come later, so its absence does not stop the project being written."""
    from iterant.api.web import require_public_search
    from iterant.models.registry import open_model

    problems = [_problem(open_model, model), searches_publicly and _problem(require_public_search)]
    for problem in filter(None, problems):
        print(f"Before it can run: {one_line(str(problem))}", file=sys.stderr)


@click.command()
@flags.value("--config", "-c", meta="FILE", help="Default: iterant.yml, else agentup.yml.")
@flags.takes(flags.JSON)
def validate(config: str | None, as_json: bool) -> int:
    """Check the config file, and say what iterant makes of it.

    It starts no server and imports no tool.

    \b
    Example:
      iterant validate --config agentup.yml
    """
    from iterant.config import load_config

    try:
        found = load_config(Path(config) if config else None, Path.cwd())
        if found is None:
            raise UsageError(
                "There is no iterant.yml or agentup.yml here; name one with --config, "
                "or write one with `iterant init`."
            )
    except UsageError as error:
        if not as_json:
            raise
        print(f"iterant: {one_line(str(error))}", file=sys.stderr)
        print_json({"ok": False, "error": str(error), "warnings": [], "config": None})
        return 2
    settings = found.resolved()
    if as_json:
        print_json({"ok": True, "warnings": found.warnings, "config": settings})
        return 0
    for warning in found.warnings:
        print(f"Warning: {one_line(warning)}", file=sys.stderr)
    print(one_line(f"{found.path} is valid."))
    for label, value in _overview(settings).items():
        if value:
            print(f"  {one_line(f'{label}: {value}')}")
    return 0


def _overview(settings: dict[str, Any]) -> dict[str, Any]:
    servers = settings["mcp"]["servers"]
    lines = {
        "name": settings["name"],
        "agent_type": settings["agent_type"],
        "model": settings["model"] or "the default",
        "agent": settings["agent"],
        "tools": ", ".join(settings["tools"]),
        "mcp servers": ", ".join(server["name"] for server in servers if server["enabled"]),
    }
    for section in ("iterative_config", "memory") * (settings["agent_type"] == "iterative"):
        lines[section] = ", ".join(f"{k} {v}".lower() for k, v in settings[section].items())
    return lines


AGENT = flags.value("--agent-name", meta="NAME", help="Only this agent's lessons.")


@click.group(invoke_without_command=True)
@flags.takes([AGENT], flags.JSON)
@click.pass_context
def memory(context: click.Context, agent_name: str | None, as_json: bool) -> None:
    """List the lessons that goal runs have stored, newest first.

    \b
    Example:
      iterant memory --agent-name researcher
    """
    if context.invoked_subcommand:
        return
    from dataclasses import asdict

    from iterant.api.history import timestamp
    from iterant.store.lessons import Lessons

    with opened_store() as store:
        lessons = Lessons(store.database).newest(agent_name)
    if as_json:
        print_json(
            [
                asdict(each)
                | {"created": timestamp(each.created), "expires": timestamp(each.expires)}
                for each in lessons
            ]
        )
        return
    if not lessons:
        print("There are no lessons.", file=sys.stderr)
    for lesson in lessons:
        whose = lesson.agent + (f" for {lesson.caller}" if lesson.caller else "")
        print(f"{lesson.number:>4}  {lesson.run}  {one_line(whose)}: {one_line(lesson.text)}")


@memory.command()
@click.argument("numbers", metavar="[NUMBER]...", nargs=-1, type=int)
@flags.takes([flags.switch("--all", "everything", help="Forget every lesson."), AGENT])
@click.pass_context
def forget(
    context: click.Context, numbers: tuple[int, ...], everything: bool, agent_name: str | None
) -> None:
    """Forget lessons, by the numbers that `iterant memory` shows. Their runs stay.

    \b
    Example:
      iterant memory forget 3 4
    """
    from iterant.store.lessons import Lessons

    if bool(numbers) == bool(everything):
        raise UsageError("Say what to forget: either numbers from `iterant memory`, or --all.")
    # Before the subcommand too, since passing it over there would forget every agent's lessons.
    if agent_name is None and context.parent:
        agent_name = context.parent.params["agent_name"]
    with opened_store() as store:
        lessons = Lessons(store.database)
        known = {lesson.number for lesson in lessons.newest(agent_name)}
        if missing := set(numbers) - known:
            raise UsageError(f"There is no lesson {min(missing)}; `iterant memory` lists them.")
        chosen = sorted(set(numbers) or known)
        lessons.forget(chosen)
    print(f"Forgot {len(chosen)} lesson{'s' * (len(chosen) != 1)}.")


COMMANDS: tuple[click.Command, ...] = (init, validate, memory)
