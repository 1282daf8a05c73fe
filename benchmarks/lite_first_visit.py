"""The bytes that a first visit to each lesson moves in JupyterLite, up to the end of Run All.

    python benchmarks/lite_first_visit.py _build/html

They are counted at a server that compresses nothing, so workers' requests are counted too.
"""

import sys

import serving

from poollab.publish import notebooks

TARGET_MB = 22


def main(site):
    root = serving.serve(site)
    print(f"{'lesson':32}  MB moved  with the WebAssembly unpacked   (target: {TARGET_MB})")
    with serving.chromium() as browser:
        for path in sorted(notebooks.lessons_folder().glob("*.ipynb")):
            with serving.first_visit(
                browser, f"{root}lite/lab/index.html?path={path.name}"
            ) as page:
                serving.run_all(page)
                view = page.locator(".jp-WindowedPanel-outer").first
                for top in range(0, view.evaluate("view => view.scrollHeight"), 800):
                    view.evaluate("(view, top) => view.scrollTop = top", top)  # draws the maths
                    page.wait_for_timeout(50)
            moved, unpacked = serving.megabytes_sent()
            print(f"{path.stem:32}  {moved:8.1f}  {unpacked:8.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
