import json

import pytest
from native import LESSONS, SIZING, address, saved_explorers
from playwright.sync_api import expect

from poollab.publish import assets, notebooks
from poollab.show.chart import EXPLORER


def move(control, position):
    match control.get_attribute("type"):
        case "range":
            control.fill(str(position))
        case "checkbox":
            control.set_checked(bool(position))
        case _:
            control.select_option(index=position)


def points(traces):
    return [[trace.get(key) for key in ("x", "y", "base")] for trace in traces]


def assert_shows(figure, chart):
    expect(figure.locator(".poollab-says")).to_have_text(chart.says)
    rows = figure.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert rows == chart.table.rows
    drawn = figure.locator(".poollab-plot").evaluate("plot => JSON.stringify(plot.data)")
    assert points(json.loads(drawn)) == points(json.loads(json.dumps(chart.figure["data"])))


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
    for plot in page.locator(".poollab-plot").all():
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".main-svg").first).to_be_visible()
    for diagram in page.locator("pre.mermaid").all():
        diagram.scroll_into_view_if_needed()
        expect(diagram.locator("svg .node, svg .actor").first).to_be_visible()
    expect(page.locator("article .math:not(:has(.katex-html))")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert not page.locator("article details[open]").count()
    assert not [url for url in asked if "pyodide" in url]
    assert serious_faults(page, "light") == []
    page.set_viewport_size({"width": 1280, "height": 900})
    assert serious_faults(page, "dark") == []
    assert page.complaints == []


@pytest.mark.parametrize(
    "path",
    [path for path in notebooks.all_notebooks() if EXPLORER in path.read_text(encoding="utf-8")],
    ids=address,
)
def test_every_control_at_each_end_gives_what_python_gives(site, page, path):
    page.goto(site + address(path))
    figures = page.locator(".poollab-figure:has(form)").all()
    for figure, (explorer, saved) in zip(figures, saved_explorers(path), strict=True):
        default = explorer.chart(explorer.start)
        assert repr(default) == saved, "the model cells alone do not give the saved chart"
        controls = figure.locator("form :is(input, select)").all()
        positions = list(explorer.start)
        for index, described in enumerate(explorer.describe()):
            last = len(described["texts"]) - 1
            for position in (0, last, described["start"]):
                if position != positions[index]:
                    positions[index] = position
                    move(controls[index], position)
                    expect(figure).to_have_attribute("data-state", "live")
                    assert_shows(figure, explorer.chart(positions))
    assert page.complaints == []


def test_the_default_chart_stays_while_python_loads_and_if_it_fails(site, page):
    held = []
    page.context.route("**/worker.js", lambda route: held.append(route))
    page.goto(site + address(SIZING))
    figure = page.locator(".poollab-figure:has(form)").first
    explorer, _ = next(saved_explorers(SIZING))
    figure.scroll_into_view_if_needed()
    expect(figure.locator(".main-svg").first).to_be_visible()

    with page.context.expect_event("request", lambda request: "worker.js" in request.url):
        move(figure.locator("input"), 23)
    expect(figure.get_by_role("status")).to_contain_text("Loading Python")
    assert_shows(figure, explorer.chart(explorer.start))

    held[0].abort()
    expect(figure.get_by_role("status")).to_contain_text("Python did not load")
    expect(figure.locator(".poollab-readout")).to_have_text("4")
    assert_shows(figure, explorer.chart(explorer.start))

    page.context.unroute("**/worker.js")
    page.context.route("**/*.wasm.packed", lambda route: route.fulfill(status=404, body="no"))
    with page.context.expect_event("response", lambda response: response.status == 404):
        move(figure.locator("input"), 23)
    expect(figure).to_have_attribute("data-state", "failed")

    page.context.unroute("**/*.wasm.packed")
    move(figure.locator("input"), 7)
    expect(figure).to_have_attribute("data-state", "live")
    assert_shows(figure, explorer.chart([7]))


def test_endless_code_is_stopped_and_the_next_move_works(site, page):
    def with_an_endless_loop(route):
        line = r"def morning(size=4):\n"
        html = route.fetch().text().replace(line, line + r"    while size == 1: pass\n")
        route.fulfill(body=html, content_type="text/html")

    page.route(f"**/{address(SIZING)}", with_an_endless_loop)
    page.goto(site + address(SIZING))
    figure = page.locator(".poollab-figure:has(form)").first
    move(figure.locator("input"), 0)
    expect(figure.get_by_role("status")).to_contain_text("took too long")
    move(figure.locator("input"), 23)
    expect(figure.locator(".poollab-says")).to_contain_text("A pool of 24 takes 40 ms")


def test_the_keyboard_steps_and_plays_a_replay_and_moves_a_slider(site, page):
    page.goto(site + address(SIZING))
    page.locator(".poollab-plot").first.scroll_into_view_if_needed()
    moment = page.get_by_role("slider", name="Moment")
    moment.press("ArrowRight")
    expect(moment).to_have_attribute("aria-valuetext", "0 ms")
    page.get_by_role("button", name="Play").press("Enter")
    expect(moment).to_have_attribute("aria-valuetext", "240 ms")
    page.get_by_role("slider", name="size", exact=True).press("End")
    expect(page.locator(".poollab-says", has_text="A pool of 24 takes")).to_be_visible()


def test_search_finds_a_lesson_from_the_front_page(site, page):
    page.goto(site)
    page.wait_for_url("**/lessons/welcome.html")
    page.goto(site + "search.html?q=Erlang")
    expect(page.locator("#search-results a", has_text="How big should").first).to_be_visible()
    assert page.complaints == []
