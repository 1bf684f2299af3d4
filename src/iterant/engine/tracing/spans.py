"""One run's spans: the run, its iterations, and in those its model calls, tools and checks.

Names follow the GenAI semantic conventions. Those have no span for an iteration or a check, so a
check borrows the attributes of their evaluation event. A criterion that fails is a result, and no
error. A resumed run gets a new root span with the same `iterant.run`; replayed steps get none.
"""

import asyncio
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import propagate, trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from iterant import events
from iterant.checks.base import Criterion
from iterant.checks.criteria import basis
from iterant.engine.state import Stop
from iterant.engine.tracing.base import Trace, setting
from iterant.models.base import Message, ModelError, Reply, Request, ToolCall
from iterant.outcome import Outcome
from iterant.registry import WorkerKind
from iterant.spec import RunSpec

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
OPERATION = "gen_ai.operation.name"
# A run that waits for a person, or that a person stopped, has not failed.
_NO_FAILURE = ("done", "needs_input", "cancelled")
Attributes = dict[str, Any]

# The conventions' names, where they differ from ours.
_PROVIDERS = {
    "openai-responses": "openai",
    "gemini": "gcp.gemini",
    "azure": "azure.ai.openai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
}


class Spans(Trace):
    """Whatever a user or a model wrote goes through `_content`, which is off unless asked for."""

    def __init__(
        self,
        provider: trace.TracerProvider,
        run: str,
        settings: RunSpec,
        redacted: Callable[[Any], Any],
    ) -> None:
        self._tracer = provider.get_tracer("iterant")
        self._id = run
        self._settings = settings
        self._redacted = redacted
        self._with_content = setting(CONTENT) in ("true", "span_only", "span_and_event")
        self._run: Span = trace.INVALID_SPAN
        self._iteration: Span | None = None
        self._steps: list[Span] = []  # those under way
        self._usage: Counter[str] = Counter()  # since the run was last resumed

    def event(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self._begin(event)
            case events.IterationStarted():
                self._end_iteration()
                inside = trace.set_span_in_context(self._run)
                about = {"iterant.iteration": event.iteration}
                self._iteration = self._tracer.start_span("iteration", inside, attributes=about)
            case events.RunEnded():
                self._end_iteration()
                self._end(event.outcome)
            case events.Evaluated() if self._iteration:
                self._set(self._iteration, _tally(event))
            case events.RolledBack() | events.FilesPutBack() | events.CompletionDecided():
                numbers = {k: v for k, v in vars(event).items() if isinstance(v, int | float)}
                (self._iteration or self._run).add_event(f"iterant.{type(event).__name__}", numbers)

    @contextmanager
    def step(self, name: str, about: object) -> Iterator[Callable[[Any], None]]:
        if isinstance(about, ToolCall):
            tool = about.name[:64]  # a model can call anything
            known = {
                OPERATION: "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": about.id,
                "gen_ai.tool.type": "function",
            }
            with self._span(f"execute_tool {tool}", known) as span:
                self._content(span, "gen_ai.tool.call.arguments", lambda: about.arguments)
                yield lambda data: self._tool_returned(span, data[0])
        elif isinstance(about, Criterion):
            kind = about.spec.get("rule", about.kind)
            known = {"gen_ai.evaluation.name": kind, "iterant.basis": basis(about)}
            with self._span(f"check {kind}", known) as span:
                self._content(span, "iterant.criterion", lambda: about.text)
                yield lambda data: self._checked(span, data)
        elif isinstance(about, WorkerKind):
            with self._span("agent_command", {}) as span:
                yield lambda text: self._output(span, Message("assistant", text), "stop")
        else:
            yield lambda _: None

    @contextmanager
    def call(self, model: str, purpose: str, request: Request) -> Iterator[Callable[[Reply], None]]:
        known = {OPERATION: "chat", "iterant.purpose": purpose} | _of_model(model)
        known |= _of_request(request)
        if self._settings.base_url and model == self._settings.model:
            known |= _of_server(self._settings.base_url)
        with self._span(f"chat {known['gen_ai.request.model']}", known, SpanKind.CLIENT) as span:
            self._content(
                span, "gen_ai.input.messages", lambda: list(map(_as_message, request.messages))
            )
            yield lambda reply: self._replied(span, reply)

    def _begin(self, event: events.RunStarted) -> None:
        settings = self._settings
        name = settings.strategy if settings.agent_name == "default" else settings.agent_name
        known: Attributes = {
            OPERATION: "invoke_agent",
            "gen_ai.agent.name": name,
            "gen_ai.provider.name": "iterant",
            "iterant.run": self._id,
            "iterant.strategy": settings.strategy,
            "iterant.resumed": event.resumed,
        } | (_of_model(settings.model) if settings.model else {})
        # With no span of the caller's under way, a CI job or a script may have named one.
        outside = {key: os.environ.get(key.upper(), "") for key in ("traceparent", "tracestate")}
        has_parent = trace.get_current_span().get_span_context().is_valid
        inside = None if has_parent else propagate.extract(outside)
        self._run = self._tracer.start_span(f"invoke_agent {name}", inside, attributes=known)
        asked = Message("user", event.task)
        self._content(self._run, "gen_ai.input.messages", lambda: [_as_message(asked)])

    def _end(self, outcome: Outcome) -> None:
        span, status = self._run, outcome.status
        ended = {
            "iterant.status": status,
            "iterant.verified": outcome.verified,
            "iterant.iterations": outcome.iterations,
        }
        self._set(span, ended | _tally(outcome) | self._usage)
        reason = "stop" if status == "done" else status
        self._output(span, Message("assistant", outcome.result), reason)
        if status not in _NO_FAILURE:
            self._fail(span, status, outcome.reason)
        span.end()

    def _end_iteration(self) -> None:
        if self._iteration:
            self._iteration.end()
        self._iteration = None

    @contextmanager
    def _span(
        self, name: str, known: Attributes, kind: SpanKind = SpanKind.INTERNAL
    ) -> Iterator[Span]:
        """It is the current span, so that a tool's own spans and a judge's calls fall inside."""
        current = trace.get_current_span()
        parent = current if current in self._steps else self._iteration or self._run
        with self._tracer.start_as_current_span(
            name,
            trace.set_span_in_context(parent),
            kind,
            self._fit(known),
            record_exception=False,  # an error's words may quote a prompt
            set_status_on_exception=False,
        ) as span:
            self._steps.append(span)
            try:
                yield span
            except (Exception, asyncio.CancelledError) as error:
                if (cause := _cause(error)) != "needs_input":
                    self._fail(span, cause, str(error))
                raise
            finally:
                self._steps.remove(span)

    def _replied(self, span: Span, reply: Reply) -> None:
        usage = _of_usage(reply)
        self._usage.update(usage)
        self._set(span, _of_reply(reply) | usage)
        self._output(span, reply.message, _finish_reason(reply))

    def _tool_returned(self, span: Span, result: dict[str, Any]) -> None:
        self._content(span, "gen_ai.tool.call.result", lambda: result["text"])
        if result["is_error"]:
            self._fail(span, "tool_error", "")

    def _checked(self, span: Span, evaluation: dict[str, Any]) -> None:
        """A criterion that fails is a result, and no error."""
        span.set_attribute(
            "gen_ai.evaluation.score.label", "pass" if evaluation["passed"] else "fail"
        )
        self._content(span, "gen_ai.evaluation.explanation", lambda: evaluation["evidence"])

    def _output(self, span: Span, message: Message, reason: str) -> None:
        self._content(
            span, "gen_ai.output.messages", lambda: [_as_message(message, finish_reason=reason)]
        )

    def _fail(self, span: Span, cause: str, words: str) -> None:
        span.set_attribute("error.type", cause)
        span.set_status(StatusCode.ERROR, self._safe(words) if self._with_content else None)

    def _content(self, span: Span, name: str, make: Callable[[], Any]) -> None:
        if self._with_content and span.is_recording():
            span.set_attribute(name, self._safe(make()))

    def _set(self, span: Span, attributes: Attributes) -> None:
        span.set_attributes(self._fit(attributes))

    def _fit(self, attributes: Attributes) -> Attributes:
        given = {name: value for name, value in attributes.items() if value is not None}
        return {k: self._safe(v) if isinstance(v, str) else v for k, v in given.items()}

    def _safe(self, value: Any) -> str:
        """Without keys, and without half a surrogate pair, which would cost the whole batch."""
        value = self._redacted(value)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return text.encode(errors="replace").decode()


def _tally(of: events.Evaluated | Outcome) -> Attributes:
    passed = sum(each.passed for each in of.criteria)
    return {"iterant.criteria.passed": passed, "iterant.criteria.total": len(of.criteria)}


def _cause(error: BaseException) -> str:
    if isinstance(error, ModelError):
        return error.kind
    if isinstance(error, Stop):
        return error.status
    return "cancelled" if isinstance(error, asyncio.CancelledError) else type(error).__qualname__


# The attributes, as OpenTelemetry's conventions for generative AI name them


def _of_model(name: str) -> Attributes:
    provider, _, model = name.partition(":")
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model or provider,
    }


def _of_server(url: str) -> Attributes:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return {"server.address": parts.hostname, "server.port": port}


def _of_request(request: Request) -> Attributes:
    return {
        "gen_ai.request.temperature": request.temperature,
        "gen_ai.request.max_tokens": request.max_tokens,
        "gen_ai.request.seed": request.seed,
        "gen_ai.output.type": None if request.schema is None else "json",
    }


def _of_reply(reply: Reply) -> Attributes:
    return {
        "gen_ai.response.model": reply.model.partition(":")[2] or reply.model or None,
        "gen_ai.response.finish_reasons": [_finish_reason(reply)],
        "iterant.cost": reply.cost,
        "iterant.usage.estimated": reply.tokens.estimated or None,
    }


def _of_usage(reply: Reply) -> dict[str, int]:
    return {
        "gen_ai.usage.input_tokens": reply.tokens.input,
        "gen_ai.usage.output_tokens": reply.tokens.output,
        "gen_ai.usage.cache_read.input_tokens": reply.tokens.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": reply.tokens.cache_write,
    }


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.cut_off else "tool_call" if reply.message.tool_calls else "stop"


def _as_message(message: Message, **more: str) -> dict[str, Any]:
    """Images are left out."""
    parts: list[dict[str, Any]] = []
    if message.role == "tool":
        parts.append(
            {"type": "tool_call_response", "id": message.call_id, "response": message.text}
        )
    elif message.text:
        parts.append({"type": "text", "content": message.text})
    parts += [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return {"role": message.role, "parts": parts, **more}
