"""A plan's report and a run's branch, as a reader of the page sees them."""

from playwright.sync_api import expect
from support.browsing import panel, served
from support.command import finish, start_iterant, wait_until
from support.plan_report import MARKUP, night

import iterant


def test_the_report_grows_as_the_plan_works_and_links_to_its_runs(page, tmp_path, monkeypatch):
    project, home = night(tmp_path, monkeypatch), tmp_path / "home"
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("ITERANT_HOME", str(home))
    monkeypatch.setenv("ITERANT_STORE", "")
    hold = "touch held; until [ -e go ]; do sleep 0.1; done"
    wait = f"cd {project.outside}; if grep -q breaks calls; then {hold}; fi"
    flags = ("--max", 1, "--branch", "night", "--agent", f"{project.agent}; {wait}")
    with served("ui", home=home) as address:
        process = start_iterant(*project.command(*flags), cwd=project.root)
        try:
            wait_until((project.outside / "held").exists)
            run = project.iterant("show", "last", "--json").json["run"]
            page.goto(f"{address}#/runs/{run}")
            rows = panel(page, "Tasks").locator("tbody tr")
            expect(rows).to_contain_text(["done", "blocked", "started", "pending"])
            expect(panel(page, "Needs you")).to_contain_text(MARKUP)
        finally:
            (project.outside / "go").touch()
            finish(process)
        expect(rows).to_contain_text(["verified", "blocked", "failed", "skipped"])
        commit = project.git("rev-parse", "--short=8", "night")
        expect(rows.first).to_contain_text(commit)
        expect(page.locator(".figures")).to_contain_text(f"night at {commit}")
        rows.get_by_role("link", name="breaks the build").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("breaks the build")
        page.locator(".figures").get_by_role("link", name=run).click()
        expect(rows).to_have_count(4)
    project.iterant("show", run, "--html", tmp_path / "plan.html")
    saved = page.context.new_page()
    saved.goto((tmp_path / "plan.html").as_uri())
    expect(panel(saved, "Needs you")).to_contain_text("iterant undo")
    expect(panel(saved, "Tasks").locator("tbody tr")).to_have_count(4)
    saved.set_viewport_size({"width": 340, "height": 700})
    assert saved.locator(".report").evaluate("box => box.scrollWidth == box.clientWidth")


def test_a_run_shows_its_branch_and_commit(page, tmp_path, monkeypatch):
    project = night(tmp_path, monkeypatch)
    options = {"checks": "test -e a", "agent": "touch a", "branch": "fix/<b>"}
    outcome = iterant.iterate("Add a", dir=project.root, **options)
    project.iterant("show", outcome.run, "--html", tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    commit = project.git("rev-parse", "--short=8", "fix/<b>")
    expect(panel(page, "Result")).to_contain_text(f"fix/<b> at {commit}")
