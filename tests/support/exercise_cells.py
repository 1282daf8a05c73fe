"""The parts of an exercise in a notebook: its scaffold, its check, its solution and its verdict."""

import ast
import re

from poollab.practice._checking import OPENINGS


def verdict(cell):
    texts = [output.get("data", {}).get("text/plain", "") for output in cell.outputs]
    errors = [f"{output.ename}: {output.evalue}" for output in cell.outputs if "ename" in output]
    (text,) = errors or [text for text in texts if text.startswith(tuple(OPENINGS.values()))]
    return text


def split_off_check(source):
    line = ast.parse(source).body[-1].lineno - 1
    lines = source.splitlines()
    return "\n".join(lines[:line]), "\n".join(lines[line:])


def printed_solution(cell):
    assert "<summary>Hint</summary>" in cell.source
    solution = cell.source.split("<summary>Solution</summary>")[1]
    return re.search(r"```python\n(.*?)```", solution, re.DOTALL)[1]


def solutions(notebook):
    """For each exercise, code that runs its check on its printed solution."""
    for at, cell in enumerate(notebook.cells):
        if "exercise" in cell.metadata.get("tags", []):
            scaffold, check = split_off_check(cell.source)
            yield "\n".join([scaffold, printed_solution(notebook.cells[at + 1]), check])
