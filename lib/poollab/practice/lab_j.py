"""Checks for lab j, on the four failures. The last two run on the lab's own server."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg

from poollab.pool import Pool
from poollab.practice._cases import trying
from poollab.practice._checking import CALL_SECONDS, Wrong, exercise, real_exercise
from poollab.practice._endings import RequestFailed, soon
from poollab.practice._pools import require_released
from poollab.practice._values import number, plain, same, shown
from poollab.servers import PostgreSQL
from poollab.servers.driver import Connection, PostgresDriver

Give = Callable[..., Awaitable[object]]

TOUCH = "BEGIN; UPDATE account SET pence = pence WHERE member_id = %s"
# Unlike pg_sleep, this has no wait event.
COMPUTE = "DO $$ BEGIN WHILE clock_timestamp() < now() + '10 s' LOOP END LOOP; END $$"
END_OURS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'check'"
BLOCKED = "SELECT pid FROM pg_locks WHERE NOT granted"
ADD = "UPDATE account SET pence = pence + %s WHERE member_id = %s"
CARDS = "SELECT pence FROM account WHERE member_id <= 3 ORDER BY member_id"
ADVISORY, SHARED = "SELECT pg_advisory_lock(1)", "SELECT pg_advisory_lock_shared(1)"
TOP_UP = 7  # pence that another session adds during a gift


class _Session(NamedTuple):
    name: str
    state: str
    finished: str = "SELECT 1"
    running: str = ""
    blocker: str = ""  # a letter for each


# They are added one at a time, and the query is tried after each.
SESSIONS = [
    _Session("A", "is idle"),
    _Session("B", "is idle in transaction", TOUCH % 4),
    _Session("C", "is idle in transaction", TOUCH % 1),
    _Session("D", "waits for C", TOUCH % 3, TOUCH % 1, blocker="C"),
    _Session("E", "waits for D", running=TOUCH % 3, blocker="D"),
    _Session("F", "is running a statement", TOUCH % 2, COMPUTE),
    _Session("G", "waits for F", running=TOUCH % 2, blocker="F"),
    _Session("H", "is idle with an advisory lock", SHARED),
    _Session("I", "shares that lock", SHARED),
    _Session("J", "waits for H and I", running=ADVISORY, blocker="HI"),
]


@exercise
def check_forecast(timeout_ms: object, instances: object, lookups: object) -> str:
    busy = 40 * number(timeout_ms, "timeout_ms") / 1000
    if abs(busy - 10) > 0.01:
        raise Wrong(
            f"If each of 40 pages a second runs for that long, they keep {busy:g} connections "
            "busy. At the longest timeout, they keep exactly 10."
        )
    count = round(number(instances, "instances"), 9)
    if not count.is_integer():
        raise Wrong("Instances come in whole numbers. Round down.")
    if (peak := (count - 1) * 2 + 15) > 90:
        raise Wrong(
            f"While the last of {count:g} fills its pool, the server is asked for {peak:g} "
            "connections, and has 90."
        )
    if peak + 2 <= 90:
        raise Wrong(
            f"More would fit: {count:g} instances need {peak:g} of the 90 connections. Only one "
            "has a full pool, and each of the others has 2."
        )
    if not same(served := number(lookups, "lookups"), 15 * 5):
        raise Wrong(
            f"That is {served / 15:g} for each of the 15 connections. In the fourth call, compare "
            "`Loans in all` with the size of the pool. "
            "How many lookups does it take to lose one connection?"
        )
    return "Each of the three could have been worked out before the night it happened."


@asynccontextmanager
async def _sessions(server: PostgreSQL) -> AsyncIterator[tuple[Connection, PostgresDriver]]:
    """A console, and a driver whose sessions all end with the block, and so free their locks."""
    async with await PostgresDriver(server.url(), autocommit=True).connect() as console:
        try:
            yield console, PostgresDriver(server.url(application_name="check"), autocommit=True)
        finally:
            while await _column(console, END_OURS):
                await asyncio.sleep(0.005)


async def _column(console: Connection, sql: str) -> list[Any]:
    return [value for (value,) in await (await console.execute(sql)).fetchall()]


@real_exercise
async def check_culprits(culprits: object, server: PostgreSQL) -> str:
    if not isinstance(culprits, str):
        raise Wrong(f"CULPRITS should be a string of SQL, but it is {shown(culprits)}.")
    names: dict[str, str] = {}  # by pid
    async with _sessions(server) as (console, driver), AsyncExitStack() as stack:
        await console.execute(f"SET statement_timeout = '{CALL_SECONDS}s'")
        for count, plan in enumerate(SESSIONS, 1):
            session = await driver.connect()
            stack.push_async_callback(session.close)
            names[str(pid := session.info.backend_pid)] = plan.name
            await session.execute(plan.finished)
            if plan.running:
                session.pgconn.send_query(plan.running.encode())  # execute() would wait for its end
            while plan.blocker and pid not in await _column(console, BLOCKED):
                await asyncio.sleep(0.005)
            with trying("; ".join(f"{each.name} {each.state}" for each in SESSIONS[:count])):
                _judge_culprits(await _named(console, culprits, names), SESSIONS[:count])
    return "It finds the head of each queue, and spares the victims and the bystanders."


async def _named(console: Connection, sql: str, names: dict[str, str]) -> set[str]:
    if re.search(r"(?i)pg_(terminate|cancel)_backend\s*\(", re.sub("--.*", "", sql)):
        raise Wrong("It would end or cancel sessions. It should only list them.")
    try:
        async with console.transaction(force_rollback=True):
            cursor = await console.execute(sql)
            rows = await cursor.fetchall()
    except psycopg.errors.QueryCanceled:
        raise Wrong(f"Your query was still running after {CALL_SECONDS} s.") from None
    at_pid = [at for at, column in enumerate(cursor.description or []) if column.name == "pid"]
    for at in [0, *at_pid]:
        if (pids := {str(row[at]) for row in rows}) <= names.keys():
            return {names[pid] for pid in pids}
    raise Wrong(
        f"It gave the rows {shown(rows)}. The first column holds something that is not the pid "
        "of a blocking session."
    )


def _judge_culprits(found: set[str], sessions: list[_Session]) -> None:
    blocked = {each.name for each in sessions if each.blocker}
    wanted = {name for each in sessions for name in each.blocker} - blocked
    for name, state, *_ in sessions:
        if name in found & blocked:
            why = "so it is a victim, even if others queue behind it"
        elif name in found - wanted:
            why = "but in nobody's way"
        elif name in wanted - found:
            why = "and it blocks another session"
        else:
            continue
        got, expected = (", ".join(sorted(each)) or "no session" for each in (found, wanted))
        raise Wrong(f"It listed {got}. Expected: {expected}. Session {name} {state}, {why}.")


@dataclass
class _Gift:
    story: str
    before: list[int]  # on the cards of members 1, 2 and 3
    giver: int = 1
    receiver: int = 2
    pence: int = 300
    error: type[BaseException] | None = None
    locked: int = 0  # a member whose row is locked, so that the gift stops halfway


@real_exercise
async def check_give(give: Give, server: PostgreSQL) -> str:
    usual, refused, cancelled = [1000] * 3, psycopg.errors.CheckViolation, asyncio.CancelledError
    for gift in [
        _Gift("an ordinary gift", usual),
        _Gift("a gift that empties one card and fills another", [4955, 20, 45], 3, 1, 45),
        _Gift("a declined gift", usual, error=RequestFailed),
        _Gift("a gift to a full card", [1000, 5000, 1000], error=refused),
        _Gift("a gift from an empty card", [0, 1000, 1000], error=refused),
        _Gift("a gift that is cancelled at the receiver's row", usual, error=cancelled, locked=2),
        _Gift("a gift that is cancelled at the giver's row", usual, error=cancelled, locked=1),
        _Gift(f"a gift while another session adds {TOP_UP} to the receiver", usual, locked=2),
        _Gift(f"a gift while another session adds {TOP_UP} to the giver", usual, locked=1),
    ]:
        call = f"give(pool, {gift.giver}, {gift.receiver}, {gift.pence}, approve)"
        with trying(f"{call}, with {gift.before} on the cards of members 1, 2 and 3"):
            async with _sessions(server) as (console, driver):
                await _try_gift(give, gift, console, Pool(driver, size=2, timeout=10))
    return "It holds nothing while it waits, moves all or nothing, and always gives back."


async def _try_gift(give: Give, gift: _Gift, console: Connection, pool: Pool[Connection]) -> None:
    for member, pence in enumerate(gift.before, 1):
        await console.execute(f"UPDATE account SET pence = {pence} WHERE member_id = {member}")
    moved, approvals, faults = list(gift.before), [], []
    moved[gift.giver - 1] -= gift.pence
    moved[gift.receiver - 1] += gift.pence
    if gift.locked and not gift.error:
        moved[gift.locked - 1] += TOP_UP

    async def approve() -> None:
        await asyncio.sleep(0.020)  # time for any work that was started beside it
        if pool.stats.busy or pool.stats.waiting:
            faults.append("It holds a connection while it waits for `approve`, which may be slow.")
        elif (cards := await _column(console, CARDS)) != gift.before:
            faults.append(f"The cards held {cards} before the bank had answered. Ask it first.")
        approvals.append(True)
        if gift.error is RequestFailed:
            raise RequestFailed

    raised = True
    async with pool:
        call = give(pool, gift.giver, gift.receiver, gift.pence, approve)
        with suppress(*[gift.error] if gift.error else []):
            plain(await (_interrupt(call, gift, console) if gift.locked else call))
            raised = False
        if gift.locked:  # a shielded transfer is still finishing
            await soon(lambda: not pool.stats.busy)
    if faults:
        raise Wrong(faults[0])
    require_released(pool, gift.story, "That is a leak.")
    expected, cards = gift.before if gift.error else moved, await _column(console, CARDS)
    if cards != expected and not (gift.locked and cards == moved):  # it may be shielded
        raise Wrong(f"After {gift.story}, the cards hold {cards}. Expected: {expected}.")
    if not approvals and not gift.error:
        raise Wrong("It never awaited `approve()`.")
    if gift.error and not raised:
        raise Wrong(f"After {gift.story} it returned as if all were well. Let the error be raised.")


async def _interrupt(call: Awaitable[object], gift: _Gift, console: Connection) -> None:
    async with console.transaction():
        await console.execute("SELECT FROM account WHERE member_id = %s FOR UPDATE", [gift.locked])
        task = asyncio.ensure_future(call)
        while not task.done() and not await _column(console, BLOCKED):
            await asyncio.sleep(0.005)
        if gift.error:
            task.cancel()
        cards = await _column(console, CARDS)
        if not gift.error:
            await console.execute(ADD, [TOP_UP, gift.locked])
    await asyncio.wait([task])
    if cards != gift.before:
        raise Wrong(
            f"Halfway through the gift, another session saw {cards} on the cards. Expected: "
            f"{gift.before}. Make both updates in one transaction, on one connection."
        )
    await task
