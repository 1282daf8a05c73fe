"""An explorer in JupyterLab."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from poollab.show.chart import EXPLORER, PLOTLY, Chart, publish

VIEW = "application/vnd.jupyter.widget-view+json"
# Asks web/jupyterlab/charts.js for a quick redraw. Other front ends draw the figure as usual.
REDRAW = "application/vnd.poollab.redraw+json"


def display_explorer(
    described: list[dict[str, Any]],
    first: Chart,
    answer: Callable[[list[int]], tuple[Chart | None, str]],
) -> None:
    controls = [_widget(**control) for control in described]
    # A FigureWidget would hold megabytes of state, and could not show the picture of the pool.
    picture = ipywidgets.Output(outputs=[_output(first.picture())])
    caption = ipywidgets.HTML(first.caption())

    def redraw(_: object) -> None:
        chart, words = answer([int(control.value) for control in controls])
        data = chart.picture(still=False) if chart else {}
        picture.outputs = [_output(data | {REDRAW: {}} if PLOTLY in data else data)] if data else []
        caption.value = words

    for control in controls:
        control.observe(redraw, "value")
    panel = ipywidgets.Box(controls, layout={"flex_flow": "row wrap"})
    whole = ipywidgets.VBox([panel, picture]).add_class("poollab-explorer")
    # Each output has a live form, and a still one for a notebook that is opened with no kernel.
    note = '<p class="poollab-still"><em>Run the notebook to get this chart’s controls.</em></p>'
    publish(
        first.picture() | {EXPLORER: {"controls": described}} | _view(whole),
        {"text/html": first.caption() + note, EXPLORER: {}} | _view(caption),
    )


def _view(widget: Any) -> dict[str, Any]:
    return {VIEW: widget._repr_mimebundle_()[VIEW]}


def _output(data: dict[str, Any]) -> dict[str, Any]:
    return {"output_type": "display_data", "data": data, "metadata": {}}


def _widget(kind: str, label: str, texts: list[str], start: int) -> Any:
    if kind == "switch":
        return ipywidgets.Checkbox(bool(start), description=label, indent=False)
    make = ipywidgets.SelectionSlider if kind == "slider" else ipywidgets.Dropdown
    return make(
        options=[(text, position) for position, text in enumerate(texts)],
        value=start,
        description=label,
        style={"description_width": "initial"},
    )
