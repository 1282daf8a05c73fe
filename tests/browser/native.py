"""What the browser's explorers are held against: the same cells, run in this Python."""

from poollab.publish import notebooks
from poollab.publish.worker import load_explorer
from poollab.show.chart import EXPLORER

LESSONS = notebooks.lessons_folder()
SIZING = LESSONS / "03-sizing.ipynb"


def saved_explorers(path):
    """Each explorer of a notebook, with the text of its saved chart."""
    model = []
    for cell in notebooks.read(path).cells:
        for output in cell.get("outputs", []):
            if output.get("data", {}).get(EXPLORER):
                yield load_explorer(*model, cell.source), output.data["text/plain"]
        if "model" in cell.metadata.get("tags", []):
            model.append(cell.source)


def address(path):
    return path.relative_to(LESSONS.parent).with_suffix(".html").as_posix()
