"""Checks for lab c, on PgBouncer. Those that need one start their own, before the lab's server."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import psycopg

from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, exercise
from poollab.practice._leftovers import Connection, in_transaction, left_on
from poollab.practice._values import expect, number, plain, settings_of, shown
from poollab.servers import PgBouncer, PostgreSQL
from poollab.servers.requirements import LabError

Answer = Callable[[Connection, list[int], Callable[[Connection], object]], object]

_NAME = "PgBouncer for a check"
# The seconds that a client may take, by the task, and the timeouts that could disconnect it.
_SECONDS = {
    "be idle": (600, ["client_idle_timeout"]),
    "wait in the queue": (0.2, ["query_wait_timeout", "query_timeout"]),
    "be in a transaction": (0.02, ["idle_transaction_timeout", "transaction_timeout"]),
}
_OWN_LEFTOVERS = {
    "work_mem": "SELECT WHERE current_setting('work_mem') = '64MB'",
    "the basket": "SELECT WHERE to_regclass('basket') IS NOT NULL",
    "a prepared statement": "TABLE pg_prepared_statements",
}
_BACKENDS = 5  # so many that a clean-up after the commit does not meet its backend by luck


@exercise
def check_settings(settings: object, postgres: PostgreSQL) -> str:
    chosen = settings_of(settings, "settings")
    try:
        with PgBouncer(postgres, _NAME, **chosen) as bouncer:
            config = {row["key"]: row["value"] for row in bouncer.admin("SHOW CONFIG")}
    except LabError as error:
        raise Wrong(str(error)) from None
    if (clients := int(config["max_client_conn"])) < 240:
        raise Wrong(f"PgBouncer lets in {clients} of the 240 clients, and refuses the rest.")
    if config["pool_mode"] == "statement":
        raise Wrong("In statement mode, a client that sends BEGIN is disconnected.")
    for what, (needed, names) in _SECONDS.items():
        for name in names:
            if 0 < (limit := float(config.get(name, 0))) < needed:
                raise Wrong(f"{name} is {limit:g} s, but a client may {what} for {needed:g} s.")
    caps = [int(config[f"max_{each}_connections"]) or math.inf for each in ("db", "user")]
    size = int(config["default_pool_size"]) or math.inf  # to PgBouncer, 0 means no limit
    reserve = int(config["reserve_pool_size"]) if float(config["reserve_pool_timeout"]) else 0
    if (most := min(size + reserve, *caps)) > 50:
        raise Wrong(f"PgBouncer may open {most} server connections, and the budget is 50.")
    if config["pool_mode"] == "session":
        raise Wrong(f"In session mode, {most} clients keep every server connection. The rest wait.")
    if (least := min(size, *caps)) < 30:  # a reserve opens only after a client has waited
        raise Wrong(f"The fleet needs 30 server connections at its peak, and the pool has {least}.")
    return f"All 240 get in, and share at most {most} server connections."


@exercise
def check_reading(last_wait_ms: object, capacity: object, backends: object) -> str:
    if not math.isclose(wait := number(last_wait_ms, "last_wait_ms"), 100, rel_tol=1e-6):
        raise Wrong(
            f"In {wait:g} ms, {wait / 20 * 40:g} clients leave the queue, and 200 are in it. "
            "The last client's wait ends when its own transaction begins."
        )
    if not math.isclose(rate := number(capacity, "capacity"), 2000, rel_tol=1e-6):
        raise Wrong(
            f"The wait is right. But {rate:g} a second would keep {rate * 0.020:g} server "
            "connections in use, not 40. Capacity is server connections / hold time, in seconds."
        )
    if (count := number(backends, "backends")) != 240:
        raise Wrong(
            f"The first two are right. {count:g} backends are {count / 40:g} full pools. "
            "Each copy of PgBouncer has a whole pool for each user."
        )
    return "A proxy's pool obeys the same arithmetic as any other, and so does the budget."


@exercise
def check_basket_report(basket_report: Answer, postgres: PostgreSQL) -> str:
    stories: list[tuple[list[int], BaseException | None]] = [
        ([2], None),
        ([2], ValueError("the report failed")),
        ([2], psycopg.errors.DivisionByZero()),
        ([2], asyncio.CancelledError()),  # which `except Exception` does not catch
        *((books, None) for books in ([], [4, 4], [907, 3, 58], [*range(300, 0, -10)])),
    ]
    with _restless_clients(postgres) as clients:
        for books, failure in stories:
            raises = f", with a report that raises {type(failure).__name__}" if failure else ""
            with trying(f"basket_report(client, {books}, report){raises}"):
                _runs_report(basket_report, clients[0], books, failure)
                _require_nothing_left(clients)
        with trying(f"basket_report(client, [{2**40}], report), where the id is too large for int"):
            with suppress(psycopg.DataError, ValueError):
                basket_report(clients[0], [2**40], lambda _: None)
            _require_nothing_left(clients)
    return "The report has its basket and its memory, and no other client inherits either."


def _runs_report(
    basket_report: Answer, client: Connection, books: list[int], failure: BaseException | None
) -> None:
    seen, answer = [], f"the report on {books}"

    def report(connection: Connection) -> str:
        [(memory,)] = connection.execute("SHOW work_mem")
        held = [book for (book,) in connection.execute("SELECT book_id FROM basket ORDER BY 1")]
        seen.append((memory, held))
        if isinstance(failure, psycopg.Error):
            connection.execute("SELECT 1 / 0")  # a real error, which also fails the transaction
        if failure:
            raise failure
        return answer

    result, raised = None, False
    try:
        result = plain(basket_report(client, list(books), report))
    except psycopg.errors.UndefinedTable:
        raise Wrong(
            "A statement could not find the basket. It went to another backend, or the "
            "transaction that made the table had ended."
        ) from None
    except BaseException as error:
        if not (raised := type(error) is type(failure)):
            raise
    if len(seen) != 1:
        raise Wrong(f"The report ran {len(seen)} times. Expected: once.")
    [(memory, held)] = seen
    if memory != "64MB":
        raise Wrong(f"The report ran with a work_mem of {memory}. Expected: 64MB.")
    expect("When the report ran, the basket held", held, sorted(books))
    if failure and not raised:
        raise Wrong("The report raised an error, and your function hid it from its caller.")
    if not failure and result != answer:
        raise Wrong(f"It returned {shown(result)}. Expected what the report returned: {answer!r}.")


@contextmanager
def _restless_clients(postgres: PostgreSQL) -> Iterator[list[Connection]]:
    """A client for each server connection of a PgBouncer that uses them in turn."""
    with ExitStack() as stack:
        # A table that is not temporary would fail every later answer too.
        stack.callback(postgres.query, "SET lock_timeout = '2s'; DROP TABLE IF EXISTS basket")
        settings = {"default_pool_size": _BACKENDS, "server_round_robin": True}
        bouncer = PgBouncer(postgres, _NAME, pool_mode="transaction", **settings)
        url, clients = stack.enter_context(bouncer).url(), []
        for _ in range(_BACKENDS):
            client = psycopg.connect(url, autocommit=True, prepare_threshold=None)
            clients.append(stack.enter_context(closing(client)))
        _require_nothing_left(clients)  # which opens every server connection
        yield clients


def _require_nothing_left(clients: list[Connection]) -> None:
    if clients[0].closed or not clients[0].autocommit:
        raise Wrong("Afterwards, the client is closed or has autocommit off. Leave it as it was.")
    if in_transaction(clients[0]):
        raise Wrong("Afterwards, a transaction is still open, and keeps its server connection.")
    with ExitStack() as stack:
        for one in clients:
            stack.enter_context(one.transaction())  # so that each is on another backend
            left = [name for name, sql in _OWN_LEFTOVERS.items() if one.execute(sql).rowcount]
            if left := left or left_on(one):
                raise Wrong(f"Afterwards, {left[0]} is left on a backend, for another client.")
