import time

import pytest

from iterant.store.lessons import Lessons


@pytest.fixture
def lessons(store):
    return Lessons(store.database)


def learn(lessons, *texts, agent="a", caller="", goal="", most=10):
    lessons.add(agent, caller, run="r", goal=goal, texts=texts, ttl_hours=1, max_entries=most)


def recall(lessons, about, caller="", hours=1):
    return [lesson.text for lesson in lessons.recall("a", caller, about, ttl_hours=hours, limit=5)]


def test_the_most_relevant_come_first(lessons):
    best, near = "Parsing in dates.py needs a time zone", "A zone of the map was wrongly drawn"
    learn(lessons, best, near, "Bread needs salt", "Cats purr", "Rain falls")
    assert recall(lessons, "Parse the date and its zones") == [best, near]
    learn(lessons, "Use less sugar", goal="Bake a cake")
    assert recall(lessons, "cakes") == ["Use less sugar"]
    assert recall(lessons, "what is the") == recall(lessons, "myself") == []


def test_each_agent_and_caller_has_its_own(lessons):
    learn(lessons, "bread one", caller="ann")
    learn(lessons, "bread two", caller="ann\0")
    learn(lessons, "bread three", agent="b", caller="ann")
    assert (recall(lessons, "bread", "ann"), recall(lessons, "bread")) == (["bread one"], [])
    assert [lesson.text for lesson in lessons.newest("b")] == ["bread three"]


def test_the_oldest_go_and_a_repeat_renews(lessons):
    learn(lessons, "bread one", "bread two", "bread one", "bread three", most=2)
    assert [lesson.text for lesson in lessons.newest()] == ["bread three", "bread one"]
    lessons.forget([lessons.newest()[0].number])
    assert recall(lessons, "bread") == ["bread one"]


def test_they_expire(lessons, monkeypatch):
    learn(lessons, "bread")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 1800)
    assert (recall(lessons, "bread"), recall(lessons, "bread", hours=0.25)) == (["bread"], [])
    monkeypatch.setattr(time, "time", lambda: now + 3601)
    assert recall(lessons, "bread", hours=9) == lessons.newest() == []


def test_text_is_never_a_query(lessons):
    odd = "bread\0\ud800 " + " ".join(f"w{n}" for n in range(200_000))
    learn(lessons, odd)
    assert recall(lessons, f'NOT -bread" & !(x:* | \\ \0 \ud800 NEAR {"y" * 3000}') == [odd]
