"""The number of `optimize` against attempts."""

import random

from playwright.sync_api import expect
from support.browsing import open_tab, panel
from support.command import run_iterant

import iterant
from iterant.testing import ScriptedModel


def test_a_shared_page_draws_the_attempts_and_the_noise(page, tmp_path):
    chance = random.Random(2)
    replies = ["20.1", "15", "<b>oops</b>", "22", "15.1", "9", "12"]
    iterant.optimize(
        "Lower the latency",
        start="20",
        minimize=lambda text: float(text) + chance.gauss(0, 0.5),
        model=ScriptedModel(replies),
        max_iterations=len(replies),
    )
    assert run_iterant("show", "last", "--html", "run.html", cwd=tmp_path).code == 0
    page.goto((tmp_path / "run.html").as_uri())
    chart = panel(page, "Metric")
    expect(chart).to_contain_text("a confirmed gain of")
    kept = chart.locator("circle.good")
    expect(kept).to_have_count(3)
    expect(chart.locator("circle:not(.good)")).to_have_count(4)
    expect(chart.locator(".failed")).to_contain_text("<b>oops</b>")
    tops = [dot.bounding_box()["y"] for dot in kept.all()]
    assert tops == sorted(tops)
    band, start = chart.locator(".band").first.bounding_box(), kept.first.bounding_box()
    assert band["y"] < start["y"] + start["height"] / 2 < band["y"] + band["height"]
    trials = panel(page, "Attempts").get_by_role("listitem")
    expect(trials.locator(".tag")).to_have_text(["kept", *["dropped"] * 3, "kept", "dropped"])
    expect(trials.last).to_contain_text("worse than the best")
    open_tab(page, "Timeline")
    expect(panel(page, "Timeline")).to_contain_text("dropped: worse than the best")
