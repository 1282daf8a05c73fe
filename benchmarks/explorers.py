"""Every explorer, at its default and with each control at each end: the time that its function
takes in this Python, and the time from a control's move to the redrawn chart, on the site and in
JupyterLab. The site's frames are withheld, so that Pyodide gives every answer.

    python benchmarks/explorers.py _build/html          # all lessons
    python benchmarks/explorers.py _build/html 12 18    # only these
"""

import argparse
import json
import statistics
import time

import serving

from poollab.publish import notebooks
from poollab.publish.worker import load_explorer

NO_FRAMES = """const plainFetch = fetch;
fetch = (url, ...rest) => /frames/.test(url) ? Promise.reject() : plainFetch(url, ...rest);"""
MOVE_ON_SITE = """async (figure, positions) => {
    const start = performance.now();
    figure.querySelectorAll("form :is(input, select)").forEach((input, index) => {
        input[input.type === "checkbox" ? "checked" : "value"] = positions[index];
    });
    figure.querySelector("form").dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame);
    while (!["live", "failed"].includes(figure.dataset.state));
    if (figure.dataset.state === "failed") throw new Error(figure.textContent);
    return performance.now() - start;
}"""
MOVE_IN_LAB = """async (explorer, positions) => {
    const start = performance.now();
    const chart = () => explorer.querySelector(".jp-OutputArea-child");
    const before = chart();
    explorer.querySelectorAll(".noUi-target, select, [type=checkbox]").forEach((control, index) => {
        const position = positions[index];
        if (control.noUiSlider) {
            if (control.noUiSlider.get() != position) control.noUiSlider.set(position);
        } else if (control.type === "checkbox") {
            if (control.checked != position) control.click();
        } else if (control.selectedIndex !== position) {
            control.selectedIndex = position;
            control.dispatchEvent(new Event("change", { bubbles: true }));
        }
    });
    while (chart() === before || !chart()?.querySelector("svg, canvas")) {
        if (performance.now() - start > 10000) throw new Error(explorer.textContent);
        await new Promise(requestAnimationFrame);
    }
    await new Promise((done) => setTimeout(done));
    return performance.now() - start;
}"""


def ends(explorer):
    """But for those that leave the chart as it is, which JupyterLab does not redraw."""
    first = explorer.chart(explorer.start).picture()
    for index, control in enumerate(explorer.describe()):
        for position in sorted({0, len(control["texts"]) - 1} - {control["start"]}):
            positions = [*explorer.start[:index], position, *explorer.start[index + 1 :]]
            if explorer.chart(positions).picture() != first:
                yield positions


def native_ms(explorer, positions):
    start = time.perf_counter()
    explorer.answer(positions)
    return 1000 * (time.perf_counter() - start)


def default_and_heaviest(explorer, timed):
    """Each setting is timed twice, and its better time kept."""
    at_default, at_ends = [], []
    for positions in ends(explorer):
        pairs = [(timed(positions), timed(explorer.start)) for _ in range(2)]
        at_ends.append(min(end for end, _ in pairs))
        at_default.append(min(default for _, default in pairs))
    return statistics.median(at_default), max(*at_ends, *at_default)


def in_lab(browser, lab, explorer, cells):
    with serving.first_visit(browser, lab.new_notebook("\n".join(cells[:-1]), cells[-1])) as page:
        serving.run_all(page)
        page.evaluate("window.jupyterapp.commands.execute('notebook:hide-all-cell-code')")
        widget = page.locator(".poollab-explorer")
        widget.locator(".jp-OutputArea-child :is(svg, canvas)").first.wait_for()

        def timed(positions):
            page.wait_for_timeout(200)  # so that no move pays for the last one's tidying up
            return widget.evaluate(MOVE_IN_LAB, positions)

        return default_and_heaviest(explorer, timed)


def measure(figure, browser, lab):
    cells = json.loads(figure.locator("script").text_content())["cells"]
    explorer = load_explorer(*cells)
    figure.scroll_into_view_if_needed()
    figure.locator(".poollab-is-live").wait_for()
    return (
        explorer.function.__name__,
        *default_and_heaviest(explorer, lambda positions: native_ms(explorer, positions)),
        *default_and_heaviest(explorer, lambda positions: figure.evaluate(MOVE_ON_SITE, positions)),
        *in_lab(browser, lab, explorer, cells),
    )


def main():
    lessons = {
        path.stem.partition("-")[0]: path.stem
        for path in sorted(notebooks.lessons_folder().glob("[0-9]*.ipynb"))
    }
    parser = argparse.ArgumentParser(description="Time the explorers, in ms.")
    parser.add_argument("site", help="the folder that `poollab book` built")
    parser.add_argument("numbers", nargs="*", choices=lessons, metavar="NN", help="default: all")
    asked = parser.parse_args()
    root, rows = serving.serve(asked.site), []
    print(f"{'ms':24}", *(f"{where:>8} heaviest" for where in ("Python", "site", "lab")))
    with serving.jupyterlab() as lab, serving.chromium() as browser:
        for number in asked.numbers or lessons:
            url = f"{root}lessons/{lessons[number]}.html"
            with serving.first_visit(browser, url, NO_FRAMES) as page:
                for figure in page.locator(".poollab-figure:has(form)").all():
                    name, *times = measure(figure, browser, lab)
                    rows.append(times)
                    print_row(f"{number} {name}", times)
    columns = list(zip(*rows, strict=True))
    print_row(f"median of {len(rows)}", map(statistics.median, columns))
    print_row("slowest", map(max, columns))


def print_row(label, times):
    print(f"{label:24}", *(f"{each:8.0f}" for each in times), flush=True)


if __name__ == "__main__":
    main()
