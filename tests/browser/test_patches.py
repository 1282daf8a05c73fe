"""Each change that the course makes to JupyterLab, JupyterLite and the theme still has its effect.

docs/internals.md lists them.
"""

import re

import nbformat
import notebook_page as ui
import pytest
from jupyter_lab import started
from native import SIZING, address, saved_explorers
from playwright.sync_api import expect

from poollab.publish import notebooks
from support.waiting import until


@pytest.fixture
def lab(page, tmp_path):
    with started(tmp_path) as lab:
        lab.open(page)
        # A kernel that starts adds to the metadata. After that save, only a test causes one.
        until(lambda: "pygments_lexer" in (lab.folder / SIZING.name).read_text("utf-8"))
        ui.stop_the_save_timer(page)
        yield lab


def test_the_save_command_is_ours_and_its_notice_has_room(page, lab):
    page.route("**/api/contents/03-sizing.ipynb*", lambda route: route.abort())
    ui.menu(page, "File", "Save Notebook")
    notice = ui.notice(page, "unsaved")
    expect(notice.or_(page.locator(".jp-Dialog"))).to_contain_text("Your latest work is not saved")

    def is_above_the_cells():
        box = notice.bounding_box()
        return box["y"] + box["height"] <= page.locator(".jp-Notebook").bounding_box()["y"] + 1

    until(is_above_the_cells)


def test_after_a_reload_from_disk_a_save_finds_no_conflict(page, lab):
    file = lab.folder / SIZING.name
    notebook = notebooks.read(file)
    next(cell for cell in notebook.cells if cell.cell_type == "code").source = "# from disk"
    nbformat.write(notebook, file)
    page.add_locator_handler(page.locator(".jp-Dialog"), lambda: page.keyboard.press("Enter"))
    ui.menu(page, "File", "Reload Notebook from Disk")
    ui.type_into(ui.cell_with(page, "# from disk"), "# typed")
    ui.menu(page, "File", "Save Notebook")
    until(lambda: "# typed" in file.read_text("utf-8"))
    assert "# from disk" not in file.read_text("utf-8")


def test_a_slider_redraws_in_place_and_save_as_leaves_out_its_view(page, lab):
    morning, _ = next(saved_explorers(SIZING))
    cell = ui.cell_with(page, "explore(morning")
    cell.get_by_role("button", name="Turn on its controls").click()
    expect(cell.locator(".noUi-handle")).to_be_visible()
    ui.expect_drawn(cell, morning.chart(morning.start))
    plots = []
    for key, position in [("End", 23), ("Home", 0)]:
        cell.locator(".noUi-handle").press(key)
        ui.expect_drawn(cell, morning.chart([position]))
        plots.append(cell.locator(".js-plotly-plot").element_handle())
    assert page.evaluate("([first, second]) => first === second", plots)

    ui.menu(page, "File", "Save Notebook As…")
    page.locator(".jp-Dialog input").fill("copy.ipynb")
    page.locator(".jp-Dialog .jp-mod-accept").click()
    until((lab.folder / "copy.ipynb").exists)
    assert "widget-view" not in (lab.folder / "copy.ipynb").read_text("utf-8")


def test_a_page_loads_no_large_script_of_the_theme_and_no_script_names_another_host(site_folder):
    page = site_folder / address(SIZING)
    html = page.read_text("utf-8")
    scripts = re.findall(r'<script [^>]*src="([^"?]+)', html)
    sizes = {script: (page.parent / script).stat().st_size for script in scripts}
    assert sum(sizes.values()) < 200_000, sizes
    assert not [code for code in re.findall(r"<script>(.*?)</script>", html, re.S) if "//" in code]


@pytest.mark.parametrize("name", ["index.html", "lite/lab/index.html"])
def test_a_front_page_names_its_icon_before_any_script_runs(site_folder, name):
    page = site_folder / name
    (icon,) = re.findall(r'<link rel="icon" href="(.*?)"', page.read_text("utf-8"))
    assert (page.parent / icon).is_file()


def test_the_themes_controls_have_the_names_that_we_give_them(site, page):
    page.goto(site + "search.html")
    expect(page.get_by_role("button", name=re.compile("Colours: *System Settings"))).to_be_visible()
    expect(page.get_by_role("button", name=re.compile(r"Search.*\+"))).to_be_visible()
    expect(page.get_by_label("Pages in this section").first).to_be_attached()


def test_the_search_icon_does_not_cover_the_text(site, page):
    page.goto(site + "search.html")
    form = page.locator(".bd-search-container form")
    icon, field = (form.locator(part).bounding_box() for part in (".fa-magnifying-glass", "input"))
    assert icon["x"] + icon["width"] <= field["x"]
