"""Records the checkouts of a connection pool, for `poollab size FOLDER`.

    import pool_recorder
    pool_recorder.watch(engine, "/var/tmp/pool-trace")

Each checkout becomes one row: when the caller asked, and the hold time in ms or "failed". No SQL,
parameters or addresses are read. This file needs Python 3.9 or newer, and no other package.

The libraries' public hooks do not tell when a caller starts to wait, or when a connection is free
again. So `watch` observes the methods that do. `_Recorder.observe` makes every such wrapper.
"""

from __future__ import annotations

import logging
import os
import re
import socket
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

MAX_BYTES = 200_000_000  # a row has at least 24 bytes, so this is under 8.4 million rows
STEP_BYTES = 100_000  # what a process may write before it measures the folder again
MAX_IN_MEMORY = 10_000  # unfinished checkouts, and also unwritten rows
MARK = "_pool_recorder"  # an attribute of whatever is already watched


def watch(target: Any, folder: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES) -> None:
    """Record a SQLAlchemy engine, a psycopg_pool pool, an asyncpg pool or a Django database.

    Recording stops when the files in `folder` reach `max_bytes`. A second call changes nothing.
    """
    recorder = _Recorder(Path(folder).absolute(), int(max_bytes))
    if _is(target, "sqlalchemy.Engine", "sqlalchemy.AsyncEngine"):
        _watch_sqlalchemy(target.pool, recorder)
    elif _is(target, "psycopg_pool.ConnectionPool", "psycopg_pool.AsyncConnectionPool"):
        _watch_psycopg(target, recorder)
    elif _is(target, "asyncpg.Pool"):
        _watch_asyncpg(target, recorder)
    elif _is(target, "django.BaseDatabaseWrapper"):
        _watch_django(target, recorder)
    elif _is(target, "django.ConnectionProxy") and hasattr(target, "alias"):
        _watch_django(sys.modules["django.db"].connections[target.alias], recorder)
    else:
        raise TypeError(  # with the type alone, because a URL may contain a password
            f"pool_recorder cannot watch this {type(target).__name__}. Give it a SQLAlchemy "
            "engine, a psycopg_pool pool, an asyncpg pool or django.db.connection."
        )


def _watch_sqlalchemy(pool: Any, recorder: _Recorder) -> None:
    if _is(pool, "sqlalchemy.StaticPool", "sqlalchemy.SingletonThreadPool"):
        name = type(pool).__name__
        raise TypeError(f"pool_recorder cannot watch a {name}: its callers share a connection.")
    # The pool's entry and the caller's connection are two objects with the same `record_info`.
    after: dict[str, _Hook] = {
        "connect": lambda c: recorder.given(c.result and c.result.record_info, c.start),
        "_do_get": lambda c: recorder.taken(c.result and c.result.record_info),
    }
    # This comes after the reset, and after every checkin listener.
    before: dict[str, _Hook] = {"_do_return_conn": lambda c: recorder.freed(c.args[1].record_info)}
    recorder.subclass(pool, before, after)  # engine.dispose() makes a new pool of the same class


def _watch_psycopg(pool: Any, recorder: _Recorder) -> None:
    after: dict[str, _Hook] = {
        "getconn": lambda c: recorder.given(c.result, c.start),
        "_getconn_unchecked": lambda c: recorder.taken(c.result),
        "_reset_connection": lambda c: recorder.freed(c.args[1]),  # it may run in the background
        "_maybe_close_connection": lambda c: recorder.freed(c.args[1]) if c.result else None,
    }
    recorder.subclass(pool, {}, after, awaited=_is(pool, "psycopg_pool.AsyncConnectionPool"))


def _watch_asyncpg(pool: Any, recorder: _Recorder) -> None:
    """asyncpg keeps each connection in a holder, and the free holders in a queue."""

    async def no_setup(connection: object) -> None:
        pass

    def watch_holders(call: _Call) -> None:
        queue, holders = call.args[0]._queue, call.args[0]._holders
        if queue is None or hasattr(queue, MARK):  # there is none until the pool is awaited
            return
        setattr(queue, MARK, True)
        queue.put_nowait = recorder.observe(queue.put_nowait, lambda c: recorder.freed(c.args[0]))
        for holder in holders:  # `setup` is asyncpg's hook for a health check
            setup = holder._setup or no_setup
            holder._setup = recorder.observe(setup, lambda c: recorder.taken(c.args[0]._holder))

    def acquired(call: _Call) -> None:
        recorder.given(call.result and call.result._holder, call.start)

    recorder.subclass(pool, {"_acquire": watch_holders}, {"_acquire": acquired}, awaited=True)


def _watch_django(database: Any, recorder: _Recorder) -> None:
    """Each thread has its own `database` object, so this changes their class."""
    kind, alias = type(database), database.alias
    if hasattr(kind, f"{MARK}_{alias}"):
        return
    setattr(kind, f"{MARK}_{alias}", True)

    def observe(name: str, before: _Hook | None = None, after: _Hook | None = None) -> None:
        original = getattr(kind, name)
        observed = recorder.observe(original, before, after)

        def method(db: Any, *args: Any, **kwargs: Any) -> Any:
            return (observed if db.alias == alias else original)(db, *args, **kwargs)

        setattr(kind, name, wraps(original)(method))

    def watch_pool(call: _Call) -> None:  # Django makes it at first use, and after close_pool()
        if not hasattr(pool := call.args[0].pool, MARK):
            _watch_psycopg(pool, recorder)

    if database.vendor == "postgresql" and database.settings_dict["OPTIONS"].get("pool"):
        observe("get_new_connection", watch_pool)
        return

    # With no pool, record what a pool would see: from a request's first use of the database to
    # the request's end. So with CONN_MAX_AGE, the idle time between requests is not a hold.
    def connected(call: _Call) -> None:
        recorder.taken(call.args[0])
        recorder.given(call.result and call.args[0], call.start)

    def using(call: _Call) -> None:
        db = call.args[0]
        if db.connection and id(db) not in recorder.holds:
            recorder.taken(db)
            recorder.given(db, call.start)

    def finishing(call: _Call) -> None:
        db = call.args[0]
        if db.connection is None or id(db) not in recorder.holds:
            recorder.taken(db)  # but never given, so that Django's own checks make no row

    observe("get_new_connection", after=connected)
    observe("close_if_health_check_failed", using)
    observe("ensure_connection", using)
    for name in ("close", "close_if_unusable_or_obsolete"):  # Django calls this around a request
        observe(name, finishing, lambda c: recorder.freed(c.args[0]))


def _is(target: object, *names: str) -> bool:
    """isinstance for names like "package.Class", without importing the package."""
    return any(f"{c.__module__.split('.')[0]}.{c.__name__}" in names for c in type(target).__mro__)


class _Call:
    """One call of an observed method. `args[0]` is its `self`. If it raised, `result` is None."""

    __slots__ = ("args", "result", "start")

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.start, self.args = time.time(), args
        self.result: Any = None


_Hook = Callable[[_Call], object]


class _Recorder:
    """A connection is `taken` from the pool, `given` to the caller, and `freed`.

    The health check comes between the first two. A connection that fails it makes no row.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self.max_bytes = folder, max_bytes
        self.files: dict[int, _File] = {}  # by pid
        self.holds: dict[int, list[Any]] = {}  # by the connection's id: [start, taken at, pid]
        _recorders.add(self)

    def taken(self, connection: object) -> None:
        if len(self.holds) >= MAX_IN_MEMORY:  # no pool is so large: these have leaked
            self.holds.clear()
        self.holds[id(connection)] = [None, time.perf_counter(), os.getpid()]

    def given(self, connection: object, start: float) -> None:
        if connection is None:
            self.file().add(f"{start:.6f},failed\n")
        elif hold := self.holds.get(id(connection)):
            hold[0] = start

    def freed(self, connection: object) -> None:
        start, taken_at, pid = self.holds.pop(id(connection), (None, 0, 0))
        if start is not None and pid == os.getpid():
            self.file().add(f"{start:.6f},{1000 * (time.perf_counter() - taken_at):.3f}\n")

    def file(self) -> _File:
        pid = os.getpid()
        return self.files.get(pid) or self.files.setdefault(pid, _File(self.folder, self.max_bytes))

    def observe(
        self,
        method: Callable[..., Any],
        before: _Hook | None = None,
        after: _Hook | None = None,
        awaited: bool = False,
    ) -> Callable[..., Any]:
        """A function that returns or raises what `method` does, whatever the hooks do."""

        def run(hook: _Hook, call: _Call) -> None:
            try:
                hook(call)
            except Exception as error:  # a new version of the library, perhaps
                self.file().stop(f"an unexpected {type(error).__name__}")

        def plain(*args: Any, **kwargs: Any) -> Any:
            call = _Call(args)
            if before:
                run(before, call)
            try:
                call.result = method(*args, **kwargs)
                return call.result
            finally:
                if after:
                    run(after, call)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            call = _Call(args)
            if before:
                run(before, call)
            try:
                call.result = await method(*args, **kwargs)
                return call.result
            finally:
                if after:
                    run(after, call)

        return coroutine if awaited else plain

    def subclass(
        self, pool: object, before: dict[str, _Hook], after: dict[str, _Hook], awaited: bool = False
    ) -> None:
        """Move this one pool to a subclass, in which the named methods are observed."""
        base = type(pool)
        if hasattr(base, MARK):
            return

        def inherited(name: str) -> Callable[..., Any]:  # other tools may patch `base` later
            return lambda *args, **kwargs: getattr(base, name)(*args, **kwargs)

        # It keeps the name, because SQLAlchemy names a pool's logger after its class.
        body: dict[str, Any] = {MARK: True, "__slots__": (), "__module__": base.__module__}
        for name in {*before, *after}:
            if not hasattr(base, name):
                raise TypeError(f"pool_recorder cannot watch a {base.__name__} that has no {name}.")
            observed = self.observe(inherited(name), before.get(name), after.get(name), awaited)
            body[name] = wraps(getattr(base, name))(observed)
        pool.__class__ = type(base.__name__, (base,), body)


class _File:
    """The rows of one pool in one process. After any error it warns once, and writes no more."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self.max_bytes = folder, max_bytes
        self.rows: deque[str] = deque(maxlen=MAX_IN_MEMORY)
        self.writing = threading.Lock()
        self.path: Path | None = None
        self.allowed = 0  # bytes
        self.seen_at = 0.0
        self.stopped = False

    def add(self, row: str) -> None:
        self.rows.append(row)
        # Never wait for the lock: the garbage collector can return a connection in the thread
        # that has it. Whoever has the lock writes this row too.
        while self.rows and not self.stopped and self.writing.acquire(blocking=False):
            try:
                if self.rows and not self.stopped:
                    self._write(self.rows.popleft().encode())
            except Exception as error:
                self.stop(error)
            finally:
                self.writing.release()

    def stop(self, why: object) -> None:
        if not self.stopped:
            self.stopped = True
            log = logging.getLogger("pool_recorder")
            log.warning("pool_recorder has stopped recording to %s: %s", self.folder, why)

    def _write(self, row: bytes) -> None:
        if len(row) > self.allowed:
            self._check_room()
            self.allowed = STEP_BYTES
        if self.path is None:
            self.path = self._create()
        if time.monotonic() > self.seen_at + 1:
            self.path.stat()  # a write to a deleted file would succeed
            self.seen_at = time.monotonic()
        self.allowed -= len(row)
        # There is no buffer, so a killed process loses no finished row.
        if os.write(self.descriptor, row) < len(row):
            raise OSError("the disk is full")

    def _check_room(self) -> None:
        # Each file may grow by one step before its process looks again. Counting that step also
        # limits the number of files.
        sizes = [path.stat().st_size for path in self.folder.glob("pool-*.csv")]
        if sum(sizes) + STEP_BYTES * (len(sizes) + (self.path is None)) > self.max_bytes:
            raise OSError(f"the folder is at its limit of {self.max_bytes} bytes")

    def _create(self) -> Path:
        host, pid = re.sub(r"[^A-Za-z0-9._-]", "_", socket.gethostname()) or "_", os.getpid()
        # The name has a random part, because containers can have the same host name and pid.
        path = self.folder / f"pool-{host}-{pid}-{os.urandom(6).hex()}.csv"
        draft = path.with_suffix(".tmp")  # so that no .csv file lacks its header
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            header = f"# pool_recorder format=1 host={host} pid={pid}\nstart,hold_ms\n"
            draft.write_bytes(header.encode())
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)
        self.descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        return path


# A child must not use its parent's file or lock. The pid alone is not enough, because pids are
# used again. This hook alone is not enough, because a server that forks in C may not call it.
def _after_fork() -> None:
    for recorder in _recorders:
        recorder.files.clear()
        recorder.holds.clear()


_recorders: weakref.WeakSet[_Recorder] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
