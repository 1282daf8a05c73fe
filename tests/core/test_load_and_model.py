"""Making requests, sending them, and the modelled server that answers."""

import asyncio
import math
from statistics import fmean, pstdev

import pytest
from core_support import simulated
from pytest import approx

from poollab import Pool, load, queueing, simulate
from poollab.load import Request
from poollab.model import Server


@pytest.mark.parametrize("variability", [0, 0.5, 2])
def test_poisson_traffic_has_the_rate_hold_and_variability_asked_for(variability):
    requests = load.poisson(20_000, rate=100, hold=0.01, variability=variability)
    holds = [request.hold for request in requests]
    assert requests[-1].at == approx(200, rel=0.03)
    assert fmean(holds) == approx(0.01, rel=0.05)
    assert pstdev(holds) / 0.01 == approx(variability, rel=0.06)


def test_a_new_rate_or_hold_stretches_the_same_traffic():
    first = load.poisson(20, rate=1, hold=1)
    assert load.poisson(20, rate=2, hold=4) == [(at / 2, hold * 4) for at, hold in first]
    assert load.poisson(20, rate=1, hold=1, seed=1) != first


@simulated
async def test_a_run_records_each_request_in_order_of_arrival_from_its_own_start():
    await asyncio.sleep(100)
    requests = [Request(2, 1), Request(0, 3), Request(1, 1)]
    run = await load.drive(Pool(Server(), 1, timeout=5, max_waiting=1), requests)
    stories = [(r.asked, r.wait, r.hold, r.latency, r.outcome) for r in run.records]
    assert stories == [(0, 0, 3, 3, "served"), (1, 2, 1, 3, "served"), (2, 0, 0, 0, "refused")]
    assert (run.duration, run.throughput, run.mean_busy) == (4, 0.5, 1)


@simulated
async def test_a_request_that_comes_as_another_leaves_finds_its_connection_free():
    pool = Pool(Server(), 1, max_waiting=0)
    assert str(await load.drive(pool, load.burst(9, hold=0.04, gap=0.04))) == "9 served"


@simulated
async def test_a_run_that_was_stopped_sends_no_more():
    pool = Pool(Server(), 1)
    await load.drive(pool, load.burst(9, hold=0.1, gap=1), until=1.5)
    await asyncio.sleep(10)
    assert pool.stats.loans == 2


@simulated
async def test_until_stops_a_run():
    run = await load.drive(Pool(Server(), 1), load.burst(9, hold=1, gap=0.6), until=1.5)
    assert (str(run), run.duration) == ("1 served, 2 unfinished", 1.5)


@simulated
async def test_an_error_in_the_work_ends_the_run_unless_it_is_tolerated():
    async def work(connection, request):
        raise TimeoutError("the query's, not the pool's")

    pool, requests = Pool(Server(), 1), load.burst(3, hold=1)
    assert str(await load.drive(pool, requests, work, tolerate=TimeoutError)) == "3 failed"
    with pytest.raises(TimeoutError, match="the query's"):
        await load.drive(pool, requests, work)


@simulated
async def test_a_closed_loop_user_waits_for_each_answer_and_then_thinks():
    run = await load.closed_loop(Pool(Server(), 1), users=1, each=3, hold=1, think=2)
    assert [record.asked for record in run.records] == [0, 3, 6]


def test_a_real_clock_sends_every_request():
    run = asyncio.run(load.drive(Pool(Server(), 2, timeout=60), load.burst(50, hold=0, gap=1e-4)))
    assert str(run) == "50 served"


@simulated
async def test_a_modelled_connection_gives_an_unread_reply_to_the_next_query():
    connection = await Server().connect()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(connection.query(2, "first"), 1)
    assert await connection.query(0, "second") == "first"


@simulated
async def test_the_modelled_server_drops_a_quiet_connection_but_not_a_working_one():
    server = Server(idle_timeout=5)
    connection = await server.connect()
    await connection.query(60)
    await asyncio.sleep(5)
    assert await server.is_alive(connection)
    await asyncio.sleep(6)
    with pytest.raises(ConnectionResetError):
        await connection.query(0)


def drive(requests, **options):
    return simulate(load.drive(Pool(Server(), 1), requests, **options))


def closed_loop(**options):
    usual = {"users": 1, "each": 1, "hold": 1}
    return simulate(load.closed_loop(Pool(Server(), 1), **usual | options))


async def query(seconds):
    await (await Server().connect()).query(seconds)


@pytest.mark.parametrize("bad", [-1.0, math.nan])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("hold", lambda bad: load.burst(1, hold=bad)),
        ("gap", lambda bad: load.burst(1, hold=1, gap=bad)),
        ("rate", lambda bad: load.poisson(1, rate=bad, hold=1)),
        ("hold", lambda bad: load.poisson(1, rate=1, hold=bad)),
        ("variability", lambda bad: load.poisson(1, rate=1, hold=1, variability=bad)),
        ("a request's time", lambda bad: drive([Request(bad, 1)])),
        ("a request's hold", lambda bad: drive([Request(0, bad)])),
        ("until", lambda bad: drive([Request(0, 1)], until=bad)),
        ("think", lambda bad: closed_loop(think=bad)),
        ("connect_time", lambda bad: Server(connect_time=bad)),
        ("check_time", lambda bad: Server(check_time=bad)),
        ("reset_time", lambda bad: Server(reset_time=bad)),
        ("idle_timeout", lambda bad: Server(idle_timeout=bad)),
        ("a query's time", lambda bad: simulate(query(bad))),
        ("rate", lambda bad: queueing.little(bad, 1)),
        ("hold", lambda bad: queueing.mean_wait(1, 1, bad)),
        ("load", lambda bad: queueing.erlang_c(1, bad)),
        ("a request's hold", lambda bad: queueing.replay([Request(0, bad)], 1)),
    ],
)
def test_a_negative_or_nan_amount_is_refused_by_name(name, call, bad):
    with pytest.raises(ValueError, match=f"^{name} must be a finite number"):
        call(bad)


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("count must be at least 1", lambda: load.burst(0, hold=1)),
        ("rate .* above 0", lambda: load.poisson(1, rate=0.0, hold=1)),
        ("users must be at least 1", lambda: closed_loop(users=0)),
        ("no requests", lambda: drive([])),
        ("no requests", lambda: queueing.replay([], 1)),
        ("size must be at least 1", lambda: queueing.replay([Request(0, 1)], 0)),
        ("size must be at least 1", lambda: queueing.erlang_b(0, 1)),
        ("took no time", lambda: drive([Request(0, 0)]).throughput),
    ],
)
def test_none_of_something_needed_is_explained(message, call):
    with pytest.raises(ValueError, match=message):
        call()
