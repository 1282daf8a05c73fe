"""The modelled database, with what an engineer on call looks at: sessions, locks and timeouts.

It stores no rows and reads no SQL but BEGIN and COMMIT: the text is only shown. The states and
the error messages are PostgreSQL's. Unlike there, a failed statement ends its transaction.
"""

import asyncio
from collections import defaultdict
from contextlib import nullcontext
from typing import Any

from poollab import _validate
from poollab.clock import now
from poollab.database_model import Database
from poollab.model import Connection
from poollab.show import Table

ACTIVE, IN_TRANSACTION, IDLE = "active", "idle in transaction", "idle"


class NotFound(LookupError):
    """For a handler to raise when a request names a row that is not there."""


class StatementTimeout(TimeoutError):
    """The server stopped a statement. The session lives on."""


class WatchedDatabase:
    """A Driver that lends Sessions. Other options are those of `Database`."""

    def __init__(
        self,
        *,
        cores: int,
        statement_timeout: float | None = None,
        idle_in_transaction_timeout: float | None = None,
        **options: Any,
    ) -> None:
        self.statement_timeout = _validate.seconds_or_none("statement_timeout", statement_timeout)
        self.idle_in_transaction_timeout = _validate.seconds_or_none(
            "idle_in_transaction_timeout", idle_in_transaction_timeout
        )
        self.server = Database(cores=cores, **options)
        self.sessions: list[Session] = []
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.most_open = 0
        self._cores = cores

    @property
    def cpu(self) -> float:
        """The percentage of the cores that are at work now."""
        return 100 * min(1, self.server.running / self._cores)

    @property
    def logins(self) -> int:
        """Attempts so far, whether they were let in or refused."""
        return len(self.server.opened_at) + self.server.refused

    def activity(self) -> Table:
        """The sessions now, like ones together, as a query on pg_stat_activity would show them."""
        ages = defaultdict(list)
        for session in self.sessions:
            state = f"{session.state} (waiting for a lock)" if session.blocked else session.state
            ages[state, session.client, session.last_statement].append(now() - session.since)
        rows = [
            [len(group), state, round(max(group), 1), client, statement or None]
            for (state, client, statement), group in sorted(ages.items())
        ]
        header = ["Sessions", "State", "Longest (s)", "Client", "Latest statement"]
        return Table(header, rows, title=f"The database's sessions at {now():g} s")

    async def connect(self) -> Session:
        session = Session(self, await self.server.connect())
        self.sessions.append(session)
        self.most_open = max(self.most_open, len(self.sessions))
        return session

    async def is_alive(self, connection: Session) -> bool:
        return not connection.ended_by

    async def reset(self, connection: Session) -> None:
        connection.raise_if_ended()
        connection.settle(in_transaction=False)

    async def close(self, connection: Session) -> None:
        connection.end("its client")


class Session:
    """One connection, as the server sees it."""

    def __init__(self, database: WatchedDatabase, backend: Connection) -> None:
        self.client = "service"
        self.state, self.since, self.last_statement = IDLE, now(), ""
        self.blocked = False
        self.ended_by = ""
        self._database, self._backend = database, backend
        self._held: list[asyncio.Lock] = []
        self._idle_timer: asyncio.TimerHandle | None = None

    async def execute(self, sql: str, work: float = 0.0, *, lock: str | None = None) -> None:
        """Take the named lock, to the end of the transaction, and do `work` seconds on a core."""
        self.raise_if_ended()
        stays_open = sql == "BEGIN" or (self.state == IN_TRANSACTION and sql != "COMMIT")
        self._enter(ACTIVE)
        self.last_statement = sql
        limit = self._database.statement_timeout
        try:
            async with asyncio.timeout(limit) if limit else nullcontext():  # timeout(None) is slow
                if lock and (wanted := self._database.locks[lock]) not in self._held:
                    self.blocked = True
                    await wanted.acquire()
                    self.blocked = False
                    self._held.append(wanted)
                if work:
                    await self._backend.query(work)
        except TimeoutError:
            stays_open = False
            raise StatementTimeout("canceling statement due to statement timeout") from None
        finally:
            self.blocked = False
            self.settle(in_transaction=stays_open)

    def settle(self, *, in_transaction: bool) -> None:
        """Wait for the client's next statement. Outside a transaction, no lock is kept."""
        self._enter(IN_TRANSACTION if in_transaction else IDLE)
        if not in_transaction:
            while self._held:
                self._held.pop().release()
        elif limit := self._database.idle_in_transaction_timeout:
            loop = asyncio.get_running_loop()
            self._idle_timer = loop.call_later(limit, self.end, "idle-in-transaction timeout")

    def end(self, cause: str) -> None:
        if not self.ended_by:
            self.ended_by = cause
            self.settle(in_transaction=False)
            self._database.sessions.remove(self)
            self._database.server.connections.discard(self._backend)

    def raise_if_ended(self) -> None:
        if self.ended_by:
            raise ConnectionResetError(f"terminating connection due to {self.ended_by}")

    def _enter(self, state: str) -> None:
        self.state, self.since = state, now()
        if self._idle_timer:
            self._idle_timer.cancel()
