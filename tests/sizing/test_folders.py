"""In the recorder's folder each process is a pool of its own, however the files are given."""

import gzip

import pytest

from poollab.load import poisson
from poollab.sizing import Fleet, Trace, advise, read_trace

RATES = {11: 100, 12: 100, 13: 400, 14: 100}  # by process


def traffic(pid):
    return poisson(10 * RATES[pid], rate=RATES[pid], hold=0.020, seed=pid)


def recording(pid, host="web-1", begins=0):
    rows = (f"{1_790_586_000 + begins + at:.6f},{1000 * hold:.3f}\n" for at, hold in traffic(pid))
    return f"# pool_recorder format=1 host={host} pid={pid}\nstart,hold_ms\n{''.join(rows)}"


@pytest.fixture
def files(write):
    return [write(recording(pid), f"{pid}.csv") for pid in RATES]


def test_the_process_that_needs_most_decides(size, files, tmp_path):
    advice = size(tmp_path)
    alone = {f"process {pid} on web-1": advise(Trace(traffic(pid))).needed for pid in RATES}
    assert {pool["name"]: pool["size_needed"] for pool in advice["pools"]} == alone
    assert advice["size_needed"] == alone["process 13 on web-1"]
    assert advice["requests"] == 7000
    assert advice["rate_per_s"] == pytest.approx(400, rel=0.05)
    assert advice["warnings"] == []


def test_a_wildcard_cat_or_gzip_changes_nothing(size, files, tmp_path, write):
    whole = size(tmp_path)
    assert size(*files) == whole
    # A killed worker leaves half a row, and cat puts the next file's first line right after it.
    joined = "1790586005.000000,1".join(map(recording, RATES))
    advice = size(write(gzip.compress(f"Monday\n{joined}".rstrip().encode()), "all.gz"))
    assert advice["assumptions"][0] == "all.gz: line 1004 is cut short, and was not read."
    assert advice | {"assumptions": advice["assumptions"][3:]} == whole


def test_half_a_row_an_idle_process_and_other_files_are_passed_over(size, files, tmp_path, write):
    whole = size(tmp_path)
    write(recording(11) + "1790586005.000000,1", "11.csv")
    write("# pool_recorder format=1 host=web-1 pid=1\nstart,hold_ms\n", "1.csv")
    write("", "2.csv")
    write("import os", "pool_recorder.py")
    advice = size(tmp_path)
    assert advice["pools"] == whole["pools"]
    assert "not read: pool_recorder.py" in advice["assumptions"][0]


def test_plain_files_in_a_folder_are_a_pool_each(size, write, tmp_path):
    for pid in RATES:
        write(recording(pid).partition("\n")[2], f"{pid}.csv")
    assert size(tmp_path)["size_needed"] == advise(Trace(traffic(13))).needed


def test_plain_files_with_one_name_and_one_first_start_are_not_copies(size, tmp_path):
    for host, hold_ms in (("a", 5), ("b", 400)):
        (tmp_path / host).mkdir()
        (tmp_path / host / "trace.csv").write_text(
            "start,hold_ms\n" + f"0,{hold_ms}\n" * 3, "utf-8"
        )
    advice = size(tmp_path / "a", tmp_path / "b")
    assert (len(advice["pools"]), advice["size_needed"]) == (2, 3)


def test_the_budget_counts_the_processes_that_ran_together(size, files, tmp_path, write):
    def share(*options):
        return size(tmp_path, "--max-connections", 483, *options)["limits"]["max_connections"]

    write(recording(12, begins=60), "successor.csv")
    assert (share(), share("--instances", 3), share("--processes", 8)) == (120, 40, 60)
    for pid in RATES:
        write(recording(pid, "web-2"), f"web-2-{pid}.csv")
    assert share() == 60
    assert advise(read_trace(tmp_path)).fleet == Fleet(instances=2, processes=4)
    assert "you gave fewer" in size(tmp_path, "--processes", 2)["warnings"][0]


def test_an_earlier_copy_of_a_recording_is_not_another_process(size, files, tmp_path, write):
    whole = size(tmp_path, "--max-connections", 100)
    write("".join(recording(13).splitlines(keepends=True)[:500]), "0-backup.csv")
    advice = size(tmp_path, "--max-connections", 100)
    assert (advice["pools"], advice["limits"]) == (whole["pools"], whole["limits"])


@pytest.mark.parametrize(("apart", "verdict"), [(0.2, "needed"), (0, "no help")])
def test_a_proxy_is_no_help_if_the_recorded_bursts_coincide(size, write, tmp_path, apart, verdict):
    for host in range(12):
        bursts = [f"{1_790_586_000 + at + apart * host},40.000\n" for at in (2, 5, 8)] * 24
        write(recording(11, f"web-{host}") + "".join(bursts), f"{host}.csv")
    advice = size(tmp_path, "--max-connections", 200)
    assert (advice["binding_limit"], advice["proxy"]["verdict"]) == ("max_connections", verdict)
    assert bool(advice["settings"]) == (verdict == "needed")


def test_what_cannot_be_read_is_named(size, tmp_path, write):
    assert "no .csv file" in size(tmp_path)
    write(recording(11) + recording(12).replace("hold_ms\n", "hold_ms\n5,x\n"))
    assert "line 1005: hold_ms is 'x'" in size(tmp_path)
    write(recording(11).replace("format=1", "format=2"))
    assert "newer recorder" in size(tmp_path)
