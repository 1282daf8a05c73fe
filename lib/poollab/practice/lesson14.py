"""Checks for lesson 14, on the versions of HTTP."""

import asyncio
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from poollab.clock import now
from poollab.practice._cases import call_text, seeded, smallest_first, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import CANCELLED, ending, settle
from poollab.practice._scripted import Calls
from poollab.practice._values import expect, plain
from poollab.show import Bars, plot
from poollab.timing import ms

HEAD_START_MS = 100


@exercise
def check_respond(respond: Callable[..., Any]) -> str:
    safe = ("GET", "HEAD", "OPTIONS")
    methods = [*safe, "POST", "DELETE", "PUT", "PATCH", "MOVE"]
    loans = [(0, True), (2, False), (7, True)]
    for (renewals, reserved), method, early in itertools.product(loans, methods, (False, True)):
        loan = {"renewals": renewals, "reserved": reserved}
        due, after = 200, dict(loan)
        if early and method not in safe:
            due, why = 425, f"An early {method} must change nothing. Safe: {', '.join(safe)}."
        else:
            why = "It only reads." if early else "It came after the handshake, so it is no replay."
            after["renewals"] += method == "POST"
            after["reserved"] &= method != "DELETE"
        with trying(call_text("respond", (method, early, loan))):
            expect("It gave", plain(respond(method, early, loan)), due, why)
            why = why if due == 425 else f"A {method} should do what it did before."
            expect("The loan is now", loan, after, why)
    return "Reads keep their head start, and nothing that writes can be replayed."


@dataclass(eq=False)
class _Connection:
    calls: int = 0
    lost: int = 0
    closed: bool = False

    async def call(self) -> None:
        await asyncio.sleep(0.005)
        self.calls += not self.closed
        self.lost += self.closed

    async def close(self) -> None:
        self.closed = True


@exercise
def check_call_all(call_all: Callable[..., Any]) -> str:
    for count in (1, 2, 50, 437, 1234):  # the limits on load and on handshakes are for 900 calls
        _make_calls(call_all, count)
    opened = _make_calls(call_all, count := 900)
    shares = [sum(each.calls for each in opened[turn::3]) for turn in range(3)]
    if max(shares) > 0.4 * count:
        says = f"The busiest instance serves {max(shares) / count:.0%} of the calls."
        raise Wrong(
            f"The load is uneven: A, B and C serve {shares} of the {count} calls. Expected: at "
            "most 360 each. The balancer chooses only when you connect, and takes them in turn.",
            plot(Bars("calls", "ABC", shares), x="Instance", y="Calls served", says=says),
        )
    if len(opened) > 10:
        raise Wrong(f"The load is even, but you paid for {len(opened)} handshakes. Keep to 10.")
    return f"{len(opened)} connections spread the calls as {', '.join(map(str, shares))}."


def _make_calls(call_all: Callable[..., Any], count: int) -> list[_Connection]:
    opened: list[_Connection] = []

    async def connect() -> _Connection:
        await asyncio.sleep(0.100)
        opened.append(_Connection())
        return opened[-1]

    with trying(f"call_all(connect, {count})"):
        briefly(call_all(connect, count))
        if lost := sum(each.lost for each in opened):
            raise Wrong(f"{lost} calls were lost, because you closed their connection too early.")
        if (made := sum(each.calls for each in opened)) != count:
            raise Wrong(f"It completed {made} calls. Expected: {count}.")
        if left := sum(not each.closed for each in opened):
            raise Wrong(f"You left {left} of your {len(opened)} connections open. Close each one.")
    return opened


@exercise
def check_open_best(open_best: Callable[..., Any]) -> str:
    cases: list[tuple[float, float]]
    cases = [(50, 100), (math.inf, 100), (150, 300), (400, 100), (99, 1), (101, 30), (200, 100)]
    cases += [(150, math.inf), (math.inf, 20_000), (20_000, math.inf)]
    cases += smallest_first(seeded(lambda r: (r.randrange(1, 600, 2), r.randint(1, 400)), 40))
    for quic, tcp in cases:
        times = {"QUIC": quic, "TCP": tcp}
        story = (
            f"{kind} takes {time:,} ms" if time < math.inf else f"{kind} is blocked"
            for kind, time in times.items()
        )
        with trying(f"{', and '.join(story)}."):
            briefly(_race(open_best, times))
    for at in (50, 200):
        with trying(f"both attempts take 900 ms, and the caller cancels after {at} ms."):
            briefly(_race(open_best, {"QUIC": 900, "TCP": 900}, cancel_at=at))
    return "QUIC wins where it can, and a blocked network costs only the head start."


async def _race(
    open_best: Callable[..., Any], times: dict[str, float], cancel_at: float = math.inf
) -> None:
    calls, started = Calls(), list[str]()

    async def attempt(kind: str) -> object:
        started.append(f"{kind} at {ms(now() - 100):g} ms")
        return await calls.run(kind, times[kind] / 1000, f"{kind} connection")

    await asyncio.sleep(100)  # so that a moment cannot pass for a length of time
    call = open_best(partial(attempt, "QUIC"), partial(attempt, "TCP"))
    got = await ending(call, cancel_at / 1000)
    await settle()
    if running := calls.running:
        raise Wrong(f"It {got}, but {min(running)} is still running. Cancel it in a `finally`.")
    await asyncio.sleep(1)  # a timer may still start TCP
    needs_tcp = min(times["QUIC"], cancel_at) > HEAD_START_MS
    due = ["QUIC at 0 ms", f"TCP at {HEAD_START_MS} ms"][: 1 + needs_tcp]
    if started != due:
        raise Wrong(
            f"It started {' and '.join(started[:5]) or 'nothing'}. Expected: {' and '.join(due)}. "
            "Start TCP when QUIC's head start is over, and only if QUIC has not connected."
        )
    ready = {"QUIC": times["QUIC"], "TCP": HEAD_START_MS + times["TCP"]}
    first = min(ready, key=lambda kind: (ready[kind], kind not in got.outcome))  # either, in a tie
    if cancel_at < math.inf:
        got.expect(CANCELLED, cancel_at, "A cancellation must reach the caller.")
    else:
        got.expect(f"returned '{first} connection'", ready[first], "Return the first one ready.")
