"""`simulate`: ordinary asyncio, exact time, and a clear word when a run cannot finish."""

import asyncio
import contextvars
import gc
import math
import warnings
from contextlib import suppress

import pytest
from core_support import simulated, started

from poollab import Pool, load, simulate
from poollab.clock import Deadlock, Endless, now
from poollab.model import Server


async def nap(seconds):
    await asyncio.sleep(seconds)
    return now()


async def fail(after=0):
    await asyncio.sleep(after)
    raise KeyError("the cause")


async def for_ever():
    await asyncio.Event().wait()


@simulated
async def test_times_add_up_exactly():
    for _ in range(36_000):
        await asyncio.sleep(0.1)
    assert now() == 3600


@simulated
async def test_events_at_the_same_instant_run_in_the_order_they_were_scheduled():
    loop, order = asyncio.get_running_loop(), []
    loop.call_later(0.3, lambda: loop.call_soon(order.append, "made at that instant"))
    loop.call_later(0.1 + 0.2, order.append, "first")
    loop.call_at(0.3, order.append, "second")
    loop.call_at(0.3, order.append, "cancelled").cancel()
    await asyncio.sleep(0.1)
    loop.call_later(0.2, order.append, "third")
    await asyncio.sleep(1)
    assert order == ["first", "second", "third", "made at that instant"]


@simulated
async def test_timeouts_ring_on_the_virtual_clock():
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(5):
            await asyncio.sleep(math.inf)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(for_ever(), 5)
    assert await asyncio.wait_for(nap(1), 5) == 11


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (asyncio.Lock, [1, 2, 3]),
        (asyncio.Condition, [1, 2, 3]),
        (lambda: asyncio.Semaphore(2), [1, 1, 2]),
    ],
)
@simulated
async def test_locks_work_in_a_task_group(make, expected):
    async def take_a_turn():
        async with lock:
            return await nap(1)

    lock = make()
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(take_a_turn()) for _ in range(3)]
    assert [task.result() for task in tasks] == expected


@simulated
async def test_a_failure_in_a_task_group_cancels_the_others():
    with pytest.raises(ExceptionGroup):
        async with asyncio.TaskGroup() as group:
            other = group.create_task(for_ever())
            group.create_task(fail(after=2))
    assert (other.cancelled(), now()) == (True, 2)


@simulated
async def test_each_task_has_its_own_context():
    name = contextvars.ContextVar("name")

    async def remember(value):
        name.set(value)
        await asyncio.sleep(1)
        return name.get()

    assert await asyncio.gather(remember("a"), remember("b")) == ["a", "b"]


def test_tasks_left_over_are_cancelled_and_may_tidy_up():
    tidied = []

    async def background():
        try:
            await for_ever()
        finally:
            tidied.append(await nap(1))

    assert simulate(started(background())).cancelled()
    assert len(tidied) == 1


@pytest.mark.parametrize("then", [lambda: nap(5), for_ever], ids=["returns", "is stuck"])
def test_an_error_in_another_task_surfaces(then):
    async def main():
        await started(fail(after=1))
        await then()

    with pytest.raises(KeyError, match="the cause"):
        simulate(main())


def test_of_several_errors_the_earliest_surfaces():
    async def fail_later():
        await asyncio.sleep(2)
        raise ValueError("a consequence")

    async def main():
        await started(fail_later())
        await started(fail(after=1))
        await asyncio.sleep(3)

    with pytest.raises(KeyError, match="the cause"):
        simulate(main())


def test_an_error_in_a_callback_surfaces():
    async def main():
        asyncio.get_running_loop().call_later(1, divmod, 1, 0)
        await asyncio.sleep(2)

    with pytest.raises(ZeroDivisionError):
        simulate(main())


def test_an_error_that_was_handled_stays_handled():
    async def main():
        task = await started(fail())
        await asyncio.sleep(1)
        with suppress(KeyError):
            await task
        return "handled"

    assert simulate(main()) == "handled"


def test_a_deadlock_names_the_waiting_tasks_and_their_lines():
    async def take(first, second):
        async with first:
            await asyncio.sleep(1)
            await second.acquire()

    async def main():
        a, b = asyncio.Lock(), asyncio.Lock()
        await asyncio.gather(asyncio.create_task(take(a, b), name="reader"), take(b, a))

    with pytest.raises(Deadlock, match=r"reader: take\(\) waits at `await second.acquire\(\)`"):
        simulate(main())


def test_an_error_from_tidying_up_does_not_hide_a_deadlock():
    async def main():
        try:
            await for_ever()
        finally:
            await fail()

    with pytest.raises(Deadlock):
        simulate(main())


@pytest.mark.parametrize("seconds", [0, 1])
def test_endless_awaiting_is_stopped(seconds):
    async def poll():
        while True:
            await asyncio.sleep(seconds)

    with pytest.raises(Endless, match=r"(?s)after 1,000 steps.*max_steps.*poll\(\)"):
        simulate(poll(), max_steps=1000)


def test_a_task_that_swallows_every_cancellation_cannot_hang_the_run():
    async def stubborn():
        while True:
            with suppress(asyncio.CancelledError):
                await for_ever()

    assert not simulate(started(stubborn())).done()


@pytest.mark.filterwarnings("error")
def test_an_interrupt_tidies_up_and_leaves_things_usable():
    with warnings.catch_warnings(action="ignore"):
        gc.collect()  # what earlier tests left
    pool, tidied = Pool(Server(), 4), []

    async def slow_to_tidy():
        try:
            await for_ever()
        finally:
            tidied.append(await nap(1))

    async def work(connection, request):
        await connection.query(request.hold)
        raise KeyboardInterrupt

    async def main():
        await started(slow_to_tidy())
        async with pool:
            await load.drive(pool, load.burst(8, hold=1, gap=0.1), work)

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            simulate(main())
        gc.collect()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        await asyncio.sleep(0)
        return simulate(nap(1))

    assert asyncio.run(cell()) == 1
    assert tidied
    assert repr(pool) == "<closed Pool of 4: 0 busy, 0 idle, 0 opening, 0 waiting>"


@pytest.mark.parametrize("run", [asyncio.run, simulate])
def test_it_can_be_called_inside_a_running_loop(run):
    async def cell():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert simulate(nap(3600)) == 3600
        with pytest.raises(Deadlock):
            simulate(for_ever())
        await asyncio.sleep(0)
        return asyncio.get_running_loop() is loop and asyncio.current_task() is task

    assert run(cell())


def test_misuse_is_explained():
    with pytest.raises(TypeError, match=r"simulate\(main\(\)\)"):
        simulate(for_ever)
    with pytest.raises(RuntimeError, match="need real time"):
        simulate(asyncio.to_thread(print))
    with pytest.raises(ValueError, match=r"(?i)nan"):
        simulate(nap(math.nan))
