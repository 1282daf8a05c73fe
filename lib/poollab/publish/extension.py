"""The Sphinx extension that `_config.yml` names."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

import nbformat
from sphinx.application import Sphinx
from sphinx.config import Config

from poollab.publish import assets, error_search, maths, pages

# The theme puts these on every page, at 1.7 MB. Its icons also come as a font, and only the search
# page needs the index.
_UNUSED_SCRIPT = re.compile(r"<script [^>]*/(?:fontawesome|searchindex)\.js[^>]*></script>")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("config-inited", _configure, priority=400)
    app.connect("builder-inited", _add_assets)
    app.connect("source-read", _prepare_notebook)
    app.connect("html-page-context", error_search.add_to_search_page)
    app.connect("html-page-context", _add_progress)
    app.connect("build-finished", _drop_unused_scripts)
    maths.add_renderer(app)
    app.add_css_file("poollab/course.css")
    app.add_css_file("poollab/site.css")
    app.add_js_file("poollab/page.js", type="module")
    return {"parallel_read_safe": True}


def _configure(app: Sphinx, config: Config) -> None:
    config.html_favicon = str(assets.WEB / "site/favicon.svg")
    # Jupyter Book always loads sphinx-thebe, which would add its script twice and name a CDN.
    for listener in list(app.events.listeners["env-before-read-docs"]):
        if listener.handler.__name__ == "init_thebe_core":
            app.disconnect(listener.id)


def _add_assets(app: Sphinx) -> None:
    if app.builder.format == "html":
        assets.copy_assets(Path(app.outdir, "_static", "poollab"))


def _add_progress(app: Sphinx, page: str, *_: object) -> None:
    if page == "lessons/welcome":
        app.add_js_file("poollab/welcome.js", type="module")


def _drop_unused_scripts(app: Sphinx, _: Exception | None) -> None:
    for page in Path(app.outdir, "lessons").rglob("*.html"):
        page.write_text(_UNUSED_SCRIPT.sub("", page.read_text("utf-8")), "utf-8")


def _prepare_notebook(app: Sphinx, page: str, source: list[str]) -> None:
    if str(app.env.doc2path(page)).endswith(".ipynb"):
        notebook = nbformat.reads(source[0], as_version=4)
        pages.prepare(notebook, PurePosixPath(page))
        source[0] = nbformat.writes(notebook)
