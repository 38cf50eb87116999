"""The replay page, in a real browser."""

import dataclasses
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from jaxenv import viewer
from tests.viewer.test_replay import FORMAT_2

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = '</script><script>document.body.remove()</script><!-- <img src=x> & "REPLAY_DATA"'

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="Chromium is not on the PATH")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "replay.html"
    replay = viewer.load_replay(FORMAT_2)
    recording = replay.recording._replace(unread_params=("params.<b>",))
    with pytest.warns(viewer.DriftWarning):
        viewer.save_html(
            dataclasses.replace(replay, players=("worker_rush", HOSTILE), recording=recording), path, 42
        )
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
