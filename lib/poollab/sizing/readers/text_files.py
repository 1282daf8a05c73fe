"""The text of files, folders and pipes, plain or gzipped, within the limits on its size."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from poollab.sizing.trace import TraceError

MOST_BYTES = 1_000_000_000
MOST_LINES = 10_000_000
HEAD = 100_000  # characters, in which the kind of a file must show
_IN_A_FOLDER = ("*.csv", "*.tsv", "*.txt", "*.log", "*.gz", "pgbench_log.*")


class Source(NamedTuple):
    name: str
    content: Path | bytes  # a pipe can be read only once, so its bytes are kept
    in_folder: bool = False

    @contextmanager
    def unpacked(self) -> Iterator[io.BufferedIOBase]:
        content = self.content
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            try:
                yield gzip.GzipFile(fileobj=file) if packed else file
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise TraceError(f"{self.name} is a damaged gzip file: {error}.") from None

    def text(self) -> str:
        with self.unpacked() as file:
            data = file.read()
        # A stray byte does no harm in a title or another column. In a number, it is reported.
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
        if "\0" in text[:HEAD]:
            raise TraceError(
                f"{self.name} is not a text file. Unpack it if it is a zip or tar archive. From a "
                "spreadsheet, save it as CSV."
            )
        return text.replace("\ufeff", "")  # files joined with cat have a byte-order mark each


def find(paths: Iterable[str | Path], notes: list[str], share: float = 1) -> list[Source]:
    """What there is to read. More than this share of the limits is refused, before any parsing."""
    given = [(file, file != path) for path in map(Path, paths) for file in _files_at(path, notes)]
    if len({file.resolve() for file, _ in given}) < len(given):
        raise TraceError("A file is given twice, which would double its traffic.")
    sources = [_source(*one) for one in given]
    size = lines = 0
    for source in sources:
        with source.unpacked() as file:
            while block := file.read(1 << 20):
                size += len(block)
                lines += block.count(b"\n") or block.count(b"\r")
                _check(size, lines, share)
    return sources


def lines_of(text: str) -> Iterator[str]:
    """One at a time, as a list of them would be several times the size of the text."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _files_at(path: Path, notes: list[str]) -> list[Path]:
    if str(path) == "-" or not path.is_dir():
        return [path]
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


def _source(path: Path, in_folder: bool) -> Source:
    if str(path) == "-":
        name, content = "The input", sys.stdin.buffer.read(MOST_BYTES + 1)
    elif path.is_file():
        _check(path.stat().st_size)
        return Source(path.name, path, in_folder)
    elif path.is_fifo():
        with path.open("rb") as pipe:
            name, content = path.name, pipe.read(MOST_BYTES + 1)
    else:
        raise TraceError(f"There is no file at {path.absolute()}")
    _check(len(content))
    return Source(name, content)


def _check(size: int, lines: int = 0, share: float = 1) -> None:
    if size > share * MOST_BYTES or lines > share * MOST_LINES:
        raise TraceError(
            f"The trace is over the limit of {share * MOST_BYTES / 1e6:,.0f} MB or "
            f"{share * MOST_LINES:,.0f} lines, once unpacked. Keep only its busiest part, with "
            "every row."
        )
