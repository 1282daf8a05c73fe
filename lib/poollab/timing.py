"""Time things fairly, and sum up what was measured."""

import math
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

from poollab import _validate


def ms(seconds: float) -> float:
    """Seconds as milliseconds, without the dust of binary fractions."""
    return round(seconds * 1000, 6)


def figure(value: float, digits: int = 3) -> str:
    """A number as people write it: 0.0361, 12.5, 440, 28,232. Whole digits are never dropped."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value):g}" if value == 0 else str(value)
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def about(value: float, digits: int = 3) -> str:
    """A measured number, marked with ≈ because the next run will give another."""
    return f"≈{figure(value, digits)}"


def percentile(values: Iterable[float], percent: float) -> float:
    """The smallest of the values that at least `percent` in 100 do not exceed (nearest rank)."""
    if _validate.amount("percent", percent) > 100:
        raise ValueError(f"percent must be from 0 to 100, not {percent!r}")
    ordered = sorted(values)
    if not ordered:
        raise ValueError("The sample is empty, so it has no percentile.")
    if any(map(math.isnan, ordered)):
        raise ValueError("The sample holds a NaN, so it cannot be put in order.")
    # In floats, 7 / 100 * 100 is a shade over 7 and would round up to the wrong rank.
    rank = math.ceil(Fraction(str(percent)) * len(ordered) / 100)
    return ordered[max(rank, 1) - 1]


@dataclass(frozen=True)
class Summary:
    """A sample of times, in seconds."""

    count: int
    mean: float
    median: float
    p95: float
    p99: float
    longest: float

    def __repr__(self) -> str:
        times = {name: value for name, value in vars(self).items() if name != "count"}
        listed = ", ".join(f"{name} {figure(ms(value))} ms" for name, value in times.items())
        return f"{self.count:,} times: {listed}"


def summary(times: Iterable[float]) -> Summary:
    ordered = sorted(times)
    median, p95, p99, longest = (percentile(ordered, percent) for percent in (50, 95, 99, 100))
    _validate.seconds("each time", ordered[0])
    return Summary(len(ordered), math.fsum(ordered) / len(ordered), median, p95, p99, longest)


@dataclass
class Reading:
    seconds: float = math.nan


@contextmanager
def stopwatch() -> Iterator[Reading]:
    """Time a block on the real clock: `with stopwatch() as watch:`, then read `watch.seconds`."""
    reading = Reading()
    start = time.perf_counter()
    try:
        yield reading
    finally:
        reading.seconds = time.perf_counter() - start


def compare(rivals: Mapping[str, Callable[[], object]], *, rounds: int = 7) -> dict[str, float]:
    """The median seconds that a call of each function takes.

    Each is called once to warm up. Then they take turns, so that a busy spell on the machine
    slows them all alike. A browser's clock is coarse: give each call 10 ms of work or more.
    """
    _validate.count("rounds", rounds)
    if not rivals:
        raise ValueError("There is nothing to compare: give a dict of names and functions.")
    for name, function in rivals.items():
        if isinstance(result := function(), Coroutine):
            result.close()
            raise TypeError(f"{name!r} is async, so a call would time nothing. Use stopwatch().")
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, function in rivals.items():
            with stopwatch() as watch:
                function()
            samples[name].append(watch.seconds)
    return {name: percentile(times, 50) for name, times in samples.items()}
