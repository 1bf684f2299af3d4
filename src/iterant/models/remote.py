"""A model behind an HTTP API."""

from contextlib import aclosing

from iterant.models import chat_wire
from iterant.models.base import Listener, Model, ModelError, Reply, Request
from iterant.models.failures import ServerError
from iterant.models.providers import Endpoint
from iterant.models.toolbox import Toolbox
from iterant.models.transport import DONE, Transport, stall_seconds
from iterant.threads import in_thread


class RemoteModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self._endpoint = endpoint
        self._quirks = endpoint.first_quirks()
        self._stall = stall_seconds()
        self._transport: Transport | None = None

    async def prepare(self, listener: Listener) -> None:
        if self._transport is None:
            self._transport = await in_thread(lambda: Transport(self._endpoint, self._stall))

    async def complete(self, request: Request, listener: Listener) -> Reply:
        assert self._transport
        toolbox = Toolbox(request.tools, False)
        request = toolbox.outward(request, set())
        draft = chat_wire.Assembler(request, listener, self.name)
        body = chat_wire.encode(request, self.name, self._quirks)
        try:
            async with aclosing(self._transport.events("/chat/completions", body)) as events:
                async for event in events:
                    draft.ended |= event is DONE
                    draft.feed(event)
        except ServerError as error:
            raise error.explained(self._endpoint) from None
        if not draft.ended:
            raise ModelError("outage", f"The reply from {self.name} broke off.")
        return toolbox.inward(draft.reply())

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()
