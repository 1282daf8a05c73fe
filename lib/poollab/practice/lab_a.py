"""Checks for lab a, on a pooled service. Those that take an app serve it on a real socket."""

import asyncio
import math
import sqlite3
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any

import aiohttp
from starlette.applications import Starlette

from poollab import library
from poollab.asgi import client, serve
from poollab.pool import Lease, Pool, PoolFull, PoolTimeout
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.timing import about, figure


@real_exercise
async def check_refusals(app: object) -> str:
    path = library.build()
    driver = library.SQLiteDriver(path)
    full = {
        "the queue is full": Pool(driver, size=1, max_waiting=0),
        "the wait times out": Pool(driver, size=1, timeout=0),
    }
    for when, pool in full.items():
        async with _running(app, pool) as http:
            if (status := await _status(http, "/report")) != 200:
                raise Wrong(f"With a connection free, /report should give 200, not {status}.")
            async with pool.connection():
                if (status := await _status(http, "/report")) != 503:
                    raise Wrong(f"When {when}, the caller gets {status} instead of 503.")
    with closing(library.connect(path)) as database:
        database.execute("DROP TABLE loan")
    async with _running(app, Pool(driver, size=1), sqlite3.OperationalError) as http:
        if (status := await _status(http, "/report")) != 500:
            raise Wrong(
                f"With a table missing, the caller gets {status}. That is a fault and not a "
                "crowd, so it should stay a 500. Name the pool's two errors, and no others."
            )
    return "Both of the pool's refusals are a 503, and a real fault is still a 500."


@exercise
def check_forecast(
    hold_ms: object, capacity: object, total_ms: object, measured: Mapping[int, float]
) -> str:
    hold = number(hold_ms, "hold_ms")
    if not math.isclose(hold, measured[1] / 24, rel_tol=0.015):
        raise Wrong(
            f"The pool of 1 took {about(measured[1])} ms for 24 holds, one after another. "
            f"That does not make {about(hold)} ms each."
        )
    if not math.isclose(number(capacity, "capacity"), 12_000 / hold, rel_tol=0.05):
        raise Wrong("The hold is right. The capacity is size / hold, with the hold in seconds.")
    rounds = number(total_ms, "total_ms") / hold
    if not math.isclose(rounds, 3, rel_tol=0.05):
        raise Wrong(
            f"Your total is {figure(rounds, 2)} holds long. How many whole rounds do 30 requests "
            "need on 12 connections?"
        )
    return "One measurement has given you a forecast for a pool that you never ran."


class _CountingPool(Pool[Any]):
    most_busy = 0

    async def acquire(self) -> Lease[Any]:
        lease = await super().acquire()
        self.most_busy = max(self.most_busy, self.stats.busy)
        return lease


@real_exercise
async def check_desk_first(app: object) -> str:
    pool = _CountingPool(library.SQLiteDriver(library.build()), size=3, min_size=3, timeout=10)
    async with _running(app, pool) as http:
        statuses = await asyncio.gather(*(_status(http, "/report") for _ in range(24)))
        if others := set(statuses) - {200, 503}:
            raise Wrong(f"A report should end in 200 or 503, but some gave {min(others)}.")
        if pool.most_busy > 2:
            raise Wrong("Reports took all 3 connections, so /loans had to queue behind them.")
        if pool.most_busy < 2:
            raise Wrong(f"Reports may use 2 connections at once, but they used {pool.most_busy}.")
        for path in ("/loans", "/report"):
            if (status := await _status(http, path)) != 200:
                raise Wrong(f"The crowd has gone, and {path} gives {status}.")
    # A report that fails must give up its place too.
    pool = _CountingPool(library.SQLiteDriver(library.build()), size=1, timeout=0)
    async with _running(app, pool) as http:
        async with pool.connection():
            for _ in range(3):
                await _status(http, "/report")
        if await _status(http, "/report") != 200:
            raise Wrong("After some reports time out, no more are let in. Count down in `finally`.")
    return "However many reports are wanted, a connection is left for the front desk."


@asynccontextmanager
async def _running(
    app: object, pool: Pool[Any], *expected: type[Exception]
) -> AsyncIterator[aiohttp.ClientSession]:
    if not isinstance(app, Starlette):
        raise Wrong(f"The check needs a Starlette app, not {type(app).__name__}.")
    app.state.pool = pool
    tolerate: tuple[type[Exception], ...] = (PoolFull, PoolTimeout, *expected)
    async with pool, serve(app, tolerate=tolerate) as url, client(url) as http:
        yield http


async def _status(http: aiohttp.ClientSession, path: str) -> int:
    async with http.get(path) as response:
        await response.read()
        return response.status
