import pytest
from hypothesis import given
from hypothesis import strategies as st

from iterant import checks
from iterant.checks.phrases import CANONICAL, read_rule
from iterant.checks.rules import apply_rule, payload, reply_schema, wants_payload, wording


def find(words, text):
    return apply_rule(read_rule(words).spec, text)


@pytest.mark.parametrize(
    ("unit", "text", "count"),
    [
        ("words", "It's a well-known fact — really—truly.", 6),
        ("words", "1. one\n- two 🙂\n# three", 3),
        ("words", "red,green,blue cost 1,000", 5),
        ("words", "你好 world", 3),
        ("lines", "a\r\n\r\n b \n", 2),
        ("sentences", "Dr. Lee paid $3.50, e.g. for tea. Why? No idea", 3),
        ("sentences", "J. K. Rowling left the U.S. in May. We got plan B. It worked.", 3),
        ("sentences", '"Stop!" she said. He did... slowly.', 2),
        ("sentences", "all lower. still two.", 2),
        ("sentences", "# Title\nA wrapped\nline.\n- one\n- two", 3),
        ("sentences", "你好。再见！", 2),
        ("paragraphs", "# Title\n\na\nb\n \n***\n\nc", 2),
        ("bullets", "- a\n  * b\n1. c\n•d\n**bold**\n* * *\n-5 degrees", 3),
        ("characters", "\ncafe\u0301 a\n", 6),
    ],
)
def test_counting(unit, text, count):
    finding = apply_rule(getattr(checks, unit)(exactly=count).spec, text)
    assert finding.passed, finding.evidence


@pytest.mark.parametrize(
    ("words", "text", "evidence"),
    [
        ("under 4 words", "a b c", "3 words; the limit is 3, with none to spare"),
        ("under 4 words", "a b c d e", "5 words; the limit is 3, so 2 too many"),
        ("2-9 words", "a b c", "3 words; the range is 2 to 9, with 1 to spare"),
        ('contains "Al"', "al", '"Al" appears only in another letter case'),
        (
            "each line under 3 words",
            "a\nb c",
            "true of 2 lines; line 2: 2 words; the limit is 2, with none to spare",
        ),
    ],
)
def test_evidence_shows_the_margin(words, text, evidence):
    assert find(words, text).evidence == evidence


@pytest.mark.parametrize(
    ("words", "texts"),
    [
        ("under 3 words", ["a b c d e", "a b c", "a"]),
        ("no commas", ["a,b,c", "a,b", "a"]),
        ('contains "a" and "b c"', ["", "a", "a b c"]),
        ("JSON with keys a and b", ["{", "{}", '{"a":1}', '{"a":1,"b":2}']),
    ],
)
def test_closeness_rises_with_progress(words, texts):
    closeness = [find(words, text).closeness for text in texts]
    assert closeness == sorted(set(closeness))
    assert closeness[-1] == 1


@given(st.text() | st.text("aA.!-*#\"'{}[]:&\n\r\t 1\x1b\0\ud800"))
def test_any_text_gets_one_line_of_evidence(text):
    for words in CANONICAL:
        finding = find(words, text)
        assert finding.evidence.replace("\u200d", "").isprintable()
        assert (finding.closeness == 1) == finding.passed == (not finding.fix)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        (
            "JSON",
            [' {"a": [1, null]}\n', "3"],
            ["", "NaN", "[1e999]", "{'a': 1}", "[1,]", "```json\n{}\n```", "[" * 99999, "9" * 9999],
        ),
        (
            "YAML",
            ["a: 1", "- a", "a: 1\n---\nb: 2", "a: !Ref b", "a: &x {b: 1}\nc: {<<: *x}"],
            [
                *("", "Just prose.", "Here is the YAML:\na: 1", "a: [", "a: 1\na: 2", BOMB),
                *("[" * 99999, "&a [*a]", "a: !!bool x", "a: !!python/name:os.getcwd"),
            ],
        ),
        (
            "Python",
            ["def f():\n    return '\\d'", "print(1)", "x: int = 1"],
            ["", "# todo", "Sorry", "Hello, world", "return 1", "def f(:", "(" * 9999, "a\0"],
        ),
    ],
)
def test_formats(name, valid, invalid):
    assert [text for text in valid if not find(f"valid {name}", text).passed] == []
    assert [text[:30] for text in invalid if find(f"valid {name}", text).passed] == []


def test_a_runaway_pattern_fails_even_when_it_must_be_absent(monkeypatch):
    monkeypatch.setattr(wording, "PATTERN_TIMEOUT", 0.05)
    finding = find("does not match /^(a|aa)+$/", "a" * 60 + "b")
    assert not finding.passed
    assert "stopped" in finding.evidence


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        ("```json\n{}\n```", "{}"),
        ("Here you go:\r\n\r\n```\r\na: 1\r\n```\r\nEnjoy!", "a: 1"),
        ("````py\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
        ('```json {"a": 1}```', '{"a": 1}'),
        ("```\na\n```\n```\nb\n```", None),
        ("```\ncut off", None),
        ("word " * 100 + "\n```\na\n```", None),
        ('def f():\n  """Use:\n  ```\n  f()\n  ```\n  """', None),
        ("help: |\n  ```\n  a: 1\n  ```", None),
    ],
)
def test_payload(reply, body):
    assert payload(reply) == (body or reply)


def test_only_format_rules_shape_the_reply():
    both = read_rule('under 9 words and JSON with key "a"').spec
    assert wants_payload(both)
    assert reply_schema(both)["required"] == ["a"]
    assert not wants_payload(read_rule("3 lines").spec)
    assert reply_schema(checks.valid_python().spec) is None


def test_a_rule_from_a_later_release_fails():
    assert not apply_rule({"rule": "rhymes"}, "a").passed


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ("2-3 words", {"rule": "count", "unit": "words", "min": 2, "max": 3}),
        ('includes "A b"', {"rule": "contains", "texts": ["A b"], "match_case": True}),
        ("matches /a/i", {"rule": "matches", "pattern": "(?i)a"}),
        ("a JSON array", {"rule": "json", "type": "array"}),
    ],
)
def test_stored_forms_stay_the_same(words, stored):
    assert read_rule(words).spec == stored
