import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iterant.models.base import Message, Reply
from iterant.models.replies import read_arguments, read_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.text(), VALUES, min_size=1, max_size=3)


def read(text, cut_off=False):
    return read_json(Reply(Message("assistant", text), cut_off=cut_off))


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"pass": false}',
        '```json\r\n{"pass": false}\r\n```',
        'It\'s wrong [1], see {this}: {"pass": false}. Sorry.',
        '<think>maybe {"pass":true}</think>{"pass":false}',
        'maybe {"pass":true}</think>{"pass":false}',
        'At first {"pass": true, "why": "it looked fine"}, but: {"pass": false}',
        '```python\nx = {"a": 1}\n```\n```json\n{"pass": false}\n```',
        '{"pass": false,}',
        "{'pass': False}",
        "{pass: false}",
        '{\n  // no\n  "pass": false\n}',
    ],
)
def test_untidy_json(text):
    assert read(text) == {"pass": False}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        ("<think>{}", "empty"),
        ("Yes, it passes.", "not valid JSON"),
        ("NaN", "not valid JSON"),
        ('{"steps": [{"pass": true}, ', "not valid JSON"),
        ('Draft: {"pass": true}. Final: {"pass": fal', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_no_json(text, reason):
    with pytest.raises(ValueError, match=reason):
        read(text)


@given(OBJECTS, st.sampled_from(["{}", "Here: {} Bye.", "```json\n{}\n```"]), st.booleans())
def test_any_object_is_found_unchanged(value, frame, indent):
    text = frame.format(json.dumps(value, indent=2 if indent else None, ensure_ascii=False))
    assert read(text) == read_arguments(text) == value


@given(OBJECTS, st.integers(min_value=0), st.booleans())
def test_no_start_of_an_object_is_ever_completed(value, where, cut_off):
    text = json.dumps(value)
    start = text[: 1 + where % (len(text) - 1)]
    with pytest.raises(ValueError, match="length limit" if cut_off else "not valid"):
        read(start, cut_off)
    with pytest.raises(ValueError):
        read_arguments(start)


@given(st.text("{}[]\"':,\\ \n`1atrue/"))
def test_any_text_gives_json_or_a_reason(text):
    try:
        value = read(text)
    except ValueError as error:
        assert str(error).startswith("The reply")
    else:
        assert json.loads(json.dumps(value, allow_nan=False)) == value
