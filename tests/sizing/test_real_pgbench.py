"""The logs of a real pgbench, on a private PostgreSQL."""

import runpy

import pytest

from poollab.publish.assets import CLONE
from poollab.servers import PostgreSQL
from poollab.sizing import read_trace


@pytest.fixture(scope="module")
def postgres(need_server):
    need_server(PostgreSQL, "psycopg_pool", "sqlalchemy")
    with PostgreSQL("sizing") as server:
        yield server


@pytest.fixture(scope="module")
def pgbench(postgres):
    return runpy.run_path(CLONE / "benchmarks" / "sizing_on_postgres.py")["pgbench"]


@pytest.mark.parametrize(
    ("options", "closed"),
    [
        ("", True),
        ("--max-tries=3", True),
        ("--rate=200", False),
        ("--rate=200 --max-tries=3", False),
    ],
)
def test_pgbenchs_own_logs(pgbench, postgres, tmp_path, options, closed):
    run = ["--client=4", "--jobs=2", "--transactions=20", *options.split()]
    logs = pgbench(postgres, tmp_path, *run)
    trace = read_trace(*logs)
    assert (len(logs), len(trace)) == (2, 80)
    assert min(trace.holds) >= 0.005
    assert any("closed loop" in flaw for flaw in trace.remarks.flaws) == closed
