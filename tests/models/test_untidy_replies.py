"""Replies as real servers send them, through the adapter."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_server import Call, ChatServer, Raw, Turn, call, chunk
from support.talk import HELLO, READ, Ears, answered, talking

from iterant.models.adapters import openai_chat
from iterant.models.base import Message, Request, ToolCall, ToolSpec

DONE = b"data: [DONE]\n\n"
A, B = {"path": "a"}, {"path": "b"}


def assembled(*chunks, tools=(READ,), history=(HELLO,)):
    ears = Ears()
    accumulator = openai_chat.Accumulator(Request(history, tools), ears)
    for each in chunks:
        accumulator.feed(each)
    return accumulator.reply().message, ears


def part(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def split(text, cuts):
    edges = sorted({0, len(text), *(cut % (len(text) + 1) for cut in cuts)})
    return [text[start:end] for start, end in pairwise(edges)]


@pytest.mark.parametrize(
    ("raw", "arguments"),
    [
        ('```json\n{"path":"a"}\n```', A),
        ('{"path":"a"}</tool_call>', A),
        ('{"path":"a"}}', A),
        ('{"path":"a"}{"path":"a"}', A),
        ('{"path":"a",}', A),
        ("{'path': 'a'}", A),
        (json.dumps(json.dumps(A)), A),
        ('{"path":"a\nb,}"}', {"path": "a\nb,}"}),
        (A, A),
        ("", {}),
        (None, {}),
        ('{"path":"a"', None),
        ('{"path":"a"}{"path":"b"}', None),
        ('{"path":"say "}" twice"}', None),
        ('{"path": a}', None),
        ('{"lines": NaN}', None),
        ('[{"path":"a"}]', None),
        ("null", None),
        (7, None),
        ("[" * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_arguments_are_unwrapped_but_never_guessed(raw, arguments):
    (found,) = assembled(part(raw, "read", id="c"))[0].tool_calls
    assert found.arguments == (arguments or {})
    assert (found.problem is None) == (arguments is not None)


@pytest.mark.parametrize(
    "parts",
    [
        [part('{"path"', "read", id="a"), part(':"a"}'), part('{"path":"b"}', "read", id="b")],
        [part('{"path":"a"}', "read", index=0), part('{"path":"b"}', "read", index=0)],
        [part(A, "read", index=0, id="a"), part(B, "read", index=0, id="b")],
        [part(A, "read", index=0, id="a"), part(B, "read", index=1, id="a")],
        [part(A, "read", id="a"), part(B, "read", id="a")],
        [part(A, "read", id=""), part(B, "functions.read<|channel|>commentary", id=None)],
        [
            part('{"path"', "read", index=0, id="a"),
            part('{"path"', "re", index=1, id=7),
            part(':"a"}', "read", index=0, id="a"),
            part("", "ad", index=1),
            part(':"b"}', index=1, id="renewed"),
        ],
    ],
)
def test_calls_are_told_apart_whatever_their_indexes_and_ids(parts):
    earlier = Message("assistant", tool_calls=(ToolCall("a", "read"),))
    calls = assembled(*parts, chunk("stop"), history=[earlier])[0].tool_calls
    assert [(c.name, c.arguments, c.problem) for c in calls] == [("read", x, None) for x in (A, B)]
    assert len({"", "a", *(c.id for c in calls)}) == 4


async def test_a_missing_id_is_made_once_for_the_call_and_its_result():
    async with talking(ChatServer([Call("read", A, id=""), "ok"])) as talk:
        reply = await talk.ask(tools=[READ])
        await talk.ask(HELLO, *answered(reply), tools=[READ])
    _, turn, result = talk.sent["messages"]
    assert turn["tool_calls"][0]["id"] == result["tool_call_id"] == reply.message.tool_calls[0].id


async def test_geminis_signature_goes_back_and_its_thinking_is_counted():
    extra = {"google": {"thought_signature": "s"}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 95}
    stream = [part("{}", "read", id="a", extra_content=extra), part("{}", "read", id="b")]
    script = [Raw([*stream, {**chunk("stop"), "usage": usage}]), "ok"]
    async with talking(ChatServer(script), "gemini:x") as talk:
        reply = await talk.ask(tools=[READ])
        await talk.ask(HELLO, *answered(reply), tools=[READ])
    assert [c.get("extra_content") for c in talk.sent["messages"][1]["tool_calls"]] == [extra, None]
    assert reply.tokens.output == 85


async def test_a_server_that_ignores_stream():
    turn = Turn("Hi", [call("read", **A), call("read", **B)], "Hm.")
    async with talking(ChatServer([turn], streams=False)) as talk:
        reply = await talk.ask(tools=[READ])
    assert (talk.heard, [c.arguments for c in reply.message.tool_calls]) == ("Hi", [A, B])


HI = json.dumps(chunk("stop", content="Hé\u2028😀"), ensure_ascii=False).encode()
WHOLE = {"choices": [{"message": {"content": [{"type": "text", "text": "Hé\u2028😀"}]}}]}


@pytest.mark.parametrize(
    "parts",
    [
        [bytes([byte]) for byte in b"data:" + HI + b"\r\n\r\n"],
        [b"\xef\xbb\xbf: ping\n\nretry: 1\nid: 4\ndata: \n\ndata: keep-alive\n\ndata: " + HI],
        [b"data: " + HI.replace(b", ", b",\ndata: ") + b"\n\n"],
        [json.dumps(WHOLE, indent=2).encode()],
        [{"choices": None}, chunk(content="Hé\u2028\ud83d"), chunk(content="\ude00"), DONE],
        [chunk(content="Hé\u2028😀"), WHOLE],
    ],
)
async def test_odd_but_whole_streams(parts):
    async with talking(ChatServer([Raw(parts)])) as talk:
        assert (await talk.ask()).message.text == "Hé\u2028😀"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('<think>maybe {"pass":true}</think>{"pass":false}', '{"pass":false}'),
        ('maybe {"pass":true}</think>{"pass":false}', '{"pass":false}'),
        ("Hm.\n</think>\n\nYes", "Yes"),
        ("\n<think>a</think>\n<think>b</think>\n\nYes", "Yes"),
        ("[THINK]a[/THINK]Yes", "Yes"),
        (
            "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>Yes",
            "Yes",
        ),
        ("<think>never closed", ""),
        ('{"note": "<think>a</think>b"}', None),
        ('{"note": "ends with </think>"}', None),
        ("Close it with `</think>`.", None),
        ("The </think> tag closes it.", None),
        ("  <b>bold</b>", None),
        ("<th", None),
    ],
)
@given(cuts=st.lists(st.integers(0, 200), max_size=6))
def test_only_leading_reasoning_is_removed_however_the_stream_is_cut(text, answer, cuts):
    message, ears = assembled(*(chunk(content=piece) for piece in split(text, cuts)))
    assert message.text == ears.heard == (text if answer is None else answer)


ARGS = '{"path": "12", "lines": 3}'
CALL = f'{{"name": "read", "arguments": {ARGS}}}'
QWEN = "<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=lines>\n3\n</parameter>\n"
MARKED = [
    f"{QWEN}</function>\n</tool_call>",
    f"<tool_call>\n{QWEN}</function>\n</tool_call>",
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"<tool_call>[{CALL}]</tool_call>",
    f"<|tool_call|>[{CALL}]",
    f"<function=read>{ARGS}</function>",
    f"[TOOL_CALLS] [{CALL}]",
    f"[TOOL_CALLS]read[ARGS]{ARGS}",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n"
    f"```json\n{ARGS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    f"<｜tool▁call▁begin｜>read<｜tool▁sep｜>{ARGS}<｜tool▁call▁end｜>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0"
    f"<|tool_call_argument_begin|>{ARGS}<|tool_call_end|><|tool_calls_section_end|>",
    f"<|channel|>commentary to=functions.read <|constrain|>json<|message|>{ARGS}<|call|>",
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>12</arg_value>\n"
    "<arg_key>lines</arg_key>\n<arg_value>3</arg_value>\n</tool_call>",
    '<minimax:tool_call><invoke name="read"><parameter name="path">12</parameter>'
    '<parameter name="lines">3</parameter></invoke></minimax:tool_call>',
    '<|tool_call>call:read{path:<|"|>12<|"|>,lines:3}<tool_call|>',
]
UNMARKED = [
    CALL,
    CALL.replace("arguments", "parameters"),
    f"<|python_tag|>{CALL}",
    f"```json\n{CALL}\n```",
    '[read(path="12", lines=3)]',
    '```tool_code\nread(path="12", lines=3)\n```',
]


def calls_in(text, **options):
    message, _ = assembled(chunk("stop", content=text), **options)
    return message.text, [(c.name, c.arguments) for c in message.tool_calls if not c.problem]


@pytest.mark.parametrize("written", MARKED + UNMARKED)
def test_calls_that_arrive_as_text(written):
    expected = [("read", {"path": "12", "lines": 3})]
    assert calls_in(written) == ("", expected)
    assert calls_in(written, tools=()) == (written, [])
    assert calls_in(written, tools=[ToolSpec("other", "", {})]) == (written, [])
    if written in MARKED:
        assert calls_in(f"Let me look.\n\n{written}\n{written}") == ("Let me look.", expected * 2)


@pytest.mark.parametrize("written", MARKED + UNMARKED)
def test_no_start_of_a_written_call_runs_with_less_than_all_its_arguments(written):
    for length in range(len(written)):
        assert calls_in(written[:length])[1] in ([], [("read", {"path": "12", "lines": 3})])


@pytest.mark.parametrize(
    "text",
    [
        f"You could send {CALL} to it.",
        f"{CALL} is the form.",
        f"Write `<tool_call>{CALL}</tool_call>` to call it.",
        f"For example:\n```\n<tool_call>{CALL}</tool_call>\n```",
        '{"name": "read", "age": 3}',
        'read(path="a")',
        "[]",
    ],
)
def test_text_that_only_looks_like_a_call_stays_text(text):
    assert calls_in(text) == (text, [])


@given(st.text() | st.sampled_from(MARKED))
def test_any_file_content_survives_a_written_call(content):
    written = json.dumps({"name": "read", "arguments": {"path": content}})
    assert calls_in(f"<tool_call>{written}</tool_call>") == ("", [("read", {"path": content})])


@given(st.lists(st.sampled_from(MARKED + UNMARKED).flatmap(lambda text: st.builds(
    lambda start, end: text[start:end], st.integers(0, 60), st.integers(0, 200)
)), max_size=4))  # fmt: skip
def test_scraps_of_calls_give_storable_results(scraps):
    text, calls = calls_in("".join(scraps))
    assert json.loads(json.dumps([text, calls])) == [text, [list(each) for each in calls]]
