"""Record pools while they run, for the picture. `Pool` has no code for this, so it pays nothing."""

import asyncio
import itertools
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from poollab import model
from poollab.clock import _VirtualLoop
from poollab.database_model import Database
from poollab.load import Lender
from poollab.pool import Pool, PoolFull
from poollab.show.recording import (
    Attempt,
    Checkout,
    Recording,
    SeenConnection,
    SeenPool,
    State,
    mark_leaked,
)


@dataclass
class _Request:
    kind: str
    number: int = 0  # given at its first attempt


_request: ContextVar[_Request | None] = ContextVar("request", default=None)


@contextmanager
def one_request(kind: str = "") -> Iterator[None]:
    """Checkouts in this block belong to one request: one that follows a failure is a retry."""
    with _request.set(_Request(kind)):
        yield


@contextmanager
def watching() -> Iterator[Watcher]:
    """Record every `Pool` that is made in this block, and any pool that is given to `watch`."""
    with ExitStack() as undo:
        watcher, make = Watcher(undo), Pool.__init__

        def make_and_watch(pool: Pool[Any], *arguments: Any, **options: Any) -> None:
            make(pool, *arguments, **options)
            watcher.watch(pool)

        watcher.replace(Pool, "__init__", make_and_watch)
        yield watcher


class Watcher(Recording):
    def __init__(self, undo: ExitStack) -> None:
        super().__init__()
        self._undo = undo
        self._origin: float | None = None
        self._numbers = itertools.count(1)
        self._watched: dict[int, _Watch] = {}
        self._holding: dict[asyncio.Task[Any] | None, Attempt] = {}
        self._previous: dict[int, Attempt] = {}  # by request number
        self._tasks: dict[Checkout, asyncio.Task[Any] | None] = {}
        undo.callback(self._finish)

    def watch[P: Lender](self, pool: P, name: str = "", *, size: int = 0) -> P:
        """Record a pool of your own, another library's, or a `Pool` that was made earlier."""
        if id(pool) not in self._watched:
            self.pools.append(seen := SeenPool(name, size))
            if isinstance(pool, Pool):
                self._watched[id(pool)] = _LibraryPool(self, seen, pool)
            else:
                self._watched[id(pool)] = _OtherPool(self, seen, pool)
        self._watched[id(pool)].seen.name = name
        return pool

    def replace(self, owner: object, name: str, stand_in: object) -> None:
        """Until the end of the block."""
        if name in vars(owner):
            self._undo.callback(setattr, owner, name, vars(owner)[name])
        else:
            self._undo.callback(delattr, owner, name)
        setattr(owner, name, stand_in)

    def now(self) -> float:
        loop = asyncio.get_running_loop()
        time = loop.time()
        if self._origin is None:
            self._origin = 0.0 if isinstance(loop, _VirtualLoop) else time
        time = round(time - self._origin, 9)
        self.duration = max(self.duration, time)
        return time

    def ask(self, pool: SeenPool) -> Checkout:
        checkout, task = Checkout(pool, self.now()), asyncio.current_task()
        self._tasks[checkout] = task
        outer = self._holding.get(task)
        if outer and outer.first.ended is None:
            outer.checkouts.append(checkout)
            pool.is_proxy |= pool is not outer.first.pool and not outer.first.pool.is_proxy
            return checkout
        request = _request.get() or _Request("")
        request.number = request.number or next(self._numbers)
        earlier = self._previous.get(request.number)
        is_retry = earlier is not None and earlier.first.outcome != "served"
        attempt = Attempt(request.number, [checkout], request.kind, is_retry)
        self._holding[task] = self._previous[request.number] = attempt
        self.attempts.append(attempt)
        return checkout

    def end(self, checkout: Checkout, error: BaseException | None) -> None:
        checkout.ended = self.now()
        match error:
            case None:
                checkout.outcome = "served"
            case PoolFull():
                checkout.outcome = "rejected"
            # Another library's PoolTimeout may be no TimeoutError. `_finish` sorts cancellations.
            case _ if "Timeout" in type(error).__name__ or type(error) is asyncio.CancelledError:
                checkout.outcome = "timed out"
            case _:
                checkout.outcome = "failed"

    def _finish(self) -> None:
        for checkout, task in self._tasks.items():
            # A timeout cancels a block, and its task goes on. This whole task was cancelled.
            if checkout.outcome == "timed out" and task and task.cancelled():
                checkout.outcome = "cancelled"
                if (checkout.ended or 0) >= self.duration * 0.999:  # by the end of the run
                    checkout.ended, checkout.outcome = None, ""
        for watch in self._watched.values():
            watch.finish()
        # Those that opened together stand in order of first use, as a timeline numbers them.
        used = {one: at for at, one in enumerate(dict.fromkeys(c.connection for c in self._tasks))}
        for pool in self.pools:
            pool.connections.sort(key=lambda connection: used.get(connection, len(used)))
        # The picture ends on the pools as the last request left them, not on their closing.
        last = max((min(one.until, self.duration) for one in self._tasks), default=0.0)
        for pool in self.pools:
            newest = max((one.states[0][0] for one in pool.connections), default=0.0)
            for connection in pool.connections:
                (_, before), (time, state) = (connection.states * 2)[-2:]
                if state == "closed" and before != "broken" and time >= last and time > newest:
                    connection.states.pop()


class _Watch:
    """What every kind of pool has: its connections, and the queries on modelled ones."""

    def __init__(self, watcher: Watcher, seen: SeenPool) -> None:
        self.watcher, self.seen = watcher, seen
        self.known: dict[object, tuple[Any, SeenConnection]] = {}
        self.holder: dict[SeenConnection, Checkout] = {}  # the latest of each

    def begin(self, state: State, time: float) -> SeenConnection:
        self.seen.connections.append(connection := SeenConnection([(time, state)]))
        return connection

    def find(self, connection: Any, opened: SeenConnection | None = None) -> SeenConnection:
        # A number or a name can stand for a connection, such as a server process's id.
        key = connection if isinstance(connection, int | str) else id(connection)
        if key not in self.known or opened:
            self.known[key] = connection, (seen := opened or self.begin("unused", 0.0))
            modelled = getattr(connection, "_backend", connection)  # see oncall.database.Session
            if isinstance(modelled, model.Connection):
                self._time_queries(modelled, seen)
                if isinstance(modelled.server, Database):
                    self.watcher.cores = modelled.server._cores._count
        return self.known[key][1]

    def acquired(self, checkout: Checkout, connection: Any) -> None:
        checkout.acquired, checkout.connection = self.watcher.now(), self.find(connection)
        if checkout.connection.states == [(0.0, "unused")]:
            checkout.connection.states.append((checkout.acquired, "idle"))
        self.holder[checkout.connection] = checkout

    def _time_queries(self, connection: model.Connection, seen: SeenConnection) -> None:
        send = connection.query

        async def timed(*arguments: Any, **options: Any) -> object:
            holder = self.holder.get(seen)
            if not holder or holder.ended is not None:  # a health check
                return await send(*arguments, **options)
            holder.queries.append((self.watcher.now(), True))
            try:
                return await send(*arguments, **options)
            finally:
                holder.queries.append((self.watcher.now(), False))

        self.watcher.replace(connection, "query", timed)

    def finish(self) -> None:
        pass


class _LibraryPool(_Watch):
    """Stands between a `Pool` and its Driver adapter, and so sees every state."""

    def __init__(self, watcher: Watcher, seen: SeenPool, pool: Pool[Any]) -> None:
        super().__init__(watcher, seen)
        self.driver, seen.size, seen.sees_states = pool._driver, pool.size, True
        self.reset = self.driver.reset
        self.left_at: dict[Checkout, float] = {}  # when its task ended
        self.handling: dict[Checkout, BaseException | None] = {}  # as it asked
        for slot in pool._idle:
            self.find(slot.connection, self.begin("idle", 0.0))
        if isinstance(self.driver, model.Server):
            self._after(self.driver, "restart", self._restarted)
        self.plain_acquire = pool.acquire
        watcher.replace(pool, "acquire", self.acquire)
        watcher.replace(pool, "_driver", self)
        self._after(pool, "_on_released", self._released)

    def _after(self, owner: object, method: str, then: Callable[..., None]) -> None:
        first = getattr(owner, method)

        def both(*given: Any) -> None:
            first(*given)
            then(*given)

        self.watcher.replace(owner, method, both)

    async def acquire(self, *arguments: Any, **options: Any) -> Any:
        checkout = self.watcher.ask(self.seen)
        self.handling[checkout] = sys.exception()
        try:
            lease = await self.plain_acquire(*arguments, **options)
        except BaseException as error:
            self.watcher.end(checkout, error)
            raise
        self._note_idle_timeout(lease.connection)
        self.acquired(checkout, lease.connection)
        if task := asyncio.current_task():
            task.add_done_callback(lambda done: self._left(checkout, done))
        return lease

    def _left(self, checkout: Checkout, task: asyncio.Task[Any]) -> None:
        if checkout.ended is None and not task.cancelled():
            self.left_at[checkout] = self.watcher.now()

    def _released(self, slot: Any) -> None:
        checkout, error = self.holder.get(self.find(slot.connection)), sys.exception()
        if checkout and checkout.ended is None:
            self.watcher.end(checkout, None if error is self.handling[checkout] else error)
            if isinstance(error, ConnectionError) and slot.broken:
                self._become(slot.connection, "broken")

    def _become(self, connection: Any, state: State, time: float | None = None) -> None:
        states = self.find(connection).states
        if states[-1][1] not in ("broken", "closed") or state == "closed":
            states.append((self.watcher.now() if time is None else time, state))

    def _restarted(self) -> None:
        for connection, _ in self.known.values():
            self._become(connection, "broken")

    def _note_idle_timeout(self, connection: Any) -> None:
        if isinstance(connection, model.Connection) and (limit := connection.server.idle_timeout):
            overdue = asyncio.get_running_loop().time() - connection._quiet_from - limit
            if overdue > 0:
                self._become(connection, "broken", self.watcher.now() - overdue)

    async def connect(self) -> Any:
        opening = self.begin("opening", self.watcher.now())
        try:
            connection = await self.driver.connect()
        except BaseException:
            opening.states += [(self.watcher.now(), "broken"), (self.watcher.now(), "closed")]
            raise
        self.find(connection, opening).states.append((self.watcher.now(), "idle"))
        return connection

    async def is_alive(self, connection: Any) -> bool:
        self._note_idle_timeout(connection)
        states, alive = self.find(connection).states, False
        states.append((self.watcher.now(), "checking"))
        try:
            return (alive := await self.driver.is_alive(connection))
        finally:
            states.append((self.watcher.now(), "idle" if alive else "broken"))

    async def close(self, connection: Any) -> None:
        try:
            await self.driver.close(connection)
        finally:
            self._become(connection, "closed")

    def finish(self) -> None:
        for checkout, time in self.left_at.items():
            if checkout.ended is None and checkout.connection:
                checkout.ended, checkout.outcome = time, "did not release"
                checkout.connection.states.append((time, "leaked"))


class _OtherPool(_Watch):
    """Any pool with a `connection()` method. If it has an `idle` list, its leaks are seen too."""

    def __init__(self, watcher: Watcher, seen: SeenPool, pool: Any) -> None:
        super().__init__(watcher, seen)
        if not callable(getattr(pool, "connection", None)):
            raise TypeError(f"watch() takes a pool that has a connection() method, not {pool!r}.")
        self.pool, self.plain_connection = pool, pool.connection
        self.at_first = self._idle()
        for connection in self.at_first:
            self.find(connection, self.begin("idle", 0.0))
        watcher.replace(pool, "connection", self.connection)

    def _idle(self) -> list[Any]:
        idle = getattr(self.pool, "idle", None)
        return list(idle) if isinstance(idle, Iterable) else []

    @asynccontextmanager
    async def connection(self, *arguments: Any, **options: Any) -> AsyncIterator[Any]:
        checkout = self.watcher.ask(self.seen)
        try:
            async with self.plain_connection(*arguments, **options) as connection:
                self.acquired(checkout, connection)
                yield connection
        except GeneratorExit:
            raise  # it is being collected, after its loop has ended
        except BaseException as error:
            self.watcher.end(checkout, error)
            raise
        self.watcher.end(checkout, None)

    def finish(self) -> None:
        idle = self._idle()
        for connection in self.at_first:
            if connection not in idle:
                mark_leaked(self.watcher, self.find(connection))
