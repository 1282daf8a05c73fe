"""The advice holds on traffic that it has not seen, and nothing in a trace averages it away."""

import asyncio
import runpy

import pytest

from poollab import Pool, percentile, simulate
from poollab.load import Request, drive, poisson
from poollab.model import Server
from poollab.publish.assets import CLONE
from poollab.queueing import replay
from poollab.sizing import Trace, advise, report

EPOCH = 1_790_586_000  # 2026-09-28 09:00:00 UTC


def as_csv(requests):
    return "start,hold_ms\n" + "".join(
        f"{EPOCH + at:.6f},{hold if hold == 'failed' else 1000 * hold}\n" for at, hold in requests
    )


def test_the_advice_rarely_misses_on_fresh_traffic_and_the_minimum_often_does():
    benchmark = runpy.run_path(CLONE / "benchmarks" / "sizing_advice.py")
    trials = [
        benchmark["trial"](traffic, target, seed="test")
        for traffic in benchmark["KINDS"].values()
        for target in (2, 10, 50)
    ]
    sizes, same, more = zip(*(one["advice"] for one in trials), strict=True)
    least, _, bare_more = zip(*(one["minimum"] for one in trials), strict=True)
    assert sum(same) <= 0.05 * len(trials)
    assert sum(more) <= 0.15 * len(trials) < sum(bare_more)
    assert all(size <= 2 * minimum for size, minimum in zip(sizes, least, strict=True))


def test_a_pool_of_one_is_advised_only_for_one_thread(size):
    quiet = ("--rate", 1, "--hold-ms", 1)
    assert (size(*quiet)["size_needed"], size(*quiet)["pool_size"]) == (1, 2)
    assert size(*quiet, "--threads", 1)["pool_size"] == 1


@pytest.mark.parametrize(
    ("rate", "hold_ms", "load"), [(1000, 5, 5), (100, 70, 7), (10, 100, 1), (50_000, 100, 5000)]
)
def test_no_size_is_at_or_below_the_load(size, rate, hold_ms, load):
    advice = size("--rate", rate, "--hold-ms", hold_ms, "--p99-wait-ms", 60_000)
    assert advice["size_needed"] == advice["waits"][0]["size"] == load + 1
    assert advice["pool_size"] > 1.2 * load


def test_nor_is_it_for_a_trace_that_ends_before_the_queue_is_long():
    trace = Trace(poisson(1000, rate=1000, hold=0.010))
    assert trace.load < advise(trace, p99_wait_ms=2000).needed <= trace.load + 1


def test_the_formula_gives_the_waits_that_a_replay_of_its_traffic_gives():
    model = Trace.steady(rate=400, hold=0.010)
    by_formula, by_replay = (advise(one, p99_wait_ms=5).waits[7] for one in (model, Trace(model)))
    assert by_formula[:4] == pytest.approx(by_replay[:4], rel=0.25)


@pytest.mark.parametrize(("rate", "count"), [(20, 72_000), (2, 60_000)])
@pytest.mark.parametrize("begins", [0, 1795])
def test_a_short_rush_decides_the_size_and_is_named(write, size, rate, count, begins):
    quiet = poisson(count, rate=rate, hold=0.010)
    rush = [Request(begins + at, hold) for at, hold in poisson(500, rate=1000, hold=0.020)]
    assert percentile(replay(quiet + rush, 3), 99) <= 0.010, "the whole trace hides the rush"
    advice = size(write(as_csv(quiet + rush)))
    alone = advise(Trace(rush)).needed
    assert alone - 2 <= advice["size_needed"] <= alone + 1
    stretch = advice["busiest_stretch"]
    assert stretch["from_s"] <= begins < stretch["to_s"] < begins + max(61, 1100 / rate)


def test_the_report_gives_the_time_of_the_busiest_stretch():
    requests = poisson(60_000, rate=100, hold=0.005) + [Request(300, 0.040)] * 100
    text = " ".join(report(advise(Trace((EPOCH + at, hold) for at, hold in requests))).split())
    assert "busiest stretch, 2" in text and "(from 2026-09-28 09:04:" in text


@pytest.mark.parametrize("leak", [(0, 1800), (15, 1800), (19, 9)])
def test_one_long_hold_changes_neither_the_rate_nor_much_else(write, size, leak):
    traffic = poisson(3000, rate=150, hold=0.020)
    clean, leaky = (size(write(as_csv(rows))) for rows in (traffic, [*traffic, leak]))
    assert leaky["rate_per_s"] == pytest.approx(clean["rate_per_s"], rel=0.01)
    assert leaky["hold_ms_mean"] == pytest.approx(clean["hold_ms_mean"], rel=0.2)
    assert clean["busy_mean"] < leaky["busy_mean"] < clean["busy_mean"] + 1.05
    assert clean["size_needed"] <= leaky["size_needed"] <= clean["size_needed"] + 1
    assert any("leaks" in warning for warning in leaky["warnings"]) == (leak[1] == 1800)


def test_the_first_line_says_what_leaks_add():
    traffic = poisson(3000, rate=150, hold=0.020)
    clean, leaky = advise(Trace(traffic)), advise(Trace([*traffic, *[(1, 1800)] * 12]))
    assert leaky.needed == clean.needed + 12
    assert repr(leaky).endswith(f"very long checkouts, the minimum is {clean.needed}.")
    assert "leak" not in repr(clean)


@pytest.mark.parametrize("too_small", [2, 5, 7])
def test_an_incident_gives_the_size_that_its_whole_traffic_needs(write, size, too_small):
    traffic = poisson(4000, rate=100, hold=0.080)

    async def incident():
        async with Pool(Server(), size=too_small, min_size=too_small, timeout=0.5) as pool:
            return await drive(pool, traffic, work=lambda _, one: asyncio.sleep(one.hold))

    records = simulate(incident()).records
    rows = [(one.asked, one.hold if one.outcome == "served" else "failed") for one in records]
    advice = size(write(as_csv(rows)))
    assert advice["requests_left_out"] > 0.05 * len(traffic)
    assert advice["rate_per_s"] == pytest.approx(Trace(traffic).rate, rel=0.01)
    assert abs(advice["size_needed"] - advise(Trace(traffic)).needed) <= 1
