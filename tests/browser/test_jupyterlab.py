import re

import notebook_page as ui
import pytest
from jupyter_lab import started
from native import SIZING, saved_explorers
from playwright.sync_api import expect

from poollab.publish import notebooks
from support.waiting import until


def test_sliders_redraw_and_a_saved_notebook_reopens_on_its_chart(page, tmp_path):
    (morning, _), (steady, _) = saved_explorers(SIZING)
    with started(tmp_path) as lab:
        lab.open(page)
        ui.menu(page, "Run", "Run All Cells")
        for explorer, text in [(morning, "explore(morning"), (steady, "# Add the sliders")]:
            cell = ui.cell_with(page, text)
            positions = list(explorer.start)
            for index, control in enumerate(explorer.describe()):
                for direction, position in [(-1, 0), (1, len(control["texts"]) - 1)]:
                    ui.drag_to_end(cell.locator(".noUi-handle").nth(index), direction)
                    positions[index] = position
                    ui.expect_drawn(cell, explorer.chart(positions))
        file = lab.folder / SIZING.name
        ui.type_into(cell, "# the end")
        until(lambda: "# the end" in file.read_text(encoding="utf-8"), seconds=90)
        assert "widget-view" not in file.read_text(encoding="utf-8")
        assert page.complaints == []
        page.goto("about:blank")

    with started(tmp_path) as lab:
        page.context.route("**/api/sessions*", lambda route: route.fulfill(json=[]))
        page.goto(lab.url())
        expect(page.locator(".jp-Notebook")).to_be_visible()
        page.locator(".jp-Dialog button").last.click()  # it reports that no kernel started
        cell = ui.cell_with(page, "explore(morning")
        expect(cell.locator(".poollab-says")).to_have_text(morning.chart(morning.start).says)
        expect(cell.locator(".plot-img, .main-svg").filter(visible=True).first).to_be_visible()
        expect(cell).to_contain_text("Turn on its controls")
        expect(cell.locator(".jupyter-widgets")).to_have_count(0)


def test_the_keyboard_alone_moves_a_slider_and_plays_the_picture(page, tmp_path):
    page.emulate_media(reduced_motion="reduce")
    with started(tmp_path) as lab:
        lab.open(page)
        ui.menu(page, "Run", "Run All Cells")
        cell = ui.cell_with(page, "explore(morning")
        expect(cell.locator(".noUi-handle").first).to_be_visible()
        # Run All takes the focus as it ends.
        last = [cell for cell in notebooks.read(SIZING).cells if cell.cell_type == "code"][-1]
        ui.unfold_all(page)
        prompt = ui.cell_with(page, last.source.splitlines()[-1]).locator(".jp-InputPrompt")
        expect(prompt).to_have_text(f"[{last.execution_count}]:")

        ui.uncover_all(page)
        cell = ui.cell_with(page, "picture(run, chart=")
        cell.locator(".jp-InputPrompt").click()
        time = cell.get_by_role("slider", name="Time")
        tab_to(time)
        page.keyboard.press("Home")
        page.keyboard.press("ArrowRight")
        expect(time).to_have_attribute("aria-valuetext", "At 0 ms: 20 waiting, 4 in use, 0 served.")
        tab_to(cell.get_by_role("button", name="Play"), "Shift+Tab")
        page.keyboard.press("Enter")
        expect(time).to_have_attribute("aria-valuetext", re.compile("At 240 ms: .* 24 served"))

        # It was drawn while it was covered.
        cell = ui.cell_with(page, "# Draw the throughput")
        chart = cell.locator(".main-svg").first
        until(lambda: chart.bounding_box()["width"] > 0.8 * cell.bounding_box()["width"])

        cell = ui.cell_with(page, "explore(morning")
        cell.locator(".jp-InputPrompt").click()
        tab_to(cell.locator(".noUi-handle").first)
        page.keyboard.press("End")
        expect(cell.locator(".poollab-says")).to_contain_text("A pool of 24 takes")


def tab_to(control, key="Tab"):
    for _ in range(20):
        control.page.keyboard.press(key)
        if control.and_(control.page.locator(":focus")).count():
            return
    raise AssertionError(f"Tab does not reach {control}")


@pytest.fixture
def live(page, tmp_path):
    with started(tmp_path, "--edition", "live") as lab:
        lab.open(page)
        yield page


def test_an_instructor_starts_midway_mistypes_recovers_and_presents(live):
    morning, _ = next(saved_explorers(SIZING))
    ui.cell_with(live, "Put a slider on").locator(".cm-content").click()
    blank = live.locator(".jp-Cell.jp-mod-active")
    live.keyboard.press("Alt+Shift+H")
    ui.uncover_all(live)
    expect(ui.reveal(live, ".poollab-says", has_text="24 served")).to_be_visible()

    ui.type_into(ui.cell_with(live, "Put a slider on"), "explore(mroning, size=(1 24)")
    live.keyboard.press("Alt+Shift+F")
    ui.expect_drawn(blank, morning.chart(morning.start))
    expect(blank.locator(".cm-content")).to_have_css("font-size", "20px")
    assert blank.locator(".js-plotly-plot").evaluate("plot => plot.layout.font.size") == 20

    live.locator('[data-command="deck:toggle"]').first.click()
    expect(live.locator("body")).to_have_attribute("data-jp-deck-mode", "presenting")
    expect(live.locator("h1", has_text="How big")).to_be_hidden()
    expect(blank.locator(".noUi-handle")).to_be_in_viewport()
    ui.drag_to_end(blank.locator(".noUi-handle"), 1)
    ui.expect_drawn(blank, morning.chart([23]))

    blank.locator(".cm-content").click()
    live.keyboard.press("Shift+Enter")  # the slide's last cell: its result stays in view
    ui.expect_drawn(blank, morning.chart(morning.start))
    for key, words in [
        ("ArrowRight", "now the sleeps are real"),
        ("ArrowRight", "Every pool has a ceiling"),
        ("ArrowLeft", "now the sleeps are real"),
    ]:
        expect(live.locator(".jp-Cell.jp-mod-active")).to_be_focused()
        live.keyboard.press(key)
        expect(live.locator(".jp-RenderedMarkdown").get_by_text(words)).to_be_in_viewport()


def test_a_function_typed_on_the_spot_gets_controls_and_survives_its_errors(live):
    ui.cell_with(live, "for_projector()").locator(".cm-content").click()
    cell = live.locator(".jp-Cell.jp-mod-active")
    ui.type_into(
        cell,
        "import plotly.graph_objects as go\nfrom poollab import explore\n"
        "explore(lambda n=2, neg=False, kind='Bar':"
        " go.Figure(getattr(go, kind)(y=[(-8 if neg else 8) / n])),"
        " n=(0, 4), neg=False, kind=['Bar', 'Scatter'])",
    )
    live.keyboard.press("Control+Enter")

    def expect_trace(kind, y):
        live.wait_for_function(
            """([cell, kind, y]) => {
                const trace = cell.querySelector(".js-plotly-plot")?.data?.[0];
                return trace?.type === kind && trace.y[0] === y;
            }""",
            arg=[cell.element_handle(), kind, y],
        )

    expect_trace("bar", 4)
    ui.drag_to_end(cell.locator(".noUi-handle"), -1)
    expect(cell.locator(".poollab-error")).to_contain_text("ZeroDivisionError")
    expect(cell.locator(".js-plotly-plot")).to_have_count(0)
    ui.drag_to_end(cell.locator(".noUi-handle"), 1)
    cell.get_by_role("checkbox").check()
    cell.locator("select").select_option("Scatter")
    expect_trace("scatter", -2)
