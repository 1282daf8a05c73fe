"""The Python side of the site. It runs in Pyodide, called by `web/site/worker.js`."""

import ast
import functools
import json
from typing import Any

from poollab.show.chart import PICTURE, PLOTLY, STILL
from poollab.show.explorer import Explorer
from poollab.show.stills import still


@functools.cache
def load_explorer(*cells: str) -> Explorer:
    """Run a page's model cells and then an explorer's own cell, whose last line is its value."""
    *statements, last = ast.parse("\n".join(cells)).body
    names: dict[str, object] = {"__name__": "__main__"}
    exec(compile(ast.Module(statements, []), "<lesson>", "exec"), names)
    explorer: Explorer = eval(ast.unparse(last), names)
    return explorer


def frame(output: dict[str, Any], caption: str = "") -> dict[str, Any]:
    """A chart's or a picture's output, in the form that `web/site/view.js` shows."""
    if PICTURE in output:
        return {"scene": output[PICTURE], "still": output[STILL], "caption": caption}
    figure = output[PLOTLY]
    return {"figure": figure, "still": output.get(STILL) or still(figure), "caption": caption}


def answer(question: str) -> str:
    asked = json.loads(question)
    if "fields" in asked:
        from poollab.publish import calculator

        advice = calculator.answer(asked["fields"], asked["paths"])
        if "figure" in advice:
            advice["still"] = still(advice["figure"])
        return json.dumps(advice)
    chart, caption = load_explorer(*asked["cells"]).answer(asked["positions"])
    return json.dumps(frame(chart.picture(), caption) if chart else {"caption": caption})
