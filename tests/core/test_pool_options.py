"""Each of the Pool's options, and what it says when it is misused."""

import asyncio
import itertools
import math

import pytest
from core_support import FaultyServer, assert_whole, borrow, settle, simulated, started

from poollab import Pool, PoolClosed, PoolFull, PoolTimeout, simulate
from poollab.clock import now
from poollab.model import Server


@simulated
async def test_the_default_wait_is_two_seconds_and_its_error_gives_the_numbers():
    pool = Pool(Server(), 1)
    await pool.acquire()
    with pytest.raises(TimeoutError, match=r"2000 ms from the pool of 1 \(1 busy.*never released"):
        await pool.acquire()
    assert now() == 2


@simulated
async def test_each_waiter_has_a_deadline_of_its_own():
    async def gave_up_at(arrival):
        await asyncio.sleep(arrival)
        with pytest.raises(PoolTimeout):
            await pool.acquire()
        return now()

    pool = Pool(Server(), 1, timeout=1)
    await pool.acquire()
    assert await asyncio.gather(*map(gave_up_at, [0, 0.25, 0.25, 5])) == [1, 1.25, 1.25, 6]


@simulated
async def test_a_timeout_blames_the_server_when_connects_are_slow():
    with pytest.raises(PoolTimeout, match="slow to open"):
        await Pool(Server(connect_time=3), 1).acquire()


@simulated
async def test_a_waiter_takes_a_released_connection_if_that_comes_before_its_new_one():
    async with Pool(Server(connect_time=1), 2, min_size=1) as pool:
        assert await asyncio.gather(borrow(pool, hold=0.25), borrow(pool)) == [1, 1.25]


@simulated
async def test_while_a_connection_is_open_a_failed_connect_is_retried_gently_and_then_blamed():
    server = FaultyServer()
    pool = Pool(server, 5, timeout=1)
    await pool.acquire()
    server.refusing = True
    with pytest.raises(PoolTimeout, match="too many clients") as caught:
        await pool.acquire()
    assert isinstance(caught.value.__cause__, ConnectionRefusedError)
    assert server.attempts[1:5] == [0, 0.25, 0.5, 0.75]


@simulated
async def test_a_waiter_is_served_once_the_server_recovers():
    server = FaultyServer()
    pool = Pool(server, 2)
    await pool.acquire()
    server.refusing = True
    waiter = await started(borrow(pool))
    server.refusing = False
    assert await waiter == 0.25


@simulated
async def test_with_a_timeout_of_zero_a_failed_connect_ends_the_wait():
    server = FaultyServer()
    pool = Pool(server, 2, timeout=0)
    await pool.acquire()
    server.refusing = True
    with pytest.raises(ConnectionRefusedError):
        await pool.acquire()


@pytest.mark.parametrize(("idle_for", "checks"), [(0.5, 0), (0.501, 1)])
@simulated
async def test_only_a_connection_idle_for_over_half_a_second_is_checked(idle_for, checks):
    async with Pool(Server(), 1, min_size=1) as pool:
        await asyncio.sleep(idle_for)
        await borrow(pool)
        assert pool.stats.checks == checks


@simulated
async def test_an_error_in_the_block_passes_through_and_the_connection_is_kept():
    pool = Pool(Server(), 1)
    with pytest.raises(KeyError):
        async with pool.connection():
            raise KeyError
    assert (pool.stats.idle, pool.stats.discarded) == (1, 0)


@simulated
async def test_min_size_is_opened_on_entry_and_kept_open():
    async with Pool(Server(connect_time=1), 5, min_size=3) as pool:
        assert (now(), pool.stats.idle) == (1, 3)
        await (await pool.acquire()).release(discard=True)
        await asyncio.sleep(2)
        assert (pool.stats.idle, pool.stats.opened) == (3, 4)


@simulated
async def test_entry_raises_if_min_size_cannot_be_opened_and_leaves_nothing_open():
    class RoomForOne(FaultyServer):
        async def connect(self):
            self.refusing = bool(self.attempts)
            return await super().connect()

    server = RoomForOne()
    with pytest.raises(ConnectionRefusedError):
        await Pool(server, 2, min_size=2).__aenter__()
    await asyncio.sleep(10)
    assert (len(server.attempts), server.places) == (2, 0)


@pytest.mark.parametrize("max_waiting", [0, 3])
@simulated
async def test_max_waiting_refuses_at_once_even_while_the_pool_is_opening(max_waiting):
    pool = Pool(Server(connect_time=0.1), 2, max_waiting=max_waiting)
    admitted = [await started(borrow(pool)) for _ in range(2 + max_waiting)]
    with pytest.raises(PoolFull, match=f"max_waiting={max_waiting}"):
        await pool.acquire()
    await asyncio.gather(*admitted)
    assert (pool.stats.loans, pool.stats.refused) == (2 + max_waiting, 1)


@simulated
async def test_max_connecting_limits_how_many_open_at_once():
    pool = Pool(Server(connect_time=0.25), 5, max_connecting=2)
    lent = await asyncio.gather(*(borrow(pool, hold=1) for _ in range(5)))
    assert lent == [0.25, 0.25, 0.5, 0.5, 0.75]


@pytest.mark.parametrize(("min_size", "left"), [(0, 1), (2, 2)])
@simulated
async def test_max_idle_shrinks_the_pool_to_what_is_used_or_to_min_size(min_size, left):
    async with Pool(Server(), 4, min_size=min_size, max_idle=10) as pool:
        await assert_whole(pool)
        for _ in range(9):
            await asyncio.sleep(1)
            await borrow(pool)
        assert pool.stats.open == 4
        await asyncio.sleep(2)
        assert (pool.stats.open, pool.stats.retired) == (left, 4 - left)


@simulated
async def test_max_lifetime_lets_a_borrower_finish():
    server = Server()
    pool = Pool(server, 1, max_lifetime=1)
    await borrow(pool, hold=5)
    await settle()
    assert (pool.stats.retired, server.connections) == (1, set())


def test_lifetimes_are_spread_by_seeded_jitter():
    async def replaced_at(**options):
        server = Server()
        async with Pool(server, 10, min_size=10, max_lifetime=100, **options):
            await asyncio.sleep(101)
        return server.opened_at[10:]

    times = simulate(replaced_at())
    assert len(set(times)) == 10
    assert 90 <= min(times) < max(times) <= 100
    assert times == simulate(replaced_at()) != simulate(replaced_at(seed=1))
    assert simulate(replaced_at(jitter=0)) == [100] * 10


@simulated
async def test_driver_timeout_ends_a_connect():
    with pytest.raises(TimeoutError, match="driver took over 5 s"):
        await Pool(Server(connect_time=1e6), 1, timeout=60).acquire()
    assert now() == 5


@simulated
async def test_driver_timeout_ends_a_check_and_a_close():
    server = FaultyServer(check_time=1e6, close_time=1e6)
    async with Pool(server, 1, min_size=1, timeout=60, driver_timeout=2) as pool:
        await asyncio.sleep(1)
        assert await borrow(pool) == 5
    assert (now(), server.most_places) == (7, 1)


@simulated
async def test_leak_after_logs_where_a_long_lease_was_taken(caplog):
    async def forgetful():
        await pool.acquire()

    pool = Pool(Server(), 2, leak_after=10)
    await borrow(pool, hold=9)
    await forgetful()
    await asyncio.sleep(9)
    assert not caplog.messages
    await asyncio.sleep(100)
    (message,) = caplog.messages
    assert "held for 10 s" in message
    assert "in forgetful" in message


@simulated
async def test_close_waits_for_idle_connections_and_can_be_repeated():
    server = FaultyServer(close_time=1, check_time=100)
    async with Pool(server, 2, min_size=2) as pool:
        await asyncio.sleep(1)
        waiter = await started(borrow(pool))
        await asyncio.gather(pool.close(), pool.close())
        assert (round(now(), 6), server.places) == (2, 0)
    for late in (waiter, pool.acquire(), pool.__aenter__()):
        with pytest.raises(PoolClosed):
            await late


@simulated
async def test_stats_and_repr_show_the_moment():
    pool = Pool(Server(connect_time=1), 2)
    await pool.acquire()
    for _ in range(3):
        await started(pool.acquire())
    stats = pool.stats
    assert (stats.open, stats.idle, stats.busy, stats.opening, stats.waiting) == (1, 0, 1, 1, 3)
    assert (stats.loans, stats.queued, stats.opened) == (1, 4, 1)
    assert repr(pool) == "<Pool of 2: 1 busy, 0 idle, 1 opening, 3 waiting>"


def test_the_pool_works_on_a_real_loop():
    async def main():
        async with Pool(Server(reset_time=1e6), 1, timeout=0.01, driver_timeout=0.01) as pool:
            lease = await pool.acquire()
            with pytest.raises(PoolTimeout):
                await pool.acquire()
            await lease.release()
        return pool.stats

    stats = asyncio.run(main())
    assert (stats.timeouts, stats.discarded, stats.open) == (1, 1, 0)


def test_a_pool_and_its_leases_belong_to_the_first_loop_that_uses_them():
    pool = Pool(Server(), 1)
    lease = simulate(pool.acquire())
    for use in (pool.acquire, pool.close, pool.__aenter__):
        with pytest.raises(RuntimeError, match="Make the Pool inside"):
            simulate(use())
    with pytest.raises(RuntimeError, match="that acquired it"):
        simulate(lease.release())


@simulated
async def test_one_call_to_connection_serves_one_block():
    pool = Pool(Server(), 2)
    checkout = pool.connection()
    async with checkout:
        with pytest.raises(RuntimeError, match="anew"):
            await checkout.__aenter__()
    await assert_whole(pool)


@pytest.mark.parametrize("method", ["connect", "is_alive", "reset", "close"])
@pytest.mark.parametrize("stand_in", [None, lambda *_: None], ids=["missing", "not async"])
def test_a_driver_needs_all_four_methods(method, stand_in):
    driver = type("Incomplete", (Server,), {method: stand_in})()
    with pytest.raises(TypeError, match=f"async def {method}"):
        Pool(driver, 1)


TIMES = ["max_idle", "max_lifetime", "driver_timeout", "leak_after"]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *itertools.product(["size", "max_connecting"], [0, -1, 2.5, True, "4"]),
        *itertools.product(["min_size", "max_waiting"], [-1, 0.5]),
        *itertools.product(["timeout", "jitter", *TIMES], [-1.0, math.nan, math.inf, "1"]),
        *itertools.product(TIMES, [0.0]),
        ("timeout", None),
        ("min_size", 5),
        ("jitter", 1),
    ],
)
def test_a_bad_option_is_refused_by_name(option, value):
    with pytest.raises((TypeError, ValueError), match=f"^{option} "):
        Pool(Server(), **{"size": 4, option: value})


@simulated
async def test_a_discarded_connection_is_replaced_while_it_closes_if_there_is_room():
    server = FaultyServer(close_time=1)
    async with Pool(server, 2, min_size=1) as pool:
        await (await pool.acquire()).release(discard=True)
    assert server.opened_at == [0, 0]


@simulated
async def test_entry_ends_even_if_connections_retire_as_fast_as_they_open():
    async with Pool(Server(connect_time=1), 4, min_size=4, max_connecting=1, max_lifetime=2.5):
        assert now() == 4


def test_entry_raises_a_failed_connect_when_tasks_start_eagerly():
    class RoomForOne(Server):
        async def connect(self):
            if self.opened_at:
                raise ConnectionRefusedError
            return await super().connect()

    async def enter():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        await Pool(RoomForOne(), 3, min_size=3, max_connecting=1).__aenter__()

    with pytest.raises(ConnectionRefusedError):
        asyncio.run(enter())
