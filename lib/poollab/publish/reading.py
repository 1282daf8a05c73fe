"""Mark a notebook's guesses, covered results and folded code for the site.

`web/site/reading.js` covers the results. Without it, a page shows everything.
"""

import html
from typing import Any

from nbformat import v4

from poollab.publish.notebooks import tags

# Hides the results until reading.js has run. A browser reports the page as loaded only after its
# modules have run or failed, so if reading.js fails, the results appear.
_UNTIL_LOADED = """<script>
document.documentElement.classList.add("poollab-reading-loads");
addEventListener("DOMContentLoaded", () =>
  document.documentElement.classList.remove("poollab-reading-loads"));
</script>"""


def prepare(notebook: Any) -> None:
    cells = [part for cell in notebook.cells for part in _marked(cell)]
    guesses = [at for at, cell in enumerate(cells) if "guess" in tags(cell)]
    if guesses:
        cells.insert(guesses[0] - 1, v4.new_markdown_cell(_UNTIL_LOADED))
    notebook.cells = cells


def _marked(cell: Any) -> list[Any]:
    if "guess" in tags(cell):
        return _between('<div class="poollab-guess-text">', cell, "</div>")
    folded, covered = "hide-input" in tags(cell), "result" in tags(cell)
    if not (folded or covered):
        return [cell]
    code = []
    if cell.cell_type == "code":
        code = _fold(cell.source) if folded else [v4.new_code_cell(cell.source)]
        if not cell.outputs:
            return code
        cell.metadata["tags"] = ["remove-input"]
    return code + (_between('<div class="poollab-spoiler">', cell, "</div>") if covered else [cell])


def _fold(source: str) -> list[Any]:
    # Jupyter Book's own fold tells a screen reader "Toggle hidden content" in place of the label.
    comment, _, code = source.partition("\n")
    label = html.escape(comment.removeprefix("#").strip())
    opening = f'<details class="poollab-fold"><summary>{label}</summary>'
    return _between(opening, v4.new_code_cell(code.lstrip("\n")), "</details>")


def _between(opening: str, cell: Any, closing: str) -> list[Any]:
    return [v4.new_markdown_cell(opening), cell, v4.new_markdown_cell(closing)]
