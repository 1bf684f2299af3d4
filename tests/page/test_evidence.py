"""The proof, the warnings and the final checks, as a reader of the page sees them."""

from playwright.sync_api import expect
from support.browsing import panel
from support.command import run_iterant

import iterant

MARKUP = "<img src=x onerror=alert(1)>"


def opened(page, tmp_path, task, **options):
    (folder := tmp_path / "project").mkdir()
    outcome = iterant.iterate(task, dir=folder, no_sandbox=True, **options)
    assert run_iterant("show", outcome.run, "--html", "run.html", cwd=tmp_path).code == 0
    page.goto((tmp_path / "run.html").as_uri())


def test_a_warning_is_text_and_an_unranked_attempt_is_not_the_best(page, tmp_path):
    checks = f"test -f '{MARKUP}'"
    opened(page, tmp_path, "Go", checks=checks, agent="echo x >> a.txt", max_iterations=2)
    expect(panel(page, "Warnings")).to_contain_text(MARKUP)
    expect(panel(page, "Last attempt kept")).to_be_visible()
    expect(page.get_by_title("The best attempt")).to_have_count(0)


def test_an_idle_run_is_not_said_to_be_judged(page, tmp_path):
    opened(page, tmp_path, "add a flag", checks="true", agent="echo Done")
    expect(page.locator(".standing .tag")).to_have_text("not verified: no file changed")


def test_the_proof_and_a_final_check_are_shown(page, tmp_path):
    opened(page, tmp_path, "Add b", checks="test -f b", final_check="true", agent="touch b")
    expect(panel(page, "Result")).to_contain_text("A check failed at the start, and passes now")
    expect(panel(page, "Criteria").locator(".tag")).to_have_text("final")
    expect(panel(page, "Warnings")).to_have_count(0)
