"""A grid that shows which of a few things are present, at each of a few moments."""

from collections.abc import Mapping
from typing import Any

from poollab.show.chart import Chart, Table, axis, label, plotly_figure
from poollab.show.looks import GREY, ORANGE

MARKERS = {
    True: ("present", {"symbol": "square", "color": ORANGE, "size": 22}),
    False: ("absent", {"symbol": "circle-open", "color": GREY, "size": 10}),
}


def checklist(columns: Mapping[str, Mapping[str, bool]], *, says: str) -> Chart:
    """Each column is a heading, and a dict that says of each thing whether it is there."""
    things = list(next(iter(columns.values()), ()))
    if not things or any(set(column) != set(things) for column in columns.values()):
        raise ValueError("A checklist needs one or more columns, all about the same things.")
    traces = []
    for present, (name, marker) in MARKERS.items():
        cells = [
            (x, y)
            for x, column in enumerate(columns.values())
            for y, thing in enumerate(things)
            if bool(column[thing]) is present
        ]
        points = {"x": [x for x, _ in cells], "y": [y for _, y in cells], "hoverinfo": "skip"}
        traces.append(
            {"type": "scatter", "mode": "markers", "name": name, "marker": marker} | points
        )
    drawing = plotly_figure(
        traces,
        height=100 + 36 * len(things),
        showlegend=True,
        xaxis=_names(list(columns), range=[-0.5, len(columns) - 0.5], showgrid=False),
        yaxis=_names(things, range=[len(things) - 0.5, -0.5]),
    )
    rows = ([thing, *(bool(column[thing]) for column in columns.values())] for thing in things)
    return Chart(says, drawing, Table(["Present?", *columns], rows))


def _names(names: list[str], **options: Any) -> dict[str, Any]:
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}
    return axis("", zeroline=False, **ticks, **options)
