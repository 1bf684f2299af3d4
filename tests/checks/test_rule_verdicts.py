"""A rule reads a text as a reader of its script does, or says that it cannot be sure."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import iterant
from iterant import checks
from iterant.api import launch
from iterant.checks.rules import apply_rule, payload, wants_payload
from iterant.checks.rules.units import UNITS
from iterant.testing import ScriptedModel

THAI = "วันนี้อากาศดีมากฉันจึงออกไปเดินเล่นที่สวนสาธารณะกับครอบครัวและกินข้าวกลางวันด้วยกัน"
DIFF = "- a\n- b\n\n```diff\n- c\n+ d\n```"
CODE = "Run this:\n\n```python\na = 1\n\nb = 2\n```"


def verdict(spec, text):
    found = apply_rule(spec, text)
    return "unsure" if found.unsure else "pass" if found.passed else "fail"


def count(unit, low=0, high=None):
    return {"rule": "count", "unit": unit, "min": low} | ({} if high is None else {"max": high})


COUNTS = {
    "sentences": {
        1: [
            *("We ship on Jan. 5.", "Das ist z. B. gut.", "Es gibt Obst bzw. kein Brot."),
            *("Kotlin vs. The World.", "It is approx. 5 km.", "See Vol. 2 and No. 5."),
            *("John F. Kennedy won.", "А. С. Пушкин жил.", "Это т. е. дом.", "P.S. Bye now."),
            *(
                "Open main.py at example.com now.",
                "値は３．５です。",
                "Acme Inc. is big.",
                "He joined the U.S. Army.",
            ),
        ],
        2: [
            *("I said no. Birds left.", "I like art. Birds do not.", "It costs 5. That is all."),
            *(
                "**Bold.** Next one.",
                "It takes 5 ms. `make` runs it.",
                '"One here. Two here."',
                "(One here. Two here.)",
            ),
            *("Sad :( Really. Happy :) Yes.", "यह घर है। वह है।", "هل أنت بخير؟ نعم."),
            *("Բարեւ։ Լավ։", "ሰላም። ደህና።", "یہ گھر ہے۔ وہ ہے۔", "Τι κάνεις; Καλά."),
            *("¿Qué tal? ¡Bien!", "好吗?好!", "We got plan B. It worked.", "« Oui. » Il part."),
        ],
    },
    "words": {
        2: ["ﾊﾟﾝ", "𠮷野", "أحمر،أخضر", "안녕 세상", "ሰላም፡ዓለም", "una col·lecció", "・林檎"],
        3: ["यह घर है।", "red、green，blue"],
    },
    "bullets": {
        0: ["ジョン・スミス", "— Привет.\nОн ушёл.", "🚄 Fast", "1. a\n2. b", "→ one line"],
        2: ["・りんご\n・みかん", "■ a\n○ b", "⁃ a\n∙ b", "･a\n\u3000･b"],
    },
    "items": {2: ["１．りんご\n2、みかん", "١. a\n٢. b"], 0: ["3.5 is a number", "１．５倍"]},
    "questions": {1: ["いい？", "ما؟", "Τι κάνεις;", "Ո՞վ", "ምን፧", "¿Qué?"], 0: ["a; b"]},
    "commas": {1: ["a、b", "a،b", "ሀ፣ለ", "a﹐b"], 0: ["“a” ‘b’ ❛c❜ Hawaiʻi"]},
    "periods": {1: ["है।", "ہے۔", "ሰላም።", "好。"], 0: ["⒈"]},
    "colons": {1: ["a：b"], 0: ["a;b ₡5"]},
    "quotes": {2: ["『a』", "‹a›"], 0: ["the '90s aren’t over"]},
    "markdown": {
        0: [
            *("Plain.\n\n    Indented.", "2 * 3 * 4, snake_case_name, #1 and #tag", "1. a\n2. b"),
            *("See https://a.example/x_y_z [1].", "<b>a</b>"),
        ],
        1: ["# A", "a **b**", "a _b_", "`a`", "[a](b)", "> a", "- a\n- b", "a|b\n-|-\n1|2"],
    },
    "bold": {
        0: ["*a* `**b**` 2 ** 3", "```\n**a**\n```", "Use `<b>` here."],
        1: ["**注意：**请看", "これは**「重要」**です", "**중요(필수)**는", "**注意**：请看"],
        2: ["**a** and __b__"],
    },
    "code_blocks": {0: ["`a`\n\n    b"], 1: ["~~~\na", "- a\n  ```py\n  b\n  ```"]},
    "headings": {0: ["```sh\n# a comment\n```", "#tag"], 2: ["# A\n\nB\n==="]},
    "links": {0: ["a [b] (c)"], 2: ["[a](b.md) and https://a.example"]},
    "question_sentences": {
        0: ["See https://a.example/?q=1 now.", "Use `a ? b : c` here.\n\n```\nok?\n```"],
        1: ["Hi. **Why?**", "# Why?\n\nBecause.", "いいですか？", "Really?!"],
    },
}


@pytest.mark.parametrize("unit", COUNTS)
def test_counts(unit):
    wrong = {
        text: apply_rule(count(unit, number, number), text).evidence
        for number, texts in COUNTS[unit].items()
        for text in texts
        if verdict(count(unit, number, number), text) != "pass"
    }
    assert wrong == {}


@pytest.mark.parametrize(
    ("spec", "text", "expected"),
    [
        (count("words", 0, 14), THAI, "unsure"),
        (count("words", 10, 20), THAI, "unsure"),
        (count("words", 0, 100), THAI, "pass"),
        (count("words", 100), THAI, "fail"),
        (count("words", 0, 2), f"{THAI} {THAI} {THAI}", "fail"),
        (count("sentences", 1, 1), f"{THAI} {THAI}", "unsure"),
        (count("sentences", 1, 1), "Wir treffen uns am 5. Mai.", "unsure"),
        (count("sentences", 1, 1), "Он жил на ул. Ленина.", "unsure"),
        (count("sentences", 2, 2), "He left Acme Inc. Birds sang.", "unsure"),
        (count("sentences", 0, 2), "He left Acme Inc. Birds sang.", "pass"),
        (count("sentences", 3), "He left Acme Inc. Birds sang.", "fail"),
        (count("bullets", 0, 0), "✅ Fast\n✅ Small", "unsure"),
        (count("bullets", 0, 0), "> - a\n> - b", "unsure"),
        (count("bullets", 4), DIFF, "unsure"),
        (count("bullets", 2, 4), DIFF, "pass"),
        (count("bullets", 0, 1), DIFF, "fail"),
        (count("bullets", 2, 2), "```\n- a\n- b\n```", "pass"),
        ({"rule": "each", "unit": "bullets", "check": count("digits", 1)}, "- `1`\n- `2`", "pass"),
        (count("sentences", 3), CODE, "unsure"),
        (count("paragraphs", 3), CODE, "unsure"),
        (count("sentences", 1, 1), "Use `a ? b : c` here.", "unsure"),
        (count("links", 0, 0), '<a href="/a">b</a>', "unsure"),
        (count("headings", 0, 0), "<h1>A</h1>", "unsure"),
        (count("question_sentences", 0, 0), '"Why?" she asked.', "unsure"),
        (count("question_sentences", 0, 0), "いいですか。", "unsure"),
        ({"rule": "each", "unit": "lines", "check": count("words", 0, 2)}, THAI, "unsure"),
        (
            {"rule": "each", "unit": "lines", "check": count("words", 0, 2)},
            f"{THAI}\na b c",
            "fail",
        ),
        (
            {"rule": "each", "unit": "sentences", "check": count("words", 0, 4)},
            "He left Acme Inc. Birds sang.",
            "unsure",
        ),
        ({"rule": "all", "checks": [count("words", 0, 2), count("commas", 0, 0)]}, THAI, "unsure"),
        ({"rule": "all", "checks": [count("words", 0, 2), count("commas", 1)]}, THAI, "fail"),
    ],
)
def test_a_doubt_counts_only_where_the_verdict_turns_on_it(spec, text, expected):
    assert verdict(spec, text) == expected


def ruling(passed):
    return {"quote": THAI[:10], "reason": "I counted.", "passed": passed, "fix": "Shorten it."}


def test_a_judge_gets_the_text_that_code_is_unsure_of():
    model = ScriptedModel([THAI, ruling(True)])
    outcome = iterant.iterate("Describe today", ["under 30 words", "no commas"], model=model)
    assert (outcome.status, outcome.verified) == ("done", False)
    assert [each.basis for each in outcome.criteria] == ["judged", "executed"]


def test_code_decides_the_next_text_if_it_can():
    model = ScriptedModel([THAI, ruling(False), "อากาศดี"])
    outcome = iterant.iterate("Describe today", ["under 15 words"], model=model)
    assert (outcome.result, outcome.verified) == ("อากาศดี", True)


async def test_a_check_is_judged_only_if_it_is_given_a_model():
    options = {"criteria": ["under 30 words"]}
    (alone,) = (await launch.check(THAI, options, launch.PROGRAM, str)).criteria
    assert not alone.passed
    assert "code cannot tell" in alone.evidence
    options["model"] = ScriptedModel([ruling(True)])
    (judged,) = (await launch.check(THAI, options, launch.PROGRAM, str)).criteria
    assert (judged.passed, judged.basis) == (True, "judged")


@pytest.mark.parametrize("text", ["いいですか？", "كيف حالك؟", "Τι κάνεις;", "**Why?**"])
def test_a_question_mark_ends_a_text_in_any_script(text):
    assert verdict({"rule": "ends", "texts": ["?"], "absent": True}, text) == "fail"
    assert verdict({"rule": "ends", "texts": ["."], "absent": True}, text) == "pass"


def test_markdown_before_the_wanted_start_is_named():
    found = apply_rule(checks.starts_with("Alert").spec, "**Alert**: join us")
    assert not found.passed
    assert 'with Markdown before "Alert"' in found.evidence
    assert "no Markdown" in found.fix


@pytest.mark.parametrize(
    ("text", "level", "expected"),
    [
        ("a\n\n## Next steps\nb", None, "pass"),
        ("### 🚀 2. **Next Steps**:", None, "pass"),
        ("Next steps\n===", 1, "pass"),
        ('# Next steps <img src="a.svg">', 1, "pass"),
        ("<!--\n# Next steps\n-->", 1, "fail"),
        ("# Next steps", 2, "fail"),
        ("## Next steps for us", None, "fail"),
        ("The next steps are few.", None, "fail"),
        ("**Next steps:**\nb", None, "unsure"),
    ],
)
def test_a_named_heading(text, level, expected):
    assert verdict({"rule": "heading", "texts": ["Next steps"], "level": level}, text) == expected


LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12))
FORMATS = {
    "html": {
        "pass": [
            *("<!DOCTYPE html>\n<html><head><title>a</title><body><p>a<p>b<br></html>\n", "<hr/>"),
            *("<ul><li>a<ul><li>b</ul><li>c</ul>", "<script>if (a<b) x('</p>')</script>"),
            *("<svg><path d='M0'/></svg>", "<p>a < b & c</p>", "\ufeff<P>a</p>\r\n"),
            "<textarea><b></textarea>",
            "<table>" + "<tr><td>a<td>b" * 600 + "</table>",
        ],
        "fail": [
            *("", "Sorry.", "<div>a", "<b><i>a</b></i>", "<p>a</p></p>", "<div/>", "<script>a"),
            *("<p>a</p><a href='b", "<p a=1 a=2>", "<p>a</p><!-- b", "<p <b>a</p>", "<![x]>"),
            *("Here it is:\n<html></html>", "<div>" * 9999),
        ],
        "unsure": ["Use the <br> tag."],
    },
    "xml": {
        "pass": [
            *('<?xml version="1.0" encoding="UTF-16"?>\n<a b="é"><c/></a>', "\ufeff<a/>\r\n"),
            '<!DOCTYPE a [<!ENTITY b "c &amp; d">]><a>&b;</a>',
            '<x:a xmlns:x="urn:x" xml:lang="en"/>',
        ],
        "fail": [
            *("", "<a>", "<a/><b/>", "<a>&</a>", "Here: <a/>", "<x:a/>", "<a>\ud800</a>"),
            f'<!DOCTYPE a [<!ENTITY a0 "ha">{LAUGHS}]><a b="&a12;"/>',
            f'<!DOCTYPE a [<!ENTITY b "{"c" * 5000}">]><a>&b;</a>',
        ],
    },
    "csv": {
        "pass": ['a,b\r\n1,"x, ""y""\nz"\r\n', "\ufeffa,b\n1,\n\n"],
        "fail": ["", "a,b\n1,2,3", 'a,b\n1,"2', "Here it is:\na,b\n1,2", "Sorry, I cannot do it."],
        "unsure": [
            "a\nb",
            "a,b",
            "Yes, it is so.\nNo, it is not.",
            "Hi, Al.\nBye, Bo.",
            "- a, b\n- c, d",
        ],
    },
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    spec = getattr(checks, f"valid_{name}")().spec
    for expected, texts in FORMATS[name].items():
        assert [text[:60] for text in texts if verdict(spec, text) != expected] == []
    good = FORMATS[name]["pass"][0]
    assert wants_payload(spec)
    assert verdict(spec, payload(f"Here:\n```{name}\n{good}\n```")) == "pass"


def test_xml_reads_no_other_file(tmp_path):
    (tmp_path / "broken.xml").write_text("<")
    entity = f'<!ENTITY b SYSTEM "{(tmp_path / "broken.xml").as_uri()}">'
    assert verdict({"rule": "xml"}, f"<!DOCTYPE a [{entity}]><a>&b;</a>") == "pass"


def test_csv_columns():
    spec = {"rule": "csv", "keys": ["name", "age"]}
    assert verdict(spec, "\ufeffname, age\nAl,3") == "pass"
    assert 'without "age"' in apply_rule(spec, "name,town\nAl,Rome").evidence


@given(st.text() | st.text('aA.?;Τι<>/*#`[]()|-"\n\r 1ก・。\0\ud800'))
def test_every_unit_and_format_reads_any_text(text):
    specs = [count(unit, 0, 0) for unit in UNITS] + [{"rule": name} for name in FORMATS]
    for spec in (*specs, {"rule": "heading", "texts": ["a"]}):
        found = apply_rule(spec, text)
        assert found.evidence.replace("\u200d", "").isprintable()
        assert found.passed == (not found.fix)
