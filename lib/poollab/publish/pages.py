"""Turn a notebook's saved charts, pictures and explorers into HTML for `web/site/page.js`."""

from pathlib import PurePosixPath
from typing import Any

import jinja2
from nbformat import v4

from poollab.publish import frames, worker
from poollab.publish.assets import WEB
from poollab.servers import requirements
from poollab.show.chart import EXPLORER, PICTURE, PLOTLY
from poollab.show.stills import still

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(WEB / "site/templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_templates.filters["still"] = still


# The site's sliders are always on, and it has the guides, which a student's copy lacks.
WELCOME_ON_THE_SITE = {
    "To get the slider, press **Turn on its controls**, under the picture.": "",
    "the routes through the course": "[the routes through the course](guides/routes.md)",
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def prepare(notebook: Any, page: PurePosixPath) -> None:
    explorers = frames.explorers(notebook)
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type != "code":
            for words, instead in WELCOME_ON_THE_SITE.items() if page.name == "welcome" else ():
                cell.source = cell.source.replace(words, instead)
            continue
        saved, cell.outputs = iter(cell.outputs), []
        for output in saved:
            data = output.get("data", {})
            if PLOTLY in data or PICTURE in data:
                caption = next(saved).data["text/html"]  # a chart's caption always follows it
                html = _figure(data, caption, explorers.get(index, ()))
                output = v4.new_output("display_data", {"text/html": html})
            cell.outputs.append(output)
    if page.parent.name == "labs":
        notebook.cells.insert(1, lab_notice(page.name))
    else:
        # The home page opens on its picture, and a lesson on its introduction.
        after = min(explorers, default=0) if page.name == "welcome" else 0
        notebook.cells.insert(after + 1, _launch_button(page.name))


def lab_notice(name: str) -> Any:
    needed = requirements.needed_by(name.partition("-")[0])
    packages = " ".join(
        requirements.PROGRAMS[each].apt for each in needed if each in requirements.PROGRAMS
    )
    programs = (
        f"It also needs Linux, macOS or WSL, and the programs that Debian calls `{packages}`. "
        "`python3 course.py doctor` gives the lines that install what you lack."
    )
    return v4.new_markdown_cell(
        "> **This lab starts real programs, so it cannot run in a browser.** You can read its "
        "saved results here. To run it, you need Python 3.14 or newer and a copy of the course, "
        f"in which you type `python3 course.py` (on Windows, `py course.py`). "
        f"{programs if packages else 'That is all.'}"
    )


def _launch_button(name: str) -> Any:
    return v4.new_markdown_cell(
        f'<p class="poollab-launch"><a href="../lite/lab/index.html?path={name}.ipynb">'
        "Open this lesson in your browser</a> to change its code and do its exercises. "
        "There is nothing to install.</p>"
    )


def _figure(data: dict[str, Any], caption: str, cells: frames.Cells) -> str:
    content = worker.frame(data, caption)
    in_html = {part: content.pop(part) for part in ("still", "caption")}
    if EXPLORER in data:
        controls = data[EXPLORER]["controls"]
        content |= {"cells": cells, "controls": controls, "frames": frames.name_for(cells)}
    return render("figure.html", content=content, **in_html)
