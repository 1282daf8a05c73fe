"""Checks for lesson 11, on limits and shedding."""

import asyncio
import heapq
import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

from poollab.clock import now
from poollab.model import Connection, Server
from poollab.pool import Pool
from poollab.practice._cases import seeded, smallest_first, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import CANCELLED, TIMED_OUT, Ending, RequestFailed, ending, settle
from poollab.practice._pools import require_released
from poollab.practice._scripted import Calls
from poollab.practice._values import expect, plain, shown
from poollab.timing import ms


class _LoggingServer(Server):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.pool = Pool(self, size=size)
        self.finished: list[float] = []  # the length of each query, in ms

    async def connect(self) -> Connection:
        connection = await super().connect()
        send = connection.query

        async def query(seconds: float, reply: object = None) -> object:
            in_use, reply = self.pool.stats.busy, await send(seconds, reply)
            self.finished += [ms(seconds)] if in_use else []
            return reply

        connection.query = query  # type: ignore[method-assign]
        return connection


@exercise
def check_lend_book(lend_book: Callable[..., Any]) -> str:
    async def desk(size: int, members: range) -> None:
        pool = (server := _LoggingServer(size)).pool
        ends = await asyncio.gather(*(ending(lend_book(pool, each)) for each in members))
        if pool.stats.timeouts:
            raise Wrong("It deadlocked. Release each connection before you wait for another.")
        if server.finished != (due := [5, 5] * len(members)):
            raise Wrong(
                f"The queries took {shown(server.finished)} ms. Expected: {shown(due)}. "
                "A query counts only if it ends before `return`, on a checked-out connection."
            )
        for member, end in zip(members, ends, strict=True):
            end.expect(f"returned {member}", end.after_ms, "It must still return the member.")
        if ms(now()) > (most := 10 * math.ceil(len(members) / size)):
            raise Wrong(f"It took {ms(now()):g} ms. Expected: {most}. Let callers run together.")

    async def cancelled(after: float) -> None:
        got = await ending(lend_book(pool := Pool(Server(), size=1), 104), after)
        await settle()
        got.expect(CANCELLED, ms(after), "Do not catch CancelledError.")
        require_released(pool, "the cancellation", "Release it in `finally` or `async with`.")

    for size, callers in [(1, 1), (15, 1), (2, 4), (15, 15), (15, 60)]:
        with trying(f"a pool of {size}. Callers at the same time: {callers}."):
            briefly(desk(size, range(104, 104 + callers)))
    for after in (0.002, 0.007):
        with trying(f"one caller, who is cancelled after {ms(after):g} ms."):
            briefly(cancelled(after))
    return "No caller holds one connection while it waits for another, so 60 can share 15."


@exercise
def check_map_all(map_all: Callable[..., Any]) -> str:
    outcomes: list[object] = ["zero", "one", "two", ValueError("three"), "four", None]
    outcomes += [TimeoutError("six"), RequestFailed("seven"), 0, "nine"]
    needs_ms = [100, 10, 30, 10, 20, 10, 40, 20, 10, 50]

    async def job(items: Sequence[Any], limit: int, cancel: bool = False) -> None:
        calls = Calls()

        def member(item: Any) -> Any:
            return item["member"] if isinstance(item, dict) else item

        async def look_up(item: Any) -> object:
            number = member(item)
            return await calls.run(number, needs_ms[number] / 1000, outcomes[number])

        if cancel:
            got = await ending(map_all(look_up, items, limit), 0.005)
            await settle()
            got.expect(CANCELLED, 5, "Do not catch CancelledError.")
            if running := len(calls.running):
                raise Wrong(f"The job ended with {running} look-ups still running. Expected: 0.")
            return
        try:
            results = plain(await map_all(look_up, items[:], limit))
        except* Exception as group:
            if (error := group.exceptions[0]) not in outcomes:
                raise error from None
            raise Wrong(f"One failure stopped the job: {error!r}. Put it in the results.") from None
        why = "Put each result, or the exception itself, at its item's position."
        expect("It gave", results, [outcomes[member(item)] for item in items], why)
        if sorted(started := calls.started) != sorted(map(member, items)):
            raise Wrong(f"It called the function for {started}. Expected: once for each item.")
        expect("The most that ran at once was", calls.most_at_once, min(limit, len(items)))
        free_at = [0] * limit
        for each in started:  # in the answer's own order
            heapq.heapreplace(free_at, free_at[0] + needs_ms[each])
        if ms(now()) > max(free_at):
            took = f"It took {ms(now()):g} ms. Expected: {max(free_at)} ms."
            raise Wrong(f"{took} Start an item as soon as a worker is free, not in batches.")

    cases: list[tuple[Sequence[Any], int]] = [([], 1), ([1, 0], 2), ([1, 1], 1), ([0, 1, 2], 2)]
    cases += seeded(lambda r: (r.choices(range(10), k=r.randint(2, 12)), r.randint(1, 6)), 40)
    cases = [*smallest_first(cases), (range(10), 3), ([{"member": 2}, {"member": 1}], 2)]
    for items, limit in [*cases, ([*range(10)] * 6, 25)]:
        with trying(f"map_all(look_up, {shown(items)}, {limit})"):
            briefly(job(items, limit))
    with trying("map_all(look_up, range(10), 3), which is cancelled after 5 ms."):
        briefly(job(range(10), 3, cancel=True))
    return "Every item is tried, in order and within the limit, and the job can still be stopped."


class _Request(NamedTuple):
    at: int
    caller: str
    lasts: float = 1.5  # never whole, so that no request ends just as another arrives
    fate: str = "succeeds"

    def __str__(self) -> str:
        return f"{self.caller} at {self.at} s (work {self.fate} at {self.at + self.lasts:g} s)"


_FATES = {"succeeds": "returned 200", "fails": "raised RequestFailed"}
_FATES |= {"times out": TIMED_OUT, "is cancelled": CANCELLED}


@exercise
def check_fair_gate(fair_gate: Callable[..., Any]) -> str:
    def draw(r: Random) -> tuple[int, int, list[_Request]]:
        requests = [
            _Request(at, r.choice("AABC"), r.randrange(3) + 0.5, r.choice([*_FATES]))
            for at in sorted(r.choices(range(4), k=r.randint(3, 9)))
        ]
        return r.randint(1, 5), r.randint(1, 3), requests

    async def two_gates() -> None:
        gates = fair_gate(1, 1), fair_gate(1, 1)
        ends = await asyncio.gather(*(_send(gate, _Request(0, "A")) for gate in gates))
        ends[1].expect("returned 200", 1500, "Two gates must not share counts.", "The second")

    bursts = [(1, 1, "A"), (5, 1, "AAB"), (1, 1, "ABA"), (3, 2, "AAABCA")]
    cases = [(total, each, [_Request(0, name) for name in names]) for total, each, names in bursts]
    cases += [(1, 1, [_Request(0, "A", fate=fate), _Request(2, "A")]) for fate in _FATES]
    for case in smallest_first(cases + seeded(draw, 80)):
        with trying(_story(*case)):
            briefly(_crowd(fair_gate, *case))
    with trying("two of FairGate(1, 1), and a request from A to each at the same time."):
        briefly(two_gates())
    return "An eager caller gets 429, a full gate gives 503, and no place is ever lost."


def _story(total: int, each: int, requests: list[_Request]) -> str:
    return f"FairGate({total}, {each}). Requests: {', '.join(map(str, requests))}."


async def _send(gate: Any, request: _Request) -> Ending:
    calls: list[str] = []
    cancel = request.fate == "is cancelled"

    async def work() -> str:
        calls.append("began")
        await asyncio.sleep(request.lasts + 0.25 * cancel)
        calls.append("ended")
        if request.fate in ("fails", "times out"):
            raise RequestFailed if request.fate == "fails" else TimeoutError
        return "done"

    await asyncio.sleep(request.at)
    got = await ending(gate.run(request.caller, work), request.lasts if cancel else math.inf)
    await asyncio.sleep(5)  # for any work that goes on in a task of its own
    due = [] if got.after_ms == 0 else ["began"] if cancel else ["began", "ended"]
    if calls != due:
        did, wanted = (" and ".join(each) or "never began" for each in (calls, due))
        raise Wrong(f"It {got}, and work() {did}. Expected: {wanted}, and nothing more.")
    return got


async def _crowd(make: Callable[..., Any], total: int, each: int, requests: list[_Request]) -> None:
    gate, admitted = make(total, each), list[_Request]()
    ends = await asyncio.gather(*(_send(gate, request) for request in requests))
    for number, (request, end) in enumerate(zip(requests, ends, strict=True), 1):
        running = [other.caller for other in admitted if other.at + other.lasts > request.at]
        why = f"Already running: {', '.join(running) or 'nobody'}."
        if running.count(request.caller) >= each:
            due = "returned 429", 0.0, f"{why} Each caller's share is {each}. Test that first."
        elif len(running) >= total:
            due = "returned 503", 0, f"{why} The gate is full."
        else:
            if end.after_ms == 0 and len(admitted) > len(running):
                why += " Does each request free its own place, even if it fails or is cancelled?"
            due = _FATES[request.fate], ms(request.lasts), why
            admitted.append(request)
        with trying(_story(total, each, requests[:number])):
            end.expect(*due, who="The last request")
