"""Where the course's notebooks are, and how to run and save them."""

from importlib import resources
from pathlib import Path
from typing import Any

import nbformat

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_OWN_METADATA = {"tags", "prompt", "stated"}


def lessons_folder() -> Path:
    """`lessons/` in a clone, or its copy in the installed package."""
    return Path(str(resources.files("poollab_lessons")))


def all_notebooks() -> list[Path]:
    folder = lessons_folder()
    return [*sorted(folder.glob("*.ipynb")), *sorted(folder.glob("labs/*.ipynb"))]


def read(path: Path) -> Any:
    return nbformat.read(path, as_version=4)


def tags(cell: Any) -> list[str]:
    return list(cell.metadata.get("tags", []))


def run(notebook: Any, folder: Path) -> None:
    """Run every cell in a new kernel. A cell that raises stops the run."""
    from nbclient import NotebookClient

    NotebookClient(
        notebook,
        timeout=300,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": folder}},
    ).execute()


def save(notebook: Any, path: Path) -> None:
    """Save a notebook with nothing in it that is particular to this run or machine."""
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells, 1):
        cell.id = f"cell-{number}"
        cell.metadata = {key: cell.metadata[key] for key in _OWN_METADATA & set(cell.metadata)}
        if "hide-input" in tags(cell):
            cell.metadata["jupyter"] = {"source_hidden": True}  # JupyterLab does not read the tag
        for output in cell.get("outputs", []):
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    nbformat.write(notebook, path)
