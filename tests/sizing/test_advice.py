import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poollab import Pool, percentile, simulate
from poollab.cli import main
from poollab.load import Request, burst, drive, poisson
from poollab.model import Server
from poollab.queueing import erlang_c, replay
from poollab.sizing import Fleet, Limits, Trace, advise, chart, example, read_trace, report
from poollab.sizing.advice.demand import shared_size

CATALOGUE = example("catalogue.csv")
TRACE = read_trace(CATALOGUE)
NEEDS_11 = (CATALOGUE, "--p99-wait-ms", 50)


@pytest.mark.parametrize(("target", "needed"), [(0, 24), (40, 12), (199, 5), (200, 4), (920, 1)])
def test_a_burst_needs_what_counting_rounds_says(target, needed):
    assert advise(Trace(burst(24, hold=0.040)), p99_wait_ms=target).needed == needed


def test_the_librarys_own_pool_meets_the_target_at_that_size_and_not_below():
    trace = read_trace(CATALOGUE)

    async def p99(size):
        async with Pool(Server(), size=size, min_size=size) as pool:
            return percentile((await drive(pool, [Request(*one) for one in trace])).waits, 99)

    size = advise(trace, p99_wait_ms=50).needed
    assert simulate(p99(size)) <= 0.050 < simulate(p99(size - 1))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 99)), min_size=1), st.integers(0, 99))
def test_the_search_finds_what_trying_every_size_would(times, target):
    requests = sorted(Request(at / 1000, hold / 1000) for at, hold in times)
    sizes = range(1, len(requests) + 1)
    smallest = next(n for n in sizes if percentile(replay(requests, n), 99) < target / 1000 + 1e-9)
    assert advise(Trace(requests), p99_wait_ms=target).needed == smallest


def test_epoch_times_do_not_turn_rounding_into_waits():
    paced = Trace((1790586000 + n / 100, 0.050) for n in range(1000))
    assert advise(paced, p99_wait_ms=0).needed == 5


def test_a_rate_and_a_hold_agree_with_erlang(size):
    advice = size("--rate", 1000, "--hold-ms", 5, "--p99-wait-ms", 2)
    late = {n: erlang_c(n, 5) * math.exp(-(n - 5) * 2 / 5) for n in range(6, 20)}
    assert advice["size_needed"] == min(n for n in late if late[n] <= 0.01)
    assert (advice["rate_per_s"], advice["hold_ms_mean"], advice["busy_mean"]) == (1000, 5, 5)
    assert "model" in advice["assumptions"][0]


def test_the_summary_of_a_trace(write, size):
    advice = size(write("start,hold_ms\n10,100\n11,200\n13.7,300\n"))
    names = ["requests", "rate_per_s", "hold_ms_mean", "busy_mean", "size_needed"]
    assert [advice[name] for name in names] == [3, 0.75, 200, 0.15, 1]


def test_no_limit_is_invented(size):
    advice = size(CATALOGUE, "--instances", 5000)
    assert (advice["size_needed"], advice["pool_size"], advice["limits"]) == (20, 25, {})
    assert advice["proxy"]["verdict"] == "unknown"
    said = " ".join(advice["assumptions"])
    assert all(what in said for what in ("No target", "max_connections was not", "cores were not"))


BUDGET = "--max-connections 200 --reserve 20"


@pytest.mark.parametrize(
    ("options", "largest", "binds", "proxy"),
    [
        (f"{BUDGET} --instances 16", 11, "demand", "not needed"),
        (f"{BUDGET} --instances 17", 10, "max_connections", "needed"),
        (f"{BUDGET} --instances 12 --deploy-overlap 3", 12, "demand", "not needed"),
        (
            f"{BUDGET} --instances 12 --deploy-overlap 3 --growth 1.5",
            8,
            "max_connections",
            "needed",
        ),
        (f"{BUDGET} --instances 5 --processes 4", 9, "max_connections", "needed"),
        (f"{BUDGET} --instances 12 --overflow 10", 5, "max_connections", "not needed"),
        (f"{BUDGET} --instances 12 --overflow 10 --threads 12", 12, "demand", "not needed"),
        (f"{BUDGET} --instances 200", 0, "max_connections", "no help"),
        (f"{BUDGET} --instances 20 --cores 8", 0, "cores", "no help"),
        (f"{BUDGET} --cores 4", 8, "cores", "no help"),
        ("--cores 4 --active-share 0.5", 16, "demand", "unknown"),
        ("--cores 16 --instances 12", 11, "demand", "unknown"),
        ("--threads 8", 8, "threads", "unknown"),
    ],
)
def test_which_limit_binds_and_whether_a_proxy_helps(size, options, largest, binds, proxy):
    advice = size(*NEEDS_11, *options.split())
    assert min(advice["limits"].values()) == largest
    assert (advice["binding_limit"], advice["proxy"]["verdict"]) == (binds, proxy)
    fits = binds == "demand"
    assert (advice["pool_size"], advice["size_needed"]) == (min(14, largest) if fits else None, 11)
    assert advice["verdict"].startswith("No size fits") != fits
    assert bool(advice["remedies"]) == (largest < 14 and advice["headroom_limit"] != "threads")
    assert ("Full headroom needs 14" in advice["verdict"]) == (11 <= largest < 14)
    assert bool(advice["headroom_limit"]) == (11 <= largest < 14)
    assert bool(advice["settings"]) == (fits or proxy == "needed")


@pytest.mark.parametrize(
    ("options", "budget"), [("", 97), ("--reserve 2", 97), ("--reserve 10", 90)]
)
def test_the_budget_never_spends_the_superusers_connections(size, options, budget):
    advice = size(*NEEDS_11, "--max-connections", 100, *options.split())
    assert advice["limits"] == {"max_connections": budget}


@pytest.mark.parametrize("threads", [None, 11, 13, 16, 40])
@pytest.mark.parametrize("overflow", [0, 2, 10])
@pytest.mark.parametrize("instances", [1, 7, 13, 30])
def test_the_text_the_limits_and_the_settings_agree(instances, overflow, threads):
    fleet = Fleet(instances=instances, overflow=overflow, threads=threads)
    advice = advise(TRACE, p99_wait_ms=50, fleet=fleet, limits=Limits(max_connections=200))
    text = " ".join(report(advice).split())
    if not (found := re.search(r"pool_size=(\d+), max_overflow=(\d+)", text)):
        assert "No size fits" in text and "With no overflow, it would fit" in text
        return
    size, extra = map(int, found.groups())
    assert f"se a pool of {size}." in text
    assert extra == min(overflow, (threads or 99) - size)
    assert (f"overflow: {extra}, so a pool may open {size + extra} in all" in text) == (
        overflow > 0
    )
    assert f"The pools may open {instances * (size + extra)}," in text
    proxied = advice.proxy.verdict == "needed"
    assert (advice.proxy.server_connections if proxied else instances * (size + extra)) <= 197


@pytest.mark.parametrize(("pools", "rate"), [(4, 500), (50, 100), (200, 10)])
def test_the_shared_pool_serves_the_whole_fleets_random_traffic(pools, rate):
    one = advise(Trace(poisson(5000, rate=rate, hold=0.010)), p99_wait_ms=2)
    shared = shared_size(pools, one.needed, one.trace.load)
    everything = poisson(20_000, rate=pools * rate, hold=0.010)
    assert percentile(replay(everything, shared), 99) <= 0.002
    assert shared < pools * one.needed


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--instances 0", "instances must be at least 1"),
        ("--growth 0.2", "growth is a factor"),
        ("--reserve 5", "give that too"),
        ("--max-connections 5 --reserve 5", "less than max_connections"),
        ("--max-connections 3", "kept for superusers"),
        ("--p99-wait-ms nan", "p99_wait_ms must be"),
        ("--active-share 20", "active_share must be"),
        ("--rate 5", "either"),
        ("missing.csv", "no file at"),
    ],
)
def test_bad_options_are_refused_by_name(size, options, says):
    assert says in size(CATALOGUE, *options.split())


def test_one_products_settings_are_printed_alone(size, capsys):
    assert main(["size", *map(str, NEEDS_11), "--settings", "hikaricp"]) == 0
    out, err = capsys.readouterr()
    assert out == size(*NEEDS_11)["settings"]["HikariCP"] + "\n"
    assert "Use a pool of 14" in err
    assert main(["size", *map(str, NEEDS_11), "--threads", "8", "--settings", "Django"]) == 1
    out, err = capsys.readouterr()
    assert not out and "No size fits" in err


def test_a_load_too_large_to_model_is_refused(size):
    assert "rate of one pool" in size("--rate", 1e9, "--hold-ms", 5)


def test_the_terminal_and_the_chart_show_the_same_advice(capsys):
    assert main(["size", *map(str, NEEDS_11), "--threads", "8"]) == 0
    text = capsys.readouterr().out
    advice = advise(read_trace(CATALOGUE), p99_wait_ms=50, fleet=Fleet(threads=8), limits=Limits())
    drawn = chart(advice)
    assert drawn.says == " ".join(text.split("\n\n")[0].split())
    assert "threads (binds): at most 8" in text
    table = text.partition("Waits by size\n")[2].partition("\n\n")[0]
    rows = {row[0]: row[3] for row in map(str.split, table.splitlines()[1:])}
    assert all(float(rows[size]) == float(p99) for size, p99, _ in drawn.table.rows)
