"""From files, folders and pipes to a Trace: the choice of a reader, and which rows share a pool."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib import resources
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from poollab.sizing.readers import csv_file, pgbench_log, text_files
from poollab.sizing.trace import Remarks, Rows, Trace, TraceError, under_way

# The recorder's first line. It is found anywhere in a file, so that files can be joined with cat.
_RECORDER = re.compile(r"# pool_recorder format=(\d+) host=([^\s,;]*) pid=(\d+)")
_WHOLE_ROW = re.compile(r"\d,(\d+\.\d{3}|failed)$")


class _Pool(NamedTuple):
    name: str
    host: str
    parts: list[Rows]


def read_trace(*paths: str | Path, **layout: Any) -> Trace:
    """Read CSV files, pgbench's logs or a folder of recordings. The options are `Layout`'s.

    Each file of the recorder's, and each CSV in a folder, is a pool of its own. The result is then
    the busiest pool's trace, with the rest in its `others`.
    """
    table, remarks = csv_file.Layout(**layout), Remarks()
    joined = _Pool("the trace", "", [])
    pools: list[_Pool] = []
    for file in text_files.find(paths, remarks.notes):
        name, text = file.name, file.text()
        if _RECORDER.search(text, 0, text_files.HEAD):
            pools += _recorded(name, text, remarks)
        elif not text or text.isspace():
            if not file.in_folder:
                raise TraceError(f"{name} is empty.")
        elif pgbench_log.recognises(text):
            joined.parts.append(pgbench_log.read(name, text, remarks))
        elif file.in_folder:
            pools.append(_Pool(name, "", [csv_file.read(name, text, table, remarks)]))
        else:
            joined.parts.append(csv_file.read(name, text, table, remarks))
    if len(joined.parts) > 1:
        remarks.notes.append(f"The {len(joined.parts)} files are all the traffic of one pool.")
    return _together([*pools, joined], remarks)


def example(name: str) -> Path:
    """Where one of the course's recorded traces is."""
    folder = Path(str(resources.files("poollab_data"))) / "traces"
    known = sorted(file.name for file in folder.iterdir() if file.suffix != ".md")
    if name not in known:
        raise ValueError(f"There is no trace {name!r}. There are: {', '.join(known)}")
    return folder / name


def _recorded(name: str, text: str, remarks: Remarks) -> Iterator[_Pool]:
    marks = list(_RECORDER.finditer(text))
    title = text[: marks[0].start()]
    if re.search(r"^\W?\d", title, re.MULTILINE):
        raise TraceError(f"{name} has rows above the recorder's first line. Give them separately.")
    line = 1 + title.count("\n")
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=True):
        version, host, pid = mark.groups()
        if version != "1":
            raise TraceError(f"{name} is from a newer recorder (format {version}). Update poollab.")
        whole, _, last = text[mark.start() : end].rpartition("\n")
        lines = whole.count("\n") + 1
        if _WHOLE_ROW.search(last):
            whole += f"\n{last}"
        elif last.strip():  # from a full disk, perhaps. Its number may have lost digits.
            remarks.notes.append(f"{name}: line {line + lines} is cut short, and was not read.")
        if whole.count("\n") > 1:
            rows = csv_file.read_recorded(name, whole, line, remarks)
            yield _Pool(f"process {pid} on {host}", host, [rows])
        line += lines


def _together(pools: list[_Pool], remarks: Remarks) -> Trace:
    found: dict[tuple[object, ...], tuple[str, Trace]] = {}
    for name, host, parts in pools:
        served = list(chain.from_iterable(part.served for part in parts))
        failed = [at for part in parts for at in part.failed]
        if served:
            trace = Trace(served, remarks, failed=failed)
            # Only the recorder names a process. Other files may share a name, and all start at 0.
            trace.name, key = name, (name, trace.began, host or trace.hold_mean)
            if key in found:
                remarks.notes.append(f"There are two copies of {name}. The longer one was used.")
            if key not in found or len(trace) > len(found[key][1]):
                found[key] = host, trace
        elif failed:
            remarks.doubts.append(
                f"Left out: {name}, in which all {len(failed):,} requests failed."
            )
    if not (traces := list(found.values())):
        raise TraceError("The trace has no request with a hold time. Record while some are served.")
    remarks.fleet = _fleet(traces)
    busiest, *others = sorted(
        (trace for _, trace in traces), key=lambda trace: -len(trace) * trace.hold_mean
    )
    busiest.others = others
    return busiest


def _fleet(traces: list[tuple[str, Trace]]) -> dict[str, int]:
    """Counts the pools that ran at the same time, so a worker's successor is not one more."""
    lives: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for host, trace in traces:
        lives[host].append((trace.began, trace.seconds))
    on_one = max(max(under_way(sorted(on_host))) for on_host in lives.values())
    on_all = max(under_way(sorted(chain(*lives.values()))))
    return {"instances": math.ceil(on_all / on_one), "processes": on_one}
