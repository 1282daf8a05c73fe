"""Checks for lab e, on other pools. The last two run on the lab's own PostgreSQL."""

import asyncio
import inspect
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import compress
from typing import Any

import psycopg
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, exercise, real_exercise
from poollab.practice._leftovers import LEFTOVERS, in_transaction, mess
from poollab.practice._values import number, settings_of
from poollab.servers import PostgreSQL
from poollab.servers.driver import Connection

# These would replace the check's own server.
_ELSEWHERE = {"creator", "async_creator", "pool", "conninfo", "service", "host", "hostaddr", "port"}


@exercise
def check_merger(at_start: object, in_a_rush: object, fetch_ms: object) -> str:
    if (start := number(at_start, "at_start")) != 12 * (4 + 0 + 10):
        raise Wrong(
            f"Each service has 12 processes, so {start:g} means {start / 12:.3g} for one pool of "
            "each kind. Add the three bars marked 'at the start', one of which is empty."
        )
    if (rush := number(in_a_rush, "in_a_rush")) != 12 * (4 + 15 + 10):
        raise Wrong(
            f"at_start is right. But {rush:g} means {rush / 12:.3g} for one pool of each kind. "
            "Add the three bars marked 'in a rush', which include SQLAlchemy's overflow."
        )
    if not math.isclose(fetch := number(fetch_ms, "fetch_ms"), 1000 / 50 * 2, rel_tol=1e-6):
        raise Wrong(
            f"The connections are right. But {fetch:g} ms is {fetch / 2:g} round trips of 2 ms. "
            "How many batches are there? Each takes one round trip."
        )
    return "Three sets of defaults, each reasonable alone, overrun one server together."


@real_exercise
async def check_engine(options: object, postgres: PostgreSQL) -> str:
    chosen = settings_of(options, "options")
    if names := _ELSEWHERE & {*chosen, *chosen.get("connect_args", ())}:
        raise Wrong(f"Remove {min(names)!r}. The check chooses the server to connect to.")
    limit = chosen.get("pool_timeout", 30)
    timeout = number(math.inf if limit is None else limit, "pool_timeout")
    try:
        engine = create_async_engine(postgres.url(), **chosen)
    except TypeError as error:  # its first sentence names the options that it does not know
        raise Wrong(f"SQLAlchemy says: {str(error).split(', using')[0]}.") from None
    try:
        await _holds_three(engine, timeout)
        postgres.restart()
        with suppress(sqlalchemy.exc.OperationalError):
            async with engine.connect() as connection:
                await connection.exec_driver_sql("SELECT 1")
            if chosen.get("pool_pre_ping"):  # a short pool_recycle only helps after a slow restart
                return "Three connections at most, a short wait, and a restart that nobody notices."
    finally:
        await engine.dispose()
    raise Wrong("A restart can leave a dead connection in the pool. Which option checks it first?")


async def _holds_three(engine: AsyncEngine, timeout: float) -> None:
    async with AsyncExitStack() as held:
        given = 0
        while given < 4:
            try:
                async with asyncio.timeout(1 if given == 3 else 3):
                    await held.enter_async_context(engine.connect())
            except TimeoutError, sqlalchemy.exc.TimeoutError:
                break
            given += 1
    if given > 3:
        raise Wrong("The engine gave out a fourth connection. Its limit is size plus overflow.")
    if given < 3:
        raise Wrong(f"The budget allows 3 connections, but the engine gave out only {given}.")
    if timeout > 0.5:
        raise Wrong(
            f"The size is right, but the timeout, which is in seconds, is {timeout:g}. "
            "A caller should wait half a second at most."
        )


@real_exercise
async def check_reset(
    reset: Callable[[Connection], Awaitable[None]],
    postgres: PostgreSQL,
    leaks: Callable[[Any], Awaitable[list[bool]]],
) -> str:
    connection = await psycopg.AsyncConnection.connect(postgres.url(), prepare_threshold=None)

    @asynccontextmanager
    async def borrow() -> AsyncIterator[Connection]:
        """What psycopg_pool does, except that it would hide a failed reset by reconnecting."""
        yield connection
        await connection.commit()
        if not inspect.isawaitable(resetting := reset(connection)):
            raise Wrong("The pool awaits your function, so it must be an `async def`.")
        await resetting
        if connection.closed:
            raise Wrong("The reset closed the connection, so every checkout needs a new one.")
        if in_transaction(connection):
            raise Wrong("The reset left a transaction open, so the pool would discard it.")

    try:
        if found := list(compress(LEFTOVERS, await leaks(borrow))):
            raise Wrong(f"In `leaks`, the next borrower still finds {', and '.join(found)}.")
        for turn in range(3):
            for sql, (name, (_, find)) in zip(mess(turn)[:4], LEFTOVERS.items(), strict=False):
                with trying(f"a borrower who ran `{sql}`"):
                    async with borrow():
                        await connection.execute(sql)
                    async with borrow():
                        if (await connection.execute(find)).rowcount:
                            raise Wrong(f"The next borrower would inherit {name}.")
            if connection.autocommit:
                raise Wrong("Autocommit is still on, so the next borrower cannot roll back.")
    finally:
        await connection.close()
    return "The same connection is used again, with nothing of the last borrower's on it."
