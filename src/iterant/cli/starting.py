"""The commands that start or resume a run."""

from typing import Any

import click

from iterant.cli import flags, plan


@flags.run_command("iterate")
@click.argument("line", metavar='"TASK | CRITERIA | max:N"')
def iterate(line: str, **options: Any) -> int:
    """Work until every criterion passes.

    Criteria are separated by commas. With none, iterant proposes some and asks. The limit is 5
    iterations unless you give one. A text of - is read from standard input.

    \b
    Examples:
      iterant iterate "fix the date parser" --check "pytest -q"
      iterant iterate "fix the login bug | tests pass" --agent claude --prove
      iterant iterate "port to v2" --check "go test ./..." --branch v2 --max 20
      iterant iterate 'Write a tagline | under 8 words, contains "bread"'
    """
    from iterant.cli import running

    return running.start("iterate", line, options)


@flags.run_command("optimize")
@click.argument("task")
def optimize(task: str, **options: Any) -> int:
    """Improve a number, and keep the checks passing.

    The number comes from the command of --minimize or --maximize. Only a gain that stands out from
    the noise is kept. The limit is 20 attempts unless you give one.

    \b
    Examples:
      iterant optimize "speed up dedupe" --minimize "python bench.py" \\
          --check "pytest -q" --agent claude
      iterant optimize "raise recall" --maximize "./score.sh" --target 0.9
    """
    from iterant.cli import running

    return running.start("optimize", task, options)


@flags.run_command("goal")
@click.argument("goal")
@click.option("--agent", metavar="CMD", help="A coding agent that writes a plan, and works on it.")
@flags.takes(plan.OWN)
def goal(goal: str, **options: Any) -> int:
    """Plan, act and reflect until a goal is reached.

    With --agent, the agent's plan is worked through as by `plan`, whose options then apply.

    \b
    Examples:
      iterant goal "add CSV export" --check "npm test" --agent codex
      iterant goal "compare three job queues" --web --max 15
    """
    from iterant.cli import running

    return running.start("goal", goal, options)


@flags.run_command("explore")
@click.argument("question")
def explore(question: str, **options: Any) -> int:
    """Search several lines of reasoning for an answer.

    \b
    Example:
      iterant explore "Why might a cache make this service slower?" --max-paths 4
    """
    from iterant.cli import running

    return running.start("explore", question, options)


@flags.run_command("ask")
@click.argument("request")
def ask(request: str, **options: Any) -> int:
    """Answer one request, with tools if it needs them.

    \b
    Example:
      iterant ask "Where are retries configured?" --dir .
    """
    from iterant.cli import running

    return running.start("ask", request, options)


@flags.run_command("ask")
@click.argument("text")
def run(text: str, **options: Any) -> int:
    """Run the strategy that the config's agent_type names.

    \b
    Example:
      iterant run "What is the date 90 days from today?"
    """
    from pathlib import Path

    from iterant.cli import running
    from iterant.config import load_config

    config = load_config(options["config"] and Path(options["config"]), Path.cwd())
    # Also for an agent that is left out, so that the user is told how to allow it.
    strategy = "iterate" if config and config.settings.agent else config and config.strategy()
    return running.start(strategy or "ask", text, options)


@flags.run_command()
@click.argument("text", required=False)
def check(text: str | None, **options: Any) -> int:
    """Evaluate criteria now, once.

    Commands run on the files as they are. Other criteria apply to TEXT, or to standard input.
    Nothing is stored.

    \b
    Examples:
      iterant check --check "pytest -q"
      iterant check --criterion "under 100 words" < summary.md
    """
    from iterant.cli import running

    return running.check(text, options)


@flags.run_command("iterate", "optimize", "goal", "explore")
@click.argument("run")
@click.option("--answer", metavar="TEXT", help="The answer that the run waits for, or guidance.")
@flags.takes(plan.OWN)
def resume(run: str, answer: str | None, **options: Any) -> int:
    """Go on with a run that is not done.

    RUN is an id, a unique prefix of one, or "last". The run keeps its settings, and options
    change them. Criteria can be added but never taken away.

    \b
    Examples:
      iterant resume last --max 10
      iterant resume last --answer "Keep the old format too"
    """
    from iterant.cli import hook_turns, running

    if not options["agent"] and hook_turns.is_attended(run):
        return hook_turns.resume(run, answer, options)
    return running.resume(run, answer, options)


COMMANDS = (iterate, optimize, goal, explore, ask, run, check, resume)
