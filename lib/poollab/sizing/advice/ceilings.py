"""The fleet, the database's limits, and the largest pool that each of them allows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from poollab import _validate
from poollab.timing import figure

SUPERUSER_RESERVE = 3  # PostgreSQL's default for superuser_reserved_connections


@dataclass(frozen=True)
class Fleet:
    """Each process has one pool, whose traffic is like the trace's."""

    instances: int = 1
    processes: int = 1  # in each instance
    threads: int | None = None  # in each process; None for async code
    overflow: int = 0  # connections that a pool may open beyond its size
    deploy_overlap: int = 0  # extra instances during a deploy
    growth: float = 1.0  # 1.5 is 50% more instances, and 50% more traffic

    def __post_init__(self) -> None:
        _validate.count("instances", self.instances)
        _validate.count("processes", self.processes)
        _validate.count("overflow", self.overflow, least=0)
        _validate.count("deploy_overlap", self.deploy_overlap, least=0)
        _validate.count_or_none("threads", self.threads)
        if not 1 <= _validate.amount("growth", self.growth) <= 1000:
            raise ValueError(f"growth is a factor from 1 to 1,000, not {self.growth!r}")

    @property
    def grown(self) -> int:
        return math.ceil(round(self.instances * self.growth, 6))

    @property
    def working_pools(self) -> int:
        """A deploy adds pools, but no traffic."""
        return self.grown * self.processes

    @property
    def open_pools(self) -> int:
        return (self.grown + self.deploy_overlap) * self.processes

    def most_in_a_pool(self, size: int) -> int:
        most = size + self.overflow
        return min(most, self.threads or most)

    def most_open(self, size: int) -> int:
        return self.open_pools * self.most_in_a_pool(size)


@dataclass(frozen=True)
class Limits:
    """The database's. One that is None is not checked."""

    max_connections: int | None = None
    reserve: int = 0  # kept for everything but these pools; never less than the superusers'
    cores: int | None = None
    active_share: float = 1.0  # how much of a hold the database spends working on it

    def __post_init__(self) -> None:
        _validate.count("reserve", self.reserve, least=0)
        if self.max_connections is None:
            if self.reserve:
                raise ValueError("A reserve is part of max_connections, so give that too.")
        elif _validate.count("max_connections", self.max_connections) <= self.reserve:
            raise ValueError("The reserve must be less than max_connections.")
        elif self.max_connections <= SUPERUSER_RESERVE:
            raise ValueError(
                f"max_connections must be over {SUPERUSER_RESERVE}, which are kept for superusers."
            )
        _validate.count_or_none("cores", self.cores)
        if not 0.001 <= _validate.amount("active_share", self.active_share) <= 1:
            raise ValueError(f"active_share must be from 0.001 to 1, not {self.active_share!r}")

    @property
    def budget(self) -> int | None:
        return self.max_connections and self.max_connections - max(self.reserve, SUPERUSER_RESERVE)

    @property
    def knee(self) -> int | None:
        """Lesson 07's rule of thumb, with no spindles."""
        return self.cores and 2 * self.cores


class Ceiling(NamedTuple):
    name: str
    largest_size: int
    why: str
    remedy: str  # if the traffic needs more


def ceilings(load: float, fleet: Fleet, limits: Limits) -> list[Ceiling]:
    """One for each limit that was given, the lowest first."""
    found = []
    if limits.budget:
        found.append(_connections(limits.budget, fleet))
    if limits.knee:
        found.append(_cores(limits.knee, limits.active_share, load, fleet))
    if fleet.threads:
        why = "each thread uses one connection at a time"
        remedy = "Requests would queue for a thread instead: add threads, or processes."
        found.append(Ceiling("threads", fleet.threads, why, remedy))
    return sorted(found, key=lambda ceiling: ceiling.largest_size)


def _connections(budget: int, fleet: Fleet) -> Ceiling:
    share = budget // fleet.open_pools
    instances = f"{fleet.grown:,}"
    if fleet.deploy_overlap:
        instances = f"({instances} + {fleet.deploy_overlap:,} in a deploy)"
    why = f"the budget is {budget:,}"
    if fleet.open_pools > 1:
        why += f", shared by {instances} × {fleet.processes:,} = {fleet.open_pools:,} pools"
    # With few enough threads, the overflow cannot take a pool past its share.
    if fleet.most_in_a_pool(share) > share:
        share = max(share - fleet.overflow, 0)
        why += f", and each pool may open an overflow of {fleet.overflow:,}"
    remedy = "Run fewer processes, deploy fewer at a time, or raise max_connections."
    return Ceiling("max_connections", share, why, remedy)


def _cores(knee: int, active_share: float, load: float, fleet: Fleet) -> Ceiling:
    """The most hopeful case: one pool is full while all the others are at their average."""
    others = (fleet.working_pools - 1) * load * active_share
    why = f"about 2 × cores = {knee:,} can be active"
    if others:
        why += f", and the other pools keep {figure(others)} active"
    if active_share < 1:
        why += f"; a connection in use is active {100 * active_share:g}% of the time"
    remedy = (
        "More connections would only move the wait into the database: speed up the queries, "
        "spread out the bursts, or add cores or a replica."
    )
    largest = math.floor(round((knee - others) / active_share, 6))
    return Ceiling("cores", max(largest, 0), why, remedy)
