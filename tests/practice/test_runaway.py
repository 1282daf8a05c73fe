import asyncio
import itertools
import signal
import sys
import threading

import pytest

from poollab.practice import _checking
from poollab.practice._checking import briefly, exercise, real_exercise
from poollab.practice._runaway import time_limit


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(_checking, "CALL_SECONDS", 0.3)


async def by_many(answer):
    await asyncio.gather(*(answer() for _ in range(20)), return_exceptions=True)


@exercise
def check(answer):
    briefly(by_many(answer))
    return "Well done."


@real_exercise
async def real_check(answer):
    await by_many(answer)
    return "Well done."


async def spins(title=None):
    while title is None: pass  # fmt: skip  # noqa: E701


async def calls_a_helper(size=1):
    while size > 0:
        size = one_more(size)


def one_more(size):
    return size + 1


async def loops_in_a_helper():
    for _ in range(3):
        await spins()


async def catches_everything():
    errors = []
    while True:
        try:
            await spins()
        except BaseException as error:
            errors.append(error)


async def searches():
    return any(size < 0 for size in itertools.count())


async def recurses():
    return ways(100)


def ways(steps):
    return ways(steps - 1) + ways(steps - 2) if steps > 1 else 1


async def gives_up_quietly():
    try:
        await spins()
    except BaseException:
        return


@pytest.mark.parametrize("signals", [True, False], ids=["with signals", "as in a browser"])
@pytest.mark.parametrize(
    ("answer", "line"),
    [
        (spins, "while title is None"),
        (calls_a_helper, "while size > 0"),
        (loops_in_a_helper, "while title is None"),
        (catches_everything, "while title is None"),
        (gives_up_quietly, "while title is None"),
        (searches, "return any(size < 0"),
        (recurses, "return ways(steps - 1)"),
    ],
)
def test_a_loop_is_stopped_and_its_line_is_named(answer, line, signals, monkeypatch):
    if not signals:
        monkeypatch.delattr(signal, "setitimer", raising=False)
    tracer = sys.gettrace()
    for verdict in (check(answer), asyncio.run(real_check(answer))):
        assert not verdict
        assert f"`{line}" in verdict.message
    assert sys.gettrace() is tracer
    assert check(lambda: asyncio.sleep(1))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no timer signal")
def test_a_call_that_blocks_is_stopped():
    def waits_for_itself():
        lock = threading.Lock()
        with lock:
            lock.acquire()

    handler = signal.getsignal(signal.SIGALRM)
    assert "`lock.acquire()`" in check(waits_for_itself).message
    assert signal.getsignal(signal.SIGALRM) is handler
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_slow_work_between_awaits_is_stopped_in_the_end():
    async def plods():
        while True:
            await asyncio.sleep(sum(range(10**6)))

    assert "After 3 s, plods()" in exercise(briefly)(plods()).message


def test_time_spent_in_an_await_is_not_a_runaway():
    async def waits():
        await asyncio.sleep(0.9)
        return 1

    assert asyncio.run(real_check(waits))


def test_an_inner_limit_replaces_the_outer_one():
    def slow():
        threading.Event().wait(1.2)
        return "Done."

    assert not exercise(slow)()
    assert exercise(time_limit(60)(slow))()
