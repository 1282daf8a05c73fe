"""What one pool's traffic needs: the smallest size that meets a target, and the waits by size."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from poollab.queueing import erlang_c, mean_wait, replay_in_order
from poollab.sizing.trace import ENOUGH_TO_JUDGE, Stretch, Trace
from poollab.timing import ms, percentile


class Waits(NamedTuple):
    size: int
    waited_percent: float
    mean_ms: float
    p99_ms: float
    longest_ms: float


class Replayed:
    """The demand of a recorded trace. Every stretch of it must meet the target."""

    def __init__(self, trace: Trace, p99_wait_ms: float) -> None:
        self.trace = trace
        self._limit = (p99_wait_ms + 5e-7) / 1000  # waits are reported to six decimals
        self._stretches = trace.stretches()
        self._worst: dict[int, Stretch] = {}  # for each size that was tried
        heaviest = max(self._stretches, key=lambda stretch: stretch.load)
        self.load = heaviest.load
        # A single burst may be larger than the pool. Traffic that goes on may not.
        goes_on = len(trace) >= ENOUGH_TO_JUDGE and trace.seconds > 10 * trace.hold_mean
        self.needed = _first(self._will_do, above=self.load if goes_on else 0)
        self.stretch = self._worst.get(self.needed - 1, heaviest)

    def waits(self, size: int) -> Waits | None:
        """In the stretch that decided the size."""
        rows = self.stretch.rows
        waits = sorted(replay_in_order(islice(self.trace, rows.stop), size)[rows.start :])
        waited = 1 - bisect_right(waits, 0.0) / len(waits)
        times = (math.fsum(waits) / len(waits), percentile(waits, 99), waits[-1])
        return Waits(size, round(100 * waited, 4), *map(ms, times))

    def longest_wait(self, size: int) -> float:
        return max(replay_in_order(self.trace, size))

    def _will_do(self, size: int) -> bool:
        waits, limit = replay_in_order(self.trace, size), self._limit
        late = [row for row, wait in enumerate(waits) if wait > limit]

        def share_late(stretch: Stretch) -> float:
            rows = stretch.rows
            return (bisect_left(late, rows.stop) - bisect_left(late, rows.start)) / len(rows)

        self._worst[size] = max(self._stretches, key=share_late)
        return share_late(self._worst[size]) <= 0.01


class Modelled:
    """The demand of `Trace.steady`, by the formulas for M/M/c."""

    def __init__(self, trace: Trace, p99_wait_ms: float) -> None:
        self.trace, self.stretch, self.load = trace, trace.whole, round(trace.load, 6)
        self.needed = _first(
            lambda size: ms(self._exceeded_by(0.01, size)) <= p99_wait_ms, above=self.load
        )

    def waits(self, size: int) -> Waits | None:
        """None if the queue would grow without end."""
        if size <= self.load:
            return None
        mean = mean_wait(size, self.trace.rate, self.trace.hold_mean)
        times = (mean, self._exceeded_by(0.01, size), self.longest_wait(size))
        return Waits(size, round(100 * erlang_c(size, self.load), 4), *map(ms, times))

    def longest_wait(self, size: int) -> float:
        return self._exceeded_by(1 / len(self.trace), size)

    def _exceeded_by(self, share: float, size: int) -> float:
        """The wait that only this share exceeds. Those who wait do so for an exponential time."""
        ratio = max(erlang_c(size, self.load) / share, 1)
        return math.log(ratio) * self.trace.hold_mean / (size - self.load)


def _first(will_do: Callable[[int], bool], above: float) -> int:
    """Another connection never lengthens a wait, so take ever larger steps and then bisect."""
    too_few, step = math.floor(round(above, 6)), 1
    while not will_do(enough := too_few + step):
        too_few, step = enough, 2 * step
    return bisect_left(range(enough), True, lo=too_few + 1, key=will_do)


def shared_size(pools: float, size: int, load: float) -> int:
    """An estimate of one pool that could stand in for many, if their bursts do not coincide.

    Loads add up, but the connections beyond the load need grow only as the square root.
    """
    beyond = max(size - load, 0) * math.sqrt(pools)
    return min(math.ceil(round(pools * load + beyond, 6)), math.ceil(pools * size))
