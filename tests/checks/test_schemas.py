"""A JSON Schema as a criterion: what fits, and what the model and the user are told."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import iterant
from iterant import checks
from iterant.checks.rules import apply_rule
from iterant.checks.rules.json_schema import process
from iterant.testing import ScriptedModel

DRAFT = "http://json-schema.org/draft-0{}/schema#".format
INVOICE = {
    "title": "Invoice",
    "type": "object",
    "properties": {"title": {"type": "string"}, "total": {"type": "number"}},
}
SLOW = {"pattern": "(?=.*x)a"}, "a" * 2_000_000


def find(schema, value):
    return apply_rule(checks.schema(schema).spec, json.dumps(value))


def run(schema, *replies, **options):
    model = ScriptedModel([json.dumps(reply) for reply in replies])
    return iterant.iterate("Extract", schema=schema, model=model, store=":memory:", **options)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"format": "date-time"}, "2025-01-07T09:00:00Z", "next Tuesday"),
        ({"format": "email"}, "al@example.com", "none @"),
        ({"format": "email"}, "al@example.com", "Al <al@example.com>"),
        ({"format": "uri"}, "https://example.com", "our site"),
        ({"$schema": DRAFT(7), "format": "duration"}, "P3D", "three days"),
        ({"$schema": DRAFT(4), "format": "date"}, "2024-02-29", "2023-02-29"),
        ({"pattern": r"^\d+$"}, "12", "١٢"),
        ({"pattern": "^a$"}, "a", "a\n"),
        ({"pattern": r"^\p{Lu}(?<rest>\w+)$"}, "Éa", "éa"),
        ({"pattern": "^(a|aa)+$"}, "a" * 60, "a" * 60 + "b"),
        ({"not": {"pattern": r"^(?=a)(a|aa)+\1$"}}, "b", "a" * 60 + "b"),
        ({"pattern": r"^[\w-.]+\Z"}, "a-b.c", "a b"),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"type": "string", "maxLength": 1}, "😀", "\ud83d"),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)], [{"n": 1}, {"n": 1.0}]),
        ({"$defs": {"Größe [cm]": {"type": "integer"}}, "$ref": "#/$defs/Größe [cm]"}, 1, "1"),
        ({"$schema": DRAFT(7), "$id": "My schema", "type": "integer"}, 1, "1"),
        ({"$schema": "https://example.com/ours", "prefixItems": [{"const": 1}]}, [1], [2]),
        ({"$schema": DRAFT(4), "minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"$schema": DRAFT(3), "properties": {"a": {"required": True}}}, {"a": 1}, {}),
        ({"$schema": DRAFT(3), "extends": {"divisibleBy": 2}, "type": "any"}, 4, 3),
        ({"$schema": DRAFT(3), "disallow": ["string", {"type": "null"}]}, 1, None),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_fits(schema, good, bad):
    assert find(schema, good).passed
    assert not find(schema, bad).passed


def test_a_boolean_is_a_schema():
    assert (find(True, 1).passed, find(False, 1).passed) == (True, False)


def _pet(kind, field):
    return {"properties": {"kind": {"const": kind}, field: {"type": "integer"}}}


@pytest.mark.parametrize(
    ("schema", "value", "said"),
    [
        ({"enum": list("abcd")}, "z", '$: "z" is not one of ["a", "b", "c", "d"]'),
        ({"items": {"required": ["id"]}}, [{}], '$[0]: "id" is a required property'),
        ({"maxLength": 3}, "x" * 500, '$: "' + "x" * 39 + "… is longer than 3 characters"),
        ({"propertyNames": {"maxLength": 2}}, {"abc": 1}, '$: the name "abc" is longer than 2'),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, 1, "not of type 'string' or 'null'"),
        ({"minimum": 3}, 2, "$: 2 is less than the minimum of 3"),
        (
            {"properties": {"a": {}}, "additionalProperties": False},
            {"b": 1},
            "$: no such property is allowed: 'b'",
        ),
        ({"anyOf": [{"type": "null"}, INVOICE]}, {"total": "3"}, '$.total: "3" is not of type'),
        (
            {"oneOf": [_pet("cat", "lives"), _pet("dog", "tricks")]},
            {"kind": "dog", "tricks": "many"},
            '$.tricks: "many" is not of type',
        ),
    ],
)
def test_the_model_is_told_where_and_why(schema, value, said):
    assert said in find(schema, value).fix


@pytest.mark.parametrize(
    "wrapped",
    [
        named := {"name": "invoice", "strict": True, "schema": INVOICE},
        chat := {"type": "json_schema", "json_schema": named},
        responses := {"type": "json_schema", **named},
        {"response_format": chat},
        {"text": {"format": responses, "verbosity": "low"}},
    ],
)
def test_openais_wrappers_come_off(wrapped, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(wrapped))
    assert checks.schema(tmp_path / "schema.json") == checks.schema(INVOICE)


@pytest.mark.parametrize("names", [["text"], ["name", "schema"]])
def test_fields_without_properties_around_them_are_no_wrapper(names):
    with pytest.raises(iterant.UsageError, match=f'demands nothing.*not "{names[0]}"'):
        checks.schema({name: {"type": "string"} for name in names})


def test_what_demands_nothing_is_named_before_the_work_and_in_the_outcome():
    properties = {"format": {"format": "datetime", "maxlength": 3}, "b": {"pattern": r"a\Z"}}
    schema = {"type": "object", "requried": ["b"], "x-note": 1, "properties": properties}
    heard = []
    outcome = run(schema, {"b": "a"}, on_event=heard.append)
    keywords, formats, patterns = (each.text for each in outcome.warnings if each.kind == "schema")
    assert keywords.endswith(
        ': "requried" (did you mean "required"?), '
        '"maxlength" in #/properties/format (did you mean "maxLength"?).'
    )
    assert '"datetime"' in formats and r"a\Z" in patterns
    assert keywords in [getattr(event, "text", "") for event in heard[:3]]


def test_a_keyword_of_another_draft_is_unknown_and_a_fields_name_is_no_keyword():
    pair = {"$schema": DRAFT(7), "type": "array", "prefixItems": [{"type": "string"}]}
    assert "prefixItems" in run(pair, [1]).warnings[0].text
    sound = {"$ref": "#/components/a", "components": {"a": INVOICE}, "default": {"odd": 1}}
    assert run(sound, {"total": 1}).warnings == []


@pytest.mark.parametrize(
    "evasion", [INVOICE, {"properties": {"total": 3}}, {"invoice": {"total": 3}}, {"error": "no"}]
)
def test_a_reply_with_none_of_the_fields_goes_back(evasion):
    outcome = run(INVOICE, evasion, {"total": 3, "note": "paid"})
    assert (outcome.iterations, outcome.data) == (2, {"total": 3, "note": "paid"})


def test_a_schema_may_ask_for_other_fields_or_for_none():
    assert find(INVOICE, {}).passed
    assert find(INVOICE | {"additionalProperties": {"type": "integer"}}, {"pens": 3}).passed
    assert find({"properties": {"properties": {}, "a": {}}}, {"properties": {"a": 1}}).passed


@pytest.mark.parametrize(
    "composed",
    [
        {"allOf": [INVOICE, {"minProperties": 1}]},
        {"anyOf": [INVOICE, {"type": "null"}]},
        INVOICE | {"type": ["object", "null"]},
        INVOICE | {"if": {"required": ["title"]}, "then": {"required": ["total"]}},
        {"type": "object", "oneOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": INVOICE}},
        {"title": "T", "$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": INVOICE}},
    ],
)
def test_the_fields_of_a_composed_schema_are_those_of_its_parts(composed):
    outcome = run(composed, {"error": "no"}, composed, {"total": 3})
    assert (outcome.iterations, outcome.data) == (3, {"total": 3})


def test_a_list_of_records_with_none_of_the_fields_goes_back():
    invoices = {"type": "array", "items": INVOICE}
    outcome = run(invoices, [{"error": "no"}], [{"total": 3}, {"note": "torn"}])
    assert (outcome.iterations, outcome.verified) == (2, True)
    assert find(invoices, []).passed and find(invoices, [{}]).passed


@pytest.mark.parametrize(
    "schema",
    [
        {"anyOf": [INVOICE, {"type": "object"}]},
        {"anyOf": [INVOICE, True]},
        {"oneOf": [INVOICE | {"required": ["total"]}, {"required": ["pens"]}]},
        {"allOf": [INVOICE, {"properties": {"pens": {}}}]},
        {"allOf": [INVOICE, {"patternProperties": {"^p": {}}}]},
        INVOICE | {"$ref": "#more", "$defs": {"a": {"$anchor": "more", "required": ["pens"]}}},
    ],
)
def test_any_part_of_a_schema_may_ask_for_other_fields(schema):
    assert find(schema, {"pens": 3}).passed


def test_fields_without_a_type_get_a_warning_since_an_apology_fits():
    (warning,) = run({"properties": INVOICE["properties"], "required": ["total"]}, "Sorry").warnings
    assert 'add "type": "object"' in warning.text


def test_no_reference_is_fetched(tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "any.json").write_text("{}")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        served = f"http://127.0.0.1:{server.server_port}/any.json"
        for address in (served, (tmp_path / "any.json").as_uri()):
            for schema in (
                {"$ref": address},
                {"$id": f"{address}x", "items": {"$ref": "any.json"}},
            ):
                with pytest.raises(iterant.UsageError, match="nothing is fetched"):
                    checks.schema(schema)
                assert not apply_rule({"rule": "schema", "schema": schema}, "1").passed
            assert find({"$schema": address, "items": {"$schema": address}}, 1).passed
        server.shutdown()
    assert asked == []


def test_a_slow_validation_fails_and_the_next_one_works(monkeypatch):
    monkeypatch.setattr(process, "SECONDS_TO_DECIDE", 0.2)
    assert "took over 0.2 s" in find(*SLOW).evidence
    monkeypatch.undo()
    assert find(SLOW[0], "ax").passed


def test_errors_that_multiply_are_not_listed(monkeypatch):
    monkeypatch.setattr(process, "SECONDS_TO_EXPLAIN", 0.1)
    branches = [{"type": "array", "items": {"$ref": "#"}, "maxItems": n} for n in (1, 2)]
    found = find({"anyOf": branches}, json.loads("[" * 40 + "1" + "]" * 40))
    assert (found.passed, found.evidence) == (
        False,
        "it does not fit the schema, in too many ways to list",
    )


def test_a_run_ends_at_its_time_limit_while_a_reply_is_being_validated(monkeypatch):
    monkeypatch.setattr(process, "SECONDS_TO_DECIDE", 3)
    outcome = run(SLOW[0], "a" * 300_000, timeout=0.5)
    assert (outcome.status, outcome.iterations) == ("timeout", 0)


async def test_validations_at_once_get_their_own_answers():
    found = await asyncio.gather(*(asyncio.to_thread(find, {"maximum": 9}, n) for n in range(20)))
    assert [each.passed for each in found] == [n <= 9 for n in range(20)]
