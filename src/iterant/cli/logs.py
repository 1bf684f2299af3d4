"""The log of a command that keeps running."""

import logging

from iterant.cli.terminal import printable


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def log_to_terminal(name: str) -> None:
    """All that this logger says, and the warnings of any other."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain("%(asctime)s %(message)s", "%H:%M:%S"))
    logging.getLogger().addHandler(handler)
    logging.getLogger(name).setLevel(logging.INFO)
