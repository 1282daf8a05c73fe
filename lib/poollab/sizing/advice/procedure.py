"""The procedure: find what the traffic needs, add headroom, and see what fits under each limit."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from poollab import _validate
from poollab.queueing import erlang_c
from poollab.sizing.advice.ceilings import SUPERUSER_RESERVE, Ceiling, Fleet, Limits, ceilings
from poollab.sizing.advice.demand import Modelled, Replayed, Waits, shared_size
from poollab.sizing.advice.trace_flaws import doubts, flaws
from poollab.sizing.trace import Steady, Stretch, Trace, TraceError
from poollab.timing import figure

USUAL_TARGET_MS = 10.0
# A factor on the size, and not on the rate: bursts grow with the traffic, and a faster replay
# keeps them as they were. It is rounded up, so it also keeps a pool from being 1.
HEADROOM = 1.25


class Proxy(NamedTuple):
    verdict: Literal["needed", "not needed", "no help", "unknown"]
    why: str
    server_connections: int


@dataclass(frozen=True, repr=False)
class Advice:
    trace: Trace  # of the pool that needs most
    stretch: Stretch  # the part of it that decided the size
    fleet: Fleet
    limits: Limits
    p99_wait_ms: float  # the target
    needed: int  # the minimum: the smallest size that meets it, whether or not that fits
    needed_without_leaks: int
    size: int | None  # what the settings use. Unlike `pool_size`, it may assume a proxy.
    timeout: int  # in seconds: long enough that nobody in the replay comes near it
    pools: list[tuple[Trace, int]]  # each that was recorded, with its own minimum
    waits: dict[int, Waits]
    ceilings: list[Ceiling]
    proxy: Proxy
    warnings: list[str]
    assumptions: list[str]

    @property
    def wanted(self) -> int:
        """The minimum with its full headroom."""
        return _with_headroom(self.needed)

    @property
    def exceeded(self) -> list[Ceiling]:
        return _below(self.needed, self.ceilings)

    @property
    def headroom_limit(self) -> Ceiling | None:
        """The limit that leaves room for the minimum, but not for all the headroom."""
        cutting = _below(self.wanted, self.ceilings)
        return next((one for one in cutting if one.largest_size == self.size), None)

    @property
    def pool_size(self) -> int | None:
        """With as much headroom as fits. None if not even the minimum fits."""
        return None if self.exceeded else self.size

    @property
    def binding_limit(self) -> str:
        return self.exceeded[0].name if self.exceeded else "demand"

    def __repr__(self) -> str:
        if self.needed_without_leaks == self.needed:
            return self._verdict()
        return (
            f"{self._verdict()} First look for a leak: without the very long checkouts, the "
            f"minimum is {self.needed_without_leaks:,}."
        )

    def _verdict(self) -> str:
        minimum = f"minimum for a p99 wait of {figure(self.p99_wait_ms)} ms is {self.needed:,}"
        if self.exceeded:
            allowed = " and ".join(f"{one.largest_size:,} by {one.name}" for one in self.exceeded)
            way_out = f" Behind a proxy, use a pool of {self.size:,}." if self.size else ""
            if self.proxy.verdict == "not needed" and len(self.exceeded) == 1:
                way_out = " With no overflow, it would fit."
            return f"No size fits: the {minimum}, but a pool is limited to {allowed}.{way_out}"
        if limit := self.headroom_limit:
            headroom = (
                f"Full headroom needs {self.wanted:,}, but a pool is limited to {self.size:,} "
                f"by {limit.name}."
            )
        elif self.needed == 1:
            headroom = "Headroom adds 1, so that one slow query cannot block the other requests."
            if not self.fleet.threads:
                headroom += " If a process has only one thread, give --threads 1."
        else:
            headroom = (
                f"Headroom adds {self.wanted - self.needed:,} ({HEADROOM - 1:.0%}, rounded up), "
                "because traffic varies."
            )
        return f"Use a pool of {self.size:,}. The {minimum}. {headroom}"


def advise(
    trace: Trace,
    *,
    p99_wait_ms: float | None = None,
    fleet: Fleet | None = None,
    limits: Limits | None = None,
    trust_trace: bool = False,
) -> Advice:
    """Size one pool. A flawed trace raises TraceError, or with `trust_trace` gives a warning."""
    fleet, limits = fleet or Fleet(**trace.remarks.fleet), limits or Limits()
    target = (
        USUAL_TARGET_MS if p99_wait_ms is None else _validate.amount("p99_wait_ms", p99_wait_ms)
    )
    if (faults := flaws(trace, fleet.threads)) and not trust_trace:
        raise TraceError(" ".join(["This trace cannot support advice.", *faults]))

    # Every process gets the same settings, so the one that needs most decides.
    kind = Modelled if isinstance(trace, Steady) else Replayed
    demands: list[Modelled | Replayed] = [kind(pool, target) for pool in trace.pools]
    demand = max(demands, key=lambda one: one.needed)
    needed, load = demand.needed, max(one.load for one in demands)
    above = ceilings(load, fleet, limits)
    least_shared = shared_size(fleet.working_pools, needed, load)
    if trace.others:  # these show whether their bursts come at the same time
        merged, recorded = Replayed(trace.merged(), target), Fleet(**trace.remarks.fleet)
        times = fleet.working_pools / recorded.working_pools
        least_shared = max(least_shared, shared_size(times, merged.needed, merged.load))
    size, proxy = _fit(
        needed, min(least_shared, fleet.working_pools * needed), fleet, limits, above
    )
    without_leaks = max(
        kind(one.trace.without_long_holds(), target).needed if one.trace.long_holds else one.needed
        for one in demands
    )

    sizes = {needed - 1, size or needed + 1, *(one.largest_size for one in _below(needed, above))}
    sizes |= {int(needed * factor) for factor in (0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.5)}
    longest = max(one.longest_wait(size or needed) for one in demands)
    return Advice(
        demand.trace,
        demand.stretch,
        fleet,
        limits,
        target,
        needed,
        without_leaks,
        size,
        timeout=max(1, math.ceil(2 * longest)),
        pools=[(one.trace, one.needed) for one in demands],
        waits={row.size: row for row in map(demand.waits, sorted(sizes - {0})) if row},
        ceilings=above,
        proxy=proxy,
        warnings=[
            *faults,
            *doubts(trace, fleet),
            *_risks(size or needed, load, fleet, limits, proxy),
        ],
        assumptions=[
            *dict.fromkeys(trace.remarks.notes),
            *_assumptions(p99_wait_ms, fleet, limits),
        ],
    )


def _with_headroom(needed: int) -> int:
    return math.ceil(HEADROOM * needed)


def _below(size: int, above: list[Ceiling]) -> list[Ceiling]:
    return [ceiling for ceiling in above if ceiling.largest_size < size]


def _fit(
    needed: int, least_shared: int, fleet: Fleet, limits: Limits, above: list[Ceiling]
) -> tuple[int | None, Proxy]:
    """The size with as much headroom as the limits allow, and whether it takes a proxy."""
    budget, exceeded = limits.budget, [one.name for one in _below(needed, above)]
    others = " and ".join(name for name in exceeded if name != "max_connections")
    # Behind a proxy, the budget limits the proxy's pool and no longer these.
    holding = [one for one in above if not exceeded or one.name != "max_connections"]
    size = max(needed, min([_with_headroom(needed), *(one.largest_size for one in holding)]))
    shared = min(_with_headroom(least_shared), fleet.working_pools * size, budget or math.inf)
    shared = max(int(shared), least_shared)

    def proxy(verdict: Literal["needed", "not needed", "no help"], why: str = "") -> Proxy:
        opened = fleet.most_open(size if verdict == "needed" or not exceeded else needed)
        counts = f"The pools may open {opened:,}, and the budget is {budget:,}."
        return Proxy(verdict, f"{counts} {why}".strip(), shared)

    if not budget:
        why = "That depends on max_connections, which was not given."
        return None if exceeded else size, Proxy("unknown", why, shared)
    if not exceeded:
        return size, proxy("not needed")
    if "max_connections" not in exceeded:
        return None, proxy("no help", f"There are too few {others}, and a proxy adds none.")
    if fleet.open_pools * needed <= budget:
        return None, proxy("not needed", "With no overflow, pools of the minimum size would fit.")
    if least_shared > budget:
        return None, proxy("no help", f"Even one shared pool needs about {least_shared:,}.")
    if others:
        return None, proxy("no help", f"A proxy would fix that, but there are too few {others}.")
    why = (
        f"Use pools of {size:,}, and let them share {shared:,} server connections in transaction "
        f"mode (the minimum is about {least_shared:,}). Session state is lost between "
        "transactions (lesson 09)."
    )
    return size, proxy("needed", why)


def _risks(size: int, load: float, fleet: Fleet, limits: Limits, proxy: Proxy) -> list[str]:
    risks, threads = [], fleet.threads
    if threads and threads < 10 * load and erlang_c(threads, load) > 0.25:
        risks.append(
            f"On average {figure(load)} of the {threads:,} threads in a process hold a connection. "
            "Many requests must be waiting for a thread, and the waits here leave that out. Add "
            "threads or processes."
        )
    in_use = fleet.working_pools * fleet.most_in_a_pool(size)
    if proxy.verdict == "needed":
        in_use = proxy.server_connections
        risks.append(
            "The proxy's size is an estimate. It is too low if bursts reach all the instances at "
            "the same time. To check that, record them all into one folder."
        )
    if limits.knee and (active := limits.active_share * in_use) > limits.knee:
        risks.append(
            f"If every pool fills at once, {figure(active)} connections are active, against a "
            f"knee of about {limits.knee:,}. Hold times would then be longer than in the trace."
        )
    return risks


def _assumptions(target: float | None, fleet: Fleet, limits: Limits) -> list[str]:
    applies = {
        f"No target was given, so it is a p99 wait of {USUAL_TARGET_MS:g} ms.": target is None,
        "This is your busiest traffic. Hold times stay the same at any size, every connection is "
        "already open, and callers are served in order and never give up.": True,
        "There is only this one pool.": fleet.open_pools == 1,
        f"Instances: {fleet.instances:,}. Processes in each: {fleet.processes:,}. Each process has "
        "one pool, with traffic like this.": fleet.open_pools > 1,
        "The fleet does not grow.": fleet.growth == 1,
        "Traffic grows with the fleet, so each pool's stays the same.": fleet.growth > 1,
        "A deploy adds no instances.": not fleet.deploy_overlap,
        "Overflow counts against the budget, but not towards the target.": fleet.overflow,
        "No number of threads was given, so they do not limit the pool.": not fleet.threads,
        "max_connections was not given, so the budget was not checked.": not limits.budget,
        f"The reserve is only the {SUPERUSER_RESERVE} connections that PostgreSQL keeps for "
        "superusers. None is kept for backups, monitoring or other services.": (
            limits.budget and limits.reserve <= SUPERUSER_RESERVE
        ),
        f"Of the reserve of {limits.reserve:,}, PostgreSQL keeps {SUPERUSER_RESERVE} for "
        f"superusers. Other users can have {limits.reserve - SUPERUSER_RESERVE:,}.": (
            limits.reserve > SUPERUSER_RESERVE
        ),
        "The cores were not given, so the database's capacity was not checked.": not limits.knee,
        "The knee is 2 × cores, which is a rule of thumb. Measure yours.": limits.knee,
        "A connection is active on the database for all of its hold time.": (
            limits.knee and limits.active_share == 1
        ),
    }
    return [assumption for assumption, holds in applies.items() if holds]
