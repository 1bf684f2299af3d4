"""Pydantic models as schemas, and checks that are given the parsed reply."""

import functools

import pydantic
import pytest

import iterant
from iterant.testing import ScriptedModel


class Invoice(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(populate_by_name=True)

    title: str = ""
    total: float = pydantic.Field(0, alias="totalDue")


def run(checks, schema, *replies):
    model = ScriptedModel(list(replies))
    outcome = iterant.iterate("Extract", checks, schema=schema, model=model, store=":memory:")
    return outcome, model.prompts


@pytest.mark.parametrize(
    ("evasion", "said"),
    [
        (Invoice.model_json_schema(), "is the schema"),
        ({"invoice": {"totalDue": 3}}, "none of the schema's fields"),
    ],
)
def test_defaults_do_not_make_a_success_of_a_reply_about_nothing(evasion, said):
    outcome, prompts = run([], Invoice, evasion, {"total": 3})
    assert (outcome.iterations, outcome.data.total) == (2, 3)
    assert said in prompts[1]


def plain(invoice: Invoice):
    return invoice.total > 0, f"the total is {invoice.total:g}"


async def quoted(invoice: "Invoice", note: "OnlyForTypeCheckers" = None):  # noqa: F821
    return plain(invoice)


def with_limit(limit, invoice: "Invoice"):
    return invoice.total > limit, f"the total is {invoice.total:g}"


def as_dict(invoice: dict[str, float]):
    return plain(Invoice(**invoice))


def as_text(text: str):
    return plain(Invoice.model_validate_json(text))


@pytest.mark.parametrize(
    "check", [plain, quoted, functools.partial(with_limit, 0), as_dict, as_text]
)
def test_a_check_gets_what_its_annotation_asks_for(check):
    outcome, prompts = run([check], Invoice, {"total": -1}, '```json\n{"total": 3}\n```')
    assert (outcome.verified, outcome.iterations, outcome.data.total) == (True, 2, 3)
    assert "the total is -1" in prompts[1]


def test_a_check_waits_for_a_reply_that_fits_its_class_wherever_that_is_defined():
    class Order(pydantic.BaseModel):
        count: int

    seen = []

    def is_even(order: "Order"):
        seen.append(order)
        return order.count % 2 == 0

    outcome, prompts = run([is_even], Order, {"count": "some"}, {"count": 2})
    assert (outcome.verified, seen) == (True, [Order(count=2)])
    assert "not run: count: " in prompts[1]


def test_a_check_on_an_object_can_be_broken_or_reject_by_raising():
    def misspelt(invoice: Invoice):
        return invoice.total > LEAST  # noqa: F821

    def divides(invoice: Invoice):
        return 6 / invoice.total == 2

    outcome, prompts = run([misspelt], Invoice, {"total": 3})
    assert (outcome.status, len(prompts)) == ("error", 1) and "NameError" in outcome.reason
    assert run([divides], Invoice, {"total": 0}, {"total": 0.0}, {"total": 3})[0].verified
