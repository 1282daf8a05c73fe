import pytest

from poollab.sizing import example, read_trace

RATE, CLOSED = (
    example(f"pgbench-{kind}.log").read_text("utf-8").splitlines() for kind in ("rate", "closed")
)


def test_the_stamp_is_the_end_and_the_time_includes_the_lag(write):
    log = "0 1 5000 0 1790586000 5000 1000\n1 1 30000 0 1790586001 10000 20000\n"
    assert list(read_trace(write(log))) == [(0, 0.004), (0.98, 0.010)]


def test_a_file_for_each_thread_or_a_column_of_retries_changes_nothing(write):
    whole = list(read_trace(example("pgbench-rate.log")))
    halves = [[line for line in RATE if int(line.split()[0]) % 2 == odd] for odd in (0, 1)]
    paths = [write("\n".join(half), f"log.{thread}") for thread, half in enumerate(halves)]
    assert list(read_trace(*paths)) == whole
    assert list(read_trace(write("".join(f"{line} 0\n" for line in RATE)))) == whole


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        (CLOSED, "again with --rate"),
        ([f"{line} 1" for line in CLOSED], "again with --rate"),  # the seventh field is retries
        (RATE[::10], "without --sampling-rate"),
        ([*RATE[:5], "3 7 120"], "line 6"),
        (["1790586000 200 3000 90 5 25 0 0 0 0 0 0 0 0 0"], "--aggregate-interval"),
    ],
)
def test_a_log_that_cannot_support_advice_says_what_to_do(write, size, lines, says):
    assert says in size(write("\n".join(lines)))


@pytest.mark.parametrize("word", ["failed", "skipped"])
def test_transactions_with_no_time_count_as_demand(write, size, word):
    stamp = " ".join(RATE[500].split()[4:6])
    advice = size(write("\n".join(RATE + [f"0 1 {word} 0 {stamp} 0"] * 40)))
    assert (advice["requests"], advice["requests_left_out"]) == (len(RATE), 40)
    assert "40 of 1,221 requests failed" in advice["warnings"][0]
    assert advice["size_needed"] > 2 * size(example("pgbench-rate.log"))["size_needed"]
