"""The replay page, in a real browser."""

import dataclasses
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from jaxenv import viewer
from tests.viewer.test_replay import FORMAT_2

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = '</script><script>document.body.remove()</script><!-- <img src=x> & "REPLAY_DATA"'

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="Chromium is not on the PATH")


def commentary():
    """Seat 0 gathers on every step, and has a network that decides on the first. Seat 1 errs on step 102."""
    gathered, is_refused = np.zeros((205, 2), np.float32), np.zeros((205, 2), bool)
    value, log_prob = np.full((2, 205, 2), np.nan, np.float32)
    gathered[:, 0], is_refused[102, 1], value[0, 0], log_prob[0, 0] = 0.5, True, 1.25, np.log(0.4)
    rewards = {"gather": gathered, "never paid": 0 * gathered}
    return viewer.Commentary(rewards, {HOSTILE: is_refused}, {"value": value, "log_prob": log_prob})


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "replay.html"
    replay = viewer.load_replay(FORMAT_2)
    recording = replay.recording._replace(unread_params=("params.<b>",))
    replay = dataclasses.replace(
        replay, players=("worker_rush", HOSTILE), recording=recording, commentary=commentary()
    )
    with pytest.warns(viewer.DriftWarning):
        viewer.save_html(replay, path, 42)
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: problems.extend(
                {request.url} - {path.as_uri()} if request.url[:5] != "data:" else []
            ),
        )
        page.clock.install(time=0)
        page.clock.pause_at(1)
        page.goto(path.as_uri())
        yield page
        assert not problems


def test_a_name_stays_text(page):
    assert page.locator("#score tr").nth(1).locator("td").nth(1).text_content() == HOSTILE
    assert page.locator("img").count() == 1


def test_the_page_says_that_a_replay_drifted(page):
    expect(page.get_by_role("alert")).to_contain_text(
        "may have drifted in part: the game no longer has params.<b>"
    )


def test_scrubbing_shows_the_frame_and_the_score(page):
    page.locator("#position").fill("0")
    first = page.locator("#frame").screenshot()
    page.locator("#position").fill("41")
    expect(page.locator("#step")).to_have_text("205 / 205")
    assert page.locator("#score tr").first.locator("td").all_text_contents()[2:] == [
        f"{viewer.load_replay(FORMAT_2).returns[0]:g}",
        "won",
    ]
    assert page.locator("#frame").screenshot() != first


def test_play_and_pause(page):
    page.locator("#position").fill("0")
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(500)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(500)
    expect(page.locator("#step")).to_have_text("50 / 205")
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(5000)
    expect(page.locator("#step")).to_have_text("205 / 205")
    expect(page.locator("#play")).to_have_text("Play")


def test_the_keys_step_and_jump(page):
    for key, step in [
        ("Home", 0),
        ("ArrowRight", 5),
        ("Shift+ArrowRight", 55),
        ("ArrowLeft", 50),
        ("End", 205),
    ]:
        page.keyboard.press(key)
        expect(page.locator("#step")).to_have_text(f"{step} / 205")


def test_a_seat_shows_its_orders_their_probability_its_rewards_and_its_value(page):
    page.locator("#score tr").first.click()
    page.keyboard.press("Home")
    expect(page.locator("#legend")).to_contain_text("worker")
    expect(page.locator("#orders li").first).to_contain_text("produce worker")
    expect(page.locator("#orders li").first).to_contain_text("probability 40%")
    expect(page.locator("#valueKey")).to_contain_text("value 1.25")
    plot = page.locator("#rewardPlot")
    plot.click(position={"x": plot.bounding_box()["width"] * 305 / 560, "y": 40})
    expect(page.locator("#step")).to_have_text("100 / 205")
    assert page.locator("#rewardKey span").all_text_contents() == ["gather 50"]


def test_a_key_finds_the_next_refusal_of_a_seat(page):
    page.locator("#score tr").first.click()
    for key in ("Home", "ArrowDown", "r"):
        page.keyboard.press(key)
    expect(page.locator("#step")).to_have_text("100 / 205")
    assert page.locator("#orders .refused").all_text_contents() == [f" (refused: {HOSTILE})"]
    expect(page.locator("#valuePanel")).to_be_hidden()
