"""Each way of saving a table gives the clean file's trace, or a message with the line and cause."""

import gzip
import io
import os
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from poollab.sizing import TraceError, read_trace
from poollab.sizing.readers import text_files

CLEAN = "start,hold_ms\n1790586000.25,12.5\n1790586000.75,1234\n1790586002,0.125\n"
EXPECTED = [(0, 0.0125), (0.5, 1.234), (1.75, 0.000125)]
HEADER, *ROWS = CLEAN.splitlines()


def pairs(path, *more, **layout):
    return [(at, round(hold, 9)) for at, hold in read_trace(path, *more, **layout)]


def with_starts(*starts):
    rows = (f'"{start}",{row.split(",")[1]}' for start, row in zip(starts, ROWS, strict=True))
    return "\n".join([HEADER, *rows])


def joined(top, encoding="utf-8", last="\n"):
    return b"".join(f"{top}\n{row}{last}".encode(encoding) for row in ROWS)


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined with cat": joined(HEADER),
    "joined, with titles and byte-order marks": joined(f"Monday\n{HEADER}", "utf-8-sig"),
    "joined, with no last line break": joined(HEADER, last=""),
    "joined Unicode text": joined(HEADER, "utf-16"),
    "joined gzip": b"".join(gzip.compress(f"{HEADER}\n{row}\n".encode()) for row in ROWS),
    "ends": "start,end\n1790586000.25,1790586000.2625\n1790586000.75,1790586001.984\n"
    "1790586002,1790586002.000125",
    "ends in ms": "End (ms);Start (ms)\n262,5;250\n1984;750\n2000,125;2000",
    "ends as dates": "start,end\n30/09/26 23:59:59.25,30/09/26 23:59:59.2625\n"
    "30/09/26 23:59:59.75,01/10/26 00:00:00.984\n01/10/26 00:00:01,01/10/26 00:00:01.000125",
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "other case": CLEAN.replace(HEADER, " Start , Hold (MS)"),
    "title rows": 'Pool "A, Monday\nsep=,\n\n' + CLEAN,
    "a title in Latin-1": "Bücherei\n".encode("latin-1") + CLEAN.encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "unsorted": "\n".join([HEADER, *ROWS[::-1]]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "other columns": 'sql,hold_ms,start\n"a,\nb",12.5,1.25\n,1234,1.75\nc,1.25e-1,3\n',
    "words of another format": CLEAN.replace("\n", ",avg_xact_time\n"),
    "thousands": "start;hold_ms\n1.000,25;12,5\n1.000,75;1.234\n1 002;0,125\n",
    "zones": with_starts(
        "2026-09-28T09:00:00.25Z", "2026-09-28 14:30:00.75+05:30", "2026-09-28T04:00:02-0500"
    ),
    "named zones": with_starts(
        "28 Sep 2026 09:00:00.25 UTC", "28/Sep/2026:10:00:00.75 +0100", "28 Sep 2026 09:00:02 GMT"
    ),
    "day first, over midnight": with_starts(
        "30.09.2026 23:59:59,25", "30.09.2026 23:59:59,75", "01.10.2026 00:00:01"
    ),
    "month first, over midnight": with_starts(
        "9/30/26 11:59:59.25 PM", "9/30/26 11:59:59.75 PM", "10/1/26 12:00:01 AM"
    ),
    "one date, either way round": with_starts(
        "01/02/2026 9:00:00.25", "01/02/2026 9:00:00.75", "01/02/2026 9:00:02"
    ),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_it_reads_as_the_clean_file_does(write, text):
    assert pairs(write(text)) == EXPECTED


EITHER_DATE = with_starts("01/02/2026 23:59:59.25", "01/02/2026 23:59:59.75", "02/02/2026 00:00:01")
REFUSED = [
    (CLEAN + "Total,1246\n", "line 5: start is 'Total'"),
    (CLEAN + "1790586003\n", "line 5: hold_ms is empty"),
    (CLEAN + ",4\n", "line 5: start is empty"),
    (CLEAN + "1790586003,nan\n", "line 5: hold_ms is 'nan'"),
    (CLEAN + "1790586003,1e999\n", "line 5: .*too large"),
    ("Title\n" + CLEAN + "\n1790586003,-4\n", "line 7: .*negative"),
    (CLEAN + "1790586003,4,5\n", "line 5: there are more cells"),
    (CLEAN + '1790586003,"4,5"\n', "line 5: hold_ms is '4,5'"),
    (CLEAN + '1790586003,"4\n1790586004,5\n', "line 5: .*quote"),
    (CLEAN + CLEAN + "x,4\n", "line 9: start is 'x'"),
    (CLEAN + "hold_ms,start\n4,1790586003\n", "line 5: hold_ms is 'start'"),
    (CLEAN + '1790586003,"4\n5"\n', "line 6: hold_ms is"),
    ("start,end\n5,6\n7,6.5\n", "line 3: end is '6.5', which is before its start"),
    ("start,end_ms\n5,6000\n", "the same unit"),
    ("start,hold_ms\n1,failed\n", "no request with a hold time"),
    (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip"),
    ("start;hold_ms\n1;12\n2;1.234\n", "line 3: .*--decimal"),
    ('start,hold_ms\n1,"1,234"\n', "line 2: .*--decimal"),
    ("start,hold_ms\n1790586000250,4\n", "line 2: .*--start-unit ms"),
    ("start,hold_ms\n46293.375,4\n", "line 2: .*--start-unit days"),
    (EITHER_DATE, "line 4: .*--date-order"),
    (EITHER_DATE.replace("02/02", "31/02"), "line 4: .*impossible"),
    ("start,hold_ms\n2026-09-28 09:00:00,4\n2026-09-28 09:00:01Z,4\n", "line 3: .*zone"),
    ("start,hold_ms,Start\n1,2,3\n", "line 1: two columns"),
    ("when,took\n1,2\n", "line 1 is 'when,took'.*--start-column"),
    ("start,hold_ms\n", "no request"),
    ("start,hold_ms\n1,0\n", "Every hold time is 0"),
    ("\n", "is empty"),
    (b"PK\x03\x04\x14\0\0\0", "not a text file"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_is_wrong_or_in_doubt_is_refused_by_line_and_cause(write, text, message):
    with pytest.raises(TraceError, match=message):
        read_trace(write(text))


def test_the_options_settle_what_was_in_doubt(write):
    assert pairs(write(EITHER_DATE), date_order="day-first") == EXPECTED
    assert pairs(write(EITHER_DATE), date_order="month-first")[2][0] == 30 * 86_400 + 1.75
    doubtful = write("start;hold_ms\n1;12\n2;1.234\n")
    assert pairs(doubtful, decimal="point") == [(0, 0.012), (1, 0.001234)]
    assert pairs(doubtful, decimal="comma") == [(0, 0.012), (1, 1.234)]
    days = write("start,hold_ms\n46293.25,4\n46293.5,4\n")
    assert pairs(days, start_unit="days")[1][0] == 6 * 3600


def test_other_columns_and_units(write):
    path = write("asked,took\n1790586000250,0.0125\n1790586000750,1.234\n1790586002000,0.000125\n")
    names = {"start_column": "asked", "hold_column": "took", "start_unit": "ms"}
    assert pairs(path, **names, hold_unit="s") == EXPECTED
    with pytest.raises(TraceError, match="--hold-unit"):
        read_trace(path, **names)


def test_whatever_is_passed_over_or_assumed_is_said(write, size):
    advice = size(write("Monday\nstart;hold_ms\n1;1,500\n2;failed\n3;2,500\n"), "--trust-trace")
    assert (advice["requests"], advice["requests_left_out"], advice["hold_ms_mean"]) == (2, 1, 2)
    assert "header is on line 2" in advice["assumptions"][0]
    assert "1,500 has a decimal mark" in advice["assumptions"][1]
    assert any("1 of 3 requests failed" in warning for warning in advice["warnings"])


def test_failures_may_be_in_a_file_of_their_own(write):
    trace = read_trace(write(CLEAN), write(f"{HEADER}\n1790586001.25,Timeout", "failures.csv"))
    assert (list(trace.starts), trace.failed) == ([0, 0.5, 1, 1.75], 1)


def test_files_are_joined_but_not_with_themselves(write):
    first, second = write(f"{HEADER}\n{ROWS[1]}", "a"), write("\n".join([HEADER, *ROWS[::2]]), "b")
    assert pairs(first, second) == EXPECTED
    with pytest.raises(TraceError, match="twice"):
        read_trace(first, first)


@pytest.fixture
def piped(monkeypatch):
    def piped(content):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content), "utf-8"))
        return "-"

    return piped


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_read(piped, pack):
    assert pairs(piped(pack(CLEAN.encode()))) == EXPECTED


@pytest.mark.skipif(os.name != "posix", reason="it needs /dev/fd")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_with_a_name_is_read(pack):
    """As a shell gives it for `<(command)`."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(pack(CLEAN.encode()))
        assert pairs(f"/dev/fd/{reading}") == EXPECTED


def test_a_gzip_file_over_the_limit_is_refused_without_filling_the_memory(write, monkeypatch):
    monkeypatch.setattr(text_files, "MOST_BYTES", 40_000_000)
    path = write(gzip.compress(bytes(41_000_000), compresslevel=1))
    tracemalloc.start()
    try:
        with pytest.raises(TraceError, match="over the limit"):
            read_trace(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000


def test_the_limit_is_for_all_the_files_together(write, monkeypatch):
    monkeypatch.setattr(text_files, "MOST_LINES", 6)
    first, second = write(CLEAN, "a"), write(CLEAN, "b")
    assert pairs(first) == EXPECTED
    with pytest.raises(TraceError, match="over the limit"):
        read_trace(first, second)


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_LINES"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_much_is_refused_before_any_row_is_read(write, piped, monkeypatch, limit, pack):
    monkeypatch.setattr(text_files, limit, 200)  # more than the gzip file has before it is unpacked
    for give in (write, piped):
        with pytest.raises(TraceError, match="over the limit"):
            read_trace(give(pack(HEADER.encode() + b"\nnot,numbers" * 300)))


CELLS = st.sampled_from(["1", "2.5", "1,234", "", "2026-09-28 09:00:00", "1/2/26 9:00:00"])


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(*[CELLS | st.text("01.,-e:/ ", max_size=6)] * 2), max_size=4))
def test_every_row_is_read_or_the_file_is_refused(write, rows):
    path = write("\n".join(["start;hold_ms", *map(";".join, rows)]))
    try:
        trace = read_trace(path)
    except TraceError:
        return
    assert len(trace) == sum(bool("".join(row).strip()) for row in rows)
