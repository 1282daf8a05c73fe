"""A connection pool: a few connections, lent in turn to many borrowers.

Read it in this order: `Pool.acquire` lends, `Lease.release` takes back, and `Pool._dispatch`
makes every other decision. `_dispatch` never awaits, so nothing can change under it. Slow work
(opening, checking, closing) runs in background tasks, each of which calls it again when done.
"""

import asyncio
import inspect
import logging
import random
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from poollab import _validate
from poollab._expiry import Deadlines

CHECK_AFTER = 0.5  # seconds idle, after which a connection may have died unnoticed
RETRY_AFTER = 0.25  # seconds between attempts on a server that refuses connections

log = logging.getLogger("poollab.pool")


class Driver[C](Protocol):
    """What a pool must be able to do with one kind of connection."""

    async def connect(self) -> C: ...

    async def is_alive(self, connection: C) -> bool: ...

    async def reset(self, connection: C) -> None:
        """Make the connection as new, or raise, and the pool will close it."""

    async def close(self, connection: C) -> None: ...


class PoolTimeout(TimeoutError):
    """No connection came free in time."""


class PoolFull(Exception):
    """The queue is as long as `max_waiting` allows."""


class PoolClosed(Exception):
    """The pool has been closed."""


@dataclass(slots=True)
class Stats:
    """A pool at one moment."""

    open: int = 0  # idle + busy
    idle: int = 0  # includes any that are being checked
    busy: int = 0  # includes any that are being reset
    opening: int = 0
    closing: int = 0
    waiting: int = 0
    # Running totals.
    loans: int = 0
    queued: int = 0  # callers who found no connection ready
    timeouts: int = 0
    refused: int = 0  # with PoolFull
    opened: int = 0
    failed_connects: int = 0
    checks: int = 0
    dead: int = 0  # failed a check
    discarded: int = 0  # came back unfit to lend again
    retired: int = 0  # by max_idle or max_lifetime


@dataclass(slots=True, eq=False)
class _Slot[C]:
    connection: C
    too_old: bool = False
    lifetime_timer: asyncio.TimerHandle | None = None


class Pool[C]:
    """Lends at most `size` connections at once, first come, first served.

        async with Pool(driver, size=4) as pool:
            async with pool.connection() as connection:
                ...

    timeout: the longest wait, then PoolTimeout. 0 waits for a connect, never for a borrower.
    min_size: opened on entry, and kept open.
    max_waiting: the longest queue, then PoolFull.
    max_connecting: how many connections may be opening at once.
    max_idle: close a connection, down to min_size, that nobody has wanted for this long.
    max_lifetime: replace a connection at this age, less a random share of up to `jitter`.
    driver_timeout: cancel a call to the driver after this long.
    leak_after: log where a lease was taken, once it has been held for this long.
    """

    def __init__(
        self,
        driver: Driver[C],
        size: int,
        *,
        timeout: float = 2.0,
        min_size: int = 0,
        max_waiting: int | None = None,
        max_connecting: int | None = None,
        max_idle: float | None = None,
        max_lifetime: float | None = None,
        jitter: float = 0.1,
        seed: int = 0,
        driver_timeout: float = 5.0,
        leak_after: float | None = None,
    ) -> None:
        for method in ("connect", "is_alive", "reset", "close"):
            if not inspect.iscoroutinefunction(getattr(driver, method, None)):
                raise TypeError(f"The driver needs `async def {method}`. See poollab.pool.Driver.")
        self.size = _validate.count("size", size)
        self.timeout = _validate.seconds("timeout", timeout)
        if _validate.count("min_size", min_size, least=0) > size:
            raise ValueError(f"min_size ({min_size}) must not be above size ({size})")
        if _validate.amount("jitter", jitter) >= 1:
            raise ValueError(f"jitter is a share of max_lifetime, so below 1, not {jitter}")
        if max_waiting is not None:
            _validate.count("max_waiting", max_waiting, least=0)
        if max_connecting is not None:
            _validate.count("max_connecting", max_connecting)
        limits = {"max_idle": max_idle, "max_lifetime": max_lifetime, "leak_after": leak_after}
        for name, limit in limits.items():
            if limit is not None:
                _validate.seconds(name, limit, zero=False)

        self._driver = driver
        self._driver_timeout = _validate.seconds("driver_timeout", driver_timeout, zero=False)
        self._min_size = min_size
        self._max_waiting = max_waiting
        self._max_connecting = max_connecting or size
        self._max_idle = max_idle
        self._max_lifetime = max_lifetime
        self._jitter = jitter
        self._random = random.Random(seed)
        self._leak_after = leak_after

        # Each of the `size` places is empty, or in exactly one of these five states.
        self._opening: set[asyncio.Task[C]] = set()
        self._idle: dict[_Slot[C], float] = {}  # since when; the newest is lent first
        self._checking: dict[asyncio.Task[bool], _Slot[C]] = {}
        self._busy = 0
        self._closing: set[asyncio.Task[None]] = set()

        self._waiters = Deadlines[asyncio.Future[_Slot[C]]](timeout or None, self._time_out)
        self._resets = Deadlines[asyncio.Task[Any]](driver_timeout, lambda task: task.cancel())
        self._unwanted = Deadlines[_Slot[C]](max_idle, self._retire_if_spare)
        self._leases = Deadlines[Lease[C]](leak_after, self._report_leak)

        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False
        self._connect_error: BaseException | None = None
        self._retry_timer: asyncio.TimerHandle | None = None
        self._totals = Stats()

    def connection(self) -> _Borrowing[C]:
        """Borrow a connection for the length of an `async with` block."""
        return _Borrowing(self)

    async def acquire(self) -> Lease[C]:
        """Borrow a connection until you call `release()` on the lease."""
        loop = asyncio.get_running_loop()
        if loop is not self._loop or self._closed:
            self._check_usable()
        now = loop.time()
        slot = None if self._waiters else self._take_ready(now)
        if slot is None:
            waiter = self._join_queue(loop, now)
            try:
                slot = await waiter
            except asyncio.CancelledError:
                self._leave_queue(waiter)
                raise
        self._totals.loans += 1
        lease = Lease(self, slot, loop)
        if self._leak_after:
            lease._taken_at = traceback.extract_stack(limit=6)
            self._leases.add(lease, loop.time())
        return lease

    async def close(self) -> None:
        """Fail the waiters and close what is idle. A lent connection is closed on its return."""
        if self._loop and not self._closed:
            self._check_usable()
        self._closed = True
        while waiter := self._next_waiter():
            waiter.set_exception(PoolClosed("The pool was closed while this caller waited."))
        while self._idle:
            self._start_closing(self._idle.popitem()[0])
        for check in self._checking:
            check.cancel()
        while self._checking or self._closing:
            await asyncio.wait([*self._checking, *self._closing])

    async def __aenter__(self) -> Self:
        self._check_usable()
        try:
            self._dispatch()
            while self._opening and self._open < self._min_size:
                done, _ = await asyncio.wait(self._opening, return_when=asyncio.FIRST_COMPLETED)
                for attempt in done:
                    attempt.result()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def stats(self) -> Stats:
        return replace(
            self._totals,
            open=self._open,
            idle=self._open - self._busy,
            busy=self._busy,
            opening=len(self._opening),
            closing=len(self._closing),
            waiting=len(self._waiters),
        )

    def __repr__(self) -> str:
        return f"<{'closed ' if self._closed else ''}Pool of {self.size}: {self._counts()}>"

    @property
    def _open(self) -> int:
        return len(self._idle) + len(self._checking) + self._busy

    def _counts(self) -> str:
        return (
            f"{self._busy} busy, {self._open - self._busy} idle, "
            f"{len(self._opening)} opening, {len(self._waiters)} waiting"
        )

    def _check_usable(self) -> None:
        if self._closed:
            raise PoolClosed("This pool is closed. Make a new Pool.")
        loop = asyncio.get_running_loop()
        self._loop = self._loop or loop
        if loop is not self._loop:
            raise RuntimeError(
                "This pool belongs to the event loop that first used it, and each simulate() or "
                "asyncio.run() has a new one. Make the Pool inside the coroutine that you run."
            )

    # The queue.

    def _join_queue(self, loop: asyncio.AbstractEventLoop, now: float) -> asyncio.Future[_Slot[C]]:
        excess = self._busy + len(self._waiters) - self.size
        if self._max_waiting is not None and excess >= self._max_waiting:
            self._totals.refused += 1
            raise PoolFull(
                f"The pool of {self.size} has reached max_waiting={self._max_waiting} "
                f"({self._counts()}). Turn this request away, or try it again later."
            )
        if self.timeout == 0 and excess >= 0:
            raise self._timeout_error()
        waiter: asyncio.Future[_Slot[C]] = loop.create_future()
        self._waiters.add(waiter, now)
        self._totals.queued += 1
        if self._busy < self.size:
            self._dispatch()
        return waiter

    def _leave_queue(self, waiter: asyncio.Future[_Slot[C]]) -> None:
        self._waiters.pop(waiter, None)
        if waiter.done() and not waiter.cancelled() and waiter.exception() is None:
            # Served and cancelled in the same tick. The connection is unused, so pass it on.
            self._busy -= 1
            self._offer(waiter.result(), waiter.get_loop().time())

    def _next_waiter(self) -> asyncio.Future[_Slot[C]] | None:
        while self._waiters:
            waiter, _ = self._waiters.popitem(last=False)
            if not waiter.cancelled():
                return waiter
        return None

    def _time_out(self, waiter: asyncio.Future[_Slot[C]]) -> None:
        if not waiter.cancelled():
            waiter.set_exception(self._timeout_error())

    def _timeout_error(self) -> PoolTimeout:
        self._totals.timeouts += 1
        advice = "Look for a slow holder or a lease that is never released before raising the size."
        if self._connect_error:
            advice = f"The last attempt to connect failed: {self._connect_error!r}"
        elif self._busy < self.size:
            advice = "Connections are slow to open or to check: look at the server and the network."
        error = PoolTimeout(
            f"No connection within {self.timeout * 1000:g} ms from the pool of {self.size} "
            f"({self._counts()}). {advice}"
        )
        error.__cause__ = self._connect_error
        return error

    # The decisions.

    def _take_ready(self, now: float) -> _Slot[C] | None:
        """The connection that was returned last, if that was too recent to need a check."""
        if self._idle:
            slot, since = self._idle.popitem()
            if now - since <= CHECK_AFTER:
                self._busy += 1
                return slot
            self._idle[slot] = since
        return None

    def _offer(self, slot: _Slot[C], now: float) -> None:
        """Hand a good connection straight to the longest waiter, so that nobody can snatch it."""
        if self._closed or slot.too_old:
            self._totals.retired += slot.too_old
            self._start_closing(slot)
        elif self._waiters and (waiter := self._next_waiter()):
            self._busy += 1
            waiter.set_result(slot)
        else:
            self._idle[slot] = now
            if self._max_idle:
                self._unwanted.pop(slot, None)
                self._unwanted.add(slot, now)

    def _dispatch(self) -> None:
        """Start a check or a connect for each waiter who has none coming, within the limits."""
        while self._idle and len(self._waiters) > len(self._checking):
            slot, _ = self._idle.popitem()
            self._totals.checks += 1
            check = self._start(self._checked, self._driver.is_alive, slot.connection)
            self._checking[check] = slot

        wanted = max(len(self._waiters) - len(self._checking), self._min_size - self._open)
        room = self.size - self._open - len(self._closing)
        at_once = self._max_connecting
        if self._connect_error and not self._failure_ends_a_wait():
            at_once = 0 if self._retry_timer else 1  # probe a struggling server gently
        while not self._closed and len(self._opening) < min(wanted, room, at_once):
            self._opening.add(self._start(self._opened, self._driver.connect))

    def _failure_ends_a_wait(self) -> bool:
        """Whether a waiter has no hope but a new connection."""
        return bool(self._waiters) and (self._open == 0 or self.timeout == 0)

    def _retry(self) -> None:
        self._retry_timer = None
        self._dispatch()

    def _retire_if_spare(self, slot: _Slot[C]) -> None:
        if slot in self._idle and self._open > self._min_size:
            self._retire(slot)

    def _retire(self, slot: _Slot[C]) -> None:
        slot.too_old = True  # if it is lent, the borrower may finish first
        if slot in self._idle:
            self._offer(slot, self._idle.pop(slot))

    def _report_leak(self, lease: Lease[C]) -> None:
        frames = [frame for frame in lease._taken_at if frame.filename != __file__]
        where = "".join(traceback.format_list(frames))
        log.warning("A lease has been held for %g s. It was taken at:\n%s", self._leak_after, where)

    # The slow work.

    def _start[T](
        self,
        then: Callable[[asyncio.Task[T]], None],
        method: Callable[..., Awaitable[T]],
        *arguments: C,
    ) -> asyncio.Task[T]:
        """Call the driver in a task of its own, which no borrower's cancellation can reach."""

        async def call() -> T:
            try:
                async with asyncio.timeout(self._driver_timeout) as limit:
                    return await method(*arguments)
            except TimeoutError as error:
                if limit.expired():
                    error.args = (f"The driver took over {self._driver_timeout:g} s to answer.",)
                raise

        task = asyncio.create_task(call(), name="the pool's call to its driver")
        task.add_done_callback(then)
        return task

    def _opened(self, task: asyncio.Task[C]) -> None:
        self._opening.remove(task)
        loop = task.get_loop()
        self._connect_error = error = _error_of(task)
        if error is None:
            self._totals.opened += 1
            slot = _Slot(task.result())
            if self._max_lifetime:
                lifetime = self._max_lifetime * (1 - self._jitter * self._random.random())
                slot.lifetime_timer = loop.call_later(lifetime, self._retire, slot)
            self._offer(slot, loop.time())
        else:
            self._totals.failed_connects += 1
            if self._failure_ends_a_wait() and (waiter := self._next_waiter()):
                waiter.set_exception(error)
            self._retry_timer = self._retry_timer or loop.call_later(RETRY_AFTER, self._retry)
        self._dispatch()

    def _checked(self, task: asyncio.Task[bool]) -> None:
        slot = self._checking.pop(task)
        if _error_of(task) is None and task.result():
            self._offer(slot, task.get_loop().time())
        else:
            self._totals.dead += not self._closed
            self._start_closing(slot)
        self._dispatch()

    def _start_closing(self, slot: _Slot[C]) -> asyncio.Task[None]:
        if slot.lifetime_timer:
            slot.lifetime_timer.cancel()
        task = self._start(self._finished_closing, self._driver.close, slot.connection)
        self._closing.add(task)
        return task

    def _finished_closing(self, task: asyncio.Task[None]) -> None:
        self._closing.remove(task)
        if error := _error_of(task):
            log.info("A connection did not close cleanly: %r", error)
        self._dispatch()


class Lease[C]:
    """One loan of one connection."""

    __slots__ = ("_loop", "_pool", "_slot", "_taken_at")
    _taken_at: traceback.StackSummary

    def __init__(self, pool: Pool[C], slot: _Slot[C], loop: asyncio.AbstractEventLoop) -> None:
        self._pool = pool
        self._slot: _Slot[C] | None = slot
        self._loop = loop

    @property
    def connection(self) -> C:
        if self._slot is None:
            raise RuntimeError(
                "This lease was released, and its connection may be someone else's. Acquire again."
            )
        return self._slot.connection

    async def release(self, *, discard: bool = False) -> None:
        """Give the connection back, to be reset or, with `discard=True`, closed."""
        pool, loop = self._pool, self._loop
        task = asyncio.current_task(loop)
        if task is None:
            raise RuntimeError("Release a lease in the simulate() or event loop that acquired it.")
        slot = self._end()
        if not (discard or pool._closed):
            # The reset runs here, in the borrower's task: a task for each would cost more than
            # all the rest of a loan. If it hangs, `_resets` cancels this task.
            earlier_cancels = task.cancelling()
            pool._resets.add(task, loop.time())
            try:
                await pool._driver.reset(slot.connection)
            except BaseException as error:
                hung = task not in pool._resets
                cancelled_by_another = task.cancelling() > earlier_cancels + hung
                if cancelled_by_another or not (hung or isinstance(error, Exception)):
                    self._discard(slot)
                    raise
                log.info("Discarding a connection whose reset failed: %r", error)
            else:
                pool._busy -= 1
                pool._offer(slot, loop.time())
                return
            finally:
                if pool._resets.pop(task, None) is None:
                    task.uncancel()  # that cancellation was the pool's own
        await asyncio.wait([self._discard(slot)])

    def _end(self) -> _Slot[C]:
        slot, self._slot = self._slot, None
        if slot is None:
            raise RuntimeError("This lease was already released. Release each lease exactly once.")
        if self._pool._leases:
            self._pool._leases.pop(self, None)
        return slot

    def _discard(self, slot: _Slot[C]) -> asyncio.Task[None]:
        self._pool._busy -= 1
        self._pool._totals.discarded += 1
        return self._pool._start_closing(slot)


class _Borrowing[C]:
    """What `pool.connection()` returns. As an `asynccontextmanager` it would be half as fast."""

    __slots__ = ("_entered", "_lease", "_pool")

    def __init__(self, pool: Pool[C]) -> None:
        self._pool = pool
        self._entered = False

    async def __aenter__(self) -> C:
        if self._entered:
            raise RuntimeError("Call pool.connection() anew for each `async with`.")
        self._entered = True
        self._lease = await self._pool.acquire()
        return self._lease.connection

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, Exception):
            await self._lease.release()
        else:
            # Cancelled, perhaps between a request and its reply: never lend it again.
            self._lease._discard(self._lease._end())


def _error_of(task: asyncio.Task[Any]) -> BaseException | None:
    if task.cancelled():
        return ConnectionAbortedError("The call to the driver was cancelled.")
    return task.exception()
