"""The commands that set up and inspect a project."""

import click

COMMANDS: tuple[click.Command, ...] = ()
