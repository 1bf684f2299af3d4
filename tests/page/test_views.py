"""What a run looks like. Each test reads both the served page and the file from `show --html`."""

import functools
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect
from support import sample_runs
from support.browsing import button, open_tab, panel, served, status

import iterant
from iterant.fronts.page.export import render_html
from iterant.store.opening import open_store
from iterant.testing import ScriptedModel, tool_call

MARKUP = (
    '</script></title><!--<script>alert(1)</script><img src="stray.png" onerror="alert(2)">'
    '"><a href="javascript:alert(3)">x</a> &amp; ![y](stray.png)'
)


def with_markup(store):
    """Markup in the task, a criterion, evidence, the plan, a tool's use, a file and the result."""
    folder = store / "work"
    folder.mkdir()
    thought = {"progress": MARKUP, "achieved": "no", "insights": [MARKUP]}
    claim = {"summary": MARKUP, "result_content": f"{MARKUP} \u202edesrever", "confidence": 1}
    replies = [
        {"tasks": [MARKUP]},
        [tool_call("write_file", path="<img src=x>.html", content=MARKUP), tool_call("<b>", x=1)],
        thought,
        tool_call("mark_goal_complete", **claim, tasks_completed=[], remaining_issues=[MARKUP]),
    ]
    criteria = ['contains "<script>"', lambda text: (bool(text), MARKUP)]
    return iterant.goal(MARKUP, criteria, dir=folder, model=ScriptedModel(replies), store=store)


RUNS = {
    "tagline": sample_runs.tagline,
    "bug fix": lambda store: sample_runs.bug_fix(store / "parser", store=store),
    "research": sample_runs.research,
    "search": sample_runs.search,
    "checked search": functools.partial(sample_runs.search, ['is exactly "5 cents"']),
    "markup": with_markup,
}


@pytest.fixture(scope="module")
def addresses(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("views")

    @functools.cache
    def of(name):
        outcome = RUNS[name](store=home)
        assert outcome.status == "done", outcome.reason
        file = home / f"{name}.html"
        with closing(open_store(home)) as store:
            file.write_text(render_html(store, store.find(outcome.run)))
        return {"served": f"{url}#/runs/{outcome.run}", "file": file.as_uri()}

    with served("ui", home=home) as url:
        yield of


@pytest.fixture(params=["served", "file"])
def show(request, page, addresses):
    return lambda name: page.goto(addresses(name)[request.param])


def test_the_grid_leads_to_each_attempts_evidence_and_changes(page, show):
    show("tagline")
    expect(status(page)).to_have_text("Verified")
    expect(panel(page, "Criteria").locator("tfoot td")).to_have_text(["0", "2", "4"])
    expect(panel(page, "Progress").locator("circle")).to_have_count(3)
    expect(panel(page, "Result")).to_contain_text(sample_runs.DRAFTS[2])
    expect(page.get_by_role("heading", level=2).first).to_have_text("Result")

    button(page, "under 9 words: failed at iteration 2").click()
    expect(panel(page, "Evidence at iteration 2")).to_contain_text("11 words")
    expect(panel(page, "Evidence at iteration 2")).to_contain_text("at most 8 words")
    changes = panel(page, "Iteration 2")
    expect(changes.locator("del")).to_have_text(sample_runs.DRAFTS[0])
    expect(changes.locator("ins mark")).to_have_text("bread is")

    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowDown")
    expect(button(page, 'contains "bread": failed at iteration 1')).to_be_focused()
    expect(panel(page, "Iteration 1")).to_contain_text(sample_runs.DRAFTS[0])
    page.keyboard.press("End")
    expect(button(page, 'contains "bread": passed at iteration 3')).to_be_focused()

    open_tab(page, "Prompts")
    calls = panel(page, "Prompts").locator("> details")
    expect(calls).to_have_count(3)
    calls.first.locator("summary").press("Enter")
    expect(calls.first).to_contain_text("Write a tagline for a bakery")
    expect(calls.first.locator(".reply pre")).to_have_text(sample_runs.DRAFTS[0])


def test_files_are_compared_with_what_a_rollback_left(page, show):
    show("bug fix")
    expect(panel(page, "Criteria").locator("tbody td")).to_have_text(["3/4", "2/4", ""])
    expect(page.get_by_role("columnheader", name="rolled back")).to_have_text("1")
    changes = panel(page, "Iteration 2")
    expect(changes.locator("summary code")).to_have_text(["dates.py", "docs/léap notes.md"])
    expect(changes.locator("del")).to_have_text("return year % 4 == 0")
    expect(changes).to_contain_text("against the start")

    expect(panel(page, "Decisions")).to_contain_text("#1")
    expect(panel(page, "Decisions")).to_contain_text("29 February 1900")
    expect(panel(page, "Evidence at iteration 2")).to_contain_text("though 1900 was none")

    page.get_by_role("button", name="failed at iteration 1").click()
    expect(panel(page, "Iteration 1").locator("ins")).to_have_text("return year % 4 == 2")
    expect(panel(page, "Evidence at iteration 1")).to_contain_text("29/02/20")
    open_tab(page, "Timeline")
    expect(panel(page, "Timeline")).to_contain_text("Worse than the start, so undone.")


def test_a_goal_shows_its_plan_and_each_judgement(page, show):
    show("research")
    expect(status(page)).to_have_text("Done")
    expect(panel(page, "Plan")).to_contain_text("3 of 3 done")
    reflections = panel(page, "Reflections")
    labels = ["not yet", "partly", "rejected", "achieved", "accepted"]
    expect(reflections.locator("summary .tag")).to_have_text(labels)
    reflections.get_by_text("Both prices are known.").click()
    expect(reflections).to_contain_text("The sacks differ in size.")
    expect(panel(page, "Progress").get_by_role("img", name="best 0.95 of 1")).to_be_visible()


def test_a_search_shows_revisions_beneath_their_hypotheses(page, show):
    show("search")
    first = panel(page, "Hypotheses").get_by_role("listitem").first
    expect(first.get_by_role("listitem")).to_contain_text(re.compile("two equations.*5 cents"))
    first.locator("summary").first.click()
    expect(first).to_contain_text("Check both before answering.")
    open_tab(page, "Timeline")
    expect(panel(page, "Timeline")).to_contain_text("Scored 1.1")

    show("checked search")
    expect(page.get_by_role("columnheader")).to_have_text(["Path", "1", "2", "3", "1.1"])
    expect(panel(page, "Path 1.1")).to_contain_text("against path 1")
    expect(panel(page, "Path 1.1").locator("del")).to_have_text("10 cents")


def test_markup_stays_text_everywhere(page, show):
    show("markup")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page).to_have_title(re.compile("</title><!--"))
    expect(panel(page, "Result").locator("pre")).to_have_text(rf"{MARKUP} \u202edesrever")
    # The last attempt only claimed completion, so its own changes would be none.
    expect(button(page, "Since the start")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("ins")).to_have_text(MARKUP)
    for tab in ("Overview", "Timeline", "Prompts"):
        open_tab(page, tab)
        while (closed := page.locator("details:not([open]) > summary")).count():
            closed.first.click()
        expect(page.locator("pre", has_text=MARKUP).first).to_be_visible()
        assert page.locator("main :is(img, script, a:not([href^='#']))").count() == 0

    # Should a view ever slip, the browser itself refuses.
    with pytest.raises(Exception, match="TrustedHTML"):
        page.context.new_page().goto(page.url).frame.evaluate("document.body.innerHTML = '<b>'")


def test_it_follows_the_systems_theme_and_fits_a_phone(page, show):
    page.set_viewport_size({"width": 340, "height": 700})
    show("markup")
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 245)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 20, 23)")
    for tab in ("Overview", "Timeline", "Prompts"):
        open_tab(page, tab)
        assert page.locator("main").evaluate("main => main.scrollWidth") <= 340
