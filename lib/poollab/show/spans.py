"""Named rows on a time axis: what ran beside what, and what had to come after."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from poollab import _validate
from poollab.show.chart import Chart, Table, axis, label, plotly_figure
from poollab.show.looks import Style, styles
from poollab.show.marks import Bars, Moment


class Span(NamedTuple):
    row: str
    start: float
    end: float
    kind: str  # spans of one kind share a colour and a pattern


def spans(
    stretches: Iterable[tuple[str, float, float, str]],
    *,
    unit: str,
    says: str,
    kinds: Iterable[str] = (),
    until: float | None = None,
    moments: Sequence[Moment] = (),
    measured: bool = False,
) -> Chart:
    """Draw each (row, start, end, kind). Rows run downwards, in order of first mention.

    In an explorer, list the `kinds` so that each keeps its look, and fix the axis with `until`.
    `moments` are labelled vertical rules, and `measured` marks the times as real ones.
    """
    drawn = [Span(*stretch) for stretch in stretches]
    if not drawn:
        raise ValueError("There are no spans, so there is nothing to draw.")
    for span in drawn:
        _validate.amount(f"The length of {span.row!r}", span.end - span.start)
    rows = list(dict.fromkeys(label(span.row) for span in drawn))
    names = dict.fromkeys([*kinds, *(span.kind for span in drawn)])
    traces = [
        _trace(kind, style, alike)
        for kind, style in zip(names, styles([(name, Bars.told_by) for name in names]), strict=True)
        if (alike := [span for span in drawn if span.kind == kind])
    ]
    end = until or max([span.end for span in drawn] + [rule.value for rule in moments]) or 1
    lanes = axis("", type="category", categoryarray=rows[::-1], dtick=1, ticklabelstandoff=6)
    if moments:
        lanes["range"] = [-0.5, len(rows) + 0.5]  # an empty row at the top, for their names
    drawing = plotly_figure(
        traces,
        height=130 + (30 if len(rows) <= 12 else 17) * (len(rows) + bool(moments)),
        barmode="overlay",
        showlegend=True,
        xaxis=axis(f"Time ({unit})", range=[0, end * 1.03]),
        yaxis=lanes,
        shapes=[rule.shape() for rule in moments],
    )
    times = [f"From ({unit})", f"To ({unit})"]
    title = "; ".join(map(str, moments))
    table = Table(["What", *times, "Kind"], drawn, title=title, measured=times if measured else ())
    return Chart(says, drawing, table)


def _trace(kind: str, style: Style, alike: list[Span]) -> dict[str, Any]:
    bars = Bars(kind, [span.row for span in alike], [span.end - span.start for span in alike])
    upright = bars.trace(style)
    return upright | {
        "orientation": "h",
        "marker": upright["marker"] | {"line": {"color": "#ffffff", "width": 0.5}},
        "x": upright["y"],
        "y": upright["x"],
        "base": [round(span.start, 6) for span in alike],
        "textposition": "none",
        "hovertemplate": "%{y}: %{base:.4~g} to %{x:.4~g}<extra></extra>",
    }
