"""What happened in a run, in the form that the picture draws. Times are in seconds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from poollab.load import Run

State = Literal["unused", "opening", "idle", "checking", "broken", "leaked", "closed"]


@dataclass(eq=False)
class SeenConnection:
    """Each state, from its time on. "In use" is not among them, because the checkouts say that."""

    states: list[tuple[float, State]]
    number: int = 0  # in its Run, if it comes from one


@dataclass(eq=False)
class SeenPool:
    name: str = ""
    size: int = 0  # 0 if it is not known
    connections: list[SeenConnection] = field(default_factory=list)
    is_proxy: bool = False  # a request used it while holding a connection of another pool
    sees_states: bool = False  # if not, only its checkouts are known

    @property
    def title(self) -> str:
        return self.name or ("Proxy" if self.is_proxy else "Pool")


@dataclass(eq=False)
class Checkout:
    pool: SeenPool
    asked: float
    acquired: float | None = None
    ended: float | None = None  # None if it was still going on at the end
    outcome: str = ""
    connection: SeenConnection | None = None
    queries: list[tuple[float, bool]] = field(default_factory=list)  # when one began, or ended

    @property
    def until(self) -> float:
        return math.inf if self.ended is None else self.ended


@dataclass(eq=False)
class Attempt:
    """One circle in the picture: a checkout, and any more that were made while it lasted."""

    number: int
    checkouts: list[Checkout]
    kind: str = ""
    is_retry: bool = False

    @property
    def first(self) -> Checkout:
        return self.checkouts[0]


@dataclass(repr=False)
class Recording:
    pools: list[SeenPool] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    cores: int = 0  # of a modelled database
    duration: float = 0.0

    def __repr__(self) -> str:
        return f"<Recording of {len(self.attempts):,} requests: draw it with picture()>"


def mark_leaked(recording: Recording, connection: SeenConnection) -> None:
    """Its pool has lost it. That happened at its last release, unless it is still held."""
    checkouts = (one for attempt in recording.attempts for one in attempt.checkouts)
    last = max((one.until for one in checkouts if one.connection is connection), default=0.0)
    if last < math.inf:
        connection.states.append((last, "leaked"))


def from_runs(runs: Mapping[str, Run], size: int) -> Recording:
    """A `Run` knows only who held which connection, so a connection is idle between its uses."""
    recording = Recording(duration=max((run.duration for run in runs.values()), default=0.0))
    for name, run in runs.items():
        pool = SeenPool(name, size)
        recording.pools.append(pool)
        numbers = sorted({one.connection or 0 for one in run.records if one.lent is not None})
        connections = {number: SeenConnection([(0.0, "unused")], number) for number in numbers}
        pool.connections += connections.values()
        checkouts = []
        for one in run.records:
            if one.wait < 0 or one.hold < 0 or not 0 <= one.asked <= one.ended < math.inf:
                raise ValueError(f"asked, lent and ended must be times, in that order: {one}")
            checkout = Checkout(pool, one.asked, one.lent)
            if one.outcome != "unfinished":
                checkout.ended = one.ended
                checkout.outcome = one.ending
            if one.lent is not None:
                checkout.connection = connections[one.connection or 0]
                checkout.connection.states.append((one.lent, "idle"))
            checkouts.append(checkout)
        if 0 < size < len(numbers):  # some were replaced, so each lasts only while it is needed
            pool.sees_states = True
            for connection in connections.values():
                connection.states = []
            for checkout in checkouts:
                _keep_open_for(checkout, run.duration)
        recording.attempts += [Attempt(0, [checkout]) for checkout in checkouts]
    recording.attempts.sort(key=lambda attempt: attempt.first.asked)
    for number, attempt in enumerate(recording.attempts, 1):
        attempt.number = number
    return recording


def _keep_open_for(checkout: Checkout, end_of_run: float) -> None:
    if checkout.connection and checkout.acquired is not None:
        end = min(checkout.until, end_of_run)
        times = [checkout.acquired, end, *(time for time, _ in checkout.connection.states)]
        checkout.connection.states = [(min(times), "idle"), (max(times), "closed")]
