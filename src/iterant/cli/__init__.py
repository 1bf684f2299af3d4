"""The `iterant` command: a thin front over the Python API."""

from iterant.cli.app import main

__all__ = ["main"]
