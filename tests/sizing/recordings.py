"""Reads the recorder's files strictly, and without the reader that `poollab size` uses."""

import re

FILE = re.compile(
    r"# pool_recorder format=1 host=[^\s,]+ pid=(\d+)\nstart,hold_ms\n"
    r"((?:\d{10}\.\d{6},(?:\d+\.\d{3}|failed)\n)*)"
)


def files(folder):
    """For each file, its pid and its rows: (start, hold time in seconds or None if it failed)."""
    found = []
    for path in folder.glob("*"):
        whole = FILE.fullmatch(path.read_bytes().decode("ascii"))
        assert whole and path.suffix == ".csv", path
        lines = (line.split(",") for line in whole[2].splitlines())
        parsed = [(float(at), None if ms == "failed" else float(ms) / 1000) for at, ms in lines]
        found.append((int(whole[1]), parsed))
    return found


def rows(folder):
    """The rows of all the files, by start."""
    return sorted((row for _, some in files(folder) for row in some), key=lambda row: row[0])


def failed(folder):
    """For each row, by start, whether it failed."""
    return [hold is None for _, hold in rows(folder)]
