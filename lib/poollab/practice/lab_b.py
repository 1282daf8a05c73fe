"""Checks for lab b, on PostgreSQL. Those that take a function run it on the lab's server."""

import math
import random
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise
from poollab.servers import PostgreSQL

Connection = psycopg.Connection[Any]

_TOTAL = "SELECT sum(loans) FROM tally"


@exercise
def check_count_loan(count_loan: Callable[[Connection, int], object], postgres: PostgreSQL) -> str:
    first, *others = random.Random(0).sample(range(1, 50_000), 21)
    [(before,)] = postgres.query(_TOTAL)
    url = postgres.url(options="-c lock_timeout=20ms")
    blocked = 0
    with psycopg.connect(url) as slow, psycopg.connect(url) as quick:
        count_loan(slow, first)
        if slow.info.transaction_status == TransactionStatus.IDLE:
            raise Wrong("Count the loan, and leave the commit to the caller, who may yet fail.")
        for member_id in others:
            try:
                count_loan(quick, member_id)
                quick.commit()
            except psycopg.errors.LockNotAvailable:
                blocked += 1
                quick.rollback()
    if blocked > len(others) / 4:
        raise Wrong(
            "While one member's transaction was open, many of the others had to wait for its row. "
            "Spread them over more slots."
        )
    with psycopg.connect(url) as connection:
        for member_id in (neighbours := range(1, 2001)):  # enough to meet a slot that is one out
            count_loan(connection, member_id)
    [(after,)] = postgres.query(_TOTAL)
    if after - before != (made := 1 + len(others) - blocked + len(neighbours)):
        raise Wrong(
            f"{made:,} loans raised the total by {after - before:,}. "
            "Does every member, however large their id, get a slot that exists?"
        )
    return "Every loan is counted, and one slow transaction no longer holds up the rest."


@exercise
def check_forecast(
    most: object, knee_size: object, crowded_ms: object, hold: float, work: float
) -> str:
    ceiling = 4 / work
    if not math.isclose(number(most, "most"), ceiling, rel_tol=0.05):
        raise Wrong("The server's ceiling is cores / work, with the work in seconds.")
    if not math.isclose(number(knee_size, "knee_size"), ceiling * hold, rel_tol=0.05, abs_tol=1):
        raise Wrong(
            "The ceiling is right. The knee is the size whose own ceiling, size / hold, equals it. "
            "A connection is off the core for part of its hold, so each core needs several."
        )
    if not math.isclose(number(crowded_ms, "crowded_ms"), 200_000 / ceiling, rel_tol=0.05):
        raise Wrong(
            "The first two are right. Past the knee the rate stays at the ceiling, so the hold "
            "must stretch: 200 busy = rate × hold. Give it in milliseconds."
        )
    return "Four times the cores move the knee four times as far, and 200 is still past it."


# What a borrower leaves, the statement that leaves it, and a query that has rows while it is there.
_LEFT = {
    "the temporary table": (
        "CREATE TEMP TABLE basket ()",
        "SELECT FROM pg_class WHERE relnamespace = pg_my_temp_schema()",
    ),
    "a changed setting": (
        "SET work_mem = '64MB'; SET lock_timeout = '7s'",
        "SELECT FROM pg_settings WHERE source = 'session'",
    ),
    "the advisory lock": (
        "SELECT pg_advisory_lock(42)",
        "SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
    ),
    "the subscription made by LISTEN": ("LISTEN holds", "SELECT pg_listening_channels()"),
    "an open cursor": (
        "DECLARE books CURSOR WITH HOLD FOR TABLE book",
        "SELECT FROM pg_cursors WHERE name = 'books'",
    ),
    "the role, which RESET ALL does not touch": (
        "SET ROLE pg_write_all_data",
        "SELECT WHERE current_user <> session_user",
    ),
}


@exercise
def check_lighter_reset(reset: Callable[[Connection], object], postgres: PostgreSQL) -> str:
    with psycopg.connect(postgres.url(), autocommit=True, prepare_threshold=None) as connection:
        connection.execute("PREPARE find AS TABLE book")
        for leave, _ in _LEFT.values():
            connection.execute(leave)
        connection.execute("BEGIN")
        [(transaction,)] = connection.execute("SELECT pg_current_xact_id()::text")
        reset(connection)
        if connection.info.transaction_status != TransactionStatus.IDLE:
            raise Wrong("A transaction is still open. Roll back first.")
        if postgres.query("SELECT pg_xact_status(%s::xid8)", [transaction]) != [("aborted",)]:
            raise Wrong("That committed the borrower's unfinished work. A reset must roll back.")
        if not connection.execute("SELECT FROM pg_prepared_statements").rowcount:
            raise Wrong("The prepared statement has gone, so the next borrower must make it again.")
        if left := [name for name, (_, find) in _LEFT.items() if connection.execute(find).rowcount]:
            raise Wrong(f"The next borrower would inherit {'; '.join(left)}.")
    return "The prepared statement is kept, and the rest has gone."
