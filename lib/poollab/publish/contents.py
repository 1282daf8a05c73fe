"""`_toc.yml` orders the course. The welcome page's tables and each "Next" link are made from it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbformat import v4

from poollab._errors import Refusal
from poollab.publish import notebooks

_ROW = re.compile(r"^ *- file: lessons/(\S+) +# *(.+?) *\| *(.+?) *$", re.MULTILINE)
_LAST = "**This is the last lesson.**"


def corrections(toc: str) -> Iterator[tuple[Path, Any]]:
    """Each notebook that disagrees with this text of `_toc.yml`, as it should be."""
    folder, order, tables = notebooks.lessons_folder(), {}, ""
    for part in re.split(r"^ *- caption: ", toc, flags=re.MULTILINE)[1:]:
        if rows := _ROW.findall(part):
            tables += f"\n\n### {part.splitlines()[0]}\n\n| Notebook | The question |\n|---|---|"
        for name, title, question in rows:
            order[f"{name}.ipynb"] = title
            tables += f"\n| [{title}]({name}.ipynb) | {question} |"
    found = {path.relative_to(folder).as_posix() for path in notebooks.all_notebooks()}
    if odd := ", ".join(sorted(found ^ {*order, "welcome.ipynb"})):
        raise Refusal(
            f"_toc.yml and lessons/ disagree about {odd}. Each notebook needs a line like this:\n"
            "      - file: lessons/03-sizing  # 03 Sizing | Are five connections enough?"
        )
    welcome = notebooks.read(folder / "welcome.ipynb")
    cell = next(cell for cell in welcome.cells if cell.source.startswith("## The course"))
    if cell.source != (wanted := cell.source.partition("\n\n### ")[0] + tables):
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
            own = [c for c in notebook.cells if not c.source.startswith(("**Next:** [", _LAST))]
            notebook.cells = [*own, v4.new_markdown_cell(text, metadata={"tags": ["keep"]})]
            yield folder / name, notebook
