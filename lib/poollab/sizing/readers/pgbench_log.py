"""Read the files that `pgbench --log` writes, one for each of its threads.

A line is: client, transaction, time, script, end (seconds), end (microseconds), then the lag if
there was a --rate, then the retries if there was a --max-tries. The time includes the lag.
"""

import re
from array import array
from collections import defaultdict
from statistics import median

from poollab.sizing.readers.text_files import HEAD, lines_of
from poollab.sizing.trace import Remarks, Rows, TraceError

_NO_TIME = frozenset({"failed", "skipped", "serialization", "deadlock"})
_LINE = re.compile(r"\d+ \d+ \w+( \d+){3,}")


def recognises(log: str) -> bool:
    first = log[:HEAD].strip().partition("\n")[0]
    return bool(_LINE.fullmatch(" ".join(first.split())))


def read(name: str, log: str, remarks: Remarks) -> Rows:
    failed = []
    starts, times, sevenths = array("q"), array("q"), array("q")  # in microseconds
    logged: dict[str, array[int]] = defaultdict(lambda: array("q"))  # by client: their numbers
    last_end: dict[str, int] = {}
    width = back_to_back = 0
    for line, text in enumerate(lines_of(log), 1):
        if not (fields := text.split()):
            continue
        width = width or len(fields)
        try:
            if len(fields) != width or width > 8:
                raise ValueError
            client = fields[0]
            logged[client].append(int(fields[1]))
            end = int(fields[4]) * 1_000_000 + int(fields[5])
            if fields[2] in _NO_TIME:
                failed.append(end / 1e6)  # the log does not say when it was due
                continue
            time = int(fields[2])
            seventh = int(fields[6]) if width > 6 else 0
            if not 0 <= seventh <= time <= end:
                raise ValueError
            starts.append(end - time)
            times.append(time)
            sevenths.append(seventh)
        except ValueError, OverflowError:
            raise TraceError(
                f"{name}, line {line}: {text.strip()[:80]!r} is not one transaction. Fix or "
                "delete it, or run pgbench with --log and without --aggregate-interval."
            ) from None
        back_to_back += 0 <= end - time - last_end.get(client, end - time) < 1000
        last_end[client] = end

    # A lone seventh field is the lag or the retries. Retries are few, and leave no pauses.
    retries = width == 7 and times and median(sevenths) < 10 and back_to_back > 0.9 * len(times)
    if width == 6 or retries:
        remarks.flaws.append(
            "pgbench ran without --rate, which is a closed loop: each client asks again as soon "
            "as it is answered, so the log shows how many clients there were and not what "
            "traffic needs. Run it again with --rate set to your busiest requests a second."
        )
    else:
        remarks.notes.append(
            "pgbench's schedule gives each start, and its time less the seventh field, the lag, "
            "gives each hold. It writes a file for each thread, and all are taken to be here."
        )
    if sum(map(len, logged.values())) < 0.9 * sum(max(n) - min(n) + 1 for n in logged.values()):
        remarks.flaws.append(
            "The log holds only some of the transactions, so it understates the load. "
            "Run pgbench again without --sampling-rate."
        )
    rows = zip(starts, times, sevenths, strict=True)
    return Rows(((start / 1e6, (time - lag) / 1e6) for start, time, lag in rows), failed)
