"""A missing server costs lab e only the cells that use it."""

import pytest

from poollab.publish import notebooks
from poollab.servers import requirements

LAB = notebooks.lessons_folder() / "labs" / "e-other-pools-and-servers.ipynb"


def printed(cell):
    return "".join(output.get("text", "") for output in cell.get("outputs", []))


@pytest.mark.runs_notebook
@pytest.mark.parametrize("path", [LAB], ids=lambda path: path.stem)
@pytest.mark.parametrize("absent", ["postgres", "pgpool mariadbd redis-server"])
def test_run_all_goes_on_and_gives_the_install_line(path, absent, monkeypatch, tmp_path):
    programs = absent.split()
    for program in programs:
        monkeypatch.setenv(requirements._variable(program), str(tmp_path / "nothing"))
    notebook = notebooks.read(path)

    notebooks.run(notebook, tmp_path)  # raises if any cell does

    skipped = set()
    for cell in (cell for cell in notebook.cells if "servers.installed(" in cell.source):
        lacking = [program for program in programs if f'"{program}"' in cell.source]
        assert cell.outputs
        assert ("Skipped" in printed(cell)) == bool(lacking)
        assert requirements.advice(lacking) in printed(cell)
        skipped.update(lacking)
    assert skipped == set(programs)
