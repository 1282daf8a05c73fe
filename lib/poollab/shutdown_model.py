"""A model of one instance of a service being stopped while requests keep coming.

Each request works for a second and ends with a query. They come from two kinds of caller:

- A balancer, which goes on sending for `notice` seconds after the instance stops looking healthy.
  It does not retry, so a request that cannot get in is refused.
- Kiosks, which do not use the balancer. They go elsewhere, unharmed, when they cannot get in.

A caller gets in if the instance accepts new connections, or still keeps old ones alive.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from poollab import _validate
from poollab.clock import now
from poollab.model import Server
from poollab.pool import Pool, PoolClosed

SIGTERM_AT = 2.0  # by when the traffic is steady
BALANCER_RATE, KIOSK_RATE = 20, 5
WORK, QUERY = 0.99, 0.01
POOL_SIZE = 15
NO_GOODBYE = 1006  # what a WebSocket's client reports when the connection just ends


class Instance:
    """What a shutdown has to work with."""

    def __init__(self) -> None:
        self.pool = Pool(Server(), size=POOL_SIZE, min_size=POOL_SIZE)
        self.websocket_code = NO_GOODBYE
        self.ended: dict[str, float] = {}  # when each of its duties ended
        self.outcomes: defaultdict[str, list[float]] = defaultdict(list)
        self.requests: set[asyncio.Task[None]] = set()

    def fail_readiness(self) -> None:
        self._end("says ready")

    def stop_accepting(self) -> None:
        self._end("accepts")

    def close_idle(self) -> None:
        """Close idle connections now, and each busy one after its reply."""
        self._end("keeps alive")

    def close_websockets(self, code: int) -> None:
        if "WebSockets" not in self.ended:
            self.websocket_code = code
        self._end("WebSockets")

    async def drain(self) -> None:
        """Wait until no request is under way."""
        while self.requests:
            await asyncio.wait(self.requests)

    async def close_pool(self) -> None:
        self._end("pool open")
        await self.pool.close()

    def _end(self, *duties: str) -> None:
        for duty in duties:
            self.ended.setdefault(duty, now())

    def _unhealthy_from(self) -> float:
        # A health check needs a new connection, so it fails on a closed door too.
        return min(self.ended.get(duty, math.inf) for duty in ("says ready", "accepts"))

    def _admit(self, work: float) -> bool:
        if "accepts" in self.ended and "keeps alive" in self.ended:
            return False
        request = asyncio.create_task(self._serve(work))
        self.requests.add(request)
        request.add_done_callback(self.requests.discard)
        return True

    async def _serve(self, work: float) -> None:
        outcome = "cut off"
        try:
            await asyncio.sleep(work)
            async with self.pool.connection() as connection:
                await connection.query(QUERY)
            outcome = "served"
        except PoolClosed:
            outcome = "found no pool"
        finally:
            self.outcomes[outcome].append(now())


@dataclass(frozen=True, repr=False)
class Report:
    """How a shutdown went. Times are on the simulation's clock, except for `took`."""

    ended: dict[str, float]
    dropped: dict[str, list[float]]  # when each request was dropped, by cause
    killed: bool
    pool_closed: bool
    websocket_code: int

    @property
    def took(self) -> float:
        return round(self.ended["process"] - SIGTERM_AT, 9)

    def __str__(self) -> str:
        return repr(self).replace("\n", " ")

    def __repr__(self) -> str:
        causes = [f"{len(times)} {cause}" for cause, times in self.dropped.items()]
        return (
            f"Requests dropped: {', '.join(causes) or 'none'}.\n"
            f"{'Killed' if self.killed else 'Exited'} {self.took:.1f} s after SIGTERM, "
            f"with the pool {'closed' if self.pool_closed else 'left open'}.\n"
            f"WebSockets saw {self.websocket_code}."
        )


async def stop(
    shut_down: Callable[[Instance], Awaitable[object]],
    *,
    notice: float = 4,
    grace: float = 30,
    export: float = 0,
) -> Report:
    """Call `shut_down` on SIGTERM. The process exits when it returns, or is killed after `grace`.

    `export` adds one long request, with that many seconds still to run at SIGTERM. Use `simulate`.
    """
    for name, seconds in [("notice", notice), ("grace", grace), ("export", export)]:
        _validate.seconds(name, seconds)
    instance = Instance()

    async def balancer() -> None:
        await asyncio.sleep(0.013)  # so that no request comes at the very moment of a step
        while now() < instance._unhealthy_from() + notice:
            if not instance._admit(WORK):
                instance.outcomes["refused"].append(now())
            await asyncio.sleep(1 / BALANCER_RATE)
        instance._end("gets traffic")

    async def kiosks() -> None:
        await asyncio.sleep(0.037)
        while instance._admit(WORK):
            await asyncio.sleep(1 / KIOSK_RATE)

    async with instance.pool:
        traffic = asyncio.gather(balancer(), kiosks())
        if export:
            instance._admit(SIGTERM_AT + export)
        await asyncio.sleep(SIGTERM_AT)
        procedure = asyncio.ensure_future(shut_down(instance))
        _, killed = await asyncio.wait([procedure], timeout=grace)
        pool_closed = "pool open" in instance.ended
        instance._end("says ready", "accepts", "keeps alive", "WebSockets", "pool open", "process")
        for task in (procedure, *instance.requests):
            task.cancel()
        with suppress(asyncio.CancelledError):
            await procedure  # for its error, if it had one
        await traffic
        await instance.drain()
    dropped = {cause: at for cause, at in sorted(instance.outcomes.items()) if cause != "served"}
    return Report(instance.ended, dropped, bool(killed), pool_closed, instance.websocket_code)
