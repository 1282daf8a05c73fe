import json
import math

import plotly.graph_objects as go
import pytest

from poollab import Pool, simulate
from poollab.load import Run, burst, drive
from poollab.model import Server
from poollab.show import Bars, Dots, Level, Line, Moment, Steps, Table, plot, quiz, timeline


def chart_of(*marks, **options):
    return plot(*marks, x="Size", y="Wait (ms)", says="It falls.", **options)


def saturated():
    async def main():
        async with Pool(Server(), size=2, timeout=0.200) as pool:
            return await drive(pool, burst(24, hold=0.040, gap=0.001))

    return simulate(main())


def test_a_chart_reads_as_its_sentence_and_its_table():
    chart = chart_of(Line("formula", [1, 2], [math.inf, 1234.56]), Dots("run", [2], [1 / 3]))
    assert repr(chart).splitlines() == [
        "It falls.",
        "Wait (ms)",
        "Size | formula | run",
        "1 | ∞ | –",
        "2 | 1,235 | 0.3333",
    ]


def test_only_measured_columns_are_marked():
    chart = chart_of(Bars("model", ["a"], [5]), Bars("real", ["a"], [5.678], measured=True))
    assert chart.table.rows == [["a", "5", "≈5.68"]]


def test_points_that_share_an_x_each_get_a_row():
    assert chart_of(Steps("open", [0, 0, 1], [3, 4, 5])).table.rows == [
        ["0", "3"],
        ["0", "4"],
        ["1", "5"],
    ]


def test_a_long_table_is_thinned_and_says_so():
    table = chart_of(Line("wait", range(500), range(500)), Dots("yours", [7], [7])).table
    assert "one row in 10 of 500" in table.title
    assert [row[0] for row in table.rows[:3]] == ["0", "7", "10"]


def test_figures_are_valid_plotly_and_strict_json():
    marks = [kind("s", [1, 2], [3, math.inf]) for kind in (Line, Steps, Dots, Bars)]
    charts = [
        chart_of(*marks, Level("top", 2), Moment("now", 1), log_y=True, y_max=10),
        timeline(saturated()),
    ]
    for chart in charts:
        figure = json.loads(json.dumps(chart.figure, allow_nan=False))
        del figure["config"]
        assert len(go.Figure(figure).data) == len(chart.figure["data"])


def test_text_stays_text():
    name = "<b onclick=x>"
    chart = plot(Bars(name, [name], [1]), Level(name, 1), x=name, y=name, says=name)
    assert "<b" not in chart.caption() + json.dumps(chart.figure)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Line("wait", [], []), "'wait' is empty"),
        (lambda: Line("wait", [1, 2], [1]), "2 x values but 1 y"),
        (lambda: Dots("wait", [1], [math.nan]), "NaN"),
        (lambda: chart_of([1, 2]), "one or more of Line"),
        (lambda: Table(["a"], [[1, 2]]), "1 columns"),
        (lambda: Table(["a"], [], measured=["b"]), "the columns are"),
        (lambda: timeline(Run([])), "this run has 0"),
        (lambda: timeline(Run(saturated().records * 3)), "this run has 72"),
        (lambda: quiz("../library"), "no quiz"),
    ],
)
def test_bad_input_is_named(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()


def test_a_timeline_draws_every_wait_hold_and_rejection():
    waiting, holding, timed_out = timeline(saturated()).figure["data"]
    assert (waiting["base"][0], waiting["x"][0], waiting["y"][0]) == (2, 38, 3)
    assert holding["x"] == [40] * 12
    assert holding["text"] == ["1", "2"] * 6
    assert timed_out["x"] == list(range(212, 224))


def test_a_quiz_gives_nothing_away_as_text():
    assert "Right" in quiz("03-sizing")._repr_html_()
    assert "Right" not in repr(quiz("03-sizing"))
