"""The embedded model as a `Model`."""

import json
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from iterant import extras
from iterant.errors import UsageError
from iterant.models.adapters import openai_chat
from iterant.models.base import Listener, Model, ModelError, Reply, Request, Tokens, Traits
from iterant.models.capabilities import SMALL_BELOW
from iterant.models.local import prompting, server, weights
from iterant.models.local.job import Job
from iterant.models.providers import Quirks
from iterant.models.transport import split_lines

if TYPE_CHECKING:
    import httpx2

# Mistral's chat templates raise on a call id of any other form.
_QUIRKS = Quirks(call_ids="[A-Za-z0-9]{9}")
_TEMPERATURE = 0.3
_THINKING_TEMPERATURE = 0.6  # colder reasoning tends to go round in circles
_SMALL_REPLY, _LARGE_REPLY = 1024, 4096


class LocalModel(Model):
    def __init__(self, source: str | None = None) -> None:
        extras.require("local", "The embedded model")
        self._source = weights.parse_source(source)
        self._context = _number("ITERANT_LOCAL_CONTEXT", 8192, 256, 1 << 20)
        self._parallel = _number("ITERANT_LOCAL_PARALLEL", 1, 1, 64)
        self._threads = _number("ITERANT_LOCAL_THREADS", server.usual_threads(), 1, 512)
        self._weights: weights.Weights | None = None
        self._server: server.Server | None = None
        self._lists_tools = self._writes_calls = False  # what its chat template does
        self._end_token = 0
        self.name = f"local:{self._source}" if self._source else "local"

    async def prepare(self, listener: Listener) -> None:
        await self._running(listener)

    async def complete(self, request: Request, listener: Listener) -> Reply:
        import httpx2

        if any(message.images for message in request.messages):
            raise ModelError("refused", f"{self.name} cannot see images: use a model that can.")
        running = await self._running(listener)
        try:
            async with running.client() as client:
                request = await _with_enforceable_schemas(running, client, request, listener)
                reply = await self._ask(client, request, listener)
        except httpx2.HTTPError as error:
            raise self._died(running) from error
        calls = [
            replace(c, arguments=prompting.unescape(c.arguments)) for c in reply.message.tool_calls
        ]
        text = prompting.unescape(reply.message.text)
        message = replace(reply.message, text=text, tool_calls=tuple(calls))
        return replace(reply, message=message, cost=0.0)

    def price(self, tokens: Tokens) -> float:
        return 0.0

    async def _running(self, listener: Listener) -> server.Server:
        import httpx2

        if self._server and self._server.alive:
            return self._server
        running = await Job(listener).run(self._start)
        try:
            async with running.client() as client:
                props = (await client.get("/props")).raise_for_status().json()
                about = (await client.get("/v1/models")).raise_for_status().json()
                ending = await client.post("/tokenize", json={"content": props["eos_token"]})
                self._end_token = (ending.raise_for_status().json()["tokens"] or [0])[-1]
        except httpx2.HTTPError as error:
            raise self._died(running) from error
        able = props["chat_template_caps"]
        self._lists_tools, self._writes_calls = able["supports_tools"], able["supports_tool_calls"]
        self.traits = Traits(
            small=about["data"][0]["meta"]["n_params"] < SMALL_BELOW,
            context=props["default_generation_settings"]["n_ctx"],
        )
        self._server = running
        return running

    def _start(self, job: Job) -> server.Server:
        self._weights = self._weights or weights.find(self._source, job)
        self.name = f"local:{self._weights.name}"
        settings = server.Settings(self._weights.file, self._context, self._parallel, self._threads)
        return server.shared(settings, job)

    def _died(self, running: server.Server) -> ModelError:
        return ModelError(
            "outage",
            f"llama.cpp stopped while running {self.name} ({running.failure_reason()}): if "
            "memory ran out, lower ITERANT_LOCAL_CONTEXT or use a smaller model.",
        )

    async def _ask(
        self, client: "httpx2.AsyncClient", request: Request, listener: Listener
    ) -> Reply:
        hider = prompting.CallHider(listener) if request.tools else None
        accumulator = openai_chat.Accumulator(request, hider or listener, self.name)
        body = self._body(request)
        for part in body.keys() & {"messages", "tools"}:
            body[part] = await prompting.escape_control_tokens(client, body[part])
        await self._stream(client, body, accumulator)
        reply = accumulator.reply()
        if hider:
            hider.finish()
        return reply

    def _body(self, request: Request) -> dict[str, Any]:
        # A schema's grammar holds from the first token, which leaves no room to think.
        thinks = request.reasoning_effort not in (None, "none") and request.schema is None
        usual = _THINKING_TEMPERATURE if thinks else _TEMPERATURE
        cap = _SMALL_REPLY if self.traits.small and not thinks else _LARGE_REPLY
        if request.max_tokens:
            cap = min(cap, request.max_tokens) if request.budgeted else request.max_tokens
        # Given both tools and a schema, llama.cpp's own grammar allows no call.
        both = bool(request.tools) and request.schema is not None
        native = self._lists_tools and self._writes_calls and not both
        own_words = self._lists_tools and not self._writes_calls  # it cannot parse them either
        settled = replace(
            request if native or own_words else prompting.as_plain_chat(request, _QUIRKS),
            schema=None,
            temperature=usual if request.temperature is None else request.temperature,
            max_tokens=cap,
            # Seeds have 32 bits, and the last of them means a random one.
            seed=None if request.seed is None else request.seed % 0xFFFFFFFF,
            reasoning_effort=request.reasoning_effort if thinks else None,
        )
        body = openai_chat.encode(settled, self.name, replace(_QUIRKS, native_calls=not own_words))
        if own_words and request.tools:
            body["tool_choice"] = "none"  # they are still listed, and our own grammar is taken
        rules = prompting.reply_grammar(request, self._end_token, listed=not own_words)
        if rules and (request.schema is not None or not (native or (own_words and thinks))):
            body["grammar"] = rules
        body["chat_template_kwargs"] = {"enable_thinking": thinks}
        body["return_progress"] = True  # each report lets the server find that the caller has gone
        return body

    async def _stream(
        self,
        client: "httpx2.AsyncClient",
        body: dict[str, Any],
        accumulator: openai_chat.Accumulator,
    ) -> None:
        """Leaving early, for any reason, closes the connection, and that stops the generation."""
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        async with client.stream("POST", "/v1/chat/completions", content=content) as response:
            if not response.is_success:
                raise self._refusal(json.loads(await response.aread())["error"])
            async for line in split_lines(response.aiter_bytes()):
                if line.startswith("data: {"):
                    chunk = json.loads(line.removeprefix("data: "))
                    if "error" in chunk:
                        raise self._refusal(chunk["error"])
                    accumulator.feed(chunk)

    def _refusal(self, error: dict[str, Any]) -> ModelError:
        if error.get("type") == "exceed_context_size_error":
            return ModelError(
                "overflow",
                f"The prompt has {error['n_prompt_tokens']} tokens and {self.name} has room for "
                f"{error['n_ctx']}: shorten it, or raise ITERANT_LOCAL_CONTEXT if the model "
                "takes more.",
                context=error["n_ctx"],
            )
        reason = " ".join(str(error.get("message")).split())[:300]
        return ModelError("refused", f"llama.cpp refused the request to {self.name}: {reason}")


async def _with_enforceable_schemas(
    running: server.Server, client: "httpx2.AsyncClient", request: Request, listener: Listener
) -> Request:
    async def checked(schema: dict[str, Any], what: str) -> dict[str, Any]:
        key = json.dumps(schema)
        if key not in running.schemas:
            running.schemas[key] = await prompting.enforceable_schema(client, schema)
            if running.schemas[key] != schema:
                listener.notice(f"The embedded model is held only to the outline of {what}.")
        return running.schemas[key]

    tools = [
        replace(tool, parameters=await checked(tool.parameters, f"the arguments of {tool.name}"))
        for tool in request.tools
    ]
    schema = None if request.schema is None else await checked(request.schema, "the schema")
    return replace(request, tools=tools, schema=schema)


def _number(variable: str, default: int, least: int, most: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or not least <= int(text) <= most:
        raise UsageError(f"{variable} is {text!r}: set it to a number from {least} to {most}.")
    return int(text)
