"""A figure is never blank, and never the answer for other settings, whatever fails to load."""

from pathlib import Path

import pydata_sphinx_theme
import pytest
from native import SIZING, address, native_frame, saved_explorers
from playwright.sync_api import expect
from site_page import assert_shows, explorers, move, open_page


@pytest.fixture
def steady():
    """Lesson 03's last explorer: a plotly chart, with too many combinations to store them all."""
    return list(saved_explorers(SIZING))[-1][0]


def moved(explorer, *positions):
    return native_frame(explorer, [*positions, *explorer.start[len(positions) :]])


def test_a_first_move_needs_neither_plotly_nor_python_and_both_come_later(site, page, steady):
    asked, held = [], []
    page.context.on("request", lambda request: asked.append(request.url))
    page.context.route("**/plotly/*", lambda route: held.append(route))
    open_page(page, site + address(SIZING))
    figure = explorers(page)[-1]
    size, rate = figure.locator("form input").all()[:2]
    says, status = figure.locator(".poollab-says"), figure.locator(".poollab-status")
    size.press("Home")
    assert_shows(figure, moved(steady, 0), live=False)
    still_box = figure.locator(".poollab-plot").bounding_box()

    move(rate, 2)
    expect(status).to_contain_text("Loading Python")
    expect(says).to_be_hidden()
    assert not [url for url in asked if "worker" in url], "Python must wait for plotly"

    page.context.route("**/python_stdlib.zip", lambda route: route.abort(), times=1)
    (plotly,) = held
    plotly.continue_()
    expect(status).to_contain_text("Python did not load")
    expect(says).to_be_hidden()
    expect(figure.locator(".poollab-drawn")).to_be_hidden()
    figure.get_by_role("button", name="Go back to the last chart").click()
    expect(rate).to_have_value(str(steady.start[1]))
    assert_shows(figure, moved(steady, 0))
    assert figure.locator(".poollab-plot").bounding_box()["height"] == still_box["height"]

    move(rate, 2)
    assert_shows(figure, moved(steady, 0, 2))
    page.emulate_media(media="print", color_scheme="dark")
    assert_shows(figure, moved(steady, 0, 2), live=False)
    expect(figure.locator(".poollab-image > svg")).to_have_css("color", "rgb(34, 34, 34)")


def test_all_recovers_when_the_network_is_back(site, page, steady):
    page.context.route("**/*.packed", lambda route: route.abort())
    open_page(page, site + address(SIZING))
    figure = explorers(page)[-1]
    figure.scroll_into_view_if_needed()
    expect(figure.locator(".poollab-notice")).to_contain_text("the chart library did not load")
    expect(figure.locator(".poollab-image > svg")).to_be_visible()
    move(figure.locator("form input").first, 0)
    expect(figure).to_have_attribute("data-state", "failed")

    page.context.set_offline(True)
    page.context.unroute("**/*.packed")
    page.context.set_offline(False)
    assert_shows(figure, moved(steady, 0))
    expect(figure.locator(".poollab-notice")).to_be_empty()


def test_without_its_script_a_page_has_stills_and_can_try_again(site, page, steady):
    page.route("**/page.js*", lambda route: route.abort())
    open_page(page, site + address(SIZING))
    figure = explorers(page)[-1]
    for plot in page.locator(".poollab-plot").all():
        expect(plot.locator("svg").first).to_be_visible()
    size = figure.locator("form input").first
    expect(size).to_be_disabled()
    size.evaluate("input => input.value = 0")  # as a browser restores a form
    page.unroute("**/page.js*")
    figure.locator(".poollab-unready button").dispatch_event("click")
    figure.scroll_into_view_if_needed()
    assert_shows(figure, moved(steady, 0))

    size.evaluate("input => input.value = 1")  # and as it does on Back
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    assert_shows(figure, moved(steady, 1))


def test_a_chart_that_was_covered_while_the_window_changed_fits(site, page):
    open_page(page, site + address(SIZING))
    plot = page.locator(".poollab-spoiler .poollab-is-chart").first
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".main-svg").first).to_be_visible()
    page.get_by_role("button", name="Cover the results again").dispatch_event("click")
    expect(plot).to_be_hidden()
    page.set_viewport_size({"width": 375, "height": 800})
    page.get_by_role("button", name="Uncover all").dispatch_event("click")
    plot.scroll_into_view_if_needed()
    width = plot.evaluate("plot => plot.clientWidth")
    expect(plot.locator(".main-svg").first).to_have_attribute("width", str(width))


def test_the_trimmed_style_sheet_gives_a_page_the_same_styles(site, page):
    every_style = """async () => {
        await document.fonts.ready;
        document.getAnimations().forEach((one) => one.transitionProperty && one.finish());
        const names = ["display", "content", "font", "color", "background", "margin", "padding"];
        return [...document.querySelectorAll("body :not(svg *, .katex *, pre *)")]
            .flatMap((one) => [null, "::before"].map((part) => getComputedStyle(one, part)))
            .map((style) => names.map((name) => style[name]).join());
    }"""
    whole = Path(pydata_sphinx_theme.__file__).parent.rglob("pydata-sphinx-theme.css")
    page.goto(site + "lessons/summary.html")
    trimmed = page.evaluate(every_style)
    page.route("**/pydata-sphinx-theme.css*", lambda route: route.fulfill(path=next(whole)))
    page.goto(site + "lessons/summary.html")
    assert next(whole, None) is None, "the theme's own sheet was not used"
    assert page.evaluate(every_style) == trimmed
