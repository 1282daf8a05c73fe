"""A trace: when each request asked one pool for a connection, and how long it kept it."""

import heapq
import math
import random
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from operator import add
from typing import NamedTuple

from poollab import _validate
from poollab._errors import Refusal
from poollab.load import poisson
from poollab.timing import figure, ms

LONGEST = 1e11  # seconds; as an epoch time, this is past the year 5000
MOST_MODELLED_LOAD = 5000
ENOUGH_FOR_A_P99 = 1000  # requests
ENOUGH_TO_JUDGE = 100  # requests, for any pattern in them
STRETCH_SECONDS = 60


class TraceError(Refusal):
    """A trace that cannot be read, or cannot support advice."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]  # all that a notebook need show


@dataclass
class Remarks:
    """What a reader found out about a trace, beyond its numbers."""

    notes: list[str] = field(default_factory=list)  # what it assumed, or passed over
    doubts: list[str] = field(default_factory=list)  # what weakens the advice
    flaws: list[str] = field(default_factory=list)  # why the trace cannot support advice
    fleet: dict[str, int] = field(default_factory=dict)  # the instances and processes recorded


class Rows(NamedTuple):
    """What a reader gives, in seconds."""

    served: Iterable[tuple[float, float]]  # (at, hold)
    failed: Sequence[float] = ()  # when each request that got no connection asked


class Stretch(NamedTuple):
    """A part of a trace that must meet the target by itself."""

    rows: range
    begins: float
    seconds: float
    hold_mean: float
    load: float

    @property
    def rate(self) -> float:
        return len(self.rows) / self.seconds

    def __str__(self) -> str:
        text = f"{len(self.rows):,} requests in {figure(self.seconds)} s: "
        text += _little(self.rate, self.hold_mean)
        long = self.load - self.rate * self.hold_mean
        return f"{text}, and {figure(long)} more in very long checkouts" if long > 0.005 else text


class Trace:
    """(at, hold) pairs in seconds, given in any order. They are kept sorted, from time 0.

    `failed` gives the times of requests that got no connection. They were demand too, so each
    is kept, with the hold time of a request that was served near it.
    """

    name = ""  # of its process, if several were recorded
    others: Sequence[Trace] = ()  # the other processes, each with a pool of its own
    failed = 0
    began = 0.0  # the first start, as it was given
    long_holds: Sequence[tuple[float, float]] = ()

    def __init__(
        self,
        requests: Iterable[tuple[float, float]],
        remarks: Remarks | None = None,
        *,
        failed: Sequence[float] = (),
    ) -> None:
        self.remarks, self.failed = remarks or Remarks(), len(failed)
        ordered = sorted(requests)  # by hold too, so that the order of the rows never matters
        if not ordered:
            raise TraceError("The trace has no request with a hold time.")
        if not all(0 <= at < LONGEST and 0 <= hold < LONGEST for at, hold in ordered):
            raise TraceError("Each time and hold must be a number of seconds, 0 or more.")
        by_length = sorted(hold for _, hold in ordered)
        # A hold this far beyond the rest may be a leak, and says nothing about the usual request.
        self._long = max(10, 100 * by_length[int(0.9 * (len(by_length) - 1))])
        usual = by_length[: bisect_left(by_length, self._long)]
        self.hold_mean = math.fsum(usual) / len(usual)
        if self.hold_mean < 1e-9:
            raise TraceError("Every hold time is 0. Record them in ms, with decimals.")
        if failed:
            ordered += _with_holds(failed, [one for one in ordered if one[1] < self._long])
            ordered.sort()

        self.began = first = ordered[0][0]
        # Below a microsecond, an epoch time in a float is only noise.
        self.starts = array("d", (round((at - first) * 1e6) / 1e6 for at, _ in ordered))
        self.holds = array("d", (hold for _, hold in ordered))
        if len(usual) < len(by_length):
            self.long_holds = [(at, hold) for at, hold in self if hold >= self._long]
        # One slow request at the end must not lengthen the trace, and so lower its rate.
        overhang = max(usual[-1 - len(usual) // 100], self.hold_mean)
        self.seconds = min(
            max(map(add, self.starts, self.holds, strict=True)), self.starts[-1] + overhang
        )

    @staticmethod
    def steady(*, rate: float, hold: float) -> Trace:
        """A model, for when all you know is the requests a second and their mean hold."""
        return Steady(rate, hold)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return zip(self.starts, self.holds, strict=True)

    @property
    def pools(self) -> list[Trace]:
        return [self, *self.others]

    @property
    def rate(self) -> float:
        return len(self) / self.seconds

    @property
    def load(self) -> float:
        """The mean number of busy connections."""
        return self.rate * self.hold_mean + self._held_long(0, self.seconds)

    @property
    def whole(self) -> Stretch:
        return Stretch(range(len(self)), 0, self.seconds, self.hold_mean, self.load)

    def without_long_holds(self) -> Trace:
        return Trace(one for one in self if one[1] < self._long)

    def merged(self) -> Trace:
        """All the pools' requests, as a proxy in front of them would get them."""
        return Trace((pool.began + at, hold) for pool in self.pools for at, hold in pool)

    def stretches(self) -> list[Stretch]:
        """Overlapping parts of a minute, or longer if a minute has too few requests for a p99."""
        starts, count = self.starts, len(self)
        least = max(STRETCH_SECONDS, 50 * self.hold_mean)
        if starts[-1] < 1.5 * least or count < 1.5 * ENOUGH_FOR_A_P99:
            return [self.whole]
        last_first = min(count - ENOUGH_FOR_A_P99, bisect_left(starts, starts[-1] - least))
        found, first = [], 0
        while first < last_first:
            end = max(first + ENOUGH_FOR_A_P99, bisect_left(starts, starts[first] + least))
            found.append(self._stretch(range(first, end), least))
            first = (first + end) // 2
        return [*found, self._stretch(range(last_first, count), least)]

    def _stretch(self, rows: range, least: float) -> Stretch:
        begins = self.starts[rows.start]
        seconds = max(self.starts[rows[-1]] - begins, least)
        usual = [hold for hold in self.holds[rows.start : rows.stop] if hold < self._long]
        hold_mean = math.fsum(usual) / max(len(usual), 1)
        load = len(rows) / seconds * hold_mean + self._held_long(begins, begins + seconds)
        return Stretch(rows, begins, seconds, hold_mean, load)

    def _held_long(self, begins: float, ends: float) -> float:
        """The mean number of connections that the long holds keep between two times."""
        return (self._long_until(ends) - self._long_until(begins)) / (ends - begins)

    def _long_until(self, moment: float) -> float:
        """The seconds that they have held by then: those since each start, less each end's."""
        since = []
        for times, sums in self._long_edges:
            passed = bisect_left(times, moment)
            since.append(passed * moment - sums[passed])
        return since[0] - since[1]

    @cached_property
    def _long_edges(self) -> list[tuple[list[float], list[float]]]:
        """Their starts and their ends, with running sums, so that no stretch visits them all."""
        starts = [at for at, _ in self.long_holds]
        ends = sorted(at + hold for at, hold in self.long_holds)
        return [(times, list(accumulate(times, initial=0.0))) for times in (starts, ends)]

    def __repr__(self) -> str:
        busiest = f"The busiest of {len(self.pools)} pools: " if self.others else ""
        return f"{busiest}{self.whole}"


class Steady(Trace):
    """Poisson arrivals and exponential holds. Advice on it comes from the M/M/c formula."""

    def __init__(self, rate: float, hold: float) -> None:
        _validate.amount("rate", rate, unit="requests a second", zero=False)
        self.hold_mean = _validate.seconds("hold", hold, zero=False)
        if rate * hold > MOST_MODELLED_LOAD:
            raise TraceError(
                f"That rate and hold time keep {figure(rate * hold)} connections busy, and the "
                f"most that can be modelled is {MOST_MODELLED_LOAD:,}. Give the rate of one pool."
            )
        self.seconds = len(self) / rate
        if self.seconds > LONGEST:
            raise TraceError(f"A rate of {rate:g} requests a second is too low to model.")
        note = "This is a model (M/M/c), with random arrivals and exponential hold times."
        self.remarks = Remarks([note])

    def __len__(self) -> int:
        return 100_000

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return iter(self._sample)

    @cached_property
    def _sample(self) -> Sequence[tuple[float, float]]:
        return poisson(len(self), rate=self.rate, hold=self.hold_mean)

    def __repr__(self) -> str:
        return f"A model with no bursts: {_little(self.rate, self.hold_mean)}"


def is_epoch_time(seconds: float) -> bool:
    return 1.4e9 <= seconds < 2.2e9  # the years 2014 to 2039


def under_way(spans: Iterable[tuple[float, float]]) -> Iterator[int]:
    """How many of these sorted (at, duration) pairs overlap, just after each one begins."""
    ends: list[float] = []
    for at, duration in spans:
        while ends and ends[0] <= at + 1e-6:  # starts are rounded to this
            heapq.heappop(ends)
        heapq.heappush(ends, at + duration)
        yield len(ends)


def _little(rate: float, hold: float) -> str:
    return (
        f"{figure(rate)} a second × {figure(ms(hold))} ms = {figure(rate * hold)} busy on average"
    )


def _with_holds(
    failed: Iterable[float], served: list[tuple[float, float]]
) -> list[tuple[float, float]]:
    draw = random.Random(0).randrange
    places = ((at, bisect_left(served, (at,))) for at in sorted(failed))
    return [
        (at, served[draw(max(0, place - 200), min(len(served), place + 200))][1])
        for at, place in places
    ]
