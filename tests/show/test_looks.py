import math
from itertools import combinations

import pytest

from poollab.show import Bars, Dots, Line, dashboard, plot, spans
from poollab.show.looks import COLOURS, MEANINGS

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "usual": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritanopia": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}
TO_XYZ = [(0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0177, 0.1095, 0.8728)]
MEANT = sorted({look.colour for look in MEANINGS.values()})


def xyz(colour, vision="usual"):
    """The colour as one kind of eye sees it. White is (1, 1, 1)."""
    levels = [level / 255 for level in bytes.fromhex(colour[1:])]
    linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in levels]
    seen = [min(1, max(0, math.sumprod(row, linear))) for row in VISION[vision]]
    return [math.sumprod(row, seen) for row in TO_XYZ]


def difference(one, other, vision):
    """The distance in CIELAB, where about 2 is just noticeable."""
    roots = [map(math.cbrt, xyz(colour, vision)) for colour in (one, other)]
    return math.dist(*((116 * y, 500 * (x - y), 200 * (y - z)) for x, y, z in roots))


def traces(*marks):
    return plot(*marks, x="", y="", says="").figure["data"]


def colour_and_shape(trace):
    if "line" in trace:
        return trace["line"]["color"], trace["line"]["dash"]
    marker = trace["marker"]
    return marker["color"], marker.get("symbol") or marker["pattern"]["shape"]


def test_the_simulation_merges_red_and_green():
    red, green = "#c8501e", "#6e8214"
    assert difference(red, green, "usual") > 50
    assert difference(red, green, "deuteranopia") < 15


@pytest.mark.parametrize("vision", VISION)
def test_the_palette_survives_colour_blindness(vision):
    assert min(difference(*pair, vision) for pair in combinations(COLOURS, 2)) > 20


def test_the_palette_is_not_taken_for_a_meaning():
    assert min(difference(one, other, "usual") for one in COLOURS for other in MEANT) > 20


@pytest.mark.parametrize("paper", ["#ffffff", "#14181e"])
@pytest.mark.parametrize("colour", [*COLOURS, *MEANT])
def test_every_colour_has_a_contrast_of_3_to_1(colour, paper):
    dark, light = sorted(xyz(one)[1] + 0.05 for one in (colour, paper))
    assert light / dark >= 3


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        *zip(MEANINGS, MEANINGS, strict=True),
        ("p99 wait", "waiting"),
        ("Queued", "waiting"),
        ("busy", "in use"),
        ("goodput", "served"),
        ("timeouts", "timed out"),
        ("refused", "rejected"),
    ],
)
def test_a_meaning_looks_the_same_in_every_kind_of_chart(name, meaning):
    look = MEANINGS[meaning]
    _, dots = traces(Dots("other", [1], [1]), Dots(name, [1], [1]))
    assert colour_and_shape(dots) == look
    others = [
        *traces(Line(name, [1], [1]), Bars(name, [1], [1])),
        *spans([("a", 0, 1, name)], unit="s", says="").figure["data"],
        *dashboard({0: {name: 1}}, {"Pool": [name]}, says="").figure["data"],
    ]
    assert [colour_and_shape(trace)[0] for trace in others] == [look.colour] * 4


@pytest.mark.parametrize("name", ["formula", "member waiting", "idle replica", "throughput"])
def test_another_series_borrows_no_meaning(name):
    ((colour, symbol),) = map(colour_and_shape, traces(Dots(name, [1], [1])))
    assert colour not in MEANT
    assert symbol not in {look.symbol for look in MEANINGS.values()}


@pytest.mark.parametrize("kind", [Line, Dots, Bars])
@pytest.mark.parametrize(
    "names",
    [
        ["a", "b", "c", "d", "e", "f"],
        ["a", "waiting", "idle", "in use", "served", "b"],
        ["connection 1", "connection 2", "timed out", "failed", "queued", "waiting"],
    ],
)
def test_six_series_differ_without_colour(kind, names):
    drawn = traces(*(kind(name, [1], [1]) for name in names))
    assert len({colour_and_shape(trace)[1] for trace in drawn}) == 6


@pytest.mark.parametrize("kind", [Line, Dots, Bars])
def test_thirty_series_all_differ(kind):
    drawn = traces(*(kind(str(number), [1], [1]) for number in range(30)))
    assert len(set(map(colour_and_shape, drawn))) == 30


def test_waiting_is_hatched_and_in_use_is_solid_in_any_order():
    drawn = traces(*(Bars(name, [1], [1]) for name in ("other", "waiting", "in use")))
    assert [colour_and_shape(trace)[1] for trace in drawn[1:]] == ["/", ""]
