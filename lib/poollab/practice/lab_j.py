"""Checks for lab j, on the four failures. The last two run on the lab's own server."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

import psycopg

from poollab.pool import Pool
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.servers import PostgreSQL
from poollab.servers.driver import Connection, PostgresDriver

Give = Callable[..., Awaitable[object]]

TOUCH = "UPDATE account SET pence = pence WHERE member_id = %s"
END_GIFTS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'gift'"


@exercise
def check_forecast(timeout_ms: object, instances: object, lookups: object) -> str:
    busy = 40 * number(timeout_ms, "timeout_ms") / 1000
    if abs(busy - 10) > 0.01:
        raise Wrong(
            f"If each of 40 pages a second runs for that long, they keep {busy:g} connections "
            "busy. They may have 10."
        )
    count = number(instances, "instances")
    if not count.is_integer():
        raise Wrong("Instances come in whole numbers. Round down.")
    if (peak := (count - 1) * 2 + 15) > 90:
        raise Wrong(
            f"While the last of {count:g} fills its pool, the server is asked for {peak:g} "
            "connections, and has 90."
        )
    if peak + 2 <= 90:
        raise Wrong("More would fit. Only one has a full pool, and each of the others has 2.")
    if number(lookups, "lookups") != 15 * 5:
        raise Wrong(
            "In the fourth call, compare the loans in all with the size of the pool. "
            "How many lookups does it take to lose one connection?"
        )
    return "Each of the three could have been worked out before the night it happened."


@real_exercise
async def check_culprits(culprits: object, server: PostgreSQL) -> str:
    if not isinstance(culprits, str):
        raise Wrong(f"CULPRITS should be a string of SQL, but it is {culprits!r}.")
    async with AsyncExitStack() as stack:
        sessions = []
        for _ in range(7):
            sessions.append(await server.driver().connect())
            stack.push_async_callback(sessions[-1].close)
        first, second, victim, behind, other_victim, harmless, _idle = sessions
        for session, member in ((first, 1), (second, 2), (victim, 3), (harmless, 4)):
            await session.execute(TOUCH, [member])
        # A culprit need not be idle. This one would sleep on, with its lock, after it was closed.
        stack.callback(server.query, "SELECT pg_terminate_backend(%s)", [second.info.backend_pid])
        second.pgconn.send_query(b"SELECT pg_sleep(60)")
        blocked = {victim: 1, behind: 3, other_victim: 2}
        for session, member in blocked.items():
            await _queue_for_lock(server, session, member)
        found = {pid if isinstance(pid, int) else None for pid, *_ in server.query(culprits)}
        wanted = {first.info.backend_pid, second.info.backend_pid}
        if found & {session.info.backend_pid for session in blocked}:
            raise Wrong(
                "It names a session that is itself waiting for a lock. That one is a victim, "
                "even if others queue behind it."
            )
        if harmless.info.backend_pid in found:
            raise Wrong("It names a session that is idle in transaction, but in nobody's way.")
    if found - wanted:
        raise Wrong("Its first column holds something that is not the pid of a blocking session.")
    if found != wanted:
        raise Wrong(
            f"Two sessions each head a queue for a lock, and it found {len(found)}. "
            "One of them is idle, and the other is running a statement."
        )
    return "It finds the head of each queue, and spares the victims and the bystanders."


async def _queue_for_lock(server: PostgreSQL, session: Connection, member: int) -> None:
    session.pgconn.send_query((TOUCH % member).encode())  # execute() would wait for the reply
    while server.query("SELECT pg_blocking_pids(%s)", [session.info.backend_pid]) == [([],)]:
        await asyncio.sleep(0.01)


class _Declined(Exception):
    """The bank said no."""


@real_exercise
async def check_give(give: Give, server: PostgreSQL) -> str:
    await _try_gift(give, server, "an ordinary gift", before=[1000, 1000], after=[700, 1300])
    await _try_gift(give, server, "a declined gift", before=[1000, 1000], error=_Declined)
    too_much = psycopg.errors.CheckViolation
    await _try_gift(give, server, "a gift to a full card", before=[1000, 5000], error=too_much)
    await _try_gift(give, server, "a gift from an empty card", before=[0, 1000], error=too_much)
    return "It holds nothing while it waits, moves all or nothing, and always gives back."


async def _try_gift(
    give: Give,
    server: PostgreSQL,
    case: str,
    *,
    before: list[int],
    after: list[int] | None = None,
    error: type[Exception] | None = None,
) -> None:
    for member, pence in enumerate(before, 1):
        server.query("UPDATE account SET pence = %s WHERE member_id = %s", [pence, member])
    driver = PostgresDriver(server.url(application_name="gift"), autocommit=True)
    pool = Pool(driver, size=2, timeout=10)
    held: list[int] = []

    async def approve() -> None:
        held.append(pool.stats.busy)
        if error is _Declined:
            raise _Declined

    raised = True
    try:
        async with pool:
            with suppress(*([error] if error else [])):
                await give(pool, 1, 2, 300, approve)
                raised = False
    finally:
        server.query(END_GIFTS)  # a leaked transaction would keep its locks, and hang the next try
    if pool.stats.busy:
        raise Wrong(f"After {case}, a connection is still lent. That is a leak.")
    if any(held):
        raise Wrong("It holds a connection while it waits for `approve`, which may take a while.")
    rows = server.query("SELECT pence FROM account WHERE member_id <= 2 ORDER BY member_id")
    if (balances := [pence for (pence,) in rows]) != (after or before):
        raise Wrong(f"After {case} (300 pence), the cards hold {balances}, not {after or before}.")
    if not held:
        raise Wrong("It never awaited `approve()`.")
    if error and not raised:
        raise Wrong(f"After {case} it returned as if all were well. Let the error be raised.")
