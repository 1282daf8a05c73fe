"""A model of a database that can be overloaded: it has only so many cores and connections.

Here `connection.query(0.005)` asks for 5 ms of one core's work, which takes longer in a crowd.
Two rules say how much longer:

1. The running queries share the cores equally, and none can use more than one.
2. An ASSUMPTION, not a law: each running query beyond the number of cores adds a share,
   `contention`, to the work of all. It stands for locks, caches and switching, all in one number.
   Only a measurement can say what it is for a real server and its queries.
"""

import asyncio
import heapq
import itertools
import math
from typing import Any

from poollab import _validate
from poollab.clock import now
from poollab.model import Connection, Server


def throughput(running: int, *, work: float, cores: int, contention: float = 0.0) -> float:
    """Queries finished a second while `running` are under way, each needing `work` seconds."""
    _validate.count("running", running, least=0)
    _validate.seconds("work", work, zero=False)
    _validate.count("cores", cores)
    _validate.amount("contention", contention)
    return running * _speed(running, cores, contention) / work


def _speed(running: int, cores: int, contention: float) -> float:
    """How fast each query goes, where 1 is as fast as it would alone."""
    if running <= cores:
        return 1.0
    return cores / running / (1 + contention * (running - cores))


class TooManyConnections(ConnectionRefusedError):
    """The database already has `max_connections` open."""


class Database(Server):
    """The modelled database, and the Driver for it: `Pool(Database(cores=8), size=16)`.

    Several pools may share one. `login_work` is the work that each attempt to connect asks of the
    cores, even one that is then refused. Other options are those of `Server`.
    """

    def __init__(
        self,
        *,
        cores: int,
        contention: float = 0.0,
        max_connections: int | None = None,
        login_work: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._cores = _Cores(
            _validate.count("cores", cores), _validate.amount("contention", contention)
        )
        self.max_connections = _validate.count_or_none("max_connections", max_connections)
        self.login_work = _validate.seconds("login_work", login_work)
        self.refused = 0  # attempts to connect, in all

    @property
    def running(self) -> int:
        """How many queries and logins are sharing the cores now."""
        return len(self._cores.running)

    def restart(self) -> None:
        """Drop every connection. A query that is running fails at once."""
        super().restart()
        self._cores.abandon_all()

    async def connect(self) -> Connection:
        if self.connect_time:
            await asyncio.sleep(self.connect_time)
        if self.login_work:
            await self._cores.run(self.login_work)
        if self.max_connections and len(self.connections) >= self.max_connections:
            self.refused += 1
            raise TooManyConnections(
                f"Too many clients: all {self.max_connections} of max_connections are open."
            )
        return self._accept(_Backend)


class _Backend(Connection):
    server: Database

    async def query(self, seconds: float, reply: object = None) -> object:
        """Ask for `seconds` of one core's work. If this is cancelled, the work stops at once."""
        _validate.seconds("a query's time", seconds)
        self.raise_if_dropped()
        self.unread.append(reply)
        self._quiet_from = math.inf  # not idle, however long the crowd makes it take
        try:
            await self.server._cores.run(seconds)
        finally:
            self._quiet_from = now()
        self.raise_if_dropped()
        return self.unread.popleft()


class _Cores:
    """All queries advance at one speed, so one odometer and one timer serve any number of them.

    A query that starts at a reading of 7 ms and needs 5 ms is done when the reading is 12 ms.
    """

    def __init__(self, count: int, contention: float) -> None:
        self._count, self._contention = count, contention
        self.running: set[asyncio.Future[None]] = set()
        self._ends: list[tuple[float, int, asyncio.Future[None]]] = []  # a heap, by reading
        self._order = itertools.count()
        self._reading = self._read_at = self._speed = 0.0
        self._timer: asyncio.TimerHandle | None = None

    async def run(self, work: float) -> None:
        done = asyncio.get_running_loop().create_future()
        self._catch_up()
        self.running.add(done)
        heapq.heappush(self._ends, (self._reading + work, next(self._order), done))
        self._plan()
        try:
            await done
        finally:
            if done in self.running:  # cancelled: the others get its share from now on
                self._catch_up()
                self.running.remove(done)
                self._plan()

    def abandon_all(self) -> None:
        for _, _, done in sorted(self._ends):
            if not done.done():
                done.set_exception(ConnectionResetError("The server has restarted."))
        self.running.clear()
        self._plan()

    def _catch_up(self) -> None:
        time = now()
        self._reading += (time - self._read_at) * self._speed
        self._read_at = time

    def _plan(self) -> None:
        """Set the speed for the present crowd, and the timer for the next query to end."""
        if self._timer:
            self._timer.cancel()
        while self._ends and self._ends[0][2] not in self.running:
            heapq.heappop(self._ends)
        if not self._ends:
            self._reading = self._speed = 0.0
            return
        self._speed = _speed(len(self.running), self._count, self._contention)
        end, _, first = self._ends[0]
        delay = (end - self._reading) / self._speed
        self._timer = first.get_loop().call_later(delay, self._finish, end)

    def _finish(self, end: float) -> None:
        self._catch_up()
        # The clock is rounded, so the reading may be a shade short of the end that was planned.
        while self._ends and self._ends[0][0] <= max(end, self._reading):
            done = heapq.heappop(self._ends)[2]
            self.running.discard(done)
            if not done.done():
                done.set_result(None)
        self._plan()
