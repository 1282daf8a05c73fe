"""The live-coding edition of a notebook: prompts in place of prose, and blanks to type into."""

import copy
import itertools
import re
import textwrap
from typing import Any

from nbformat import v4

from poollab.publish.notebooks import tags

# What a class needs from the prose: headings, things to try, formulas, diagrams.
_HEADING = re.compile(r"^#{1,4} .*", re.MULTILINE)
_SHOWN = re.compile(r"^```mermaid.*?^```|^\$\$.*?\$\$|(?:^>[^\n]*\n?)+", re.MULTILINE | re.DOTALL)

_KEYS = (
    "<small>**Alt+Shift+F** fills in a blank and runs it. **Alt+Shift+H** starts here: "
    "it fills in and runs everything above.</small>"
)
_SET_UP = "from poollab.show import for_projector\n\nfor_projector()"


def live_edition(notebook: Any) -> Any:
    live = copy.deepcopy(notebook)
    if not any(cell.cell_type == "code" for cell in live.cells):
        return live
    exercises = [at for at, cell in enumerate(live.cells) if "exercise" in tags(cell)]
    for at, cell in enumerate(live.cells):
        if cell.cell_type == "code":
            _clear(cell)
        elif at - 1 not in exercises:  # else it is a hint and a solution, folded away
            if at + 1 not in exercises and not {"keep", "guess"} & set(tags(cell)):
                cell.source = _shorten(cell)
            cell.metadata["slideshow"] = {"slide_type": "slide"}
    live.cells = [cell for cell in live.cells if cell.source]
    _join_guesses_to_their_headings(live.cells)
    live.cells[1:1] = [v4.new_markdown_cell(_KEYS, id="keys"), v4.new_code_cell(_SET_UP, id="big")]
    live.metadata["edition"] = "live"
    return live


def _join_guesses_to_their_headings(cells: list[Any]) -> None:
    for before, cell in itertools.pairwise(cells):
        if (
            "guess" in tags(cell)
            and "slideshow" in before.metadata
            and "result" not in tags(before)
        ):
            cell.metadata.pop("slideshow", None)


def _clear(cell: Any) -> None:
    cell.outputs, cell.execution_count = [], None
    if prompt := cell.metadata.get("prompt"):
        cell.metadata["answer"] = cell.source
        cell.source = "".join(f"# {line}\n" for line in textwrap.wrap(prompt, 70))


def _shorten(cell: Any) -> str:
    prose = re.sub(r"^```.*?^```", "", cell.source, flags=re.MULTILINE | re.DOTALL)
    headings = [heading for heading in _HEADING.findall(prose) if heading != "## Sources"]
    parts = [*headings, cell.metadata.get("prompt", ""), *_SHOWN.findall(cell.source)]
    return "\n\n".join(part.strip() for part in parts if part)
