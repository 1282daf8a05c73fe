"""State that a borrower can leave on a PostgreSQL session: how to make it, and how to find it."""

from typing import Any

import psycopg

Connection = psycopg.Connection[Any]

# Session state, a statement that leaves it, and a query that has rows while it is there.
# The first four are those of the labs.
LEFTOVERS = {
    "a changed setting": (
        "SET {setting} = {n}000",
        "SELECT FROM pg_settings WHERE source = 'session' AND setting <> reset_val"
        " AND name <> 'application_name'",  # which PgBouncer sets for each client
    ),
    "the temporary table": (
        "CREATE TEMP TABLE scratch_{n} ()",
        "SELECT FROM pg_class WHERE relnamespace = pg_my_temp_schema()",
    ),
    "the advisory lock": (
        "SELECT pg_advisory_lock({n}), pg_advisory_lock({n})",  # one unlock does not release it
        "SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
    ),
    "the subscription made by LISTEN": ("LISTEN news_{n}", "SELECT pg_listening_channels()"),
    "an open cursor": (
        "DECLARE books_{n} CURSOR WITH HOLD FOR TABLE book",
        "SELECT FROM pg_cursors WHERE is_holdable",
    ),
    "the role, which RESET ALL does not touch": (
        "SET ROLE pg_write_all_data",
        "SELECT WHERE current_user <> session_user",
    ),
}


def mess(turn: int) -> list[str]:
    """Statements that leave each of LEFTOVERS, under other names at each turn."""
    setting = ["work_mem", "lock_timeout", "maintenance_work_mem"][turn]
    return [leave.format(setting=setting, n=20 + turn) for leave, _ in LEFTOVERS.values()]


def left_on(connection: Connection) -> list[str]:
    return [name for name, (_, sql) in LEFTOVERS.items() if connection.execute(sql).rowcount]


def in_transaction(connection: Connection | psycopg.AsyncConnection[Any]) -> bool:
    return connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE
