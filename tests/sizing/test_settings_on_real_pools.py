"""The printed settings, run on PostgreSQL, directly and through the printed PgBouncer."""

import configparser
import re
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from pasted import MODULES, PastedPgBouncer, build, started

from poollab.servers import PgBouncer, PostgreSQL
from poollab.sizing import Fleet, Limits, Trace, advise, settings
from poollab.sizing.settings import products
from support.waiting import until

QUIET = Trace([(0, 0.040)] * 3 + [(10, 0.040)])
BUDGET = 60
ADVICE = {
    "direct": advise(QUIET, fleet=Fleet(overflow=2)),
    "proxied": advise(
        QUIET, fleet=Fleet(instances=50, overflow=2), limits=Limits(max_connections=BUDGET)
    ),
}
# Prisma's command line takes 300 MB and downloads a program, so it is not run here.
POOLS = [product for product in products() if product not in ("Prisma", "PgBouncer")]
ECHO = "SELECT ?::int"
CLIENTS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
POOLED = f"{CLIENTS} AND application_name <> 'poollab'"  # not the tests' own last query
TIMED_OUT = "timeout exceeded|timed out|Timeout|deadline exceeded|couldn't get a connection after"
TRUSTED = 0.6  # HikariCP skips its health check for half a second after a connection's last use


@pytest.fixture(scope="module")
def postgres(need_server):
    need_server(PostgreSQL)
    with PostgreSQL("for pasted settings") as server:
        yield server


@pytest.fixture(scope="module")
def paste(postgres, need, need_server, tmp_path_factory):
    """Starts one product with its settings, and a PgBouncer with its own if they assume one."""
    folder = tmp_path_factory.mktemp("pasted")

    @contextmanager
    def paste(product, route):
        advice, proxy = ADVICE[route], None
        texts = settings(advice)
        need_server(PgBouncer if route == "proxied" else PostgreSQL, *MODULES.get(product, []))
        command = build(product, texts[product], folder, need)
        with ExitStack() as stack:
            if route == "proxied":
                assert advice.proxy.verdict == "needed"
                proxy = stack.enter_context(PastedPgBouncer(postgres, texts["PgBouncer"]))
            url = (proxy or postgres).url()
            ask = stack.enter_context(started(command, texts[product], url))
            most = advice.fleet.most_in_a_pool(advice.size)
            yield SimpleNamespace(product=product, advice=advice, most=most, ask=ask, proxy=proxy)

    return paste


def end_connections(postgres):
    assert postgres.query(f"SELECT pg_terminate_backend(pid) {CLIENTS}")
    time.sleep(TRUSTED)


def fill(pool):
    assert [pool.ask("checkout") for _ in range(pool.most)] == ["ok"] * pool.most


def assert_recovers(pool):
    start = time.monotonic()
    assert pool.ask("checkout") == "ok"
    assert time.monotonic() - start < pool.advice.timeout
    assert [pool.ask("checkout") for _ in range(pool.most - 1)] == ["ok"] * (pool.most - 1)
    assert pool.ask(ECHO) == "ok"


def ports(pool, postgres):
    """The pool's end of each connection that it has open."""
    if pool.proxy:
        return [
            row["port"]
            for row in pool.proxy.admin("SHOW CLIENTS")
            if row["database"] != "pgbouncer"
        ]
    return [port for (port,) in postgres.query(f"SELECT client_port {POOLED}")]


def has_keepalive(port):
    """Whether Linux will probe the idle connection from this port within a minute."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text("utf-8").splitlines()]
    timers = [row[5].split(":") for row in rows if row[1].endswith(f":{port:04X}")]
    return any(kind == "02" and int(hundredths, 16) <= 6000 for kind, hundredths in timers)


class TestEachPool:
    @pytest.fixture(
        scope="class", params=[(name, route) for name in POOLS for route in ADVICE], ids="-".join
    )
    @staticmethod
    def running(request, paste):
        with paste(*request.param) as pool:
            yield pool

    @pytest.fixture
    def pool(self, running):
        """With every connection checked out."""
        fill(running)
        yield running
        running.ask("release")

    def test_it_stops_at_the_overflow_and_the_next_checkout_times_out(self, pool, postgres):
        start = time.monotonic()
        answer = pool.ask("checkout")
        waited = time.monotonic() - start
        assert re.search(TIMED_OUT, answer)
        assert pool.advice.timeout - 0.05 <= waited < 2 * pool.advice.timeout
        assert len(ports(pool, postgres)) == pool.most == pool.advice.size + 2

    def test_it_keeps_its_size_open(self, pool, postgres):
        assert pool.ask("release") == "ok"
        if pool.product in ("SQLAlchemy", "SQLAlchemy-async", "node-postgres", "database/sql"):
            until(lambda: len(ports(pool, postgres)) <= pool.advice.size, 10)
            time.sleep(0.2)
            assert len(ports(pool, postgres)) == pool.advice.size
        else:  # these close their overflow only after minutes
            assert len(ports(pool, postgres)) == pool.most
        if (
            pool.product not in ("asyncpg", "SQLAlchemy-async", "HikariCP")
            and sys.platform == "linux"
        ):
            until(lambda: all(map(has_keepalive, ports(pool, postgres))), 5)

    def test_queries_at_once_get_their_own_answers(self, pool):
        assert pool.ask(ECHO) == "ok"
        if pool.proxy:  # a prepared statement would count itself
            assert pool.ask(f"{ECHO} + (SELECT count(*) FROM pg_prepared_statements)") == "ok"

    def test_the_next_checkout_works_after_the_idle_connections_end(self, pool, postgres):
        assert pool.ask("release") == "ok"
        end_connections(postgres)
        assert_recovers(pool)
        if pool.proxy:  # so far, only PgBouncer has lost connections
            assert pool.ask("release") == "ok"
            pool.proxy.restart()
            time.sleep(TRUSTED)
            assert_recovers(pool)


@pytest.mark.parametrize("product", ["psycopg_pool", "asyncpg", "Django", "HikariCP"])
def test_a_pool_with_a_minimum_opens_its_size_unasked(paste, postgres, product):
    until(lambda: not postgres.query(f"SELECT pid {POOLED}"), 10)
    with paste(product, "direct") as pool:
        if product == "Django":  # its pool starts at the first checkout
            assert (pool.ask("checkout"), pool.ask("release")) == ("ok", "ok")
        until(lambda: len(ports(pool, postgres)) >= pool.advice.size, 10)
        time.sleep(0.2)
        # That first checkout waits, and a wait makes psycopg_pool open one more.
        assert len(ports(pool, postgres)) <= pool.advice.size + (product == "Django")


def test_node_survives_the_end_of_a_connection_that_is_in_use(paste, postgres):
    with paste("node-postgres", "direct") as pool:
        fill(pool)
        end_connections(postgres)
        assert [pool.ask(line) for line in ("release", "checkout", ECHO)] == ["ok"] * 3


@pytest.fixture(params=ADVICE)
def pgbouncer(request, postgres, need_server):
    need_server(PgBouncer)
    advice = ADVICE[request.param]
    with PastedPgBouncer(postgres, settings(advice)["PgBouncer"]) as proxy:
        yield proxy, advice


def test_pgbouncer_takes_its_settings_and_they_fit_the_budget(pgbouncer):
    proxy, advice = pgbouncer
    ini = configparser.ConfigParser()
    ini.read_string(proxy.text)
    wanted = dict(ini["pgbouncer"])
    shown = {row["key"]: row["value"] for row in proxy.admin("SHOW CONFIG")}
    assert {name: shown[name] for name in wanted} == wanted
    assert int(shown["max_db_connections"]) == advice.proxy.server_connections <= BUDGET
    assert int(shown["max_client_conn"]) >= 2 * advice.fleet.most_open(advice.size)
    [expected] = re.findall(r"max expected fd use: (\d+)", proxy.log("fd use"))
    [allowed] = re.findall(r"Allow (\d+) file descriptors", proxy.text)
    assert int(expected) <= int(allowed)


@pytest.mark.parametrize("pgbouncer", ["proxied"], indirect=True)
def test_pgbouncer_recovers_from_ended_connections_and_from_a_restart(pgbouncer, postgres):
    import psycopg

    def works():
        try:
            return proxy.query("SELECT 1") == [(1,)]
        except psycopg.OperationalError:
            return False

    proxy, _ = pgbouncer
    assert works()
    end_connections(postgres)
    assert works()
    postgres.halt()
    try:
        assert not works()
    finally:
        postgres.resume()
    until(works, 5)
