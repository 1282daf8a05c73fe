"""A file of averages or totals is never read as requests. The refusal names it, and the way on."""

import random

import pytest

from poollab.load import poisson

EPOCH = 1_790_586_000
NAMED = ["--start-column", "timestamp", "--hold-column", "value", "--hold-unit", "ms"]


def table(header, row, count=200):
    return "\n".join([header, *(row.format(at=EPOCH + n, n=n) for n in range(count))])


KINDS = {
    "HikariCP's metrics": 'hikaricp_connections_usage_seconds_count{pool="main"} 310.0',
    "Prometheus metrics": "# HELP db_checkouts_total Checkouts\ndb_checkouts_total 12",
    "SHOW STATS": " database | total_xact_count | avg_xact_time\n---+---+---\n shop | 9 | 4000",
    "SHOW POOLS": "database,user,cl_active,cl_waiting\nshop,web,4,0",
    "Locust's summary": table("Timestamp,Name,Requests/s,Failures/s,value", "{at},/,9,0,1{n}"),
    "k6's output": table("metric_name,timestamp,value", "http_reqs,{at},1\nvus,{at},5"),
    "load tester's summary": "Label,# Samples,Average,Min,Max\nsearch,900,12,3,80",
}


@pytest.mark.parametrize("options", [[], NAMED, NAMED[:4]], ids=["plain", "named", "no unit"])
@pytest.mark.parametrize("kind", KINDS)
def test_another_programs_file_is_named(write, size, kind, options):
    message = size(write(KINDS[kind]), *options)
    assert all(words in message for words in (kind, "--rate", "--hold-ms"))


@pytest.mark.parametrize("series", [1, 2, 12])
@pytest.mark.parametrize(("step", "count"), [(1, 900), (15, 20), (15, 1000), (60, 240)])
def test_rows_at_a_fixed_step_are_averages(write, size, step, count, series):
    draw = random.Random(0)
    stamps = [EPOCH + step * n + draw.uniform(0, 0.005) for n in range(count) if n % 50 != 7]
    rows = [f"{at:.3f},{draw.uniform(10, 14):.2f}" for at in stamps for _ in range(series)]
    path = write("\n".join(["timestamp,value", *rows]))
    assert f"step of {step} s, so these are averages" in size(path, *NAMED)


@pytest.mark.parametrize("rate", [0.1, 1, 50])
def test_quiet_real_traffic_is_not(write, size, rate):
    rows = [
        f"{EPOCH + at:.3f},{1000 * hold:.2f}" for at, hold in poisson(500, rate=rate, hold=0.01)
    ]
    assert size(write("\n".join(["start,hold_ms", *rows])))["requests"] == 500


@pytest.mark.parametrize(
    ("text", "options", "warning"),
    [
        ("start,elapsed\n1,5", "--hold-column elapsed --hold-unit ms", "not a hold time"),
        ("start,end\n1,1.5", "", "counts the waits as hold time"),
        ("start,hold_ms\n1,5\n2,0", "", "write failed in place of 0"),
    ],
)
def test_times_that_may_not_be_hold_times_get_a_warning(write, size, text, options, warning):
    assert any(warning in one for one in size(write(text), *options.split())["warnings"])
