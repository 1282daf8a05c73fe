"""The recorder under Django's own request handlers, with its pool and without it."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from wsgiref.util import setup_testing_defaults

import django
import pytest
from asgiref.local import Local
from asgiref.testing import ApplicationCommunicator
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.db import OperationalError, close_old_connections, connection, connections, transaction
from django.db.backends.postgresql.base import DatabaseWrapper
from django.http import HttpResponse
from django.urls import path
from django.utils.functional import empty
from recordings import failed, rows

from poollab.servers import PostgreSQL
from poollab.servers.endpoint import DATABASE, USER
from poollab.sizing.recorder import watch

STEP = 0.05  # seconds
KINDS = {
    "pool": {"OPTIONS": {"pool": {"min_size": 1, "max_size": 4}}, "CONN_HEALTH_CHECKS": True},
    "no pool": {},
    "persistent": {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True},
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def query(request, alias="default"):
    """Works, makes two queries, and works again. It answers with the time of its first query."""
    time.sleep(STEP)
    asked = time.time()
    for _ in range(2):
        with connections[alias].cursor() as cursor:
            cursor.execute("SELECT 1")
    time.sleep(STEP)
    return HttpResponse(repr(asked))


def close_in_a_transaction(request):
    with transaction.atomic():
        connection.close()
        with suppress(django.db.Error):
            connection.cursor()
    return HttpResponse("0")


urlpatterns = [
    path("query", query),
    path("other", query, {"alias": "other"}),
    path("static", lambda request: HttpResponse("0")),
    path("close", close_in_a_transaction),
]


@pytest.fixture(scope="module")
def postgres(need_server):
    need_server(PostgreSQL)
    with PostgreSQL("recorder for Django") as server:
        yield server


@pytest.fixture
def site(postgres, tmp_path, monkeypatch, caplog):
    """Sets Django up and watches its default database. Afterwards, it undoes both."""
    unwatched = dict(vars(DatabaseWrapper))

    def start(options):
        login = {"NAME": DATABASE, "USER": USER, "PASSWORD": postgres.password}
        address = {"HOST": postgres.host, "PORT": postgres.port}
        other = {"ENGINE": "django.db.backends.postgresql"} | login | address
        databases = connections.configure_settings({"default": other | options, "other": other})
        monkeypatch.setitem(vars(connections), "settings", databases)
        monkeypatch.setattr(connections, "_connections", Local(thread_critical=True))
        settings.configure(ROOT_URLCONF=__name__, LOGGING_CONFIG=None)
        django.setup()
        watch(connection, tmp_path)

    yield start
    connections.close_all()
    connection.close_pool()
    settings._wrapped = empty
    for name in set(vars(DatabaseWrapper)) - set(unwatched):
        delattr(DatabaseWrapper, name)
    for name in [name for name in unwatched if vars(DatabaseWrapper)[name] is not unwatched[name]]:
        setattr(DatabaseWrapper, name, unwatched[name])
    assert [r.getMessage() for r in caplog.get_records("call") if r.name == "pool_recorder"] == []


def get(page):
    environ = {"PATH_INFO": page}
    setup_testing_defaults(environ)
    response = WSGIHandler()(environ, lambda status, headers: None)
    response.close()
    return float(response.content)


@every_kind
def test_a_hold_is_from_the_first_query_to_the_end_of_the_request(site, kind, tmp_path):
    site(KINDS[kind])
    watch(connections["default"], tmp_path)  # a second time
    spans = []
    for _ in range(2):
        spans.append((get("/query"), time.time()))
        get("/static")
        get("/other")  # so that a persistent connection is idle for a while
    for (start, hold), (asked, ended) in zip(rows(tmp_path), spans, strict=True):
        assert asked <= start + 1e-6
        assert STEP <= hold <= ended - start


@every_kind
def test_every_thread_is_recorded(site, kind, tmp_path):
    def thread(_):
        for _ in range(3):
            get("/query")
        connections.close_all()

    site(KINDS[kind])
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(thread, range(8)))
    assert failed(tmp_path) == [False] * 24


@pytest.mark.parametrize("kind", ["pool", "no pool"])
def test_requests_through_asgi_are_recorded(site, kind, tmp_path):
    async def request():
        scope = {"type": "http", "method": "GET", "path": "/query", "headers": []}
        client = ApplicationCommunicator(ASGIHandler(), scope)
        await client.send_input({"type": "http.request"})
        status = (await client.receive_output(30))["status"]
        await client.wait(30)
        return status

    async def crowd():
        return await asyncio.gather(*(request() for _ in range(8)))

    site(KINDS[kind])
    assert asyncio.run(crowd()) == [200] * 8
    assert [hold >= STEP for _, hold in rows(tmp_path)] == [True] * 8


@every_kind
def test_a_connection_that_is_closed_in_a_transaction_makes_one_row(site, kind, tmp_path):
    site(KINDS[kind])
    get("/close")
    assert failed(tmp_path) == [False]


def test_the_health_check_of_a_persistent_connection_is_in_the_hold(site, tmp_path, monkeypatch):
    site(KINDS["persistent"])
    get("/query")
    monkeypatch.setattr(connections["default"], "is_usable", lambda: time.sleep(4 * STEP) or True)
    get("/query")
    assert rows(tmp_path)[1][1] >= 5 * STEP


def test_a_persistent_connection_that_is_used_without_a_cursor_is_recorded(site, tmp_path):
    site(KINDS["persistent"])
    for _ in range(2):
        connection.ensure_connection()
        connection.connection.execute("SELECT 1")
        close_old_connections()
    assert failed(tmp_path) == [False, False]


def test_a_timeout_in_the_pool_is_recorded_as_failed(site, tmp_path):
    site({"OPTIONS": {"pool": {"min_size": 1, "timeout": 0.2}}})
    connection.pool.open(wait=True)
    connection.ensure_connection()
    with ThreadPoolExecutor() as threads, pytest.raises(OperationalError, match="couldn't get"):
        threads.submit(lambda: connection.ensure_connection()).result()
    connection.close()
    assert failed(tmp_path) == [False, True]


def test_a_refused_login_is_recorded_as_failed(site, tmp_path):
    site({"NAME": "missing"})
    with pytest.raises(OperationalError, match='"missing" does not exist'):
        connection.ensure_connection()
    assert failed(tmp_path) == [True]


def test_a_new_pool_is_watched_once(site, tmp_path):
    site(KINDS["pool"])
    get("/query")
    connection.close_pool()
    get("/query")
    watch(connection.pool, tmp_path)
    get("/query")
    assert failed(tmp_path) == [False] * 3
