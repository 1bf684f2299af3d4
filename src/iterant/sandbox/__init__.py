"""Running commands: bounded, cancellable, sandboxed, and with no process left behind."""

from iterant.sandbox.access import Access
from iterant.sandbox.commands import Completed, Shell, run_agent
from iterant.sandbox.sandbox import sandbox_kind

__all__ = ["Access", "Completed", "Shell", "run_agent", "sandbox_kind"]
