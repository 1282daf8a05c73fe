import pytest

from poollab.show import Level, Moment, dashboard

READINGS = {1: {"busy": 2, "idle": 8, "waiting": 0}, 2: {"busy": 10, "idle": 0, "waiting": 400}}
PANELS = {"Pool": ["busy", "idle", Level("size", 20)], "Queue": ["waiting"]}


def draw(panels=PANELS, **options):
    return dashboard(READINGS, panels, says="It fills.", **options)


def test_panels_run_downwards_each_on_its_own_scale_over_one_time_axis():
    figure = draw().figure
    places = [(trace["name"], trace["yaxis"], trace["legend"]) for trace in figure["data"]]
    assert places == [
        ("busy", "y", "legend"),
        ("idle", "y", "legend"),
        ("waiting", "y2", "legend2"),
    ]
    upper, lower = figure["layout"]["yaxis"], figure["layout"]["yaxis2"]
    assert (
        0 <= lower["domain"][0] < lower["domain"][1] < upper["domain"][0] < upper["domain"][1] < 1
    )
    assert 20 < upper["range"][1] < 400 < lower["range"][1]
    assert figure["layout"]["xaxis"]["anchor"] == "y2"


def test_lines_in_a_panel_differ_by_more_than_colour():
    busy, idle, _ = draw().figure["data"]
    assert busy["line"]["dash"] != idle["line"]["dash"]


def test_a_level_stays_in_its_panel_and_a_moment_crosses_all_but_is_named_once():
    shapes = draw(moments=[Moment("deploy", 1.5)]).figure["layout"]["shapes"]
    assert [(shape["yref"], shape["label"].get("text")) for shape in shapes] == [
        ("y", "size"),
        ("y domain", "deploy"),
        ("y2 domain", None),
    ]


def test_one_table_holds_every_panel_and_marks_only_real_values():
    assert repr(draw()).splitlines()[2:] == [
        "Time (s) | busy | idle | waiting",
        "1 | 2 | 8 | 0",
        "2 | 10 | 0 | 400",
    ]
    assert repr(draw(measured=True)).splitlines()[-1] == "2 | ≈10 | ≈0 | ≈400"


def test_a_title_stays_text():
    assert draw({"<i>": ["busy"]}).figure["layout"]["legend"]["title"]["text"] == "<b>&lt;i&gt;</b>"


def test_a_name_that_was_not_read_is_refused():
    with pytest.raises(ValueError, match="at 1 s has no 'bsuy'"):
        draw({"Pool": ["bsuy"]})


@pytest.mark.parametrize(
    ("readings", "panels"), [({}, PANELS), (READINGS, {}), (READINGS, PANELS | {"Empty": []})]
)
def test_there_must_be_something_to_draw(readings, panels):
    with pytest.raises(ValueError, match="at least one reading"):
        dashboard(readings, panels, says="")


def test_no_panel_makes_plotly_measure_its_margin_and_draw_again():
    layout = draw().figure["layout"]
    assert not layout["yaxis"]["automargin"] and not layout["yaxis2"]["automargin"]


def test_a_small_percentage_looks_small():
    chart = dashboard({0: {"CPU": 2}, 1: {"CPU": 4}}, {"Cores (%)": ["CPU"]}, says="")
    assert chart.figure["layout"]["yaxis"]["range"][1] >= 100
