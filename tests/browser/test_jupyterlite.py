import json
import re

import notebook_page as ui
import pytest
from native import LESSONS, SIZING, address, saved_explorers
from playwright.sync_api import expect

from poollab.publish import notebooks
from poollab.servers import requirements
from support.exercise_cells import solutions

CURRENT = "window.jupyterapp.shell.currentWidget"
EXECUTE = f"""async code => {{
    const future = {CURRENT}.sessionContext.session.kernel.requestExecute({{code}});
    let said = "";
    future.onIOPub = ({{content}}) => (said += content.data?.["text/plain"] ?? content.evalue);
    await future.done;
    return said;
}}"""


def open_from_its_page(page, site, path):
    page.goto(site + address(path))
    page.get_by_role("link", name="Open this lesson in your browser").click()
    ui.wait_for_kernel(page)


def run_all(page):
    """The code cells, once all have run. The saved outputs are cleared first."""
    page.evaluate("window.jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    run = "window.jupyterapp.commands.execute('notebook:run-all-cells')"
    page.evaluate(f"void {run}.then(() => window.finished = true)")
    page.wait_for_function("window.finished")
    cells = json.loads(page.evaluate(f"JSON.stringify({CURRENT}.model.toJSON().cells)"))
    return [cell for cell in cells if cell["cell_type"] == "code" and cell["source"]]


def words(cell):
    """What a cell printed and displayed, with its measured numbers masked."""
    texts = [
        output.get("text") or output.get("data", {}).get("text/plain") or output.get("evalue", "")
        for output in cell["outputs"]
    ]
    return re.sub(r"≈-?[\d,.]*\d", "≈", "".join("".join(text) for text in texts))


@pytest.mark.parametrize("path", sorted(LESSONS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_run_all_gives_the_saved_outputs_and_the_solutions_pass(site, page, path):
    open_from_its_page(page, site, path)
    saved = [cell for cell in notebooks.read(path).cells if cell.cell_type == "code"]
    for cell, expected in zip(run_all(page), saved, strict=True):
        assert cell["execution_count"], cell["source"]
        assert words(cell) == words(expected), cell["source"]
    for solution in solutions(notebooks.read(path)):
        assert "✓ Correct." in page.evaluate(EXECUTE, solution), solution
    assert page.complaints == []


def test_sliders_checks_and_plotly_work_and_edits_survive_a_reload(site, page):
    morning, _ = next(saved_explorers(SIZING))
    open_from_its_page(page, site, SIZING)
    run_all(page)
    cell = ui.cell_with(page, "explore(morning")
    ui.drag_to_end(cell.locator(".noUi-handle"), 1)
    ui.expect_drawn(cell, morning.chart([23]))

    ui.cell_with(page, "def size_for_burst").locator(".cm-content").click()
    cell = page.locator(".jp-Cell.jp-mod-active")

    def run(code):
        ui.type_into(cell, code)
        page.keyboard.press("Control+Enter")

    run("1 / 0")
    expect(cell.locator(".jp-OutputArea")).to_contain_text("division by zero")
    expect(cell.locator(".jp-OutputArea")).not_to_contain_text("ModuleNotFoundError")
    run("import plotly.graph_objects as go\nexplore(lambda n: go.Figure(go.Box(y=[n])), n=(1, 3))")
    expect(cell.locator(".boxlayer path").first).to_be_attached()
    run(
        "lesson03.check_size_for_burst("
        "lambda n, hold, limit: math.ceil(n / (limit // hold)) if limit >= hold else None)"
    )
    expect(cell.locator(".poollab-verdict")).to_contain_text("Correct")
    page.wait_for_function(f"!{CURRENT}.context.model.dirty")  # saved, with no key pressed

    page.reload()
    expect(page.locator(".jp-Notebook")).to_be_visible()
    expect(ui.cell_with(page, "lambda n, hold, limit")).to_be_visible()
    ui.expect_drawn(ui.cell_with(page, "explore(morning"), morning.chart(morning.start))
    assert page.complaints == []


@pytest.mark.parametrize("path", sorted(LESSONS.glob("labs/*.ipynb")), ids=lambda path: path.stem)
def test_a_labs_page_says_what_it_needs_instead(site, page, path):
    page.goto(site + address(path))
    expect(page.locator("article")).to_contain_text("cannot run in a browser")
    notice = page.locator("article blockquote").first
    for program in set(requirements.needed_by(path.stem[0])) & set(requirements.PROGRAMS):
        expect(notice).to_contain_text(requirements.PROGRAMS[program].apt)
    expect(page.locator(".poollab-launch")).to_have_count(0)
