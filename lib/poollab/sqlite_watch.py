"""A SQLite connection that notices when it stops being as new."""

import sqlite3
import weakref
from collections.abc import Callable
from typing import Any

_LEAVES_NO_TRACE = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
    sqlite3.SQLITE_TRANSACTION,  # these two are undone by a rollback
    sqlite3.SQLITE_SAVEPOINT,
}

# Any other method counts as a change, so one that a later Python adds is safe too.
_HARMLESS_METHODS = {"commit", "rollback", "getlimit", "getconfig", "iterdump"}


class WatchedConnection(sqlite3.Connection):
    changes: set[str]
    _cursors: weakref.WeakSet[sqlite3.Cursor]
    _authorizer: Callable[..., int] | None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        vars(self).update(changes=set(), _cursors=weakref.WeakSet(), _authorizer=None)

    def start_watching(self) -> None:
        """Take the connection as it is now to be as new."""
        self.close_cursors()
        self.set_authorizer(self._authorizer)
        self.changes.clear()

    def set_authorizer(self, authorizer_callback: Callable[..., int] | None) -> None:
        # SQLite asks the authorizer about each step of a statement, as it compiles it.
        changes = self.changes

        def watch(action: int, *details: str | None) -> int:
            if action not in _LEAVES_NO_TRACE:
                changes.add("SQL that does more than read")
            if authorizer_callback:
                return authorizer_callback(action, *details)
            return sqlite3.SQLITE_OK

        self._authorizer = authorizer_callback
        super().set_authorizer(watch)

    def __setattr__(self, name: str, value: object) -> None:
        self.changes.add(name)
        super().__setattr__(name, value)

    # A half-read cursor keeps its lock through a rollback, and even through close().

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        cursor = super().cursor(*arguments, **options)
        self._cursors.add(cursor)
        return cursor

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return self.cursor().executescript(script)

    def close_cursors(self) -> None:
        for cursor in self._cursors:
            cursor.close()
        self._cursors.clear()

    def close(self) -> None:
        self.close_cursors()
        super().close()


def _noting_its_use(name: str) -> Callable[..., Any]:
    def method(self: WatchedConnection, *arguments: Any, **options: Any) -> Any:
        self.changes.add(f"{name}()")
        return getattr(sqlite3.Connection, name)(self, *arguments, **options)

    return method


for _name, _member in vars(sqlite3.Connection).items():
    _known = _name.startswith("_") or _name in _HARMLESS_METHODS or _name in vars(WatchedConnection)
    if callable(_member) and not _known:
        setattr(WatchedConnection, _name, _noting_its_use(_name))
