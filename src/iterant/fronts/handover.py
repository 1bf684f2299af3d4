"""What the server and the fleet agree on about a job that is accepted before it is run."""

from iterant.store.runs import Record

LEAVE = "leave"  # as the reason to cancel, lets a run on another machine go on


def fence_of(record: Record | None) -> int:
    """To keep with a job when it is accepted. Every claim of a run raises its fence."""
    return record.fence if record else 0


def has_begun(record: Record | None, accepted_at: int) -> bool:
    """Whether the run has been claimed since its job was accepted at this fence."""
    return fence_of(record) > accepted_at
