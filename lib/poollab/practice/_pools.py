"""Put load on a pool, and see that a student's code has released its connections."""

import asyncio
from typing import Any

from poollab.load import Lender, Request, Run, drive
from poollab.pool import Pool
from poollab.practice._checking import CALL_SECONDS, Wrong, briefly
from poollab.practice._runaway import time_limit


def run_load(pool: Pool[Any], requests: list[Request]) -> Run:
    """Open the pool on the virtual clock, send it the requests, and close it."""

    async def serve() -> Run:
        async with pool:
            return await drive(pool, requests)

    # A plain Pool runs no student's code.
    with time_limit(None if type(pool) is Pool else CALL_SECONDS):
        return briefly(serve())


async def hold(pool: Lender, seconds: float) -> None:
    async with pool.connection():
        await asyncio.sleep(seconds)


def require_released(pool: Pool[Any], after: str, advice: str = "") -> None:
    if pool.stats.busy:
        which = "The" if pool.size == 1 else "A"
        raise Wrong(f"{which} connection is still checked out after {after}. {advice}".rstrip())
