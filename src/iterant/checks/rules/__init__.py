"""Checks of text that code decides.

A rule is a JSON object, its spec, whose `rule` key names its kind. Runs store specs, so a kind
keeps its keys for ever, and a new key needs a default.

    count     unit, min?, max?
    contains  texts, any?, min?, max?, match_case?, inside_words?
    avoids    texts, match_case?, inside_words?
    starts    texts (any of them), match_case?, inside_words?, skip_punctuation?, absent?
    ends      the same
    equals    texts (any of them), match_case?
    case      case: lower, upper, title or capital
    quoted    marks: double, single or any
    matches   pattern, absent?
    json      type?: object or array; keys?
    yaml      keys?
    python
    html
    xml
    csv       keys?: the columns
    heading   texts (all of them), level?
    schema    schema
    divided   separator, min?, max?, distinct?
    nth       unit, at (from 1, or -1 for the last), check: a spec
    each      unit, check: a spec, if_any?: a text may have no such part
    all       checks: specs
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from iterant.checks.base import Criterion, Evaluation
from iterant.checks.rules import counts, documents, formats, markdown, schemas, wording
from iterant.checks.rules.base import Spec, amount, quote
from iterant.checks.rules.formats import payload
from iterant.checks.rules.units import UNITS

__all__ = ["apply_rule", "describe", "payload", "reply_schema", "rule_criterion", "wants_payload"]


def apply_rule(spec: dict[str, Any], text: str) -> Evaluation:
    kind = _KINDS.get(spec["rule"])
    if kind is None:
        return Evaluation(False, f"the rule {quote(spec['rule'])} needs a newer release of iterant")
    finding = kind.check(spec, text)
    # Only a pass reaches 1, however near a failure comes.
    return replace(finding, closeness=1.0 if finding.passed else min(finding.closeness, 0.999))


def describe(spec: dict[str, Any]) -> str:
    """What the rule demands, for the user to see."""
    return _KINDS[spec["rule"]].describe(spec)


def rule_criterion(spec: dict[str, Any], text: str | None = None) -> Criterion:
    meaning = describe(spec)
    return Criterion(text=text or meaning, kind="rule", spec=spec, meaning=meaning)


def wants_payload(spec: dict[str, Any]) -> bool:
    """Whether the rule is about a format, so that a fence around the reply should come off."""
    if spec["rule"] == "all":
        return any(map(wants_payload, spec["checks"]))
    if spec["rule"] in ("each", "nth"):
        return wants_payload(spec["check"])
    return spec["rule"] in ("json", "yaml", "python", "html", "xml", "csv", "schema")


def reply_schema(spec: dict[str, Any]) -> dict[str, Any] | None:
    """A JSON Schema that a reply could be constrained to, if the rule implies one."""
    if spec["rule"] == "all":
        return next(filter(None, map(reply_schema, spec["checks"])), None)
    if spec["rule"] == "schema":
        return dict(spec["schema"])
    if spec["rule"] != "json":
        return None
    if keys := spec.get("keys"):
        return {"type": "object", "properties": {key: {} for key in keys}, "required": list(keys)}
    # Plain "valid JSON" has none: the task, not the rule, says whether it is an object.
    return {"type": spec["type"]} if "type" in spec else None


def _check_all(spec: Spec, text: str) -> Evaluation:
    findings = [apply_rule(check, text) for check in spec["checks"]]
    failed = [finding for finding in findings if not finding.passed]
    return Evaluation(
        not failed,
        "; ".join(finding.evidence for finding in failed or findings),
        sum(finding.closeness for finding in findings) / len(findings),
        fix=" ".join(finding.fix for finding in failed),
        detail="\n".join(finding.detail for finding in failed if finding.detail),
        excerpts=tuple(excerpt for finding in failed for excerpt in finding.excerpts),
        unsure=bool(failed) and all(finding.unsure for finding in failed),
    )


def _in_parts(check: Callable[[Spec, list[str]], Evaluation], spec: Spec, text: str) -> Evaluation:
    """Decided only if it comes out the same however the text is divided."""
    unit = UNITS[spec["unit"]]
    findings = [check(spec, parts) for parts in unit.readings(text)]
    failed = [finding for finding in findings if not finding.passed]
    if not failed or not any(each.passed or each.unsure for each in findings):
        return findings[0]
    evidence = failed[0].evidence
    if len(findings) > 1:
        evidence = f"the {unit.many} can be read in more than one way; in one, {evidence}"
    return replace(failed[0], evidence=evidence, unsure=True)


def _check_each(spec: Spec, parts: list[str]) -> Evaluation:
    unit, check = UNITS[spec["unit"]], spec["check"]
    if not parts and spec.get("if_any"):
        return Evaluation(True, f"no {unit.many}")
    if not parts:
        return Evaluation(False, f"no {unit.many}", fix=f"Write the answer as {unit.many}.")
    findings = [apply_rule(check, part) for part in parts]
    failed = [(at, finding) for at, finding in enumerate(findings, 1) if not finding.passed]
    total = amount(len(parts), unit.one, unit.many)
    if not failed:
        at = 0
        if check["rule"] == "count":
            at = min(range(len(parts)), key=lambda index: counts.spare(check, parts[index]))
        return Evaluation(True, f"true of {total}; {unit.one} {at + 1}: {findings[at].evidence}")
    at, first = failed[0]
    return Evaluation(
        False,
        f"fails in {len(failed)} of {total}; {unit.one} {at}: {first.evidence}",
        sum(finding.closeness for finding in findings) / len(findings),
        fix=f"In every {unit.one}: {first.fix}",
        detail="\n".join(f"{quote(parts[at - 1])}: {found.evidence}" for at, found in failed[:10]),
        excerpts=first.excerpts,
        unsure=all(finding.unsure for _, finding in failed),
    )


def _check_nth(spec: Spec, parts: list[str]) -> Evaluation:
    unit, at, name = UNITS[spec["unit"]], spec["at"], _nth_name(spec)
    if len(parts) < abs(at):
        has = amount(len(parts), unit.one, unit.many)
        return Evaluation(False, f"only {has}", fix=f"Write {_describe_nth(spec)}.")
    found = apply_rule(spec["check"], parts[at - (at > 0)])
    fix = found.fix and f"In {name}: {found.fix}"
    return replace(found, evidence=f"{name}: {found.evidence}", fix=fix)


def _nth_name(spec: Spec) -> str:
    one = UNITS[spec["unit"]].one
    return f"{one} {spec['at']}" if spec["at"] > 0 else f"the last {one}"


def _describe_nth(spec: Spec) -> str:
    return f"{_nth_name(spec)}: {describe(spec['check'])}"


def _describe_all(spec: Spec) -> str:
    return "; ".join(map(describe, spec["checks"]))


def _describe_each(spec: Spec) -> str:
    return f"each {UNITS[spec['unit']].one}: {describe(spec['check'])}"


class _Kind(NamedTuple):
    check: Callable[[Spec, str], Evaluation]
    describe: Callable[[Spec], str]


_KINDS = {
    "count": _Kind(counts.check_count, counts.describe_count),
    "contains": _Kind(wording.check_contains, wording.describe_contains),
    "avoids": _Kind(wording.check_avoids, wording.describe_avoids),
    "starts": _Kind(wording.check_edge, wording.describe_edge),
    "ends": _Kind(wording.check_edge, wording.describe_edge),
    "equals": _Kind(wording.check_equals, wording.describe_equals),
    "case": _Kind(wording.check_case, wording.describe_case),
    "quoted": _Kind(wording.check_quoted, wording.describe_quoted),
    "matches": _Kind(wording.check_matches, wording.describe_matches),
    "json": _Kind(formats.check_json, formats.describe_format),
    "yaml": _Kind(formats.check_yaml, formats.describe_format),
    "python": _Kind(formats.check_python, formats.describe_format),
    "html": _Kind(documents.check_html, formats.describe_format),
    "xml": _Kind(documents.check_xml, formats.describe_format),
    "csv": _Kind(documents.check_csv, formats.describe_format),
    "heading": _Kind(markdown.check_heading, markdown.describe_heading),
    "schema": _Kind(schemas.check_schema, schemas.describe_schema),
    "divided": _Kind(counts.check_divided, counts.describe_divided),
    "nth": _Kind(partial(_in_parts, _check_nth), _describe_nth),
    "each": _Kind(partial(_in_parts, _check_each), _describe_each),
    "all": _Kind(_check_all, _describe_all),
}
