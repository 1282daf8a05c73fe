import json
import math
import re
from xml.etree import ElementTree

import plotly.graph_objects as go
import pytest

from poollab import Pool, simulate
from poollab.load import burst, drive
from poollab.model import Server
from poollab.show import Bars, Dots, Level, Line, Moment, Steps, dashboard, plot, spans, timeline
from poollab.show.looks import COLOURS, GREY, MEANINGS, SHAPES
from poollab.show.stills import still

FIRST = COLOURS[0]


def chart_of(*marks, **options):
    return plot(*marks, x="Size", y="Wait (ms)", says="", **options)


class Drawing:
    """A chart's still, read back."""

    def __init__(self, chart, width=640):
        self.svg = still(chart.figure, width)
        self.root = ElementTree.fromstring(self.svg)
        self.areas = self.root.findall("*[@class='plot-area']")
        self.texts = {text.text: text for text in self.root.findall(".//{*}text")}

    def path(self, paint, colour):
        """The last path of a colour: the legend's comes before it."""
        return self.root.findall(f"{{*}}path[@{paint}='{colour}']")[-1].get("d")

    def shares(self, x, y, panel=0):
        """A pixel, as shares of a panel's width and height from its bottom left corner."""
        left, top, wide, tall = (
            float(self.areas[panel].get(name)) for name in ("x", "y", "width", "height")
        )
        return (float(x) - left) / wide, 1 - (float(y) - top) / tall

    def runs(self, colour, panel=0):
        return [
            [self.shares(x, y, panel) for x, y in re.findall(r"(\d+) (\d+)", run)]
            for run in self.path("stroke", colour).split("M")[1:]
        ]

    def boxes(self, fill):
        """Left, bottom, right and top of each bar."""
        found = re.findall(r"M(\d+) (\d+)h(\d+)v(\d+)", self.path("fill", fill))
        return [
            (*self.shares(x, y + tall), *self.shares(x + wide, y))
            for x, y, wide, tall in (map(int, box) for box in found)
        ]

    def hatching(self):
        return f"url(#{self.root.find('.//{*}pattern').get('id')})"


def near(*points):
    return [pytest.approx(point, abs=0.005) for point in points]


def test_a_line_lies_where_its_values_say_and_so_do_the_ticks():
    drawing = Drawing(chart_of(Line("a", [10, 15, 30], [0, 80, 20]), y_max=100))
    assert drawing.runs(FIRST) == [near((0, 0), (0.25, 0.8), (1, 0.2))]
    assert (drawing.areas[0].get("data-from"), drawing.areas[0].get("data-to")) == ("10", "30")
    assert drawing.shares(drawing.texts["25"].get("x"), 0)[0] == pytest.approx(0.75, abs=0.005)
    assert drawing.shares(0, drawing.texts["60"].get("y"))[1] == pytest.approx(0.6, abs=0.03)


def test_steps_keep_each_value_until_the_next():
    drawing = Drawing(chart_of(Steps("a", [0, 1, 2], [2, 8, 8]), y_max=10))
    assert drawing.runs(FIRST) == [near((0, 0.2), (0.5, 0.2), (0.5, 0.8), (1, 0.8))]


def test_a_line_stops_at_a_gap_and_at_the_top_of_the_axis():
    drawing = Drawing(chart_of(Line("a", range(6), [0, 20, 0, math.inf, 5, 5]), y_max=10))
    assert drawing.runs(FIRST) == [
        near((0, 0), (0.1, 1)),
        near((0.3, 1), (0.4, 0)),
        near((0.8, 0.5), (1, 0.5)),
    ]


def test_a_log_axis_spaces_powers_of_ten_evenly():
    drawing = Drawing(chart_of(Line("a", [0, 1, 10, 100], [1, 0, 10, 5]), log_x=True, y_max=10))
    assert drawing.runs(FIRST) == [near((0, 0), (0.5, 1), (1, 0.5))]
    assert {"20", "50", "100"} <= set(drawing.texts)
    assert drawing.areas[0].get("data-from") is None


def test_dots_above_the_axis_are_left_out():
    drawing = Drawing(chart_of(Dots("served", [0, 1, 2], [5, 50, 10]), y_max=10))
    runs = drawing.runs(MEANINGS["served"].colour)
    assert [y for ((_, y),) in runs] == near(0.5, 1)


def test_grouped_bars_stand_side_by_side_under_their_values():
    marks = Bars("a", ["p", "q"], [25, 50]), Bars("b", ["p", "q"], [75, None])
    drawing = Drawing(chart_of(*marks, y_max=100))
    assert drawing.boxes(FIRST) == near((0.05, 0, 0.25, 0.25), (0.55, 0, 0.75, 0.5))
    assert drawing.boxes(drawing.hatching()) == near((0.25, 0, 0.45, 0.75))
    x, y = drawing.shares(drawing.texts["75"].get("x"), drawing.texts["75"].get("y"))
    assert x == pytest.approx(0.35, abs=0.005)
    assert 0.75 < y < 0.8


def test_stacked_bars_stand_on_each_other():
    drawing = Drawing(
        chart_of(Bars("a", ["p"], [2]), Bars("b", ["p"], [5]), stacked=True, y_max=10)
    )
    assert drawing.boxes(drawing.hatching()) == near((0.1, 0.2, 0.9, 0.7))


def test_spans_start_at_their_base_and_the_first_row_is_on_top():
    drawing = Drawing(spans([("a", 0, 2, "k"), ("b", 5, 50, "k")], unit="s", says="", until=10))
    expected = [(0, 0.55, 2 / 10.3, 0.95), (5 / 10.3, 0.05, 1, 0.45)]
    assert drawing.boxes(FIRST) == [pytest.approx(box, abs=0.01) for box in expected]
    assert float(drawing.texts["a"].get("y")) < float(drawing.texts["b"].get("y"))


def test_a_timeline_has_a_bar_for_each_hold_from_the_top_down():
    async def main():
        async with Pool(Server(), size=2, timeout=0.200) as pool:
            return await drive(pool, burst(24, hold=0.040, gap=0.001))

    drawing = Drawing(timeline(simulate(main())))
    tops = [top for *_, top in drawing.boxes(MEANINGS["in use"].colour)]
    assert len(tops) == 12
    assert tops == sorted(tops, reverse=True)
    assert "timed out" in drawing.texts


@pytest.mark.parametrize(
    ("rule", "ends"),
    [(Level("top", 4), [(0, 0.4), (1, 0.4)]), (Moment("top", 3), [(0.3, 1), (0.3, 0)])],
)
def test_a_rule_crosses_the_panel(rule, ends):
    drawing = Drawing(chart_of(Line("a", [0, 10], [0, 1]), rule, y_max=10))
    assert drawing.runs(GREY) == [near(*ends)]
    assert "top" in drawing.texts


def test_the_names_of_close_rules_do_not_overlap():
    rules = [Moment(name, 100 - number) for number, name in enumerate(["first", "second"])]
    texts = Drawing(chart_of(Line("a", [0, 100], [0, 0]), *rules)).texts
    assert abs(float(texts["first"].get("y")) - float(texts["second"].get("y"))) >= 14
    assert float(texts["second"].get("x")) < 640 - 45


def test_each_panel_of_a_dashboard_has_its_own_area_and_scale():
    readings = {0: {"a": 0, "idle": 500}, 8: {"a": 5, "idle": 0}}
    drawing = Drawing(dashboard(readings, {"One": ["a"], "Two": ["idle"]}, says=""))
    upper, lower = drawing.areas
    heading = float(drawing.texts["Two"].get("y"))
    assert float(upper.get("y")) + float(upper.get("height")) < heading < float(lower.get("y"))
    assert upper.get("data-to") == lower.get("data-to") == "8"
    heights = [y for _, y in drawing.runs(FIRST)[0] + drawing.runs(GREY, panel=1)[0]]
    assert heights == pytest.approx([0.035, 0.913, 0.913, 0.035], abs=0.01)


def test_a_long_legend_wraps_and_pushes_the_panel_down():
    names = [f"a long name, number {number}" for number in range(4)]
    drawing = Drawing(chart_of(*(Line(name, [0, 1], [0, 1]) for name in names)), width=480)
    rows = {float(drawing.texts[name].get("y")) for name in names}
    assert len(rows) > 1
    assert max(rows) < float(drawing.areas[0].get("y"))


def test_a_still_keeps_its_contract_with_the_player_in_every_style():
    names = [*MEANINGS, *map(str, range(max(map(len, SHAPES.values()))))]
    chart = chart_of(*(kind(n, [1, 2], [3, 4]) for kind in (Line, Dots, Bars) for n in names))
    drawing = Drawing(chart, width=480)
    root, height = drawing.root, chart.figure["layout"]["height"]
    assert (root.get("viewBox"), root.get("height")) == (f"0 0 480 {height}", str(height))
    assert (root.get("color"), root.get("fill")) == ("#222222", "currentColor")
    assert (root[0].get("class"), root[0].get("fill")) == ("paper", "#fff")
    tags = {one.tag.removeprefix("{http://www.w3.org/2000/svg}") for one in root.iter()}
    assert tags <= {"svg", "g", "rect", "circle", "line", "path", "text", "defs", "pattern"}
    assert not re.search("style|href", drawing.svg)
    assert all(len(re.findall("<[a-z]", line)) <= 1 for line in drawing.svg.splitlines())


def test_a_still_depends_only_on_its_figure_and_has_its_own_ids():
    one, other = (chart_of(Bars("waiting", ["a"], [y])) for y in (1, 2))
    assert still(json.loads(json.dumps(one.figure, sort_keys=True))) == still(one.figure)
    assert Drawing(one).hatching() != Drawing(other).hatching()


@pytest.mark.parametrize("name", ['<b onclick="x">&amp;', "<b>é</b>", "]]>\0\x1b"])
def test_text_stays_text(name):
    marks = [Bars(name, [name], [1]), Bars("b", [name], [1]), Level(name, 1)]
    root = Drawing(plot(*marks, x=name, y=name, says="")).root
    texts = [text.text for text in root.findall(".//{*}text")]
    assert texts.count(name.rstrip("\0\x1b")) == 5


def test_a_hundred_thousand_points_make_a_small_still_that_keeps_its_spike():
    ys = [10 if x == 50_001 else x % 3 for x in range(100_000)]
    drawing = Drawing(chart_of(Line("a", range(100_000), ys), y_max=10))
    assert len(drawing.svg) < 20_000
    assert max(drawing.runs(FIRST)[0], key=lambda point: point[1]) == near((0.5, 1))[0]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("kind", [Line, Dots, Bars])
@pytest.mark.parametrize(
    "ys", [[0], [7], [None], [0, 0], [-3, -1], [1e-9, 1e12], [1001, 1002], [1e300, math.inf]]
)
def test_awkward_values_are_drawn(kind, ys, log):
    drawing = Drawing(chart_of(kind("a", range(len(ys)), ys), log_x=log, log_y=log))
    assert len(drawing.svg) < 3000
    assert not re.search(r"\b(nan|inf)\b", drawing.svg)


@pytest.mark.parametrize(
    "change",
    [
        {"type": "pie"},
        {"fill": "tozeroy"},
        {"error_y": {"array": [1, 1]}},
        {"mode": "lines+markers"},
        {"xaxis": "x2"},
        {"x": ["2026-01-01", "2026-01-02"]},
        {"line": {"color": "red", "dash": "solid", "width": 1, "shape": "spline"}},
        {"mode": "markers", "marker": {"color": [1, 2], "size": 5, "symbol": "x"}},
    ],
)
def test_what_cannot_be_drawn_has_no_still(change):
    figure = chart_of(Line("a", [1, 2], [3, 4])).figure
    figure["data"][0] |= change
    assert still(figure) == ""


def test_a_figure_from_plotly_itself_has_no_still():
    assert still(go.Figure(go.Scatter(x=[1], y=[1])).to_dict()) == ""
