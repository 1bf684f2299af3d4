import contextlib
from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import iterant
from iterant import events
from iterant.errors import UsageError
from iterant.task.parse import MAX_CHARACTERS, TaskLine, parse_task_line, split_criteria
from iterant.testing import ScriptedModel

TASKS = [
    "Write a poem, then a title",
    'Explain "a | b"',
    "Explain “a | b”",
    "Explain 'a | b'",
    "Explain ‘it’s a | b’",
    "Explain `ls | wc -l`",
    "Explain ``a ` | b``",
    "Explain P(a | b) and list[int | None]",
    "Explain a || b",
    r"Explain a \| b",
    "Explain /cat|dog/",
    "Don't be the kids' clown",
    "Review '90s rock 'n' roll",
    'Sell a 27" monitor',
    "Sell a 6' 2\" sofa",
    "Say `hello",
    'Say hello"',
    "Explain (briefly",
    "Console me :(",
    "List /tmp and/or /var",
    "Fix this:\n```python\nx = a | b  # it's \"odd\n```\nplease",
    "Sum it:\n| a | b |\n|---|---|\n| 1 | 2 |\nnow",
]
CRITERIA = [
    "under 1,000 words",
    'contains "a, b | c"',
    "contains “a, b”",
    "contains 'a, b'",
    "contains `a, b`",
    'contains ","',
    "contains ', '",
    'contains ")"',
    r'contains "say \"a, b\""',
    "names a colour (red, green or blue)",
    "has a list [1, 2, (3, 4)]",
    "doesn't rhyme",
    "uses the parents' names",
    'mentions the 5" screen',
    "ends happily :)",
    "matches /a|b{1,2}/",
    "matches /^a, b | c$/i",
    r"matches /[(]\d+/",
    "has a value in [0, 1)",
    "max: 50 words",
    "max 3 sentences",
    "never use the words: tax, fee",
    "2 sentences, max",
]


@pytest.mark.parametrize("task", TASKS)
def test_every_task_stays_whole_before_every_criterion(task):
    for criterion in CRITERIA:
        line = f"{task} | {criterion}, is kind | max:3"
        assert parse_task_line(line) == TaskLine(task, (criterion, "is kind"), 3), line


@pytest.mark.parametrize("task", ['Say "hello', "Say 'hello", "Say “hello"])
def test_a_quote_left_open_does_not_pair_with_a_later_quotation(task):
    # An inch mark or a plural possessive does close it: nothing tells those from a quotation.
    for criterion in (c for c in CRITERIA if '5"' not in c and "parents'" not in c):
        assert parse_task_line(f"{task} | {criterion}") == TaskLine(task, (criterion,), None)


@given(
    task=st.sampled_from(TASKS),
    criteria=st.lists(st.sampled_from(CRITERIA), max_size=5),
    limit=st.none() | st.integers(1, 999),
    bar=st.sampled_from([" | ", "|", "  |\t", "\r\n| "]),
    layout=st.sampled_from([("", ", "), ("", ", and "), ("", "\n"), ("\n- ", "\r\n- ")]),
    spelling=st.sampled_from(["max:{}", "Max: {}", "MAX = {}", "max {}", "max_iterations={}"]),
)
def test_a_line_parses_to_the_parts_it_was_made_from(task, criteria, limit, bar, layout, spelling):
    first, between = layout
    segments = [task]
    segments += [first + between.join(criteria)] if criteria else []
    segments += [spelling.format(limit)] if limit else []
    assert parse_task_line(bar.join(segments)) == TaskLine(task, tuple(criteria), limit)


@given(
    st.lists(st.sampled_from([*"|,\"'`“”()[]/\\\n -:a1", "max:", "passes:", "and "])).map("".join)
)
def test_any_line_parses_or_is_refused_clearly(line):
    with contextlib.suppress(UsageError):
        parsed = parse_task_line(line)
        assert parsed.task
        assert parsed.task in line
        assert all(criterion and criterion == criterion.strip() for criterion in parsed.criteria)


@pytest.mark.parametrize(
    ("line", "criteria", "limit"),
    [
        ("t", (), None),
        ("t |", (), None),
        ("t | max:3", (), 3),
        ("t || max:3", (), 3),
        ("t | | max=3 |", (), 3),
        ("t | max:3 | a", ("a",), 3),
        ("t | a, max:3", ("a",), 3),
        ("t | a max:3", ("a",), 3),
        ("t | a\nmax: 3", ("a",), 3),
        ("t | a | max: 3 iterations.", ("a",), 3),
        ("t | a | max:1,000", ("a",), 1000),
        ("t | passes: make | max:2", ("passes: make",), 2),
    ],
)
def test_limits(line, criteria, limit):
    assert parse_task_line(line) == TaskLine("t", criteria, limit)


@pytest.mark.parametrize(
    "limit",
    [
        *("max:0", "max:-1", "max:abc", "max:2.5", "max:2,5", "max:", "max", "max:²", "max:3x"),
        *("max: a lot", "max: 3 or 4", "max:" + "9" * 5000),
    ],
)
@pytest.mark.parametrize("start", ["t | ", "t | a | "])
def test_a_limit_that_cannot_be_read_is_never_the_default(start, limit):
    with pytest.raises(UsageError, match="limit"):
        parse_task_line(start + limit)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (" \n", "task is empty"),
        ("| a", "task is empty"),
        ("t | a | max:2 | max:3", "two limits"),
        ("t | a | b", "as a limit"),
        ("t | a | 3", "as a limit"),
        ("t | passes:", "no command"),
        ("t | passes: ls | wc -l", "backticks"),
        ("t | passes: cut -d, -f1 a.csv", "backticks"),
        ("t | passes: ruff check --select E,F", "backticks"),
        ("t | passes: echo hello, world", "backticks"),
        ("t | " + "a," * 101, "more than 100"),
        pytest.param("t" * (MAX_CHARACTERS + 1), "1,000,000 characters", id="huge"),
    ],
)
def test_refusals_name_the_cause(line, cause):
    with pytest.raises(UsageError, match=cause):
        parse_task_line(line)


@pytest.mark.parametrize(
    ("text", "criteria"),
    [
        ("a,b,, c,", ["a", "b", "c"]),
        ("a, b, and c", ["a", "b", "c"]),
        ("\n- red, green and blue\n* b,\n• c\n- [ ] d", ["red, green and blue", "b", "c", "d"]),
        ("Criteria:\r\n1. a\r\n2) b\r\n   goes on", ["a", "b goes on"]),
        ("\n- red, green and blue", ["red, green and blue"]),
        ('"under 8 words", `no commas`', ["under 8 words", "no commas"]),
        ("1. a, 2. b", ["a", "b"]),
        ('contains "a", "b", and "c", short', ['contains "a", "b", and "c"', "short"]),
        ("no commas, colons or digits, short", ["no commas, colons or digits", "short"]),
        ("no commas, short and funny", ["no commas", "short and funny"]),
        ("no commas, 3 lines and no digits", ["no commas", "3 lines and no digits"]),
        ("3 lines, each under 5 words", ["3 lines, each under 5 words"]),
        ("names a fruit, such as a pear", ["names a fruit, such as a pear"]),
        ("names a cat, a dog, or a bird, short", ["names a cat, a dog, or a bird", "short"]),
        ("JSON with keys a, b and c, short", ["JSON with keys a, b and c", "short"]),
        ("JSON with keys a, b, c, no digits", ["JSON with keys a, b, c", "no digits"]),
        ("passes: `ls | cut -d, -f1`, short", ["passes: ls | cut -d, -f1", "short"]),
        ('Passes: "ls | wc"', ["passes: ls | wc"]),
        ("`passes: ls | wc`", ["passes: ls | wc"]),
        ("passes: grep -E 'a|b,c' f", ["passes: grep -E 'a|b,c' f"]),
        ('passes: grep -e"a|b" f', ['passes: grep -e"a|b" f']),
        ('passes: "$X" "a,b"', ['passes: "$X" "a,b"']),
        ("passes: a || b", ["passes: a || b"]),
        ("passes: a \\\n  --flag", ["passes: a --flag"]),
        ("passes: a, passes: b, no commas", ["passes: a", "passes: b", "no commas"]),
        ("passes: make, the code is clear", ["passes: make", "the code is clear"]),
        ("- passes: cut -d, -f1 a\n- b", ["passes: cut -d, -f1 a", "b"]),
    ],
)
def test_criteria_split_as_meant(text, criteria):
    assert split_criteria(text) == tuple(criteria)


@pytest.mark.parametrize("text", ["passes: make &&\n  make test", "passes:\n  make test"])
def test_a_command_that_runs_on_to_the_next_line_is_kept_whole(text):
    assert split_criteria(text) == (" ".join(text.split()),)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("make parse() accept str", "None"),
        ("let find() return User", "null when there is none"),
        ("type it as int", "float in a.py"),
        ("accept list[str]", "tuple[str]"),
        ("speed up cat log", "grep ERROR"),
        ("explain ls", "sort -r"),
    ],
)
def test_code_is_not_cut_at_its_bar(before, after):
    for bar in (" | ", "|"):
        with pytest.raises(UsageError, match="either the one task") as refused:
            parse_task_line(f"{before}{bar}{after} | max:2")
        assert f'"{before} | {after}"' in str(refused.value)
        assert f'"{before}" with the criterion "{after}"' in str(refused.value)
        assert "move what follows the | out of the task" in str(refused.value)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("Support Cat | Dog", True),
        ("Write a poem | None of the lines rhyme", True),
        ("Write a list | list of three fruits", True),
        ("Write a list | under 5 words, is kind", False),
        ("Accept `str | None` | no commas", False),
    ],
)
def test_a_cut_is_told_before_any_work_unless_a_rule_follows_it(line, told):
    seen = []
    iterant.iterate(line, model=ScriptedModel([]), on_event=seen.append)
    before = takewhile(lambda event: not isinstance(event, events.Working), seen)
    notices = " ".join(event.text for event in before if isinstance(event, events.Notice))
    assert (f'ends at the | after "{line.partition(" | ")[0]}"' in notices) is told
