"""Reading what agents print. The samples have the fields that the real programs gave."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iterant.agents import agent_for
from iterant.agents.failures import failure_from
from iterant.events import TextStreamed, ToolCalled, ToolReturned
from iterant.models.base import Tokens

SAID = "Fixed: 401 Unauthorized, and the rate limit (429). You've hit your usage limit."
LS = {"command": "ls"}


def claude_reply(id_, block, **usage):
    message = {"id": id_, "model": "claude-sonnet-4-5", "content": [block], "usage": usage}
    return {"type": "assistant", "message": message}


def codex_item(stage, **item):
    return {"type": f"item.{stage}", "item": {"id": "item_1", **item}}


CALL = {"type": "tool_use", "id": "t", "name": "Bash", "input": LS}
STEP = {"input": 70, "output": 15, "reasoning": 5, "cache": {"read": 30, "write": 0}}
STREAMS = {
    "claude": [
        {"type": "system", "subtype": "init"},
        claude_reply("a", CALL, input_tokens=70, cache_read_input_tokens=30, output_tokens=1),
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "tool_use_id": "t", "content": SAID}]},
        },
        {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "resetsAt": 9}},
        claude_reply("b", {"type": "text", "text": SAID}),
        {
            "type": "result",
            "subtype": "success",
            "result": SAID,
            "total_cost_usd": 0.5,
            "usage": {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 20},
        },
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "no-such-thread"},
        codex_item("completed", type="error", message="Model metadata not found."),
        {"type": "error", "message": "Reconnecting... 1/5 (429 Too Many Requests)"},
        codex_item("started", type="command_execution", **LS),
        codex_item("completed", type="command_execution", aggregated_output=SAID, **LS),
        codex_item("completed", type="agent_message", text=SAID),
        {
            "type": "turn.completed",
            "usage": {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 20},
        },
    ],
    "gemini": [
        {"type": "init", "session_id": "no-such-session"},
        {"type": "message", "role": "user", "content": SAID},
        {"type": "message", "role": "assistant", "content": "Looking."},
        {"type": "tool_use", "tool_id": "t", "tool_name": "shell", "parameters": LS},
        {"type": "tool_result", "tool_id": "t", "status": "success", "output": SAID},
        {"type": "message", "role": "assistant", "content": SAID[:9]},
        {"type": "message", "role": "assistant", "content": SAID[9:]},
        {
            "type": "result",
            "status": "success",
            "stats": {"total_tokens": 120, "input_tokens": 100, "output_tokens": 15, "cached": 30},
        },
    ],
    "opencode": [
        {"type": "step_start", "timestamp": 1_800_000_000_000},
        {
            "type": "tool_use",
            "part": {"tool": "bash", "state": {"status": "completed", "input": LS, "output": SAID}},
        },
        {"type": "text", "part": {"text": SAID}},
        {"type": "step_finish", "part": {"tokens": STEP, "cost": 0.5}},
    ],
}
BANNER = ["Aider v0.86.2", "Main model: gpt-4o", "Repo-map: disabled", ""]
USAGE = "Tokens: 2.4k sent, 1.1k cache hit, 68 received. Cost: $0.01 message, $0.02 session."
REFUSED = ["litellm.AuthenticationError: OpenAIException - Incorrect ", "API key provided: x.", ""]


def read(name, lines, code=0, errors=""):
    transcript = agent_for(name).transcript()
    texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
    shown = [event for text in texts for event in transcript.read(text)]
    transcript.close(code, errors)
    return transcript, shown


@pytest.mark.parametrize("name", STREAMS)
def test_a_call_that_only_speaks_of_limits_has_its_tools_message_and_tokens(name):
    transcript, shown = read(name, STREAMS[name], errors=SAID)
    assert (transcript.message, transcript.failure) == (SAID, None)
    assert transcript.tokens == Tokens(100, 20, cache_read=30)
    assert transcript.cost == (0.5 if agent_for(name).reports_cost else None)
    called, returned = (e for e in shown if isinstance(e, ToolCalled | ToolReturned))
    assert (called.arguments, called.name) == (LS, returned.name)
    assert (returned.text, returned.is_error) == (SAID, False)
    assert "".join(e.text for e in shown if isinstance(e, TextStreamed)).count(SAID) == 1


def test_claude_killed_has_a_cost_with_each_reply_counted_once():
    start = claude_reply("a", CALL, input_tokens=1000, output_tokens=1)
    partial = [
        {"type": "message_start", "message": start["message"]},
        {"type": "message_delta", "usage": {"output_tokens": 100}},
    ]
    first, last = ({"type": "stream_event", "event": event} for event in partial)
    subagent = claude_reply("b", {"type": "text", "text": "Sub"}, input_tokens=500)
    lines = [first, start, last, start, subagent | {"parent_tool_use_id": "t"}]
    transcript, _ = read("claude", lines, code=None)
    assert transcript.tokens == Tokens(1500, 100) and transcript.message == ""
    assert transcript.cost == pytest.approx((1500 * 3 + 100 * 15) / 1e6)


def test_claude_may_renew_its_login_once():
    retry = {"type": "system", "subtype": "api_retry", "error": "authentication_failed"}
    assert not read("claude", [retry | {"attempt": 1}])[0].retries_in_vain
    transcript, _ = read("claude", [retry | {"attempt": 1}, retry | {"attempt": 2}])
    assert transcript.retries_in_vain and transcript.failure.kind == "bad_key"


@pytest.mark.parametrize(("year", "kind"), [(2030, "usage_limit"), (2020, None)])
def test_opencode_killed_while_it_waits_has_met_a_limit(year, kind):
    log = f'timestamp={year}-01-01T00:00:00.000Z level=ERROR message="stream error" small=false '
    log += 'error.error="AI_APICallError: usage limit"\n'
    failure = read("opencode", STREAMS["opencode"][:1], None, log)[0].failure
    assert (failure and failure.kind) == kind


def test_aider_has_its_last_reply_and_rounded_usage():
    transcript, _ = read("aider", [*BANNER, "First", USAGE, *REFUSED, SAID, USAGE, "Applied edit"])
    assert transcript.message.endswith(SAID) and "First" not in transcript.message
    assert (transcript.tokens, transcript.cost) == (Tokens(4800, 136), 0.02)
    assert transcript.failure is None
    assert read("aider", [*BANNER, SAID, USAGE])[0].message == SAID


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ([*BANNER, *REFUSED], "bad_key"),
        (REFUSED, "bad_key"),
        (["No LLM model was specified and no API keys were provided."], "bad_key"),
        (
            [*BANNER, "litellm.RateLimitError: slow down", "Retrying in 0.2 seconds..."],
            "usage_limit",
        ),
        ([*BANNER, "litellm.BadRequestError: no such model"], "other"),
        ([*BANNER, "Edit", USAGE, *REFUSED, "Only 3 reflections allowed, stopping."], "turn_limit"),
    ],
)
def test_aider_fails_though_it_exits_with_0(lines, kind):
    assert read("aider", lines)[0].failure.kind == kind


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("try again in 2 days 3 hours 5 minutes.", 183_900),
        ("Please retry in 34.5s.", 34.5),
        ("Your quota will reset after 2h3m4s.", 7384),
        ("try again in 500ms", 0.5),
    ],
)
def test_a_reset_is_read_as_a_delay(said, seconds):
    before = time.time()
    resets_at = failure_from(f"Usage limit: {said}").resets_at
    assert before <= resets_at - seconds + 1e-3 and resets_at - seconds - 1e-3 <= time.time()


@pytest.mark.parametrize("minutes", [-2, 1, 300, 1400])
def test_a_time_of_day_is_its_next_coming_unless_it_has_only_just_passed(minutes):
    reset = datetime.now().replace(second=0, microsecond=0) + timedelta(minutes=minutes)
    if reset.date() < datetime.now().date():
        reset += timedelta(days=1)
    failure = failure_from(f"You've hit your usage limit. Or try again at {reset:%I:%M %p}.")
    assert failure.resets_at == reset.timestamp() + 60


def test_a_reset_with_a_date_is_read_and_an_impossible_one_is_unknown():
    stated = failure_from("API usage limits. You will regain access on 2031-01-01 at 00:00 UTC.")
    assert stated.resets_at == datetime(2031, 1, 1, tzinfo=UTC).timestamp()
    odd = failure_from("usage limit; try again at Feb 31st, 2031 2:49 PM")
    assert (odd.kind, odd.resets_at) == ("usage_limit", None)


@pytest.mark.parametrize("name", [*STREAMS, "aider"])
def test_output_that_is_not_known_is_plain_text(name):
    lines = ["Fixed it.", '{"type": "of a later version"}', "[]", "[" * 100_000, '{"type": "res']
    transcript, shown = read(name, lines)
    assert [event.text for event in shown] == [f"{line}\n" for line in lines]
    assert (transcript.message, transcript.failure, transcript.tokens) == (None, None, None)


VALUES = st.sampled_from(
    [None, True, -1, 10**400, float("nan"), float("inf"), "", "text", [], [1], {}, {"type": 3}]
)


def damaged(data, value):
    """With one part of it, at any depth, replaced or left out."""
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 4)) == 0:
        return data.draw(VALUES)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 4)) == 0:
        del copy[key]
    else:
        copy[key] = damaged(data, value[key])
    return copy


@pytest.mark.parametrize("name", STREAMS)
@settings(max_examples=200)
@given(data=st.data())
def test_a_damaged_line_loses_nothing_else(name, data):
    lines = [json.dumps(event) for event in STREAMS[name]]
    at = data.draw(st.sampled_from(range(len(lines))))
    cut = lines[at][: data.draw(st.integers(0, len(lines[at]) - 1))]
    lines[at] = cut if data.draw(st.booleans()) else json.dumps(damaged(data, STREAMS[name][at]))
    transcript, shown = read(name, lines)
    assert isinstance(transcript.message, str)
    holds_message = "text" in str(STREAMS[name][at]) or at >= len(lines) - 3
    assert holds_message or transcript.message.endswith(SAID)
    assert transcript.tokens or at == len(lines) - 1
    tokens = transcript.tokens or Tokens()
    assert all(type(n) is int and n >= 0 for n in (tokens.input, tokens.output, tokens.cache_read))
    assert 0 <= (transcript.cost or 0) < 1e15
    for event in shown:
        fields = vars(event)
        assert all(isinstance(fields.get(field, ""), str) for field in ("name", "text"))
        assert isinstance(fields.get("arguments", {}), dict)
