"""Checks for lesson 03, on sizing."""

import asyncio
import math
import random
from collections.abc import Callable
from contextlib import suppress
from itertools import count, product
from statistics import quantiles
from typing import Any

from poollab.clock import now
from poollab.load import Request, burst, poisson
from poollab.model import Connection, Server
from poollab.pool import Pool
from poollab.practice._cases import compare, seeded, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._pools import require_released, run_load
from poollab.practice._runaway import time_limit
from poollab.practice._values import is_whole, plain, shown, whole_size
from poollab.queueing import replay
from poollab.show import picture, timeline
from poollab.show.chart import Chart
from poollab.timing import figure, ms, percentile

# The course's p95 is the nearest rank. The next rank, and NumPy's interpolation, are fair too.
_P95S: list[Callable[[list[float]], float]] = [
    lambda waits: percentile(waits, 95),
    lambda waits: sorted(waits)[len(waits) * 95 // 100],
    lambda waits: quantiles(waits, n=20, method="inclusive")[-1] if waits[1:] else 0,
]


@exercise
def check_search(search: Callable[..., Any]) -> str:
    async def trial(title: str, failing: str = "", timeout: float | None = None) -> None:
        server = Server()
        async with Pool(server, size=1, min_size=1) as pool:
            (only,) = server.connections
            queries, covers = [], []  # each with the number of connections in use as it began

            async def query(seconds: float, reply: object = None) -> object:
                queries.append(((ms(seconds), reply), pool.stats.busy))
                if failing == "query":
                    raise LookupError("no such table")
                return await Connection.query(only, seconds, reply and title)

            async def fetch_cover(book: str) -> str:
                covers.append((ms(now()), pool.stats.busy))
                if failing == "cover":
                    raise LookupError("no such cover")
                await asyncio.sleep(0.045)
                return f"{book}.jpg"

            only.query = query  # type: ignore[method-assign]
            if failing or timeout:
                event = f"the {failing} fails" if failing else "it is cancelled"
                with suppress(LookupError, TimeoutError):
                    async with asyncio.timeout(timeout):
                        result = await search(pool, fetch_cover)
                    raise Wrong(f"When {event}, it returns {shown(result)}. Let the error through.")
                require_released(pool, event, "Keep `async with`.")
                return
            result = plain(await search(pool, fetch_cover))
            if result != [title, f"{title}.jpg"] or len(covers) != 1:
                raise Wrong(
                    f"When the query gives {title!r}, it returns {shown(result)}. Expected: the "
                    f"book and its cover, {title!r} and '{title}.jpg', from one fetch_cover call."
                )
            if not pool.stats.loans:
                raise Wrong("It never acquired a connection, and the query needs one.")
            if [asked for asked, _ in queries] != [(5, "Middlemarch")]:
                raise Wrong("It should still run one query of 5 ms, whose reply names the book.")
            if covers[0][0] < 5:
                raise Wrong("The cover is fetched before the query has named the book.")
            if not queries[0][1]:
                raise Wrong("The query runs after its connection has gone back to the pool.")
            if covers[0][1] or pool.stats.busy:
                raise Wrong(
                    "The connection is still in use while the cover is fetched, so a 5 ms query "
                    "holds it for 50 ms. At 1,000 requests a second, that keeps 50 busy."
                )
            if ms(now()) != 50 or pool.stats.loans > 1 or server.connections != {only}:
                raise Wrong(
                    f"It takes {ms(now()):g} ms. It should take 50 ms, and acquire one connection "
                    "once and leave it open. Add no other work."
                )

    briefly(trial("Middlemarch"))
    briefly(trial("Emma"))
    briefly(trial("Emma", failing="query"))
    briefly(trial("Emma", failing="cover"))
    briefly(trial("Emma", timeout=0.002))
    return "The connection is back before the cover is fetched: a load of 5 instead of 50."


@exercise
def check_size_for_burst(size_for_burst: Callable[[int, float, float], Any]) -> str:
    charts: list[Chart] = []

    def smallest(requests: int, hold_ms: float, deadline_ms: float) -> int | None:
        return math.ceil(requests / (deadline_ms // hold_ms)) if hold_ms <= deadline_ms else None

    def answer(requests: int, hold_ms: float, deadline_ms: float) -> object:
        try:
            return size_for_burst(requests, hold_ms, deadline_ms)
        except ZeroDivisionError:
            if hold_ms <= deadline_ms:
                raise
            raise Wrong(f"It raised ZeroDivisionError. {impossible} before you divide.") from None

    def why(size: Any, requests: int, hold_ms: float, deadline_ms: float) -> str:
        if (right := smallest(requests, hold_ms, deadline_ms)) is None:
            return f"{impossible}."
        if not is_whole(size, 1):
            return "One hold fits in that deadline, so return a whole number of connections."
        if size > right:
            return f"A pool of {right} is in time too."
        if requests <= 60:
            run = run_load(Pool(Server(), int(size)), burst(requests, hold=hold_ms / 1000))
            late = {deadline_ms / 1000: "The deadline has passed."}
            charts.append(picture(run, chart=timeline(run), notes=late, at=min(late), paused=True))
        ends = math.ceil(requests / size) * hold_ms
        return f"Your pool ends at {ends:g} ms. Only whole rounds count."

    impossible = "No pool meets a deadline that is shorter than one hold. Return None"
    cases = [(2500, 40, 100), (24, 40, 39), (24, 12.5, 49.5), (24, 12.5, 37.5), (90, 0.5, 2)]
    cases += [*product(range(1, 8), [10], (10, 19, 20, 25, 30, 900)), *seeded(_burst)]
    try:
        compare("size_for_burst", answer, smallest, cases, why=why)
    except Wrong as wrong:
        wrong.chart = next(iter(charts), None)
        raise
    return "Each of your pools is in time, and one connection fewer would be late."


@exercise
def check_size_for_traffic(size_for_traffic: Callable[[list[Request], float], Any]) -> str:
    def judge(name: str, requests: list[Request], target: float) -> None:
        call = f"size_for_traffic({name}, {target:g})"
        # A tiny case finds an endless loop soon. In the others, an answer may simulate every size.
        with trying(call), time_limit(3 if len(requests) <= 5 else 60):
            size = whole_size(size_for_traffic(list(requests), target), "size_for_traffic")
        for p95 in _P95S:
            if p95(replay(requests, size)) <= target and (
                size == 1 or p95(replay(requests, size - 1)) > target
            ):
                return
        right = next(n for n in count(1) if percentile(replay(requests, n), 95) <= target)
        wait = figure(ms(percentile(replay(requests, min(size, right)), 95)))
        reason = f"That smaller pool is enough, at a p95 of {wait} ms."
        if size < right:
            reason = f"Your pool's p95 wait is {wait} ms, which is over the target."
        raise Wrong(f"{call} gave {size}. Expected: {right}. {reason}")

    for kiosks, target in [(1, 0.01), (2, 0.04), (3, 0), (3, 0.05), (5, 0.2), (24, 0.04)]:
        judge(f"burst({kiosks}, hold=0.04)", burst(kiosks, hold=0.04), target)
    judge("burst(4, hold=0.0001)", burst(4, hold=0.0001), 0.00015)
    for seed, (number, rate, target_ms) in enumerate(sorted(seeded(_burst, 12))):
        name = f"poisson({number}, rate={rate * 10}, hold=0.01, seed={seed})"
        judge(name, poisson(number, rate=rate * 10, hold=0.01, seed=seed), target_ms / 20_000)
    # Each connection spares one more of the burst a wait, so p94 and p96 give other sizes.
    name = "burst(10, hold=0.04) + poisson(60, rate=1, hold=1e-6)"
    judge(name, burst(10, hold=0.04) + poisson(60, rate=1, hold=1e-6), 0.001)
    judge("poisson(110, rate=300, hold=0.005)", poisson(110, rate=300, hold=0.005), 0.002)
    judge("burst(107, hold=0.04)", burst(107, hold=0.04), 0.001)
    return "You found the smallest pool for steady, bursty and quiet traffic alike."


def _burst(chance: random.Random) -> tuple[int, int, int]:
    """A count, a hold and a deadline, which is often exactly a number of holds, or nearly."""
    hold = chance.randint(20, 90)
    spare = chance.choice([0, 1, hold // 2, hold - 1])
    return chance.randint(8, 60), hold, max(1, hold * chance.randint(0, 7) + spare)
