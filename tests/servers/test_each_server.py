import re
import socket
import ssl
import time
from contextlib import closing

import psutil
import pytest
from servers_support import processes_of

from poollab import library
from poollab.servers import MariaDB, PgBouncer, Pgpool, PostgreSQL, Redis, Relay, Replica
from support.liveness import alive
from support.waiting import until

psycopg = pytest.importorskip("psycopg")

HOW = "SELECT ssl, inet_client_addr() IS NULL FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


@pytest.mark.parametrize(
    ("route", "tls_socket_password"),
    [
        ({}, (False, False, True)),
        ({"tls": True}, (True, False, True)),
        ({"socket": True}, (False, True, True)),
        ({"scram": False}, (False, False, False)),
        ({"socket": True, "scram": False}, (False, True, False)),
    ],
)
def test_each_route_to_postgresql_is_what_it_says(postgres, route, tls_socket_password):
    with psycopg.connect(postgres.url(**route)) as connection:
        how = connection.execute(HOW).fetchone()
        assert (*how, connection.pgconn.used_password) == tls_socket_password
        assert connection.execute(library.COUNT_OUT).fetchone() == (3,)


def test_only_the_password_lets_you_write(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres.url(password="wrong"))
    with (
        psycopg.connect(postgres.url(scram=False)) as guest,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        guest.execute("DELETE FROM loan")


def test_the_certificate_is_trusted_only_by_those_who_are_given_it(postgres):
    def shake_hands(context):
        with socket.create_connection((postgres.host, postgres.port)) as plain:
            plain.sendall((8).to_bytes(4) + (80877103).to_bytes(4))  # PostgreSQL's SSLRequest
            assert plain.recv(1) == b"S"
            context.wrap_socket(plain, server_hostname="localhost").close()

    strict = ssl.create_default_context(cafile=postgres.certificates.authority)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    shake_hands(strict)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(ssl.create_default_context())


def test_settings_and_seeded_loans_outlast_a_restart(start, tmp_path):
    awkward = "it's a \\ # test"
    postgres = start(PostgreSQL, loans=500, max_connections=17, **{"lab.note": awkward})
    with psycopg.connect(postgres.url()) as earlier:
        postgres.restart()
        with pytest.raises(psycopg.OperationalError):
            earlier.execute("SELECT 1")
    assert postgres.query("SHOW max_connections") == [("17",)]
    assert postgres.query("SHOW lab.note") == [(awkward,)]
    with closing(library.connect(library.build(tmp_path / "library.db", loans=500))) as same:
        assert postgres.query(library.COUNT_OUT) == same.execute(library.COUNT_OUT).fetchall()


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"PORT": 0}, "set by poollab"),
        ({"work_mem": "1MB\nfsync = on"}, "one line"),
        ({"work_mem": None}, "one line"),
        ({"a b": 1}, "not the name"),
    ],
)
def test_a_bad_setting_is_refused_by_name(start, settings, says):
    with pytest.raises(ValueError, match=says):
        start(PostgreSQL, **settings)


def test_a_replica_is_stale_until_it_replays(start, postgres):
    replica = start(Replica, postgres)
    replica.query("SELECT pg_wal_replay_pause()")
    until(lambda: replica.query("SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
    postgres.query("INSERT INTO book VALUES (6, 'Persuasion', 'Jane Austen')")
    assert replica.query("SELECT count(*) FROM book") == [(5,)]
    with pytest.raises(TimeoutError, match="still behind"):
        replica.catch_up(within=0.05)
    replica.query("SELECT pg_wal_replay_resume()")
    replica.catch_up()
    assert replica.query("SELECT count(*) FROM book") == [(6,)]
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        replica.query("DELETE FROM loan")


def test_pgbouncer_shares_one_backend_and_shows_it(start, postgres):
    bouncer = start(PgBouncer, postgres, pool_mode="transaction", default_pool_size=1)
    url = bouncer.url()
    with psycopg.connect(url, autocommit=True) as a, psycopg.connect(url, autocommit=True) as b:
        assert len({each.execute("SELECT pg_backend_pid()").fetchone() for each in (a, b)}) == 1
        (pool,) = (row for row in bouncer.admin("SHOW POOLS") if row["database"] == "library")
        assert (pool["cl_active"], pool["pool_mode"]) == (2, "transaction")
    assert bouncer.admin("RELOAD") == []
    assert bouncer.version >= (1, 18)


def test_pgpool_sends_reads_to_the_replica(start, postgres):
    replica = start(Replica, postgres)
    pgpool = start(Pgpool, postgres, replica=replica, backend_weight0=0)
    assert pgpool.query("SELECT inet_server_port()") == [(replica.port,)]


def test_mariadb_has_the_library_and_a_password(start):
    import pymysql

    mariadb = start(MariaDB, max_connections=33)
    mariadb.restart()
    assert mariadb.query(library.COUNT_OUT) == [(3,)]
    assert mariadb.query("SELECT @@max_connections") == [(33,)]
    for user in ("librarian", "root"):
        with pytest.raises(pymysql.OperationalError, match="Access denied"):
            pymysql.connect(**mariadb.arguments() | {"user": user, "password": ""})


def test_redis_has_its_settings_and_a_password(start):
    import redis

    server = start(Redis, tcp_keepalive=77)
    with redis.from_url(server.url()) as client:
        assert client.config_get("tcp-keepalive") == {"tcp-keepalive": "77"}
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(server.host, server.port, retry=None).ping()


def test_the_relay_delays_and_counts_and_loses_nothing(start, postgres):
    relay = start(Relay, postgres, round_trip=0.05)
    with psycopg.connect(postgres.url(via=relay, tls=True), autocommit=True) as connection:
        began = time.monotonic()
        connection.execute("SELECT 1")
        assert time.monotonic() - began >= 0.05  # a floor, which no busy machine can break
        text = "".join(map(str, range(500_000)))
        assert connection.execute("SELECT %s", [text]).fetchone() == (text,)
        pid = connection.info.backend_pid
    assert relay.connections == 1
    until(lambda: not postgres.query("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [pid]))


def test_the_relay_passes_on_a_refusal(start):
    redis = start(Redis)
    relay = start(Relay, redis, round_trip=0)
    redis.halt()
    with socket.create_connection((relay.host, relay.port), timeout=30) as client:
        assert client.recv(1) == b""


@pytest.mark.parametrize("kind", [PostgreSQL, Replica, PgBouncer, Pgpool, MariaDB, Redis, Relay])
def test_it_listens_on_loopback_alone_and_shows_the_same_each_time(start, postgres, kind):
    behind = [postgres] if kind in (Replica, PgBouncer, Pgpool, Relay) else []
    options = {"round_trip": 0.01} if kind is Relay else {}
    shown = []
    for _ in range(2):
        server = start(kind, *behind, **options)
        sockets = psutil.Process(server.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        everything = f"{server.config()!r}\n{server.log(last=1000)!r}"
        for private in (server.password, str(server.folder), str(postgres.folder)):
            assert private not in everything
        assert not re.search(rf"\b({server.port}|{postgres.port})\b", everything)
        shown.append((server.config(), server.log(server.ready), repr(server)))
        processes = processes_of(server)
    assert shown[0] == shown[1] and all(shown[0])
    server.stop()
    until(lambda: not alive(processes))
