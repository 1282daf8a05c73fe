"""Send traffic to a modelled service, and read its gauges as a monitoring system would."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from poollab import _validate
from poollab.oncall.database import ACTIVE, IDLE, IN_TRANSACTION, NotFound, WatchedDatabase
from poollab.pool import Pool, PoolClosed, PoolFull
from poollab.show import Chart, Moment, dashboard

LOOKS = 5  # a second. A reading is their mean.
FAILURES = (TimeoutError, ConnectionError, PoolFull, PoolClosed, NotFound)
PANELS = {
    "Requests (/s)": ["sent", "answered"],
    "Pool: connections": ["busy", "idle"],
    "Pool: queue (requests)": ["waiting"],
    "Database: sessions": ["active", "idle in transaction", "idle sessions"],
    "Database: cores at work (%)": ["CPU"],
    "Database: logins (/s)": ["logins", "refused"],
}


class Arrival(Protocol):
    @property
    def at(self) -> float: ...


class Monitor:
    """Watches a database, and the sum of all the pools in a list, which may grow meanwhile."""

    def __init__(self, database: WatchedDatabase, pools: list[Pool[Any]]) -> None:
        self.database, self.pools = database, pools
        self.readings: dict[float, dict[str, float]] = {}  # by the end of each second
        self.totals: Counter[str] = Counter()  # "sent", "answered", and each failure by its name
        self.activity = database.activity()

    async def run[A: Arrival](
        self, requests: Iterable[A], handle: Callable[[A], Awaitable[object]], seconds: int
    ) -> Monitor:
        """Call `handle` for each request at its time. It is answered unless that raises a failure.

        After `seconds` the sessions are noted in `activity`, and whatever is unfinished is left.
        """
        _validate.count("seconds", seconds)
        loop = asyncio.get_running_loop()
        for request in requests:
            if request.at < seconds:
                loop.call_later(request.at, self._send, handle, request)
        start, chance = loop.time(), random.Random(0)
        before: Mapping[str, int] = Counter()
        for second in range(1, seconds + 1):
            gauges: Counter[str] = Counter()
            # At uneven moments, or regular traffic would always be caught in the same state.
            for look in range(LOOKS):
                due = start + second - 1 + (look + chance.random()) / LOOKS
                await asyncio.sleep(due - loop.time())
                gauges.update(self._gauges())
            await asyncio.sleep(start + second - loop.time())
            reading = {name: round(total / LOOKS, 1) for name, total in gauges.items()}
            after = self._counters()
            self.readings[second] = reading | {name: after[name] - before[name] for name in after}
            before = after
        self.activity = self.database.activity()
        self.totals = self.totals.copy()  # what the unfinished go on to do is not counted
        return self

    def dashboard(self, says: str, *moments: Moment, only: Sequence[str] = ()) -> Chart:
        """Every panel, or `only` those that have one of these readings."""
        panels = {title: row for title, row in PANELS.items() if not only or set(row) & set(only)}
        return dashboard(self.readings, panels, says=says, moments=moments)

    def mean(self, name: str, *, last: int) -> float:
        """Of one reading, over the last so many seconds."""
        recent = list(self.readings.values())[-_validate.count("last", last) :]
        return sum(round(10 * reading[name]) for reading in recent) / (10 * len(recent))

    def _send[A: Arrival](self, handle: Callable[[A], Awaitable[object]], request: A) -> None:
        async def attempt() -> None:
            try:
                await handle(request)
            except FAILURES as failure:
                totals[type(failure).__name__] += 1
            else:
                totals["answered"] += 1

        totals = self.totals
        totals["sent"] += 1
        asyncio.get_running_loop().create_task(attempt())

    def _gauges(self) -> dict[str, int]:
        pools = [pool.stats for pool in self.pools]
        states = [session.state for session in self.database.sessions]
        return {
            "busy": sum(stats.busy for stats in pools),
            "idle": sum(stats.idle for stats in pools),
            "waiting": sum(stats.waiting for stats in pools),
            "active": states.count(ACTIVE),
            "idle in transaction": states.count(IN_TRANSACTION),
            "idle sessions": states.count(IDLE),
            "CPU": round(self.database.cpu),
        }

    def _counters(self) -> dict[str, int]:
        return {
            "sent": self.totals["sent"],
            "answered": self.totals["answered"],
            "logins": self.database.logins,
            "refused": self.database.server.refused,
        }
