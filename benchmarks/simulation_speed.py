"""The virtual clock beside SimPy, on the same queue and the same requests.

    python benchmarks/simulation_speed.py
    python benchmarks/simulation_speed.py --size 50 --counts 500 8000 --loads 0.5 3

The rivals take turns, and all must give the same waits. Time is CPU time, and includes collecting
the garbage that a run leaves. A ratio above 1 means that we are faster.
"""

import argparse
import asyncio
import gc
import math
import statistics
import time

from simpy_queue import simpy_waits

from poollab import Pool, PoolTimeout, simulate
from poollab.clock import now
from poollab.load import drive, poisson
from poollab.model import Server
from poollab.queueing import replay

HOLD, TIMEOUT = 0.005, 0.050


async def plain_asyncio(requests, size):
    waits = []

    async def borrow(hold):
        asked = now()
        try:
            async with pool.connection():
                waits.append(now() - asked)
                await asyncio.sleep(hold)
        except PoolTimeout:
            pass

    pool = Pool(Server(), size, min_size=size, timeout=TIMEOUT)
    async with pool, asyncio.TaskGroup() as tasks:
        for at, hold in requests:
            await asyncio.sleep(at - now())
            tasks.create_task(borrow(hold))
    return waits


async def driven(requests, size):
    async with Pool(Server(), size, min_size=size, timeout=TIMEOUT) as pool:
        return (await drive(pool, requests)).waits


def race(name, ours, simpy, rounds):
    times, waits = {ours: [], simpy: []}, {}
    gc.collect()
    gc.freeze()  # so that nobody pays to search what was there before
    for _ in range(rounds):
        for rival in times:
            start = time.process_time()
            waits[rival] = rival()
            gc.collect()
            times[rival].append(time.process_time() - start)
    assert len(waits[ours]) == len(waits[simpy])
    assert math.isclose(sum(waits[ours]), sum(waits[simpy]), rel_tol=1e-4)
    mine, theirs = (statistics.median(times[rival]) for rival in (ours, simpy))
    print(f"{name:44}{mine * 1000:8.1f}{theirs * 1000:8.1f}{theirs / mine:7.2f}x", flush=True)


def compare(count, load, size):
    requests = poisson(count, rate=load * size / HOLD, hold=HOLD, seed=count)
    for name, ours in [("plain asyncio", plain_asyncio), ("drive", driven)]:
        race(
            f"{name}, {count:,} at {load:.0%} load",
            lambda ours=ours: simulate(ours(requests, size)),
            lambda: simpy_waits(requests, size, TIMEOUT),
            rounds=max(7, 60_000 // count),
        )


def sweep():
    requests, sizes = poisson(3000, rate=1000, hold=HOLD), range(1, 31)
    race(
        "a sweep over 30 sizes, 3,000 requests",
        lambda: [sum(replay(requests, size)) for size in sizes],
        lambda: [sum(simpy_waits(requests, size, 3600)) for size in sizes],
        rounds=3,
    )


def main():
    parser = argparse.ArgumentParser(description="Time the simulation beside SimPy.")
    parser.add_argument("--size", type=int, default=10, help="of the pool")
    parser.add_argument("--counts", type=int, nargs="+", default=[2000, 30_000], help="of requests")
    parser.add_argument("--loads", type=float, nargs="+", default=[0.95, 1.5], help="1 is capacity")
    asked = parser.parse_args()
    print(f"{'median ms':44}{'ours':>8}{'SimPy':>8}{'ratio':>8}")
    sweep()
    for count in asked.counts:
        for load in asked.loads:
            compare(count, load, asked.size)


if __name__ == "__main__":
    main()
