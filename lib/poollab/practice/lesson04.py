"""Checks for lesson 04, on saturation."""

from collections.abc import Callable
from typing import Any

from poollab.load import Request, Run, burst, drive, poisson
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.show import timeline
from poollab.timing import figure, ms


@exercise
def check_timeout(timeout: object) -> str:
    seconds = number(timeout, "The timeout")
    if not 0 <= seconds < 10:
        raise Wrong(f"The timeout is in seconds, so {seconds:g} is not what you meant.")
    rush = poisson(750, rate=75, hold=0.040, variability=0)
    _require_none_late("In the rush", _run(Pool(Server(), 2, timeout=seconds), rush), 0.500)
    crowd = _run(Pool(Server(), 2, timeout=seconds), burst(24, hold=0.040, gap=0.001))
    if crowd.rejected:
        raise Wrong(
            f"No answer is late, but it rejects {len(crowd.rejected)} of the crowd, "
            "and there was time to serve them.",
            timeline(crowd),
        )
    return "The whole crowd is served, and in the rush every answer finds its caller still there."


@exercise
def check_longest_queue(longest_queue: Callable[[int, int, int], Any]) -> str:
    for size, hold_ms, patience_ms in [(2, 40, 200), (2, 40, 500), (5, 30, 100), (3, 50, 60)]:
        call = f"longest_queue({size}, {hold_ms}, {patience_ms})"
        length = number(longest_queue(size, hold_ms, patience_ms), call)
        if length < 0 or not length.is_integer():
            raise Wrong(f"{call} gave {length:g}, but a queue has a whole number of places.")
        crowd = burst(60, hold=hold_ms / 1000)
        yours, longer = (
            _run(Pool(Server(), size, timeout=3600, max_waiting=places), crowd)
            for places in (int(length), int(length) + 1)
        )
        if ms(yours.duration) > patience_ms:
            raise Wrong(
                f"{call} gave {length:g}, but the last in that queue is answered at "
                f"{ms(yours.duration):g} ms. It waits for whole rounds, "
                "and then needs time for its own hold."
            )
        if ms(longer.duration) <= patience_ms:
            raise Wrong(f"{call} gave {length:g}, which refuses a request there was time for.")
    return "Everyone you let in is answered in time, and one more would not be."


@exercise
def check_catalogue_pool(catalogue_pool: Callable[[Server], Any]) -> str:
    def day(requests: list[Request]) -> Run:
        pool = catalogue_pool(Server())
        if not isinstance(pool, Pool) or pool.size != 4:
            raise Wrong(f"catalogue_pool should return a Pool of 4, not {pool!r}.")
        return _run(pool, requests)

    visit = day(burst(40, hold=0.040))
    if visit.rejected:
        limit = "queue" if visit.rejected[0].outcome == "refused" else "timeout"
        raise Wrong(f"The school visit ends with {visit}. Your {limit} is too short for it.")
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
            f"{figure(ms(worst.wait))} ms and then holds for {figure(ms(worst.hold))}, "
            f"but its caller leaves after {figure(ms(patience))} ms."
        )


def _run(pool: Pool[Any], requests: list[Request]) -> Run:
    async def serve() -> Run:
        async with pool:
            return await drive(pool, requests)

    return briefly(serve())
