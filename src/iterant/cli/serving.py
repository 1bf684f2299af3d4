"""The commands that serve runs to other programs and to people."""

import click

COMMANDS: tuple[click.Command, ...] = ()
