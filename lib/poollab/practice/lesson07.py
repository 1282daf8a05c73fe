"""Checks for lesson 07, on the knee."""

import random
from collections.abc import Callable
from typing import Any

from poollab.database_model import Database, throughput
from poollab.load import Request, Run, drive, poisson
from poollab.pool import Pool
from poollab.practice._values import number, whole_size
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.timing import figure, ms, percentile

WORK = 0.005
MOST_TESTS = 10


@exercise
def check_pool_size(answer: object) -> str:
    size = whole_size(answer, "pool_size")

    async def first_day() -> Run:
        requests = poisson(3000, rate=600, hold=WORK) + [Request(1.0, 0.040)] * 24
        async with Pool(Database(cores=4, contention=0.01), size=size, timeout=3600) as pool:
            return await drive(pool, requests)

    late = percentile((record.latency for record in briefly(first_day()).records[-300:]), 95)
    result = f"With a pool of {size}, the p95 latency at the end is {figure(ms(late))} ms."
    if late < 0.050:
        return f"{result} The burst waited in the pool, and the database kept its pace."
    if size < 4:
        raise Wrong(f"{result} Requests queue while a core stands idle: you are left of the knee.")
    full = throughput(size, work=WORK, cores=4, contention=0.01)
    backlog = "clears the backlog too slowly" if full > 600 else "does not clear the backlog"
    raise Wrong(
        f"{result} With so many running, the database serves {full:,.0f} a second while 600 "
        f"arrive, which {backlog}. Let fewer in."
    )


@exercise
def check_fit_contention(fit: Callable[[int, float, int, float], Any]) -> str:
    for cores, at_knee, size, at_size in [
        (8, 1600, 108, 800),
        (2, 900, 10, 750),
        (4, 500, 50, 500),
    ]:
        call = f"fit_contention({cores}, {at_knee}, {size}, {at_size})"
        contention = number(fit(cores, at_knee, size, at_size), call)
        if contention < 0:
            raise Wrong(f"{call} gave {contention:.3g}, but a crowd adds work: k is not negative.")
        modelled = throughput(size, work=cores / at_knee, cores=cores, contention=contention)
        if abs(modelled / at_size - 1) > 0.005:
            raise Wrong(
                f"{call} gave {contention:.3g}. With that, the model serves {modelled:,.0f} a "
                f"second, not {at_size}. k is the work added by each query beyond the cores."
            )
    if number(fit(8, 1600, 20, 1620), "fit_contention(8, 1600, 20, 1620)") != 0:
        raise Wrong("When the larger pool did a little better, no contention was seen. Return 0.")
    return "With your k, the model passes through both measurements."


@exercise
def check_find_size(find_size: Callable[[Callable[[int], float]], Any]) -> str:
    for cores, contention in [(6, 0.01), (4, 0.0), (48, 0.002), (2, 0.03), (14, 0.0)]:
        _try_on_server(find_size, cores, contention)
    return "You found the knee of five servers, whether they fall after it or only level off."


def _try_on_server(find_size: Callable[..., Any], cores: int, contention: float) -> None:
    wobble, tested = random.Random(cores), []

    def truth(size: int) -> float:
        return throughput(size, work=WORK, cores=cores, contention=contention)

    def measure(size: int) -> float:
        tested.append(size)
        if len(tested) > MOST_TESTS:
            raise Wrong(f"That is more than {MOST_TESTS} load tests. Take longer strides.")
        return truth(size) * wobble.uniform(0.98, 1.02)

    size = whole_size(find_size(measure), "find_size")
    chosen = f"On a server whose knee is at {cores}, you chose {size}"
    if (share := truth(size) / truth(cores)) < 0.9:
        raise Wrong(f"{chosen}, which gets only {share:.0%} of the best throughput.")
    if size >= 2 * cores:
        raise Wrong(
            f"{chosen}. That serves no more, and moves the queue into the database. "
            "Take the smallest size that comes close to the best."
        )
