"""What the recorder adds to one checkout, in each library, on a private PostgreSQL.

    python benchmarks/recorder_cost.py

Two equal pools take turns in one thread, and only one is watched. A checkout runs no query, and
asyncpg's reset query is turned off, so that the server's time does not hide the recorder's. The
time is by the clock, and includes writing the row. The cost is the median difference in a round.
"""

import asyncio
import os
import platform
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import asyncpg
import django
import psycopg_pool
import sqlalchemy
from django.conf import settings
from django.db import connections
from sqlalchemy.ext.asyncio import create_async_engine

from poollab.servers import PostgreSQL
from poollab.servers.endpoint import DATABASE, USER
from poollab.sizing.recorder import watch

ROUNDS, CHECKOUTS = 60, 200
SIDES = ("unwatched", "watched")


@asynccontextmanager
async def sqlalchemy_sync(url, side):
    engine = sqlalchemy.create_engine(url)
    yield engine, lambda: engine.connect().close()
    engine.dispose()


@asynccontextmanager
async def sqlalchemy_async(url, side):
    async def checkout():
        await (await engine.connect()).close()

    engine = create_async_engine(url)
    yield engine, checkout
    await engine.dispose()


@asynccontextmanager
async def psycopg_sync(url, side):
    with psycopg_pool.ConnectionPool(url, min_size=1) as pool:
        yield pool, lambda: pool.putconn(pool.getconn())


@asynccontextmanager
async def psycopg_async(url, side):
    async def checkout():
        await pool.putconn(await pool.getconn())

    async with psycopg_pool.AsyncConnectionPool(url, min_size=1, open=False) as pool:
        yield pool, checkout


@asynccontextmanager
async def asyncpg_pool(url, side):
    async def no_reset(connection):
        pass

    async def checkout():
        await pool.release(await pool.acquire())

    async with asyncpg.create_pool(url, min_size=1, max_size=1, reset=no_reset) as pool:
        yield pool, checkout


def django_database(kind):
    @asynccontextmanager
    async def database(url, side):
        db = connections[f"{kind} {side}"]

        def request():
            db.close_if_unusable_or_obsolete()
            db.cursor().close()
            db.close_if_unusable_or_obsolete()

        yield db, request
        db.close()
        db.close_pool()

    return database


def configure_django(postgres):
    login = {"NAME": DATABASE, "USER": USER, "PASSWORD": postgres.password}
    common = {"ENGINE": "django.db.backends.postgresql", "HOST": postgres.host, **login}
    kinds = {"pool": {"OPTIONS": {"pool": {"min_size": 1}}}, "persistent": {"CONN_MAX_AGE": None}}
    databases = {
        f"{kind} {side}": common | {"PORT": postgres.port} | options
        for kind, options in kinds.items()
        for side in SIDES
    }
    settings.configure(DATABASES={"default": {}, **databases})
    django.setup()
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # nothing else runs on this event loop


LIBRARIES = {
    "SQLAlchemy": sqlalchemy_sync,
    "SQLAlchemy, async": sqlalchemy_async,
    "psycopg_pool": psycopg_sync,
    "psycopg_pool, async": psycopg_async,
    "asyncpg": asyncpg_pool,
    "Django, with its pool": django_database("pool"),
    "Django, CONN_MAX_AGE": django_database("persistent"),
}


async def microseconds(checkout):
    began = time.perf_counter()
    for _ in range(CHECKOUTS):
        if (awaitable := checkout()) is not None:
            await awaitable
    return 1e6 * (time.perf_counter() - began) / CHECKOUTS


async def compare(library, url, folder):
    async with library(url, SIDES[0]) as (_, plain), library(url, SIDES[1]) as (target, watched):
        await microseconds(plain)
        watch(target, folder)
        rounds = [(await microseconds(plain), await microseconds(watched)) for _ in range(ROUNDS)]
    (recording,) = folder.iterdir()
    assert len(recording.read_text("utf-8").splitlines()) == 2 + ROUNDS * CHECKOUTS
    costs = [with_it - without for without, with_it in rounds]
    return statistics.median(without for without, _ in rounds), statistics.quantiles(costs)


if __name__ == "__main__":
    packages = ("sqlalchemy", "psycopg_pool", "asyncpg", "django")
    print(f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in packages), sep=", ")
    print(f"{'µs for each checkout':24}{'unwatched':>10}{'added':>8}  middle half of the rounds")
    with PostgreSQL() as server, tempfile.TemporaryDirectory() as scratch:
        configure_django(server)
        for name, library in LIBRARIES.items():
            base, (low, cost, high) = asyncio.run(
                compare(library, server.url(), Path(scratch, name))
            )
            print(f"{name:24}{base:10.1f}{cost:8.1f}  {low:.1f} to {high:.1f}")
