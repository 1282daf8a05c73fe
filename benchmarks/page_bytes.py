"""The bytes that lesson 03's page moves before its first chart, beside a stock Jupyter Book page
that has the same prose and that one chart, from plotly's `notebook` renderer.

    python benchmarks/page_bytes.py _build/html

Ours has two figures: until the chart's still is visible, and until plotly has drawn the chart.
What the stock page asks of other hosts, such as MathJax, is blocked and so not counted against it.
"""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import nbformat
import serving
from nbformat import v4

from poollab.publish import notebooks
from poollab.show.chart import PLOTLY

LESSON = "03-sizing"
TARGET = 5


def build_stock(folder):
    cells = notebooks.read(notebooks.lessons_folder() / f"{LESSON}.ipynb").cells
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    figure = next(data[PLOTLY] for data in outputs if PLOTLY in data)
    show = f"import plotly.io\nplotly.io.show({figure!r}, renderer='notebook', validate=False)"
    prose = [cell for cell in cells if cell.cell_type == "markdown"]
    page = v4.new_notebook(
        cells=[*prose, v4.new_code_cell(show, metadata={"tags": ["remove-input"]})],
        metadata={"kernelspec": notebooks.KERNEL},
    )
    nbformat.write(page, folder / "page.ipynb")
    (folder / "_toc.yml").write_text("format: jb-book\nroot: page", "utf-8")
    command = [Path(sysconfig.get_path("scripts"), "jupyter-book"), "build"]
    subprocess.run([*command, folder], check=True, capture_output=True)
    return folder / "_build" / "html"


def megabytes(browser, url, chart, drawn, withheld="nothing"):
    """All that the server sends, by the time the chart is drawn and the line has gone quiet."""
    never = f"""const plainFetch = fetch;
    fetch = (url, ...rest) =>
        /{withheld}/.test(url) ? new Promise(() => {{}}) : plainFetch(url, ...rest);"""
    with serving.first_visit(browser, url, never) as page:
        page.locator(chart).first.scroll_into_view_if_needed()
        page.locator(chart).first.locator(drawn).first.wait_for(timeout=20_000)
        page.wait_for_timeout(500)
        return serving.megabytes_sent()[0]


def main(site):
    page = f"{serving.serve(site)}lessons/{LESSON}.html"
    with tempfile.TemporaryDirectory() as folder, serving.chromium() as browser:
        visible = megabytes(browser, page, ".poollab-is-chart", "svg", withheld="plotly")
        live = megabytes(browser, page, ".poollab-is-chart", ".main-svg")
        other = f"{serving.serve(build_stock(Path(folder)))}page.html"
        stock = megabytes(browser, other, ".plotly-graph-div", ".main-svg")
    print(f"stock {stock:.2f} MB (target: {TARGET}x ours)")
    for until, ours in ("the first chart is visible", visible), ("plotly has drawn it", live):
        print(f"until {until}: {ours:.2f} MB, {stock / ours:.1f}x")
    return 0 if stock / live >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
