"""The errors that iterant raises. Each message is one sentence with the cause and the remedy."""


class IterantError(Exception):
    """The base of every error that iterant raises."""

    def __init__(self, *args: object, plain: str = "") -> None:
        super().__init__(*args)
        self._plain = plain

    @property
    def plain(self) -> str:
        """The message for a reader who has no flags or keywords to give, as on the page."""
        return self._plain or str(self)


class UsageError(IterantError):
    """Bad usage, input or config. No run was started or changed."""


class MachineError(IterantError):
    """The machine failed: a full disk, a store that cannot be opened, a missing program."""
