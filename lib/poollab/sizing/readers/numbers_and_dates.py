"""Numbers and dates as people save them. A whole column settles what one cell leaves open."""

import re
from array import array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from poollab.sizing.trace import TraceError

MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = {"day-first": "%d %m", "month-first": "%m %d"}

_SPACES = " '’\u00a0\u202f"  # all used between thousands
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACES) for mark, other in (".,", ",.")}
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234: about one, or over a thousand?
_DATE_AND_TIME = re.compile(
    r"(?P<date>.{6,30}?)[T ,:]+(?P<hour>\d\d?):(?P<minute>[0-5]\d):(?P<second>[0-5]\d([.,]\d+)?)"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>(Z|UTC|GMT)?([-+]\d\d(:?\d\d)?)?)",
    re.IGNORECASE,
)
_NAMED_MONTHS = [
    f"{weekday}{order} {year}"
    for weekday in ("", "%a ")
    for order in ("%d %b", "%d %B", "%b %d", "%B %d")
    for year in ("%Y", "%y")
]
_EPOCH = datetime(1970, 1, 1)


@dataclass
class Column:
    file: str
    name: str
    texts: list[str]
    lines: array[int]

    def error(self, row: int, cause: str) -> TraceError:
        text = self.texts[row]
        shown = repr(text[:60]) if text else "empty"
        return TraceError(f"{self.file}, line {self.lines[row]}: {self.name} is {shown}, {cause}")

    def each[T](self, read: Callable[[str], T], otherwise: str) -> list[T]:
        values = []
        try:
            for text in self.texts:
                values.append(read(text))
        except ValueError:
            raise self.error(len(values), otherwise) from None
        return values


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def numbers(column: Column, separator: str, decimal: str | None, notes: list[str]) -> list[float]:
    mark = MARKS[decimal] if decimal else _decimal_mark(column, separator, notes)

    def read(text: str) -> float:
        if text.replace(mark, "", 1).isdecimal():  # nearly all are, and this is much quicker
            return float(text.replace(",", "."))
        if not _NUMBER[mark].fullmatch(text):
            raise ValueError
        return float(text.translate(_PLAIN[mark]))

    return column.each(read, f"not a number such as 12{mark}5. Fix or delete that row.")


def _decimal_mark(column: Column, separator: str, notes: list[str]) -> str:
    in_doubt = []
    for row, text in enumerate(column.texts):
        if text.isdecimal():
            continue
        if _EITHER.fullmatch(text):
            in_doubt.append(row)
            continue
        possible = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        if len(possible) == 1:
            return possible[0]
    if not in_doubt:
        return "."
    marks = {column.texts[row][-4] for row in in_doubt}
    if marks == {"."} and separator == ",":
        return "."
    if len(marks) == 1 and len(in_doubt) == len(column.texts) and separator not in marks:
        # Three places in every row is how a program prints decimals.
        example = column.texts[0]
        notes.append(f"In {column.name}, {example} has a decimal mark. If not, use --decimal.")
        return marks.pop()
    raise column.error(
        in_doubt[0],
        "whose mark may be for decimals or for thousands. "
        "Say which marks decimals, with --decimal point or --decimal comma.",
    )


def times(column: Column, date_order: str | None, notes: list[str]) -> list[float]:
    """Dates and times, as seconds since 1970."""
    try:
        moments = [datetime.fromisoformat(text) for text in column.texts]
    except ValueError:
        moments = _spelled_out(column, date_order)
    zoned = moments[0].tzinfo is not None
    for row, moment in enumerate(moments):
        if (moment.tzinfo is not None) != zoned:
            raise column.error(row, "but either every row must have a time zone, or none.")
    if not zoned:
        notes.append("The times have no zone, so the clocks are taken not to have changed.")
    epoch = _EPOCH.replace(tzinfo=UTC) if zoned else _EPOCH
    return [(moment - epoch).total_seconds() for moment in moments]


def _spelled_out(column: Column, date_order: str | None) -> list[datetime]:
    unreadable = "not a date and time such as 2026-09-28 09:00:00.125. Fix or delete that row."
    whole_column = "If all are like it, give the column the format yyyy-mm-dd hh:mm:ss.000."
    first_rows: dict[str, int] = {}
    for row, text in enumerate(column.texts):
        if not (parts := _DATE_AND_TIME.fullmatch(text)):
            raise column.error(row, unreadable if row else f"{unreadable} {whole_column}")
        first_rows.setdefault(parts["date"], row)
    days = _days(column, first_rows, date_order)

    def read(text: str) -> datetime:
        parts = _DATE_AND_TIME.fullmatch(text)
        assert parts
        hour = int(parts["hour"])
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
        clock = f"{hour:02}:{parts['minute']}:{parts['second']}"
        return datetime.fromisoformat(f"{days[parts['date']]}T{clock}{_offset(parts['zone'])}")

    return column.each(read, unreadable)


@lru_cache(maxsize=64)
def _offset(zone: str) -> str:
    return zone and (zone.upper().lstrip("ZUTCGM") or "Z")


def _days(column: Column, first_rows: dict[str, int], date_order: str | None) -> dict[str, str]:
    """Each date in ISO's spelling, by the one format that fits them all."""
    orders = [DATE_ORDERS[date_order]] if date_order else DATE_ORDERS.values()
    formats = ["%Y %m %d", *(f"{o} {year}" for o in orders for year in ("%Y", "%y"))]
    readings: dict[str, list[datetime]] = {spelling: [] for spelling in formats + _NAMED_MONTHS}
    for date, row in first_rows.items():
        words = re.sub(r"[-/., ]+", " ", date).strip()
        fitting = {}
        for spelling, days in readings.items():
            with suppress(ValueError):
                days.append(datetime.strptime(words, spelling))
                fitting[spelling] = days
        if not (readings := fitting):
            raise column.error(row, "whose date is impossible, or unlike those above it.")
    # Only the gaps matter, so 01/02/2026 is ambiguous only beside another date.
    if len({tuple(day - days[0] for day in days) for days in readings.values()}) > 1:
        raise column.error(
            list(first_rows.values())[1],
            "whose day and month could be either way round. "
            "Use --date-order day-first or --date-order month-first.",
        )
    chosen = next(iter(readings.values()))
    return {date: day.date().isoformat() for date, day in zip(first_rows, chosen, strict=True)}
