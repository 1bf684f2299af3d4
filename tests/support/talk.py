"""Talking to a scripted server through `open_model`, as the engine does."""

from contextlib import asynccontextmanager

from iterant.models.base import Listener, Message, Request, ToolSpec
from iterant.models.registry import open_model

HELLO = Message("user", "Hello")
READ = ToolSpec(
    "read",
    "Read a file.",
    {
        "type": "object",
        "properties": {"path": {"type": "string"}, "lines": {"type": "integer"}},
        "required": ["path"],
    },
)
VERDICT = {"type": "object", "properties": {"pass": {"type": "boolean"}}, "required": ["pass"]}


class Ears(Listener):
    def __init__(self):
        self.heard, self.hidden, self.notices, self.restarts = "", "", [], 0

    def text(self, piece):
        self.heard += piece

    def unseen(self, piece):
        self.hidden += piece

    def restart(self):
        self.heard, self.hidden = "", ""
        self.restarts += 1

    def notice(self, sentence):
        self.notices.append(sentence)


class Talk(Ears):
    def __init__(self, model, server=None):
        super().__init__()
        self.model, self.server = model, server

    async def ask(self, *messages, **options):
        return await self.model.complete(Request(messages or [HELLO], **options), self)

    @property
    def sent(self):
        """The last body that the server got."""
        return self.server.requests[-1]


@asynccontextmanager
async def talking(server, name="openai:test", **options):
    with server:
        model = open_model(name, base_url=server.url, **options)
        try:
            yield Talk(model, server)
        finally:
            await model.close()


def answered(reply, text="result"):
    """A reply's message, then a result for each of its calls."""
    return [reply.message, *(Message("tool", text, call_id=c.id) for c in reply.message.tool_calls)]
