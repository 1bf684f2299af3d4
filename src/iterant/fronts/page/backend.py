"""What the page needs from the server that mounts it."""

from typing import Any, NamedTuple, Protocol

from starlette.requests import Request

from iterant.store.runs import Store


class Unstarted(NamedTuple):
    """A run that was accepted, and has no record in the store."""

    task: str
    status: str  # "queued", or how it ended with no start: "cancelled", "rejected" or "error"
    reason: str


class Backend(Protocol):
    """`start`, `resume` and `cancel` refuse with a `UsageError` or an `HTTPException`."""

    @property
    def store(self) -> Store: ...

    @property
    def key_header(self) -> str | None:
        """Where the page sends a key. None means `Authorization: Bearer`."""

    def caller(self, request: Request) -> str | None:
        """Who is asking. None is the local owner, who sees every run.

        Raises `HTTPException(401)` where a key is needed and missing.
        """

    def unstarted(self, request: Request, run: str) -> Unstarted | None:
        """None if the caller has asked for no such run."""

    async def start(
        self,
        request: Request,
        strategy: str,
        text: str,
        criteria: list[str],
        max_iterations: int | None,
    ) -> str:
        """The id of the new run, once it exists or is queued."""

    async def resume(
        self, request: Request, run: str, answer: str | None, limits: dict[str, Any]
    ) -> None:
        """`limits` holds any of max_iterations, token_budget, max_cost and timeout (seconds)."""

    async def cancel(self, request: Request, run: str) -> None: ...
