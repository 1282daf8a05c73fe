"""Send requests through a pool, and keep a record of what happened to each."""

import asyncio
import math
import random
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Protocol

from poollab import _validate
from poollab.pool import PoolFull

Outcome = Literal["served", "timed out", "refused", "failed", "unfinished"]


class Request(NamedTuple):
    at: float  # when it asks for a connection, in seconds from the start
    hold: float  # how long it keeps it


class Lender(Protocol):
    """The library's Pool, or one of your own."""

    def connection(self) -> AbstractAsyncContextManager[Any]: ...


Work = Callable[[Any, Request], Awaitable[object]]


def burst(count: int, *, hold: float, gap: float = 0.0) -> list[Request]:
    """Requests that all come at once, or `gap` seconds apart."""
    _validate.seconds("hold", hold)
    _validate.seconds("gap", gap)
    return [Request(number * gap, hold) for number in range(_validate.count("count", count))]


def poisson(
    count: int, *, rate: float, hold: float, variability: float = 1.0, seed: int = 0
) -> list[Request]:
    """Requests from many unrelated callers, `rate` a second on average.

    `hold` is the mean hold time, and `variability` its standard deviation over that mean: at 0 all
    holds are equal, at 1 they are exponential. A change of rate or hold only stretches the same
    random numbers, so a chart moves smoothly with its slider.
    """
    _validate.amount("rate", rate, unit="requests a second", zero=False)
    _validate.seconds("hold", hold)
    spread = _validate.amount("variability", variability) ** 2
    gaps, holds = random.Random(f"gaps {seed}"), random.Random(f"holds {seed}")
    requests, at = [], 0.0
    for _ in range(_validate.count("count", count)):
        at += gaps.expovariate(1) / rate
        factor = holds.gammavariate(1 / spread, spread) if spread else 1
        requests.append(Request(at, hold * factor))
    return requests


def in_order(requests: Iterable[Request]) -> list[Request]:
    """The requests in order of arrival. A time that cannot be right is refused."""
    ordered = sorted(requests, key=attrgetter("at"))
    if not ordered:
        raise ValueError("There are no requests. Give at least one.")
    for request in ordered:
        if not (0 <= request.at < math.inf and 0 <= request.hold < math.inf):
            _validate.seconds("a request's time", request.at)
            _validate.seconds("a request's hold", request.hold)
    return ordered


@dataclass(slots=True)
class Record:
    """One request's story, in seconds from the start of the run."""

    asked: float
    lent: float | None = None  # None if it never got a connection
    ended: float = 0.0
    outcome: Outcome = "unfinished"
    connection: int | None = None  # numbered from 1, in order of first use

    @property
    def ending(self) -> str:
        """The outcome for a reader. "Refused" would suggest a server that refuses to connect."""
        return "rejected" if self.outcome == "refused" else self.outcome

    @property
    def wait(self) -> float:
        """Until it got a connection or, if it never did, until it ended."""
        return round((self.ended if self.lent is None else self.lent) - self.asked, 9)

    @property
    def hold(self) -> float:
        return 0.0 if self.lent is None else round(self.ended - self.lent, 9)

    @property
    def latency(self) -> float:
        return round(self.ended - self.asked, 9)


@dataclass(frozen=True, repr=False)
class Run:
    """A record for each request, in order of arrival."""

    records: list[Record]

    @property
    def served(self) -> list[Record]:
        return [record for record in self.records if record.outcome == "served"]

    @property
    def rejected(self) -> list[Record]:
        return [record for record in self.records if record.outcome in ("timed out", "refused")]

    @property
    def waits(self) -> list[float]:
        """Of served requests only: mixed with the rejected, they would describe neither."""
        return [record.wait for record in self.served]

    @property
    def duration(self) -> float:
        return round(max((record.ended for record in self.records), default=0.0), 9)

    @property
    def throughput(self) -> float:
        """Requests served a second."""
        return self._per_second(len(self.served))

    @property
    def mean_busy(self) -> float:
        """How many connections were lent, on average over the run."""
        return self._per_second(sum(record.hold for record in self.records))

    def _per_second(self, total: float) -> float:
        if not self.duration:
            raise ValueError("This run took no time, so it has no rates. Give it a hold above 0.")
        return total / self.duration

    def __str__(self) -> str:
        outcomes = Counter(record.ending for record in self.records)
        return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())

    def __repr__(self) -> str:
        return f"<Run: {self}>"


async def query(connection: Any, request: Request) -> None:
    """The usual work: one query that takes the request's hold time on a modelled connection."""
    await connection.query(request.hold)


async def drive(
    pool: Lender,
    requests: Iterable[Request],
    work: Work = query,
    *,
    tolerate: type[Exception] | tuple[type[Exception], ...] = (),
    until: float | None = None,
) -> Run:
    """Open-loop load: each request comes at its time, however the earlier ones are faring.

    An error of a type in `tolerate` makes that request "failed"; any other ends the run. After
    `until` seconds the run is stopped, and requests still under way are "unfinished".
    """
    schedule = deque(in_order(requests))
    _validate.seconds_or_none("until", until)
    recorder = _Recorder(pool, work, tolerate)
    loop = asyncio.get_running_loop()
    all_sent = loop.create_future()

    def arrive() -> None:
        """Send what is due, and set a timer for the next. That is faster than a sleeping task."""
        if all_sent.cancelled():
            return
        elapsed = recorder.elapsed()
        due = schedule[0].at
        # A real clock may have run past several.
        while schedule and (schedule[0].at == due or schedule[0].at <= elapsed):
            recorder.spawn(recorder.send(schedule.popleft()))
        if schedule:
            # Through call_soon, so that a request that ends at that moment releases first.
            loop.call_later(schedule[0].at - elapsed, loop.call_soon, arrive)
        else:
            all_sent.set_result(None)

    async def send_all() -> None:
        await asyncio.sleep(schedule[0].at - recorder.elapsed())
        arrive()
        await all_sent

    return await recorder.run([send_all()], until)


async def closed_loop(
    pool: Lender, *, users: int, each: int, hold: float, think: float = 0.0, work: Work = query
) -> Run:
    """Closed-loop load: a user sends `each` requests, and waits for one before making the next."""
    _validate.count("users", users)
    _validate.count("each", each)
    _validate.seconds("hold", hold)
    _validate.seconds("think", think)
    recorder = _Recorder(pool, work, ())

    async def user() -> None:
        for _ in range(each):
            await recorder.send(Request(recorder.elapsed(), hold))
            await asyncio.sleep(think)

    return await recorder.run([user() for _ in range(users)], None)


class _Recorder:
    def __init__(
        self, pool: Lender, work: Work, tolerate: type[Exception] | tuple[type[Exception], ...]
    ) -> None:
        self._pool, self._work, self._tolerate = pool, work, tolerate
        self._clock = asyncio.get_running_loop().time
        self._start = self._clock()
        self._records: list[Record] = []
        # Holding on to each connection keeps its id from being given to another.
        self._seen: dict[int, tuple[int, object]] = {}
        self._group = asyncio.TaskGroup()
        self.spawn = self._group.create_task

    def elapsed(self) -> float:
        return self._clock() - self._start

    async def run(self, callers: list[Coroutine[Any, Any, None]], until: float | None) -> Run:
        try:
            async with asyncio.timeout(until), self._group:
                for caller in callers:
                    self.spawn(caller)
        except TimeoutError:
            pass
        except ExceptionGroup as errors:
            first = errors.exceptions[0]
            raise first from first.__cause__  # one plain error is easier to read than a group
        return Run(self._records)

    async def send(self, request: Request) -> None:
        clock, start = self._clock, self._start
        record = Record(clock() - start)
        self._records.append(record)
        try:
            async with self._pool.connection() as connection:
                record.lent = clock() - start
                if id(connection) not in self._seen:
                    self._seen[id(connection)] = len(self._seen) + 1, connection
                record.connection = self._seen[id(connection)][0]
                await self._work(connection, request)
            record.outcome = "served"
        except Exception as error:
            if record.lent is None and isinstance(error, (TimeoutError, PoolFull)):
                record.outcome = "refused" if isinstance(error, PoolFull) else "timed out"
            elif isinstance(error, self._tolerate):
                record.outcome = "failed"
            else:
                raise
        finally:
            record.ended = clock() - start
