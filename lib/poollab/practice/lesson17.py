"""Checks for lesson 17, on sizing from a trace."""

import asyncio
from collections.abc import Callable
from typing import Any

from poollab.load import Request, burst, poisson
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.sizing import Trace, advise, chart, example, read_trace
from poollab.timing import figure, ms


@exercise
def check_recorder(recorded_async: Callable[..., Any]) -> str:
    rows: list[tuple[float, float]] = []

    async def kiosk(pool: Pool[Any]) -> None:
        await asyncio.sleep(1)
        async with recorded_async(pool, rows) as connection:
            await connection.query(0.040)

    async def trial() -> None:
        async with Pool(Server(), size=1, min_size=1) as pool:
            await asyncio.gather(*(kiosk(pool) for _ in range(3)))

    briefly(trial())
    if len(rows) != 3:
        raise Wrong(f"Three kiosks should give three rows, but there are {len(rows)}.")
    starts = [ms(number(start, "A start")) for start, _ in rows]
    holds = [round(number(held, "A hold"), 3) for _, held in rows]
    if starts != [1000] * 3:
        raise Wrong(
            f"Three kiosks asked a pool of 1 together at 1000 ms, but your starts are "
            f"{_listed(starts)} ms. A replay would not see that burst."
        )
    if holds != [40] * 3:
        raise Wrong(
            f"Each kiosk held its connection for 40 ms, but you give {_listed(holds)}. "
            "A hold time is in ms, and leaves out the wait."
        )
    return "The burst is in the trace, and the old pool's waits are not."


@exercise
def check_busiest(busiest: Callable[[list[Request], float], Any]) -> str:
    quiet = poisson(600, rate=2, hold=0.005)
    rush = [Request(110 + at, hold) for at, hold in poisson(400, rate=20, hold=0.005)]
    reports = [Request(200 + at, hold) for at, hold in burst(30, hold=0.5, gap=0.5)]
    cases = [
        ("a rush across the two-minute mark", quiet + rush, 60),
        ("many searches at one time and a few long reports at another", quiet + rush + reports, 30),
        ("a trace shorter than the stretch", rush, 60),
    ]
    for name, unsorted, seconds in cases:
        requests = sorted(unsorted)
        answer = busiest(list(requests), seconds)
        if not answer:
            raise Wrong(f"For {name}, it gave {answer!r}. Return a list of requests.")
        chosen = sorted(answer)
        first, last = chosen[0][0], chosen[-1][0]
        if last - first > seconds:
            raise Wrong(f"For {name}, your stretch lasts {last - first:.0f} s, not {seconds}.")
        if chosen != [request for request in requests if first <= request.at <= last]:
            raise Wrong("Keep every request of the stretch as it was: a sample lowers the load.")
        most = max(
            sum(hold for at, hold in requests if begin <= at < begin + seconds)
            for begin, _ in requests
        )
        if (held := sum(hold for _, hold in chosen)) < 0.999 * most:
            raise Wrong(
                f"For {name}, your stretch has {figure(held)} s of holding, and another has "
                f"{figure(most)} s. Add up holds, and let a stretch begin at any request."
            )
    return "You found the stretch with the highest load each time."


@exercise
def check_delay(delay: Callable[[int], Any]) -> str:
    searches = [(at, hold) for at, hold in read_trace(example("catalogue.csv")) if hold < 0.040]
    reports = []
    for due in (2.5, 7.5, 12.5, 17.5):
        for kiosk in range(24):
            late = number(delay(kiosk), f"delay({kiosk})")
            if not 0 <= late <= 1:
                raise Wrong(f"delay({kiosk}) gave {late:g}, but it must be from 0 to 1 s.")
            reports.append((due + late, 0.040))
    advice = advise(Trace(searches + reports), p99_wait_ms=50)
    if advice.needed > 4:
        raise Wrong(
            f"With those delays the target still needs a pool of {advice.needed}. "
            "Too many reports are under way together.",
            chart(advice),
        )
    return "The minimum is now 4 or less, for the same requests and the same load."


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
