"""Whether a trace shows what callers wanted, or only what a test or a clock let through."""

import math
import random
from collections import Counter
from itertools import pairwise
from statistics import correlation, median, pstdev

from poollab.sizing.advice.ceilings import Fleet
from poollab.sizing.trace import ENOUGH_FOR_A_P99, ENOUGH_TO_JUDGE, Steady, Trace, under_way
from poollab.timing import figure

_ROUNDING_STEPS = (0.01, 0.1, 0.0864, 0.864, 8.64, 86.4)  # decimals of a second, and of a day


def flaws(trace: Trace, threads: int | None = None) -> list[str]:
    """Why no advice can rest on this trace, each with what to record instead."""
    if trace.remarks.flaws:
        return list(dict.fromkeys(trace.remarks.flaws))
    if isinstance(trace, Steady):
        return []
    found = []
    if step := _rounded_to(trace):
        found.append(
            f"Every start is {step}, so requests that were spread out look "
            "like one burst. Record the starts to a millisecond or better, and keep the file "
            "away from a spreadsheet that rounds them."
        )
    elif (_starts_follow_finishes(trace) or _arrivals_ease_off(trace)) and (
        threads != max(under_way(trace))  # no pool needs more than a connection for each thread
    ):
        found.append(
            "New requests come only as earlier ones finish. If this is a closed loop, record real "
            "traffic or a load test at a fixed rate. If start is when a request got its "
            "connection, record when it asked. If requests were waiting for a thread, give "
            "--threads (1 for gunicorn's sync workers), or record with a larger pool."
        )
    return found


def doubts(trace: Trace, fleet: Fleet | None = None) -> list[str]:
    """What weakens the advice without ruling it out."""
    if isinstance(trace, Steady):
        return []
    found, fleet = list(dict.fromkeys(trace.remarks.doubts)), fleet or Fleet()
    if failed := sum(pool.failed for pool in trace.pools):
        found.append(
            f"{failed:,} of {sum(map(len, trace.pools)):,} requests failed or were skipped. They "
            "were demand too, so each is replayed with the hold time of a request near it. If "
            "callers retried, or the database was overloaded, this size is too large: fix the "
            "cause, and record again."
        )
    if long := [hold for pool in trace.pools for _, hold in pool.long_holds]:
        found.append(
            f"Checkouts that lasted far longer than the rest: {len(long):,}, the longest for "
            f"{figure(max(long))} s. If they are leaks, no size is enough: fix them. Each keeps a "
            "connection in the replay, but is left out of the mean hold time."
        )
    recorded = Fleet(**trace.remarks.fleet)
    if fleet.processes < recorded.processes or fleet.open_pools < recorded.open_pools:
        found.append(
            f"The recording has {recorded.instances:,} × {recorded.processes:,} processes, but you "
            "gave fewer. If you are going to run fewer, each will get more traffic than was "
            "recorded. If not, the pools may open more connections than this report says."
        )
    if len(trace) < ENOUGH_FOR_A_P99:
        found.append(f"With under {ENOUGH_FOR_A_P99:,} requests, the p99 is uncertain.")
    if (zeros := trace.holds.count(0)) > 0.01 * len(trace):
        found.append(
            f"{zeros:,} hold times are 0, so this size may be too small. If those requests got no "
            "connection, write failed in place of 0. If the times were rounded, record decimals."
        )
    distinct = len(set(trace.starts))
    if _in_whole_seconds(trace) and 1 < distinct < len(trace):
        found.append("Every start is a whole second. If they were rounded, the size is too large.")
    elif len(trace) >= ENOUGH_TO_JUDGE and distinct <= len(trace) / 10:
        found.append(
            "Many requests share each start. If those were rounded, the size is too large."
        )
    gap = max((later - earlier for earlier, later in pairwise(trace.starts)), default=0)
    if len(trace) >= ENOUGH_TO_JUDGE and gap > trace.seconds / 2:
        found.append(
            f"For {figure(gap)} s, most of the trace, no request comes. If the recorder was off, "
            "the mean rate and load are too low."
        )
    if _holds_drift(trace):
        found.append(
            "Hold times stay long for a time, and then stay short. A queue does that. If these "
            "times include the wait for a connection, or the database was overloaded, this size "
            "is far too large. Record at the pool: `poollab recorder` prints the recorder."
        )
    seen = Counter(under_way(trace))
    most = max(seen)
    # Free traffic touches its peak rarely. Traffic that meets a cap piles up there.
    if most > 1 and seen[most] > max(seen[most - 1], 0.01 * len(trace), 20):
        found.append(
            f"Again and again {most} requests are under way, and never more. If that was the "
            "pool's size, or the number of threads or test users, the trace hides a queue and "
            "this size is too small."
        )
    return found


def _holds_drift(trace: Trace) -> bool:
    """Whether a hold time predicts the one that comes 50 requests later."""
    if len(trace) < 5 * ENOUGH_TO_JUDGE:
        return False
    every = len(trace) // 1000 + 1
    earlier, later = (
        [math.log(hold + 1e-4) for hold in holds[::every]]
        for holds in (trace.holds[:-50], trace.holds[50:])
    )
    return min(pstdev(earlier), pstdev(later)) > 0.2 and correlation(earlier, later) > 0.3


def _in_whole_seconds(trace: Trace) -> bool:
    return all(start.is_integer() for start in trace.starts)


def _rounded_to(trace: Trace) -> str | None:
    """The step of the starts, if rounding has made it too coarse for these holds."""
    stamps = Counter(trace.starts)
    if len(trace) < ENOUGH_TO_JUDGE or not 5 <= len(stamps) <= len(trace) / 3:
        return None
    tick = round(median(later - earlier for earlier, later in pairwise(stamps)), 4)
    if tick <= trace.hold_mean:
        return None
    if tick in (1, 60) and _in_whole_seconds(trace):
        return "a whole second or minute"
    # Bursts that really come on a timer are alike. Rounding makes heaps of all sizes.
    if tick in _ROUNDING_STEPS and len(set(stamps.values())) > 3:
        return f"a multiple of {tick:g} s"
    return None


def _starts_follow_finishes(trace: Trace) -> bool:
    """If they do, the number under way is steady only while each start keeps its own hold."""
    if len(trace) < ENOUGH_TO_JUDGE:
        return False
    middle = slice(max(0, len(trace) // 2 - 1000), len(trace) // 2 + 1000)
    starts, holds = trace.starts[middle], trace.holds[middle]
    shuffled = random.Random(0).sample(holds.tolist(), len(holds))
    real, by_chance = (
        list(under_way(zip(starts, these, strict=True)))[len(starts) // 5 :]
        for these in (holds, shuffled)
    )
    return pstdev(by_chance) > 0.6 and pstdev(real) < 0.35 * pstdev(by_chance)


def _arrivals_ease_off(trace: Trace) -> bool:
    """If callers wait for answers, longer holds delay later requests, and the load stays level.

    How much later depends on how many callers were queueing, so several lags are tried.
    """
    step = (len(trace) - 1) // 34
    if step < 12:
        return False
    edges = range(step, 32 * step, step)  # the first stretch is a warm-up
    work = [math.fsum(trace.holds[first:last]) for first, last in pairwise(edges)]
    if min(work) == 0 or (work_varies := pstdev(map(math.log, work))) < 0.002:
        return False
    for lag in (round(step * eighths / 8) for eighths in range(25)):
        spans = [b - a for a, b in pairwise(trace.starts[edge + lag] for edge in edges)]
        if min(spans) > 0:
            loads = (math.log(done / span) for done, span in zip(work, spans, strict=True))
            if pstdev(loads) < 0.6 * work_varies:
                return True
    return False
