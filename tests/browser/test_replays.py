import gliding
import pytest
from native import SIZING, address
from playwright.sync_api import expect

from support.waiting import until


@pytest.fixture
def plot(site, page):
    page.goto(site + address(SIZING))
    plot = page.locator(".poollab-plot").first
    plot.scroll_into_view_if_needed()
    return plot


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_play_runs_the_replay_to_its_end_and_glides_only_if_allowed(plot, page, motion):
    page.emulate_media(reduced_motion=motion)
    expect(plot.locator(".slider-group > .slider-label")).to_have_text("start")
    glided = gliding.watch(plot)
    plot.locator(".updatemenu-button", has_text="Play").click()
    expect(plot.locator(".slider-group > .slider-label")).to_have_text("240 ms")
    assert glided() == (motion == "no-preference")


def test_pausing_a_replay_is_no_error(plot, page):
    moment = plot.locator(".slider-group > .slider-label")
    plot.locator(".updatemenu-button", has_text="Play").click()
    expect(moment).not_to_have_text("start")
    for button in ("Pause", "Play"):
        plot.locator(".updatemenu-button", has_text=button).click()
    expect(moment).to_have_text("240 ms")
    assert page.complaints == []


def test_a_replay_keeps_its_timeline_while_it_moves(plot):
    bars = plot.locator(".barlayer .point path")
    expect(bars).to_have_count(24 + 20)  # all hold a connection, and all but four wait for it
    plot.locator(".updatemenu-button", has_text="Play").click()
    expect(plot.locator(".slider-group > .slider-label")).to_have_text("240 ms")
    assert bars.count() == 24 + 20


def test_a_jump_in_mid_glide_shows_the_moment_that_was_asked_for(plot, page):
    dots = plot.locator(".x2y2 .point")
    expect(dots).to_have_count(24)
    places = "dots => dots.map(dot => [dot.getCTM().e, dot.getCTM().f].map(Math.round))"
    at_the_start = dots.evaluate_all(places)
    plot.locator(".updatemenu-button", has_text="Play").click()
    until(lambda: dots.evaluate_all(places) != at_the_start)
    plot.locator(".slider-rail-touch-rect").click(position={"x": 2, "y": 8})
    expect(plot.locator(".slider-group > .slider-label")).to_have_text("start")
    page.wait_for_timeout(1000)  # a glide that was left running would have ended
    assert dots.evaluate_all(places) == at_the_start
