"""Checks for lab b, on PostgreSQL. Those that take a function run it on the lab's server."""

import random
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import psycopg

from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, exercise
from poollab.practice._leftovers import LEFTOVERS, Connection, in_transaction, left_on, mess
from poollab.practice._values import number, rounded
from poollab.servers import PostgreSQL
from poollab.timing import figure

_COUNTS = "SELECT array_agg(loans ORDER BY slot) FROM tally"
_PREPARED = "SELECT name, prepare_time FROM pg_prepared_statements ORDER BY name"
_MOST_SHARED = 0.0513  # between 1 in 20 and 1 in 19, so that 20 random slots pass


def _connect(postgres: PostgreSQL, **options: Any) -> closing[Connection]:
    # The server's own limit ends a statement that the check has stopped waiting for.
    url = postgres.url(options="-c statement_timeout=5s")
    return closing(psycopg.connect(url, **options))


@exercise
def check_count_loan(count_loan: Callable[[Connection, int], object], postgres: PostgreSQL) -> str:
    members = [*range(1, 1501), *random.Random(0).sample(range(1501, 10**6), 500)]
    random.Random(0).shuffle(members)
    [(before,)] = postgres.query(_COUNTS)

    def row_of(member_id: int, connection: Connection) -> int:
        with trying(f"count_loan(connection, {member_id})"):
            count_loan(connection, member_id)
            [(after,)] = connection.execute(_COUNTS)
            if (rise := sum(after) - sum(before)) != 1:
                raise Wrong(f"The total rose by {rise}. Expected: 1. Is that a slot that exists?")
        return next(row for row, count in enumerate(after) if count != before[row])

    with _connect(postgres) as slow, _connect(postgres) as quick:
        for member_id in range(1, 401):
            row_of(member_id, slow)
            slow.rollback()
            if member_id == 1 and postgres.query(_COUNTS) != [(before,)]:
                raise Wrong("A rollback did not undo the count, so leave the commit to the caller.")
        quick.execute("SET lock_timeout = '5ms'")
        quick.commit()
        firsts, seconds, waits = Counter[int](), Counter[int](), 0
        for first, second in zip(members[::2], members[1::2], strict=True):
            if first % 2:  # or two slots that are used in turn would never meet
                row_of(first, slow)
                slow.rollback()
            firsts[row := row_of(first, slow)] += 1
            try:
                row = row_of(second, quick)
            except psycopg.errors.LockNotAvailable, psycopg.errors.InFailedSqlTransaction:
                waits, example = waits + 1, f"Member {second} waited for the row of member {first}."
            seconds[row] += 1
            slow.rollback()
            quick.rollback()
            if waits == 100:  # far too many, and each one takes time
                break
    # Every first member against every second one: far more exact than counting the waits.
    shared = sum(firsts[row] * seconds[row] for row in firsts) / firsts.total() ** 2
    if (shared := waits / firsts.total() if waits == 100 else shared) > _MOST_SHARED:
        raise Wrong(
            f"{shared:.1%} of pairs need the same row. Expected: 5% at most. "
            f"{example if waits else ''} Spread the members over more slots."
        )
    return "Every loan is counted, and one slow transaction no longer blocks the rest."


@exercise
def check_forecast(
    most: object, knee_size: object, crowded_ms: object, hold: float, work: float
) -> str:
    rate, ceilings = number(most, "most"), [4 / work]
    if abs(rate - 4 / work) > 1e-6:  # they may have rounded the work
        ceilings.append(4 / float(f"{work:.2g}"))
    if not rounded(rate, *ceilings):
        raise Wrong(
            f"{figure(rate)} requests a second would keep {figure(rate * work)} cores busy, and "
            "the server has 4. Its ceiling is cores / work, with the work in seconds."
        )
    size = number(knee_size, "knee_size")
    if not any(abs(size - x * hold) < 1 or rounded(size, x * hold) for x in [rate, *ceilings]):
        raise Wrong(
            f"most is right. A pool of {figure(size)} can serve {figure(size / hold)} a second "
            f"(size / hold time). At the knee, that equals the server's ceiling, {figure(rate)}."
        )
    crowded = number(crowded_ms, "crowded_ms")
    if not rounded(crowded, *(200_000 / x for x in [rate, *ceilings])):
        raise Wrong(
            f"The first two are right. At that rate, a hold time of {figure(crowded)} ms keeps "
            f"{figure(rate * crowded / 1000)} connections in use, not 200. Use Little's law."
        )
    return "Four times the cores move the knee four times as far, and 200 is still past it."


@exercise
def check_lighter_reset(reset: Callable[[Connection], object], postgres: PostgreSQL) -> str:
    with _connect(postgres, autocommit=True, prepare_threshold=None) as connection:
        for turn, ending in enumerate(["an open", "no open", "a failed"]):
            made = dict(zip(LEFTOVERS, mess(turn), strict=True))
            connection.execute("; ".join([f"PREPARE find_{turn} AS TABLE book", *made.values()]))
            with trying(f"a connection with {ending} transaction"):
                _resets(reset, connection, ending)
                if left := [f"{name} (`{made[name]}`)" for name in left_on(connection)]:
                    raise Wrong(f"The next borrower would inherit {', and '.join(left[:2])}.")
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
    if in_transaction(connection):
        raise Wrong("A transaction is still open. Roll back first.")
    if not connection.autocommit:
        raise Wrong("The reset turned autocommit off. The next borrower expects it to be on.")
    [(status,)] = connection.execute("SELECT pg_xact_status(%s::xid8)", [transaction])
    if status == "committed":
        raise Wrong("That committed the borrower's unfinished work. A reset must roll back.")
    if connection.execute(_PREPARED).fetchall() != prepared:
        raise Wrong("A prepared statement was dropped. Expected: all of them stay in place.")
