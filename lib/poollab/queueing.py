"""What queueing theory says about a pool, with no pool in sight.

The Erlang formulas assume Poisson arrivals. Those for waits also assume exponential hold times and
callers who never give up. `replay` assumes nothing about the traffic.
"""

import heapq
import math
from collections.abc import Iterable

from poollab import _validate
from poollab.load import Request, in_order


def little(rate: float, hold: float) -> float:
    """Little's law: the mean number of busy connections, also called the load."""
    rate = _validate.amount("rate", rate, unit="requests a second")
    return rate * _validate.seconds("hold", hold)


def erlang_b(size: int, load: float) -> float:
    """The share of requests that are turned away by a pool with no queue."""
    _validate.amount("load", load)
    blocked = 1.0
    for connections in range(1, _validate.count("size", size) + 1):
        blocked = load * blocked / (connections + load * blocked)
    return blocked


def erlang_c(size: int, load: float) -> float:
    """The chance that a request has to wait. It is 1 once the load reaches the size."""
    blocked = erlang_b(size, load)
    return 1.0 if load >= size else size * blocked / (size - load * (1 - blocked))


def mean_wait(size: int, rate: float, hold: float) -> float:
    """Over all requests, those that do not wait too. Infinite if the pool cannot keep up."""
    load = little(rate, hold)
    chance = erlang_c(size, load)
    return math.inf if load >= size else chance * hold / (size - load)


def replay(requests: Iterable[Request], size: int) -> list[float]:
    """Each request's wait, in order of arrival, if it takes the first connection to come free.

    This is the Kiefer-Wolfowitz recursion. It gives what `drive` gives with an open pool and no
    timeout, many times faster, so it suits a sweep over sizes.
    """
    ordered = in_order(requests)
    return replay_in_order(ordered, min(_validate.count("size", size), len(ordered)))


def replay_in_order(requests: Iterable[tuple[float, float]], size: int) -> list[float]:
    """The recursion itself, for (at, hold) pairs that are already checked and sorted."""
    free_at = [0.0] * size
    waits = []
    for at, hold in requests:
        wait = free_at[0] - at
        if wait < 1e-9:  # under a nanosecond is rounding, not waiting
            wait = 0.0
        heapq.heapreplace(free_at, at + wait + hold)
        waits.append(wait)
    return waits
