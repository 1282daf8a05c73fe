"""A start that a spreadsheet has rounded, rescaled or zeroed never gives confident wrong advice."""

import pytest

from poollab.load import poisson
from poollab.sizing import Trace, advise, chart

TRAFFIC = poisson(2000, rate=100, hold=0.020)
EPOCH, DAY = 1_790_586_000, 86_400


@pytest.fixture
def saved(write):
    def saved(start, header="start,hold_ms", *more):
        rows = [f"{start(at)},{1000 * hold:.3f}" for at, hold in TRAFFIC]
        return write("\n".join([header, *rows, *more]))

    return saved


@pytest.mark.parametrize(
    ("start", "options", "cause"),
    [
        (lambda at: f"{EPOCH + at:.2E}", "", "line 2: start is '1.79E+09', which has lost"),
        (lambda at: f"{EPOCH + at:.1f}", "", "a multiple of 0.1 s"),
        (lambda at: f"{46293 + at / DAY:.5f}", "--start-unit days", "a multiple of 0.864 s"),
        (lambda at: f"{0.375 + at / DAY:.9f}", "", "time of day. Use --start-unit days"),
        (lambda at: f"{1000 * at:.0f}", "", "Use --start-unit ms"),
        (lambda at: f"{5000 + 1000 * at:.4f}", "", "Use --start-unit ms"),
        (lambda at: f"{3e8 + 1000 * at:.3f}", "", "Use --start-unit ms"),
        (lambda at: f"{4e9 + 1e6 * at:.0f}", "", "Use --start-unit ms"),
        (lambda at: "9/28/2026 9:00", "", "give the column the format"),
    ],
)
def test_a_damaged_or_ambiguous_column_is_refused(saved, size, start, options, cause):
    assert cause in size(saved(start), *options.split())


@pytest.mark.parametrize(
    ("name", "scale", "options"),
    [
        ("Start (s)", 1, ""),
        ("Start (ms)", 1e3, ""),
        ("start_us", 1e6, ""),
        ("askedMs", 1e3, "--start-column askedMs"),
        ("start_ms", 1, "--start-unit s"),
    ],
)
def test_a_unit_in_the_header_is_used_unless_one_is_given(saved, size, name, scale, options):
    clean = size(saved(lambda at: f"{at:.6f}"))
    named = saved(lambda at: f"{round(at, 6) * scale:.6f}", f"{name},hold_ms")
    assert size(named, *options.split()) == clean


def test_a_stray_start_is_named_and_can_be_trusted(saved, size):
    path = saved(lambda at: f"{EPOCH + at:.3f}", "start,hold_ms", "0,12")
    assert "line 2002: start is '0', far from the other starts" in size(path)
    assert size(path, "--trust-trace")["requests"] == 2001


def test_two_recordings_far_apart_get_a_warning_that_the_chart_mentions():
    advice = advise(Trace([*TRAFFIC, *((at + DAY, hold) for at, hold in TRAFFIC)]))
    assert "no request comes" in advice.warnings[0]
    assert "warnings" in chart(advice).says


def test_equal_bursts_on_a_timer_are_not_taken_for_rounding():
    bursts = Trace((tenth / 10, 0.020) for tenth in range(200) for _ in range(10))
    assert advise(bursts, p99_wait_ms=0).needed == 10
