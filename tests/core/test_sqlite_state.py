"""Nothing that one borrower does to a SQLite connection reaches the next."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from core_support import simulated, started

from poollab import Pool, library

RETURN_ALL = "UPDATE loan SET return_date = '2025-05-01'"
PRAGMAS = [
    "busy_timeout",
    "cache_size",
    "database_list",
    "foreign_keys",
    "journal_mode",
    "locking_mode",
    "query_only",
    "recursive_triggers",
    "synchronous",
]
PROBES = [
    library.COUNT_OUT,
    "SELECT name FROM sqlite_temp_master",
    "SELECT upper('a'), 'a' LIKE 'A', 'a' = 'b' COLLATE NOCASE, count(*) FROM book",
    "SELECT last_insert_rowid(), changes(), total_changes()",
    *(f"PRAGMA {name}" for name in PRAGMAS),
]


@pytest.fixture
def path(tmp_path):
    return library.build(tmp_path / "library.db")


def state_of(connection):
    return [
        connection.in_transaction,
        connection.isolation_level,
        connection.autocommit,
        getattr(connection, "note", None),
        connection.getlimit(sqlite3.SQLITE_LIMIT_LENGTH),
        *(connection.execute(probe).fetchall() for probe in PROBES),
    ]


def assert_unlocked(path):
    with closing(library.connect(path, timeout=0)) as other:
        other.execute("BEGIN EXCLUSIVE")


def sql(*statements):
    return lambda connection: [connection.execute(statement) for statement in statements]


def setting(name, value):
    return lambda connection: setattr(connection, name, value)


def half_read(cursor):
    cursor.execute("SELECT * FROM loan").fetchone()
    return cursor


def refuse_the_rollback(connection):
    connection.execute(RETURN_ALL)
    connection.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)


def hide_from_the_watch(connection):
    connection.set_authorizer(None)
    connection.execute("PRAGMA foreign_keys = ON")


def swap_the_database(connection):
    with closing(sqlite3.connect(":memory:")) as other:
        other.execute("CREATE TABLE other (x)")
        connection.deserialize(other.serialize())


class Seven:
    def step(self):
        pass

    def finalize(self):
        return 7


DIRT = {
    "transaction": sql("BEGIN", library.COUNT_OUT),
    "write lock": sql("BEGIN IMMEDIATE"),
    "uncommitted write": sql(RETURN_ALL),
    "savepoint": sql("SAVEPOINT mine", library.COUNT_OUT),
    "write in a savepoint": sql("SAVEPOINT mine", RETURN_ALL),
    "last rowid": sql("INSERT INTO book VALUES (99, 'Emma', 'Jane Austen')", "ROLLBACK"),
    "temp table": sql("CREATE TEMP TABLE secret AS SELECT 42"),
    "temp view": sql("CREATE TEMP VIEW loan AS SELECT NULL AS return_date"),
    "temp trigger": sql("CREATE TEMP TRIGGER spy AFTER UPDATE ON loan BEGIN SELECT 1; END"),
    "attached database": sql("ATTACH ':memory:' AS extra"),
    "pragma": sql("PRAGMA foreign_keys = ON"),
    "busy timeout": sql("PRAGMA busy_timeout = 9"),
    "exclusive locking": sql("PRAGMA locking_mode = EXCLUSIVE", library.COUNT_OUT),
    "query_only over a temp table": sql("CREATE TEMP TABLE secret (x)", "PRAGMA query_only = ON"),
    "script": lambda c: c.executescript(f"PRAGMA cache_size = 7; BEGIN; {RETURN_ALL}"),
    "executemany": lambda c: c.executemany("DELETE FROM loan WHERE loan_id = ?", [[3], [4]]),
    "row factory": setting("row_factory", lambda *_: "a row"),
    "text factory": setting("text_factory", bytes),
    "isolation level": setting("isolation_level", None),
    "attribute": setting("note", "mine"),
    "limit": lambda c: c.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 5000),
    "progress handler": lambda c: c.set_progress_handler(lambda: 1, 1),
    "authorizer": refuse_the_rollback,
    "authorizer removed": hide_from_the_watch,
    "function": lambda c: c.create_function("upper", 1, lambda _: "mine"),
    "aggregate": lambda c: c.create_aggregate("count", 0, Seven),
    "collation": lambda c: c.create_collation("NOCASE", lambda *_: 0),
    "deserialize": swap_the_database,
    "half-read cursor": lambda c: half_read(c.cursor()),
    "half-read execute": lambda c: c.execute("SELECT * FROM loan"),
    "half-read cursor of a script": lambda c: half_read(c.executescript("SELECT 1")),
    "half-read cursor over a write": lambda c: half_read(c.executemany(RETURN_ALL, [[]])),
    "blob": lambda c: c.blobopen("book", "title", 1),
    "closed": lambda c: c.close(),
    "autocommit": setting("autocommit", False),
    "setconfig": lambda c: c.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_FKEY),
}


@pytest.mark.parametrize("dirty", DIRT.values(), ids=DIRT)
@simulated
async def test_the_next_borrower_gets_a_connection_equal_to_a_fresh_one(dirty, path):
    with closing(library.connect(path, timeout=0)) as fresh:
        as_new = state_of(fresh)
    async with Pool(library.SQLiteDriver(path), 1) as pool:
        async with pool.connection() as connection:
            kept = dirty(connection)  # so that the garbage collector does not do the reset's work
        assert_unlocked(path)
        async with pool.connection() as connection:
            assert state_of(connection) == as_new
        del kept


@simulated
async def test_a_trace_callback_does_not_see_the_next_borrowers_queries(path):
    seen = []
    async with Pool(library.SQLiteDriver(path), 1) as pool:
        async with pool.connection() as connection:
            connection.set_trace_callback(seen.append)
        async with pool.connection() as connection:
            connection.execute(library.COUNT_OUT)
    assert library.COUNT_OUT not in seen


@simulated
async def test_a_connection_that_was_only_read_from_is_lent_again(path):
    async with Pool(library.SQLiteDriver(path), 1) as pool:
        for _ in range(3):
            async with pool.connection() as connection:
                assert isinstance(connection, sqlite3.Connection)
                connection.execute("BEGIN")
                assert connection.execute(library.COUNT_OUT).fetchone() == (3,)
            await asyncio.sleep(1)
        assert (pool.stats.opened, pool.stats.checks) == (1, 2)


@simulated
async def test_committed_work_stays_and_cancelled_work_does_not(path):
    async def delete_all():
        async with pool.connection() as connection:
            connection.execute("DELETE FROM loan")
            await asyncio.sleep(1)

    async with Pool(library.SQLiteDriver(path), 1) as pool:
        async with pool.connection() as connection:
            connection.execute("DELETE FROM loan WHERE loan_id = 5")
            connection.commit()
        (await started(delete_all())).cancel()
        async with pool.connection() as connection:
            assert connection.execute(library.COUNT_OUT).fetchone() == (2,)


@simulated
async def test_every_borrower_gets_the_settings_of_the_setup_hook(path):
    def setup(connection):
        connection.execute("PRAGMA foreign_keys = ON")
        connection.row_factory = sqlite3.Row

    async with Pool(library.SQLiteDriver(path, setup), 1) as pool:
        async with pool.connection() as connection:
            assert connection.execute("SELECT 1 AS one").fetchone()["one"] == 1
        assert pool.stats.discarded == 0
        for _ in range(2):
            async with pool.connection() as connection:
                assert connection.execute("PRAGMA foreign_keys").fetchone()[0] == 1
                connection.execute("PRAGMA foreign_keys = OFF")


@simulated
async def test_a_statement_cached_by_the_setup_hook_is_still_noticed(path):
    off, on = "PRAGMA foreign_keys = OFF", "PRAGMA foreign_keys = ON"
    async with Pool(library.SQLiteDriver(path, sql(off, on)), 1) as pool:
        async with pool.connection() as connection:
            connection.execute(off)
        assert pool.stats.discarded == 1


@pytest.mark.parametrize("setup", [setting("isolation_level", None), setting("autocommit", True)])
@simulated
async def test_no_transaction_outlives_a_loan_when_setup_turns_autocommit_on(setup, path):
    async with Pool(library.SQLiteDriver(path, setup), 1) as pool:
        async with pool.connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
        assert_unlocked(path)


@simulated
async def test_an_error_in_the_setup_hook_reaches_the_caller(path):
    with pytest.raises(sqlite3.OperationalError, match="syntax error"):
        await Pool(library.SQLiteDriver(path, sql("BEGIN EXCLUSIVE", "nonsense")), 1).acquire()
    assert_unlocked(path)
