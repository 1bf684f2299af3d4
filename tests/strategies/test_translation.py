"""Criteria that the model puts as rules, and what code confirms of that."""

import pytest
from support.chat_server import ChatServer, Failure
from support.command import run_iterant
from support.loopback_server import asks_to_translate
from support.plan_project import PlanProject, checklist

import iterant
from iterant import events
from iterant.checks.translation import Part, criteria_from
from iterant.fronts.batch.runner import Reporter
from iterant.testing import ScriptedModel

GERMAN = "Maximal 3 Sätze"


def part(criterion, words, rule, language="de"):
    return {"criterion": criterion, "words": words, "language": language, "rule": rule, "rest": ""}


AS_RULE = {"rules": [part(1, GERMAN, "at most 3 sentences")]}
VERDICT = {"quote": "Hallo", "reason": "So it reads.", "passed": True}


def server_of(script):
    return ChatServer(script, translates=True)


def model_at(server):
    return {"model": "openai:test", "base_url": server.url}


@pytest.mark.parametrize(
    ("words", "language", "rule", "confirmed"),
    [
        ("100文字以内", "ja", "at most 100 characters", True),
        ("１００文字以内", "ja", "at most 100 characters", True),
        ("不超过一百二十个字", "zh-CN", "at most 120 characters", True),
        ("不超过一百二十个字", "zh", "at most 20 characters", False),
        ("٥ كلمات كحد أقصى", "ar", "at most 5 words", True),
        ("ไม่เกินสามประโยค", "th", "at most 3 sentences", True),
        ("не более трёх предложений", "ru", "at most 3 sentences", True),
        ("не более трёх предложений", "ru", "at most four sentences", False),
        ("höchstens 1.300 Zeichen", "de", "at most 1,300 characters", True),
        ("au plus 1\u202f300 signes", "fr", "at most 1300 characters", True),
        ("au plus vingt-trois mots", "fr", "at most 3 words", False),
        ("zwei bis vier Absätze", "de", "at most 4 paragraphs", False),
        ("zwei bis vier Absätze", "nonsense", "between 2 and 4 paragraphs", False),
        ("Termina con un punto", "es", "ends with a period", True),
        ("kurz", "de", "at most 50 words", False),
        ("kurz", "de", "exactly 1 sentence", False),
        ("1,5 Zeilen", "de", "exactly 1 line", False),
        ("enthält „Brot“", "de", 'contains "Brot"', True),
        ("enthält „Brot“", "de", 'contains "bread"', False),
        ("「2024」を含む", "ja", 'contains "2024"', True),
        ("sans « a » ni « b »", "fr", 'does not contain "a"', False),
        ("nennt keine Preise", "de", 'does not contain "Preise"', False),
        ("nennt keine Preise", "de", "avoids the word Preise", False),
        ("ist ein Datum", "de", r"matches /\d+-\d+/", False),
        ("stays shy of ten words", "en", "at most 10 words", False),
        ("Die Tests sind gut.", "de", "matches /./", False),
        ("Die Tests sind gut.", "de", 'ends with "."', False),
        ("Die Tests sind gut", "de", "matches /e/", False),
        (r"passt zu ^\d+$", "de", r"matches /^\d+$/", True),
        ("läuft", "de", "passes: true", False),
        ("5 bis 2 Wörter", "de", "between 5 and 2 words", False),
    ],
)
def test_numbers_and_quotations_must_survive(words, language, rule, confirmed):
    (became,) = criteria_from(words, [Part(1, words, language, rule, "")])
    assert (became.text, became.kind) == (words, "rule" if confirmed else "judged")


@pytest.mark.parametrize(
    ("words", "right", "wrong"),
    [
        (
            "Limit the title line to 50 characters",
            "the first line has at most 50 characters",
            ["the first line has at most 50 words", "the first line has at least 50 characters"],
        ),
        ("The tweet stays under 9 words", "under 9 words", ["at most 9 words", "over 9 words"]),
        ("The tweet never runs past 9 words", "at most 9 words", ["at most 9 lines"]),
        ("Capitalize the title", "starts with a capital letter", ["no digits", "valid JSON"]),
        ("Hand back raw JSON", "valid JSON", ["valid YAML"]),
        ("NEVER use **bold**, thanks", "no bold", ["no links"]),
        ("Wrap it all at 72", "each line has at most 72 characters", ["at most 72 characters"]),
        ("Hold each section to 2-3 bullets", None, ["between 2 and 3 bullets"]),
        ("Use the imperative mood", None, ["starts with a capital letter", "all lowercase"]),
        ('Sign off with "each line"', 'ends with "each line"', []),
    ],
)
def test_in_english_the_subject_and_the_bounds_must_survive_too(words, right, wrong):
    for rule in filter(None, [right, *wrong]):
        (became,) = criteria_from(words, [Part(1, words, "en", rule, "")])
        assert (rule, became.kind) == (rule, "rule" if rule == right else "judged")


@pytest.mark.parametrize(
    ("words", "parts", "kinds"),
    [
        ("3 Sätze und lustig", {"3 Sätze": "exactly 3 sentences"}, ["rule", "judged"]),
        ("3 Sätze 🙂", {"3 Sätze": "exactly 3 sentences"}, ["rule", "judged"]),
        ("3 Sätze, 9 Wörter.", {"3 Sätze": "3 sentences", "9 Wörter": "9 words"}, ["rule"]),
        ("3 Sätze, 9 Wörter", {"3 Sätze": "9 sentences", "9 Wörter": "3 words"}, ["judged"]),
        ("13 Sätze", {"3 Sätze": "exactly 3 sentences"}, ["judged"]),
        ("lustig", {"3 Sätze": "exactly 3 sentences"}, ["judged"]),
        ("lustig", {"": "no commas"}, ["judged"]),
    ],
)
def test_what_no_rule_stands_for_is_still_judged(words, parts, kinds):
    became = criteria_from(words, [Part(1, said, "de", rule, "") for said, rule in parts.items()])
    assert ([each.kind for each in became], became[-1].text) == (kinds, words)


def test_a_demand_in_the_middle_of_a_rules_words_is_still_judged():
    words = "3 kurze Sätze"
    became = criteria_from(words, [Part(1, words, "de", "exactly 3 sentences", "kurze")])
    assert [(c.text, c.kind) for c in became] == [
        ("exactly 3 sentences", "rule"),
        (words, "judged"),
    ]


def test_one_call_translates_all_and_the_user_is_shown_what_each_became():
    criteria = [GERMAN, "no commas", "100文字以内で丁寧に", "ist freundlich"]
    parts = [*AS_RULE["rules"], part(2, "100文字以内で", "at most 100 characters", "ja")]
    seen = []
    with server_of([{"rules": parts}, "Hallo.", VERDICT, VERDICT]) as server:
        outcome = iterant.iterate("Grüße", criteria, on_event=seen.append, **model_at(server))
    assert (outcome.status, outcome.verified, outcome.usage.calls) == ("done", False, 4)
    (stated,) = (event for event in seen if isinstance(event, events.CriteriaStated))
    assert [(c.origin or c.text, c.meaning, c.translated) for c in stated.criteria] == [
        (GERMAN, "at most 3 sentences", True),
        ("no commas", "no commas", False),
        (criteria[2], "at most 100 characters", True),
        (criteria[2], "", False),
        ("ist freundlich", "", False),
    ]


def test_the_terminal_says_that_a_rule_is_the_models_reading(tmp_path):
    with server_of([AS_RULE]) as server:
        flags = ("--criterion", GERMAN, "--model", "openai:test", "--base-url", server.url)
        ran = run_iterant("check", "Hallo.", *flags, cwd=tmp_path)
    assert ran.code == 0
    assert "executed as the model read it: at most 3 sentences" in ran.err


def test_a_translated_rule_is_executed_and_is_not_translated_again_on_resuming():
    with server_of([AS_RULE, Failure(401), "Ja. Nein. Gut. Aus.", "Hallo."]) as server:
        assert iterant.iterate("Grüße", GERMAN, **model_at(server)).status == "error"
        outcome = iterant.resume("last")
    assert (outcome.verified, outcome.result, outcome.iterations) == (True, "Hallo.", 2)


def test_a_reply_that_cannot_be_read_leaves_the_criteria_judged():
    with server_of(["Sorry", "Sorry", "Hallo.", VERDICT]) as server:
        outcome = iterant.iterate("Grüße", GERMAN, **model_at(server))
    assert (outcome.status, [c.basis for c in outcome.criteria]) == ("done", ["judged"])


def test_a_script_sees_no_new_call():
    outcome = iterant.iterate("Grüße", GERMAN, model=ScriptedModel(["Hallo.", VERDICT]))
    assert (outcome.status, outcome.usage.calls) == ("done", 2)


def test_a_run_that_stated_its_criteria_without_this_step_goes_on_without_it():
    assert iterant.iterate("Grüße", GERMAN, model=ScriptedModel(["Hallo."])).status == "error"
    with server_of([VERDICT]) as server:
        outcome = iterant.resume("last", **model_at(server))
    assert (outcome.status, [c.basis for c in outcome.criteria]) == ("done", ["judged"])


def test_a_small_model_is_not_asked_to_translate():
    with server_of(["Hallo.", VERDICT]) as server:
        outcome = iterant.iterate("Grüße", GERMAN, model="openai:qwen2.5-1.5b", base_url=server.url)
    assert outcome.status == "done" and not any(map(asks_to_translate, server.requests))


def test_a_batch_translates_once_and_says_so_once(tmp_path, monkeypatch):
    notes = []
    monkeypatch.setattr(Reporter, "note", lambda _, sentence: notes.append(sentence))
    with server_of(lambda body: AS_RULE if asks_to_translate(body) else "Hallo.") as server:
        tasks = [f"Grüße {number}" for number in range(6)]
        outcome = iterant.batch(
            tasks, out=tmp_path / "o.jsonl", criteria=GERMAN, **model_at(server)
        )
    assert (outcome.verified, outcome.usage.calls) == (6, 7)
    assert notes == [f'The model read "{GERMAN}" as the rule: at most 3 sentences.']


def test_a_plan_translates_once(tmp_path):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("alpha", "beta")})
    with server_of([AS_RULE]) as server:
        outcome = project.plan(criteria=GERMAN, **model_at(server))
    assert (outcome.verified, len(server.requests)) == (True, 1)
