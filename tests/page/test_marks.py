"""The page says what became of each attempt and of the run, and keeps all of it in reach."""

import re

import pytest
from playwright.sync_api import expect
from support import sample_runs
from support.browsing import button, listed, open_tab, panel, served
from support.chat_server import ChatServer
from support.command import model_flags, run_iterant
from support.repositories import repository

import iterant
from iterant.testing import ScriptedModel, tool_call


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("marks")


@pytest.fixture(scope="module")
def url(browser, home):
    with (
        ChatServer(lambda body: "Rye") as model,
        served("ui", *model_flags(model), home=home) as url,
    ):
        yield url


@pytest.fixture
def show(page, url, home, monkeypatch):
    monkeypatch.setenv("ITERANT_HOME", str(home))
    monkeypatch.setenv("ITERANT_STORE", "")
    return lambda outcome: page.goto(f"{url}#/runs/{outcome.run}")


def test_a_goal_without_criteria_opens_on_all_that_it_changed(page, show, tmp_path):
    thought = {"progress": "Wrote one.", "achieved": "partly"}
    claim = {"summary": "Done", "result_content": "Both are there.", "confidence": 1}
    replies = [
        {"tasks": ["Write them"]},
        tool_call("write_file", path="a.txt", content="first"),
        thought,
        tool_call("write_file", path="b.txt", content="second"),
        thought,
        tool_call("mark_goal_complete", **claim, tasks_completed=[], remaining_issues=[]),
    ]
    show(iterant.goal("Write two notes", dir=tmp_path, model=ScriptedModel(replies)))
    expect(page.locator("ins")).to_have_text(["first", "second"])
    expect(page.locator(".standing .tag")).to_have_text("not verified: it had no criteria")


def test_a_worse_text_is_marked_and_the_next_is_compared_with_the_best(page, show):
    worst, middling, best = sample_runs.DRAFTS
    model = ScriptedModel([middling, worst, best])
    show(iterant.iterate("Write a tagline", sample_runs.CRITERIA, model=model))
    expect(page.get_by_role("columnheader", name="rolled back")).to_have_text("2")
    expect(panel(page, "Iteration 3").locator("del")).to_have_text(middling)
    open_tab(page, "Timeline")
    expect(page.locator("summary", has_text="rolled back")).to_contain_text("Iteration 2")


def test_an_undone_run_is_marked_until_that_is_taken_back(page, show, tmp_path):
    options = {"agent": "echo $ITERANT_ITERATION > n", "checks": "grep -q 2 n", "dir": tmp_path}
    outcome = iterant.iterate("Count to two", **options)

    def undo(*flags):
        assert run_iterant("undo", outcome.run, *flags, cwd=tmp_path).code == 0
        page.reload()

    show(outcome)
    undo()
    expect(panel(page, "Undone")).to_contain_text("were taken back")
    expect(page.get_by_role("link", name="Count to two")).to_contain_text("undone")
    undo(*panel(page, "Undone").locator("code").inner_text().split()[3:])
    expect(panel(page, "Result")).to_be_visible()
    expect(page.get_by_text(re.compile("^undone$", re.IGNORECASE))).to_have_count(0)
    undo("--to", "1")
    expect(panel(page, "Undone")).to_contain_text("as iteration 1 left them")


def test_a_branch_that_was_undone_is_said_to_be_deleted(page, show, tmp_path, monkeypatch):
    repository(root := tmp_path / "work", {"a": ""}, monkeypatch)
    outcome = iterant.iterate("Add b", agent="touch b", checks="test -e b", dir=root, branch="b")
    assert run_iterant("undo", outcome.run, cwd=root).code == 0
    show(outcome)
    expect(panel(page, "Undone")).to_contain_text("Its branch was deleted")


def test_ten_iterations_fit_and_those_that_do_not_are_counted(page, show):
    criteria = [f'contains "word {letter}"' for letter in "abcdefghij"]
    criteria[0] = 'contains "word a, and then enough others to make a long row of it"'
    words = [each.split('"')[1] for each in criteria]
    model = ScriptedModel([" ".join(words[: n + 1]) for n in range(10)])
    show(iterant.iterate("Say them all", criteria, model=model, max_iterations=10))
    heads = panel(page, "Criteria").get_by_role("columnheader")
    expect(heads).to_have_count(11)
    assert page.locator(".scroll").evaluate("box => box.scrollWidth == box.clientWidth")

    page.set_viewport_size({"width": 375, "height": 800})
    later = page.get_by_role("button", name="later")
    expect(later).to_have_text(re.compile(r"^[5-8] later"))
    later.click()
    expect(page.get_by_role("button", name="earlier")).to_be_visible()


def test_results_of_calls_made_at_once_say_whose_they_are(page, show, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.txt").write_text(f"text of {name}")
    reads = [tool_call("read_file", path=name) for name in ("one.txt", "two.txt")]
    show(iterant.ask("Read both", dir=tmp_path, model=ScriptedModel([reads, "Read."])))
    open_tab(page, "Timeline")
    calls = page.locator(".events > li", has_text="read_file")
    expect(calls).to_have_text([re.compile(f"{n}.txt.*text of {n}$") for n in ("one", "two")])
    open_tab(page, "Prompts")
    panel(page, "Prompts").locator("> details > summary").last.click()
    expect(page.locator(".message", has_text="text of one")).to_contain_text("read_fileone.txt")


def test_on_a_phone_hypotheses_can_be_read_and_controls_touched(page, show):
    page.set_viewport_size({"width": 375, "height": 800})
    show(sample_runs.search(['is exactly "5 cents"']))
    expect(button(page, "Changes")).to_be_visible()
    for text in panel(page, "Hypotheses").locator("summary .grow").all():
        assert text.bounding_box()["width"] > 250
    controls = page.locator(":is(button, summary, input, .tabs a, .top a):visible")
    assert min(control.bounding_box()["height"] for control in controls.all()) >= 44


def test_the_list_is_one_stop_of_the_tab_key(page, show):
    show([sample_runs.tagline() for _ in range(4)][-1])
    expect(panel(page, "Result")).to_be_visible()
    links = listed(page).get_by_role("link")
    button(page, "Stopped").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(links.nth(2)).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(button(page, "Stopped")).to_be_focused()
    for key in ("Tab", "End", "Tab"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Overview")).to_be_focused()


def test_the_search_and_the_filter_outlast_a_reload(page, show):
    for replies in (["two words"], ["one"]):
        model = ScriptedModel(replies)
        outcome = iterant.iterate("Name a quince", "one word", model=model, max_iterations=1)
    show(outcome)
    page.get_by_role("searchbox").fill("quince")
    button(page, "Done").click()
    page.reload()
    expect(listed(page)).to_have_count(1)
    expect(listed(page)).to_contain_text("quince")
    expect(page.get_by_role("searchbox")).to_have_value("quince")


def test_a_draft_outlasts_a_reload_stays_with_its_run_and_goes_once_sent(page, url, show, tmp_path):
    options = {"agent": "true", "checks": "test -e a", "dir": tmp_path, "max_iterations": 1}
    other, stopped = (iterant.iterate(task, **options) for task in ("Make a", "Make it"))
    show(stopped)
    page.get_by_label("Guidance").fill("Use touch")
    page.reload()
    expect(page.get_by_label("Guidance")).to_have_value("Use touch")
    show(other)
    expect(page.get_by_role("heading", level=1)).to_have_text("Make a")
    expect(page.get_by_label("Guidance")).to_have_value("")

    page.goto(f"{url}#/new")
    page.get_by_label("Task", exact=True).fill("Name a loaf")
    page.get_by_role("radio", name="explore").check()
    page.reload()
    expect(page.get_by_role("radio", name="explore")).to_be_checked()
    expect(panel(page, "Understood as")).to_contain_text("Name a loaf")
    button(page, "Start").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Name a loaf")
    page.get_by_role("link", name="New run").click()
    expect(page.get_by_label("Task", exact=True)).to_have_value("")


def test_a_dropped_attempt_at_a_number_is_marked_and_is_nobodys_base(page, show, tmp_path):
    (tmp_path / "a.txt").write_text("start of it\n")
    agent = "echo lesser largest-of-them-all tiny | cut -d' ' -f$ITERANT_ITERATION > a.txt"
    options = {"minimize": "wc -c < a.txt", "checks": "test -s a.txt", "max_iterations": 3}
    show(iterant.optimize("Shrink it", agent=agent, dir=tmp_path, **options))
    expect(page.get_by_role("columnheader", name="rolled back")).to_have_text("2")
    button(page, "#3").click()
    expect(panel(page, "Iteration 3").locator("del")).to_have_text("lesser")


def test_the_list_does_not_hide_a_verified_runs_warnings(page, show, tmp_path):
    agent = "echo 'import os  # noqa' > a.py"
    show(iterant.iterate("Add a module", agent=agent, checks="test -e a.py", dir=tmp_path))
    expect(page.get_by_role("link", name="Add a module")).to_contain_text("Verified1 warning")
