"""The Python side of the site. It runs in Pyodide, called by `web/site/worker.js`."""

import ast
import functools
import json

from poollab.show.explorer import Explorer


@functools.cache
def load_explorer(*cells: str) -> Explorer:
    """Run a page's model cells and then an explorer's own cell, whose last line is its value."""
    *statements, last = ast.parse("\n".join(cells)).body
    names: dict[str, object] = {"__name__": "__main__"}
    exec(compile(ast.Module(statements, []), "<lesson>", "exec"), names)
    explorer: Explorer = eval(ast.unparse(last), names)
    return explorer


def answer(question: str) -> str:
    asked = json.loads(question)
    if "fields" in asked:
        from poollab.publish import calculator

        return json.dumps(calculator.answer(asked["fields"], asked["paths"]))
    chart, caption = load_explorer(*asked["cells"]).answer(asked["positions"])
    return json.dumps({"figure": chart and chart.figure, "caption": caption})
