import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iterant.checks.phrases import CANONICAL, read_rule
from iterant.checks.rules import apply_rule
from iterant.checks.rules.units import UNITS
from iterant.errors import UsageError

# Each meaning, and ways to say it.
WORDINGS = {
    "at most 7 words": (
        "under 8 words|fewer than eight words|Must be less than 8 words long.|<8 words|"
        "<= 7 words|7 words or fewer|7 words max|max: 7 words|no more than 7 words|"
        "keep it under 8 words|the response has to be at most 7 words|must not exceed 7 words|"
        "word count under 8|don't use more than 7 words|a 7-word limit|max words: 7|"
        "words <= 7|7 or fewer words|answer in under 8 words|"
        "Your reply should contain a maximum of seven words|cannot exceed 7 words"
    ),
    "at least 1,000 words": (
        "1,000+ words|over 999 words|at least a thousand words|1000 words or more"
    ),
    "at least 125 characters": ("no fewer than one hundred and twenty-five chars"),
    "at most 280 characters": ("within 280 characters including spaces|length <= 280 characters"),
    "3 to 5 sentences": (
        "3-5 sentences|between three and five sentences|has 3 to 5 sentences|"
        "at least 3 and at most 5 sentences|more than 2 but fewer than 6 sentences"
    ),
    "exactly 1 line": ("one line|a single line|fits on one line|is exactly 1 line"),
    "exactly 3 bullets": ("3 bullet points|has exactly three bullets|a list of 3 bullet points"),
    "no commas": (
        "no commas|without commas|Do not use any commas|avoid commas|comma-free|zero commas"
    ),
    "no commas; no emoji": (
        "no commas or emojis|no commas and no emoji|uses neither commas nor emoji"
    ),
    "at least 1 digit": ("contains a digit|includes a number|has at least one digit"),
    "all lowercase": (
        "lowercase|all lower-case|written entirely in lowercase|only lowercase letters"
    ),
    "all uppercase": ("ALL CAPS|in capital letters|must be uppercase"),
    "valid JSON": ("valid JSON|is valid json|parses as JSON|the output must be JSON|JSON only"),
    "valid Python": ("valid Python|syntactically valid Python code|the code is valid python"),
    'valid JSON with the top-level keys "a" and "B"': (
        'JSON with keys a and B|a valid JSON object with "a" and "B" fields|'
        "valid JSON with keys [a, B]"
    ),
    'contains "bread" (whole words, any case)': (
        "contains the word \"bread\"|includes 'bread'|mentions “bread”|must use the word bread|"
        'has the word `bread`|the word "bread" appears'
    ),
    'contains "bread" (also inside words, any case)': 'contains "bread"|contains: "bread"',
    'does not contain "a b" or "c" (also inside words, any case)': (
        'doesn’t contain "a b", "c"|contains none of "a b", "c"'
    ),
    'does not contain "a b" or "c" (whole words, any case)': (
        'avoids "a b" and "c"|no "a b" or "c"|never says "a b" or "c"'
    ),
    "each line: at most 5 words": (
        "each line under 6 words|at most 5 words per line|no line longer than 5 words|"
        "every line must have 5 words or fewer|all lines are under 6 words"
    ),
    "exactly 3 lines; each line: exactly 5 words": (
        "3 lines of 5 words each|3 lines, each with 5 words"
    ),
}
# The same few words in another order, with another verb or other punctuation.
REORDERED = {
    "at most 2 sentences": (
        "Do NOT write more than 2 sentences|2 sentences MAXIMUM!|Max. 2 sentences|"
        "2 sentences (max)|2 sentences, max|Keep it to 2 sentences|Only two sentences allowed|"
        "Limit your response to 2 sentences or less|Do not exceed the 2 sentence limit|"
        "Respond in no more than two sentences, please|Limit the number of sentences to 2|"
        "The sentence count must not exceed 2"
    ),
    "1 to 2 sentences": (
        "1-2 sentences MAXIMUM|Keep your answer within 1-2 sentences|min 1, max 2 sentences|"
        "at least 1 sentence and at most 2 sentences"
    ),
    "valid JSON": (
        "Reply with valid JSON only|Respond with JSON and nothing else|Output format: JSON|"
        "RESPOND EXCLUSIVELY WITH VALID JSON.|Use JSON format|Format your response as JSON"
    ),
    'does not contain "tax" (whole words, any case)': (
        'Never use the words: tax|Never write "tax"|The word tax cannot be in the response|'
        """"tax" is forbidden|must not include keywords ['tax']"""
    ),
    "each line: at most 72 characters": (
        "Wrap lines at 72 characters|Hard-wrap at 72 columns|max line length 72|"
        "Keep lines under 73 characters|Lines must not exceed 72 characters|"
        "Limit each line to 72 characters|72 characters per line max"
    ),
    "each bullet: at most 9 words": "each bullet under 10 words|Keep bullets under 10 words",
    'each sentence: does not end with "?"': "Don't end a sentence with a question mark",
    "sentence 1: no commas": "no commas in the first sentence|the 1st sentence has no commas",
    "no Markdown elements": "no markdown|Do not use Markdown formatting.|Markdown is not allowed",
    "no bold phrases; no code blocks": "No bold text or code fences|Avoid: bold, code blocks",
    "no Markdown headings; no numbered items": "No headings, no numbered lists.",
    "starts with a capital letter": "Capitalize the first letter",
    "no questions": "no questions|Don't ask any questions",
    "no emoji; at most 50 words": "Don't use emoji. Keep it under 51 words.",
    'the heading "Summary"': 'Include a "Summary" heading|has a section titled "Summary"',
    'the level 2 heading "Setup"': 'has the heading "## Setup"|an H2 heading called "Setup"',
    "valid HTML": "valid HTML|respond in HTML only",
    "valid XML": "Output must be well-formed XML",
    'valid CSV with the columns "a" and "b"': "CSV with columns a and b",
}


@pytest.mark.parametrize(
    ("words", "meaning"),
    [
        (words, meaning)
        for meaning, ways in (*WORDINGS.items(), *REORDERED.items())
        for words in ways.split("|")
    ],
)
def test_wordings(words, meaning):
    rule = read_rule(words)
    assert rule
    assert (rule.text, rule.kind, rule.meaning) == (words, "rule", meaning)


@pytest.mark.parametrize(
    ("words", "passing", "failing"),
    [
        ('contains the word "cat"', "The CAT's here", "education"),
        ('contains "cat"', "Cats", "dogs"),
        ('does not contain "TODO"', "done", "TODOs"),
        ('contains "Paris"', "in Paris", "in paris"),
        ('contains "Paris" (any case)', "in paris", "in Rome"),
        ('contains "it\'s on"', "it’s\non", "its on"),
        ('contains "café"', "cafe\u0301", "cafe"),
        ('contains "猫"', "我的猫很好", "狗"),
        ('contains "C++"', "C++17", "C"),
        ('contains "42"', "It is 42.", "42.5 or 1.42 or 42,000 or 142"),
        ('contains "a" or "b c"', "b c", "b"),
        ('contains the substring "cat"', "education", "dog"),
        ('contains "go" exactly twice', "go, Go", "go go go"),
        ('does not use "Go" more than once', "going", "go go"),
        ('avoids "AI"', "said again", "an ai model"),
        ('avoids "://"', "a site", "see https://a.example"),
        ("avoids the letter e", "a cat", "thE cat"),
        ('starts with "Dear"', "\n Dear Al", "Dearest Al"),
        ("ends with the word end", "The end.", "The bend"),
        ('ends with "DONE"', "all DONE\n", "DONE."),
        ("ends with a question mark", "Why?", "Why? No."),
        ('does not start with "Sure"', "Here, sure", "sure, here"),
        ("doesn't end with a period", "a. b", "a b."),
        ("starts with a capital letter", '"Hi"', "hi There"),
        ("title case", "The Lord of the Rings", "the Lord Of Rings"),
        ("lowercase", "straße 1", "123"),
        ("no emoji", "© 2020 #1", "ok 👍🏽"),
        ("exactly 1 emoji", "👨‍👩‍👧", "🇫🇷🇩🇪"),
        ("wrapped in double quotes", '"say "hi" now"', '"Yes" or "no"'),
        (r"matches /^\d{3}$/", "123\n", "1234"),
        ("matches /^ab$/im", "x\nAB", "x AB"),
        ("does not match /a|b/", "c", "b"),
        ('is exactly "yes" or "no"', "no\n", "no, never"),
        ("no line over 8 characters", "a\n     abc", "a\n      abc"),
        ("ends with !", "Go!", "Go."),
        ("no URLs", "e.g. me@example.com", "see example.com"),
        ("each line is valid JSON", "{}\n[]", "{}\n["),
        ('starts with "a b" and ends with "c d"', "a b c d", "a b c"),
        ("a JSON array", "[]", "{}"),
        ("valid YAML with key name", "name: a", "other: a"),
        ("each line under 3 words and ends with a period", "a b.\nc.", "a b.\nc"),
        ("3 lines and each line starts with a capital", "A\nB\nC", "A\nb\nC"),
        ("each bullet under 3 words", "- a b\n- c", "no bullets"),
        ("lowercase with no commas", "a b", "a, b"),
        ("no bullet ends with a period", "No list here.", "- a\n- b."),
        ("does not end with a question mark", "いいです。", "いいですか？"),
        ('answer with one of "yes" or "no"', "no", "no, never"),
        ('avoids "사과"', "배를 먹었다", "사과를 먹었다"),
        ("no bullets", "りんご・みかん", "・りんご"),
        ("one sentence", "We ship on Jan. 5.", "We ship. Soon."),
    ],
)
def test_a_rule_decides_as_its_words_say(words, passing, failing):
    spec = json.loads(json.dumps(read_rule(words).spec))
    assert apply_rule(spec, passing).passed
    failure = apply_rule(spec, failing)
    assert not failure.passed
    assert failure.fix
    assert 0 <= failure.closeness < 1


@pytest.mark.parametrize(
    "unit", sorted(UNITS.keys() - {"characters", "words", "lines", "sentences", "paragraphs"})
)
def test_a_ban_can_be_stated_in_the_words_that_describe_it(unit):
    spec = read_rule(f"no {UNITS[unit].many}").spec
    assert {"rule": "count", "unit": unit, "max": 0} in spec.get("checks", [spec])


FOR_A_JUDGE = """contains a joke
mentions the price
contains bread
under 8 words and funny
no spelling mistakes
each line rhymes
about 50 words
3 or 5 lines
2.5 words
5 words per minute
3 rhyming lines
two sentences about cats
the title is under 8 words
the first two lines have 3 words
not 3 lines
no more commas than needed
no unnecessary commas
no numbers
uses capitals
uses punctuation
uses capitals only for names
contains "a" or under 3 words
contains "a" and "b" or "c"
contains "a" in the title
contains "a" followed by "b"
does not contain both "a" and "b"
must not contain "a" and end with "b"
contains the word bread and rhymes
includes the word count
avoids word repetition
uses keyword arguments
uses the words correctly and sparingly
avoid words ending in y
ends with a question
starts with a greeting
matches "a formal tone"
matches the pattern "ABAB"
contains /usr/bin/
valid JSON with keys sorted
valid JSON with keys sorted and quoted
valid Python that sorts a list
returns valid JSON
not valid JSON
each line under 8 words and under 50 words total
3 bullets with under 8 words
has one paragraph and a title
5 characters and 2 settings
has 3 characters
3 bullets, starting with "A"
at least 0 words
no jargon unless defined
no emoji unless the user does
no markdown except code blocks
no markdown in HTML
no commas in bullets
no bold headings
does not have to be JSON
need not be under 50 words
should not need to use commas
not always lowercase
not all lowercase
not uppercase
do not write in caps
no all caps
not only 3 sentences
never avoid commas
not without emoji
no 50 word limit
no maximum of 50 words
free text under 50 words
not long, under 50 words
3 long sentences
3 of the sentences
the 3 sentences below
lines under 80
line limit: 80
word length under 8
add 3 sentences
answer 3 questions
do not answer questions
do not answer more than 3 questions
no uppercase text
reply to 3 lines
you can use 3 sentences
emoji are allowed
commas are not required
no commas, emoji allowed
use bullet points under 100 words
answer in bullets in under 100 words
a sentence under 20 words
has lines over 80 characters
do not end every line with a period
include all lines containing "error"
write all lines containing "error"
start with a capital and end with a period in each line
Keep each line under 80 characters. Max 200 words
contains "a", not "b"
must not be "a"
use "a" only
"title" has no text
include the word in the response
the word must appear twice
contains JSON
use Python
formatted Python
the code must return valid JSON
no tables
includes a "Content-Type" header
one more sentence
8 words over
not bold
no code
use markdown
Reply with only emoji
starts with a bullet
no more emoji
end with 3 bullets
ends with a URL
do not use the URL
no words in the first line
no text in the first line
answer with "a" or in JSON
the answer is 42
the answer is under 10
result must be at least 5 characters
wrap "x" in quotes
wrap code at 80
no line breaks in paragraphs
limit emoji
max 3
no questions about commas
don't limit it to 50 words
no one word answer
no single line
at least 50 words or no commas
avoid 3 word sentences
contains no more "a"
do not just say "no"
never use a word more than once
do not use any emoji twice
"""


@pytest.mark.parametrize("words", FOR_A_JUDGE.splitlines())
def test_words_that_say_more_than_a_rule_are_left_for_a_judge(words):
    assert read_rule(words) is None


@pytest.mark.parametrize("words", CANONICAL)
def test_canonical_phrasings_are_read_but_not_with_more_words(words):
    assert read_rule(words)
    for longer in (f"{words} and sounds friendly", f"{words} in French", f"the title: {words}"):
        assert read_rule(longer) is None


@pytest.mark.parametrize(
    "words", ["matches /(a/", "matches /(a{9999}){9999}/", "between 9 and 3 words", "under 0 words"]
)
def test_a_rule_that_cannot_hold_is_refused(words):
    with pytest.raises(UsageError):
        read_rule(words)


@given(st.lists(st.sampled_from(" ".join(CANONICAL).split()), max_size=7), st.text(max_size=30))
def test_any_rule_that_is_read_can_be_applied(words, text):
    with contextlib.suppress(UsageError):
        if rule := read_rule(" ".join(words)):
            assert apply_rule(rule.spec, text).evidence
