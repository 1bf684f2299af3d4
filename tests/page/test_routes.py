"""The page under `serve`, where keys say who sees what; and requests that make no sense."""

import httpx2
import pytest
from playwright.sync_api import expect
from support.browsing import button, listed, served, status
from support.chat_server import ChatServer
from support.command import model_flags, wait_until

ANN, BOB = "ann-Zq81+xk3Lm0Vw9/Tb2Hs", "bob-Rr47Np5Yc6Ju1Ge8Kd"
CAT = "cat-Hd62Wq0Ef7Ik4Os9Ay"
CONFIG = f"""
security:
  auth:
    api_key:
      header_name: X-Team-Key
      keys: [{{key: "{ANN}"}}, {{key: "{BOB}"}}, {{key: "{CAT}"}}]
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    home = tmp_path_factory.mktemp("routes")
    (home / "iterant.yml").write_text(CONFIG)
    with (
        ChatServer(lambda body: "A rye loaf") as model,
        served("serve", "--max", 3, *model_flags(model), home=home) as url,
    ):
        yield url


def ask(url, key, path, body=None):
    method = "GET" if body is None else "POST"
    headers = {"X-Team-Key": key}
    return httpx2.request(method, f"{url}api/{path}", json=body, headers=headers, timeout=60)


@pytest.fixture(scope="module")
def run(url):
    """Ann's, which has ended short."""
    task = {"strategy": "iterate", "text": "Name a loaf | under 2 words | max:1"}
    run = ask(url, ANN, "runs", task).json()["run"]
    wait_until(lambda: ask(url, ANN, f"runs/{run}").json().get("run", {}).get("outcome"))
    return run


def test_the_page_asks_for_a_key_and_shows_only_its_runs(page, url, run):
    page.goto(f"{url}#/runs/{run}")
    page.get_by_label("Key").fill("a guess")
    button(page, "Open").click()
    expect(page.get_by_role("alert")).to_have_text("The server did not accept that key.")
    page.get_by_label("Key").fill(BOB)
    button(page, "Open").click()
    expect(page.get_by_role("main")).to_contain_text("There is no such run")
    expect(page.get_by_text("No runs yet.")).to_be_visible()


def test_a_key_in_the_address_is_used_and_removed(page, url, run):
    page.goto(f"{url}#key={ANN}")
    listed(page).get_by_role("link").click()
    expect(status(page)).to_have_text("Out of iterations")
    page.go_back()
    assert page.url == f"{url}#/"


def test_a_limit_is_offered_up_to_the_servers_and_no_further(page, url):
    task = {"strategy": "iterate", "text": "Name a bun | under 2 words | max:2"}
    page.goto(f"{url}#key={CAT}")
    page.goto(f"{url}#/runs/{ask(url, CAT, 'runs', task).json()['run']}")
    expect(page.get_by_label("Iterations", exact=True)).to_have_value("3")
    expect(page.get_by_label("Time", exact=True)).to_have_count(0)
    button(page, "Resume").click()
    expect(page.get_by_role("main")).to_contain_text("cannot go further")
    expect(button(page, "Resume")).to_have_count(0)


def test_nothing_of_one_keys_is_left_for_the_next(page, url, run):
    page.goto(f"{url}#key={ANN}")
    listed(page).get_by_role("link").click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.url == f"{url}#/"
    assert ANN not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    page.goto(f"{url}#key={ANN}")
    expect(listed(page)).to_have_count(1)

    page.route("**/api/runs?*", lambda route: route.abort())  # so no answer hides what is left
    page.goto(f"{url}#key={BOB}")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(listed(page)).to_have_count(0)


def test_anothers_run_looks_like_none_at_all(url, run):
    items = ask(url, ANN, f"runs/{run}").json()["items"]
    attempt = next(item["position"] for item in items if item["kind"] == "Evaluated")
    changes = f"/changes?attempt={attempt}&against=previous"
    assert ask(url, ANN, f"runs/{run}{changes}").json()["lines"]
    posts = ("/resume", {}), ("/cancel", {}), ("/steer", {"text": "Go"})
    for path, body in (("", None), (changes, None), *posts):
        theirs, none = (ask(url, BOB, f"runs/{each}{path}", body) for each in (run, "0" * 12))
        assert (theirs.status_code, theirs.text) == (404, none.text)
        assert ask(url, "wrong", f"runs/{run}{path}", body).status_code == 401
    assert ask(url, BOB, f"runs?text={run}").json()["runs"] == []


def test_a_follower_gets_only_the_news_and_never_the_models_address(url, run):
    whole = ask(url, ANN, f"runs/{run}")
    assert "127.0.0.1" not in whole.text
    later = ask(url, ANN, f"runs/{run}?after=3").json()
    assert later["items"] == [item for item in whole.json()["items"] if item["position"] > 3]
    assert ask(url, ANN, f"runs/{run}?after={later['position']}").json()["items"] == []


@pytest.mark.parametrize(
    ("path", "body", "code", "words"),
    [
        ("runs?show=some", None, 400, "show"),
        ("runs?text=%00", None, 400, "text"),
        ("runs/%00", None, 404, "no such run"),
        ("runs/RUN?after=99999999999999999999", None, 400, "after"),
        ("runs/RUN/changes?attempt=1&against=start", None, 400, "not an attempt"),
        ("runs", {"strategy": "iterate", "text": " "}, 400, "empty"),
        ("runs", {"strategy": "iterate", "text": "Go", "dir": "."}, 400, "dir"),
        ("preview", {"strategy": "goal", "text": "Go", "max_iterations": 4}, 400, "limit"),
        ("runs", [], 400, "The request"),
        ("runs/RUN/steer", {"text": "Go"}, 400, "has ended"),
        ("runs/RUN/steer", {"text": "x" * 10_001}, 400, "10,000"),
        ("runs/RUN/resume", {"timeout": "soon"}, 400, "soon"),
        ("runs/RUN/resume", {"max_iterations": 1000}, 400, "limit"),
    ],
)
def test_a_bad_request_gets_a_sentence(url, run, path, body, code, words):
    answer = ask(url, ANN, path.replace("RUN", run), body)
    assert answer.status_code == code
    assert words in answer.json()["error"]


@pytest.mark.parametrize("action", ["cancel", "steer"])
def test_only_json_is_taken_and_the_page_cannot_be_framed(url, run, action):
    as_form = httpx2.post(
        f"{url}api/runs/{run}/{action}", content="{}", headers={"X-Team-Key": ANN}
    )
    assert as_form.status_code == 415
    home = httpx2.get(url.removesuffix("/"), follow_redirects=True)
    assert "frame-ancestors 'none'" in home.headers["content-security-policy"]
    assert httpx2.get(f"{url}routes.py").status_code == 404
