"""An agent at work, and at rest, as a reader of the page sees it."""

import re

from playwright.sync_api import expect
from support.browsing import open_tab, panel, served, status
from support.command import finish, start_iterant
from support.fake_agents import CHECK, FIX, AgentProject, limit, result, tool

import iterant


def figure(page, name):
    return page.locator(f".figures dt:text-is('{name}') + dd")


def test_its_tools_and_the_end_of_its_wait_are_shown(page, tmp_path, monkeypatch, iterant_home):
    project = AgentProject(tmp_path, monkeypatch)
    project.install([tool("Bash", "<b>1 failed</b>", command="pytest"), limit(3600)])
    arguments = ["iterate", "Correct it", "--check", CHECK, "--agent", "claude"]
    process = start_iterant(*arguments, cwd=project.root)
    try:
        assert any(b"Waiting until" in line for line in process.stderr)
        with served("ui", home=iterant_home) as address:
            page.goto(address)
            page.get_by_role("link", name="Correct it").first.click()
            expect(panel(page, "Latest")).to_contain_text("<b>1 failed</b>")
            expect(panel(page, "Latest")).to_contain_text("Waiting until")
            expect(status(page)).to_have_text("Waiting")
            expect(panel(page, "Waiting for a usage limit")).to_contain_text("goes on by itself")
            # A wait is not working time.
            before, news = (
                figure(page, "Time").inner_text(),
                panel(page, "Latest").locator("header"),
            )
            expect(news).not_to_have_text(news.text_content())
            assert figure(page, "Time").inner_text() == before
    finally:
        process.terminate()
        finish(process)


def test_a_plan_waits_when_its_task_does(page, tmp_path, monkeypatch, iterant_home):
    project = AgentProject(tmp_path, monkeypatch)
    project.install(limit(3600))
    (project.root / "PLAN.md").write_text("# Tonight\n\n- [ ] Correct it\n")
    arguments = ["plan", "PLAN.md", "--check", "true", "--agent", "claude"]
    process = start_iterant(*arguments, cwd=project.root)
    try:
        with served("ui", home=iterant_home) as address:
            page.goto(address)
            page.get_by_role("link", name=re.compile("Tonight.*Waiting")).click()
            expect(panel(page, "Waiting for a usage limit")).to_contain_text("hit your limit")
    finally:
        process.terminate()
        finish(process)


def test_the_clock_and_the_usage_move_during_a_call(page, tmp_path, monkeypatch, iterant_home):
    project = AgentProject(tmp_path, monkeypatch)
    hold = f"until [ -e {project.outside}/go ]; do sleep 0.1; done"
    project.install([tool("Bash", "ok", tokens=(1200, 34)), hold, FIX, result(tokens=(2000, 50))])
    arguments = ["iterate", "Correct it", "--check", CHECK, "--agent", "claude", "--max-cost", 2]
    process = start_iterant(*arguments, cwd=project.root)
    with served("ui", home=iterant_home) as address:
        try:
            page.goto(address)
            page.get_by_role("link", name="Correct it").first.click()
            expect(figure(page, "Tokens")).to_have_text("1,234")
            for _ in range(2):
                expect(figure(page, "Time")).not_to_have_text(figure(page, "Time").inner_text())
        finally:
            (project.outside / "go").touch()
            finish(process)
        expect(figure(page, "Cost")).to_have_text("$0.25 of $2.00")
        expect(figure(page, "Tokens")).to_have_text("2,050")
        open_tab(page, "Timeline")
        expect(page.locator("summary", has_text="Iteration 1")).to_contain_text("$0.25")


def test_each_drafts_events_stand_together(page, tmp_path, monkeypatch, iterant_home):
    project = AgentProject(tmp_path, monkeypatch)
    options = project.install([tool("Bash", "ok"), "echo $ITERANT_DRAFT > value.cfg", result()])
    iterant.iterate("Correct it", parallel=2, max_iterations=1, **options)
    with served("ui", home=iterant_home) as address:
        page.goto(address)
        page.get_by_role("link", name="Correct it").first.click()
        page.get_by_text("Timeline", exact=True).click()
        labels = page.get_by_label("Timeline").get_by_text(re.compile(r"^Draft \d$"))
        expect(labels.last).to_have_text("Draft 2")
        assert labels.all_inner_texts() == sorted(labels.all_inner_texts())
        assert labels.first.inner_text() == "Draft 1"
