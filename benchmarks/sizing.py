"""How `poollab size` scales: CPU time and peak memory of the whole command. Linux and macOS.

python benchmarks/sizing.py
"""

import json
import os
import platform
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from poollab.sizing.readers.text_files import MOST_LINES


def epoch(start, hold, number):
    return f"{start:.6f},{hold:.3f}"


def iso(start, hold, number):
    return f"{datetime.fromtimestamp(start, UTC).isoformat(timespec='microseconds')},{hold:.3f}"


def german(start, hold, number):
    moment = datetime.fromtimestamp(start, UTC)
    return f"{moment:%d.%m.%Y %H:%M:%S,%f};" + f"{hold:.3f}".replace(".", ",")


def pgbench(start, hold, number):
    time = round(1000 * hold) + 100
    seconds, microseconds = divmod(round(start * 1e6) + time, 1_000_000)
    return f"{number % 32} {number // 32} {time} 0 {seconds} {microseconds} 100"


KINDS = {
    "epoch seconds": ("start,hold_ms", epoch),
    "ISO times": ("start,hold_ms", iso),
    "28.09.2026, decimal commas": ("start;hold_ms", german),
    "pgbench": ("", pgbench),
}


def write(path, header, row, count, seed=0):
    """Streamed, since a child's peak memory starts from this process's."""
    draw, start = random.Random(seed).expovariate, 1_790_586_000.0
    with path.open("w", encoding="utf-8") as file:
        print(header, file=file)
        for number in range(count):
            start += draw(1000)
            print(row(start, draw(1 / 20), number), file=file)


def measure(path):
    """What the command printed, its CPU seconds and its peak MB."""
    command = [sys.executable, "-m", "poollab", "size", "--json", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        printed = child.stdout.read()
        *_, used = os.wait4(child.pid, 0)
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return printed, used.ru_utime + used.ru_stime, megabytes


def main():
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace")
        for kind, (header, row) in KINDS.items():
            times = []
            for count in (100_000, 1_000_000):
                write(path, header, row, count)
                printed, seconds, megabytes = measure(path)
                assert json.loads(printed)["requests"] == count
                times.append(seconds)
                print(f"{kind}, {count:,} rows: {seconds:.2f} s, {megabytes:.0f} MB")
            print(f"  ten times the rows took {times[1] / times[0]:.1f} times as long")
        recording = Path(folder, "recording")
        recording.mkdir()
        for pid in range(8):
            header = f"# pool_recorder format=1 host=web pid={pid}\nstart,hold_ms"
            write(recording / f"{pid}.csv", header, epoch, 125_000, seed=pid)
        printed, seconds, megabytes = measure(recording)
        assert json.loads(printed)["requests"] == 1_000_000
        print(f"A folder of 8 processes, 1,000,000 rows: {seconds:.2f} s, {megabytes:.0f} MB")
        with path.open("w", encoding="utf-8") as file:
            file.writelines("1790586000.125000,12.500\n" * 1000 for _ in range(MOST_LINES // 999))
        printed, seconds, _ = measure(path)
        assert b"over the limit" in printed
        print(f"Over {MOST_LINES:,} lines: refused in {seconds:.2f} s")


if __name__ == "__main__":
    main()
