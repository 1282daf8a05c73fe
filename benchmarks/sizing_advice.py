"""Does the advice hold on traffic that it has not seen? The traffic and the pool are models.

    python benchmarks/sizing_advice.py [SECONDS]

Each trial sizes a pool from a minute of traffic, or from its first SECONDS. It then replays another
minute of the same kind, and one with 20% more. A p99 wait over the target is a miss.
"""

import math
import random
import sys
from collections import Counter
from itertools import product
from statistics import median

from poollab import percentile
from poollab.load import Request
from poollab.queueing import replay
from poollab.sizing import Trace, advise

SECONDS = 60
TARGETS_MS = (2, 10, 50)


def arrivals(draw, rate, begin=0, end=SECONDS):
    while (begin := begin + draw.expovariate(rate)) < end:
        yield begin


def steady(rate, hold):
    return lambda draw, more: [
        (at, draw.expovariate(1 / hold)) for at in arrivals(draw, rate * more)
    ]


def heavy_tail(draw, more):
    return [(at, 0.010 * draw.lognormvariate(0, 1.3)) for at in arrivals(draw, 150 * more)]


def few_slow_queries(draw, more):
    return [(at, 0.5 if draw.random() < 0.02 else 0.005) for at in arrivals(draw, 200 * more)]


def timer_bursts(draw, more):
    """More traffic means larger bursts here, which a faster replay does not show."""
    bursts = [(at, 0.040) for at in range(2, SECONDS, 5) for _ in range(round(24 * more))]
    return steady(150, 0.010)(draw, more) + bursts


def fan_out(draw, more):
    pages = arrivals(draw, 20 * more)
    return [(at, draw.expovariate(1 / 0.015)) for at in pages for _ in range(draw.randint(1, 12))]


def on_and_off(draw, more):
    requests, begin, busy = [], 0, False
    while begin < SECONDS:
        end = min(begin + draw.expovariate(1 if busy else 1 / 4), SECONDS)
        times = arrivals(draw, (500 if busy else 100) * more, begin, end)
        requests += [(at, draw.expovariate(1 / 0.020)) for at in times]
        begin, busy = end, not busy
    return requests


KINDS = {
    "Quiet, 20 a second": steady(20, 0.030),
    "Steady, 200 a second": steady(200, 0.020),
    "Large, 1,000 a second": steady(1000, 0.040),
    "Hold times with a heavy tail": heavy_tail,
    "A few slow queries": few_slow_queries,
    "Bursts on a timer": timer_bursts,
    "Fan-out": fan_out,
    "Busy and quiet in turn": on_and_off,
}


def trial(traffic, target_ms, seed, recorded=SECONDS):
    """For each rule: its size, and whether it missed on the same traffic and on 20% more."""
    draw = random.Random(f"{seed} {target_ms}")
    trace = Trace((at, hold) for at, hold in traffic(draw, 1) if at < recorded)
    advice = advise(trace, p99_wait_ms=target_ms)
    later = [[Request(*one) for one in traffic(draw, more)] for more in (1, 1.2)]
    sizes = {
        "advice": advice.pool_size,
        "minimum": advice.needed,
        "rate × hold + 30%": math.ceil(1.3 * trace.load),
    }
    return {
        rule: (size, *(percentile(replay(one, size), 99) > target_ms / 1000 for one in later))
        for rule, size in sizes.items()
    }


def main(recorded=SECONDS):
    totals, ratios = Counter(), []
    print("Misses on the same traffic / on 20% more, and the median size")
    for kind, traffic in KINDS.items():
        cases = product(TARGETS_MS, range(10))
        trials = [trial(traffic, *case, float(recorded)) for case in cases]
        ratios += [one["advice"][0] / one["minimum"][0] for one in trials]
        cells = []
        for rule in trials[0]:
            sizes, same, more = zip(*(one[rule] for one in trials), strict=True)
            totals.update({(rule, "the same"): sum(same), (rule, "20% more"): sum(more)})
            cells.append(f"{rule}: {sum(same)} / {sum(more)}, size {median(sizes):g}")
        print(f"{kind}, {len(trials)} trials | {' | '.join(cells)}")
    for (rule, traffic), misses in totals.items():
        print(f"{rule}, {traffic}: {misses} of {len(ratios)} missed ({misses / len(ratios):.1%})")
    print(f"advice / minimum: median {median(ratios):.2f}, largest {max(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
