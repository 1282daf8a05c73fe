"""Several small panels on one time axis, so that what happened together is seen together."""

from collections.abc import Mapping, Sequence
from typing import Any

from poollab.show.chart import Chart, axis, label, plotly_figure
from poollab.show.marks import Level, Line, Moment, plot, traces_of

# Heights, in multiples of the lettering's size, so that a projector's larger type fits too.
PANEL, TITLE, LEGEND_ROW, TIME_AXIS = 5.0, 3.0, 1.5, 3.6
LETTERS_ON_A_PHONE = 34  # a legend with more than this takes a row for each name


def dashboard(
    readings: Mapping[float, Mapping[str, float | None]],
    panels: Mapping[str, Sequence[str | Level]],
    *,
    says: str,
    moments: Sequence[Moment] = (),
    measured: bool = False,
) -> Chart:
    """Draw `readings`, which maps each time in seconds to the named values read then.

        dashboard(readings, {"Pool (connections)": ["busy", "idle", Level("size", 10)]}, says=...)

    `panels` maps each title, with its unit, to up to four names and any levels. `moments` are
    ruled across all panels. With `measured`, the values are marked as real ones but the times are
    not: key each reading by when it was due.
    """
    names = [[item for item in row if isinstance(item, str)] for row in panels.values()]
    if not (readings and names and all(names)):
        raise ValueError("A dashboard needs at least one reading, one panel, and a name in each.")
    marks = {
        title: [_line(item, readings, measured) if isinstance(item, str) else item for item in row]
        for title, row in panels.items()
    }
    drawing = plotly_figure([], showlegend=True, hovermode="x", shapes=[])
    layout = drawing["layout"]
    headings = [_heading_height(row) for row in marks.values()]
    top = total = sum(headings) + PANEL * len(marks)
    for number, (title, row) in enumerate(marks.items(), 1):
        top -= headings[number - 1]
        _add_panel(drawing, number, title, row, [max(0, top - PANEL) / total, top / total])
        for rule in moments:
            shape = rule.shape() | {"yref": f"y{_suffix(number)} domain"}
            layout["shapes"].append(shape if number == 1 else shape | {"label": {}})
        top -= PANEL
    if moments:
        layout["yaxis"]["range"][1] *= 1.4  # room for their names
    size = layout["font"]["size"]
    layout["height"] = round(size * (total + TIME_AXIS))
    layout["margin"] = {"l": round(3.4 * size), "r": 10, "t": 5, "b": round(size * TIME_AXIS)}
    layout["xaxis"] = axis("Time (s)", anchor=f"y{_suffix(len(marks))}")
    everything = [mark for row in marks.values() for mark in row]
    numbers = plot(*everything, *moments, x="Time (s)", y="; ".join(panels), says=says).table
    return Chart(says, drawing, numbers)


def _line(name: str, readings: Mapping[float, Mapping[str, float | None]], measured: bool) -> Line:
    for time, reading in readings.items():
        if name not in reading:
            raise ValueError(f"The reading at {time} s has no {name!r}. It has {list(reading)}.")
    return Line(name, readings, [one[name] for one in readings.values()], measured=measured)


def _heading_height(row: list[Line | Level]) -> float:
    widths = [len(mark.name) + 7 for mark in row if isinstance(mark, Line)]
    return TITLE + LEGEND_ROW * (len(widths) if sum(widths) > LETTERS_ON_A_PHONE else 1)


def _add_panel(
    drawing: dict[str, Any], number: int, title: str, row: list[Line | Level], domain: list[float]
) -> None:
    layout, suffix = drawing["layout"], _suffix(number)
    place: dict[str, Any] = {"yaxis": f"y{suffix}", "legend": f"legend{suffix}"}
    lines = [mark for mark in row if isinstance(mark, Line)]
    levels = [mark for mark in row if isinstance(mark, Level)]
    traces = [trace | place for trace in traces_of(lines)]
    drawing["data"] += traces
    layout["shapes"] += [level.shape() | {"yref": f"y{suffix}"} for level in levels]
    least = 100 if title.endswith("(%)") else 1  # or 4% would fill the panel, and look busy
    highest = max([least, *(y for trace in traces for y in trace["y"] if y)])
    reach = max([1.1 * highest, *(1.45 * level.value for level in levels)])  # room for its name
    # With automargin, plotly would draw the whole dashboard twice. The margin has room for "8000".
    scale = {"range": [-0.04 * reach, reach], "nticks": 4, "automargin": False}
    layout[f"yaxis{suffix}"] = axis("", domain=domain, **scale)
    layout[f"legend{suffix}"] = {
        "title": {"text": f"<b>{label(title)}</b>", "side": "top"},
        "orientation": "h",
        "x": 0,
        "y": domain[1],
        "yanchor": "bottom",
        "bgcolor": "rgba(0,0,0,0)",
    }


def _suffix(number: int) -> str:
    """Plotly's names run y, y2, y3."""
    return "" if number == 1 else str(number)
