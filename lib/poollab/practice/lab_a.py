"""Checks for lab a, on a pooled service. Those that take an app serve it on a real socket."""

import asyncio
import sqlite3
import traceback
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from poollab import library
from poollab.asgi import client, serve
from poollab.pool import CHECK_AFTER, Lease, Pool, PoolFull, PoolTimeout
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, exercise, real_exercise, where_raised
from poollab.practice._endings import RequestFailed
from poollab.practice._runaway import Runaway
from poollab.practice._values import expect, number, rounded
from poollab.timing import about, figure

_PATHS = ("/report", "/loans")
_REPLY_SECONDS = 4
_MISSING_TABLE = sqlite3.OperationalError("no such table: loan")
_FAULTS = (_MISSING_TABLE, TimeoutError("the database did not answer"), RequestFailed())


class _SlowHealthCheck(library.SQLiteDriver):
    async def is_alive(self, connection: Any) -> bool:
        await asyncio.sleep(0.05)
        return True


class _StagedPool(Pool[Any]):
    """It can make a request fail, or pause requests while they hold their connections."""

    def __init__(self, size: int, **options: Any) -> None:
        super().__init__(_SlowHealthCheck(library.build()), size, min_size=size, **options)
        self.fault: BaseException | None = None
        self.most_busy = self.to_pause = 0
        self.paused: list[asyncio.Event] = []

    async def acquire(self) -> Lease[Any]:
        if fault := self.fault:
            raise type(fault)(*fault.args)
        lease = await super().acquire()
        self.most_busy = max(self.most_busy, self.stats.busy)
        if len(self.paused) < self.to_pause:
            self.paused.append(go_on := asyncio.Event())
            try:
                await go_on.wait()
            except asyncio.CancelledError:
                await lease.release()
                raise
        return lease


@real_exercise
async def check_refusals(app: object) -> str:
    full = {
        "the queue is full": _StagedPool(1, max_waiting=0),
        "the wait times out": _StagedPool(1, timeout=0),
    }
    for when, pool in full.items():
        async with _running(app, pool) as http:
            for path in _PATHS:
                await _expect(http, path, 200, "With a connection free")
                async with pool.connection():
                    await _expect(http, path, 503, f"When {when}")
                for fault in _FAULTS:
                    await _expect_500(http, path, pool, fault)
    return "Both of the pool's rejections are a 503, and a real fault is still a 500."


@exercise
def check_forecast(
    hold_ms: object, capacity: object, total_ms: object, measured: Mapping[int, float]
) -> str:
    hold, exact = number(hold_ms, "hold_ms"), measured[1] / 24
    if not rounded(hold, exact):
        raise Wrong(
            f"The pool of 1 took {about(measured[1])} ms for 24 reports, one after another. "
            f"At {figure(hold)} ms each, they would take {figure(24 * hold)} ms."
        )
    if not rounded(rate := number(capacity, "capacity"), 12_000 / hold, 12_000 / exact):
        raise Wrong(
            f"hold_ms is right. But {figure(rate)} reports a second would keep "
            f"{figure(rate * hold / 1000)} connections in use, and the pool has 12. "
            "The capacity is size / hold time, with the time in seconds."
        )
    if not rounded(total := number(total_ms, "total_ms"), 3 * hold, 3 * exact):
        raise Wrong(
            f"A total of {figure(total)} ms is {figure(total / hold)} times the hold time. "
            "How many whole rounds do 30 requests need on 12 connections?"
        )
    return "One measurement has given you a forecast for a pool that you never ran."


@real_exercise
async def check_desk_first(app: object) -> str:
    pool = _StagedPool(3, timeout=10)
    async with _running(app, pool) as http:
        await _crowd(http, pool, "4 reports at once")
        for fault, ending in {
            PoolTimeout(): "timed out in the pool",
            _MISSING_TABLE: "raised OperationalError",
            asyncio.CancelledError(): "was cancelled",
        }.items():
            pool.fault = fault
            await _status(http, "/report")
            pool.fault = None
            story = f"a report that {ending}, and then 4 reports at once"
            await _crowd(http, pool, story, " Count down in `finally`, however a report ends.")
        await _expect_500(http, "/report", pool, _MISSING_TABLE)
        await asyncio.sleep(CHECK_AFTER)
        await _crowd(http, pool, "4 reports at once, on idle connections that need a health check")
    return "However many reports are wanted, a connection is left for the front desk."


async def _crowd(
    http: aiohttp.ClientSession, pool: _StagedPool, story: str, advice: str = ""
) -> None:
    """Two reports must get connections. Then one ends, and exactly one place must be free."""
    sent: list[asyncio.Task[int]] = []

    def send(count: int) -> None:
        sent.extend(asyncio.create_task(_status(http, "/report")) for _ in range(count))

    def expect_two_at_most() -> None:
        if pool.most_busy > 2:
            raise Wrong("Reports took all 3 connections. Expected: 2, which leaves 1 for /loans.")

    pool.paused, pool.to_pause = [], 2
    try:
        with trying(story):
            send(4)
            while len(pool.paused) < 2 and sum(one.done() for one in sent) + len(pool.paused) < 4:
                await asyncio.sleep(0.005)
            if (used := len(pool.paused)) < 2:
                raise Wrong(f"Reports may use 2 connections, but they used {used}.{advice}")
            await asyncio.sleep(0.03)  # for a third report that is on its way
            expect_two_at_most()
            await _expect(http, "/loans", 200, "While 2 reports hold connections")
        with trying(f"{story}. One ends, one keeps its connection, and more reports arrive"):
            pool.most_busy = 0
            pool.paused[0].set()
            while sum(one.done() for one in sent) < 3:
                await asyncio.sleep(0.005)
            expect_two_at_most()
            await _expect(http, "/report", 200, "With only 1 other report running")
            send(2)
            await asyncio.wait(sent[-2:])
            pool.paused[1].set()
            others = set(await asyncio.gather(*sent)) - {200, 503}
            expect_two_at_most()
            if others:
                raise Wrong(f"A report should end in 200 or 503, but some gave {min(others)}.")
    finally:
        for one in sent:
            one.cancel()
        await asyncio.gather(*sent, return_exceptions=True)


@asynccontextmanager
async def _running(app: object, pool: Pool[Any]) -> AsyncIterator[aiohttp.ClientSession]:
    if not isinstance(app, Starlette):
        raise Wrong(f"The check needs a Starlette app, not {type(app).__name__}.")
    app.state.pool = pool
    stopped_at = ""

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal stopped_at
        try:
            await app(scope, receive, send)
        except (asyncio.CancelledError, Runaway) as error:
            frames = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
            if _StagedPool.acquire.__code__ not in frames:  # where the check itself pauses reports
                stopped_at = where_raised(error)
            await Response(status_code=500)(scope, receive, send)  # or uvicorn logs a traceback

    tolerate = (PoolFull, *map(type, _FAULTS))
    try:
        async with pool, serve(watched, tolerate=tolerate) as url, client(url) as http:
            yield http
    except TimeoutError as error:
        wrong = Wrong(f"{error} Your code was still waiting{stopped_at}.")
        wrong.__notes__ = getattr(error, "__notes__", [])
        raise wrong from None


async def _status(http: aiohttp.ClientSession, path: str) -> int:
    try:
        async with asyncio.timeout(_REPLY_SECONDS), http.get(path) as response:
            text = await response.text()
    except TimeoutError:
        raise TimeoutError(f"{path} gave no reply in {_REPLY_SECONDS} s.") from None
    if (path, response.status) == ("/report", 200) and "favourite" not in text:
        raise Wrong(f"/report gave 200 with the body {text!r}. Expected: the report, or 503.")
    return response.status


async def _expect(
    http: aiohttp.ClientSession, path: str, status: int, when: str, why: str = ""
) -> None:
    expect(f"{when}, {path} gives", await _status(http, path), status, why)


async def _expect_500(
    http: aiohttp.ClientSession, path: str, pool: _StagedPool, fault: Exception
) -> None:
    pool.fault = fault
    why = "That is a fault and not overload. Turn only the pool's rejections into 503."
    await _expect(http, path, 500, f"When a handler raises {fault!r}", why)
    pool.fault = None
