"""Read a trace from a table with a header, however a spreadsheet or a script saved it."""

import csv
import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from poollab.sizing.readers import metrics, numbers_and_dates, start_times
from poollab.sizing.readers.numbers_and_dates import Column
from poollab.sizing.readers.text_files import HEAD, lines_of
from poollab.sizing.trace import LONGEST, Remarks, Rows, TraceError

UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86_400.0}
HEADER_WITHIN = 100  # lines
# In place of a hold time, for a request that got no connection.
NO_HOLD = {"failed", "skipped", "timeout", "timed out", "serialization", "deadlock"}


@dataclass(frozen=True)
class Layout:
    """How to read a table. What is None is worked out from the file, or else asked for."""

    start_column: str = "start"
    hold_column: str = "hold_ms"
    start_unit: str | None = None
    hold_unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    end_column: str = "end"  # used if there is no column of hold times

    def __post_init__(self) -> None:
        choices: dict[str, Iterable[str]] = {
            "start_unit": UNITS,
            "hold_unit": UNITS,
            "decimal": numbers_and_dates.MARKS,
            "date_order": numbers_and_dates.DATE_ORDERS,
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        if _key(self.start_column) == _key(self.hold_column):
            raise ValueError("The start_column and the hold_column must be different.")


class _Header(NamedTuple):
    top: list[str]  # the lines down to the header's own
    separator: str
    cells: list[str]
    start_at: int
    second_at: int
    has_ends: bool  # in the second column, and not hold times


def read(name: str, text: str, layout: Layout, remarks: Remarks) -> Rows:
    other_kind = metrics.recognise(name, text[:HEAD])
    header = _header(name, text, layout, other_kind)
    if _key(header.cells[header.second_at]) == _key(Layout.hold_column):
        other_kind = None  # it is a trace, whatever words its other columns have
    if other_kind:
        remarks.flaws.append(other_kind)
    if (line := len(header.top)) > 1:
        remarks.notes.append(f"{name}: the header is on line {line}; all above is a title.")
    text = _without_repeats(name, text, header.top, remarks.notes)
    start, second = _columns(name, text, header)
    if not start.texts:
        return Rows([])

    if header.has_ends:
        times, holds = _from_ends(start, second, header, layout, remarks)
    else:
        if not (unit := layout.hold_unit) and (unit := _unit_in(layout.hold_column)) != "ms":
            raise TraceError(
                other_kind or f"Say what unit {layout.hold_column!r} is in, with --hold-unit."
            )
        values = numbers_and_dates.numbers(second, header.separator, layout.decimal, remarks.notes)
        holds = _in_seconds(second, values, unit or "ms")
        times = _times(start, fmean(holds or [0]), header, layout, remarks.notes)
        remarks.doubts += metrics.response_times(name, second.name)
    if not other_kind:
        remarks.flaws += metrics.averages(name, times, holds) or start_times.strays(start, times)
    return Rows(zip(times, holds, strict=False), times[len(holds) :])


def read_recorded(name: str, text: str, first_line: int, remarks: Remarks) -> Rows:
    """A file of the recorder's, whose units are known and whose every row is a request."""
    layout = Layout(start_unit="s")
    header = _header(name, text, layout)
    start, hold = _columns(name, text, header, first_line - 1)
    values = numbers_and_dates.numbers(hold, header.separator, None, remarks.notes)
    times = _times(start, 0, header, layout, remarks.notes) if start.texts else []
    return Rows(zip(times, _in_seconds(hold, values, "ms"), strict=False), times[len(values) :])


def _key(name: str) -> str:
    """Makes "Hold (ms)" the same as hold_ms."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _unit_in(name: str) -> str | None:
    """The unit at the end of a name such as start_ms, "Start (ms)" or startMs."""
    found = re.search(r"(?:\b|_)(?i:[mun]?s)(?=\W*$)|(?<=[a-z])Ms$", name)
    return _key(found[0]) if found else None


def _header(name: str, text: str, layout: Layout, other_kind: str | None = None) -> _Header:
    head = text[:HEAD].split("\n")
    for line, row in enumerate(head[:HEADER_WITHIN], 1):
        for separator in ",;\t|":
            cells = next(csv.reader([row], delimiter=separator, skipinitialspace=True), [])
            start = _places(layout.start_column, cells)
            hold = [at for at, cell in enumerate(cells) if _key(cell) == _key(layout.hold_column)]
            second = hold or _places(layout.end_column, cells)
            if start and second and start != second:
                if len(start) + len(second) > 2:
                    raise TraceError(f"{name}, line {line}: two columns have the same name.")
                return _Header(head[:line], separator, cells, start[0], second[0], not hold)
    raise TraceError(other_kind or _no_header(name, head, layout))


def _places(name: str, cells: list[str]) -> list[int]:
    """Where a column of times is. It may have its unit after its name."""
    exact = [at for at, cell in enumerate(cells) if _key(cell) == _key(name)]
    return exact or [
        at for at, cell in enumerate(cells) if _key(cell) == f"{_key(name)}{_unit_in(cell)}"
    ]


def _no_header(name: str, head: list[str], layout: Layout) -> str:
    line, text = next(((line, text) for line, text in enumerate(head, 1) if text.strip()), (1, ""))
    return (
        f"{name} has no header with the columns {layout.start_column} and {layout.hold_column} "
        f"(or {layout.end_column}): line {line} is {text[:80]!r}. If each row is one request, name "
        "your columns with --start-column, and --hold-column or --end-column. If the rows are "
        f"averages, they are not a trace. {metrics.FROM_MEANS}"
    )


def _without_repeats(name: str, text: str, top: list[str], notes: list[str]) -> str:
    """Files joined with cat repeat their top lines. Blank them, and keep the lines' numbers."""
    above = "\n".join(top)
    below = text[len(above) :]
    if repeats := below.count(top[-1]):
        notes.append(f"{name} is {repeats + 1} files joined, all with the traffic of one pool.")
        below = below.replace(above, "\n" * (len(top) - 1)).replace(top[-1], "")
        return above + below
    return text


def _columns(name: str, text: str, header: _Header, lines_before: int = 0) -> tuple[Column, Column]:
    """The starts, with those of failed requests last, and the hold times or the ends."""
    start_at, second_at = header.start_at, header.second_at
    start, second, failed = (
        Column(name, header.cells[at].strip(), [], array("L"))
        for at in (start_at, second_at, start_at)
    )
    width = max(at for at, cell in enumerate(header.cells, 1) if _key(cell))
    below = islice(lines_of(text), len(header.top), None)
    rows = csv.reader(below, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = above = lines_before + len(header.top)
    try:
        for cells in rows:
            line = above + rows.line_num
            if len(cells) != width:
                if "".join(cells[len(header.cells) :]).strip():
                    raise TraceError(
                        f"{name}, line {line}: there are more cells than the header has. If "
                        "the numbers have decimal commas, separate the cells with semicolons."
                    )
                cells += [""] * width
            started, held = cells[start_at].strip(), cells[second_at].strip()
            if held.lower() in NO_HOLD:
                failed.texts.append(started)
                failed.lines.append(line)
            elif started or "".join(cells).strip():
                start.texts.append(started)
                second.texts.append(held)
                second.lines.append(line)
    except csv.Error as error:
        raise TraceError(f"{name}, line {line + 1}: {error}. Is a quote left open?") from None
    if "" in second.texts and start.texts[row := second.texts.index("")]:
        raise second.error(
            row, "so fix or delete that row. For a request that got no connection, write failed."
        )
    start.texts += failed.texts
    start.lines = second.lines + failed.lines
    return start, second


def _from_ends(
    start: Column, end: Column, header: _Header, layout: Layout, remarks: Remarks
) -> tuple[Sequence[float], Sequence[float]]:
    """The starts and the holds. Both columns are read as one, so that they get one format."""
    if _unit_in(end.name) not in (None, _unit_in(start.name)):
        raise TraceError(f"{start.file}: {start.name} and {end.name} must have the same unit.")
    both = Column(
        start.file, f"{start.name} or {end.name}", start.texts + end.texts, start.lines + end.lines
    )
    times = _times(both, 0, header, layout, remarks.notes)
    starts, ends = times[: len(start.texts)], times[len(start.texts) :]
    holds = [round(ended - started, 6) for started, ended in zip(starts, ends, strict=False)]
    if min(holds, default=0) < 0:
        raise end.error(holds.index(min(holds)), "which is before its start.")
    remarks.doubts.append(
        f"Each hold time is {end.name} minus {start.name}. If requests waited for a connection "
        "during the recording, this counts the waits as hold time, and the size is too large."
    )
    return starts, holds


def _times(
    column: Column, hold: float, header: _Header, layout: Layout, notes: list[str]
) -> Sequence[float]:
    if not numbers_and_dates.is_number(column.texts[0]):
        return _in_seconds(column, numbers_and_dates.times(column, layout.date_order, notes), "s")
    values = numbers_and_dates.numbers(column, header.separator, layout.decimal, notes)
    start_times.refuse_if_shortened(column)
    if not (unit := layout.start_unit or _unit_in(header.cells[header.start_at].strip())):
        start_times.refuse_unless_seconds(column, values, hold)
    return _in_seconds(column, values, unit or "s")


def _in_seconds(column: Column, values: list[float], unit: str) -> Sequence[float]:
    scale = UNITS[unit]
    for row, value in enumerate(values):
        if not 0 <= value * scale < LONGEST:
            raise column.error(row, "which is negative." if value < 0 else "which is too large.")
    return array("d", (value * scale for value in values))
