"""OpenTelemetry spans, as a view of the journal's events and steps."""

import sys
from collections.abc import Callable
from typing import Any

from iterant.engine.tracing.base import Trace, setting
from iterant.spec import RunSpec

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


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
            from iterant import extras

            trace.problem = extras.needs("otel", "Tracing is off, since it")
        except Exception as error:  # the SDK has no one error for a bad setting
            trace.problem = f"Tracing is off; correct the OTEL_ variables ({error})."
    if provider is None:
        return trace
    from iterant.engine.tracing.spans import Spans

    return Spans(provider, run, settings, redacted)


def _programs_provider() -> Any:
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if unset else provider
