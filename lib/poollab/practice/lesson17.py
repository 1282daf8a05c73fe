"""Checks for lesson 17, on sizing from a trace."""

import asyncio
import operator
import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from poollab.load import Request, burst
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._cases import call_text, seeded, smallest_first, trying
from poollab.practice._checking import CALL_SECONDS, Wrong, briefly, exercise
from poollab.practice._pools import require_released
from poollab.practice._runaway import time_limit
from poollab.practice._values import number, plain, shown
from poollab.sizing import Trace, advise, chart, example, read_trace


@exercise
def check_recorder(recorded_async: Callable[..., Any]) -> str:
    async def record(size: int, requests: list[Request]) -> list[Any]:
        rows: list[Any] = []

        async def send(at: float, hold: float) -> None:
            await asyncio.sleep(at)
            async with recorded_async(pool, rows) as connection:
                await connection.query(hold)

        async with Pool(Server(), size=size, min_size=size, timeout=60) as pool:
            await asyncio.gather(*(send(*request) for request in requests))
        return rows

    async def fail() -> None:  # whether it also gets a row is left to the student
        pool = Pool(Server(), size=1)
        with suppress(LookupError):
            async with recorded_async(pool, []):
                raise LookupError("no such book")
            raise Wrong("Your recorder hides the error. The caller must still get it.")
        require_released(pool, "the error")

    together = [Request(1.0, 0.040)] * 3
    schedules = seeded(lambda chance: _requests(chance, step=0.013, hold=0.017), 20)
    for at, requests in enumerate([together, *smallest_first(schedules)]):
        size = 1 + at % 2
        with trying(f"a pool of {size}, and {requests}, in seconds."):
            _require_rows(plain(briefly(record(size, requests))), requests)
    with trying("a request that raises an error while it has the connection."):
        briefly(fail())
    return "The burst is in the trace, and the old pool's waits are not."


def _require_rows(rows: list[Any], requests: list[Request]) -> None:
    if len(rows) != len(requests) or not all(isinstance(r, list) and len(r) == 2 for r in rows):
        raise Wrong(f"Your rows are {shown(rows)}. Expected: one (start, hold time) per request.")
    got = sorted((round(number(at, "A start"), 3), number(ms, "A hold time")) for at, ms in rows)
    expected = sorted((at, 1000 * hold) for at, hold in requests)
    columns = [  # each may be cut to whole milliseconds
        ("starts", 0.0011, "A start is when the request asked, in seconds, before any wait."),
        ("hold times", 1.1, "A hold time is in ms, and leaves out the wait."),
    ]
    for column, (name, tolerance, hint) in enumerate(columns):
        yours, true = ([row[column] for row in table] for table in (got, expected))
        if any(abs(a - b) > tolerance for a, b in zip(yours, true, strict=True)):
            said, due = (", ".join(f"{value:g}" for value in row) for row in (yours, true))
            raise Wrong(f"Your {name} are {said}. Expected: {due}. {hint}")


@exercise
def check_busiest(busiest: Callable[[list[Request], float], Any]) -> str:
    # Binary fractions keep sums exact, so that rounding decides no tie and no boundary.
    cases = seeded(lambda chance: (_requests(chance, 0.25, 1 / 8), chance.choice([0.5, 1, 2, 3])))
    rush = [Request(3690 + at, hold) for at, hold in burst(120, hold=1 / 8, gap=0.75)]
    cases += [([Request(0.0, 2.0), *rush, Request(3780.0, 1.0)], seconds) for seconds in (30, 60)]
    for requests, seconds in smallest_first(cases):
        call = call_text("busiest", (requests, seconds))
        with trying(call):
            answer = busiest(list(requests), seconds)
            got = plain(iter(answer) if isinstance(answer, Iterable) else answer)
        # A request at the very end of a stretch may be counted in it, or not.
        best, others = (_best(requests, seconds, before) for before in (operator.lt, operator.le))
        if not isinstance(got, list) or not all(one in plain(requests) for one in got):
            hint = "Return a list of requests, each one unchanged."
        elif [tuple(one) for one in sorted(got)] in map(sorted, best + others):
            continue
        elif got and (length := max(got)[0] - min(got)[0]) > seconds:
            hint = f"But your stretch lasts {length:g} s."
        else:
            hint = (
                f"Its hold times add up to {_held(best[0]):g} s, and yours to {_held(got):g} s. "
                "Add up hold times, let a stretch begin at any request, and keep all its requests."
            )
        raise Wrong(f"{call} gave {shown(got)}. Expected: {shown(plain(best[0]))}. {hint}")
    return "You found the stretch with the highest load each time."


def _best(requests: list[Request], seconds: float, before: Callable[..., bool]) -> list[Any]:
    """Every stretch that has the highest load."""
    stretches = [
        [one for one in requests if begin <= one.at and before(one.at, begin + seconds)]
        for begin, _ in requests
    ]
    most = max(map(_held, stretches))
    return [stretch for stretch in stretches if _held(stretch) == most]


@exercise
def check_delay(delay: Callable[[int], Any]) -> str:
    state, began, delays = random.getstate(), time.monotonic(), []
    random.seed(0)  # so that a random delay gets the same verdict every time
    try:
        for kiosk in [*range(24)] * 100:  # enough to meet a rare delay that is too long
            with trying(call := f"delay({kiosk})"):
                late = delay(kiosk)
            if not 0 <= (late := number(late, call)) <= 1:
                raise Wrong(f"{call} gave {late:g}, but it must be from 0 to 1 s.")
            if time.monotonic() - began > CALL_SECONDS:
                raise Wrong("`delay` is slow. Only return the seconds: do not call `time.sleep`.")
            delays.append(late)
    finally:
        random.setstate(state)
    reports = [(2.5 + 5 * (at // 24) + delays[at], 0.040) for at in range(4 * 24)]
    with time_limit(None):
        searches = [(at, hold) for at, hold in read_trace(example("catalogue.csv")) if hold < 0.040]
        advice = advise(Trace(searches + reports), p99_wait_ms=50)
    if advice.needed > 4:
        says = f"With those delays the target still needs a pool of {advice.needed}."
        raise Wrong(f"{says} Expected: 4 or less. Spread the reports further.", chart(advice))
    return "The minimum is now 4 or less, for the same requests and the same load."


def _requests(chance: random.Random, step: float, hold: float) -> list[Request]:
    """A few requests in order of arrival, whose times are multiples of `step` and `hold`."""
    ticks = sorted(chance.choices(range(20), k=chance.randint(1, 8)))
    return [Request(round(tick * step, 3), round(chance.randint(1, 6) * hold, 3)) for tick in ticks]


def _held(stretch: Iterable[Any]) -> float:
    return float(sum(hold for _, hold in stretch))
