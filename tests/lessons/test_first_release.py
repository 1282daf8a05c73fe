"""A notebook that a student saved with the first release still runs, and its solutions pass."""

import pytest
from nbformat import v4

from poollab.practice._checking import OPENINGS
from poollab.publish import notebooks
from support import first_release
from support.exercise_cells import solutions, verdict

LESSONS = notebooks.lessons_folder()


@pytest.fixture(scope="module")
def old_copy(tmp_path_factory):
    return first_release.unpack(tmp_path_factory.mktemp("first")) / "student"


def with_solutions(notebook):
    """Each code cell, and after each exercise a cell that tries its printed solution."""
    solved = solutions(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            yield cell.source, False
        if "exercise" in cell.metadata.get("tags", []):
            yield next(solved), True


@pytest.mark.runs_notebook
@pytest.mark.parametrize("path", first_release.NOTEBOOKS, ids=lambda path: path.stem)
def test_it_still_runs(path, old_copy):
    old_path = old_copy / path.relative_to(LESSONS)
    old = notebooks.read(old_path)
    code = list(with_solutions(old))
    if code == list(with_solutions(notebooks.read(path))):
        return  # test_exercises.py runs exactly this code
    old.cells = [v4.new_code_cell(source) for source, _ in code]
    notebooks.run(old, old_path.parent)
    for cell, (_, is_solution) in zip(old.cells, code, strict=True):
        if is_solution and path.stem == "18-on-call":  # see the changelog
            assert "cause" in verdict(cell)
        elif is_solution:
            assert verdict(cell).startswith(OPENINGS["right"])
