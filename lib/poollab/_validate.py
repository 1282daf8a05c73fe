"""Refuse a bad argument at once, by name, before it becomes a puzzling result."""

import math
from numbers import Integral, Real


def count(name: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value!r}")
    return int(value)


def amount(name: str, value: object, *, unit: str = "", zero: bool = True) -> float:
    if type(value) is float and 0 < value < math.inf:
        return value  # the usual case, kept quick because a run checks every request
    what = f"number of {unit}" if unit else "number"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a {what}, not {value!r}")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not zero):
        bound = "0 or more" if zero else "above 0"
        raise ValueError(f"{name} must be a finite {what}, {bound}, not {value!r}")
    return number


def seconds(name: str, value: object, *, zero: bool = True) -> float:
    return amount(name, value, unit="seconds", zero=zero)


def count_or_none(name: str, value: object, *, least: int = 1) -> int | None:
    return None if value is None else count(name, value, least=least)


def seconds_or_none(name: str, value: object) -> float | None:
    """A time limit above 0, or None for no limit."""
    return None if value is None else seconds(name, value, zero=False)
