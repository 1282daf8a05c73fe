"""Every explorer, at its default and with each control at each end: the time that its function
takes in this Python, and the time from a control's move to the redrawn chart, on the site and in
JupyterLab.

    python benchmarks/explorers.py _build/html
"""

import json
import statistics
import sys
import time

import serving

from poollab.publish import notebooks
from poollab.publish.worker import load_explorer

AIM_MS = 150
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
    while (chart() === before || !chart()?.querySelector(".main-svg")) {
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
        widget.locator(".main-svg").first.wait_for()

        def timed(positions):
            page.wait_for_timeout(200)  # so that no move pays for the last one's tidying up
            return widget.evaluate(MOVE_IN_LAB, positions)

        return default_and_heaviest(explorer, timed)


def measure(figure, browser, lab):
    cells = json.loads(figure.locator("script").text_content())["cells"]
    explorer = load_explorer(*cells)
    figure.scroll_into_view_if_needed()
    return (
        explorer.function.__name__,
        *default_and_heaviest(explorer, lambda positions: native_ms(explorer, positions)),
        *default_and_heaviest(explorer, lambda positions: figure.evaluate(MOVE_ON_SITE, positions)),
        *in_lab(browser, lab, explorer, cells),
    )


def main(site):
    root, rows = serving.serve(site), []
    print(f"{'ms':24}", *(f"{where:>8} heaviest" for where in ("Python", "site", "lab")))
    with serving.jupyterlab() as lab, serving.chromium() as browser:
        for path in sorted(notebooks.lessons_folder().glob("*.ipynb")):
            with serving.first_visit(browser, f"{root}lessons/{path.stem}.html") as page:
                for figure in page.locator(".poollab-figure:has(form)").all():
                    name, *times = measure(figure, browser, lab)
                    rows.append(times)
                    label = f"{path.stem.partition('-')[0]} {name}"
                    print(f"{label:24}", *(f"{each:8.0f}" for each in times), flush=True)
    columns = list(zip(*rows, strict=True))
    print(f"{'median':24}", *(f"{statistics.median(column):8.0f}" for column in columns))
    within = (sum(each <= AIM_MS for each in column) for column in columns)
    print(f"{f'of {len(rows)}, within {AIM_MS}':24}", *(f"{count:8}" for count in within))


if __name__ == "__main__":
    main(sys.argv[1])
