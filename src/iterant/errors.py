"""The errors that iterant raises. Each message is one sentence with the cause and the remedy."""


class IterantError(Exception):
    """The base of every error that iterant raises."""


class UsageError(IterantError):
    """Bad usage, input or config. No run was started or changed."""


class MachineError(IterantError):
    """The machine failed: a full disk, a store that cannot be opened, a missing program."""
