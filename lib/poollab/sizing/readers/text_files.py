"""The text of files, folders and pipes, plain or gzipped, within the limits on its size."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, cast

from poollab.sizing.trace import TraceError

MOST_BYTES = 1_000_000_000
MOST_LINES = 10_000_000
HEAD = 100_000  # characters, in which the kind of a file must show
_IN_A_FOLDER = ("*.csv", "*.tsv", "*.txt", "*.log", "*.gz", "pgbench_log.*")
_STDIN = Path("-")


class Source(NamedTuple):
    name: str
    text: str
    in_folder: bool


def find(paths: Iterable[str | Path], notes: list[str], share: float = 1) -> list[Source]:
    """The text at these paths. More than this share of the limits is refused, before parsing."""
    given = [(file, file != path) for path in map(Path, paths) for file in _files_at(path, notes)]
    if len({file.resolve() for file, _ in given}) < len(given):
        raise TraceError("A file is given twice, which would double its traffic.")
    _check(sum(file.stat().st_size for file, _ in given if file != _STDIN), 0, share)
    sources, size, lines = [], 0, 0
    for file, in_folder in given:
        name, data = "The input" if file == _STDIN else file.name, io.BytesIO()
        for block in _unpacked(name, file):
            size += data.write(block)
            lines += block.count(b"\n") or block.count(b"\r")
            _check(size, lines, share)
        sources.append(Source(name, _decoded(name, data), in_folder))
    return sources


def lines_of(text: str) -> Iterator[str]:
    """One at a time, as a list of them would be several times the size of the text."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _files_at(path: Path, notes: list[str]) -> list[Path]:
    if path == _STDIN or path.is_file() or path.is_fifo():
        return [path]
    if not path.is_dir():
        raise TraceError(f"There is no file at {path.absolute()}")
    inside = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    files = [file for file in inside if file.is_file() and any(map(file.match, _IN_A_FOLDER))]
    if not files:
        raise TraceError(
            f"There is no .csv file in {path.absolute()}. The recorder makes one at a process's "
            "first checkout. If the files are in folders inside this one, name those."
        )
    if rest := sorted(file.name for file in set(inside) - set(files)):
        notes.append(f"These are not traces, and were not read: {', '.join(rest[:10])}.")
    return files


def _unpacked(name: str, path: Path) -> Iterator[bytes]:
    """In blocks, so that a small gzip file cannot fill the memory before it is measured."""
    opened = sys.stdin.buffer if path == _STDIN else path.open("rb")
    with io.BufferedReader(cast(io.RawIOBase, opened)) as raw:  # a pipe can peek, but not seek
        file = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(b"\x1f\x8b") else raw
        try:
            while block := file.read(1 << 20):
                yield block
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TraceError(f"{name} is a damaged gzip file: {error}.") from None


def _decoded(name: str, data: io.BytesIO) -> str:
    data.seek(0)
    encoding = json.detect_encoding(data.read(4))  # Excel's "Unicode text" is UTF-16
    data.seek(0)
    # A stray byte does no harm in a title or another column. In a number, it is reported.
    with io.TextIOWrapper(data, encoding, "replace") as file:
        text = file.read()
    if "\0" in text[:HEAD]:
        raise TraceError(
            f"{name} is not a text file. Unpack it if it is a zip or tar archive. From a "
            "spreadsheet, save it as CSV."
        )
    return text.replace("\ufeff", "")  # files joined with cat have a byte-order mark each


def _check(size: int, lines: int, share: float) -> None:
    if size > share * MOST_BYTES or lines > share * MOST_LINES:
        raise TraceError(
            f"The trace is over the limit of {share * MOST_BYTES / 1e6:,.0f} MB or "
            f"{share * MOST_LINES:,.0f} lines, once unpacked. Keep only its busiest part, with "
            "every row."
        )
