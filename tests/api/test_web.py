"""Runs with `web`, on a site of our own: who may turn it on, and `cites its sources`."""

import importlib.util

import pytest
from support import goals
from support.web_site import WebSite

import iterant
from iterant.api.policy import Policy
from iterant.api.request import Caller, new_request
from iterant.config import load_config
from iterant.testing import ScriptedModel, tool_call

CITES = "cites its sources"
GOAL = "Research and summarize the latest trends in AI agents"


@pytest.fixture
def site():
    with WebSite() as site:
        yield site


@pytest.fixture
def web(site, tmp_path):
    return site.options(tmp_path) | {"criteria": [CITES]}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def fetch(url, **more):
    return tool_call("fetch_url", url=url, **more)


def fetch_url(url: str) -> str:
    """A user's own tool."""
    return url


def test_a_goal_searches_reads_and_may_cite_only_what_it_read(site, web):
    read, gone, listed = (f"{site.url}/{path}" for path in ("long-tasks", "survey", "offer"))
    model = goals.Agent(
        tool_call("web_search", query="trends in AI agents"),
        [fetch(read), fetch(gone)],
        goals.claim(result=f"Runs grow ({read}), say {gone} and {listed}."),
        goals.claim(result=f"Runs [grow]({read}#sample)."),
    )
    outcome = iterant.goal(GOAL, model=model, **web)
    assert (outcome.verified, outcome.result) == (True, f"Runs [grow]({read}#sample).")
    last = model.asked("act")[-1]
    assert f"never fetched: {gone}, {listed} (2 of 3 linked)" in last
    assert "from 12 to 55 minutes" in last and "track()" not in last


def test_a_goal_sees_a_page_before_it_may_cite_it(site, web):
    page = f"{site.url}/long-tasks"
    model = goals.Agent(
        [fetch(page), goals.claim(result=f"Runs shrink: {page}")],
        [fetch(page), goals.claim(result=f"Runs grow: {page}")],
    )
    outcome = iterant.goal(GOAL, model=model, **web)
    assert (outcome.verified, outcome.result) == (True, f"Runs grow: {page}")
    assert "before you saw the pages" in model.asked("act")[-1]


def test_a_goal_is_told_of_an_invented_link_when_it_writes_one(site, web, folder):
    page = f"{site.url}/protocols"
    model = goals.Agent(
        fetch(page),
        *(
            tool_call("write_file", path="a.md", content=text)
            for text in ("# Draft", page, f"{page} {page}/invented", page)
        ),
        goals.claim(result="Written."),
    )
    assert iterant.goal("Write a.md on what won", model=model, dir=folder, **web).verified
    before_the_mend = model.asked("act")[-2]
    assert f"a.md: never fetched: {page}/invented" in before_the_mend
    assert "no source is linked" not in before_the_mend


def test_the_same_words_pass_once_their_page_has_been_read(site, web):
    answer = f"One protocol won: {site.url}/protocols, {site.url}/old."
    model = ScriptedModel([answer, fetch(f"{site.url}/old"), answer])
    outcome = iterant.iterate("What won?", model=model, **web)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert "fetch_url in this run" in model.prompts[0]


def test_a_page_of_which_no_text_was_seen_is_not_a_source(site, web):
    page = f"{site.url}/protocols"
    model = ScriptedModel([fetch(page, start=9000), page])
    assert not iterant.iterate("What won?", model=model, max_iterations=1, **web).verified


@pytest.mark.parametrize("ends", [["No link"], []], ids=["at its limit", "within an attempt"])
def test_a_resumed_run_knows_what_it_fetched_and_a_new_run_does_not(site, web, ends):
    page = f"{site.url}/protocols"
    script = [fetch(page), *ends]
    first = iterant.iterate("What won?", model=ScriptedModel(script), max_iterations=1, **web)
    assert first.status != "done"
    assert iterant.resume(first.run, model=ScriptedModel([page]), max_iterations=2).verified
    assert site.visits == ["/protocols"]
    again = iterant.iterate("What won?", model=ScriptedModel([page]), max_iterations=1, **web)
    assert not again.verified


@pytest.mark.parametrize("task", ["Research what won, and write it to notes.md", "What won?"])
def test_a_file_is_held_to_it_where_the_task_or_the_reply_names_one(site, web, folder, task):
    page = f"{site.url}/protocols"
    script = [fetch(page)]
    for text, reply in (
        (f"{page} {page}/invented", f"See notes.md and {page}"),
        (page, "notes.md"),
    ):
        script += [tool_call("write_file", path="notes.md", content=text), reply]
    outcome = iterant.iterate(task, model=ScriptedModel(script), dir=folder, **web)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert (folder / "notes.md").read_text().strip() == page


@pytest.mark.parametrize(
    ("task", "place"),
    [
        ("Write a.md and b.md on what won", "b.md"),
        ("Write a report on what won", "b.md"),
        ("Research what won, keeping notes in a.md, and tell me", "the reply"),
        ("Write a.md on what won", "the reply"),
    ],
)
def test_an_invented_link_fails_wherever_the_run_wrote_it(site, web, folder, task, place):
    page, invented = f"{site.url}/protocols", f"{site.url}/invented"
    texts = {"a.md": page, "b.md": page, "the reply": page, place: f"{page} {invented}"}
    writes = [tool_call("write_file", path=name, content=texts[name]) for name in ("a.md", "b.md")]
    model = ScriptedModel([fetch(page), writes, texts["the reply"]])
    outcome = iterant.iterate(task, model=model, dir=folder, max_iterations=1, **web)
    assert not outcome.verified
    assert outcome.criteria[0].evidence == f"{place}: never fetched: {invented} (1 of 2 linked)"


def test_a_link_elsewhere_does_not_stand_for_one_in_the_result(site, web, folder):
    page = f"{site.url}/protocols"
    script = [fetch(page), tool_call("write_file", path="a.md", content="One won."), page]
    task = "Write a.md on what won"
    outcome = iterant.iterate(
        task, model=ScriptedModel(script), dir=folder, max_iterations=1, **web
    )
    assert (outcome.verified, outcome.criteria[0].evidence) == (False, "a.md: no source is linked")


def test_a_file_keeps_the_links_that_it_had(site, web, folder):
    page, old = f"{site.url}/protocols", f"[Home]({site.url}/home)\n"
    (folder / "README.md").write_text(old)
    script = [fetch(page), tool_call("write_file", path="README.md", content=old + page), "Done"]
    task = "Add what won to README.md"
    assert iterant.iterate(task, model=ScriptedModel(script), dir=folder, **web).verified


def test_a_config_s_fetch_url_is_a_way_to_fetch(site, tmp_path):
    (config := tmp_path / "a.yml").write_text(
        "{tools: [fetch_url], allow_private_hosts: [127.0.0.1]}"
    )
    model = ScriptedModel([fetch(f"{site.url}/café"), f"{site.url}/café"])
    assert iterant.ask("What is new?", criteria=[CITES], config=config, model=model).verified


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"web": True, "searxng": "localhost:8888"}, "must be a URL"),
        ({"searxng": "http://ann:hunter2@localhost"}, "no user name, password"),
        ({"web": True, "tools": [fetch_url]}, "Two tools are called fetch_url"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(folder, options, said):
    model = ScriptedModel([])
    with pytest.raises(iterant.UsageError, match=said):
        iterant.iterate(GOAL, criteria=[CITES], model=model, dir=folder, **options)
    assert (model.prompts, list(folder.iterdir())) == ([], [])


def test_where_nothing_fetches_the_sources_are_judged():
    ruling, seen = {"quote": "Darwin, 1859", "reason": "It cites a book.", "passed": True}, []
    model = ScriptedModel(["Species change (Darwin, 1859).", ruling])
    outcome = iterant.iterate("Explain evolution", [CITES], model=model, on_event=seen.append)
    assert (outcome.status, outcome.verified) == ("done", False)
    assert any("--web" in getattr(event, "text", "") for event in seen)


def test_without_ddgs_a_searxng_is_needed(site, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "ddgs" else find(n))
    with pytest.raises(iterant.UsageError, match=r"needs the web extra.*--searxng"):
        iterant.ask("Hello", web=True, model=ScriptedModel([]))
    assert iterant.ask("Hello", web=True, searxng=site.url, model=ScriptedModel(["Hi"])).result


def test_a_searxng_on_this_machine_does_not_open_the_machine_to_fetch_url(site):
    model = ScriptedModel(
        [[tool_call("web_search", query="protocols"), fetch(f"{site.url}/protocols")], "No"]
    )
    iterant.ask("What won?", web=True, searxng=site.url, model=model)
    assert (len(site.searches), site.visits) == (1, [])
    assert "allow_private_hosts" in model.prompts[-1]


def test_an_agent_is_given_nothing_and_the_user_is_told(folder):
    request = new_request(
        "iterate", "Go", {"web": True, "agent": "true", "checks": "true"}, Caller(folder)
    )
    assert request.dependencies.open_tools is None
    assert "The agent has its own" in request.notices[0]


def test_only_a_config_that_the_user_named_turns_it_on(site, folder):
    (config := folder / "iterant.yml").write_text(f"web: true\nsearxng: {site.url}\n")

    def request(**given):
        return new_request("ask", "Go", {"model": ScriptedModel([]), **given}, Caller(folder))

    found, named = request(), request(config=config)
    assert (found.settings.web, found.settings.searxng) == (False, None)
    assert "web is left out" in found.notices[0] and "--config iterant.yml" in found.notices[0]
    assert (named.settings.web, named.settings.searxng, named.notices) == (True, site.url, [])
    with pytest.raises(iterant.UsageError, match="would go to public engines"):
        request(web=True)
    assert "web" not in Policy({}, load_config(None, folder)).options("ask", {})
    assert Policy({}, load_config(config, folder)).options("ask", {})["searxng"] == site.url


@pytest.mark.parametrize("asked", [{"web": True}, {"searxng": "http://127.0.0.1"}])
def test_a_remote_caller_cannot_set_it(asked):
    with pytest.raises(iterant.UsageError, match="Only the server's operator"):
        Policy({}, None).options("ask", asked)
