"""`plot`, and the marks that it draws. No mark is told from another by colour alone."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from poollab.show.chart import Chart, Table, axis, label, plotly_figure
from poollab.show.looks import GREY, Style, styles
from poollab.timing import about, figure

MOST_ROWS = 50


class Series:
    """Named points. A y of None or of infinity leaves a gap. `measured` marks real timings."""

    told_by: str  # what tells two of this kind apart: a key of looks.SHAPES

    def __init__(
        self,
        name: str,
        x: Iterable[float | str],
        y: Iterable[float | None],
        *,
        measured: bool = False,
    ) -> None:
        self.name, self.measured = name, measured
        self.x = [value if isinstance(value, str) else float(value) for value in x]
        self.y = [None if value is None else float(value) for value in y]
        if not self.x:
            raise ValueError(f"{name!r} is empty, so there is nothing to draw.")
        if len(self.x) != len(self.y):
            raise ValueError(f"{name!r} has {len(self.x)} x values but {len(self.y)} y values.")
        if any(isinstance(value, float) and math.isnan(value) for value in self.x + self.y):
            raise ValueError(f"{name!r} holds a NaN. For a gap, use None.")

    def trace(self, style: Style) -> dict[str, Any]:
        return {
            "name": label(self.name),
            "x": [label(x) if isinstance(x, str) else _drawable(x) for x in self.x],
            "y": [_drawable(y) for y in self.y],
            **self.look(style),
        }

    def look(self, style: Style) -> dict[str, Any]:
        raise NotImplementedError


class Line(Series):
    told_by = "dash"
    shape = "linear"

    def look(self, style: Style) -> dict[str, Any]:
        line = {"color": style.colour, "dash": style.shape, "width": 2.5, "shape": self.shape}
        return {"type": "scatter", "mode": "lines", "line": line}


class Steps(Line):
    """A line that keeps each value until the next: right for counts over time."""

    shape = "hv"


class Dots(Series):
    told_by = "symbol"

    def look(self, style: Style) -> dict[str, Any]:
        size = 11 if len(self.x) <= MOST_ROWS else 5
        marker = {"color": style.colour, "symbol": style.shape, "size": size}
        return {"type": "scatter", "mode": "markers", "marker": marker, "cliponaxis": False}


class Bars(Series):
    told_by = "pattern"

    def look(self, style: Style) -> dict[str, Any]:
        pattern = {"shape": style.shape, "fillmode": "overlay", "fgcolor": "#ffffff"}
        look = {"type": "bar", "marker": {"color": style.colour, "pattern": pattern}}
        if len(self.x) > 12:
            return look
        write = about if self.measured else figure
        values = ["" if y is None else write(y) for y in self.y]
        return look | {"text": values, "textposition": "outside", "cliponaxis": False}


@dataclass(frozen=True)
class Level:
    """A labelled horizontal rule, for a limit or a target."""

    name: str
    value: float
    measured: bool = False

    def __str__(self) -> str:
        return f"{self.name}: {about(self.value) if self.measured else figure(self.value)}"

    def shape(self) -> dict[str, Any]:
        ends = {"xref": "paper", "x0": 0, "x1": 1, "y0": self.value, "y1": self.value}
        return _rule(ends, {"text": label(self.name), "textposition": "start", "yanchor": "bottom"})


class Moment(Level):
    """A labelled vertical rule."""

    def shape(self) -> dict[str, Any]:
        ends = {"yref": "paper", "y0": 0, "y1": 1, "x0": self.value, "x1": self.value}
        place = {"textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top"}
        return _rule(ends, {"text": label(self.name), **place})


def plot(
    *marks: Series | Level,
    x: str,
    y: str,
    says: str,
    log_x: bool = False,
    log_y: bool = False,
    y_max: float | None = None,
    stacked: bool = False,
) -> Chart:
    """Draw marks on one pair of axes. `x` and `y` are their titles, with units.

    `says` states the result in a sentence. Fix `y_max` in an explorer whose axis would
    otherwise grow with the data and hide the change.
    """
    series = [mark for mark in marks if isinstance(mark, Series)]
    rules = [mark for mark in marks if isinstance(mark, Level)]
    if not series or len(series) + len(rules) < len(marks):
        raise TypeError("plot() takes one or more of Line, Steps, Dots and Bars, and any rules.")
    x_axis = axis(x, **_scale(log_x))
    if isinstance(series[0].x[0], str):
        x_axis["type"] = "category"
    y_axis = axis(y, rangemode="tozero", **_scale(log_y))
    if y_max is not None:
        y_axis["range"] = [None, math.log10(y_max)] if log_y else [0, y_max]
    traces = traces_of(series)
    if stacked:
        traces = [trace | {"textposition": "none"} for trace in traces]
    drawing = plotly_figure(
        traces,
        xaxis=x_axis,
        yaxis=y_axis,
        shapes=[rule.shape() for rule in rules],
        showlegend=len(series) > 1,
        barmode="stack" if stacked else "group",
        hovermode="x",
    )
    return Chart(says, drawing, _table(series, rules, x, y))


def traces_of(series: Sequence[Series]) -> list[dict[str, Any]]:
    """The traces of series that share a panel, each in a style of its own."""
    chosen = styles([(one.name, one.told_by) for one in series])
    return [one.trace(style) for one, style in zip(series, chosen, strict=True)]


def _scale(log: bool) -> dict[str, Any]:
    ticks = {"dtick": "D2", "exponentformat": "none", "minorloglabels": "complete"}  # 1, 2, 5, 10
    return {"type": "log", **ticks} if log else {}


def _drawable(value: float | None) -> float | None:
    return None if value is None or math.isinf(value) else float(f"{value:.7g}")


def _rule(ends: dict[str, Any], text: dict[str, Any]) -> dict[str, Any]:
    line = {"color": GREY, "width": 1.5, "dash": "dot"}
    return {"type": "line", "line": line, "label": text, **ends}


def _table(series: list[Series], rules: list[Level], x: str, y: str) -> Table:
    by_x: dict[tuple[float | str, int], list[float | None]] = {}
    for column, one in enumerate(series):
        repeats: Counter[float | str] = Counter()
        for at, value in zip(one.x, one.y, strict=True):
            by_x.setdefault((at, repeats[at]), [None] * len(series))[column] = value
            repeats[at] += 1
    keys = list(by_x) if isinstance(series[0].x[0], str) else sorted(by_x)
    notes = [str(rule) for rule in rules]
    if len(keys) > MOST_ROWS:
        stride = math.ceil(len(keys) / MOST_ROWS)
        notes.append(f"one row in {stride} of {len(keys):,}")
        lone = {one.x[0] for one in series if len(one.x) == 1}  # a highlighted point must stay
        keys = [key for row, key in enumerate(keys) if row % stride == 0 or key[0] in lone]
    return Table(
        [x, *(one.name for one in series)],
        ([key[0], *by_x[key]] for key in keys),
        title="; ".join([y, *notes]),
        measured=[one.name for one in series if one.measured],
    )
