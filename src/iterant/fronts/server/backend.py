"""What the page asks of the server."""

from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from iterant.api.launch import Job
from iterant.errors import UsageError
from iterant.fronts.page.backend import Unstarted
from iterant.fronts.server.auth import OWNER
from iterant.fronts.server.desk import Desk
from iterant.fronts.server.guard import holder_of
from iterant.fronts.server.inbox import UNDER_WAY, Ticket
from iterant.fronts.server.policy import Operator, new_job, resumed_job
from iterant.store.runs import Record


class PageBackend:
    def __init__(self, desk: Desk, operator: Operator) -> None:
        self.store = desk.store
        self._desk = desk
        self._operator = operator

    @property
    def key_header(self) -> str | None:
        api_key = self._operator.policy.keys.api_key
        return api_key.header_name if api_key and api_key.location == "header" else None

    def caller(self, request: Request) -> str | None:
        holder = holder_of(request)
        return None if holder is OWNER else holder.name

    def unstarted(self, request: Request, run: str) -> Unstarted | None:
        ticket = self._desk.inbox.get(run)
        if ticket is None or self.caller(request) not in (None, ticket.job.caller):
            return None
        return Unstarted(ticket.job.text, ticket.status(None), ticket.reason)

    async def start(
        self,
        request: Request,
        strategy: str,
        text: str,
        criteria: list[str],
        max_iterations: int | None,
    ) -> str:
        holder = holder_of(request)
        asked = {
            "strategy": strategy,
            "criteria": criteria or None,
            "max_iterations": max_iterations,
        }
        job = new_job(request.state.policy, holder, text, asked, capped=holder is not OWNER)
        await self._desk.submit(Ticket(job))
        return job.run

    async def resume(
        self, request: Request, run: str, answer: str | None, limits: dict[str, Any]
    ) -> None:
        holder = holder_of(request)
        ticket, record = self._find(request, run)
        if record is None:
            raise UsageError(f"Run {run} has not begun, so there is nothing to resume.")
        if record.status in ("done", "running"):
            raise UsageError(f"Run {run} is {record.status}, so there is nothing to resume.")
        if ticket is None:  # it was started on the command line or from Python
            ticket = Ticket(Job(run, record.strategy, record.title, caller=record.caller))
        job = resumed_job(request.state.policy, ticket.job, limits, capped=holder is not OWNER)
        # The owner may go on with a caller's run, but that lends it none of the owner's tools.
        scopes = job.scopes if holder is OWNER else holder.scopes
        await self._desk.submit(replace(ticket, job=replace(job, answer=answer, scopes=scopes)))

    async def cancel(self, request: Request, run: str) -> None:
        ticket, record = self._find(request, run)
        status = ticket.status(record) if ticket else record and record.status
        if status in (*UNDER_WAY, "needs_input"):
            await self._desk.cancel(run)

    def _find(self, request: Request, run: str) -> tuple[Ticket | None, Record | None]:
        ticket, record = self._desk.inbox.get(run), self.store.get(run)
        whose = record.caller if record else ticket.job.caller if ticket else None
        if whose is None or self.caller(request) not in (None, whose):
            raise HTTPException(404, "There is no such run.")
        return ticket, record
