"""Running commands: bounded, cancellable, sandboxed, and with no process left behind."""

from iterant.sandbox.backends import sandbox_kind
from iterant.sandbox.commands import Completed, Shell, run_agent
from iterant.sandbox.policy import Access

__all__ = ["Access", "Completed", "Shell", "run_agent", "sandbox_kind"]
