"""Checks for lesson 04, on saturation."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from poollab.load import Request, Run, burst, poisson
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._cases import compare, seeded
from poollab.practice._checking import Wrong, exercise
from poollab.practice._pools import run_load
from poollab.practice._runaway import time_limit
from poollab.practice._values import is_whole, number
from poollab.show import picture, timeline
from poollab.timing import figure, ms


@exercise
def check_timeout(timeout: object) -> str:
    if timeout is None or not 0 <= (seconds := number(timeout, "The timeout")) < 10:
        raise Wrong(f"The timeout is {timeout}. Give it in seconds: callers leave after 0.5 s.")
    rush = [one for one in poisson(900, rate=75, hold=0.040, variability=0) if one.at < 10]
    _require_none_late("In the rush", run_load(Pool(Server(), 2, timeout=seconds), rush), 0.500)
    crowd = run_load(Pool(Server(), 2, timeout=seconds), burst(24, hold=0.040, gap=0.001))
    if crowd.rejected:
        raise Wrong(
            f"No answer is late, but it rejects {len(crowd.rejected)} of the crowd, "
            "and there was time to serve them. All 24 should be served.",
            picture(crowd, chart=timeline(crowd), at=crowd.rejected[0].ended, paused=True),
        )
    return "The whole crowd is served, and in the rush every answer finds its caller still there."


@exercise
def check_longest_queue(longest_queue: Callable[[int, float, float], Any]) -> str:
    def longest(size: int, hold_ms: float, patience_ms: float) -> float:
        return size * (patience_ms // hold_ms - 1)

    def answer(size: int, hold_ms: float, patience_ms: float) -> object:
        # The first case finds an endless loop soon. Later, an answer may simulate every length.
        with time_limit(60 if longest(size, hold_ms, patience_ms) else 3):
            return longest_queue(size, hold_ms, patience_ms)

    def why(length: object, size: int, hold_ms: float, patience_ms: float) -> str:
        if not is_whole(length, 0):
            return "A queue has a whole number of places, from 0. Count whole rounds."
        if (answered := (math.ceil(length / size) + 1) * hold_ms) <= patience_ms:
            return "Your queue refuses a request that there was time for."
        return (
            f"The last in your queue is answered at {answered:g} ms. It waits for whole rounds, "
            "and then needs time for its own hold."
        )

    cases: list[tuple[float, ...]] = [(55, 20, 60), (1, 100, 300), (1, 20, 700), (2, 62.5, 187)]
    cases += product((1, 2, 3), [40], (40, 79, 80, 81, 100, 500))
    drawn = seeded(lambda c: (c.randint(1, 6), c.randint(41, 300), c.randint(1, 6)), 15)
    for size, hold, rounds in drawn:
        cases += [(size, hold, hold * rounds), (size, hold, hold * (rounds + 1) - 1)]
    compare("longest_queue", answer, longest, cases, why=why)
    return "Everyone you let in is answered in time, and one more would not be."


@exercise
def check_catalogue_pool(catalogue_pool: Callable[[Server], Any]) -> str:
    def day(requests: list[Request]) -> Run:
        pool = catalogue_pool(server := Server())
        if not isinstance(pool, Pool) or pool.size != 4:
            raise Wrong(f"catalogue_pool should return a Pool of 4, not {pool!r}.")
        run = run_load(pool, requests)
        if not server.opened_at:
            raise Wrong("Your pool does not connect to the server that it is given. Use `server`.")
        return run

    visit = day(burst(40, hold=0.040))
    if visit.rejected:
        limit = "queue" if visit.rejected[0].outcome == "refused" else "timeout"
        raise Wrong(
            f"The school visit ends with {visit}, but all 40 should be served. "
            f"Your {limit} is too short for it."
        )
    radio = day(poisson(1500, rate=150, hold=0.040, variability=0))
    _require_none_late("On the radio day", radio, 1.0)
    if kept_waiting := [record for record in radio.rejected if record.wait]:
        raise Wrong(
            f"On the radio day, {len(kept_waiting)} requests wait {ms(kept_waiting[0].wait):g} ms "
            "only to be rejected. The queue should be full before anyone in it can time out."
        )
    backup = day(poisson(500, rate=50, hold=0.200, variability=0))
    _require_none_late("During the backup", backup, 1.0)
    return "Your queue limit deals with the crowd, and your timeout with the slow database."


def _require_none_late(when: str, run: Run, patience: float) -> None:
    if late := [record for record in run.served if record.latency > patience]:
        worst = max(late, key=lambda record: record.latency)
        raise Wrong(
            f"{when}, {len(late)} of {len(run.served)} answers come too late. The slowest waits "
            f"{figure(ms(worst.wait), 4)} ms and then holds for {figure(ms(worst.hold))}, "
            f"but its caller leaves after {figure(ms(patience))} ms."
        )
