"""Runs the printed settings of a Python pool: `probe.py PRODUCT FILE`. See pasted.py."""

import asyncio
import os
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

URL = os.environ["PROBE_URL"]


def paste(url=URL, **names):
    return runpy.run_path(sys.argv[2], {"url": url, "pgbouncer_url": url, **names})


# Each of these returns a checkout, which is given a stack for its release, and returns a query.
def with_psycopg_pool():
    pool = paste()["pool"]

    def checkout(stack):
        connection = stack.enter_context(pool.connection())

        def query(sql, number):
            with connection.transaction():
                return connection.execute(sql.replace("?", "%s"), [number]).fetchone()[0]

        return query

    return checkout


def with_sqlalchemy():
    engine = paste(URL.replace("postgresql:", "postgresql+psycopg:", 1))["engine"]

    def checkout(stack):
        connection = stack.enter_context(engine.connect())

        def query(sql, number):
            with connection.begin():
                return connection.exec_driver_sql(sql.replace("?", "%s"), (number,)).scalar()

        return query

    return checkout


def runner():
    loop = asyncio.new_event_loop()
    ThreadPoolExecutor().submit(loop.run_forever)
    return lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()


def with_sqlalchemy_async():
    url = URL.replace("postgresql:", "postgresql+asyncpg:", 1).replace("sslmode=", "ssl=")
    engine, run = paste(url)["engine"], runner()

    def checkout(stack):
        connection = run(engine.connect().start())
        stack.callback(lambda: run(connection.close()))

        async def query(sql, number):
            async with connection.begin():
                return (
                    await connection.exec_driver_sql(sql.replace("?", "$1"), (number,))
                ).scalar()

        return lambda sql, number: run(query(sql, number))

    return checkout


def with_asyncpg():
    names, run = paste(), runner()
    pool = run(names["open_pool"]())

    def checkout(stack):
        manager = names["checkout"](pool)
        connection = run(manager.__aenter__())
        stack.callback(lambda: run(manager.__aexit__(None, None, None)))
        return lambda sql, number: run(connection.fetchval(sql.replace("?", "$1"), number))

    return checkout


def with_django():
    from django.conf import settings
    from django.db import connections

    url = urlsplit(URL)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": url.path[1:],
        "USER": url.username,
        "PASSWORD": url.password,
        "HOST": url.hostname,
        "PORT": url.port,
        "CONN_MAX_AGE": 60,  # common, and refused together with a pool
    }
    settings.configure(DATABASES=paste(DATABASES={"default": database})["DATABASES"])

    def checkout(stack):
        connection = connections.create_connection("default")  # as each thread has
        connection.inc_thread_sharing()
        connection.ensure_connection()
        stack.callback(connection.close)

        def query(sql, number):
            with connection.cursor() as cursor:
                cursor.execute(sql.replace("?", "%s"), [number])
                return cursor.fetchone()[0]

        return query

    return checkout


def repeat(query, sql, index):
    for number in range(20):
        if (answer := query(f"{sql} + {index}", number)) != number + index:
            raise ValueError(f"got {answer}")


def main():
    product = sys.argv[1].lower().replace("-", "_")
    checkout, stack, held = globals()[f"with_{product}"](), ExitStack(), []
    print("ok", flush=True)
    for line in sys.stdin:
        command = line.strip()
        try:
            if command == "checkout":
                held.append(checkout(stack))
            elif command == "release":
                held.clear()
                stack.close()
            else:
                with ThreadPoolExecutor(len(held)) as threads:
                    list(threads.map(repeat, held, [command] * len(held), range(len(held))))
            print("ok", flush=True)
        except Exception as error:
            print(repr(error).replace("\n", " "), flush=True)


if __name__ == "__main__":
    main()
