import json
import re
import subprocess
import sys

import pytest

from iterant import checks
from iterant.checks.rules import apply_rule, reply_schema
from iterant.errors import UsageError

PERSON = {
    "type": "object",
    "properties": {"âge": {"$ref": "#/$defs/age"}, "no": {"enum": ["no", "2020-01-01"]}},
    "required": ["âge"],
    "$defs": {"age": {"type": "integer", "maximum": 1e3}},
}
PERSON_YAML = """type: object
properties:
  âge: {$ref: "#/$defs/age"}
  no: {enum: [no, 2020-01-01]}
required: [âge]
$defs: {age: {type: integer, maximum: 1e3}}
"""


@pytest.mark.parametrize(
    ("criterion", "passing", "failing"),
    [
        (checks.contains("bread", "jam"), "Jam on bread", "gingerbread"),
        (checks.contains("bread"), "gingerbread", "cake"),
        (checks.contains("bread", whole_words=True), "bread", "gingerbread"),
        (checks.contains("bread", match_case=True), "bread", "Bread"),
        (checks.avoids("Cheap", "!"), "fine", "cheap"),
        (checks.starts_with("Hi", "Hello"), "Hello you", "High"),
        (checks.ends_with("?"), "Why?\n", "Why? So"),
        (checks.matches(re.compile("^a", re.IGNORECASE)), "Ab", "ba"),
        (checks.words(at_least=2, at_most=3), "a b", "a"),
        (checks.bullets(exactly=0), "a", "- a"),
        (checks.valid_json(), "{}", "{"),
        (checks.valid_yaml(), "a: 1", "a"),
        (checks.valid_python(), "a = 1", "a ="),
        (checks.schema({"type": "string", "format": "date"}), '"2020-01-31"', '"soon"'),
    ],
)
def test_builders_make_rules_that_can_be_stored(criterion, passing, failing):
    spec = json.loads(json.dumps(criterion.spec))
    assert apply_rule(spec, passing).passed
    assert not apply_rule(spec, failing).passed


def test_commands_and_judged_criteria():
    spec = {"command": "make", "holdout": True}
    assert checks.command("make", holdout=True) == checks.Criterion("passes: make", "command", spec)
    assert checks.judged("3 lines") == checks.Criterion("3 lines", "judged")


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: checks.contains(),
        lambda: checks.contains(""),
        lambda: checks.avoids(["a"]),
        lambda: checks.ends_with("\n"),
        lambda: checks.matches("("),
        lambda: checks.matches(re.compile(b"a")),
        lambda: checks.words(),
        lambda: checks.words(at_least=3, at_most=2),
        lambda: checks.words(exactly=3, at_most=4),
        lambda: checks.lines(at_most=-1),
        lambda: checks.lines(at_most=True),
        lambda: checks.command(" "),
        lambda: checks.command(["make"]),
        lambda: checks.judged(""),
    ],
)
def test_misuse(misuse):
    with pytest.raises(UsageError):
        misuse()


def test_a_schema_gives_the_value_or_says_where_it_is_wrong():
    spec = checks.schema(PERSON).spec
    assert reply_schema(spec) == PERSON
    assert apply_rule(spec, '{"âge": 3}').data == {"âge": 3}
    failure = apply_rule(spec, '{"âge": "3", "no": false}')
    assert (failure.passed, failure.data) == (False, None)
    assert "2 schema errors" in failure.evidence
    assert "not of type 'integer'" in failure.detail


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"), [("s.json", json.dumps(PERSON, ensure_ascii=False)), ("s.yml", PERSON_YAML)]
)
def test_schema_files(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    assert checks.schema(tmp_path / name).spec["schema"] == PERSON


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "strng"}, "not a valid JSON Schema"),
        ({"name": "Al"}, "demands nothing"),
        ({"items": {"$ref": "other.json"}}, "nothing is fetched"),
        ({"$ref": "#/$defs/absent"}, "not inside it"),
        ({"pattern": "("}, "regular expression"),
        ({"const": {1}}, "not plain JSON"),
        ([], "not a JSON Schema"),
        ("absent.json", "no file"),
    ],
)
def test_a_bad_schema_is_refused(schema, cause):
    with pytest.raises(UsageError, match=cause):
        checks.schema(schema)


def test_a_stored_reference_to_another_file_is_not_followed(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    spec = {"rule": "schema", "schema": {"$ref": (tmp_path / "any.json").as_uri()}}
    assert not apply_rule(spec, "1").passed


def test_no_module_shadows_a_builder_and_heavy_imports_wait():
    script = """
import pkgutil, sys
from iterant import checks
assert not {m.name for m in pkgutil.iter_modules(checks.__path__)} & set(checks.__all__)
assert not {"yaml", "jsonschema_rs", "regex"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
