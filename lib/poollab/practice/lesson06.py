"""Checks for lesson 06, on the life of a connection."""

import asyncio
import random
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from poollab.load import burst, drive, poisson
from poollab.model import Server
from poollab.pool import Pool
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._runaway import time_limit
from poollab.practice._values import number, settings_of
from poollab.show import Dots, Level, plot
from poollab.timing import figure, ms

CONNECT_TIME = 0.150


class _Extreme(random.Random):
    """Often gives the ends of its range, to find a lifetime that only rarely breaks a limit."""

    def random(self) -> float:
        usual = super().random()
        return usual if 0.02 < usual < 0.98 else round(usual) * (1 - 1e-12)


@exercise
def check_quiet_spells(settings: dict[str, Any]) -> str:
    options = _options(settings, "min_size", "max_idle")

    async def trial(pause: float) -> None:
        server = Server(connect_time=CONNECT_TIME, idle_timeout=300)
        async with Pool(server, size=4, **options) as pool:
            await drive(pool, burst(4, hold=0.040))
            await asyncio.sleep(pause)
            run = await drive(pool, burst(4, hold=0.040))
        if pool.stats.dead:
            raise Wrong(
                f"After {pause} s of quiet, the pool found {pool.stats.dead} of its connections "
                "dead. Close them before the server does. Those that min_size keeps stay open."
            )
        if pause <= 120 and any(run.waits):
            raise Wrong(
                f"After only {pause} s of quiet, a request waited {ms(max(run.waits)):g} ms "
                "for a new connection. Keep the old ones for longer."
            )

    for pause in (120, 301, 3600):
        briefly(trial(pause))
    if options["max_idle"] >= 300:
        raise Wrong("The server may close a connection first, at 300 s. Leave a margin.")
    return "Connections outlast a short pause, and the pool closes them before the server can."


@exercise
def check_lifetime(lifetime: Callable[[float, random.Random], Any]) -> str:
    chance = _Extreme(0)
    for limit in (60, 90, 150, 300, 600, 945, 1200, 1800):
        with trying(call := f"lifetime({limit}, chance)"):
            ages = [number(lifetime(limit, chance), call) for _ in range(500)]
        window, ordered = limit / 1000, sorted(ages)  # so narrow that a jitter of 1% is enough
        together = max(bisect_right(ordered, age + window) - n for n, age in enumerate(ordered))
        if round(max(ages), 9) > limit:
            fault = f"one connection lives for {max(ages):g} s. Only ever subtract."
        elif round(min(ages), 9) < (least := limit * 4 / 5):
            fault = f"one connection lives for {min(ages):g} s. The least allowed is {least:g} s."
        elif together > len(ages) * 0.3:
            fault = (
                f"{together} of {len(ages)} connections retire within {window:g} s of each other, "
                "and at most 30% may. Draw a new random number for each, from a wider range."
            )
        else:
            continue
        chart = plot(
            Dots("lifetime", range(1, len(ages) + 1), ages),
            Level("limit", limit),
            x="Connection",
            y="Lifetime (s)",
            says=f"Your lifetimes run from {figure(min(ages))} to {figure(max(ages))} s.",
        )
        raise Wrong(f"With a limit of {limit} s, {fault}", chart)
    return "No connection passes the limit, none goes much too soon, and they do not go together."


@exercise
def check_day(settings: dict[str, Any]) -> str:
    options = _options(settings, "min_size", "max_idle", "max_connecting")

    async def day() -> None:
        server = Server(connect_time=CONNECT_TIME)
        async with Pool(server, size=30, timeout=60, **options) as pool:
            await asyncio.sleep(3600)
            spike = await drive(pool, burst(50, hold=0.002))
            if spike.duration > 0.030:
                raise Wrong(
                    f"The spike took {ms(spike.duration):g} ms, and 30 are allowed. "
                    "Only connections that are already open can help so soon."
                )
            before = len(server.opened_at)
            await asyncio.sleep(3600)
            if (opened := len(server.opened_at) - before) > 5:
                raise Wrong(
                    f"The spike opened {opened} connections that came too late to serve it, "
                    "and 5 are allowed. How many may be opening at once?"
                )
            rush = await drive(pool, poisson(1500, rate=300, hold=0.050, variability=0))
            if (longest := max(rush.waits)) > 0.400:
                raise Wrong(
                    f"In the rush a request waited {figure(ms(longest))} ms, and 400 are allowed. "
                    "The pool must grow faster, and keep what it has opened."
                )
            await asyncio.sleep(600)
            if pool.stats.open > 5:
                raise Wrong(
                    f"Ten minutes after the rush, {pool.stats.open} connections are still open, "
                    "and 5 are allowed. The pool must shrink sooner, or further."
                )

    with time_limit(None):
        briefly(day())
    return "The pool serves the spike and the rush in time, and then shrinks again."


def _options(settings: object, *allowed: str) -> dict[str, Any]:
    options = settings_of(settings, "The options for the Pool")
    for name, value in options.items():
        if name not in allowed:
            raise Wrong(f"Here you may set only {', '.join(allowed)}; not {name!r}.")
        if value is not None:
            number(value, name)  # which refuses any other type
    return options
