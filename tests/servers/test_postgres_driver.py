import asyncio
import os
import signal
from contextlib import suppress

import pytest
from servers_support import on_a_loop

from poollab import Pool
from support.waiting import until

psycopg = pytest.importorskip("psycopg")

SESSION = """
SELECT current_user, pg_current_xact_id_if_assigned(), '{"a": 1}'::json, %s::text,
    (SELECT array_agg(name || setting ORDER BY name) FROM pg_settings),
    (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
    (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_cursors WHERE name <> ''),
    (SELECT count(*) FROM pg_listening_channels()),
    (SELECT count(*) FROM loan)
"""


async def one(connection, sql, *parameters, **options):
    return await (await connection.execute(sql, parameters or None, **options)).fetchone()


async def state(connection):
    """All that a borrower can see of a connection."""
    names = "autocommit isolation_level read_only deferrable row_factory cursor_factory"
    names += " server_cursor_factory prepare_threshold prepared_max"
    return (
        connection.info.transaction_status,
        [getattr(connection, name) for name in names.split()],
        sorted(vars(connection)),
        [note async for note in connection.notifies(timeout=0)],
        await one(connection, SESSION, 7),
    )


def committed(*statements):
    async def dirty(connection):
        for statement in statements:
            await connection.execute(statement)
        await connection.commit()

    return dirty


async def open_transaction(connection):
    await connection.execute("DELETE FROM loan")


async def failed_transaction(connection):
    with suppress(psycopg.errors.DivisionByZero):
        await connection.execute("SELECT 1 / 0")


async def transaction_options(connection):
    await connection.set_isolation_level(psycopg.IsolationLevel.SERIALIZABLE)
    await connection.set_read_only(True)
    await connection.set_deferrable(True)


async def autocommit(connection):
    await connection.set_autocommit(True)
    await connection.execute("BEGIN; DELETE FROM loan")


async def attributes(connection):
    connection.row_factory = psycopg.rows.dict_row
    connection.cursor_factory = psycopg.AsyncClientCursor
    connection.server_cursor_factory = psycopg.AsyncRawServerCursor
    connection.prepare_threshold, connection.prepared_max = 0, 1
    connection.note = "mine"


async def adapters(connection):
    class Nonsense(psycopg.adapt.Dumper):
        def dump(self, _):
            return b"nonsense"

    connection.adapters.register_dumper(int, Nonsense)
    psycopg.types.json.set_json_loads(len, connection)


async def prepared(connection):
    await one(connection, SESSION, 7, prepare=True)
    await connection.commit()


DIRT = {
    "setting": committed("SET work_mem = '9MB'", "SET client_encoding = 'LATIN1'"),
    "role": committed("SET SESSION AUTHORIZATION pg_monitor"),
    "temp table": committed("CREATE TEMP TABLE loan (n int)"),
    "advisory lock": committed("SELECT pg_advisory_lock(1)"),
    "PREPARE": committed("PREPARE mine AS SELECT 1"),
    "held cursor": committed("DECLARE mine CURSOR WITH HOLD FOR SELECT 1"),
    "notification": committed("LISTEN news", "NOTIFY news"),
} | {
    dirty.__name__: dirty
    for dirty in (
        open_transaction,
        failed_transaction,
        transaction_options,
        autocommit,
        attributes,
        adapters,
        prepared,
    )
}


@pytest.mark.parametrize("dirt", DIRT)
@on_a_loop
async def test_the_next_borrower_gets_the_same_connection_as_new(postgres, dirt):
    async with Pool(postgres.driver(), 1, timeout=30) as pool:
        async with pool.connection() as connection:
            new = await state(connection)
        for _ in range(3):
            async with pool.connection() as connection:
                await DIRT[dirt](connection)
            async with pool.connection() as connection:
                assert await state(connection) == new
        assert pool.stats.opened == 1


@on_a_loop
async def test_an_earlier_borrowers_handlers_hear_nothing(postgres):
    heard = []
    noisy = "LISTEN news; NOTIFY news; DROP TABLE IF EXISTS absent"
    async with Pool(postgres.driver(autocommit=True), 1, timeout=30) as pool:
        async with pool.connection() as connection:
            connection.add_notice_handler(heard.append)
            connection.add_notify_handler(heard.append)
            await connection.execute(noisy)
        assert len(heard) == 2
        async with pool.connection() as connection:
            await connection.execute(noisy)
        assert len(heard) == 2 and pool.stats.opened == 1


@on_a_loop
async def test_a_reset_returns_to_the_drivers_own_options(postgres):
    from poollab.servers.driver import PostgresDriver

    url = postgres.url(options="-c statement_timeout=7s")
    async with Pool(PostgresDriver(url, autocommit=True, prepare_threshold=None), 1) as pool:
        for _ in range(2):
            async with pool.connection() as connection:
                assert (connection.autocommit, connection.prepare_threshold) == (True, None)
                assert await one(connection, "SHOW statement_timeout") == ("7s",)
                await connection.execute("SET statement_timeout = 0")
    with pytest.raises(ValueError, match="names no host"):
        PostgresDriver("")


SLOW = "SELECT 'theirs', pg_sleep(600)"


async def cancelled(pool):
    with suppress(TimeoutError):
        async with asyncio.timeout(0.05), pool.connection() as connection:
            await connection.execute(SLOW)


async def timeout_raised(pool):
    with suppress(TimeoutError):
        async with pool.connection() as connection, asyncio.timeout(0.05):
            await connection.execute(SLOW)


async def timeout_caught(pool):
    async with pool.connection() as connection:
        with suppress(TimeoutError):
            await asyncio.wait_for(connection.execute(SLOW), 0.05)


async def reply_unread(pool):
    async with pool.connection() as connection:
        connection.pgconn.send_query(SLOW.encode())
        await asyncio.sleep(0.05)


@pytest.mark.parametrize("abandon", [cancelled, timeout_raised, timeout_caught, reply_unread])
@on_a_loop
async def test_the_next_borrower_gets_its_own_reply(postgres, abandon):
    async with Pool(postgres.driver(autocommit=True), 1, min_size=1, timeout=30) as pool:
        await abandon(pool)
        async with pool.connection() as connection:
            assert await one(connection, "SELECT 'mine'") == ("mine",)
    until(lambda: not postgres.query("SELECT 1 FROM pg_stat_activity WHERE query = %s", [SLOW]))


@pytest.mark.parametrize("block", ["transaction", "pipeline"])
@on_a_loop
async def test_a_connection_inside_a_block_is_not_lent_again(postgres, block):
    async with Pool(postgres.driver(), 1, timeout=30) as pool:
        async with pool.connection() as connection:
            unfinished = getattr(connection, block)()
            await unfinished.__aenter__()
        assert connection.closed and pool.stats.discarded == 1
        with suppress(psycopg.Error):
            await unfinished.__aexit__(None, None, None)


@on_a_loop
async def test_a_reset_that_the_server_never_answers_is_given_up(postgres):
    driver = postgres.driver()
    connection = await driver.connect()
    pid = connection.info.backend_pid
    os.kill(pid, signal.SIGSTOP)
    try:
        reset = asyncio.create_task(driver.reset(connection))
        await asyncio.sleep(0.05)
        reset.cancel()
        await asyncio.sleep(0)
        assert reset.cancelled()
        await driver.close(connection)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert connection.closed


@on_a_loop
async def test_a_pool_recovers_from_a_restart(postgres):
    async with Pool(postgres.driver(), 2, min_size=2, timeout=30) as pool:
        await asyncio.to_thread(postgres.restart)
        await asyncio.sleep(0.6)
        async with pool.connection() as connection:
            assert await one(connection, "SELECT 1") == (1,)
        assert pool.stats.dead == 2
