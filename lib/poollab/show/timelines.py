"""A row for each request: when it waited, when it held a connection, and how it ended."""

from typing import Any

from poollab.load import Record, Run
from poollab.show.chart import Chart, Table, axis, plotly_figure
from poollab.show.looks import BLUE, MEANINGS, ORANGE, PINK, Look
from poollab.show.pictures import picture
from poollab.timing import figure, ms

MOST_REQUESTS = 60
ENDINGS = {
    "timed out": MEANINGS["timed out"],
    "rejected": MEANINGS["rejected"],
    "failed": MEANINGS["failed"],
    "unfinished": Look(PINK, "triangle-right"),
}


def timeline(
    run: Run,
    *,
    says: str | None = None,
    replay: bool = False,
    until: float | None = None,
    measured: bool = False,
) -> Chart:
    """Draw a run. `replay` adds the moving picture, and `until` fixes the end of the time axis."""
    if not 1 <= len(run.records) <= MOST_REQUESTS:
        raise ValueError(
            f"A timeline draws 1 to {MOST_REQUESTS} requests, and this run has "
            f"{len(run.records):,}. Draw part of it with Run(run.records[:{MOST_REQUESTS}])."
        )
    rows = list(enumerate(run.records, 1))
    waiting = [(row, record.asked, record.wait, "") for row, record in rows if record.wait]
    holding = [
        (row, record.lent, record.hold, str(record.connection))
        for row, record in rows
        if record.lent is not None
    ]
    hatching = {"shape": "/", "fgcolor": ORANGE, "bgcolor": "rgba(213,94,0,0.15)", "size": 6}
    traces = [
        _bars("waiting", waiting, {"color": ORANGE, "pattern": hatching}),
        _bars("holding connection no.", holding, {"color": BLUE}),
        *(_endings(outcome, rows) for outcome in ENDINGS),
    ]
    drawing = plotly_figure(
        [trace for trace in traces if trace["x"]],
        height=130 + max(100, 15 * len(rows)),
        barmode="overlay",
        bargap=0.15,
        showlegend=True,
        xaxis=axis("Time (ms)", range=[0, ms(until or run.duration or 0.001) * 1.03]),
        yaxis=axis(
            "Request",
            range=[len(rows) + 0.6, 0.4],
            showgrid=False,
            tick0=1,
            dtick=1 + len(rows) // 13,
        ),
    )
    header = ["Request", "Asked (ms)", "Waited (ms)", "Held (ms)", "Connection", "Outcome"]
    table = Table(
        header,
        ([row, ms(r.asked), ms(r.wait), ms(r.hold), r.connection, r.ending] for row, r in rows),
        measured=header[1:5] if measured else (),
    )
    ending = f"{'≈' if measured else ''}{figure(ms(run.duration))} ms"
    chart = Chart(says or f"{run}, in {ending}.", drawing, table)
    return picture(run, chart=chart) if replay else chart


def _bars(
    name: str, spans: list[tuple[int, float, float, str]], marker: dict[str, Any]
) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "y": [row for row, _, _, _ in spans],
        "base": [ms(start) for _, start, _, _ in spans],
        "x": [ms(length) for _, _, length, _ in spans],
        "text": [text for _, _, _, text in spans],
        "width": 0.85,
        "marker": marker,
        "textposition": "inside",
        "textangle": 0,
        "insidetextanchor": "middle",
        "insidetextfont": {"color": "#ffffff", "size": 11},
        "constraintext": "none",
        "hovertemplate": "request %{y}: %{base:.4~g} to %{x:.4~g} ms<extra></extra>",
    }


def _endings(outcome: str, rows: list[tuple[int, Record]]) -> dict[str, Any]:
    ended = [(row, record) for row, record in rows if record.ending == outcome]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": outcome,
        "x": [ms(record.ended) for _, record in ended],
        "y": [row for row, _ in ended],
        "marker": {"symbol": ENDINGS[outcome].symbol, "color": ENDINGS[outcome].colour, "size": 11},
        "cliponaxis": False,
    }
