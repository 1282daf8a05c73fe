"""The lending library's database, and a Driver adapter for SQLite."""

import datetime
import os
import random
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

from poollab import _validate, scratch
from poollab.sqlite_watch import WatchedConnection

COUNT_OUT = "SELECT count(*) FROM loan WHERE return_date IS NULL"

# SQLite keeps four bytes of its header, at offset 68, for a program to mark its own files.
_MARK = int.from_bytes(b"pool")
MOST_LOANS = 10_000_000


def build(path: str | os.PathLike[str] | None = None, *, loans: int | None = None) -> Path:
    """Build library.db, with 5 loans or with `loans` seeded ones, and return its path.

    With no path, it goes in a folder of its own that is removed when Python ends. A database that
    this function built earlier is put back as new. Any other file is left alone.
    """
    if loans is not None and _validate.count("loans", loans) > MOST_LOANS:
        raise ValueError(f"loans must be at most {MOST_LOANS:,}, not {loans:,}")
    if path is None:
        path = scratch.folder() / "library.db"
    path = Path(path).resolve()
    if path.exists() and not _is_ours(path):
        raise FileExistsError(f"{path} is not a database that poollab built. Choose another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Built aside, so that an interruption leaves no half-made database.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft.db")
        with closing(sqlite3.connect(draft)) as database:
            _fill(database, loans)
            if path.exists():
                _copy_over(database, path)
                return path
        draft.replace(path)
    return path


def connect(path: str | os.PathLike[str], **options: Any) -> sqlite3.Connection:
    """`sqlite3.connect`, except that a missing file is an error and not a new, empty database."""
    try:
        # Made absolute, since to SQLite "" and ":memory:" also ask for an empty database.
        uri = f"file:{quote(bytes(Path(path).absolute()), safe='')}?mode=rw"
        connection: sqlite3.Connection = sqlite3.connect(uri, uri=True, **options)
    except sqlite3.OperationalError:
        if Path(path).is_file():
            raise
        message = f"There is no database at {path}. Make one with poollab.library.build(path)."
        raise FileNotFoundError(message) from None
    return connection


def _is_ours(path: Path) -> bool:
    # Asked through SQLite: closing a file opened by other means would drop this process's locks.
    try:
        with closing(connect(path, timeout=0)) as database:
            (mark,) = database.execute("PRAGMA application_id").fetchone()
    except (sqlite3.DatabaseError, FileNotFoundError) as error:
        _refuse_if_locked(path, getattr(error, "sqlite_errorcode", 0))
        return False
    return bool(mark == _MARK)


def _refuse_if_locked(path: Path, status: int) -> None:
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError(
            f"{path} is locked. Close the connection that is using it, then build it again."
        )


def _copy_over(database: sqlite3.Connection, path: Path) -> None:
    """Unlike swapping the files, this is safe while connections to the old one are open."""
    with closing(connect(path, timeout=0)) as old:
        database.backup(old, progress=lambda status, *_: _refuse_if_locked(path, status))


def _fill(database: sqlite3.Connection, loans: int | None) -> None:
    script = resources.files("poollab_data").joinpath("library.sql").read_text(encoding="utf-8")
    database.executescript(f"BEGIN; PRAGMA application_id = {_MARK}; {script}")
    if loans is not None:
        last = 5 + loans // 20
        books = ((n, f"Volume {n}", "Anonymous") for n in range(6, last + 1))
        members = ((n, f"C-{n:04}", "2024-01-01") for n in range(4, last + 1))
        database.execute("DELETE FROM loan")
        database.executemany("INSERT INTO book VALUES (?, ?, ?)", books)
        database.executemany("INSERT INTO member VALUES (?, ?, ?)", members)
        database.executemany("INSERT INTO loan VALUES (?, ?, ?, ?, ?)", _seeded_loans(loans, last))
    database.commit()


def _seeded_loans(count: int, last_id: int) -> Iterator[tuple[object, ...]]:
    draw = random.Random(0).random
    days = [str(datetime.date(2025, 2, 1) + datetime.timedelta(day)) for day in range(400)]
    for loan_id in range(1, count + 1):
        book, member, day = 1 + int(draw() * last_id), 1 + int(draw() * last_id), int(draw() * 365)
        returned = None if draw() < 0.1 else days[day + 1 + int(draw() * 28)]
        yield loan_id, book, member, days[day], returned


class SQLiteDriver:
    """Opens connections to one SQLite file. `setup` is called on each new one.

    A borrower can change dozens of things about a connection, and some, such as what
    `last_insert_rowid()` returns, cannot be put back. So this adapter only notices whether a
    borrower did anything but read. If so, reset raises, and the pool opens a new connection.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        setup: Callable[[sqlite3.Connection], object] | None = None,
    ) -> None:
        self.path = Path(path).resolve()
        self._setup = setup

    async def connect(self) -> WatchedConnection:
        # Waiting for a lock would block the loop, and so the very task that holds the lock.
        connection = connect(self.path, timeout=0, factory=WatchedConnection)
        assert isinstance(connection, WatchedConnection)
        try:
            if self._setup:
                self._setup(connection)
                connection.commit()
            connection.start_watching()
        except BaseException:
            connection.close()
            raise
        return connection

    async def is_alive(self, connection: WatchedConnection) -> bool:
        try:
            connection.execute("SELECT 1").close()
        except sqlite3.Error:
            return False
        return True

    async def reset(self, connection: WatchedConnection) -> None:
        if connection.changes:
            raise RuntimeError(f"The borrower used {', '.join(sorted(connection.changes))}.")
        connection.close_cursors()
        connection.rollback()
        if connection.in_transaction:  # rollback() does nothing if `setup` turned autocommit on
            raise RuntimeError("The borrower left a transaction that rollback() did not end.")

    async def close(self, connection: WatchedConnection) -> None:
        connection.close()
