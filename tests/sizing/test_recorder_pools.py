"""The recorder on real pools. These tests also guard its use of each library's private names."""

import asyncio
import gc
import logging
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import asyncpg
import psycopg
import psycopg_pool
import pytest
import sqlalchemy
from recordings import failed, rows
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from poollab.servers import PostgreSQL
from poollab.sizing import recorder
from poollab.sizing.recorder import watch

STEP = 0.05  # seconds: a health check, some work, or a reset


@pytest.fixture(scope="module")
def url(need_server):
    need_server(PostgreSQL)
    with PostgreSQL("recorder") as server:
        yield server.url()


@pytest.fixture(autouse=True)
def no_warning(caplog):
    """The recorder catches its own errors, so this is where they show."""
    yield
    assert [r.getMessage() for r in caplog.get_records("call") if r.name == "pool_recorder"] == []


def for_sqlalchemy(url):
    return url.replace("postgresql:", "postgresql+psycopg:", 1)


# Each of these is a pool of one connection, with `take` and `release` as coroutines. It calls
# `check` as its health check, and `reset` as its reset.


@asynccontextmanager
async def sqlalchemy_sync(url, timeout, check, reset):
    engine = sqlalchemy.create_engine(
        for_sqlalchemy(url), pool_size=1, max_overflow=0, pool_timeout=timeout
    )
    sqlalchemy.event.listen(engine, "checkout", lambda *_: check())
    sqlalchemy.event.listen(engine, "reset", lambda connection, record, state: reset())
    yield SimpleNamespace(
        target=engine,
        take=lambda: asyncio.to_thread(engine.connect),
        release=lambda connection: asyncio.to_thread(connection.close),
        timeout=sqlalchemy.exc.TimeoutError,
    )
    engine.dispose()


@asynccontextmanager
async def sqlalchemy_async(url, timeout, check, reset):
    engine = create_async_engine(
        for_sqlalchemy(url), pool_size=1, max_overflow=0, pool_timeout=timeout
    )
    sqlalchemy.event.listen(engine.pool, "checkout", lambda *_: check())
    sqlalchemy.event.listen(engine.pool, "reset", lambda connection, record, state: reset())
    yield SimpleNamespace(
        target=engine,
        take=lambda: engine.connect().start(),
        release=lambda connection: connection.close(),
        timeout=sqlalchemy.exc.TimeoutError,
    )
    await engine.dispose()


@asynccontextmanager
async def psycopg_sync(url, timeout, check, reset):
    hooks = {"check": lambda _: check(), "reset": lambda _: reset()}
    with psycopg_pool.ConnectionPool(url, min_size=1, timeout=timeout, **hooks) as pool:
        pool.wait()
        yield SimpleNamespace(
            target=pool,
            take=lambda: asyncio.to_thread(pool.getconn),
            release=lambda connection: asyncio.to_thread(pool.putconn, connection),
            timeout=psycopg_pool.PoolTimeout,
        )


def in_a_thread(function):
    return lambda connection: asyncio.to_thread(function)


@asynccontextmanager
async def psycopg_async(url, timeout, check, reset):
    options = {"check": in_a_thread(check), "reset": in_a_thread(reset), "open": False}
    async with psycopg_pool.AsyncConnectionPool(
        url, min_size=1, timeout=timeout, **options
    ) as pool:
        await pool.wait()
        yield SimpleNamespace(
            target=pool,
            take=lambda: pool.getconn(),
            release=pool.putconn,
            timeout=psycopg_pool.PoolTimeout,
        )


@asynccontextmanager
async def asyncpg_pool(url, timeout, check, reset):
    hooks = {"setup": in_a_thread(check), "reset": in_a_thread(reset)}
    async with asyncpg.create_pool(url, min_size=1, max_size=1, **hooks) as pool:
        yield SimpleNamespace(
            target=pool,
            take=lambda: pool.acquire(timeout=timeout),
            release=pool.release,
            timeout=TimeoutError,
        )


ASYNC = [sqlalchemy_async, psycopg_async, asyncpg_pool]
every_pool = pytest.mark.parametrize("kind", [sqlalchemy_sync, psycopg_sync, *ASYNC])


@pytest.fixture
def play(kind, url, tmp_path):
    """Runs `scenario(pool)` on a watched pool, and returns its result."""

    def play(scenario, timeout=30, check=lambda: None, reset=lambda: None):
        async def main():
            async with kind(url, timeout, check, reset) as pool:
                watch(pool.target, tmp_path)
                result = await scenario(pool)
                # psycopg_pool resets in the background, and would drop that work as it closes.
                while getattr(pool.target, "get_stats", dict)().get("pool_available") == 0:
                    await asyncio.sleep(0.01)
                return result

        return asyncio.run(asyncio.wait_for(main(), 60))

    return play


@every_pool
def test_the_start_is_before_the_wait_and_the_hold_is_from_health_check_to_reset(play, tmp_path):
    checks, resets = [], []

    def slow(times):
        def step():
            began = time.time()
            time.sleep(STEP)
            times.append((began, time.time()))

        return step

    async def three_in_a_row(pool):
        first = await pool.take()
        asked = time.time()
        waiting = asyncio.ensure_future(pool.take())
        await asyncio.sleep(6 * STEP)
        released = time.time()
        await pool.release(first)
        second = await waiting
        await asyncio.sleep(STEP)
        await pool.release(second)
        await pool.release(await pool.take())
        return asked, released

    asked, released = play(three_in_a_row, check=slow(checks), reset=slow(resets))
    _, (start, hold), _ = rows(tmp_path)
    assert asked <= start + 1e-6 < released
    # At least its own check, work and reset. At most from the reset before to the check after.
    assert 3 * STEP <= resets[1][1] - checks[1][0] <= hold + 1e-5
    assert hold <= checks[2][0] - resets[0][1]


@every_pool
def test_a_timeout_is_raised_and_recorded_as_failed(play, tmp_path):
    async def two_at_once(pool):
        first = await pool.take()
        asked = time.time()
        with pytest.raises(pool.timeout):
            await pool.take()
        gave_up = time.time()
        await pool.release(first)
        return asked, gave_up

    asked, gave_up = play(two_at_once, timeout=0.4)
    assert failed(tmp_path) == [False, True]
    assert asked <= rows(tmp_path)[1][0] + 1e-6 < gave_up - 0.39


@pytest.mark.parametrize("kind", ASYNC)
def test_a_cancelled_wait_has_failed_and_a_cancelled_hold_has_not(play, tmp_path):
    async def cancel_both(pool):
        holding = asyncio.Event()

        async def request():
            connection = await pool.take()
            try:
                holding.set()
                await asyncio.sleep(60)
            finally:
                await pool.release(connection)

        holder = asyncio.create_task(request())
        await holding.wait()
        waiter = asyncio.create_task(request())
        await asyncio.sleep(STEP)
        for task in (waiter, holder):
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    play(cancel_both)
    assert failed(tmp_path) == [False, True]


@every_pool
def test_a_failed_health_check_makes_no_row_of_its_own(kind, play, tmp_path):
    errors = [sqlalchemy.exc.DisconnectionError()]

    def fail_once():
        if errors:
            raise errors.pop()

    async def one_checkout(pool):
        with suppress(sqlalchemy.exc.DisconnectionError):
            await pool.release(await pool.take())

    play(one_checkout, check=fail_once)
    assert failed(tmp_path) == [kind is asyncpg_pool]  # the others try again


@every_pool
def test_a_pool_that_is_watched_twice_has_one_row_for_each_checkout(play, tmp_path):
    async def crowd(pool):
        async def request():
            await pool.release(await pool.take())

        watch(pool.target, tmp_path)
        for _ in range(50):
            await asyncio.gather(*(request() for _ in range(4)))

    play(crowd)
    assert failed(tmp_path) == [False] * 200


@pytest.fixture
def engine(url, tmp_path):
    engine = sqlalchemy.create_engine(for_sqlalchemy(url), pool_size=1, max_overflow=0)
    watch(engine, tmp_path)
    yield engine
    engine.dispose()


def test_a_session_holds_nothing_before_its_first_query_or_while_it_waits(engine, tmp_path):
    def request():
        with Session(engine) as session:
            time.sleep(4 * STEP)
            asked = time.time()
            session.execute(sqlalchemy.text("SELECT pg_sleep(:s)"), {"s": STEP})
        return asked

    with ThreadPoolExecutor() as threads:
        with engine.connect():
            waiting = threads.submit(request)
            time.sleep(8 * STEP)
            released = time.time()
        asked = waiting.result()
    _, (start, hold) = rows(tmp_path)
    assert asked <= start + 1e-6
    assert STEP <= hold <= time.time() - released


def begin(engine):
    with suppress(sqlalchemy.exc.DataError), engine.begin() as connection:
        connection.exec_driver_sql("SELECT 1 / 0")


def invalidate(engine):
    with engine.connect() as connection:
        connection.invalidate()


def lose_the_server(engine):
    with pytest.raises(sqlalchemy.exc.OperationalError), engine.connect() as connection:
        connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")


def detach(engine):
    with engine.connect() as connection:
        connection.detach()


def leak(engine):
    engine.connect()
    gc.collect()


def dispose(engine):
    old = engine.pool
    with engine.connect():
        engine.dispose()
    old.dispose()  # it has taken that connection back


def raw(engine):
    engine.raw_connection().close()


def copy(engine):
    engine.execution_options(isolation_level="AUTOCOMMIT").connect().close()


@pytest.mark.parametrize(
    "use", [begin, raw, copy, invalidate, lose_the_server, detach, leak, dispose]
)
def test_each_way_through_sqlalchemy_makes_one_row(engine, tmp_path, use):
    use(engine)
    assert failed(tmp_path) == [False]
    watch(engine.execution_options(logging_token="copy"), tmp_path)
    engine.connect().close()
    assert failed(tmp_path) == [False, False]


def test_a_checkin_listener_that_is_added_later_is_part_of_the_hold(engine, tmp_path):
    sqlalchemy.event.listen(engine, "checkin", lambda *_: time.sleep(STEP))
    engine.connect().close()
    [(_, hold)] = rows(tmp_path)
    assert hold >= STEP


def test_a_refused_login_is_recorded_as_failed(url, tmp_path):
    engine = sqlalchemy.create_engine(for_sqlalchemy(url).replace("/library?", "/missing?"))
    watch(engine, tmp_path)
    with pytest.raises(sqlalchemy.exc.OperationalError, match='"missing" does not exist'):
        engine.connect()
    assert failed(tmp_path) == [True]


def test_sqlalchemys_logger_listeners_and_later_patches_still_work(engine, monkeypatch, caplog):
    seen, connect = [], sqlalchemy.QueuePool.connect
    sqlalchemy.event.listen(engine, "checkout", lambda *_: seen.append("listener"))
    monkeypatch.setattr(sqlalchemy.Pool, "connect", lambda p: seen.append("patch") or connect(p))
    with caplog.at_level(logging.DEBUG, "sqlalchemy.pool.impl.QueuePool"):
        engine.dispose()
        engine.connect().close()
    assert seen == ["patch", "listener"]
    assert "checked out from pool" in caplog.text


@pytest.mark.parametrize("driver", ["psycopg", "asyncpg"])
def test_an_async_session_and_a_leaked_async_connection(url, tmp_path, driver):
    async def main():
        address = url.replace("postgresql:", f"postgresql+{driver}:", 1).partition("?")[0]
        plain = {"psycopg": {"sslmode": "disable"}, "asyncpg": {"ssl": False}}[driver]
        engine = create_async_engine(address, connect_args=plain)
        watch(engine, tmp_path)
        opened = []
        sqlalchemy.event.listen(
            engine.pool, "connect", lambda _, entry: opened.append(entry.driver_connection)
        )
        async with AsyncSession(engine) as session:
            await session.execute(sqlalchemy.text("SELECT 1"))
        with pytest.warns(sqlalchemy.exc.SAWarning, match="garbage collector"):
            await engine.connect()
            gc.collect()
        await opened[0].close()  # the garbage collector cannot await this
        await engine.dispose()

    asyncio.run(main())
    assert failed(tmp_path) == [False, False]


@pytest.mark.parametrize("kind", [psycopg_pool.ConnectionPool, psycopg_pool.NullConnectionPool])
def test_each_way_through_psycopg_pool_makes_one_row(url, tmp_path, kind):
    with kind(url, max_size=4) as pool:
        watch(pool, tmp_path)
        with pytest.raises(psycopg.DataError), pool.connection() as connection:
            connection.execute("SELECT 1 / 0")
        with pool.connection() as connection:
            connection.close()
        pool.check()  # the pool's own use of its connections is no checkout
        late = pool.getconn()
    pool.putconn(late)
    with pytest.raises(psycopg_pool.PoolClosed):
        pool.getconn()
    assert failed(tmp_path) == [False, False, False, True]


def test_a_watched_psycopg_pool_still_ends_with_its_last_reference(url, tmp_path):
    pool = psycopg_pool.ConnectionPool(url, min_size=1, open=True)
    watch(pool, tmp_path)
    pool.putconn(pool.getconn())
    pool.close()
    gone = weakref.ref(pool)
    del pool
    assert gone() is None


def test_leaked_connections_do_not_fill_the_memory(url, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_IN_MEMORY", 3)
    with psycopg_pool.NullConnectionPool(url) as pool:
        watch(pool, tmp_path)
        leaked = [pool.getconn() for _ in range(10)]
        for connection in leaked:
            pool.putconn(connection)
    assert 1 <= len(rows(tmp_path)) <= 3  # the others were forgotten


def test_each_way_through_asyncpg_makes_one_row(url, tmp_path):
    async def main():
        pool = asyncpg.create_pool(url, min_size=0, max_size=1, max_queries=2)
        watch(pool, tmp_path)  # before it is awaited
        with pytest.raises(asyncpg.InterfaceError, match="not initialized"):
            await pool.fetch("SELECT 1")
        async with pool:
            assert await pool.fetchval("SELECT 7") == 7
            await pool.execute("SELECT 1")
            async with pool.acquire() as connection:
                await connection.close()
            (await pool.acquire()).terminate()  # and never released
            connection = await pool.acquire(timeout=30)
            await pool.release(connection)
            await pool.release(connection)

    asyncio.run(main())
    assert failed(tmp_path) == [True] + [False] * 5


def test_opening_an_asyncpg_connection_is_part_of_the_wait(url, tmp_path):
    opened = []

    async def slow_init(connection):
        await asyncio.sleep(4 * STEP)
        opened.append(time.time())

    async def main():
        async with asyncpg.create_pool(url, min_size=0, init=slow_init) as pool:
            watch(pool, tmp_path)
            await pool.execute("SELECT 1")
            return time.time()

    finished = asyncio.run(main())
    [(start, hold)] = rows(tmp_path)
    assert start < opened[0] - 4 * STEP
    assert hold <= finished - opened[0]
