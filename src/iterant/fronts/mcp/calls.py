"""From a tool call to a run's outcome."""

from collections.abc import Callable, Mapping
from typing import Any

from iterant.api import launch
from iterant.api.model_choice import ModelPool
from iterant.api.request import Caller, new_request
from iterant.api.strategies import load_strategy
from iterant.errors import UsageError
from iterant.events import Event
from iterant.fronts.mcp.catalogue import TOOLS
from iterant.fronts.mcp.grant import Grant
from iterant.outcome import Outcome
from iterant.store.opening import open_store
from iterant.store.runs import Store

Listener = Callable[[Event], None]


class Calls:
    """Its runs share one store and one set of model connections."""

    def __init__(self, grant: Grant, store: Store) -> None:
        self._grant = grant
        self._store = store
        self._pool: ModelPool = {}
        # A caller with a name is a stranger, whose words never become a test command unasked.
        self._caller = Caller(name="mcp", pool=self._pool)

    async def make(self, tool: str, asked: Mapping[str, Any], on_event: Listener) -> Outcome:
        self._grant.require_unchanged()
        if tool == "resume":
            return await self._resume(asked, on_event)
        options = self._grant.options(tool, asked) | {"on_event": on_event}
        request = new_request(tool, asked.get(TOOLS[tool][0], ""), options, self._caller)
        strategy = load_strategy(tool)
        if tool != "check":
            return await launch.launch(self._store, request, strategy, tag=self._grant.tag)
        criteria = request.settings.criteria
        if not criteria:
            raise UsageError("There is nothing to check; give criteria.")
        if "text" not in asked and any(criterion.kind != "command" for criterion in criteria):
            raise UsageError("These criteria are about text; give it as text.")
        memory, run = open_store(":memory:"), Store.new_id()
        try:
            return await launch.launch(memory, request, strategy, run_id=run)
        finally:
            memory.delete(run)

    async def close(self) -> None:
        for model in self._pool.values():
            await model.close()

    async def _resume(self, asked: Mapping[str, Any], on_event: Listener) -> Outcome:
        named, tag = asked["run"].strip(), self._grant.tag
        if named == "last":
            record = next(iter(self._store.newest(1, tag=tag)), None)
        else:
            record = self._store.get(named) if named.isascii() and named.isalnum() else None
        if record is None or record.tag != tag:
            raise UsageError(
                f"No run {named[:40]!r} was begun by a server with these options; give the id "
                "that a tool returned, or have the user run `iterant resume`."
            )
        options = self._grant.limits(record.strategy, asked) | {"on_event": on_event}
        return await launch.carry_on(
            self._store, record, asked.get("answer"), options, self._caller
        )
