"""`_toc.yml` orders the course. The welcome page's tables and each "Next" link are made from it."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbformat import v4

from poollab._errors import Refusal
from poollab.publish import notebooks

_ROW = re.compile(r"^ *- file: lessons/(\S+) +# *(.+?) *\| *(.+?) *$", re.MULTILINE)
_LAST = "**This is the last lesson.**"
# Assumed, not measured: a reader whose first language is not English, and who is new to pools.
WORDS_A_MINUTE, MINUTES_A_GUESS, MINUTES_AN_EXERCISE = 120, 2, 10


def corrections(toc: str) -> Iterator[tuple[Path, Any]]:
    """Each notebook that disagrees with this text of `_toc.yml`, as it should be."""
    folder = notebooks.lessons_folder()
    order = {f"{name}.ipynb": title for name, title, _ in _ROW.findall(toc)}
    found = {path.relative_to(folder).as_posix() for path in notebooks.all_notebooks()}
    if odd := ", ".join(sorted(found ^ {*order, "welcome.ipynb"})):
        raise Refusal(
            f"_toc.yml and lessons/ disagree about {odd}. Each notebook needs a line like this:\n"
            "      - file: lessons/03-sizing  # 03 Sizing | Are five connections enough?"
        )
    welcome = notebooks.read(folder / "welcome.ipynb")
    cell = next(cell for cell in welcome.cells if cell.source.startswith("## The course"))
    if cell.source != (wanted := cell.source.partition("\n\n### ")[0] + _tables(toc)):
        cell.source = wanted
        yield folder / "welcome.ipynb", welcome
    for name, following in zip(order, [*order, None][1:], strict=True):
        notebook, up = notebooks.read(folder / name), "../" * name.count("/")
        text = f"{_LAST} [Your progress]({up}welcome.ipynb) shows which exercises are left."
        if following:
            title = re.sub(r"^\d+", r"Lesson \g<0>:", order[following])
            link = Path(following).relative_to(Path(name).parent, walk_up=True).as_posix()
            text = f"**Next:** [{title}]({link}) · [Your progress]({up}welcome.ipynb)"
        if notebook.cells[-1].source != text:
            own = [cell for cell in notebook.cells if not _is_next_link(cell)]
            notebook.cells = [*own, v4.new_markdown_cell(text, metadata={"tags": ["keep"]})]
            yield folder / name, notebook


def _tables(toc: str) -> str:
    tables = ""
    for part in re.split(r"^ *- caption: ", toc, flags=re.MULTILINE)[1:]:
        if rows := _ROW.findall(part):
            heading = part.splitlines()[0]
            tables += f"\n\n### {heading}\n\n| Notebook | The question | Time |\n|---|---|---|"
        for name, title, question in rows:
            notebook = notebooks.read(notebooks.lessons_folder() / f"{name}.ipynb")
            tables += f"\n| [{title}]({name}.ipynb) | {question} | {_minutes(notebook)} min |"
    return tables


def _minutes(notebook: Any) -> int:
    """An estimate, rounded up to five minutes. It leaves out the "Next" link, which we write."""
    tags = Counter(tag for cell in notebook.cells for tag in notebooks.tags(cell))
    words = sum(
        len(cell.source.split())
        for cell in notebook.cells
        if "hide-input" not in notebooks.tags(cell) and not _is_next_link(cell)
    )
    doing = tags["guess"] * MINUTES_A_GUESS + tags["exercise"] * MINUTES_AN_EXERCISE
    return 5 * math.ceil((words / WORDS_A_MINUTE + doing) / 5)


def _is_next_link(cell: Any) -> bool:
    return bool(cell.source.startswith(("**Next:** [", _LAST)))
