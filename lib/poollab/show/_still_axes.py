"""An axis of a still: its range, its ticks, and the pixel at which each value lies."""

import math
from collections.abc import Iterable
from typing import Any

from poollab.show._still_svg import plain


class Axis:
    """Works in places: a number is its own place, a log is its power of ten, a name its turn."""

    def __init__(self, options: dict[str, Any], values: Iterable[Any]) -> None:
        self.options = options
        self.kind = options.get("type", "linear")
        self.title = plain(options["title"]["text"])
        self.names: dict[Any, int] = {}
        if self.kind == "category":
            names = dict.fromkeys([*options.get("categoryarray", ()), *values])
            self.names = {name: turn for turn, name in enumerate(names)}
        self.low, self.high = 0.0, 1.0  # the places at its two ends
        self.start, self.end = 0, 1  # and their pixels

    def place(self, value: Any) -> float | None:
        """None for a value that leaves a gap."""
        if value is None or self.names:
            return self.names.get(value)
        if self.kind == "log":
            return math.log10(value) if value > 0 else None
        return float(value) if math.isfinite(value) else None

    def cover(self, places: list[float], padded: list[float], headroom: float = 0.06) -> None:
        """Choose a range that holds `places`, and `padded` with some room around them."""
        from_zero = self.kind == "linear" and self.options.get("rangemode") == "tozero"
        every = [*places, *padded, *[0.0] * from_zero] or [0.0]
        low, high = min(every), max(every)
        length = high - low
        if not length:
            low, high = low - (not from_zero), high + 1
        elif padded:
            if not (from_zero and low == 0):
                low = min(low, min(padded) - 0.06 * length)
            high = max(high, max(padded) + headroom * length)
        first, last = self.options.get("range", (None, None))
        self.high = high if last is None else last
        self.low = min(low, self.high - 1e-9) if first is None else first
        if self.low == self.high:
            self.high += 1

    def holds(self, place: float) -> bool:
        return -1e-6 <= (place - self.low) / (self.high - self.low) <= 1 + 1e-6

    def pixel(self, place: float) -> float:
        return self.start + (self.end - self.start) * (place - self.low) / (self.high - self.low)

    def clamped(self, place: float) -> float:
        return sorted((self.start, self.pixel(place), self.end))[1]

    def ticks(self, most: float) -> list[tuple[float, str]]:
        """Places and their labels: every name, or about `most` numbers at the most."""
        low, high = sorted((self.low, self.high))
        if "tickvals" in self.options:
            ticks = list(zip(self.options["tickvals"], self.options["ticktext"], strict=True))
        elif self.names:
            ticks = [(turn, name) for name, turn in self.names.items()]
        elif self.kind == "log":
            powers = range(math.floor(low), math.ceil(high) + 1)
            digits = (1, 2, 5) if 3 * (high - low) <= 1.5 * most else (1,)
            values = [
                d * 10.0**p for p in powers[:: math.ceil((high - low) / most)] for d in digits
            ]
            if sum(self.holds(math.log10(value)) for value in values) < 2:
                values = _steps(10**low, 10**high, _round_step((10**high - 10**low) / most))
            ticks = [(math.log10(value), f"{value:,.10g}") for value in values if value > 0]
        else:
            step = _round_step((high - low) / self.options.get("nticks", most))
            values = _steps(
                low, high, self.options.get("dtick", step), self.options.get("tick0", 0)
            )
            ticks = [(value, _short(value, max(map(abs, values)))) for value in values]
        return [(place, plain(words)) for place, words in ticks if self.holds(place)]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least * (1 - 1e-9))


def _steps(low: float, high: float, step: float, origin: float = 0) -> list[float]:
    first, last = math.ceil((low - origin) / step - 1e-9), math.floor((high - origin) / step + 1e-9)
    return [origin + turn * step for turn in range(first, last + 1)]


def _short(value: float, largest: float) -> str:
    """As plotly writes it: 8000, but 12k."""
    for least, unit, letter in ((1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if value and largest >= least:
            return f"{value / unit:.10g}{letter}"
    return f"{value:.10g}"
