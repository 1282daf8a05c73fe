"""Checks for lesson 03, on sizing."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from poollab.clock import now
from poollab.load import Request, Run, burst, drive, poisson
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._values import whole_size
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.queueing import replay
from poollab.show import timeline
from poollab.timing import figure, ms, percentile


@exercise
def check_search(search: Callable[..., Any]) -> str:
    async def trial() -> None:
        async with Pool(Server(), size=2) as pool:
            busy_during_cover, cover_asked_at = [], []

            async def fetch_cover(book: str) -> str:
                cover_asked_at.append(now())
                busy_during_cover.append(pool.stats.busy)
                await asyncio.sleep(0.045)
                return f"the cover of {book}"

            async def busy_in_mid_query() -> int:
                await asyncio.sleep(0.0025)
                return pool.stats.busy

            lent, result = await asyncio.gather(busy_in_mid_query(), search(pool, fetch_cover))
            if result != ("Middlemarch", "the cover of Middlemarch"):
                raise Wrong(f"It should still return the book and its cover, not {result!r}.")
            if not pool.stats.loans:
                raise Wrong("It never borrowed a connection, and the query needs one.")
            if any(at < 0.005 for at in cover_asked_at):
                raise Wrong("The cover is fetched before the query has named the book.")
            if not lent:
                raise Wrong("The query runs after its connection has gone back, to someone else.")
            if any(busy_during_cover):
                raise Wrong(
                    "The connection is still lent while the cover is fetched, so a 5 ms query "
                    "holds it for 50 ms. At 1,000 requests a second, that keeps 50 busy."
                )

    briefly(trial())
    return "The connection is back before the cover is fetched: a load of 5 instead of 50."


@exercise
def check_size_for_burst(size_for_burst: Callable[[int, int, int], Any]) -> str:
    cases = [(24, 40, 240), (24, 40, 100), (25, 40, 200), (10, 30, 100), (7, 20, 20), (3, 5, 900)]
    for count, hold_ms, deadline_ms in cases:
        call = f"size_for_burst({count}, {hold_ms}, {deadline_ms})"
        if (answer := size_for_burst(count, hold_ms, deadline_ms)) is None:
            raise Wrong(f"{call} gave None, but a hold fits in that deadline. Return the size.")
        size = whole_size(answer, call)
        run = briefly(_serve(size, burst(count, hold=hold_ms / 1000)))
        if ms(run.duration) > deadline_ms:
            raise Wrong(
                f"{call} gave {size}, but that pool needs {math.ceil(count / size)} rounds and "
                f"ends at {ms(run.duration):g} ms. Only whole rounds count.",
                timeline(run),
            )
        if size > 1 and math.ceil(count / (size - 1)) * hold_ms <= deadline_ms:
            raise Wrong(f"{call} gave {size}, but a pool of {size - 1} is in time too.")
    impossible = "One request takes 40 ms, so no pool meets a deadline of 30 ms. Return None"
    try:
        answer = size_for_burst(24, 40, 30)
    except ZeroDivisionError:
        raise Wrong(f"{impossible} before you divide by zero rounds.") from None
    if answer is not None:
        raise Wrong(f"{impossible}, not {answer!r}.")
    return "Each of your pools is in time, and one connection fewer would be late."


@exercise
def check_size_for_traffic(size_for_traffic: Callable[[list[Request], float], Any]) -> str:
    searches = poisson(600, rate=300, hold=0.005)
    kiosks = [Request(at, 0.040) for at in (0.5, 1.5) for _ in range(24)]
    cases = [
        ("steady searches", searches, 0.002),
        ("searches and two bursts", sorted(searches + kiosks), 0.010),
        ("a quiet hour", poisson(50, rate=1, hold=0.005), 0.010),
        ("a burst that may wait one round", burst(24, hold=0.040), 0.040),
        ("a burst that must hardly wait", burst(150, hold=0.040), 0.001),
    ]
    for name, requests, target in cases:
        size = whole_size(size_for_traffic(list(requests), target), "size_for_traffic")
        chosen = f"For {name}, with a target of {ms(target):g} ms, you chose {size}"
        if (wait := percentile(replay(requests, size), 95)) > target:
            raise Wrong(f"{chosen}. That pool's p95 wait is {figure(ms(wait))} ms.")
        if size > 1 and (wait := percentile(replay(requests, size - 1), 95)) <= target:
            raise Wrong(f"{chosen}. But {size - 1} will do, at a p95 of {figure(ms(wait))} ms.")
    return "You found the smallest pool for steady, bursty and quiet traffic alike."


async def _serve(size: int, requests: list[Request]) -> Run:
    async with Pool(Server(), size=size) as pool:
        return await drive(pool, requests)
