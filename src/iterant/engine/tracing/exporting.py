"""A provider that sends spans to the collector that the standard OTEL_ variables name."""

import functools
import logging
from collections.abc import Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from iterant.engine.tracing.base import setting

TIMEOUT = 3  # seconds; a command waits this long at its exit for a collector that is down
logger = logging.getLogger("iterant")


@functools.cache
def own_provider() -> TracerProvider:
    """Not made the global one, which is the program's to set. It flushes at exit."""
    if _traces_setting("PROTOCOL") == "grpc":
        raise ValueError("iterant sends OTLP over HTTP, usually to port 4318, and not over gRPC")
    # The exporter logs each failed try at length.
    logging.getLogger(OTLPSpanExporter.__module__).addHandler(logging.NullHandler())
    exporter = _Exporter(timeout=None if _traces_setting("TIMEOUT") else TIMEOUT)
    resource = Resource.create({"service.name": "iterant"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


class _Exporter(OTLPSpanExporter):
    _failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        was_failing, self._failing = self._failing, result is not SpanExportResult.SUCCESS
        if self._failing and not was_failing:
            logger.warning(
                "The collector did not take iterant's spans; "
                "check OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS."
            )
        return result


def _traces_setting(name: str) -> str:
    return setting(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or setting(f"OTEL_EXPORTER_OTLP_{name}")
