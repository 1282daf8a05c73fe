"""The time from a key press on a control to the painted answer, for each explorer, on a slow line.

    python benchmarks/first_move.py _build/html            # every page, in about 90 seconds
    python benchmarks/first_move.py _build/html 03 welcome # only these

Each explorer gets its own first visit, with an empty cache. The columns, in ms:

    usable  from the request for the page until the controls are enabled
    cold    the first move, made as soon as they are
    warm    a second move, once the chart is live. Pyodide may be downloading meanwhile.
    pause   the longest task between the two, such as plotly's start. A move would wait for it.

Then it times a setting that has no frame, and so needs Pyodide.
"""

import argparse
import statistics
import sys

import serving

from poollab.publish import frames, notebooks

MEGABITS, LATENCY_MS, TARGET_MS = 10, 40, 150
NO_FRAME = "03-sizing"  # its last explorer has too many combinations to store

# A key's time stamp is from before the page's queue, so a busy page counts. A message that is
# posted in an animation frame arrives after that frame has been painted.
WATCH = """
window.pauses = [];
new PerformanceObserver((tasks) => pauses.push(...tasks.getEntries())).observe({type: "longtask"});
new MutationObserver(([{target}]) => target.usable ??= performance.now())
    .observe(document, {subtree: true, attributeFilter: ["data-state"]});
addEventListener("keydown", ({timeStamp}) => window.pressed = timeStamp, true);
addEventListener("input", ({target}) => window.moved = (async () => {
    const figure = target.closest(".poollab-figure");
    do await new Promise(requestAnimationFrame);
    while (!["live", "failed"].includes(figure.dataset.state));
    if (figure.dataset.state === "failed") throw new Error(figure.textContent);
    const {port1, port2} = new MessageChannel();
    await new Promise((painted) => { port1.onmessage = painted; port2.postMessage(0); });
    return performance.now() - pressed;
})());"""
# Brings a control into view as soon as it is enabled, and gives the key that moves it far.
REACH = """async ([number, index]) => {
    const find = () => document.querySelectorAll(".poollab-figure:has(form)")[number];
    while (!find()?.dataset.state || !find().clientWidth) await new Promise(requestAnimationFrame);
    const control = find().querySelectorAll("form :is(input, select)")[index];
    find().scrollIntoView({behavior: "instant"});
    control.focus();
    window.moved = undefined;
    if (control.type === "checkbox") return "Space";
    return control.value < (control.max ?? control.length - 1) ? "End" : "Home";
}"""


def move(page, number, index=0):
    page.keyboard.press(page.evaluate(REACH, [number, index]))
    return page.evaluate("moved ?? Promise.reject('the key moved nothing')")


def visit(browser, url, number):
    with serving.first_visit(browser, url, WATCH, "commit") as page:
        cold = move(page, number)
        since = page.evaluate("pressed")
        figure = page.locator(".poollab-figure:has(form)").nth(number)
        figure.locator(".poollab-is-live").wait_for()
        page.wait_for_timeout(300)
        pause = page.evaluate(
            "since => Math.max(0, ...pauses.map(p => p.startTime > since ? p.duration : 0))", since
        )
        return figure.evaluate("figure => figure.usable"), cold, move(page, number), pause


def without_a_frame(browser, url, number):
    with serving.first_visit(browser, url, WATCH, "commit") as page:
        for name in ("first", "second"):
            move(page, number)
            wait = move(page, number, 1)
            later = statistics.median(move(page, number) for _ in range(5))
            print(f"No frame, {name} visit: {wait:,.0f} ms at once, then {later:.0f} ms")
            page.goto(url, wait_until="commit")


def main():
    counts = {
        path.stem: len(frames.explorers(notebooks.read(path)))
        for path in sorted(notebooks.lessons_folder().glob("*.ipynb"))
    }
    pages = {name.partition("-")[0]: name for name in counts}
    parser = argparse.ArgumentParser(description="Time each explorer's first move, in ms.")
    parser.add_argument("site", help="the folder that `poollab book` built")
    parser.add_argument("pages", nargs="*", choices=pages, metavar="NN", help="default: all")
    asked = parser.parse_args()
    root, rows = serving.serve(asked.site, MEGABITS, LATENCY_MS), []
    print(f"{MEGABITS} Mbit/s, {LATENCY_MS} ms a request. The target for cold is {TARGET_MS} ms.")
    print(" " * 32, *(f"{name:>7}" for name in ("usable", "cold", "warm", "pause")))
    with serving.chromium() as browser:
        for name in map(pages.get, asked.pages or pages):
            for number in range(counts[name]):
                rows.append(visit(browser, f"{root}lessons/{name}.html", number))
                print_row(f"{name} {number + 1}", rows[-1])
        columns = list(zip(*rows, strict=True))
        print_row(f"median of {len(rows)}", map(statistics.median, columns))
        print_row("slowest", map(max, columns))
        without_a_frame(browser, f"{root}lessons/{NO_FRAME}.html", counts[NO_FRAME] - 1)
    return 0 if max(columns[1]) <= TARGET_MS else 1


def print_row(label, times):
    print(f"{label:32}", *(f"{each:7.0f}" for each in times), flush=True)


if __name__ == "__main__":
    sys.exit(main())
