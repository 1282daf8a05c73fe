"""Checks for lab b, on PostgreSQL. Those that take a function run it on the lab's server."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from poollab.practice._cases import seeded, trying
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise
from poollab.servers import PostgreSQL
from poollab.timing import figure

Connection = psycopg.Connection[Any]

_TOTAL = "SELECT sum(loans) FROM tally"
_PAIRS, _MOST_BLOCKED = 400, 28


def _connect(postgres: PostgreSQL, **options: Any) -> closing[Connection]:
    # The server's own limit ends a statement that the check has stopped waiting for.
    url = postgres.url(options="-c statement_timeout=5s")
    return closing(psycopg.connect(url, **options))


@exercise
def check_count_loan(count_loan: Callable[[Connection, int], object], postgres: PostgreSQL) -> str:
    members = seeded(lambda r: r.sample(range(1, r.choice([1_000, 10**6])), 2), _PAIRS)
    with _connect(postgres) as slow, _connect(postgres) as quick:
        [(before,)] = slow.execute(_TOTAL)
        slow.rollback()
        # Enough members to meet a slot that is one too high, even if it is chosen at random.
        for member_id in [*range(1, 1501), *sorted(map(max, members))]:
            with trying(call := f"count_loan(connection, {member_id})"):
                count_loan(slow, member_id)
            [(after,)] = slow.execute(_TOTAL)
            slow.rollback()
            if after != before + 1:
                raise Wrong(
                    f"{call} raised the total by {after - before}. Expected: 1. "
                    "Does every member, however large their id, get a slot that exists?"
                )
            if member_id == 1 and postgres.query(_TOTAL) != [(before,)]:
                raise Wrong(
                    f"After {call} and a rollback, the loan is still counted. "
                    "Count the loan, and leave the commit to the caller, who may still fail."
                )
        quick.execute("SET lock_timeout = '5ms'")
        quick.commit()
        blocked = []
        for first, second in sorted(members, key=max):
            count_loan(slow, first)
            with suppress(psycopg.errors.LockNotAvailable):
                count_loan(quick, second)
            if quick.info.transaction_status == TransactionStatus.INERROR:
                blocked.append(f"member {second} waited for the row of member {first}")
            slow.rollback()
            quick.rollback()
            if len(blocked) > _MOST_BLOCKED:
                raise Wrong(
                    f"Of {_PAIRS} pairs of members, at most {_MOST_BLOCKED} may need the same row, "
                    f"but more did. For example, {blocked[0]}. Spread them over more slots."
                )
    return "Every loan is counted, and one slow transaction no longer blocks the rest."


@exercise
def check_forecast(
    most: object, knee_size: object, crowded_ms: object, hold: float, work: float
) -> str:
    ceiling = 4 / work
    if not math.isclose(rate := number(most, "most"), ceiling, rel_tol=0.05):
        raise Wrong(
            f"{figure(rate)} requests a second would keep {figure(rate * work)} cores busy, and "
            "the server has 4. Its ceiling is cores / work, with the work in seconds."
        )
    size = number(knee_size, "knee_size")
    if not math.isclose(size, ceiling * hold, rel_tol=0.05, abs_tol=1):
        raise Wrong(
            f"most is right. A pool of {figure(size)} has a ceiling, size / hold time, of "
            f"{figure(size / hold)} a second. At the knee, that equals the server's ceiling. A "
            "connection waits for I/O for part of its hold time, so each core needs several."
        )
    crowded = number(crowded_ms, "crowded_ms")
    if not math.isclose(crowded, 200_000 / ceiling, rel_tol=0.05):
        raise Wrong(
            f"The first two are right. At that rate, a hold time of {figure(crowded)} ms keeps "
            f"{figure(ceiling * crowded / 1000)} connections in use, not 200. Past the knee the "
            "rate stays at the ceiling, so the hold time must stretch. Give it in milliseconds."
        )
    return "Four times the cores move the knee four times as far, and 200 is still past it."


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
        "SELECT pg_advisory_lock({n})",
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
_SETTINGS = ["work_mem", "lock_timeout", "maintenance_work_mem"]
_PREPARED = "SELECT name, prepare_time FROM pg_prepared_statements ORDER BY name"


def mess(turn: int) -> list[str]:
    """Statements that leave each of LEFTOVERS, under other names at each turn."""
    setting = _SETTINGS[turn % len(_SETTINGS)]
    return [leave.format(setting=setting, n=20 + turn) for leave, _ in LEFTOVERS.values()]


def left_on(connection: Connection) -> str:
    return "; ".join(
        name for name, (_, sql) in LEFTOVERS.items() if connection.execute(sql).rowcount
    )


@exercise
def check_lighter_reset(reset: Callable[[Connection], object], postgres: PostgreSQL) -> str:
    with _connect(postgres, autocommit=True, prepare_threshold=None) as connection:
        for turn, ending in enumerate(["an open", "no open", "a failed"]):
            statements = [f"PREPARE find_{turn} AS TABLE book", *mess(turn)]
            for sql in statements:
                connection.execute(sql)
            with trying(f"a connection with {ending} transaction, after {'; '.join(statements)}"):
                _resets(reset, connection, ending)
        with trying("a connection that is already clean"):
            _resets(reset, connection, "no open")
    return "The prepared statements are kept, and the rest has gone."


def _resets(reset: Callable[[Connection], object], connection: Connection, ending: str) -> None:
    prepared, transaction = connection.execute(_PREPARED).fetchall(), None
    if ending != "no open":
        connection.execute("BEGIN")
        [(transaction,)] = connection.execute("SELECT pg_current_xact_id()::text")
    if ending == "a failed":
        with suppress(psycopg.errors.DivisionByZero):
            connection.execute("SELECT 1 / 0")
    reset(connection)
    if connection.closed:
        raise Wrong("The reset closed the connection, so the prepared statements have gone too.")
    if connection.info.transaction_status != TransactionStatus.IDLE:
        raise Wrong("A transaction is still open. Roll back first.")
    if not connection.autocommit:
        raise Wrong("The reset turned autocommit off. The next borrower expects it to be on.")
    [(status,)] = connection.execute("SELECT pg_xact_status(%s::xid8)", [transaction])
    if status == "committed":
        raise Wrong("That committed the borrower's unfinished work. A reset must roll back.")
    if connection.execute(_PREPARED).fetchall() != prepared:
        raise Wrong("The prepared statement has gone, so the next borrower must make it again.")
    if left := left_on(connection):
        raise Wrong(f"The next borrower would inherit {left}.")
