"""Checks for lab c, on PgBouncer. Those that need one start their own, before the lab's server."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise
from poollab.servers import PgBouncer, PostgreSQL

Connection = psycopg.Connection[Any]
Report = Callable[[Connection], object]

_NAME = "PgBouncer for a check"


@exercise
def check_settings(settings: object, postgres: PostgreSQL) -> str:
    if not isinstance(settings, dict):
        raise Wrong(f"settings should be a dict of names and values, not {settings!r}.")
    with PgBouncer(postgres, _NAME, **settings) as bouncer:
        config = {row["key"]: row["value"] for row in bouncer.admin("SHOW CONFIG")}
    if (clients := int(config["max_client_conn"])) < 240:
        raise Wrong(f"PgBouncer lets in {clients} of the 240 clients, and refuses the rest.")
    if config["pool_mode"] == "statement":
        raise Wrong("In statement mode, a client that sends BEGIN is disconnected.")
    caps = [
        int(config[name]) or math.inf for name in ("max_db_connections", "max_user_connections")
    ]
    size = int(config["default_pool_size"]) or math.inf  # to PgBouncer, 0 means no limit
    if (most := min(size + int(config["reserve_pool_size"]), *caps)) > 50:
        raise Wrong(f"PgBouncer may open {most} server connections, and the budget is 50.")
    if config["pool_mode"] == "session":
        raise Wrong(f"In session mode the first {most} clients never let go, and the rest wait.")
    if (usual := min(size, *caps)) < 30:
        raise Wrong(f"The fleet needs 30 server connections at its peak, and the pool has {usual}.")
    return f"All 240 get in, and share at most {most} server connections."


@exercise
def check_reading(last_wait_ms: object, capacity: object, backends: object) -> str:
    if not math.isclose(number(last_wait_ms, "last_wait_ms"), 100):
        raise Wrong(
            "The queue of 200 moves up by 40 every 20 ms. The last client's wait ends when its "
            "own transaction begins."
        )
    if not math.isclose(number(capacity, "capacity"), 2000):
        raise Wrong("The wait is right. Capacity is server connections / hold, in seconds.")
    if number(backends, "backends") != 240:
        raise Wrong("The first two are right. Each copy has a whole pool for each user.")
    return "A proxy's pool obeys the same arithmetic as any other, and so does the budget."


class _ReportFailed(Exception):
    pass


@exercise
def check_basket_report(
    basket_report: Callable[[Connection, list[int], Report], object], postgres: PostgreSQL
) -> str:
    def report(client: Connection) -> object:
        if client.execute("SHOW work_mem").fetchone() != ("64MB",):
            raise Wrong("The report ran without its work_mem of 64MB.")
        return client.execute("SELECT sum(book_id) FROM basket").fetchall()

    def failing(client: Connection) -> object:
        raise _ReportFailed

    with _restless_clients(postgres) as (client, other):
        try:
            result = basket_report(client, [1, 3, 5], report)
        except psycopg.errors.UndefinedTable:
            raise Wrong(
                "A statement could not find the basket. It went to another backend, or the "
                "transaction that made the table had ended."
            ) from None
        if result != [(9,)]:
            raise Wrong("Return what the report returns, with every book in the basket.")
        _require_nothing_left(client, other, "After the report")
        with suppress(_ReportFailed):
            basket_report(client, [2], failing)
            raise Wrong("The report raised an error, and your function hid it from its caller.")
        _require_nothing_left(client, other, "After a report that raised")
    return "The report has its basket and its memory, and no other client inherits either."


@contextmanager
def _restless_clients(postgres: PostgreSQL) -> Iterator[tuple[Connection, Connection]]:
    """Two clients of a PgBouncer that lends its two server connections by turns."""
    with PgBouncer(
        postgres, _NAME, pool_mode="transaction", default_pool_size=2, server_round_robin=True
    ) as bouncer:

        def connect() -> Connection:
            return psycopg.connect(bouncer.url(), autocommit=True, prepare_threshold=None)

        with closing(connect()) as client, closing(connect()) as other:
            with client.transaction(), other.transaction():
                pass  # which opens both server connections
            yield client, other


def _require_nothing_left(client: Connection, other: Connection, when: str) -> None:
    if client.info.transaction_status != TransactionStatus.IDLE:
        raise Wrong(f"{when}, a transaction is still open, and keeps its server connection.")
    with client.transaction(), other.transaction():
        for one in (client, other):
            if one.execute("SHOW work_mem").fetchone() == ("64MB",):
                raise Wrong(f"{when}, work_mem is left on a backend, for a stranger to inherit.")
            if one.execute("SELECT to_regclass('basket')").fetchone() != (None,):
                raise Wrong(f"{when}, the basket is left on a backend, for a stranger to read.")
