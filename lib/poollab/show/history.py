"""A recording, cut into numbered moments: what each request and connection is doing at each."""

import bisect
import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from poollab.show.recording import Attempt, Checkout, Recording, SeenConnection, SeenPool

MOST_CIRCLES = 600  # of more requests, only some are drawn. All are counted.
MOST_MOMENTS = 2000
SAMPLED_MOMENTS = 150
OUTCOMES = ("did not release", "failed", "cancelled", "rejected", "timed out", "too late", "served")


class Step(NamedTuple):
    time: float
    doing: str  # "waiting", "holding", "running", or an outcome
    checkout: Checkout


class History:
    def __init__(
        self,
        recording: Recording,
        window: tuple[float, float],
        deadline: float | None,
        marked: Iterable[float],
    ) -> None:
        self.begin, self.end = window
        self.pools, self.deadline = recording.pools, deadline
        self.attempts = [
            attempt
            for attempt in recording.attempts
            if attempt.first.asked <= self.end and attempt.first.until >= self.begin
        ]
        self.checkouts = [one for attempt in self.attempts for one in attempt.checkouts]
        self.stride = math.ceil(len(self.attempts) / MOST_CIRCLES) or 1
        self.place = {one: at for pool in self.pools for one, at in _places(pool)}
        for pool in self.pools:
            pool.size = max([pool.size, 1, *(self.place[one] + 1 for one in pool.connections)])

        self._sees_queries = {one.pool for one in self.checkouts if one.queries}
        self._has_proxy = any(pool.is_proxy for pool in self.pools)
        self.steps = {attempt: self._steps(attempt) for attempt in self.attempts}
        self.times = self._times(marked)
        ends = {steps[-1].doing for steps in self.steps.values() if steps[-1].time <= self.end}
        self.outcomes = [one for one in OUTCOMES if one in ends or one == "served"]

        self.most_sharing = 0  # requests on one connection at once
        self._changes: dict[str, list[tuple[SeenPool, int, int]]] = defaultdict(list)
        self._holds: dict[SeenConnection, list[tuple[int, int, int]]] = defaultdict(list)
        for attempt in self.attempts:
            self._count(attempt)
        # For each place in each pool: from which moment it has which state, and which holder.
        self.states = {pool: self._states(pool) for pool in self.pools}

    def moment(self, time: float) -> int:
        """The first moment that shows what happened at `time`. Moment 0 is before the start."""
        return bisect.bisect_left(self.times, round(time, 9), 1) if time >= self.begin else 0

    def total(self, what: str, pools: Iterable[SeenPool] = ()) -> list[int]:
        """How many are doing `what` at each moment, in these pools or in all."""
        changes, wanted = [0] * (len(self.times) + 1), set(pools)
        for pool, moment, change in self._changes[what]:
            changes[moment] += change * (not wanted or pool in wanted)
        return list(itertools.accumulate(changes[:-1]))

    def spans(self, attempt: Attempt) -> Iterator[tuple[Step, int, int]]:
        """Each step, with its first moment and the first after it."""
        moments = [self.moment(step.time) for step in self.steps[attempt]]
        return zip(self.steps[attempt], moments, [*moments[1:], len(self.times)], strict=True)

    def due(self, attempt: Attempt) -> float:
        return round(attempt.first.asked + (self.deadline or math.inf), 9)

    def _steps(self, attempt: Attempt) -> list[Step]:
        steps, first = [], attempt.first
        for one in attempt.checkouts:
            steps.append(Step(one.asked, "waiting", one))
            if one.acquired is not None:
                reaches_server = one.pool.is_proxy or not self._has_proxy
                # Where no query was seen, as on a real server, it runs for its whole checkout.
                runs = reaches_server and one.pool not in self._sees_queries
                steps.append(Step(one.acquired, "running" if runs else "holding", one))
                for time, began in one.queries if reaches_server else ():
                    steps.append(Step(time, "running" if began else "holding", one))
            if one is not first and one.ended is not None:
                steps.append(Step(one.ended, "holding", first))
        steps = sorted((s for s in steps if s.time <= first.until), key=lambda step: step.time)
        if first.ended is not None:
            late = first.outcome == "served" and round(first.ended, 9) > self.due(attempt)
            steps.append(Step(first.ended, "too late" if late else first.outcome, first))
        return steps

    def _times(self, marked: Iterable[float]) -> list[float]:
        times = {step.time for steps in self.steps.values() for step in steps}
        times |= {time for connection in self.place for time, _ in connection.states}
        times |= {self.due(one) for one in self.attempts if self.due(one) < one.first.until}
        inside = {time for time in times if self.begin <= time <= self.end}
        if self.stride > 1 or len(inside) > MOST_MOMENTS:
            gap = (self.end - self.begin) / SAMPLED_MOMENTS
            inside = {self.begin + gap * number for number in range(SAMPLED_MOMENTS)}
        inside |= {time for time in marked if self.begin <= time <= self.end}
        return [self.begin, *sorted({round(time, 9) for time in (*inside, self.end)})]

    def _count(self, attempt: Attempt) -> None:
        for step, start, end in self.spans(attempt):
            pool = step.checkout.pool
            self._changes[step.doing] += [(pool, start, 1), (pool, end, -1)]
        if attempt.is_retry:
            first = attempt.first
            self._changes["retries"].append((first.pool, self.moment(first.asked), 1))
        for one in attempt.checkouts:
            if one.connection and one.acquired is not None:
                hold = self.moment(one.acquired), self.moment(one.until), attempt.number
                self._holds[one.connection].append(hold)

    def _states(self, pool: SeenPool) -> list[list[tuple[int, str, int]]]:
        # A Run does not tell of the connections that nobody needed.
        places = [{0: ("closed" if pool.sees_states else "unused", 0)} for _ in range(pool.size)]
        for connection in pool.connections:
            places[self.place[connection]] |= self._life(connection)
        states = [[(moment, *place[moment]) for moment in sorted(place)] for place in places]
        for changes in states:
            before = False
            for moment, state, _ in changes:
                in_use = state in ("in use", "shared", "leaked")  # as a pool counts
                self._changes["in use"].append((pool, moment, in_use - before))
                before = in_use
        return states

    def _life(self, connection: SeenConnection) -> dict[int, tuple[str, int]]:
        own: dict[int, str] = {}
        previous = ""
        for time, state in sorted(connection.states, key=lambda change: change[0]):
            if previous != "leaked":
                # The pool may close a broken one at once, so its place says why it is empty.
                was_broken = (previous, state) == ("broken", "closed")
                there_before = time <= self.begin and state in ("idle", "unused") and not own
                own[0 if there_before else self.moment(time)] = (
                    "was broken" if was_broken else state
                )
                previous = state
        starts, ends = defaultdict(list), defaultdict(list)
        for start, end, number in self._holds[connection]:
            starts[start].append(number)
            ends[end].append(number)
        life, holders, current = {}, [], "idle"
        for moment in sorted({*own, *starts, *ends}):
            current = own.get(moment, current)
            holders += starts[moment]
            for number in ends[moment]:
                holders.remove(number)
            self.most_sharing = max(self.most_sharing, len(holders))
            life[moment] = current, 0
            if holders and current != "broken":
                life[moment] = ("shared", len(holders)) if holders[1:] else ("in use", holders[0])
        return life


def _places(pool: SeenPool) -> Iterator[tuple[SeenConnection, int]]:
    """Each connection takes the first place in the pool that no other has during its life."""
    free: list[int] = []
    used: list[tuple[float, int]] = []
    pool.connections.sort(key=lambda connection: connection.states[0][0])
    for connection in pool.connections:
        while used and used[0][0] <= connection.states[0][0]:
            heapq.heappush(free, heapq.heappop(used)[1])
        place = heapq.heappop(free) if free else len(used)
        time, state = connection.states[-1]
        heapq.heappush(used, (time if state == "closed" else math.inf, place))
        yield connection, place
