"""An OTLP/HTTP collector on loopback, which decodes what a real exporter sends."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    kind: str
    start: int
    end: int
    failed: bool
    attributes: dict
    resource: dict


class Collector:
    def __init__(self, status=200):
        self.status = status
        self.bodies, self.headers = [], []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    @property
    def spans(self):
        """In the order of their starts."""
        found = [
            _span(span, batch.resource)
            for body in self.bodies
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]
        return sorted(found, key=lambda span: span.start)

    def tree(self):
        """Each span's name, indented under its parent's."""
        spans = self.spans

        def lines(span, depth):
            yield "  " * depth + span.name
            for child in spans:
                if child.parent == span.id:
                    yield from lines(child, depth + 1)

        ids = {span.id for span in spans}
        return [line for span in spans if span.parent not in ids for line in lines(span, 0)]


def _span(span, resource):
    return Span(
        span.name,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        span.status.code == span.status.STATUS_CODE_ERROR,
        {each.key: _value(each.value) for each in span.attributes},
        {each.key: _value(each.value) for each in resource.attributes},
    )


def _value(value):
    if value.HasField("array_value"):
        return list(map(_value, value.array_value.values))
    return getattr(value, value.WhichOneof("value"))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            owner.bodies.append(body)
            owner.headers.append(dict(self.headers))
        self.send_response(owner.status if self.path == "/v1/traces" else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()
