import gzip
import json
from urllib.request import urlopen

import pytest
from native import LESSONS, SIZING, address, native_frame, saved_explorers
from playwright.sync_api import expect
from site_page import assert_shows, explorers, move, open_page, uncover

from poollab.publish import assets, frames, notebooks
from poollab.show.chart import EXPLORER

# Keeps each answer that Pyodide gives, and hides the stored frames so that it is always asked.
ONLY_PYODIDE = """
const answers = (window.answers = []);
window.Worker = class extends Worker {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({ data }) => data.answer && answers.push(data.answer));
  }
};
const plainFetch = fetch;
window.fetch = (url, ...rest) => /frames/.test(url) ? Promise.reject() : plainFetch(url, ...rest);
"""
# What is too wide for its place: a line of code of 84 characters or fewer.
SCROLLING_CODE = """all => all.filter(pre => pre.scrollWidth > pre.clientWidth)
    .map(pre => pre.textContent).filter(code => !/.{85}/.test(code))"""


def serious_faults(page, theme):
    """What axe-core finds, with every fold open."""
    page.add_script_tag(path=assets.install_packages() / "axe-core" / "axe.min.js")
    # A colour that is still fading from the other theme would be judged too.
    page.add_style_tag(content="* { transition: none !important }")
    page.locator("article details").evaluate_all("all => all.forEach(one => one.open = true)")
    page.emulate_media(color_scheme=theme)
    expect(page.locator("html")).to_have_attribute("data-theme", theme)
    page.wait_for_function(
        "[...document.querySelectorAll('pre.mermaid')].every(p => p.children[0])"
    )
    faults = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        f"{theme}, {fault['id']}: {node['html']}"
        for fault in faults
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]


@pytest.mark.parametrize(
    "path", [*notebooks.all_notebooks(), *sorted(LESSONS.rglob("*.md"))], ids=address
)
def test_a_page_is_whole_and_accessible_and_loads_no_python_unasked(site, page, path):
    asked = []
    page.context.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto(site + address(path))
    assert not page.locator("article details[open]").count()
    uncover(page)
    for plot in page.locator(".poollab-plot").all():
        plot.evaluate("plot => plot.scrollIntoView({behavior: 'instant'})")
        page.wait_for_function(
            "plot => plot.matches('.poollab-is-live:has(.main-svg, .poollab-player)')",
            arg=plot.element_handle(),
        )
    expect(page.locator(".poollab-image:not(:has(svg))")).to_have_count(0)
    for diagram in page.locator("pre.mermaid").all():
        diagram.scroll_into_view_if_needed()
        expect(diagram.locator("svg .node, svg .actor").first).to_be_visible()
    expect(page.locator("article .math:not(:has(.katex-html))")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert not [url for url in asked if "pyodide" in url]
    assert serious_faults(page, "light") == []
    page.set_viewport_size({"width": 1280 - 15, "height": 900})  # less a scroll bar
    assert serious_faults(page, "dark") == []
    assert page.locator("article pre").evaluate_all(SCROLLING_CODE) == []
    assert page.complaints == []


@pytest.mark.parametrize(
    "path",
    [path for path in notebooks.all_notebooks() if EXPLORER in path.read_text(encoding="utf-8")],
    ids=address,
)
def test_every_control_at_each_end_gives_what_python_gives(site, page, path):
    """Pyodide's answer, the stored frame and this Python's answer are all the same."""
    page.add_init_script(ONLY_PYODIDE)
    open_page(page, site + address(path))
    for figure, (explorer, saved) in zip(explorers(page), saved_explorers(path), strict=True):
        assert repr(explorer.chart(explorer.start)) == saved, "the model cells give another chart"
        name = json.loads(figure.locator("script").text_content())["frames"]
        with urlopen(f"{site}_static/poollab/frames/{name}-first.packed") as file:
            stored = json.loads(gzip.decompress(file.read()))
        assert stored["version"] == frames.VERSION
        stops = [len(control["texts"]) for control in explorer.describe()]
        assert len(stored["frames"]) == 1 + sum(stops) - len(stops), "a first move has no frame"

        controls = figure.locator("form :is(input, select)").all()
        positions = list(explorer.start)
        for index, count in enumerate(stops):
            for position in (0, count - 1, explorer.start[index]):
                if position != positions[index]:
                    positions[index] = position
                    move(controls[index], position)
                    frame = native_frame(explorer, positions)
                    assert_shows(figure, frame)
                    assert json.loads(page.evaluate("JSON.stringify(answers.at(-1))")) == frame
                    assert stored["frames"][",".join(map(str, positions))] == frame
    assert page.complaints == []


def test_endless_code_is_stopped_and_the_next_move_works(site, page):
    page.add_init_script(ONLY_PYODIDE)
    # The same limit, but it passes in 2 s.
    page.add_init_script(
        """const plainTimer = setTimeout;
        const slow = (ms) => ms === 20_000 && window.endless;
        window.setTimeout = (then, ms) => plainTimer(then, slow(ms) ? 2000 : ms);
        const send = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (question) {
          window.endless = question.positions[0] === 0;
          send.call(this, endless ? {...question, cells: ["while True: pass\\n0"]} : question);
        };"""
    )
    open_page(page, site + address(SIZING))
    figure, (explorer, _) = explorers(page)[0], next(saved_explorers(SIZING))
    move(figure.locator("form input").first, 0)
    expect(figure.locator(".poollab-status")).to_contain_text("took too long")
    move(figure.locator("form input").first, 9)
    assert_shows(figure, native_frame(explorer, [9, *explorer.start[1:]]))


def test_search_finds_a_lesson_from_the_front_page(site, page):
    page.goto(site)
    page.wait_for_url("**/lessons/welcome.html")
    page.goto(site + "search.html?q=Erlang")
    expect(page.locator("#search-results a", has_text="How big should").first).to_be_visible()
    assert page.complaints == []
