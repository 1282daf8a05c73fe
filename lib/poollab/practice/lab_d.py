"""Checks for lab d, on replicas and shards. The last two run on the lab's own servers."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress

import psycopg

from poollab.pool import Lease, Pool
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.servers import PostgreSQL, Replica
from poollab.servers.driver import Connection, PostgresDriver

Query = Callable[..., Awaitable[object]]

MOST_TRIES = 100
_DATE = "SELECT pickup_date FROM loan WHERE loan_id = 4"


@exercise
def check_budget(on_each_server: object, in_each_instance: object, largest_size: object) -> str:
    if number(on_each_server, "on_each_server") != 9 * 5:
        raise Wrong(
            "In the table, a shard's count stayed the same as shards were added. "
            "How many pools lead to one server, and how large is each?"
        )
    if number(in_each_instance, "in_each_instance") != 6 * 2 * 5:
        raise Wrong("An instance has a full pool for every server, and a replica is a server too.")
    size = number(largest_size, "largest_size")
    if not size.is_integer():
        raise Wrong("A pool holds a whole number of connections. Round down.")
    if (peak := (9 + 2) * size) > 100 - 10:
        raise Wrong(f"During a deploy, 11 pools of {size:g} want {peak:g}, and the budget is 90.")
    if peak + 9 + 2 <= 100 - 10:
        raise Wrong("That fits, but so would a larger size. Each server has a budget of its own.")
    return "More servers cost each instance more, and give no one server any relief."


class _Unchecked(PostgresDriver):
    async def is_alive(self, connection: Connection) -> bool:
        return True


class _NeverGivesUp(BaseException):
    """Not an Exception, so that it gets out of a loop that catches them all."""


class _CountingPool(Pool[Connection]):
    tries = 0

    async def acquire(self) -> Lease[Connection]:
        self.tries += 1
        if self.tries > MOST_TRIES:
            raise _NeverGivesUp
        return await super().acquire()


@real_exercise
async def check_ask_again(ask_again: Query, server: PostgreSQL) -> str:
    driver = _Unchecked(server.url(), autocommit=True)
    try:
        for size in (3, 12):
            async with _CountingPool(driver, size, timeout=10) as pool:
                await _survives_a_restart(ask_again, pool, server)
        async with _CountingPool(driver, size=3, timeout=10) as pool:
            with suppress(psycopg.errors.UndefinedTable):
                await ask_again(pool, "SELECT * FROM no_such_table")
            if pool.tries > 1:
                raise Wrong(
                    f"A query on a missing table was tried {pool.tries} times. "
                    "Try again only after a psycopg.OperationalError."
                )
            await _gives_up(ask_again, pool, server)
    except _NeverGivesUp:
        raise Wrong(f"It was still going after {MOST_TRIES} tries. It has to give up.") from None
    return "It outlasts a pool full of dead connections, and still knows when to stop."


async def _survives_a_restart(ask_again: Query, pool: _CountingPool, server: PostgreSQL) -> None:
    for lease in [await pool.acquire() for _ in range(pool.size)]:
        await lease.release()
    server.restart()
    pool.tries = 0
    try:
        answer = await ask_again(pool, "SELECT 42")
    except psycopg.OperationalError:
        raise Wrong(
            f"The server is back, but it gave up after try {pool.tries}. "
            f"The pool of {pool.size} had {pool.size} dead connections to get through first."
        ) from None
    if answer != 42:
        raise Wrong(f"After a restart, SELECT 42 gave {answer!r} from a pool of {pool.size}.")


async def _gives_up(ask_again: Query, pool: _CountingPool, server: PostgreSQL) -> None:
    server.halt()
    try:
        answer = await ask_again(pool, "SELECT 42")
    except psycopg.OperationalError:
        return
    finally:
        server.resume()
    raise Wrong(f"With the server down it returned {answer!r}. Let the last error be raised.")


class _CatchingUp(PostgresDriver):
    """Its paused replica catches up as soon as the first loan ends."""

    def __init__(self, replica: Replica) -> None:
        super().__init__(replica.url(), autocommit=True)
        self._replica = replica

    async def reset(self, connection: Connection) -> None:
        self._replica.query("SELECT pg_wal_replay_resume()")
        self._replica.catch_up()
        await super().reset(connection)


@real_exercise
async def check_read(
    read: Query,
    primary: PostgreSQL,
    replica: Replica,
    paused: Callable[[Replica], AbstractAsyncContextManager[None]],
) -> str:
    writes, reads = (
        Pool(each.driver(autocommit=True), 2, timeout=10) for each in (primary, replica)
    )

    def write() -> object:
        primary.query("UPDATE loan SET pickup_date = pickup_date + 1 WHERE loan_id = 4")
        return primary.query("SELECT pg_current_wal_lsn()")[0][0]

    async def uses_replica(bookmark: object) -> bool:
        port = await read(writes, reads, bookmark, "SELECT inet_server_port()")
        if port not in (primary.port, replica.port):
            raise Wrong(f"read should return the answer to `sql`, but it returned {port!r}.")
        return port == replica.port

    async with writes, reads:
        earlier = write()
        replica.catch_up()
        async with paused(replica):
            latest = write()
            if await uses_replica(latest):
                raise Wrong("The replica answered before it reached the bookmark: a stale read.")
            if not await uses_replica(None):
                raise Wrong("A member with no bookmark was sent to the primary.")
            if not await uses_replica(earlier):
                raise Wrong(
                    "The replica is behind, but it has passed this member's bookmark, "
                    "so the primary could have been spared."
                )
        if not await uses_replica(latest):
            raise Wrong("The replica has caught up, and the member is still on the primary.")
        if not await uses_replica("0/F"):
            raise Wrong(
                "The position 0/F is long past, but as text it sorts last. Let SQL compare them."
            )
        async with paused(replica), Pool(_CatchingUp(replica), 2, timeout=10) as recovering:
            if await read(writes, recovering, write(), _DATE) != primary.query(_DATE)[0][0]:
                raise Wrong(
                    "The replica caught up between your two statements, and the answer was stale. "
                    "Ask about the bookmark before you read."
                )
    return "Members see their own writes, however far behind the replica falls."
