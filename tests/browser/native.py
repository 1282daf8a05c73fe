"""What the browser's explorers are held against: the same cells, run in this Python."""

import json

from poollab.publish import frames, notebooks
from poollab.publish.worker import frame, load_explorer
from poollab.show.chart import EXPLORER

LESSONS = notebooks.lessons_folder()
SIZING = LESSONS / "03-sizing.ipynb"


def saved_explorers(path):
    """Each explorer of a notebook, with the text of its saved chart."""
    notebook = notebooks.read(path)
    for index, cells in frames.explorers(notebook).items():
        shown = (output.get("data", {}) for output in notebook.cells[index].outputs)
        yield load_explorer(*cells), next(d["text/plain"] for d in shown if d.get(EXPLORER))


def native_frame(explorer, positions):
    chart = explorer.chart(positions)
    return json.loads(json.dumps(frame(chart.picture(), chart.caption())))


def address(path):
    return path.relative_to(LESSONS.parent).with_suffix(".html").as_posix()
