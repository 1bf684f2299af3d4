"""The page shows what the server knows, in words that its reader can act on."""

import re

import pytest
from playwright.sync_api import expect
from support.browsing import button, open_tab, panel, served, status
from support.command import run_iterant
from support.fake_agents import FIX, AgentProject, result

import iterant
from iterant.testing import ScriptedModel

TAP = r"printf 'TAP version 13\nok 1 - a\nnot ok 2 - b\nnot ok 3 - c\n1..3\n'; exit 1"


@pytest.fixture
def project(tmp_path, monkeypatch):
    return AgentProject(tmp_path, monkeypatch)


def show(page, outcome, folder):
    assert run_iterant("show", outcome.run, "--html", "run.html", cwd=folder).code == 0
    page.goto((folder / "run.html").as_uri())


def test_only_a_visible_checks_own_tests_are_counted(page, project):
    options = project.install([FIX, result()]) | {"checks": TAP, "holdout": f"true; {TAP}"}
    show(page, iterant.iterate("Correct it", max_iterations=1, **options), project.outside)
    rows = panel(page, "Criteria").locator("tbody tr")
    expect(rows.first.locator("td")).to_have_text(["1/3", "1/3"])
    expect(rows.last.locator("td")).to_have_text(["", ""])


def test_evidence_that_reads_like_a_count_is_not_one(page, tmp_path):
    def reviewed(text):
        return False, "1 of 9 tests passed"

    outcome = iterant.iterate("Go", [reviewed], model=ScriptedModel(["Gone"]), max_iterations=1)
    show(page, outcome, tmp_path)
    expect(panel(page, "Evidence at iteration 1")).to_contain_text("1 of 9 tests passed")
    expect(panel(page, "Criteria").locator("tbody td")).to_have_text([""])


def test_a_checks_detail_follows_its_evidence(page, tmp_path):
    schema = {"type": "object", "required": ["loaf", "price"]}
    model = ScriptedModel(["{}", '{"loaf": "rye", "price": 3}'])
    show(page, iterant.iterate("Go", schema=schema, model=model), tmp_path)
    panel(page, "Criteria").locator("tbody td button").first.click()
    detail = panel(page, "Evidence at iteration 1").locator(".detail")
    expect(detail).to_contain_text('"price" is a required property')
    expect(detail).not_to_contain_text("schema errors")


def test_no_ending_or_warning_asks_for_a_flag(page, project):
    options = project.install(["echo a > value.cfg; echo Done"], ["echo b > value.cfg", result()])
    outcome = iterant.iterate("Correct it", max_cost=5, max_iterations=2, **options)
    outcome = iterant.resume(outcome.run)
    assert "raise --max" in outcome.reason
    show(page, outcome, project.outside)
    expect(panel(page, "Warnings")).to_contain_text("so the cost limit cannot hold")
    open_tab(page, "Timeline")
    for ending in ("Resuming the run allows another call.", "The limit of 2 was reached."):
        expect(panel(page, "Timeline")).to_contain_text(ending)
    # The agent's own command line is shown as it was run.
    expect(page.get_by_role("article")).not_to_contain_text(re.compile("--max(?!-budget-usd)"))


@pytest.mark.parametrize(
    ("limit", "label", "offered"),
    [({"max_cost": 0.5}, "Dollars", "1"), ({"token_budget": 1000}, "Tokens", "2500")],
)
def test_a_suggested_limit_is_round(page, project, iterant_home, limit, label, offered):
    spending = ["echo a > value.cfg", result(cost=0.5000875, tokens=(1200, 34))]
    outcome = iterant.iterate("Correct it", **limit, **project.install(spending, [FIX, result()]))
    with served("ui", home=iterant_home) as address:
        page.goto(f"{address}#/runs/{outcome.run}")
        expect(page.get_by_label(label, exact=True)).to_have_value(offered)
        button(page, "Resume").click()
        expect(status(page)).to_have_text("Verified")
