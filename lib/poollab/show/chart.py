"""A chart is three views of one result: a sentence, a plotly figure and a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Real
from typing import Any

from poollab.show import stills
from poollab.timing import about, figure

PLOTLY = "application/vnd.plotly.v1+json"
EXPLORER = "application/vnd.poollab.explorer+json"
PICTURE = "application/vnd.poollab.picture+json"
STILL = "image/svg+xml"

_font = {"size": 14, "color": "#222222", "family": "system-ui, sans-serif"}


def for_projector() -> None:
    """Draw every later chart with lettering that the back row can read."""
    _font["size"] = 20


class Table:
    """Rows under a header. `measured` names the columns whose numbers differ from run to run."""

    def __init__(
        self,
        header: Sequence[str],
        rows: Iterable[Iterable[object]],
        *,
        title: str = "",
        measured: Sequence[str] = (),
    ) -> None:
        self.title = title
        self.header = list(header)
        self.rows = []
        if unknown := [name for name in measured if name not in header]:
            raise ValueError(f"measured names {unknown}, but the columns are {self.header}")
        for row in map(list, rows):
            if len(row) != len(header):
                raise ValueError(f"The header has {len(header)} columns, but this row is {row}")
            cells = zip(header, row, strict=True)
            self.rows.append([_cell(value, name in measured) for name, value in cells])

    def __repr__(self) -> str:
        lines = [" | ".join(row) for row in (self.header, *self.rows)]
        return "\n".join([self.title, *lines] if self.title else lines)

    def _repr_html_(self) -> str:
        title = f"<caption>{escape(self.title)}</caption>" if self.title else ""
        header = "".join(f'<th scope="col">{escape(name)}</th>' for name in self.header)
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self.rows)
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return (
            # It can take the focus, so that the keyboard can scroll a wide one.
            f'<div class="poollab-table mathjax_ignore" tabindex="0"><table>{title}'
            f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>"
        )


def _cell(value: object, measured: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return about(float(value)) if measured else figure(float(value), 4).replace("inf", "∞")
    return "–" if value is None else str(value)


@dataclass(frozen=True, repr=False)
class Chart:
    """The figure is a plain dict, so that drawing one needs no plotly package."""

    says: str
    figure: dict[str, Any]
    table: Table | None = None

    def __repr__(self) -> str:
        return f"{self.says}\n{self.table}" if self.table else self.says

    def picture(self, still: bool = True) -> dict[str, Any]:
        """The output for Jupyter. The tests compare its plain text, and GitHub shows its still."""
        svg = stills.still(self.figure) if still else ""
        return {PLOTLY: self.figure, **({STILL: svg} if svg else {}), "text/plain": repr(self)}

    def caption(self) -> str:
        numbers = ""
        if self.table:
            numbers = f"<details><summary>The numbers</summary>{self.table._repr_html_()}</details>"
        says = f'<p class="poollab-says">{escape(self.says)}</p>'
        return f'<div class="poollab-caption mathjax_ignore">{says}{numbers}</div>'

    def _ipython_display_(self) -> None:
        publish(self.picture(), {"text/html": self.caption()})


def publish(*outputs: dict[str, Any]) -> None:
    from IPython.display import display

    display(*outputs, raw=True)


def label(text: object) -> str:
    """Plotly reads some HTML tags in a label, so a `<` has to be spelled out."""
    return escape(str(text), quote=False)


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": label(title), "standoff": 8},
        "automargin": True,
        "fixedrange": True,  # a finger on the chart scrolls the page
        "gridcolor": "rgba(128,128,128,0.2)",
        "zerolinecolor": "rgba(128,128,128,0.6)",
        **options,
    }


def plotly_figure(traces: list[dict[str, Any]], **layout: Any) -> dict[str, Any]:
    """Traces and layout, in the course's style."""
    style = {
        "height": 360,
        "margin": {"l": 10, "r": 15, "t": 10, "b": 10},
        "font": dict(_font),
        "paper_bgcolor": "#ffffff",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
    }
    config = {"displayModeBar": False, "responsive": True}
    return {"data": traces, "layout": style | layout, "config": config}
