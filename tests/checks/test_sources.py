"""`cites its sources`: its wordings, and how links are found and matched."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iterant.checks.criteria import read_words
from iterant.checks.sources import check_sources

A, B = "https://a.test/x_y_z", "https://b.test/wiki/Agent_(software)"
FETCHED = [A, B, "https://xn--caf-dma.test/caf%C3%A9?a=1&b=2", "http://www.c.test/", f"{A}/Inc."]
NEVER = "https://a.test/invented"

WRITTEN = [
    "{}",
    "See {}.",
    "(see {}), and so on",
    "Is it {}?!",
    "[Title]({})",
    '[Title]({} "Its title").',
    "[{0}]({0})",
    "[www.a.test]({})",
    "<{}>",
    "**{}**",
    "_{}_",
    "“{}”",
    "'{}'",
    "`{}`",
    "{}[1]",
    "{}—and more",
    "出典：{}。次に",
    "{}#results",
    "Fact [1].\n\n[1]: {}",
    "Fact[^1].\n\n[^1]: {}",
    "Sources:\n\n    {}",
    "```\n{}\n```",
    "| fact |{}|",
    '<p>Fact <a href="{}">here</a>',
    '{{"sources": ["{}"]}}',
    "A <script> tag, or <code>:\n\nsee {}",
    "`Title <{}>`_",
]


@pytest.mark.parametrize("form", WRITTEN)
def test_a_link_is_found_however_it_is_written(form):
    assert check_sources([form.format(A)], FETCHED).passed
    assert check_sources([form.format(B)], FETCHED).passed
    found = check_sources([f"{A}\n\n{form.format(NEVER)}"], FETCHED)
    assert (found.passed, found.closeness) == (False, 0.5)
    assert NEVER in found.evidence


@pytest.mark.parametrize(
    "text",
    [
        "HTTPS://A.TEST:443/x_y_z",
        "https://café.test/café?a=1&b=2",
        "[x](https://café.test/café?a=1&b=2)",
        '<a href="https://café.test/caf%c3%a9?a=1&amp;b=2">x</a>',
        "http://www.c.test",
        "www.c.test.",
        f"{A}/Inc.",
        f"{A},{B}",
        f"{A} ![chart]({NEVER}) [top](#top) [mail](mailto:a@a.test) and any https:// link",
        f"{A} `curl {NEVER}`\n```sh\ncurl {NEVER}\n```",
        f'<link href="{NEVER}"><script>get("{NEVER}")</script><a href="{A}">x</a>',
    ],
)
def test_other_spellings_pass_and_what_is_no_link_is_left_alone(text):
    assert check_sources([text], FETCHED).passed


@pytest.mark.parametrize(
    "link",
    [
        *(f"{A}{more}" for more in ("/more", "z", "?page=2", ".html", ",2")),
        *("https://a.test/", "https://a.test/X_Y_Z", "https://a.test:8/x_y_z", "www.d.test"),
        *("https://a.test@d.test/x_y_z", f"[{NEVER}]({A})", f"[{A}]({NEVER})", "http://a.test:x"),
    ],
)
def test_a_link_that_is_only_like_a_fetched_one_fails(link):
    assert not check_sources([f"{A} {link}"], FETCHED).passed


def test_a_result_with_no_link_fails_and_is_told_what_was_fetched():
    found = check_sources(["According to Smith (2024), agents improve."], [A])
    assert (found.passed, found.detail) == (False, f"Fetched: {A}")


def test_links_from_before_the_work_count_neither_way():
    assert check_sources([f"{NEVER} {A}"], FETCHED, earlier=[NEVER]).passed
    assert not check_sources([NEVER], FETCHED, earlier=[NEVER]).passed


@given(st.lists(st.sampled_from([*"[]()<>`*\\#:@%.& \n\0é", "http://", "www.", "<a href=", "<!["])))
def test_no_text_passes_or_raises_with_nothing_fetched(pieces):
    assert not check_sources(["".join(pieces)], []).passed


def kind(words):
    return read_words(words, allow_commands=False, folder=None).kind


@pytest.mark.parametrize(
    "words",
    [
        *("cites its sources", "Cite your sources.", "must cite sources", "cites all sources"),
        *("sources are cited", "The report should cite its sources with links", "sources cited"),
        *("links to its sources", "includes links to the sources", "every source is linked"),
    ],
)
def test_plain_wordings_are_executed(words):
    assert kind(words) == "sources"


@pytest.mark.parametrize(
    "words",
    [
        *("cites its sources in APA style", "does not cite sources", "cites 3 sources"),
        *("cites primary sources", "says where its facts come from", "links to the source"),
    ],
)
def test_words_that_ask_for_more_or_for_something_else_are_not(words):
    assert kind(words) != "sources"
