"""What a checkout costs in the pool itself: poollab's Pool beside three real ones.

    python benchmarks/pool_overhead.py

The connections do nothing, so this is overhead and not the speed of an application, where one
query takes far longer than any of these pools does. The others also have features that ours lacks.

Every pool is full before the clock starts, and has a timeout. Ours is called as people use it,
through `async with pool.connection()`. The others are called in their quickest public way: one call
to take a connection and one to give it back. The pools take turns, and time is CPU time.
"""

import asyncio
import gc
import platform
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, NamedTuple

import asyncpg
from psycopg.pq import TransactionStatus
from psycopg_pool import AsyncConnectionPool
from sqlalchemy.pool import AsyncAdaptedQueuePool
from sqlalchemy.util import greenlet_spawn

from poollab import Pool

SIZE = 4
TIMEOUT = 60.0
ROUNDS = 7
TARGET = 2.0

# Makes this many checkouts, one after another. If told to, it lets other tasks run during each.
Borrower = Callable[[int, bool], Awaitable[None]]


class Case(NamedTuple):
    name: str
    tasks: int
    checkouts_each: int


CASES = [
    Case("alone", 1, 10_000),
    Case("64 tasks on 4", 64, 150),
    Case("10,000 waiters", 10_004, 1),
]


async def nothing(*_: object, **__: object) -> None:
    pass


class IdleDriver:
    async def connect(self) -> object:
        return object()

    async def is_alive(self, connection: object) -> bool:
        return True

    reset = close = nothing


@asynccontextmanager
async def with_poollab() -> AsyncIterator[Borrower]:
    async def borrow(checkouts: int, pause: bool) -> None:
        for _ in range(checkouts):
            async with pool.connection():
                if pause:
                    await asyncio.sleep(0)

    async with Pool(IdleDriver(), SIZE, min_size=SIZE, timeout=TIMEOUT) as pool:
        yield borrow


class IdlePsycopgConnection:
    pgconn = SimpleNamespace(transaction_status=TransactionStatus.IDLE)
    close = nothing

    @classmethod
    async def connect(cls, *_: object, **__: object) -> IdlePsycopgConnection:
        return cls()


@asynccontextmanager
async def with_psycopg_pool() -> AsyncIterator[Borrower]:
    async def borrow(checkouts: int, pause: bool) -> None:
        for _ in range(checkouts):
            connection = await pool.getconn()
            if pause:
                await asyncio.sleep(0)
            await pool.putconn(connection)

    kind: Any = IdlePsycopgConnection
    pool = AsyncConnectionPool(connection_class=kind, min_size=SIZE, timeout=TIMEOUT, open=False)
    async with pool:
        await pool.wait()
        yield borrow


class IdleAsyncpgConnection(asyncpg.Connection):
    reset = close = nothing

    def __init__(self) -> None:
        self._protocol = SimpleNamespace(queries_count=0, _is_cancelling=lambda: False)
        self._proxy = None

    def is_closed(self) -> bool:
        return False

    def _on_release(self) -> None:
        pass

    def __del__(self) -> None:
        pass


@asynccontextmanager
async def with_asyncpg() -> AsyncIterator[Borrower]:
    async def connect(*_: object, **__: object) -> IdleAsyncpgConnection:
        return IdleAsyncpgConnection()

    async def borrow(checkouts: int, pause: bool) -> None:
        for _ in range(checkouts):
            connection = await pool.acquire(timeout=TIMEOUT)
            if pause:
                await asyncio.sleep(0)
            await pool.release(connection)

    # No idle limit, as in ours: it would cost asyncpg a timer for each loan.
    async with asyncpg.create_pool(
        connect=connect, min_size=SIZE, max_size=SIZE, max_inactive_connection_lifetime=0
    ) as pool:
        yield borrow


@asynccontextmanager
async def with_sqlalchemy() -> AsyncIterator[Borrower]:
    def connect() -> Any:
        return SimpleNamespace(rollback=lambda: None, close=lambda: None)

    async def borrow(checkouts: int, pause: bool) -> None:
        # A greenlet to take and one to give back, as SQLAlchemy's AsyncConnection does.
        for _ in range(checkouts):
            connection = await greenlet_spawn(pool.connect)
            if pause:
                await asyncio.sleep(0)
            await greenlet_spawn(connection.close)

    pool = AsyncAdaptedQueuePool(connect, pool_size=SIZE, max_overflow=0, timeout=TIMEOUT)
    yield borrow
    await greenlet_spawn(pool.dispose)


POOLS: dict[str, Callable[[], AbstractAsyncContextManager[Borrower]]] = {
    "poollab": with_poollab,
    "psycopg_pool": with_psycopg_pool,
    "asyncpg": with_asyncpg,
    "SQLAlchemy": with_sqlalchemy,
}


async def checkouts_a_second(name: str, case: Case) -> float:
    async with POOLS[name]() as borrow:
        await asyncio.gather(*(borrow(10, True) for _ in range(2 * SIZE)))  # fills and warms it
        gc.collect()
        start = time.process_time()
        # Without the pause a task would never be interrupted, and nobody would have to wait.
        await asyncio.gather(
            *(borrow(case.checkouts_each, case.tasks > 1) for _ in range(case.tasks))
        )
        return case.tasks * case.checkouts_each / (time.process_time() - start)


def main() -> int:
    versions = ", ".join(f"{name} {version(name)}" for name in list(POOLS)[1:])
    print(f"Python {platform.python_version()} on {platform.machine()}: {versions}")
    print(f"Checkouts a second of CPU time, the median of {ROUNDS} rounds\n")
    print(f"{'':16}", *(f"{name:>13}" for name in POOLS), "  poollab / fastest other")
    ratios = []
    for case in CASES:
        samples: dict[str, list[float]] = {name: [] for name in POOLS}
        for _ in range(ROUNDS):
            for name in POOLS:
                samples[name].append(asyncio.run(checkouts_a_second(name, case)))
        ours, *others = rates = [statistics.median(sample) for sample in samples.values()]
        ratios.append(ours / max(others))
        verdict = f"  {ratios[-1]:.2f}x"
        print(f"{case.name:16}", *(f"{rate:13,.0f}" for rate in rates), verdict)
    met = min(ratios) >= TARGET
    print(f"\nThe target of {TARGET:g}x in each case is {'met' if met else 'missed'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
