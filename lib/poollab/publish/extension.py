"""The Sphinx extension that `_config.yml` names."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

import nbformat
from sphinx.application import Sphinx

from poollab.publish import assets, calculator_form, error_search, maths, pages, reading

# The files of web/site that only one page loads. _config.yml lists those of every page.
OWN_FILES = {
    "lessons/welcome": ["welcome.js", "welcome.css"],
    calculator_form.PAGE: ["calculator.js", "calculator.css"],
    error_search.PAGE: ["error-search.css"],
    "search": ["error-search.js", "error-search.css"],
}


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("builder-inited", _write_assets)
    app.connect("source-read", _prepare_source)
    app.connect("html-page-context", _add_own_files)
    app.add_html_math_renderer("katex", (maths.write, None), (maths.write, None))
    return {"parallel_read_safe": True}


def _write_assets(app: Sphinx) -> None:
    if app.builder.format == "html":
        folder = Path(app.outdir, "_static", "poollab")
        assets.copy_assets(folder)
        errors = Path(app.srcdir, f"{error_search.PAGE}.md").read_text("utf-8")
        entries = json.dumps(error_search.search_data(errors))
        (folder / "error-entries.js").write_text(f"export default {entries};\n", "utf-8")


def _prepare_source(app: Sphinx, page: str, source: list[str]) -> None:
    if page == calculator_form.PAGE:
        source[0] = calculator_form.add_form(source[0])
    elif str(app.env.doc2path(page)).endswith(".ipynb"):
        notebook = nbformat.reads(source[0], as_version=4)
        pages.prepare(notebook, PurePosixPath(page))
        reading.prepare(notebook)
        source[0] = nbformat.writes(notebook)


def _add_own_files(app: Sphinx, page: str, *_: object) -> None:
    for name in OWN_FILES.get(page, []):
        if name.endswith(".js"):
            app.add_js_file(f"poollab/{name}", type="module")
        else:
            app.add_css_file(f"poollab/{name}")
