import nbformat
import pytest

from poollab.publish import notebooks
from poollab.publish.live import live_edition
from support.guess_cells import read_guess

SIZING = notebooks.lessons_folder() / "03-sizing.ipynb"


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def prose_of(notebook):
    """A guess counts as its question: its choices are buttons, and its answer is out of view."""
    return "".join(
        read_guess(cell.source).question if "guess" in notebooks.tags(cell) else cell.source
        for cell in notebook.cells
        if cell.cell_type == "markdown"
    )


def filled_in(notebook):
    for cell in notebook.cells:
        cell.source = cell.metadata.get("answer", cell.source)
    return notebook


@pytest.mark.parametrize("path", notebooks.all_notebooks(), ids=lambda path: path.stem)
def test_filled_in_it_has_the_lessons_own_code_and_far_less_prose(path):
    lesson = notebooks.read(path)
    live = live_edition(lesson)
    nbformat.validate(live)
    assert not any(cell.get("outputs") for cell in live.cells)
    for blank in (cell for cell in live.cells if "answer" in cell.metadata):
        assert all(line.startswith("#") for line in blank.source.splitlines())
    assert sources(filled_in(live), "code")[1:] == sources(lesson, "code")
    text, prose = prose_of(live), prose_of(lesson)
    assert text.count("**Predict") == prose.count("**Predict")
    assert len(text) < 0.7 * len(prose)
    originals = {cell.id: cell for cell in lesson.cells}
    for cell in (cell for cell in live.cells if cell.id in originals):
        original = originals[cell.id]
        assert original.metadata.items() <= cell.metadata.items()  # so it is covered, or folded
        assert "guess" not in notebooks.tags(cell) or cell.source == original.source
    assert lesson == notebooks.read(path), "the original was changed"


@pytest.mark.parametrize(
    "path", sorted(notebooks.lessons_folder().glob("*.ipynb")), ids=lambda path: path.stem
)
def test_filled_in_it_runs(path, tmp_path):
    live = filled_in(live_edition(notebooks.read(path)))
    notebooks.run(live, tmp_path)
    assert all(cell.execution_count for cell in live.cells if cell.cell_type == "code")


def test_formulas_and_tasks_stay_and_sources_go():
    text = "\n".join(sources(live_edition(notebooks.read(SIZING)), "markdown"))
    assert r"\text{capacity} = \frac{\text{size}}{\text{hold}}" in text
    assert "Use arithmetic: the check tries bursts of thousands" in text
    assert "Sources" not in text
