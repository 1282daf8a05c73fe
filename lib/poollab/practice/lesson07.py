"""Checks for lesson 07, on the knee."""

import random
from collections.abc import Callable
from typing import Any

from poollab.database_model import Database, throughput
from poollab.load import Request, poisson
from poollab.pool import Pool
from poollab.practice._cases import compare, seeded, trying
from poollab.practice._checking import Wrong, exercise
from poollab.practice._pools import run_load
from poollab.practice._values import is_whole, number, whole_size
from poollab.timing import figure, ms, percentile

WORK = 0.005
MOST_TESTS = 10
STEEPEST_FALL = 0.03  # at twice the knee. With much more, doubling the size cannot find 90%.


@exercise
def check_pool_size(answer: object) -> str:
    size = whole_size(answer, "pool_size")
    pool = Pool(Database(cores=4, contention=0.01), size=size, timeout=3600)
    requests = poisson(3000, rate=600, hold=WORK) + [Request(1.0, 0.040)] * 24
    last = run_load(pool, requests).records[-300:]
    late = percentile((record.latency for record in last), 95)
    result = f"With a pool of {size}, the p95 latency at the end is {figure(ms(late))} ms."
    if late < 0.050:
        return f"{result} The burst waited in the pool, and the database kept its pace."
    full = throughput(size, work=WORK, cores=4, contention=0.01)
    raise Wrong(
        f"{result} Expected: under 50 ms. When this pool is full, the database serves {full:,.0f} "
        f"a second, and 600 arrive. Use a {'larger' if size < 4 else 'smaller'} pool."
    )


@exercise
def check_fit_contention(fit: Callable[[int, float, int, float], Any]) -> str:
    def reference(cores: int, at_knee: float, size: int, at_size: float) -> float:
        return max(0, (at_knee / at_size - 1) / (size - cores))

    def draw(chance: random.Random) -> tuple[int, int, int, int]:
        # k is a whole number of thousandths, so that an answer may round it to 4 places.
        cores, extra, scale = chance.randint(1, 32), chance.randint(1, 100), chance.randint(1, 3)
        return cores, scale * (1000 + chance.randint(1, 150) * extra), cores + extra, scale * 1000

    def why(_: object, cores: int, at_knee: float, size: int, at_size: float) -> str:
        if at_size >= at_knee:
            return "The larger pool did no worse, so no contention was seen. Return 0."
        return (
            "k is the share of work added by each query beyond the cores. "
            f"Here, 1 + k × {size - cores} should equal {at_knee} / {at_size}."
        )

    edges = [(2, 900, 10, 750), (4, 500, 50, 500), (8, 1600, 20, 1601), (8, 1600, 20, 2400)]
    edges += [(1, 1001, 2, 1000), (8, 1040, 108, 1000), (8, 3000, 208, 1000), (8, 1500, 9, 500)]
    compare("fit_contention", fit, reference, edges + seeded(draw), why=why, tolerance=1e-4)
    return "With your k, the model passes through both measurements."


@exercise
def check_find_size(find_size: Callable[[Callable[[int], float]], Any]) -> str:
    chance = random.Random(0)
    for knee in range(1, 100):
        for fall in (0, STEEPEST_FALL):
            with trying(f"a server whose knee is at {knee}"):
                _try_on_server(find_size, knee, fall / knee, chance)
    return "You found every knee from 1 to 99, whether the throughput falls after it or levels off."


def _try_on_server(
    find_size: Callable[..., Any], knee: int, contention: float, chance: random.Random
) -> None:
    work, readings = chance.choice([0.002, 0.004, 0.005, 0.020]), list[str]()

    def truth(size: int) -> float:
        return throughput(size, work=work, cores=knee, contention=contention)

    def require_few_tests() -> None:
        if len(readings) > MOST_TESTS:
            raise Wrong(f"You ran more than {MOST_TESTS} load tests. Take larger steps.")

    def measure(size: float) -> float:
        size = number(size, "The argument of `measure`")
        if not is_whole(size, 0):
            raise Wrong(f"You called measure({size:g}), but a size is a whole number, from 1.")
        # The extremes are what mislead an answer, so they come often.
        served = truth(int(size)) * chance.choice([0.98, 1.02, chance.uniform(0.98, 1.02)])
        readings.append(f"measure({size:g}) = {served:.0f}")
        require_few_tests()
        return served

    size = whole_size(find_size(measure), "find_size")
    require_few_tests()  # again, since the answer may have caught the error
    chosen = f"After {', '.join(readings) or 'no load test'}, you chose {size}."
    if size >= 2 * knee:
        raise Wrong(
            f"{chosen} Expected: less than {2 * knee}. "
            "Take the smallest size whose throughput is close to the best."
        )
    if round(share := truth(size) / truth(knee), 9) < 0.9:
        raise Wrong(
            f"{chosen} That gets only {share:.1%} of the best throughput. Expected: at least 90%. "
            "The knee may be anywhere below 100, and each reading may be wrong by 2%."
        )
