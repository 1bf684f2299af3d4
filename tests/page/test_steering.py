"""Starting, following, answering, cancelling and resuming runs from the page."""

import json
import queue
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support import sample_runs
from support.browsing import button, listed, open_tab, panel, served, status
from support.chat_server import ChatServer, Turn, call
from support.command import model_flags, run_iterant


class Puppet(ChatServer):
    """Each request waits until the test gives its reply."""

    def __init__(self):
        self._replies = queue.Queue()
        super().__init__(lambda body: self._replies.get(timeout=120))

    def say(self, *replies):
        for reply in replies:
            self._replies.put(reply)


@pytest.fixture(scope="module")
def model():
    with Puppet() as model:
        yield model


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("steering")
    (home / "iterant.yml").write_text("server:\n  concurrent_runs: 1\n")
    return home


@pytest.fixture(scope="module")
def url(browser, model, home):
    with served("ui", *model_flags(model), home=home) as url:
        yield url


def start(page, url, task, criteria="", most=""):
    page.goto(f"{url}#/new")
    page.get_by_label("Task", exact=True).fill(task)
    page.get_by_label("Done means").fill(criteria)
    page.get_by_label("Most iterations").fill(most)
    button(page, "Start").click()


def test_a_run_is_started_by_keyboard_and_followed_live(page, url, model):
    page.goto(url)
    page.get_by_role("link", name="New run").wait_for()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Task", exact=True)).to_be_focused()
    page.keyboard.insert_text("Name a loaf")
    page.keyboard.press("Tab")
    page.keyboard.insert_text('contains "rye"\n\n under 4 words ')
    page.keyboard.press("Control+Enter")
    expect(status(page)).to_have_text("Running")
    expect(page.get_by_role("main")).to_be_focused()
    expect(listed(page).first).to_contain_text(re.compile("Name a loaf.*Running"))

    model.say("A white loaf")
    failed = button(page, 'contains "rye": failed at iteration 1')
    failed.click()
    expect(panel(page, "Latest")).to_contain_text(re.compile("iteration 2.*s ago"))
    model.say("A rye loaf")
    expect(status(page)).to_have_text("Verified")
    expect(listed(page).first).to_contain_text("Verified")
    expect(panel(page, "Result")).to_contain_text("A rye loaf")
    # The news moved neither the reader's focus nor their choice.
    expect(failed).to_be_focused()
    expect(panel(page, "Evidence at iteration 1")).to_be_visible()


INFERRED = ["under 9 words", "no commas", "all lowercase"]


def start_without_criteria(page, url, model):
    model.say({"criteria": INFERRED})
    start(page, url, "Write about rain")
    expect(status(page)).to_have_text("Needs an answer")


def expect_criteria(page, criteria):
    expect(panel(page, "Criteria").locator(".criterion .text")).to_have_text(criteria)


@pytest.mark.parametrize(
    ("answer", "criteria"),
    [
        ("", INFERRED),
        ('contains "rain", 2 words', ['contains "rain"', "2 words"]),
        ("yes, but also under 5 words", [*INFERRED, "under 5 words"]),
    ],
)
def test_a_question_is_answered(page, url, model, answer, criteria):
    start_without_criteria(page, url, model)
    expect_criteria(page, INFERRED)
    expect(page.get_by_role("main")).not_to_contain_text("--answer")
    model.say("soft rain")
    page.get_by_label("Your answer").fill(answer)
    page.get_by_label("Iterations", exact=True).fill("7")
    button(page, "Answer" if answer else "Yes").click()
    expect(status(page)).to_have_text("Verified")
    expect_criteria(page, criteria)
    expect(panel(page, "Criteria").locator("tfoot td")).to_have_text(str(len(criteria)))
    expect(page.locator(".figures")).to_contain_text("1 of 7")


def test_a_refused_answer_says_why_and_guidance_is_never_a_criterion(page, url, model):
    start_without_criteria(page, url, model)
    page.get_by_label("Your answer").fill("passes: true")
    button(page, "Answer").click()
    expect(page.locator(".banner")).to_contain_text("would run a command, which is not allowed")
    button(page, "Cancel run").click()
    page.get_by_label("Guidance").fill("Think of Bergen.")
    button(page, "Resume").click()
    expect(status(page)).to_have_text("Needs an answer")
    model.say("soft rain")
    button(page, "Yes").click()
    expect(status(page)).to_have_text("Verified")
    expect_criteria(page, INFERRED)
    assert "Think of Bergen." in str(model.requests[-1])


def test_the_form_is_shown_as_understood_before_the_start(page, url, model):
    page.goto(f"{url}#/new")
    understood, task = panel(page, "Understood as"), page.get_by_label("Task", exact=True)
    task.fill("Make parse() accept str | None")
    expect(understood).to_contain_text("put backticks")
    expect(understood).not_to_contain_text("--")
    task.fill("Name a loaf | under 4 words | max:2")
    page.get_by_label("Done means").fill('- contains "rye"\n- is warm, not twee')
    expect(understood.get_by_role("listitem")).to_have_text(
        [
            re.compile("^under 4 words checked by code"),
            re.compile('^contains "rye" checked by code'),
            "is warm, not twee read by a model",
        ]
    )
    expect(understood).to_contain_text("At most 2")
    page.get_by_label("Done means").fill('- contains "rye"')
    model.say("A rye loaf")
    button(page, "Start").click()
    expect(status(page)).to_have_text("Verified")
    expect(page.get_by_role("heading", level=1)).to_have_text("Name a loaf")
    expect_criteria(page, ["under 4 words", 'contains "rye"'])


def test_a_command_is_shown_whole_and_can_be_declined(page, url, model, home, tmp_path):
    command = "touch made; echo give guidance with --answer."
    model.say(call("shell", command=command), "It was not allowed.")
    flags = ["--dir", tmp_path, "--approve", "--json", *model_flags(model)]
    ran = run_iterant("ask", "Make a file", *flags, cwd=tmp_path, ITERANT_HOME=str(home))
    page.goto(f"{url}#/runs/{ran.json['run']}")
    expect(page.locator(".banner > p")).to_have_text(f"May this command run? {command}")
    button(page, "No").click()
    expect(status(page)).to_have_text("Done")
    assert not (tmp_path / "made").exists()


def test_a_limit_is_raised_and_guidance_reaches_the_model(page, url, model):
    model.say("A white loaf")
    start(page, url, "Name a loaf", 'contains "rye"', most="1")
    expect(status(page)).to_have_text("Out of iterations")
    limit = page.get_by_label("Iterations", exact=True)
    expect(limit).to_have_value("2")
    page.get_by_label("Guidance").fill("Think of Finland.")
    limit.fill("1")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_have_text("The run reached its limit; raise that above 1.")

    model.say("A rye loaf")
    limit.fill("3")
    button(page, "Resume").click()
    expect(status(page)).to_have_text("Verified")
    assert "Think of Finland." in str(model.requests[-1])
    open_tab(page, "Timeline")
    expect(panel(page, "Timeline")).to_contain_text("Think of Finland.")


def test_a_run_at_work_is_steered(page, url, model):
    asked, text = len(model.requests), "Think of <b>Finland</b>."
    start(page, url, "Name a loaf", 'contains "rye"')
    model.wait_for(asked + 1)
    page.get_by_label("Steer").fill(text)
    button(page, "Send").click()
    expect(page.locator(".banner")).to_contain_text(f"Not taken: {text}")
    expect(page.get_by_label("Steer")).to_have_value("")
    model.say("A white loaf")
    expect(panel(page, "Decisions")).to_contain_text(f"#2 was given guidance: {text}")
    expect(page.locator(".banner")).not_to_contain_text("Not taken")
    model.say("A rye loaf")
    expect(status(page)).to_have_text("Verified")
    assert text in str(model.requests[-1])
    expect(page.get_by_label("Steer")).to_have_count(0)


def test_a_blocked_worker_is_answered(page, url, model, home, tmp_path):
    model.say("BLOCKED: Which name?")
    flags = ["--check", "test -f rye", "--max", 1, "--json", *model_flags(model)]
    ran = run_iterant("iterate", "Make a file", *flags, cwd=tmp_path, ITERANT_HOME=str(home))
    page.goto(f"{url}#/runs/{ran.json['run']}")
    expect(page.locator(".banner > p").first).to_have_text("Which name?")
    model.say(call("write_file", path="rye", content=""), "Made it.")
    page.get_by_label("Your answer").fill("Call it rye.")
    button(page, "Answer").click()
    expect(status(page)).to_have_text("Verified")
    assert "Which name?\\nGuidance from the user: Call it rye." in str(model.requests[-1])


def test_runs_are_queued_cancelled_and_resumed_with_a_higher_limit(page, url, model):
    asked = len(model.requests)

    def hang(task):
        hung = len(model.requests) + 1
        model.say(Turn(hang=True))
        start(page, url, task, "under 4 words", most="1")
        expect(status(page)).to_have_text("Running")
        model.wait_for(hung)
        return page.url

    def cancel():
        button(page, "Cancel run").click()
        expect(status(page)).to_have_text("Cancelled")

    first = hang("The first one")
    cancel()
    second = hang("The second one")

    start(page, url, "The next one", "under 4 words")
    expect(page.get_by_role("main")).to_contain_text("Waiting for its turn")
    expect(listed(page).first).to_contain_text(re.compile("The next one.*Queued"))
    page.reload()
    button(page, "Cancel run").click()
    expect(page.get_by_role("main")).to_contain_text(re.compile("The next one.*Cancelled"))

    page.goto(first)
    button(page, "Resume").click()
    expect(status(page)).to_have_text("Queued")
    expect(listed(page).filter(has_text="The first one")).to_contain_text("Queued")
    cancel()
    page.goto(second)
    cancel()

    model.say("Far too many words here", "Quick now")
    page.get_by_label("Iterations", exact=True).fill("2")
    button(page, "Resume").click()
    expect(status(page)).to_have_text("Verified")
    assert len(model.requests) == asked + 4


def test_since_the_start_spans_an_edit_of_the_users(page, url, model, home, tmp_path):
    model.say(call("write_file", path="early.txt", content="a"), "Made one.")
    flags = ["--check", "test -f late.txt", "--max", 1, "--json", *model_flags(model)]
    ran = run_iterant("iterate", "Make files", *flags, cwd=tmp_path, ITERANT_HOME=str(home))
    (tmp_path / "mine.txt").write_text("The user's own")
    page.goto(f"{url}#/runs/{ran.json['run']}")
    model.say(call("write_file", path="late.txt", content="b"), "Made the other.")
    button(page, "Resume").click()
    expect(status(page)).to_have_text("Verified")
    button(page, "Since the start").click()
    expect(page.locator(".file > summary code")).to_have_text(["early.txt", "late.txt"])


def test_a_search_finds_a_rows_id_and_words_anywhere_in_a_task(page, url, model, home, tmp_path):
    row = {"id": "SKU-77", "task": f"Name a Brötchen. {'Be brief. ' * 30}Mention caraway."}
    (tmp_path / "sheet.jsonl").write_text(json.dumps(row | {"criteria": ["1 word"]}))
    model.say("Caraway")
    flags = ["--out", "out.jsonl", *model_flags(model)]
    run_iterant("batch", "sheet.jsonl", *flags, cwd=tmp_path, ITERANT_HOME=str(home))
    page.goto(url)
    for text in ("sku-77", "caraway", "mention  BRÖTCHEN"):
        page.get_by_role("searchbox").fill(f"{text} timeout")
        expect(page.get_by_text("No run matches.")).to_be_visible()
        page.get_by_role("searchbox").fill(text)
        expect(listed(page)).to_have_text([re.compile("Brötchen.*SKU-77")])


def test_a_refusal_gives_its_reason_and_keeps_what_was_typed(page, url):
    start(page, url, "Tidy up", "passes: true")
    expect(page.get_by_role("alert")).to_contain_text("start `iterant ui` with --dir . --check")
    expect(page.get_by_role("alert")).to_contain_text("server.allow")
    expect(page.get_by_label("Task", exact=True)).to_have_value("Tidy up")
    page.goto(f"{url}#/runs/0123456789ab")
    expect(page.get_by_role("main")).to_contain_text("There is no such run")


def test_the_list_pages_filters_and_outlasts_a_restart(page, tmp_path):
    with served("ui", home=tmp_path) as url:
        page.goto(url)
        expect(page.get_by_role("main")).to_contain_text("No runs yet")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer.")
    oldest = sample_runs.research(store=tmp_path).run
    for _ in range(50):
        sample_runs.tagline(store=tmp_path, max_iterations=1)

    with served("ui", home=tmp_path, port=urlsplit(url).port):
        expect(listed(page)).to_have_count(50)
        expect(page.get_by_role("alert")).to_have_count(0)
        listed(page).first.get_by_role("link").press("ArrowDown")
        expect(listed(page).nth(1).get_by_role("link")).to_be_focused()
        goal = [re.compile("cheaper flour")]
        for there, back in (("Older", "Newer"), ("Done", "Stopped")):
            button(page, there).click()
            expect(listed(page)).to_have_text(goal)
            button(page, back).click()
            expect(listed(page)).to_have_count(50)
        button(page, "All").click()
        for text, found in (("FLOUR", goal), ("%", []), (oldest[:8], goal)):
            page.get_by_role("searchbox").fill(text)
            expect(listed(page)).to_have_text(found)


def test_a_run_that_waits_for_an_open_agent_is_steered_and_cancelled(page, url, home, tmp_path):
    flags = ["--check", "test -f rye", "--json"]
    ran = run_iterant("hook", "start", "Make a file", *flags, cwd=tmp_path, ITERANT_HOME=str(home))
    page.goto(f"{url}#/runs/{ran.json['run']}")
    expect(status(page)).to_have_text("With the agent")
    page.get_by_label("Steer").fill("Call it rye.")
    button(page, "Send").click()
    expect(page.locator(".banner")).to_contain_text("Not taken: Call it rye.")
    button(page, "Cancel run").click()
    expect(status(page)).to_have_text("Cancelled")
