"""Checks for lesson 02. A student's pool must treat the same callers as the library's does."""

import asyncio
import copy
import random
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

from poollab.clock import Endless, now
from poollab.load import Lender, Record, Run
from poollab.model import Connection, Server
from poollab.pool import Pool
from poollab.practice._cases import seeded, trying
from poollab.practice._checking import Wrong, briefly, exercise, explain
from poollab.practice._endings import RequestFailed
from poollab.practice._pools import hold
from poollab.show import Chart, picture, timeline
from poollab.show.recording import from_runs, mark_leaked
from poollab.timing import figure, ms

PoolClass = Callable[[list[Connection], float], Lender]

TRIAL_SECONDS = 0.3  # a right pool has finished every trial well before this


class Caller(NamedTuple):
    at: float
    hold: float = 0.040
    loans: int = 1  # each is asked for straight after the last is given back
    fails: type[Exception] | None = None
    cancels_next: bool = False  # the caller after it, the moment that it has released
    cancelled_at: float | None = None


@dataclass(frozen=True)
class Trial:
    story: str  # empty for a random trial
    advice: str
    callers: list[Caller]
    size: int = 1
    timeout: float = 0.200
    tie: int | None = None  # a request that may be served or time out: both are due at once


EVERYDAY = [
    Trial(
        "Two connections are idle. Two requests come, and later two more.",
        "Give out an idle connection at once, and put it back on the list if nobody is waiting.",
        [Caller(0), Caller(0.010), Caller(0.060), Caller(0.070)],
        size=2,
    ),
    Trial(
        "Four requests share one connection.",
        "A released connection goes at once to whoever has waited longest.",
        [Caller(0), Caller(0.010), Caller(0.020), Caller(0.030)],
    ),
    Trial(
        "A job releases and asks again at once, while request 2 waits.",
        "Hand the connection straight to the waiter. On the idle list, a newcomer can take it.",
        [Caller(0, loans=3), Caller(0.010)],
    ),
    Trial(
        "The timeout is 50 ms, and request 1 holds the only connection for longer.",
        "Limit the wait, not the hold. Raise TimeoutError, and skip waiters who have gone.",
        [Caller(0, hold=0.100), Caller(0.010), Caller(0.020), Caller(0.080), Caller(0.200)],
        timeout=0.050,
    ),
    Trial(
        "The timeout is 70 ms, and the only waiter gives up before the release.",
        "Use the timeout that you were given. If every waiter has gone, the connection is idle.",
        [Caller(0, hold=0.100), Caller(0.010), Caller(0.120)],
        timeout=0.070,
    ),
    Trial(
        "The timeout is 0.",
        "Use the timeout that you were given: 0 means that nobody waits.",
        [Caller(0), Caller(0.010)],
        timeout=0,
        tie=1,  # with no time at all, `wait_for` does not even take an idle connection
    ),
    Trial(
        "Request 1 raises an error while it holds the only connection.",
        "Release in `finally`, exactly once, and let the error reach the caller.",
        [Caller(0, fails=RequestFailed), Caller(0.010), Caller(0.020)],
    ),
    Trial(
        "Request 1's own query raises TimeoutError.",
        "Release in `finally`, whatever the error is.",
        [Caller(0, fails=TimeoutError), Caller(0.010)],
    ),
    Trial(
        "Request 1 is cancelled while it holds the only connection.",
        "`except Exception` does not see a cancellation, but `finally` does.",
        [Caller(0, cancelled_at=0.030), Caller(0.010)],
    ),
    Trial(
        "Request 2 is cancelled while it waits.",
        "It has no connection to give back. Let its CancelledError through, and skip it.",
        [Caller(0), Caller(0.010, cancelled_at=0.030), Caller(0.020)],
    ),
]

CROWD = Trial(
    "A crowd of 40 shares five connections.",
    "Use every connection that you were given, and let the queue grow as long as it needs to.",
    [Caller(n / 10_000, hold=0.020) for n in range(40)],
    size=5,
)

CANCELLATIONS = [
    Trial(
        "Request 2 is handed the connection, and is cancelled before it can wake.",
        "The connection is in request 2's future. Pass it on, then raise CancelledError again.",
        [Caller(0, cancels_next=True), Caller(0.010), Caller(0.020), Caller(0.030)],
    ),
    Trial(
        "Request 2 is handed the connection and cancelled, and nobody else waits.",
        "`release` knows where a connection goes, whether or not anyone is waiting.",
        [Caller(0, cancels_next=True), Caller(0.010), Caller(0.060), Caller(0.070)],
    ),
    Trial(
        "Request 2 is handed the connection and cancelled, and request 3 has already left.",
        "`release` knows how to skip waiters who have gone.",
        [Caller(0, cancels_next=True), Caller(0.01), Caller(0.02, cancelled_at=0.03), Caller(0.03)],
    ),
    Trial(
        "Request 2 times out, and request 1 releases before request 2 can wake.",
        "The future is already cancelled then, and `release` may have taken it off the queue.",
        [Caller(0, hold=0.060), Caller(0.010), Caller(0.120), Caller(0.140)],
        timeout=0.050,
        tie=2,
    ),
]


@exercise
def check_pool(kind: PoolClass) -> str:
    _judge_all(kind, EVERYDAY, races=False)
    return "Your pool serves in order, ends every wait, and survives a borrower's error."


@exercise
def check_cancellation(kind: PoolClass) -> str:
    _judge_all(kind, EVERYDAY + CANCELLATIONS, races=True)
    if (holders := briefly(_holders_after_a_timeout_at_the_hand_off(kind))) != 1:
        raise Wrong(
            "A waiter is handed the only connection, and times out before it can wake. "
            f"After that, {holders} callers can hold it at once. Expected: 1. Release it exactly "
            "once. Outside the timeout's block the error is already a TimeoutError, so catch "
            "the CancelledError inside it."
        )
    return "Waiting, holding or just between the two: no cancellation cost you a connection."


def _judge_all(kind: PoolClass, stories: list[Trial], races: bool) -> None:
    drawn = seeded(lambda chance: _mixed_trial(chance, races), 40)
    for trial in [*stories, *drawn, CROWD]:
        if wrong := _judge(kind, trial):
            raise wrong if trial.story else _shrunk(kind, trial, wrong)
    if briefly(_shares_with_another_pool(kind)):
        raise Wrong(
            "A waiter at one pool got a connection that was released to another pool. "
            "Make the idle list and the queue in `__init__`, so that each pool has its own."
        )


def _mixed_trial(chance: random.Random, races: bool) -> Trial:
    size, callers = chance.randint(1, 3), []
    for digit, tens in enumerate(sorted(chance.choices([0, 0, 0, 1, 2, 6, 9], k=9))):
        # Each caller's times end in its own digit, so no two events are due at the same moment.
        at, twist = (10 * tens + digit) / 1000, chance.randrange(6)
        callers.append(
            Caller(
                at,
                hold=chance.randint(1, 9) / 100,
                fails=RequestFailed if twist == 0 else None,
                cancelled_at=at + 0.0205 if twist == 1 else None,
                cancels_next=twist > 3 and races and size == 1,
            )
        )
    advice = "Play the picture, and follow each connection."
    return Trial("", advice, callers, size, timeout=chance.randint(3, 9) / 100)


def _shrunk(kind: PoolClass, trial: Trial, wrong: Wrong) -> Wrong:
    """The same failure, with every caller left out that it does not need."""
    for caller in trial.callers[::-1]:
        fewer = replace(trial, callers=[other for other in trial.callers if other != caller])
        if fewer.callers and (still := _judge(kind, fewer)):
            trial, wrong = fewer, still
    return wrong


def _story(trial: Trial) -> str:
    return f"A pool of {trial.size} has a timeout of {ms(trial.timeout):g} ms." + "".join(
        f" Request {number} asks at {ms(caller.at):g} ms to hold for {ms(caller.hold):g} ms"
        + ", and its query fails" * bool(caller.fails)
        + ", and cancels the next request as it ends" * caller.cancels_next
        + (f", and is cancelled at {ms(caller.cancelled_at):g} ms." if caller.cancelled_at else ".")
        for number, caller in enumerate(trial.callers, 1)
    )


async def _shares_with_another_pool(kind: PoolClass) -> bool:
    server = Server()
    ours, other = [kind([await server.connect()], 0.050) for _ in range(2)]

    # The third should time out, though the second is over long before.
    loans = hold(ours, 0.100), hold(other, 0.010), hold(ours, 0)
    return (await asyncio.gather(*loans, return_exceptions=True))[2] is None


async def _holders_after_a_timeout_at_the_hand_off(kind: PoolClass) -> int:
    pool: Any = kind([await Server().connect()], 0.050)
    # A callback, since a task that woke at this instant would release only after the timeout.
    asyncio.get_running_loop().call_later(0.050, pool.release, await pool.acquire())
    holders = 0
    for _ in ("the unlucky waiter", "the next borrower", "one more"):
        with suppress(TimeoutError):
            await pool.acquire()
            holders += 1
    return holders


class _Fault(NamedTuple):
    words: str
    at: float  # when it first shows
    request: int | None = None


class _Attempt:
    """One trial of one pool. Unlike `drive`, it keeps its records however the pool goes wrong."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.run = Run([])
        self.idle: object = None  # the pool's idle list at the end, if it has one by that name
        self._records: list[Record] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def try_class(self, kind: PoolClass) -> None:
        server = Server()
        connections = [await server.connect() for _ in range(self.trial.size)]
        await self._play(kind(connections, self.trial.timeout))

    async def try_library_pool(self) -> None:
        size = self.trial.size
        async with Pool(Server(), size, min_size=size, timeout=self.trial.timeout) as pool:
            await self._play(pool)

    async def _play(self, pool: Lender) -> None:
        for caller in self.trial.callers:
            task = asyncio.create_task(self._call(pool, caller))
            self._tasks.append(task)
            if caller.cancelled_at:
                asyncio.get_running_loop().call_at(caller.cancelled_at, task.cancel)
        try:
            await asyncio.wait(
                self._tasks, timeout=TRIAL_SECONDS, return_when=asyncio.FIRST_EXCEPTION
            )
            for task in self._tasks:
                if task.done() and not task.cancelled():
                    task.result()  # raises what the pool raised
        finally:
            # Copies, since cancelling the callers that are stuck would rewrite their stories.
            self.run = Run([replace(one) for one in self._records])
            self.idle = copy.copy(getattr(pool, "idle", None))
            for one in self.run.records:
                one.ended = now() if one.outcome == "unfinished" else one.ended

    async def _call(self, pool: Lender, caller: Caller) -> None:
        await asyncio.sleep(caller.at)
        for _ in range(caller.loans):
            await self._borrow(pool, caller)
        following = self.trial.callers.index(caller) + 1
        if caller.cancels_next and following < len(self._records):
            self._tasks[following].cancel()

    async def _borrow(self, pool: Lender, caller: Caller) -> None:
        clock = asyncio.get_running_loop().time  # a stuck caller may outlive its loop
        record = Record(clock())
        self._records.append(record)
        try:
            async with pool.connection() as connection:
                if not isinstance(connection, Connection):
                    raise Wrong(
                        f"Your pool gave out a {type(connection).__name__}, not a connection. "
                        "Is a `return` or an `await` missing?"
                    )
                record.lent, record.connection = clock(), connection.number
                await connection.query(caller.hold)
                if caller.fails:
                    raise caller.fails
            record.outcome = "served"
        except (Exception, asyncio.CancelledError) as error:
            timed_out = isinstance(error, TimeoutError)
            record.outcome = "timed out" if timed_out and record.lent is None else "failed"
            if not (timed_out or isinstance(error, RequestFailed)):
                raise
        finally:
            record.ended = clock()


def _judge(kind: PoolClass, trial: Trial) -> Wrong | None:
    right, theirs, story = _Attempt(trial), _Attempt(trial), trial.story or _story(trial)
    briefly(right.try_library_pool())
    with trying(story):
        try:
            briefly(theirs.try_class(kind))
        except NotImplementedError:
            raise
        except Endless:
            words = "Your pool awaits for ever in a loop, and no time passes. Wait on a future."
            fault: _Fault | None = _Fault(words, theirs.run.duration)
        except Exception as error:
            if not theirs.run.records:
                raise
            fault = _Fault(re.sub(r"(?<![.?])$", ".", explain(error).message), theirs.run.duration)
        else:
            fault = _shared(theirs.run) or _first_difference(right.run, theirs.run, trial.tie)
    if not fault:
        return None
    chart = _draw(theirs, fault) if theirs.run.records else None
    return Wrong(f"{story} {fault.words} {trial.advice}", chart)


def _draw(attempt: _Attempt, fault: _Fault) -> Chart:
    recording = from_runs({"Your pool": attempt.run}, attempt.trial.size)
    if isinstance(attempt.idle, list | deque):
        idle = {getattr(one, "number", None) for one in attempt.idle}
        for connection in recording.pools[0].connections:
            if connection.number not in idle:
                mark_leaked(recording, connection)
    about = f" for request {fault.request}" if fault.request else ""
    when = f"{figure(ms(fault.at), 4)} ms"
    return picture(
        recording,
        chart=timeline(attempt.run),
        says=f"The picture is paused at {when}, where your pool goes wrong{about}. "
        "Step back to see what led to it.",
        at=fault.at,
        follow=fault.request,
        paused=True,
    )


def _shared(run: Run) -> _Fault | None:
    for (first, one), (second, other) in combinations(enumerate(run.records, 1), 2):
        if one.lent is None or other.lent is None or one.connection != other.connection:
            continue
        if max(one.lent, other.lent) < min(one.ended, other.ended):
            words = f"Requests {first} and {second} held connection {one.connection} together."
            return _Fault(words, max(one.lent, other.lent), second)
    return None


def _first_difference(right: Run, theirs: Run, tie: int | None) -> _Fault | None:
    # A stuck job asks less often, but by then one of its records differs.
    for number, pair in enumerate(zip(right.records, theirs.records, strict=False), 1):
        expected, found = map(_fate, pair)
        if expected != found and (number != tie or pair[1].outcome not in ("served", "timed out")):
            words = f"Request {number} should have been {expected}, but was {found}."
            waits_end = [one.asked + one.wait for one in pair]
            at = min(waits_end if pair[0].lent != pair[1].lent else [one.ended for one in pair])
            return _Fault(words, min(at, theirs.duration), number)
    return None


def _fate(record: Record) -> str:
    end = f"{figure(ms(record.ended), 4)} ms"
    if record.lent is None:
        words = {"unfinished": "still waiting", "failed": "cancelled"}
        return f"{words.get(record.outcome, 'given a timeout')} at {end}"
    held = f"from {figure(ms(record.lent), 4)} to {end}"
    return f"served {held}" if record.outcome == "served" else f"served {held} ({record.outcome})"
