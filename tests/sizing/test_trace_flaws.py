"""Closed loops, late starts and coarse clocks are noticed. Open traffic is let through."""

import asyncio
import math
import random

import pytest

from poollab import Pool, simulate
from poollab.load import closed_loop, poisson
from poollab.model import Server
from poollab.queueing import replay
from poollab.sizing import Fleet, Trace, TraceError, advise, example, read_trace
from poollab.sizing.advice.trace_flaws import doubts, flaws


def load_test(users, size):
    draw = random.Random(0).expovariate

    async def work(connection, request):
        await asyncio.sleep(draw(100))

    async def run():
        async with Pool(Server(), size=size, min_size=size) as pool:
            return await closed_loop(
                pool, users=users, each=3000 // users, hold=0, think=0.0001, work=work
            )

    return Trace((record.asked, record.hold) for record in simulate(run()).records)


@pytest.mark.parametrize(("users", "size"), [(1, 1), (8, 8), (30, 30), (20, 5), (100, 10)])
def test_a_closed_loop_is_refused_unless_trusted(users, size):
    trace = load_test(users, size)
    with pytest.raises(TraceError, match=r"closed loop.*fixed rate"):
        advise(trace)
    assert "closed loop" in advise(trace, trust_trace=True).warnings[0]


def test_a_real_closed_loop_is_noticed_from_its_times_alone():
    assert "closed loop" in flaws(Trace(read_trace(example("pgbench-closed.log"))))[0]


@pytest.mark.parametrize("count", [120, 500, 2000])
@pytest.mark.parametrize("variability", [0, 0.1, 1, 3])
def test_open_traffic_passes_whether_random_or_evenly_paced(count, variability):
    for seed, rate in enumerate((10, 100, 500, 4000)):
        requests = poisson(count, rate=rate, hold=0.010, variability=variability, seed=seed)
        assert flaws(Trace(requests)) == []
        assert flaws(Trace((n / rate, hold) for n, (_, hold) in enumerate(requests))) == []


@pytest.mark.parametrize("name", ["catalogue.csv", "renewals.csv", "pgbench-rate.log"])
def test_the_recorded_open_traces_raise_no_doubt(name):
    trace = read_trace(example(name))
    assert flaws(trace) == doubts(trace) == []


def test_starts_read_after_the_wait_get_a_warning():
    requests = poisson(3000, rate=400, hold=0.010)
    waits = replay(requests, 6)
    late = Trace((at + wait, hold) for (at, hold), wait in zip(requests, waits, strict=True))
    assert "6 requests are under way, and never more" in doubts(late)[0]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_process_whose_threads_were_all_busy_needs_a_connection_for_each(threads):
    requests = poisson(3000, rate=45 * threads, hold=0.020)
    waits = replay(requests, threads)
    seen = Trace((at + wait, 0.9 * hold) for (at, hold), wait in zip(requests, waits, strict=True))
    for wrong in (None, threads + 1):
        with pytest.raises(TraceError, match="give --threads"):
            advise(seen, fleet=Fleet(threads=wrong))
    advice = advise(seen, fleet=Fleet(threads=threads))
    assert advice.pool_size == threads
    assert "waiting for a thread" in advice.warnings[-1]
    assert advise(Trace.steady(rate=5, hold=0.020), fleet=Fleet(threads=threads)).warnings == []


def test_holds_that_include_a_long_queue_get_a_warning():
    requests = poisson(3000, rate=400, hold=0.010)
    waits = replay(requests, 4)
    whole = Trace((at, wait + hold) for (at, hold), wait in zip(requests, waits, strict=True))
    assert "include the wait" in doubts(whole)[0]


def test_starts_cut_to_the_second_are_refused():
    rounded = Trace((math.floor(at), hold) for at, hold in poisson(2000, rate=100, hold=0.010))
    with pytest.raises(TraceError, match="whole second"):
        advise(rounded)
