"""The commands for many runs."""

import click

COMMANDS: tuple[click.Command, ...] = ()
