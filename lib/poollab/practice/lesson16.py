"""Checks for lesson 16, on the four failures."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from itertools import product
from typing import Any

from poollab.oncall.database import NotFound, Session, WatchedDatabase
from poollab.pool import Pool, PoolTimeout
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._pools import require_released
from poollab.practice._scripted import produce
from poollab.practice._values import expect, plain, shown

Handler = Callable[[Pool[Any], Any], Awaitable[object]]

DEADLINE = 100  # at which the caller cancels a request
NEVER = 3600
SIGNS = {
    "healthy": "There is almost no queue, and no refused login. A short transaction is no fault.",
    "storm": "Logins are being refused, though no pool has a queue.",
    "idle in transaction": "Transactions are open. Active sessions are only waiting for locks.",
    "exhaustion": "The pool is full, the sessions are active and the CPU is busy.",
    "leak": "The pool calls its connections busy, and the database calls them idle.",
}


@exercise
def check_show_book(show_book: Handler) -> str:
    async def trial(seconds: float, ending: object) -> None:
        pool, busy = Pool(WatchedDatabase(cores=1), 1), []
        taken = await pool.acquire() if isinstance(ending, PoolTimeout) else None

        async def find(session: Session) -> object:
            await session.execute("SELECT … FROM book", seconds)
            busy.append(pool.stats.busy)
            return produce(ending)

        errors = (type(ending),) if isinstance(ending, Exception) else ()
        expected = f"the error {errors[0].__name__}" if errors else f"the result {shown(ending)}"
        try:
            async with asyncio.timeout(DEADLINE if seconds == NEVER else None):
                got = f"the result {shown(plain(await show_book(pool, find)))}"
        except errors:
            got = expected
        await asyncio.sleep(1)  # for a release in another task
        if not taken:
            hint = "`except Exception` does not see a cancellation." if seconds == NEVER else ""
            require_released(pool, "the request has ended", hint)
        await asyncio.sleep(NEVER)  # for a `find` that was left running
        if 0 in busy:
            raise Wrong("The connection was given back before `find` had finished with it.")
        if got != expected:
            raise Wrong(f"With your code, the caller gets {got}. Expected: {expected}.")
        if not errors and not pool.stats.idle:
            raise Wrong("A good connection was closed. Release it, so that it can be used again.")

    async def overlap() -> None:
        pool = Pool(WatchedDatabase(cores=2), 2)
        calls = (show_book(pool, lambda _: asyncio.sleep(1)) for _ in range(2))
        await asyncio.gather(*calls, asyncio.sleep(2), return_exceptions=True)
        require_released(pool, "both requests have ended", "Do the requests share a variable?")

    stories = {
        "`find` returns a book.": (0.005, "Middlemarch"),
        "`find` raises NotFound.": (0.005, NotFound("no such book")),
        "`find` raises an error that nobody expected.": (0.005, ZeroDivisionError("a bug")),
        "`find` loses its connection.": (0.005, ConnectionResetError("reset by peer")),
        "`find` returns an empty list after 60 s.": (60, []),
        "the caller's timeout cancels the request during `find`.": (NEVER, TimeoutError()),
        "the pool is full, so `acquire` raises PoolTimeout.": (0, PoolTimeout()),
    }
    for story, (seconds, ending) in stories.items():
        with trying(story):
            briefly(trial(seconds, ending))
    with trying("two requests at the same time, on a pool of 2."):
        briefly(overlap())
    return "The connection goes back however the request ends, and the error is not hidden."


class _Ledger:
    """A Driver and its one connection, which notes each state of the fine that is committed."""

    def __init__(self, down: bool) -> None:
        self.pool, self.down, self.states = Pool(self, 2), down, ["unpaid"]
        self._state, self._in_transaction, self.used_after_release = "unpaid", False, False

    async def execute(self, sql: str, work: float = 0.0, *, lock: str | None = None) -> None:
        await asyncio.sleep(work or 0.001)
        self.used_after_release |= not self.pool.stats.busy
        if self.down:
            raise ConnectionResetError("The database is down.")
        for statement in sql.lower().split(";"):
            match statement.split():
                case ["begin" | "start", *_]:
                    self._in_transaction = True
                case ["commit" | "end", *_]:
                    self._in_transaction = False
                case ["rollback", *_]:
                    await self.reset(self)
                case ["update", "fine", *_] | ["insert", "into", "fine", *_]:
                    written, _, where = statement.partition("where")
                    new = re.search(r"""(?:state\s*=|values.*?)\s*['"](\w+)""", written)
                    if new and _selects(where, self._state):
                        self._state = new[1]
            if not self._in_transaction:
                self.states.append(self._state)

    async def connect(self) -> _Ledger:
        return self

    async def is_alive(self, connection: _Ledger) -> bool:
        return True

    async def reset(self, connection: _Ledger) -> None:
        self._state, self._in_transaction = self.states[-1], False

    close = reset


def _selects(where: str, state: str) -> bool:
    """Whether a WHERE clause lets this state through. Its other conditions are taken to hold."""
    named = re.findall(r"""['"](\w+)['"]""", re.split(r"\sand\s", where.partition("state")[2])[0])
    # The task does not name the first state, so a student may call it anything.
    listed = state in {one if one in ("pending", "paid") else "unpaid" for one in named}
    return not named or listed != bool(re.search(r"state\s*(<>|!=|not|is distinct)", where))


@exercise
def check_pay_fine(pay_fine: Handler) -> str:
    async def trial(seconds: float, error: Exception | None = None, down: bool = False) -> None:
        ledger, charges, held, succeeded = _Ledger(down), [], False, False

        async def charge() -> None:
            nonlocal held, succeeded
            charges.append(ledger.states[-1])
            before = ledger.pool.stats
            await asyncio.sleep(seconds)
            held |= before.busy > 0 or ledger.pool.stats.loans > before.loans
            if error:
                raise error
            succeeded = True

        try:
            async with asyncio.timeout(DEADLINE if seconds == NEVER else None):
                await pay_fine(ledger.pool, charge)
        except Exception:
            # The task does not say how to report a failure, or forbid a timeout on the charge.
            if not down and (succeeded or not (error or seconds > 1)):
                raise
        await asyncio.sleep(1)
        if held:
            raise Wrong("A connection is checked out during the charge.")
        if charges and charges[0] != "pending":
            raise Wrong(f"The charge begins with {charges[0]!r} committed. Expected: 'pending'.")
        if len(charges) != 1 and not down:
            raise Wrong(f"`charge()` was called and awaited {len(charges)} times. Expected: once.")
        require_released(ledger.pool, "the request has ended")
        if ledger.used_after_release:
            raise Wrong("You used a connection after it was released. Check one out again.")
        if succeeded and (state := ledger.states[-1]) != "paid":
            raise Wrong(
                f"The card was charged, but the fine ends as {state!r}. Expected: 'paid'. "
                "Is a transaction left open, or does a WHERE clause miss the fine?"
            )
        if not succeeded and "paid" in ledger.states:
            raise Wrong("The charge did not succeed, but the fine was marked 'paid'.")

    stories: dict[str, tuple[Any, ...]] = {
        "the charge succeeds.": (0.2,),
        "the charge succeeds after 30 s.": (30,),
        "the card was declined.": (0.2, PermissionError("The card was declined.")),
        "the payment service times out.": (0.2, TimeoutError("No answer.")),
        "the payment service sends a bad reply.": (0.2, ValueError("Not JSON.")),
        "the caller's timeout cancels the request during the charge.": (NEVER,),
        "the database is down, so every statement fails.": (0.2, None, True),
    }
    for story, case in stories.items():
        with trying(story):
            briefly(trial(*case))
    return "However slow the payment, it holds no connection and no lock."


@exercise
def check_diagnose(diagnose: Callable[[dict[str, float]], object]) -> str:
    chance = random.Random(0)
    for size, truth, _ in product([6, 10, 12, 20, 40, 120], SIGNS, range(8)):
        reading = _reading(size, truth, chance.uniform)
        with trying(str(reading)):
            said = diagnose(dict(reading))
            hint = "Is a `return` missing?" if said is None else SIGNS[truth]
            expect("diagnose gave", said, truth, hint)
    return "You named all five, on services of other sizes than the ones in this lesson."


def _reading(size: int, truth: str, between: Callable[[float, float], float]) -> dict[str, float]:
    """A reading like a Monitor's, from a service that has `size` connections in all."""

    def almost_zero() -> float:
        return max(0, between(-0.2, 0.4))

    busy, waiting = size - almost_zero(), size * between(1, 6)
    in_transaction, answered, refused = almost_zero(), between(0, 0.3), 0.0
    match truth:
        case "exhaustion":
            active, cpu = busy - in_transaction, min(100, between(83, 110))
        case "idle in transaction":
            in_transaction = busy * between(0.35, 0.9)
            active, cpu = busy - in_transaction, between(0, 8)
        case "leak":
            active, cpu = almost_zero(), between(0, 3)
        case "storm":
            active, cpu, in_transaction = size * between(0.02, 0.06), between(25, 45), 0
            busy, waiting, answered, refused = active, 0, between(0.3, 0.5), between(15, 300)
        case _:
            busy, waiting, answered = size * between(0.1, 0.45), almost_zero(), between(0.99, 1.01)
            in_transaction = busy * between(0, 0.3)
            active, cpu = busy - in_transaction, between(10, 65)
    sent, idle_sessions = size * between(2, 20), abs(size - active - in_transaction)
    reading = {"sent": sent, "answered": sent * answered}
    reading |= {"busy": busy, "idle": size - busy, "waiting": waiting, "active": active}
    reading |= {"idle in transaction": in_transaction, "idle sessions": idle_sessions, "CPU": cpu}
    reading |= {"logins": 1.1 * refused + almost_zero(), "refused": refused}
    return {name: round(float(value), 1) for name, value in reading.items()}
