"""Start times that are valid numbers, yet in another unit, or damaged by a spreadsheet."""

import re
from collections.abc import Sequence
from itertools import pairwise

from poollab.sizing.readers.numbers_and_dates import Column
from poollab.sizing.trace import ENOUGH_TO_JUDGE, LONGEST, is_epoch_time

_SPREADSHEET_DAYS = (36_526, 73_051)  # the years 2000 to 2099
_SHORTENED = re.compile(r"\d[.,]\d{1,8}[eE]\+?(0?9|1\d)")  # an epoch time as 1.79E+09


def refuse_if_shortened(column: Column) -> None:
    if all(map(_SHORTENED.fullmatch, column.texts)):
        raise column.error(
            0, "which has lost its last digits. Format the column as a number, with decimals."
        )


def refuse_unless_seconds(column: Column, values: list[float], hold: float) -> None:
    if values[0] >= LONGEST:
        raise column.error(0, "too large for epoch seconds. Use --start-unit ms, us or ns.")
    first, last, many = min(values), max(values), len(values) >= ENOUGH_TO_JUDGE
    if _SPREADSHEET_DAYS[0] <= first and last < _SPREADSHEET_DAYS[1]:
        doubt, unit = "a spreadsheet's date", "days"
    elif many and first > 0.1 and last < 1:
        doubt, unit = "a spreadsheet's time of day", "days"
    elif many and last < 1e8 and _whole_and_scattered(values):
        doubt, unit = "in milliseconds, as every start is a whole number", "ms"
    elif many and not is_epoch_time(last) and _nearly_idle(values, hold):
        doubt, unit = "in milliseconds: in seconds, the pool would be nearly idle", "ms"
    else:
        return
    raise column.error(0, f"which may be {doubt}. Use --start-unit {unit}, or --start-unit s.")


def _nearly_idle(seconds: list[float], hold: float) -> bool:
    """Milliseconds that are read as seconds make the rate, and the load, 1,000 times too low."""
    ordered = sorted(seconds)
    middle = ordered[len(ordered) // 10 : -len(ordered) // 10]
    gap = (middle[-1] - middle[0]) / len(middle)
    return gap > max(0.1, 2 * hold)


def _whole_and_scattered(values: list[float]) -> bool:
    if not all(value.is_integer() for value in values):
        return False
    stamps = sorted(set(values))
    gaps = {later - earlier for earlier, later in pairwise(stamps)}
    return len(stamps) > len(values) / 3 and len(gaps) > 2


def strays(column: Column, seconds: Sequence[float]) -> list[str]:
    """A start far from all the others, such as the 0 that a formula makes of an empty cell."""
    if len(seconds) < ENOUGH_TO_JUDGE:
        return []
    ordered = sorted(seconds)
    low, high = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]
    far = max(10 * (high - low), 3600)
    cause = "far from the other starts, so the mean rate would be far too low. Fix or delete it."
    return [
        str(column.error(seconds.index(end), cause))
        for end in (ordered[0], ordered[-1])
        if not low - far <= end <= high + far
    ]
