"""Recognise metrics and summaries, which are not traces, and say how to get a size from each."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

RECORD = "For a trace, record at the pool: `poollab recorder` prints the recorder."
FROM_MEANS = (
    "Take the busiest period. Give one pool's checkouts a second as --rate, and their mean hold "
    "time as --hold-ms."
)
NOT_A_HOLD = (
    "A response time is not a hold time: it includes the wait for a connection and all other "
    "work, so the size would be too large."
)
_LOAD_TEST = (
    f"{NOT_A_HOLD} {RECORD} For a rough upper limit, give the requests a second of one process as "
    "--rate, and the mean response time as --hold-ms."
)

# Each pattern is looked for near the top of a file. The first that is found counts.
_KINDS = {
    r"^(# \w+ )?hikaricp[_.]connections": (
        "holds HikariCP's metrics, which are totals and not requests. Read "
        "hikaricp_connections_usage_seconds_count and _sum twice, a minute apart, at your busiest "
        "time. --rate is the increase in _count / 60. --hold-ms is 1000 × the increase in _sum / "
        "the increase in _count."
    ),
    r"^# (HELP|TYPE) \w+ |^[\w:]+\{\w+=\"": (
        f"holds Prometheus metrics, which are totals and not requests. {FROM_MEANS} {RECORD}"
    ),
    r"\b(total|avg)_xact_(count|time)\b": (
        "is PgBouncer's SHOW STATS, which has averages and not requests. Run it at your busiest "
        "time, and take your database's row. --rate is avg_xact_count. --hold-ms is avg_xact_time "
        "/ 1000, as that is in microseconds. This sizes PgBouncer's own pool. For the pool in one "
        "process, divide the rate by the number of processes."
    ),
    r"\bcl_active\b": (
        "is PgBouncer's SHOW POOLS, which shows one moment. Run SHOW STATS: --rate is its "
        "avg_xact_count, and --hold-ms is its avg_xact_time / 1000."
    ),
    r"Requests/s\W+Failures/s": f"is Locust's summary, with no row for each request. {_LOAD_TEST}",
    r"^\W?(http_reqs|http_req_blocked|iterations|vus)\W\W?\W?\d": (
        "is k6's output, with a row for each of several metrics of a request. Only the rows whose "
        f"metric_name is http_req_duration have a request's response time. {_LOAD_TEST}"
    ),
    r"# Samples\W+Average|Requests/sec:|Requests per second:|http_req_duration(\.\.|\")": (
        f"is a load tester's summary, with no row for each request. {_LOAD_TEST}"
    ),
}
_RESPONSE_TIME = re.compile(r"elapsed|latency|(response|request).?time|metric.value", re.I)


def recognise(name: str, head: str) -> str | None:
    for pattern, what in _KINDS.items():
        if re.search(pattern, head, re.MULTILINE):
            return f"{name} {what}"
    return None


def response_times(name: str, column: str) -> list[str]:
    if not _RESPONSE_TIME.search(column):
        return []
    return [f"{name}: {column} looks like a response time. {NOT_A_HOLD} {RECORD}"]


def averages(name: str, starts: Sequence[float], holds: Sequence[float]) -> list[str]:
    """A dashboard's rows come at a fixed step, one for each series. Real requests do not."""
    stamps = Counter(starts[:10_000])
    gaps = [later - earlier for earlier, later in pairwise(sorted(stamps))]
    if len(gaps) < 9 or (step := median(gaps)) < 0.98 or len(set(holds[:10_000])) == 1:
        return []
    on_step = sum(abs(gap - step) <= 0.02 * step for gap in gaps)
    [(_, alike)] = Counter(stamps.values()).most_common(1)
    if min(on_step, alike) < 0.8 * len(gaps):
        return []
    return [
        f"{name} has rows at a fixed step of {round(step, 1):,g} s, so these are averages from a "
        f"dashboard or a load tester, and not requests. {FROM_MEANS} {RECORD}"
    ]
