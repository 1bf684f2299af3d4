"""Running commands: bounded, cancellable, sandboxed, and with no process left behind."""

from iterant.shell.access import Access
from iterant.shell.commands import Completed, Shell, run_agent
from iterant.shell.sandbox import sandbox_kind

__all__ = ["Access", "Completed", "Shell", "run_agent", "sandbox_kind"]
