"""From a slider's move to the redrawn chart in JupyterLab: `explore` beside the usual way, which is
`ipywidgets.interact` with SimPy and a new plotly figure. Both simulate the same queue.

    python benchmarks/slider_latency.py
"""

import shutil
import statistics
from pathlib import Path

import serving

MOVES = 12
SET_UP = """
import ipywidgets
import plotly.graph_objects as go
from simpy_queue import simpy_waits
from poollab import Pool, explore, percentile, simulate
from poollab.load import drive, poisson
from poollab.model import Server
from poollab.show import Line, plot

PERCENTS = list(range(5, 100, 5))

def ours(count):
    async def serve(size):
        async with Pool(Server(), size, min_size=size, timeout=0.05) as pool:
            return await drive(pool, poisson(count, rate=1900, hold=0.005))

    def draw(size=6):
        waits = sorted(simulate(serve(size)).waits)
        line = Line(f"size {size}", PERCENTS, [percentile(waits, p) for p in PERCENTS])
        return plot(line, x="Percentile", y="Wait (s)", says=f"A pool of {size}.")

    return explore(draw, size=(6, 30))

def usual(count):
    def draw(size=6):
        waits = sorted(simpy_waits(poisson(count, rate=1900, hold=0.005), size, 0.05))
        y = [percentile(waits, p) for p in PERCENTS]
        layout = {"xaxis_title": "Percentile", "yaxis_title": "Wait (s)"}
        go.Figure(go.Scatter(name=f"size {size}", x=PERCENTS, y=y), layout).show()

    ipywidgets.interact(draw, size=(6, 30))
"""
# Presses the right arrow on the cell's slider, and waits for the frame that shows the new line.
MOVE = """async (cell, size) => {
    const start = performance.now();
    const key = new KeyboardEvent("keydown", {key: "ArrowRight", cancelable: true});
    cell.querySelector(".noUi-handle").dispatchEvent(key);
    const drawn = () => cell.querySelector(".scatterlayer .trace")?.__data__[0].trace.name;
    while (drawn() !== `size ${size}`) await new Promise(requestAnimationFrame);
    await new Promise((done) => setTimeout(done));
    return performance.now() - start;
}"""


def measure(page, count, first_cell):
    cells = [page.locator(".jp-CodeCell").nth(first_cell + turn) for turn in (0, 1)]
    times = [[], []]
    for size in range(7, 7 + MOVES):
        for cell, taken in zip(cells, times, strict=True):
            cell.locator(".scatterlayer .trace").wait_for(state="attached")
            cell.scroll_into_view_if_needed()
            page.wait_for_timeout(700)  # so that neither pays for the other's tidying up
            taken.append(cell.evaluate(MOVE, size))
    ours, usual = map(statistics.median, times)
    print(f"{count:8,}{ours:12.0f}{usual:13.0f}{usual / ours:8.1f}x", flush=True)


def main():
    counts = (100, 1000, 4000)
    calls = [f"{rival}({count})" for count in counts for rival in ("ours", "usual")]
    with serving.jupyterlab() as lab, serving.chromium() as browser:
        shutil.copy(Path(__file__).with_name("simpy_queue.py"), lab.folder)
        with serving.first_visit(browser, lab.new_notebook(SET_UP, *calls)) as page:
            serving.run_all(page)
            print("requests  explore ms  interact ms   ratio")
            for turn, count in enumerate(counts):
                measure(page, count, 1 + 2 * turn)


if __name__ == "__main__":
    main()
