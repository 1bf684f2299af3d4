"""OpenTelemetry spans, as a view of the journal's events and steps. Off, it imports nothing."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from iterant.events import Event
from iterant.models.base import Reply, Request
from iterant.spec import RunSpec

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_UNHEARD = nullcontext(lambda _: None)


class Trace:
    """Hears what a run journals. A step that is replayed is not heard again. This one is deaf."""

    problem = ""  # why the tracing that was asked for is off

    def event(self, event: Event) -> None:
        pass

    def step(self, name: str, about: object) -> AbstractContextManager[Callable[[Any], None]]:
        """Surrounds a step. What it yields takes the step's result, as the journal holds it."""
        return _UNHEARD

    def call(
        self, model: str, purpose: str, request: Request
    ) -> AbstractContextManager[Callable[[Reply], None]]:
        return _UNHEARD


def open_trace(run: str, settings: RunSpec, redacted: Callable[[Any], Any]) -> Trace:
    """To the program's own tracer provider if it has set one, else to the collector named."""
    trace = Trace()
    if setting("OTEL_SDK_DISABLED") == "true":
        return trace
    provider = _programs_provider()
    if provider is None and any(map(setting, _ENDPOINTS)):
        if "otlp" not in (setting("OTEL_TRACES_EXPORTER") or "otlp"):
            return trace
        try:
            from iterant.engine.tracing.exporting import own_provider

            provider = own_provider()
        except ImportError:
            trace.problem = "Tracing is off for want of an extra; run pip install 'iterant[otel]'."
        except Exception as error:  # the SDK has no one error for a bad setting
            trace.problem = f"Tracing is off; correct the OTEL_ variables ({error})."
    if provider is None:
        return trace
    from iterant.engine.tracing.spans import Spans

    return Spans(provider, run, settings, redacted)


def setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _programs_provider() -> Any:
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if unset else provider
