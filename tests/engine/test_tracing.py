"""Spans, as a real OTLP exporter delivers them."""

import json
import subprocess
import sys

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from support.chat_server import ChatServer, Failure, Turn, call
from support.collector import Collector
from support.command import environment, model_flags, run_iterant

import iterant
from iterant.testing import ScriptedModel

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
KEY = "sk-" + "k" * 30
TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.fixture
def collector():
    with Collector() as running:
        yield running


def repair(collector, folder, **variables):
    """Two attempts on a file. Every text in it has "zebra" in it."""
    (folder / "zebra.txt").write_text(f"zebra wrong {KEY}\n")
    script = [
        Turn("", [call("read_file", path="zebra.txt"), call("read_file", path="no-zebra")]),
        Turn("The zebra is fine.", usage=(100, 7, 60)),
        call("write_file", path="zebra.txt", content="zebra right\n"),
        "The zebra is right now.",
    ]
    with ChatServer(script) as server:
        ran = run_iterant(
            *("iterate", "Mend the zebra", "--check", "grep -q right zebra.txt", "--json"),
            *("--allow-edit", "zebra.txt", "--retry", "repair", "--seed", 3, *model_flags(server)),
            cwd=folder,
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
            OPENAI_API_KEY=KEY,
            **variables,
        )
    assert ran.code == 0, ran.err
    return ran.json


def test_a_run_is_one_trace_with_no_text_in_it(collector, tmp_path):
    outcome = repair(collector, tmp_path, TRACEPARENT=f"00-{TRACE}-{PARENT}-01")
    assert collector.tree() == [
        "invoke_agent iterate",
        "  check command",
        "  iteration",
        "    chat scripted",
        "    execute_tool read_file",
        "    execute_tool read_file",
        "    chat scripted",
        "    check command",
        "  iteration",
        "    chat scripted",
        "    execute_tool write_file",
        "    chat scripted",
        "    check command",
    ]
    root, *rest = spans = collector.spans
    assert ({span.trace for span in spans}, root.parent) == ({TRACE}, PARENT)
    assert all(root.start <= span.start <= span.end <= root.end for span in rest)
    assert root.resource["service.name"] == "iterant"
    assert root.attributes["iterant.run"] == outcome["run"]
    assert root.attributes["iterant.verified"] is True
    assert root.attributes["gen_ai.usage.input_tokens"] == outcome["usage"]["input_tokens"]
    chat = [span for span in rest if span.kind == "CLIENT"][1]
    assert {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "scripted",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.cache_read.input_tokens": 60,
        "server.address": "127.0.0.1",
    }.items() <= chat.attributes.items()
    labels = [span.attributes.get("gen_ai.evaluation.score.label") for span in rest]
    assert list(filter(None, labels)) == ["fail", "fail", "pass"]
    assert [span.attributes["error.type"] for span in spans if span.failed] == ["tool_error"]
    assert b"zebra" not in b"".join(collector.bodies)


def test_text_is_sent_when_asked_for_but_never_a_key(collector, tmp_path):
    repair(collector, tmp_path, **{CONTENT: "true", "OTEL_SERVICE_NAME": "bakery"})
    spans = collector.spans
    assert spans[0].resource["service.name"] == "bakery"
    chat = [span for span in spans if span.kind == "CLIENT"][1].attributes
    parts = [part for each in json.loads(chat["gen_ai.input.messages"]) for part in each["parts"]]
    assert parts[-4]["arguments"] == {"path": "zebra.txt"}
    assert (parts[-2]["type"], parts[-2]["id"]) == ("tool_call_response", parts[-4]["id"])
    assert "zebra wrong [redacted]" in parts[-2]["response"]
    text = {"type": "text", "content": "The zebra is fine."}
    assert json.loads(chat["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [text], "finish_reason": "stop"}
    ]
    assert KEY.encode() not in b"".join(collector.bodies)
    published = {value for name, value in vars(gen_ai_attributes).items() if name.isupper()}
    used = {name for span in spans for name in span.attributes if name.startswith("gen_ai.")}
    assert len(used) > 15
    assert used <= published


def test_a_failure_is_marked_and_a_resumed_run_repeats_no_span(collector, tmp_path):
    variables = {"cwd": tmp_path, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    with ChatServer([call("list_files"), Failure(401, "no zebra"), "Empty."]) as server:
        first = run_iterant("ask", "Look", "--dir", ".", *model_flags(server), **variables)
        assert first.code == 4
        failed = [(s.name, s.attributes["error.type"]) for s in collector.spans if s.failed]
        assert failed == [("invoke_agent ask", "error"), ("chat scripted", "key")]
        assert b"zebra" not in b"".join(collector.bodies)
        run = collector.spans[0].attributes["iterant.run"]
        collector.bodies.clear()
        assert run_iterant("resume", "last", **variables).code == 0
    root, chat = collector.spans
    assert (root.attributes["iterant.run"], root.attributes["iterant.resumed"]) == (run, True)
    tokens = "gen_ai.usage.input_tokens"
    assert root.attributes[tokens] == chat.attributes[tokens] > 0


PROGRAM = '''
import sys
import iterant
from iterant.testing import ScriptedModel, tool_call

iterant.ask("Say it", model=ScriptedModel(["It."]))
assert not [name for name in sys.modules if name.startswith("opentelemetry")]

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(sys.argv[1] + "/v1/traces")))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("shop")

def stock() -> str:
    """Count the loaves."""
    with tracer.start_as_current_span("query"):
        return "3"

with tracer.start_as_current_span("request"):
    ruling = {"quote": "Three loaves", "reason": "It does.", "passed": True}
    model = ScriptedModel([tool_call("stock"), "Three loaves, thank you.", ruling, ruling])
    iterant.ask("Count", ["thanks the reader"], tools=[stock], model=model, max_iterations=2)
'''


def test_it_is_off_until_a_program_sets_a_provider_and_then_nests_in_its_spans(collector):
    subprocess.run([sys.executable, "-c", PROGRAM, collector.url], env=environment(), check=True)
    assert collector.tree() == [
        "request",
        "  invoke_agent ask",
        "    iteration",
        "      chat scripted",
        "      execute_tool stock",
        "        query",
        "    iteration",
        "      chat scripted",
        "      check judged",
        "        chat scripted",
    ]


def test_a_collector_that_refuses_costs_one_sentence(tmp_path):
    with Collector(status=401) as collector:
        ran = run_iterant(
            *("iterate", "Greet | under 3 words", "--agent", "echo Hello"),
            cwd=tmp_path,
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
        )
    assert (ran.code, ran.err.count("The collector did not take")) == (0, 1)
    assert "401" not in ran.err.splitlines()[-2]
    assert collector.tree()[2:] == ["    agent_command", "    check count"]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "not over gRPC"),
        ({}, "needs the otel extra"),
        ({"OTEL_SDK_DISABLED": "true"}, None),
        ({"OTEL_TRACES_EXPORTER": "none"}, None),
    ],
)
def test_tracing_that_cannot_work_says_why_and_the_run_goes_on(
    collector, monkeypatch, variables, said
):
    for name, value in {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, **variables}.items():
        monkeypatch.setenv(name, value)
    if "OTEL_EXPORTER_OTLP_PROTOCOL" not in variables:  # as if the extra were not installed
        monkeypatch.setitem(sys.modules, "iterant.engine.tracing.exporting", None)
    heard = []
    outcome = iterant.ask("Say it", model=ScriptedModel(["It."]), on_event=heard.append)
    notices = [event.text for event in heard if isinstance(event, iterant.events.Notice)]
    assert outcome.status == "done"
    assert [said in notice for notice in notices] == ([True] if said else [])
