import json

import nbformat
import notebook_page as ui
from jupyter_lab import started
from nbformat import v4
from playwright.sync_api import expect

from poollab.publish.notebooks import KERNEL
from support.waiting import until

WAITING = """
import pathlib, time
from poollab.show.progress import progress
print("before")
with progress("Waiting"):
    while not pathlib.Path("go").exists():
        time.sleep(0.05)
print("after")
"""


def test_the_bar_shows_while_a_cell_works_and_is_not_saved(page, tmp_path):
    with started(tmp_path) as lab:
        file = lab.folder / "waiting.ipynb"
        cells = [v4.new_code_cell(WAITING)]
        nbformat.write(v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), file)
        lab.open(page, file.name)
        ui.menu(page, "Run", "Run All Cells")
        output = page.locator(".jp-OutputArea")
        expect(output.get_by_role("progressbar", name="Waiting")).to_be_visible()
        file.with_name("go").touch()
        expect(output).to_have_text("before\nafter")
        ui.menu(page, "File", "Save Notebook")
        until(lambda: '"stream"' in file.read_text(encoding="utf-8"), seconds=90)
        (cell,) = json.loads(file.read_text(encoding="utf-8"))["cells"]
        assert not any(each.get("data") for each in cell["outputs"])
        assert page.complaints == []
