"""The Pool's promises, beside code that loses a cancellation when it arrives with a result.

`asyncio.wait_for` did that up to Python 3.11, and a driver with a timeout of its own still can.
"""

import asyncio

import pytest
from core_support import FaultyServer, assert_whole, borrow, settle, simulated, started

from poollab import Pool
from poollab.clock import now


async def losing_wait_for(awaitable, timeout):
    """A model of Python 3.11's `wait_for`."""
    inner = asyncio.ensure_future(awaitable)
    try:
        await asyncio.wait([inner], timeout=timeout)
    except asyncio.CancelledError:
        if not inner.done():
            inner.cancel()
            await asyncio.wait([inner])
            raise
    if inner.cancel():
        await asyncio.wait([inner])
        if inner.cancelled():
            raise TimeoutError
    return inner.result()


each_wait_for = pytest.mark.parametrize("wait_for", [asyncio.wait_for, losing_wait_for])


async def ticks(count):
    for _ in range(count):
        await asyncio.sleep(0)


@simulated
async def test_the_model_does_lose_a_cancellation():
    reply = asyncio.Future()
    task = await started(losing_wait_for(reply, 1))
    reply.set_result("reply")
    task.cancel()
    assert await task == "reply"


@each_wait_for
@pytest.mark.parametrize("later", range(6))
@simulated
async def test_a_cancel_around_acquire_just_after_a_release_costs_no_capacity(wait_for, later):
    async def caller():
        lease = await wait_for(pool.acquire(), 1)
        await lease.release()

    pool = Pool(FaultyServer(), 1)
    held = await pool.acquire()
    b, c = await started(caller()), await started(borrow(pool))
    await held.release()
    await ticks(later)
    b.cancel()
    assert await c == 0
    await asyncio.wait([b])
    assert b.cancelled() or b.result() is None
    assert pool.stats.opened == 1
    await assert_whole(pool)


@each_wait_for
@pytest.mark.parametrize("later", range(4))
@pytest.mark.parametrize("hold", [1 - 1e-9, 1])
@simulated
async def test_a_release_as_wait_for_gives_up_costs_no_capacity(wait_for, hold, later):
    pool = Pool(FaultyServer(), 1)
    held = await pool.acquire()
    b = asyncio.create_task(wait_for(pool.acquire(), 1))
    await asyncio.sleep(hold)
    await ticks(later)
    await held.release()
    (outcome,) = await asyncio.gather(b, return_exceptions=True)
    if not isinstance(outcome, TimeoutError):
        await outcome.release()
    await assert_whole(pool)


def with_a_slow_call(method, wait_for, *, then):
    """A server whose first call of `method` waits for `reply`, and next for `then` seconds."""
    server, reply = FaultyServer(), asyncio.Future()
    usual = getattr(server, method)

    async def slow(*connection):
        setattr(server, method, usual)
        await wait_for(reply, 1e6)
        if then:
            await asyncio.sleep(then)
        return await usual(*connection)

    setattr(server, method, slow)
    return server, reply


@each_wait_for
@simulated
async def test_a_holder_cancelled_as_the_reset_gets_its_reply_is_still_cancelled(wait_for):
    server, reply = with_a_slow_call("reset", wait_for, then=0)
    pool = Pool(server, 1)
    holder = await started(borrow(pool))
    reply.set_result(None)
    holder.cancel()
    await settle()
    assert holder.cancelled()
    assert not server.connections
    await assert_whole(pool)


@each_wait_for
@pytest.mark.parametrize("then", [0, 1e6], ids=["then returns", "then hangs"])
@pytest.mark.parametrize("method", ["connect", "is_alive", "reset", "close"])
@simulated
async def test_a_call_that_gets_a_reply_at_driver_timeout_still_ends(wait_for, method, then):
    async def use_all_four():
        await borrow(pool)
        await asyncio.sleep(1)
        await (await pool.acquire()).release(discard=True)
        assert asyncio.current_task().cancelling() == 0

    server, reply = with_a_slow_call(method, wait_for, then=then)
    pool = Pool(server, 1, timeout=60, driver_timeout=3)
    begins = 1 if method in ("is_alive", "close") else 0
    asyncio.get_running_loop().call_at(begins + 3, reply.set_result, None)
    (outcome,) = await asyncio.gather(use_all_four(), return_exceptions=True)
    assert outcome is None or (method == "connect" and "took over 3 s" in str(outcome))
    assert 3 <= now() <= 1 + 2 * 3
    await assert_whole(pool)


@each_wait_for
@simulated
async def test_closing_the_pool_as_a_health_check_gets_its_reply_closes_the_connection(wait_for):
    server, reply = with_a_slow_call("is_alive", wait_for, then=0)
    async with Pool(server, 1, min_size=1) as pool:
        await asyncio.sleep(1)
        (await started(borrow(pool))).cancel()
        reply.set_result(None)
    assert (len(server.opened_at), server.places) == (1, 0)
