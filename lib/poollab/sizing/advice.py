"""The procedure: find what the traffic needs, and see whether it fits under each ceiling."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from poollab import require
from poollab.sizing.ceilings import Ceiling, Fleet, Limits, ceilings
from poollab.sizing.demand import Demand, Waits, shared_size
from poollab.sizing.flaws import doubts, flaws
from poollab.sizing.trace import Trace, TraceError
from poollab.timing import figure

USUAL_TARGET_MS = 10.0


class Proxy(NamedTuple):
    verdict: Literal["needed", "not needed", "no help", "unknown"]
    why: str
    server_connections: int


@dataclass(frozen=True, repr=False)
class Advice:
    trace: Trace
    fleet: Fleet
    limits: Limits
    p99_wait_ms: float  # the target
    needed: int  # the smallest size that meets it, whether or not that fits
    waits: dict[int, Waits]
    ceilings: list[Ceiling]
    proxy: Proxy
    warnings: list[str]
    assumptions: list[str]

    @property
    def exceeded(self) -> list[Ceiling]:
        return [ceiling for ceiling in self.ceilings if ceiling.largest_size < self.needed]

    @property
    def pool_size(self) -> int | None:
        """None if no size both meets the target and fits."""
        return None if self.exceeded else self.needed

    @property
    def size(self) -> int | None:
        """What the settings use. Unlike `pool_size`, it may assume a proxy."""
        return self.needed if self.proxy.verdict == "needed" else self.pool_size

    @property
    def binding_limit(self) -> str:
        return self.exceeded[0].name if self.exceeded else "demand"

    @property
    def timeout(self) -> int:
        """In seconds: long enough that nobody in the replay comes near it."""
        return max(1, math.ceil(2 * self.waits[self.needed].longest_ms / 1000))

    def __repr__(self) -> str:
        target = f"a target of {figure(self.p99_wait_ms)} ms"
        if not self.exceeded:
            wait = figure(self.waits[self.needed].p99_ms)
            return f"Use a pool of {self.needed:,}. Its p99 wait is {wait} ms, for {target}."
        allowed = " and ".join(f"{one.largest_size:,} by {one.name}" for one in self.exceeded)
        return f"No size fits: {target} needs {self.needed:,}, but a pool is held to {allowed}."


def advise(
    trace: Trace,
    *,
    p99_wait_ms: float | None = None,
    fleet: Fleet | None = None,
    limits: Limits | None = None,
    trust_trace: bool = False,
) -> Advice:
    """Size one pool. A flawed trace raises TraceError, or with `trust_trace` gives a warning."""
    fleet, limits = fleet or Fleet(), limits or Limits()
    target = USUAL_TARGET_MS if p99_wait_ms is None else require.amount("p99_wait_ms", p99_wait_ms)
    if (faults := flaws(trace)) and not trust_trace:
        raise TraceError(" ".join(["This trace cannot support advice.", *faults]))

    demand = Demand(trace)
    needed = demand.smallest(target)
    above = ceilings(trace.load, fleet, limits)
    exceeded = [ceiling for ceiling in above if ceiling.largest_size < needed]
    proxy = _proxy(needed, trace.load, fleet, limits, exceeded)

    sizes = {needed - 1, needed + 1, *(ceiling.largest_size for ceiling in exceeded)}
    sizes |= {int(needed * factor) for factor in (0.5, 0.625, 0.75, 0.875, 1, 1.25, 1.5)}
    return Advice(
        trace,
        fleet,
        limits,
        target,
        needed,
        waits={size: demand.waits(size) for size in sorted(sizes - {0})},
        ceilings=above,
        proxy=proxy,
        warnings=[*faults, *doubts(trace), *_risks(needed, trace.load, fleet, limits, proxy)],
        assumptions=[
            *dict.fromkeys(trace.remarks.notes),
            *_assumptions(p99_wait_ms, fleet, limits),
        ],
    )


def _proxy(size: int, load: float, fleet: Fleet, limits: Limits, exceeded: list[Ceiling]) -> Proxy:
    shared = shared_size(fleet.working_pools, size, load)
    if not limits.budget:
        return Proxy("unknown", "That depends on max_connections, which was not given.", shared)
    wanted = f"The pools may open {fleet.most_open(size):,}, and the budget is {limits.budget:,}."
    others = " and ".join(one.name for one in exceeded if one.name != "max_connections")
    if fleet.most_open(size) <= limits.budget:
        if others:
            return Proxy("no help", f"{wanted} The lack is of {others}.", shared)
        return Proxy("not needed", wanted, shared)
    if fleet.open_pools * size <= limits.budget:
        return Proxy("not needed", f"{wanted} With no overflow they would fit.", shared)
    if shared > limits.budget:
        return Proxy("no help", f"{wanted} Even one shared pool needs about {shared:,}.", shared)
    if others:
        why = f"{wanted} A proxy would mend that, but not the lack of {others}."
        return Proxy("no help", why, shared)
    why = (
        f"{wanted} Keep pools of {size:,}, and let them share about {shared:,} server connections "
        "in transaction mode. That estimate holds only if their bursts do not coincide, and "
        "session state is lost between transactions (lesson 09)."
    )
    return Proxy("needed", why, shared)


def _risks(size: int, load: float, fleet: Fleet, limits: Limits, proxy: Proxy) -> list[str]:
    risks = []
    if size < round(load, 6):
        risks.append(
            f"A pool of {size:,} is below the load of {figure(load)}. It meets the target only "
            "because the trace ends: if such traffic went on, the queue would keep growing."
        )
    lent = fleet.working_pools * fleet.most_in_a_pool(size)
    active = limits.active_share * (proxy.server_connections if proxy.verdict == "needed" else lent)
    if limits.knee and active > limits.knee:
        risks.append(
            f"If every pool fills at once, {figure(active)} connections are active, against a "
            f"knee of about {limits.knee:,}. Holds would then be longer than in the trace."
        )
    return risks


def _assumptions(target: float | None, fleet: Fleet, limits: Limits) -> list[str]:
    applies = {
        f"No target was given, so it is a p99 wait of {USUAL_TARGET_MS:g} ms.": target is None,
        "The trace is of one pool at its busiest. Holds stay as they were at any size, every "
        "connection is already open, and callers are served in order and never give up.": True,
        "There is only this one pool.": fleet.open_pools == 1,
        "Each process has one pool, with traffic like the trace's.": fleet.open_pools > 1,
        "The fleet does not grow.": fleet.growth == 1,
        "Traffic grows with the fleet, so each pool's stays the same.": fleet.growth > 1,
        "A deploy adds no instances.": not fleet.deploy_overlap,
        "Overflow counts against the budget, but not towards the target.": fleet.overflow,
        "No number of threads was given, so they do not cap the pool.": not fleet.threads,
        "max_connections was not given, so the budget was not checked.": not limits.budget,
        "No reserve was given, so none is kept for backups, monitoring or you.": (
            limits.budget and not limits.reserve
        ),
        "The cores were not given, so the database's capacity was not checked.": not limits.knee,
        "The knee is 2 × cores, which is a rule of thumb. Measure yours.": limits.knee,
        "A lent connection is active throughout its hold.": (
            limits.knee and limits.active_share == 1
        ),
    }
    return [assumption for assumption, holds in applies.items() if holds]
