"""The headings under which `--help` lists commands and options."""

from collections.abc import Iterable, Mapping

import click

COMMANDS = {
    "Get work done": "iterate plan optimize goal hook",
    "Get an answer": "ask explore check",
    "Look at a run": "runs show diff ui",
    "Steer a run, or take it back": "steer cancel resume undo",
    "Run many, or for other programs": "batch serve mcp worker",
    "Set up and tidy up": "doctor init validate run memory prune",
}
# What no heading claims is the command's own, and comes first.
OPTIONS = {
    "What counts as done": "--minimize --maximize --metric --target --check --criterion --holdout "
    "--final-check --schema --prove --ignore-failing --judge --require-verified",
    "Who does the work": "--agent --model --escalate --fallback --base-url --system --temperature "
    "--max-output-tokens --reasoning-effort --seed --web --searxng",
    "Attempts": "--parallel --retry --fix --exact-fixes",
    "Limits": "--max --patience --timeout --check-timeout --max-wait --token-budget --max-cost "
    "--total-tokens --total-cost",
    "Files": "--dir --branch --commit --protect --allow-edit --keep",
    "The sandbox": "--allow-write --allow-network --env --approve --no-sandbox",
    "General": "--config --yes --notify --json --help",
}
Row = tuple[str, str]


def write(
    formatter: click.HelpFormatter, rows: Mapping[str, Row], headings: Mapping[str, str], rest: str
) -> None:
    """`rows` are by name. Those that no heading claims go under `rest`."""
    sections: dict[str, Iterable[str]] = {title: names.split() for title, names in headings.items()}
    claimed = {name for names in sections.values() for name in names}
    widest = max(len(term) for term, _ in rows.values())
    for title, names in {rest: [name for name in rows if name not in claimed], **sections}.items():
        if listed := [rows[name] for name in names if name in rows]:
            with formatter.section(title):
                # Padded, so that the second column stands at one place in all sections.
                width = min(widest, 24)
                formatter.write_dl([(term.ljust(width), text) for term, text in listed], width)


class GroupedCommands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # A first sentence is wrapped, where click would cut it short.
        rows = {name: (name, each.get_short_help_str(200)) for name, each in self.commands.items()}
        write(formatter, rows, COMMANDS, "Commands")
