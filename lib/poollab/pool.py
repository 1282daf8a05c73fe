"""A connection pool: many callers take turns with a few open connections.

To open a connection is slow, and a server accepts only a limited number of them. So a pool keeps
connections open. One caller at a time acquires each connection and later releases it, which is
called a checkout. Other callers wait.

The pool does its I/O through a `Driver` adapter, which can open and close a connection, ask whether
it still works (a health check), and remove what the last holder left on it (a reset).

Each connection is in one of five states:

    state      means                                     next
    opening    the driver is connecting                  idle
    idle       nobody uses it                            in use, checking, or closing if too old
    checking   a health check, after a long idle time    idle, or closing if it is dead
    in use     one caller holds it, or is resetting it   idle, or closing if it is not safe to reuse
    closing    the driver is closing it

If a caller is waiting, a connection skips `idle` and goes directly to that caller.

These invariants (rules that are always true) hold whenever another task can run:

1. The five states together hold at most `size` connections. The server counts a connection that
   is still opening or closing, so we count it too.
2. A connection in use has exactly one holder. It is reset before the next holder gets it.
3. Waiters are served in order of arrival (FIFO). While a caller waits, no connection is ready:
   any idle one needs a health check first.
4. Every wait ends, and every call to the driver has a time limit.
5. The pool never hides a caller's cancellation, and loses no capacity by it.

Read three functions, in this order:

- `Pool.acquire` takes a connection that is ready, or joins the queue.
- `Pool._decide` makes every other choice about a connection. It never awaits, so no other task can
  change the pool while it runs, and the pool needs no lock. It starts its I/O in separate tasks.
  The `_on_...` methods record an event, such as the end of that I/O, and call `_decide` again.
- `Lease.release` resets a connection and gives it back.

A comment that starts with "Race" names an order of events that the next lines make safe.
"""

import asyncio
import inspect
import logging
import os
import random
import traceback
import weakref
from asyncio import CancelledError, Future, Task, current_task, get_running_loop
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from poollab import _validate
from poollab._expiry import Expiring

CHECK_AFTER = 0.5  # seconds idle, after which a connection gets a health check before it is used
RETRY_AFTER = 0.25  # seconds between attempts on a server that refuses connections

log = logging.getLogger("poollab.pool")


class Driver[C](Protocol):
    """The adapter through which a pool does all its I/O, for one kind of connection."""

    async def connect(self) -> C: ...

    async def is_alive(self, connection: C) -> bool: ...

    async def reset(self, connection: C) -> None:
        """Make the connection as new, or raise, and the pool will close it."""

    async def close(self, connection: C) -> None: ...


class PoolTimeout(TimeoutError):
    """No connection became free in time."""


class PoolFull(Exception):
    """The queue is as long as `max_waiting` allows."""


class PoolClosed(Exception):
    """The pool has been closed."""


@dataclass(slots=True)
class Stats:
    """A pool at one moment."""

    open: int = 0  # idle + busy
    idle: int = 0  # includes any that are in a health check
    busy: int = 0  # in use; includes any that are being reset
    opening: int = 0
    closing: int = 0
    waiting: int = 0
    # Running totals.
    loans: int = 0  # checkouts
    queued: int = 0  # callers who found no connection ready
    timeouts: int = 0
    refused: int = 0  # with PoolFull
    opened: int = 0
    failed_connects: int = 0
    checks: int = 0  # health checks
    dead: int = 0  # failed a health check
    discarded: int = 0  # released, but not safe to use again
    retired: int = 0  # by max_idle or max_lifetime


@dataclass(slots=True, eq=False)
class _Slot[C]:
    """One connection, and what the pool knows about it."""

    connection: C
    broken: bool = False
    too_old: bool = False
    lifetime_timer: asyncio.TimerHandle | None = None


class Pool[C]:
    """Shares at most `size` connections among its callers, in order of arrival.

        async with Pool(driver, size=4) as pool:
            async with pool.connection() as connection:
                ...

    timeout: the longest wait, then PoolTimeout. 0 waits for a connect, never for another caller.
    min_size: this many are opened on entry, and kept open.
    max_waiting: the longest queue, then PoolFull.
    max_connecting: how many connections may be opening at once.
    max_idle: close a connection that has been idle for this long, but keep min_size.
    max_lifetime: replace a connection at this age, minus a random fraction of up to `jitter`.
    driver_timeout: cancel a call to the driver after this long.
    leak_after: log where a lease was acquired, once it has been held for this long.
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
        self._driver = driver
        self.size = _validate.count("size", size)
        self.timeout = _validate.seconds("timeout", timeout)
        self._min_size = _validate.count("min_size", min_size, least=0)
        self._max_waiting = _validate.count_or_none("max_waiting", max_waiting, least=0)
        self._max_connecting = _validate.count_or_none("max_connecting", max_connecting) or size
        self._max_idle = _validate.seconds_or_none("max_idle", max_idle)
        self._max_lifetime = _validate.seconds_or_none("max_lifetime", max_lifetime)
        self._jitter, self._random = _validate.amount("jitter", jitter), random.Random(seed)
        self._driver_timeout = _validate.seconds("driver_timeout", driver_timeout, zero=False)
        self._leak_after = _validate.seconds_or_none("leak_after", leak_after)
        if min_size > size:
            raise ValueError(f"min_size ({min_size}) must not be above size ({size})")
        if jitter >= 1:
            raise ValueError(f"jitter is a share of max_lifetime, so below 1, not {jitter}")

        # The five states.
        self._opening: set[Task[C]] = set()
        self._idle: dict[_Slot[C], float] = {}  # since when; the newest is last
        self._checking: dict[_Slot[C], Task[bool]] = {}
        self._in_use = 0
        self._closing: dict[_Slot[C], Task[None]] = {}
        self._open = 0  # idle + checking + in use

        # An Expiring keeps things in order of arrival, and reports each one that stays too long.
        self._waiters = Expiring[Future[_Slot[C]]](timeout or None, self._on_timeout)
        self._driver_calls = Expiring[Task[Any]](driver_timeout, self._on_slow_driver)
        self._unused = Expiring[_Slot[C]](max_idle, self._on_unused)
        self._leases = Expiring[Lease[C]](leak_after, self._on_leak)
        self._pause = Expiring[object](RETRY_AFTER, lambda _: self._decide())  # between retries

        self._loop: asyncio.AbstractEventLoop = None  # type: ignore[assignment]  # until first used
        self._our_cancels = Counter[Task[Any]]()  # made by _on_slow_driver
        self._connect_error: BaseException | None = None  # of the latest attempt
        self._closed = self._forked = False
        self._totals = Stats()

    def connection(self) -> _Checkout[C]:
        """Check out a connection for the length of an `async with` block."""
        return _Checkout(self)

    async def acquire(self) -> Lease[C]:
        """Check out a connection until you call `release()` on the lease."""
        if get_running_loop() is not self._loop or self._closed or self._forked:
            self._check_usable()
        now = self._loop.time()

        # The usual case needs no decision. By invariant 3, nobody waits if a connection is ready.
        # We take the newest (LIFO), so that connections which we do not need can reach max_idle.
        if self._idle:
            slot, since = self._idle.popitem()
            if now - since <= CHECK_AFTER:
                self._in_use += 1
                return Lease(self, slot)
            self._idle[slot] = since

        # How many waiters need another caller's release. Below 0, there is room for this caller: it
        # waits only for a connect or a health check, so it is not refused.
        ahead = self._in_use + len(self._waiters) - self.size
        if self._max_waiting is not None and ahead >= self._max_waiting:
            self._totals.refused += 1
            raise PoolFull(
                f"The pool of {self.size} has reached max_waiting={self._max_waiting} "
                f"({self._counts()}). Turn this request away, or try it again later."
            )
        if self.timeout == 0 and ahead >= 0:
            raise self._timeout_error()

        # A waiter does not open or check a connection itself. It takes the first that is ready.
        waiter: Future[_Slot[C]] = self._loop.create_future()
        self._waiters.add(waiter, now)
        self._totals.queued += 1
        if self._in_use < self.size:  # otherwise only a release can help
            self._decide()
        try:
            return Lease(self, await waiter)
        except CancelledError:
            self._waiters.pop(waiter, None)
            if waiter.done() and not waiter.cancelled() and waiter.exception() is None:
                # Race: we were given a connection, and were cancelled before we woke up.
                # Nobody would ever release it, so we give it back here.
                self._on_released(waiter.result())
            raise
        finally:
            del waiter  # its error refers to this frame, and such a cycle is slow to free

    def _decide(self, free: _Slot[C] | None = None, failure: BaseException | None = None) -> None:
        """Choose what happens next. `free` has just become free, or a connect has just failed."""
        if self._forked:
            return  # a timer that the child inherited must not close the parent's connection

        # 1. A free connection is closed, goes to the first waiter, or becomes idle.
        if free and (free.broken or free.too_old or self._closed):
            self._open -= 1
            self._totals.retired += free.too_old and not free.broken
            if free.lifetime_timer:
                free.lifetime_timer.cancel()
            self._closing[free] = self._start(self._on_closed, self._driver.close, free)
        elif free and self._waiters and (waiter := self._first_waiter()):
            # Race: the waiter wakes up later. If the connection were idle until then, a new
            # caller could take it first. So it is in use from this moment.
            self._in_use += 1
            waiter.set_result(free)
        elif free:
            self._idle[free] = now = self._loop.time()
            if self._max_idle:
                self._unused.pop(free, None)
                self._unused.add(free, now)

        if not (self._waiters or self._open < self._min_size or failure):
            return  # nobody needs a connection
        if self._in_use == self.size or self._closed:
            return  # there is none to get

        # 2. After a failed connect, a waiter can usually wait for a release. But no release comes
        # if nothing is open, and timeout=0 does not wait for one. Then it gets the error at once.
        must_connect = self._open == 0 or self.timeout == 0
        if failure:
            if must_connect and (waiter := self._first_waiter()):
                waiter.set_exception(failure)
            if not self._pause:
                self._pause.add("after a failed connect", self._loop.time())

        # 3. If a connection is idle while a caller waits, it has been idle for over CHECK_AFTER.
        # The server may have closed it meanwhile. Start one health check for each waiter.
        while self._idle and len(self._checking) < len(self._waiters):
            slot, _ = self._idle.popitem()
            self._totals.checks += 1
            self._checking[slot] = self._start(self._on_checked, self._driver.is_alive, slot)

        # 4. Open connections for the other waiters, and to reach min_size. Race: a connection
        # counts from the moment its task is made, or many callers would all see the same room.
        wanted = max(len(self._waiters) - len(self._checking), self._min_size - self._open)
        room = self.size - self._open - len(self._closing)
        at_once = self._max_connecting
        if self._connect_error and not (must_connect and self._waiters):
            at_once = 0 if self._pause else 1  # many attempts would harm a failing server
        while len(self._opening) < min(wanted, room, at_once):
            self._opening.add(self._start(self._on_opened, self._driver.connect))

    def _first_waiter(self) -> Future[_Slot[C]] | None:
        while self._waiters:
            waiter, _ = self._waiters.popitem(last=False)
            # Race: a cancelled waiter stays in the queue until its task wakes up.
            if not waiter.cancelled():
                return waiter
        return None

    def _start[T](
        self, then: Callable[..., None], method: Callable[..., Awaitable[T]], *slots: _Slot[C]
    ) -> Task[T]:
        """Call the driver in its own task, which goes on even if the waiter is cancelled."""

        async def call() -> T:
            try:
                return await method(*[slot.connection for slot in slots])
            except CancelledError as error:
                if task not in self._our_cancels:
                    raise
                message = f"The driver took over {self._driver_timeout:g} s to answer."
                raise TimeoutError(message) from error

        # Race: a task that is cancelled before it starts runs no `finally`. A callback always runs.
        def finished(_: object) -> None:
            del self._driver_calls[task]
            self._our_cancels.pop(task, 0)
            then(task, *slots)

        task = asyncio.create_task(call(), name="the pool's call to its driver")
        task.add_done_callback(finished)
        self._driver_calls.add(task, self._loop.time())
        return task

    # Events: a connection has come back, from its holder or from the driver.

    def _on_released(self, slot: _Slot[C]) -> None:
        self._in_use -= 1
        if slot.broken:
            self._totals.discarded += 1
        self._decide(slot)

    def _on_opened(self, task: Task[C]) -> None:
        self._opening.remove(task)
        self._connect_error = _error_of(task)
        if self._connect_error is not None:
            self._totals.failed_connects += 1
            return self._decide(failure=self._connect_error)
        self._open += 1
        self._totals.opened += 1
        slot = _Slot(task.result())
        if self._max_lifetime:
            # Without jitter, connections that opened together would all close together.
            lifetime = self._max_lifetime * (1 - self._jitter * self._random.random())
            slot.lifetime_timer = self._loop.call_later(lifetime, self._on_too_old, slot)
        self._decide(slot)

    def _on_checked(self, task: Task[bool], slot: _Slot[C]) -> None:
        del self._checking[slot]
        slot.broken = _error_of(task) is not None or not task.result()
        self._totals.dead += slot.broken and not self._closed
        self._decide(slot)

    def _on_closed(self, task: Task[None], slot: _Slot[C]) -> None:
        del self._closing[slot]
        if error := _error_of(task):
            log.info("A connection did not close cleanly: %r", error)
        self._decide()

    # Events: a time limit has passed.

    def _on_timeout(self, waiter: Future[_Slot[C]]) -> None:
        if not waiter.cancelled():
            waiter.set_exception(self._timeout_error())

    def _on_slow_driver(self, task: Task[Any]) -> None:
        self._our_cancels[task] += 1
        task.cancel()
        # Race: a driver can lose a cancellation that arrives with a reply. So we keep watching.
        self._driver_calls.add(task, self._loop.time())

    def _on_unused(self, slot: _Slot[C]) -> None:
        if slot in self._idle and self._open > self._min_size:
            self._on_too_old(slot)

    def _on_too_old(self, slot: _Slot[C]) -> None:
        slot.too_old = True  # if it is in use, its holder may finish first
        if slot in self._idle:
            del self._idle[slot]
            self._decide(slot)

    def _on_leak(self, lease: Lease[C]) -> None:
        frames = [frame for frame in lease._acquired_at if frame.filename != __file__]
        where = "".join(traceback.format_list(frames))
        log.warning("A lease has been held for %g s. It was taken at:\n%s", self._leak_after, where)

    # Opening and closing the pool itself.

    async def __aenter__(self) -> Self:
        self._check_usable()
        self._decide()
        # Count what has opened, not what is open, since max_lifetime may close some meanwhile.
        goal = self._totals.opened + self._min_size - self._open
        try:
            while self._opening and self._totals.opened < goal:
                done, _ = await asyncio.wait(self._opening, return_when=asyncio.FIRST_COMPLETED)
                # Race: a later attempt can start and fail before we wake up.
                for error in filter(None, [*map(_error_of, done), self._connect_error]):
                    raise error
        except BaseException:
            await self.close()  # __aexit__ will not run, and some connections may be open
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Fail the waiters and close what is idle. A connection in use is closed on its release."""
        if self._forked:
            return  # the parent still uses these connections
        if self._loop and not self._closed:
            self._check_usable()
        self._closed = True
        while waiter := self._first_waiter():
            waiter.set_exception(PoolClosed("The pool was closed while this caller waited."))
        while self._idle:
            self._decide(self._idle.popitem()[0])
        for check in self._checking.values():
            check.cancel()
        while self._checking or self._closing:  # a loop, because each check ends with a close
            await asyncio.wait([*self._checking.values(), *self._closing.values()])

    def _check_usable(self) -> None:
        if self._forked:
            raise RuntimeError(_FORKED)
        if self._closed:
            raise PoolClosed("This pool is closed. Make a new Pool.")
        if not self._loop:
            self._loop = get_running_loop()
            _used_pools.add(self)
        if get_running_loop() is not self._loop:
            raise RuntimeError(
                "This pool belongs to the event loop that first used it, and each simulate() or "
                "asyncio.run() has a new one. Make the Pool inside the coroutine that you run."
            )

    # What the pool says about itself.

    @property
    def stats(self) -> Stats:
        return replace(
            self._totals,
            open=self._open,
            idle=self._open - self._in_use,
            busy=self._in_use,
            opening=len(self._opening),
            closing=len(self._closing),
            waiting=len(self._waiters),
        )

    def __repr__(self) -> str:
        return f"<{'closed ' if self._closed else ''}Pool of {self.size}: {self._counts()}>"

    def _counts(self) -> str:
        return (
            f"{self._in_use} busy, {self._open - self._in_use} idle, "
            f"{len(self._opening)} opening, {len(self._waiters)} waiting"
        )

    def _timeout_error(self) -> PoolTimeout:
        self._totals.timeouts += 1
        advice = "Look for a slow holder or a lease that is never released before raising the size."
        if self._connect_error:
            advice = f"The last attempt to connect failed: {self._connect_error!r}"
        elif self._in_use < self.size:
            advice = "Connections are slow to open or to check: look at the server and the network."
        error = PoolTimeout(
            f"No connection within {self.timeout * 1000:g} ms from the pool of {self.size} "
            f"({self._counts()}). {advice}"
        )
        error.__cause__ = self._connect_error
        return error


class Lease[C]:
    """One checkout of one connection. After its release it is empty, so a late use is an error."""

    __slots__ = ("_acquired_at", "_pool", "_slot")

    def __init__(self, pool: Pool[C], slot: _Slot[C]) -> None:
        self._pool = pool
        self._slot: _Slot[C] | None = slot
        pool._totals.loans += 1
        if pool._leak_after:
            self._acquired_at = traceback.extract_stack(limit=7)
            pool._leases.add(self, pool._loop.time())

    @property
    def connection(self) -> C:
        if self._pool._forked:
            raise RuntimeError(_FORKED)
        if self._slot is None:
            raise RuntimeError(
                "This lease was released, and its connection may be someone else's. Acquire again."
            )
        return self._slot.connection

    async def release(self, *, discard: bool = False) -> None:
        """Give the connection back, to be reset or, with `discard=True`, closed."""
        pool = self._pool
        if pool._forked:
            raise RuntimeError(_FORKED)
        if (task := current_task(pool._loop)) is None:
            raise RuntimeError("Release a lease in the simulate() or event loop that acquired it.")
        slot = self._end()

        # The reset is the only I/O in the holder's own task: a new task for each would be slow.
        # So this task may now be cancelled by the pool's time limit, which we hide from the holder,
        # or by someone else, which we must not hide. `cancelling()` counts the cancellations
        # that a task has had, and `uncancel()` takes one off that count.
        cancels_before = task.cancelling()
        pool._driver_calls.add(task, pool._loop.time())
        try:
            if not (discard or pool._closed):
                await pool._driver.reset(slot.connection)
                if task.cancelling() > cancels_before:
                    # Race: a cancellation came together with a reply, and the driver lost it.
                    raise CancelledError
                slot.broken = False
        except BaseException as error:
            ours = pool._our_cancels.pop(task, 0)
            for _ in range(ours):
                task.uncancel()
            if task.cancelling() > cancels_before:
                raise  # someone else's cancellation, or the error that the driver made of it
            if not (ours or isinstance(error, Exception)):
                raise  # such as KeyboardInterrupt
            log.info("Discarding a connection whose reset failed: %r", error)
        finally:
            del pool._driver_calls[task]
            pool._on_released(slot)
        if slot.broken:
            await asyncio.wait([pool._closing[slot]])  # which frees its locks in the database

    def _end(self) -> _Slot[C]:
        """Empty the lease. This does not await, so two releases cannot both succeed."""
        slot, self._slot = self._slot, None
        if slot is None:
            raise RuntimeError("This lease was already released. Release each lease exactly once.")
        if self._pool._leases:
            self._pool._leases.pop(self, None)
        slot.broken = True  # until a reset succeeds, so that any kind of failure closes it
        return slot


class _Checkout[C]:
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

    def __aexit__(
        self, kind: type | None, _error: object, _trace: object
    ) -> Coroutine[Any, Any, None]:
        cancelled = kind is not None and not issubclass(kind, Exception)
        return self._abandon() if cancelled else self._lease.release()

    async def _abandon(self) -> None:
        # Race: the cancellation may have come between a request and its reply. The next holder
        # would read that reply, so the connection is closed. The cancelled task does not wait.
        self._pool._on_released(self._lease._end())


def _error_of(task: Task[Any]) -> BaseException | None:
    if task.cancelled():
        return ConnectionAbortedError("The call to the driver was cancelled.")
    return task.exception()


# `fork` copies a process with its sockets. The child marks each pool that may have connections.
_FORKED = (
    "This pool was opened before a fork, so its connections belong to the parent process. "
    "If both used them, each could read the other's replies. Make a new Pool after the fork."
)
_used_pools = weakref.WeakSet[Pool[Any]]()


def _mark_forked() -> None:
    for pool in _used_pools:
        pool._forked = True


if hasattr(os, "register_at_fork"):  # Windows and browsers have no fork
    os.register_at_fork(after_in_child=_mark_forked)
