"""Properties of the readers of streams, errors and arguments."""

import asyncio
import contextlib
import itertools
import json

from hypothesis import given
from hypothesis import strategies as st

from iterant.models.providers import Endpoint
from iterant.models.replies import read_arguments
from iterant.models.server_errors import ServerError
from iterant.models.transport import UnreadableError, parse_events

KEY = "a-key-0123456789"
WORDS = [
    *("error", "message", "code", "type", "metadata", "raw", "429", "retry in ", "1e999", "9m"),
    *("maximum context length is ", "8,192", "²", "s", "<title>", "\x1b[2J", "\n", "\ud83d", KEY),
]
phrases = st.lists(st.sampled_from(WORDS), max_size=5).map("".join)
bodies = st.recursive(
    phrases | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS[:6]), inner),
    max_leaves=8,
)
objects = st.dictionaries(st.sampled_from(["a", "data:", "b\u2028"]), st.text(), min_size=1)
FRAMES = ["data: {}\n\n", "data:{}\r\n\r\n", ": ping\nevent: x\ndata: {}\n\n", "{}\n"]


def events_in(data, cuts):
    async def chunks():
        edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
        for start, end in itertools.pairwise(edges):
            yield data[start:end]

    async def read():
        return [event async for event in parse_events(chunks())]

    return asyncio.run(read())


@given(st.lists(objects, max_size=4), st.sampled_from(FRAMES), st.lists(st.integers(0, 999)))
def test_a_stream_gives_its_events_wherever_its_bytes_are_cut(events, frame, cuts):
    text = "".join(frame.format(json.dumps(event, ensure_ascii=False)) for event in events)
    assert events_in(text.encode(), cuts) == events


@given(st.lists(st.sampled_from([b"data:", b"{", b"}", b"[", b"]", b"\n", b"\xff", b"error:"])))
def test_scraps_of_a_stream_give_objects_or_a_known_error(scraps):
    with contextlib.suppress(UnreadableError, ServerError):
        assert all(isinstance(event, dict) for event in events_in(b"".join(scraps), ()))


@given(st.sampled_from([200, 400, 401, 429, 503]), bodies, phrases)
def test_any_error_gives_one_printable_sentence_without_the_key(status, body, retry_after):
    endpoint = Endpoint("openai", "test", "http://127.0.0.1/v1", KEY)
    error = ServerError(status, body, {"retry-after": retry_after}).explained(endpoint)
    assert str(error).isprintable() and KEY not in str(error)
    assert 0 <= (error.retry_after or 0) < float("inf")


@given(objects, st.sampled_from(["{}", "```json\n{}\n```", "{}</tool_call>"]), st.integers(1, 999))
def test_arguments_are_read_whole_or_not_at_all(arguments, frame, cut):
    text = json.dumps(arguments)
    assert read_arguments(frame.format(text)) == arguments
    try:
        found = read_arguments(text[: 1 + cut % (len(text) - 1)])
    except ValueError:
        found = None
    assert found is None
