"""A self-hosted JupyterLite, with the lessons in it and only what they need."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import nbformat
from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

from poollab.publish import assets, handout, lite_packages, notebooks, pages

INSTALLED_EXTENSIONS = [
    "@jupyter-widgets/jupyterlab-manager",
    "@jupyterlite/pyodide-kernel-extension",
]


def build(site: Path, scratch: Path) -> None:
    """Add `lite/` to a built site, whose Pyodide and chart scripts it shares."""
    shared = site / "_static" / "poollab"
    preloaded = lite_packages.add_to(shared / "pyodide")
    # Fetched only for a student's own figure, of a kind that the course's charts do not use.
    assets.write_packed(shared / "plotly/plotly.min.js", get_plotlyjs().encode())

    course = handout.describe(_copy_lessons(scratch / "files"), "lite")
    kernel = {
        "pyodideUrl": "./../_static/poollab/load-pyodide.js",
        "disablePyPIFallback": True,
        "loadPyodideOptions": {"packages": preloaded},
    }
    page = {
        "appName": "poollab",
        "exposeAppInBrowser": True,  # the tests read outputs through it
        "faviconUrl": "./../_static/favicon.svg",
        "poollab": course | {"folder": "", "originals": "files/", "inBrowser": True},
        "litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": kernel},
    }
    # Plotly's own extension is left out for its size: ours draws the charts instead.
    ours = scratch / "extension"
    (ours / "static").mkdir(parents=True)
    assets.copy_scripts("jupyterlab", ours / "static")
    shutil.copy(assets.WEB / "jupyterlab/package.json", ours)
    extensions = [*(lite_packages.EXTENSIONS / name for name in INSTALLED_EXTENSIONS), ours]
    building = {
        "apps": ["lab"],
        "federated_extensions": [str(folder) for folder in extensions],
        "ignore_sys_prefix": True,
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
    }
    files = {
        "jupyter-lite.json": {"jupyter-lite-schema-version": 0, "jupyter-config-data": page},
        "jupyter_lite_config.json": {"LiteBuildConfig": building},
    }
    for name, content in files.items():
        (scratch / name).write_text(json.dumps(content), encoding="utf-8")
    command = [sys.executable, "-m", "jupyterlite_core", "build", "--output-dir"]
    assets.run([*command, site / "lite"], "JupyterLite could not be built.", cwd=scratch)
    # For each traceback, JupyterLab asks a server which of its paths are files that it can open.
    (site / "lite" / "api" / "resolvePath").write_text('{"resolved": []}', encoding="utf-8")
    # The page names its icon only once its scripts run. By then a browser has asked for another.
    front = site / "lite" / "lab" / "index.html"
    icon = '<head><link rel="icon" href="../../_static/favicon.svg">'
    front.write_text(front.read_text("utf-8").replace("<head>", icon, 1), "utf-8")


def _copy_lessons(folder: Path) -> dict[str, Any]:
    lessons, copied = notebooks.lessons_folder(), {}
    (folder / "labs").mkdir(parents=True)
    for page in lessons.glob("*.md"):
        shutil.copy(page, folder)
    for path in notebooks.all_notebooks():
        notebook = notebooks.read(path)
        notebook.metadata.kernelspec.name = "python"  # the Pyodide kernel's name
        if path.parent.name == "labs":
            notebook.cells.insert(1, pages.lab_notice(path.stem))
        name = path.relative_to(lessons).as_posix()
        copied[name] = handout.stamped(notebook)
        nbformat.write(notebook, folder / name)
    return copied
