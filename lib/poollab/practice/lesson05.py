"""Checks for lesson 05, on session state. Each works on a database of its own."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from itertools import combinations
from pathlib import Path
from typing import Any

from poollab import library
from poollab.pool import Pool
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._pools import require_released
from poollab.practice._values import plain, shown
from poollab.sqlite_watch import WatchedConnection

Borrower = Callable[[Any], object]

# In an order that lets one borrower do them all.
LEFTOVERS = {
    "a temp table": "CREATE TEMP TABLE basket (book_id)",
    "a temp table with a space in its name": 'CREATE TEMP TABLE "late fees" (pence)',
    "a temp table with a quotation mark in its name": """CREATE TEMP TABLE [12" o'c] (title)""",
    "a temp view that LIKE 'sqlite_%' matches": "CREATE TEMP VIEW sqlite3 AS SELECT * FROM book",
    "a temp view named `member [old]`": 'CREATE TEMP VIEW "member [old]" AS SELECT 1',
    "a temp table with AUTOINCREMENT, for which SQLite adds a table of its own": (
        "CREATE TEMP TABLE ticket (id INTEGER PRIMARY KEY AUTOINCREMENT, card UNIQUE)"
    ),
    "a temp table with an index": "CREATE TEMP TABLE tag (word); CREATE INDEX words ON tag (word)",
    "two temp tables joined by a FOREIGN KEY": (
        "CREATE TEMP TABLE club (id INTEGER PRIMARY KEY); INSERT INTO club VALUES (1);"
        "CREATE TEMP TABLE reader (id REFERENCES club); INSERT INTO reader VALUES (1); COMMIT"
    ),
    "two attached databases": "ATTACH ':memory:' AS a; ATTACH ':memory:' AS temp2",
    "an attached database with quotation marks in its name": """ATTACH '' AS [main "o'c"]""",
    "foreign_keys on": "PRAGMA foreign_keys = ON",
    "an open transaction": "UPDATE loan SET return_date = '2025-05-01'",
    "a half-read cursor": "SELECT title FROM book",
    "query_only on": "PRAGMA query_only = ON",
}


@exercise
def check_return_book(return_book: Callable[..., Any]) -> str:
    path = library.build()

    async def trial(loan_id: int) -> None:
        async with Pool(library.SQLiteDriver(path), size=1) as pool:
            try:
                await return_book(pool, loan_id)
            except sqlite3.ProgrammingError as error:
                if "closed" in str(error):
                    raise Wrong("The connection is no longer yours. Commit in the block.") from None
                raise
            finally:
                require_released(pool, "return_book has ended", "Keep the `async with` block.")

    for loan_id in (4, 5, 3):
        before = _loans(library.build(path))
        with trying(f"return_book(pool, {loan_id})"):
            briefly(trial(loan_id))
            after = _loans(path)
            if loan_id not in after:
                raise Wrong("The loan was deleted. It should stay, with a return date.")
            if others := [n for n in before if n != loan_id and after.get(n, ...) != before[n]]:
                raise Wrong(f"Loan {others[0]} changed. Only loan {loan_id} should change.")
            if after[loan_id] is None:
                raise Wrong(
                    f"The book is still out: loan {loan_id} has no return date. A change that "
                    "is not committed is rolled back when the connection is released."
                )
    with _connection(path) as connection:
        connection.execute("DROP TABLE loan")
    with trying("return_book(pool, 4), where the UPDATE fails"), suppress(sqlite3.Error):
        briefly(trial(4))
        raise Wrong("It returned as if the book were back. Let the error through.")
    return "The change is committed while the connection is still yours, so it lasts."


@exercise
def check_reset(reset: Borrower) -> str:
    path = library.build()
    loans, contents = _loans(path), path.read_bytes()
    mixtures = [names for count in (0, 1, 2) for names in combinations(LEFTOVERS, count)]
    for names in [*mixtures, tuple(LEFTOVERS)]:
        left = "everything at once" if len(names) > 2 else ", and ".join(names) or "nothing"
        statements = [sql.strip() for name in names for sql in LEFTOVERS[name].split(";")]
        with trying("; ".join(statements) or "a new connection"), _connection(path) as connection:
            cursors = [connection.execute(sql) for sql in statements]
            try:
                plain(reset(connection))
                found, _ = next(_traces(connection, path), (None, None))
            except sqlite3.Error as error:
                raise Wrong(
                    f"The borrower left {left}, and your reset led to an error ({error}). "
                    "Look at your quoting, at which names you drop, and at the order of steps."
                ) from None
            if found:
                raise Wrong(f"The borrower left {left}, and the next one finds {found}.")
            cursors.clear()  # kept until now: Python closes a cursor that nothing refers to
            if _loans(path) != loans:
                raise Wrong("Your reset committed the borrower's abandoned work. Roll back first.")
        if path.read_bytes() != contents:
            raise Wrong(f"The borrower left {left}, and your reset changed the database itself.")
    return "Your reset clears all of that in place. The next exercise asks what it misses."


@exercise
def check_trace(leave: Borrower, look: Borrower, steps: Iterable[Borrower]) -> str:
    path, steps, used = library.build(), list(steps), []

    def seen_after(*borrowers: Borrower) -> object:
        with _connection(path) as connection:
            used.append(connection)  # so that no two have the same id()
            for borrower in borrowers:
                plain(borrower(connection))
            try:
                seen = look(connection)
                # To `plain` a tuple is a list, but here that may be the difference.
                return seen if isinstance(seen, tuple | list) else plain(seen)
            except NotImplementedError, Wrong:
                raise
            except Exception as error:  # an error that only one of them gets is a difference too
                return f"an error: {error}"

    def reset(connection: sqlite3.Connection) -> None:
        try:
            for step in steps:
                step(connection)
        except (sqlite3.Error, LookupError) as error:
            raise Wrong(
                f"After `leave`, the reset raised {error!r}, so a pool would discard the "
                "connection. Find something that the reset does not notice."
            ) from None

    def full_reset(connection: sqlite3.Connection) -> None:
        factories = connection.row_factory, connection.text_factory
        connection.row_factory, connection.text_factory = None, str  # for the check's own queries
        with suppress(sqlite3.Error):
            for _, undo in _traces(connection, path):
                connection.execute(undo)
        connection.row_factory, connection.text_factory = factories

    fresh = seen_after()
    if fresh != seen_after():
        raise Wrong("`look` differs even between two fresh connections. Return a plain value.")
    found = seen_after(leave, reset)
    if seen_after() != fresh:
        raise Wrong("A fresh connection sees that too: you changed the database or a variable.")
    gives = f"After the reset `look` gives {shown(found)}"
    if found == fresh:
        raise Wrong(f"{gives}, just as it does on a fresh connection.")
    clean = fresh, seen_after(full_reset)  # the check's own queries can leave a trace too
    for undo, known in [
        ([full_reset], "state which exercise 2 deals with"),
        ([full_reset, _clear_last_id], "the last id, which the lesson has shown you"),
    ]:
        library.build(path)  # `leave` may have committed something that it cannot do twice
        if seen_after(leave, reset, *undo) in clean:
            raise Wrong(f"{gives}. That is {known}. Find something else.")
    library.build(path)
    if seen_after(reset) == found:
        raise Wrong(f"{gives}, even if `leave` is not called. `leave` must make the difference.")
    return f"{gives}, where a fresh connection gives {shown(fresh)}."


def _clear_last_id(connection: sqlite3.Connection) -> None:
    with suppress(sqlite3.Error):
        connection.execute("SAVEPOINT zero")
        connection.execute("INSERT INTO book VALUES (0, '', '')")
        connection.execute("ROLLBACK")


def _traces(connection: sqlite3.Connection, path: Path) -> Iterator[tuple[str, str]]:
    """What is still there of the things that exercise 2 lists, and the SQL to clear each."""
    if connection.in_transaction:
        yield "a transaction still open", "ROLLBACK"
    with _connection(path) as writer:
        try:
            writer.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            yield "the file locked by a half-read cursor", ""
    for setting in ("query_only", "foreign_keys"):
        if connection.execute(f"PRAGMA {setting}").fetchall() != [(0,)]:
            yield f"{setting} still on", f"PRAGMA {setting} = OFF"
    quoted = """name, printf('"%w"', name)"""
    temp = connection.execute(f"SELECT type, {quoted} FROM sqlite_temp_master")
    for kind, name, safe in temp.fetchall():
        if kind in ("table", "view") and not name.startswith("sqlite_"):
            yield f"the temp {kind} {name!r}", f"DROP {kind} temp.{safe}"
    attached = connection.execute(f"SELECT {quoted} FROM pragma_database_list WHERE seq > 1")
    for name, safe in attached.fetchall():
        yield f"{name!r} still attached", f"DETACH {safe}"


def _loans(path: Path) -> dict[int, str | None]:
    with _connection(path) as connection:
        return dict(connection.execute("SELECT loan_id, return_date FROM loan"))


def _connection(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    return closing(library.connect(path, timeout=0, factory=WatchedConnection))
