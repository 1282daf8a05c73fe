"""Checks for lab e, on other pools. The last two run on the lab's own PostgreSQL."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import psycopg
import sqlalchemy
from psycopg_pool import AsyncConnectionPool
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.servers import PostgreSQL
from poollab.servers.driver import Connection


@exercise
def check_merger(at_start: object, in_a_rush: object, fetch_ms: object) -> str:
    if number(at_start, "at_start") != 12 * (4 + 0 + 10):
        raise Wrong(
            "For at_start, add the three bars marked 'at the start', one of which is empty. "
            "Each of the 12 processes has a pool of its own."
        )
    if number(in_a_rush, "in_a_rush") != 12 * (4 + 15 + 10):
        raise Wrong("at_start is right. In a rush, count SQLAlchemy's overflow too, 12 times over.")
    if number(fetch_ms, "fetch_ms") != 1000 / 50 * 2:
        raise Wrong("The connections are right. How many batches are there, at 2 ms each?")
    return "Three sets of defaults, each reasonable alone, overrun one server together."


@real_exercise
async def check_engine(options: object, postgres: PostgreSQL) -> str:
    if not isinstance(options, dict):
        raise Wrong(f"options should be a dict, but it is {options!r}.")
    for name in options:  # others could lead away from the check's server
        if not str(name).startswith(("pool_", "max_overflow")):
            raise Wrong(f"{name!r} will not do. Each name starts with pool_, or is max_overflow.")
    engine = create_async_engine(postgres.url(), **options)
    try:
        await _holds_three(engine)
        postgres.restart()
        try:
            async with engine.connect() as connection:
                await connection.exec_driver_sql("SELECT 1")
        except sqlalchemy.exc.OperationalError:
            raise Wrong(
                "After a restart, a borrower was lent a dead connection. "
                "Which option checks it first?"
            ) from None
    finally:
        await engine.dispose()
    return "Three connections at most, a short wait, and a restart that no borrower notices."


async def _holds_three(engine: AsyncEngine) -> None:
    assert isinstance(engine.pool, sqlalchemy.QueuePool)
    timeout = engine.pool.timeout()
    async with AsyncExitStack() as held:
        lent = 0
        while lent < 4:
            try:
                async with asyncio.timeout(3):
                    await held.enter_async_context(engine.connect())
            except (TimeoutError, sqlalchemy.exc.TimeoutError):
                break
            lent += 1
    if lent > 3:
        raise Wrong("The engine lent a fourth connection. Its limit is its size plus its overflow.")
    if lent < 3:
        raise Wrong(f"The budget allows 3 connections, but the engine lent only {lent}.")
    if timeout is None or timeout > 0.5:
        raise Wrong(f"The size is right, but the timeout, which is in seconds, is {timeout}.")


@real_exercise
async def check_reset(
    reset: Callable[[Connection], Awaitable[None]],
    postgres: PostgreSQL,
    leaks: Callable[[Any], Awaitable[list[bool]]],
) -> str:
    failures: list[Exception] = []

    async def watched(connection: Connection) -> None:
        """The pool would log an error and open another connection, which hides the mistake."""
        try:
            await reset(connection)
            if connection.closed:
                raise Wrong("The reset closed the connection, so every loan needs a new one.")
            if connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                raise Wrong("The reset left a transaction open, so the pool would discard it.")
        except Exception as error:
            failures.append(error)
            await connection.rollback()

    pool = AsyncConnectionPool(postgres.url(), min_size=1, reset=watched, open=False)
    async with pool:
        found = await leaks(pool.connection)
        async with pool.connection() as connection:
            autocommit = connection.autocommit
    if failures:
        raise failures[0]
    if any(found):
        raise Wrong(f"The next borrower still finds {sum(found)} of the {len(found)} leftovers.")
    if autocommit:
        raise Wrong("Nothing leaks but autocommit: it is still on, so a rollback undoes nothing.")
    return "The same connection goes round again, with nothing of the last borrower's on it."
