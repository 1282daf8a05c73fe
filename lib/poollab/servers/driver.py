"""The Driver adapter with which a Pool manages psycopg's connections to PostgreSQL."""

import asyncio
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import ExecStatus, PipelineStatus, TransactionStatus
from psycopg.pq.abc import PGconn

from poollab.servers.machine import forget_pg_variables

Connection = psycopg.AsyncConnection[Any]


class PostgresDriver:
    """Opens `psycopg.AsyncConnection`s. The two options are psycopg's own.

    A setting that every caller wants goes in the URL, where a reset returns to it:
    `postgres.url(options="-c statement_timeout=5s")`.
    """

    def __init__(
        self, url: str, *, autocommit: bool = False, prepare_threshold: int | None = 5
    ) -> None:
        if not psycopg.conninfo.conninfo_to_dict(url).get("host"):
            raise ValueError("The URL names no host. Get one from a lab's server, with its url().")
        forget_pg_variables()
        self._url = url
        self._autocommit = autocommit
        self._prepare_threshold = prepare_threshold

    async def connect(self) -> Connection:
        connection = await psycopg.AsyncConnection.connect(self._url)
        await self._configure(connection)
        return connection

    async def is_alive(self, connection: Connection) -> bool:
        try:
            await _command(connection.pgconn, b"SELECT 1")
        except psycopg.Error:
            return False
        return True

    async def reset(self, connection: Connection) -> None:
        wire = connection.pgconn
        if (
            wire.transaction_status == TransactionStatus.ACTIVE
            or wire.pipeline_status != PipelineStatus.OFF
            or connection.lock.locked()
            or connection._num_transactions  # its exit would commit the next caller's work
        ):
            raise RuntimeError("The caller left a request or a `with` block unfinished.")
        # The server's side. DISCARD ALL is refused inside a transaction.
        if wire.transaction_status != TransactionStatus.IDLE:
            await _command(wire, b"ROLLBACK")
        await _command(wire, b"DISCARD ALL")
        while wire.notifies():
            pass
        # The client's side: row factory, adapters, handlers, the list of prepared statements and
        # more. Building the object afresh on the same socket cannot miss one.
        vars(connection).clear()
        psycopg.AsyncConnection.__init__(connection, wire)
        await self._configure(connection)

    async def close(self, connection: Connection) -> None:
        try:
            if connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
                # Closing alone would leave the query running on the server.
                with suppress(psycopg.Error):
                    await connection.cancel_safe(timeout=1)
        finally:
            await connection.close()

    async def _configure(self, connection: Connection) -> None:
        connection.prepare_threshold = self._prepare_threshold
        await connection.set_autocommit(self._autocommit)


async def _command(wire: PGconn, sql: bytes) -> None:
    """Run SQL beneath psycopg's cursors, where nothing that a caller changed applies.

    It also ends as soon as it is cancelled. `execute` would wait up to 10 s for a silent server.
    """
    loop, socket = asyncio.get_running_loop(), wire.socket
    readable = asyncio.Event()
    wire.send_query(sql)
    while True:
        while wire.is_busy():
            readable.clear()
            loop.add_reader(socket, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(socket)
            wire.consume_input()
        if (result := wire.get_result()) is None:
            return
        if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
            raise psycopg.OperationalError(result.get_error_message())
