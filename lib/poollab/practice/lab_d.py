"""Checks for lab d, on replicas and shards. The last two run on the lab's own servers."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import psycopg

from poollab.pool import Driver, Lease, Pool, PoolTimeout
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, briefly, exercise, real_exercise
from poollab.practice._pools import require_released
from poollab.practice._runaway import Runaway
from poollab.practice._values import expect, number, plain, shown
from poollab.servers import PostgreSQL, Replica
from poollab.servers.driver import Connection, PostgresDriver

Query = Callable[..., Awaitable[object]]

_DATE = "SELECT pickup_date FROM loan WHERE loan_id = 4"
_PORT = "SELECT inet_server_port()"
_WAITING_SECONDS = 0.25
_RAISE = "Expected: the last try raises its psycopg.OperationalError."


@exercise
def check_budget(on_each_server: object, in_each_instance: object, largest_size: object) -> str:
    if (each := number(on_each_server, "on_each_server")) != 9 * 5:
        raise Wrong(
            f"{each:g} connections are {each / 5:g} pools of 5. How many pools lead to one server? "
            "In the table, a shard's count stayed the same as shards were added."
        )
    if (held := number(in_each_instance, "in_each_instance")) != 6 * 2 * 5:
        raise Wrong(
            f"on_each_server is right. But {held:g} connections are {held / 5:g} pools of 5. "
            "An instance has a full pool for every server, and a replica is a server too."
        )
    size = number(largest_size, "largest_size")
    if not size.is_integer():
        raise Wrong(f"A pool holds a whole number of connections, not {size:g}. Round down.")
    if (peak := (9 + 2) * size) > 100 - 10:
        raise Wrong(f"During a deploy, 11 pools of {size:g} want {peak:g}, and the budget is 90.")
    if peak + 9 + 2 <= 100 - 10:
        raise Wrong(
            f"During a deploy, 11 pools of {size:g} want {peak:g} of the 90, so a larger size "
            "would fit too. Each server has a budget of its own."
        )
    return "More servers cost each instance more, and each server still gets the whole fleet."


class _Unchecked(PostgresDriver):
    async def is_alive(self, connection: Connection) -> bool:
        return True


class _Dead:
    """A connection that died in a restart. Any use of it raises."""

    closed = broken = True

    def __getattr__(self, _: str) -> Any:
        # Not AdminShutdown, as in the real restart: after a crash, the server sends no message.
        raise psycopg.OperationalError("server closed the connection unexpectedly")


class _Outage:
    """A Driver whose connections die, and whose server refuses new ones, once it is `down`."""

    down = False

    async def connect(self) -> _Dead:
        if self.down:
            raise psycopg.OperationalError("connection failed: Connection refused")
        return _Dead()

    async def is_alive(self, connection: _Dead) -> bool:
        return True

    async def reset(self, connection: _Dead) -> None:
        if self.down:
            connection.rollback()

    async def close(self, connection: _Dead) -> None: ...


class _WatchedPool(Pool[Any]):
    """It counts checkouts, and calls `after` with each statement that ran or failed."""

    def __init__(self, driver: Driver[Any], size: int) -> None:
        super().__init__(driver, size, timeout=2)
        self.tries = 0
        self.after: Callable[[str], object] = lambda _: None

    async def acquire(self) -> Lease[Any]:
        self.tries += 1
        if self.tries > 100 + 10 * self.size:
            raise Runaway(f"It was still going after {self.tries - 1} tries. It has to give up.")
        lease, after = await super().acquire(), self.after

        class Cursor(psycopg.AsyncCursor[Any]):
            async def execute(self, query: Any, *rest: Any, **options: Any) -> Any:
                try:
                    return await super().execute(query, *rest, **options)
                finally:
                    after(str(query))

        lease.connection.cursor_factory = Cursor
        return lease

    async def fill(self) -> None:
        for lease in [await self.acquire() for _ in range(self.size)]:
            await lease.release()

    async def ask(self, answer: Query, *arguments: object) -> object:
        """Call the student's function, which must release every connection that it acquires."""
        self.tries = 0
        try:
            return plain(await answer(*arguments))
        except psycopg.Error, PoolTimeout:
            self.require_released()
            raise

    def require_released(self) -> None:
        require_released(self, "the call", "Release it after an error too, as `ask` does.")


@real_exercise
async def check_ask_again(ask_again: Query, server: PostgreSQL) -> str:
    async with _WatchedPool(_Unchecked(server.url(), autocommit=True), 3) as pool:
        await _asks_once(ask_again, pool)
        await pool.fill()
        server.restart()
        with trying("ask_again(pool, 'SELECT 6 * 7'), just after a restart"):
            try:
                answer = await pool.ask(ask_again, pool, "SELECT 6 * 7")
            except psycopg.OperationalError:
                raise _too_soon(pool) from None
            expect("It returned", answer, 42)
            pool.require_released()
    # On the simulated clock, a pool can be larger than the server allows, and backoff is free.
    for size in (1, 2, 5, 12, 40, 150):
        with trying(f"a pool of {size} dead connections, and a server that stays down"):
            briefly(_gives_up(ask_again, size))
    return "It gets past a pool full of dead connections, and gives up if the server stays down."


async def _asks_once(ask_again: Query, pool: _WatchedPool) -> None:
    """With a healthy server there is no reason to repeat a statement, whatever its result."""
    errors = psycopg.errors
    for sql, expected in {
        "SELECT 'Emma'": "Emma",
        "SELECT 0": 0,
        "SELECT NULL": None,
        "SELECT * FROM no_such_table": errors.UndefinedTable,
        "SELEKT 1": errors.SyntaxError,
        "SELECT 1 / 0": errors.DivisionByZero,
    }.items():
        ran: list[str] = []
        pool.after = ran.append
        with trying(f"ask_again(pool, {sql!r}), with a healthy server"):
            try:
                answer = await pool.ask(ask_again, pool, sql)
            except (errors.ProgrammingError, errors.DataError) as error:
                answer = type(error)
            if (times := ran.count(sql)) > 1:
                raise Wrong(
                    f"The statement ran {times} times. Expected: once. "
                    "Try again only after a psycopg.OperationalError."
                )
            hid = "It hid the error from its caller." if isinstance(expected, type) else ""
            expect("It gave", answer, expected, hid)
            pool.require_released()


async def _gives_up(ask_again: Query, size: int) -> None:
    async with _WatchedPool(driver := _Outage(), size) as pool:
        await pool.fill()
        driver.down = True
        try:
            answer = await pool.ask(ask_again, pool, "SELECT 42")
        except psycopg.OperationalError:
            if not pool.stats.failed_connects:
                raise _too_soon(pool) from None
        except Wrong:
            raise
        except Exception as error:
            raise Wrong(f"It raised {error!r}. {_RAISE}") from None
        else:
            raise Wrong(f"It returned {shown(answer)}. {_RAISE}")


def _too_soon(pool: _WatchedPool) -> Wrong:
    return Wrong(
        f"It gave up after try {pool.tries}, before it tried a new connection. "
        f"The pool of {pool.size} had {pool.size} dead connections to get through first."
    )


@real_exercise
async def check_read(
    read: Query,
    primary: PostgreSQL,
    replica: Replica,
    paused: Callable[[Replica], AbstractAsyncContextManager[None]],
) -> str:
    writes, reads = (_WatchedPool(each.driver(autocommit=True), 2) for each in (primary, replica))

    def write() -> object:
        primary.query("UPDATE loan SET pickup_date = pickup_date + 1 WHERE loan_id = 4")
        return primary.query("SELECT pg_current_wal_lsn()")[0][0]

    async def read_from(server: PostgreSQL, bookmark: object, story: str, why: str = "") -> float:
        """Require that this server answers, and return how many seconds that took."""
        began, writes.tries = time.monotonic(), 0
        for sql, expected in {_PORT: server.port, "SELECT NULL": None}.items():
            with trying(f"{sql!r}, {story}"):
                got = await reads.ask(read, writes, reads, bookmark, sql)
                if server is primary and got == replica.port:
                    raise Wrong("The replica answered: a stale read. Expected: the primary.")
                if server is replica and (writes.tries or got == primary.port):
                    raise Wrong(f"It used the primary. Expected: only the replica.{why}")
                expect("It returned", got, expected)
                writes.require_released()
                reads.require_released()
        return (time.monotonic() - began) / 2

    def catch_up_after(sql: str) -> None:
        if _DATE in sql:
            replica.query("SELECT pg_wal_replay_resume()")
            replica.catch_up()

    async with writes, reads:
        earlier = write()
        replica.catch_up()
        async with paused(replica):
            latest = write()
            while replica.query("SELECT pg_last_wal_receive_lsn() < %s", [latest]) == [(True,)]:
                await asyncio.sleep(0.005)  # to have received a change is not to have replayed it
            stuck = "with a bookmark that the paused replica has not reached"
            # A busy machine can make one call slow, so all three must be.
            for _ in range(3):
                if await read_from(primary, latest, stuck) < _WAITING_SECONDS:
                    break
            else:
                raise Wrong(
                    f"Each read took over {_WAITING_SECONDS} s {stuck}. "
                    "It must not wait for a replica that is stuck: use the primary."
                )
            await read_from(replica, None, "with no bookmark", " This member has written nothing.")
            [(replayed,)] = replica.query("SELECT pg_last_wal_replay_lsn()")
            await read_from(replica, replayed, "with a bookmark at exactly the replica's position")
            await read_from(replica, earlier, "with a bookmark that the paused replica has passed")
        await read_from(replica, latest, "after the replica has caught up with the bookmark")
        as_text = " As text, this position sorts last. Let SQL compare the positions."
        await read_from(replica, "0/F", "with the bookmark '0/F', which is long past", as_text)
        await read_from(
            primary, "FF/0", "with the bookmark 'FF/0', which the replica has not reached"
        )
        async with paused(replica):
            reads.after = catch_up_after
            with trying(f"{_DATE!r}, on a replica that catches up just after it runs that"):
                got = await reads.ask(read, writes, reads, write(), _DATE)
                if got != (fresh := primary.query(_DATE)[0][0]):
                    advice = "Ask about the bookmark before you read."
                    raise Wrong(f"It returned {got}. Expected: {fresh}. {advice}")
    return "Members see their own writes, however far behind the replica falls."
