"""Record the course's traces on a private PostgreSQL.

    python benchmarks/sizing_on_postgres.py record FOLDER

The pools, the server and the times are real. The traffic is made up, and each query is a pg_sleep.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy
from psycopg_pool import ConnectionPool

from poollab.load import Request, poisson
from poollab.servers import PostgreSQL
from poollab.sizing.recorder import watch

ROOMY = 40


def play(requests, handle):
    """An open loop: each request gets a thread at its time. Returns what `handle` returned."""
    with ThreadPoolExecutor(300) as threads:
        began, calls = time.monotonic(), []
        for at, hold in sorted(requests):
            time.sleep(max(0, began + at - time.monotonic()))
            calls.append(threads.submit(handle, hold))
    return [call.result() for call in calls]


def catalogue(postgres, folder):
    """Searches, and 24 kiosks every 5 s, through psycopg_pool."""
    searches = poisson(3000, rate=150, hold=0.010, variability=0.5)
    kiosks = [Request(at, 0.040) for at in (2.5, 7.5, 12.5, 17.5) for _ in range(24)]
    with ConnectionPool(postgres.url(), min_size=ROOMY, kwargs={"autocommit": True}) as pool:
        pool.wait()
        watch(pool, folder)

        def handle(hold):
            with pool.connection() as connection:
                connection.execute("SELECT pg_sleep(%s)", [hold])

        play(searches + kiosks, handle)


def renewals(postgres, folder):
    """Through SQLAlchemy: a short query, then a 60 ms call with the connection still in use."""
    url = postgres.url().replace("postgresql:", "postgresql+psycopg:", 1)
    engine = sqlalchemy.create_engine(url, pool_size=ROOMY, max_overflow=0)
    for connection in [engine.connect() for _ in range(ROOMY)]:
        connection.close()
    watch(engine, folder)

    def handle(hold):
        with engine.begin() as connection:
            connection.execute(sqlalchemy.text("SELECT pg_sleep(:hold)"), {"hold": hold})
            time.sleep(0.060)

    play(poisson(1500, rate=100, hold=0.005, variability=0.5), handle)
    engine.dispose()


def pgbench(postgres, folder, *options):
    """Run pgbench in `folder`, and return its logs."""
    script = "\\set ms random(5, 25)\nSELECT pg_sleep(:ms / 1000.0);\n"
    (folder / "search.sql").write_text(script, "utf-8")
    program = postgres.program.resolve().with_name("pgbench")
    url = postgres.url().replace(f":{postgres.password}@", "@")  # anyone can read a command line
    subprocess.run(
        [program, "--no-vacuum", "--file=search.sql", "--log", *options, url],
        cwd=folder,
        env=os.environ | {"PGPASSWORD": postgres.password},
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return sorted(folder.glob("pgbench_log.*"))


def record(postgres, folder):
    for traffic in (catalogue, renewals):
        with tempfile.TemporaryDirectory() as scratch:
            traffic(postgres, scratch)
            (recording,) = Path(scratch).iterdir()
            # The first line names this machine.
            _, rows = recording.read_text("utf-8").split("\n", 1)
            (folder / f"{traffic.__name__}.csv").write_text(rows, "utf-8")
    runs = {
        "pgbench-rate.log": ["--client=16", "--time=6", "--rate=200"],
        "pgbench-closed.log": ["--client=8", "--time=2"],
    }
    for name, options in runs.items():
        with tempfile.TemporaryDirectory() as scratch:
            (log,) = pgbench(postgres, Path(scratch), *options)
            shutil.copy(log, folder / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("record").add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with PostgreSQL() as server:
        record(server, options.folder)
