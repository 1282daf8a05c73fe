"""Checks for lesson 13, on handshakes and keep-alive."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

from poollab.practice._cases import compare, seeded, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._endings import ending
from poollab.practice._scripted import Calls, outcome_text
from poollab.practice._values import is_whole, number, plain

PORTS, TIME_WAIT = 28_232, 60


@exercise
def check_expiry(keepalive_expiry: object) -> str:
    expiry = number(keepalive_expiry, "keepalive_expiry")
    server_idle, rtt, usual_pause = 5, 0.2, 3
    window, yours = server_idle - rtt, f"With an idle timeout of {expiry:g} s"
    if expiry > window:
        pause = (window + min(expiry, server_idle)) / 2
        raise Wrong(f"{yours}, a request after a pause of {pause:g} s crosses the server's close.")
    if expiry == window:
        raise Wrong(f"{yours}, a request can arrive just as the server closes. Leave a margin.")
    if expiry <= usual_pause:
        raise Wrong(f"{yours}, calls that come {usual_pause} s apart each need new handshakes.")
    praise = f"Your client closes first, with a margin of {window - expiry:.3g} s."
    return praise + " Real timers run late, so a larger margin is safer." * (expiry > window - 0.1)


@exercise
def check_reuse_needed(reuse_needed: Callable[[int, int], Any]) -> str:
    # The lesson rounds 470.53 connections a second down to 470. An answer may use either.
    with trying("reuse_needed(941, 1)"):
        ports = PORTS - PORTS % TIME_WAIT if plain(reuse_needed(941, 1)) == 3 else PORTS

    def reference(rate: int, servers: int) -> int:
        return math.ceil(rate * TIME_WAIT / (ports * servers))

    def why(got: object, rate: int, servers: int) -> str:
        reuse = number(got, f"reuse_needed({rate}, {servers})")
        if not is_whole(reuse, 1):
            return "A connection carries 1 or more whole calls."
        if reuse > reference(rate, servers):
            return f"Fewer calls will do. Each destination has all {PORTS:,} ports to itself."
        return (
            f"Yours needs {rate * TIME_WAIT / servers / reuse:,.0f} connections a minute to one "
            f"destination, and there are only {PORTS:,} ports."
        )

    cases = [(1, 1), (470, 1), (471, 1), (600, 1), (940, 2), (1412, 3), (1883, 4), (2000, 4)]
    cases += [(7058, 1), (7059, 1), (14_116, 2)]  # 7,058 calls a second fill the ports exactly
    cases += seeded(lambda r: (r.randint(1, 30_000), r.randint(1, 12)), 60)
    compare("reuse_needed", reuse_needed, reference, cases, why=why)
    return "With that much reuse the ports last, and with any less they would not."


@dataclass(eq=False)
class _Connection:
    name: str
    outcome: Any  # a reply, or the class of an error
    calls: Calls

    async def request(self, method: str) -> object:
        return await self.calls.run(f"{self.name}.request({method!r})", 0.050, self.outcome)

    async def close(self) -> None:
        """The task does not ask for this, but a careful answer may call it."""


@exercise
def check_send(send: Callable[..., Any]) -> str:
    reset, others = ConnectionResetError, [TimeoutError, ConnectionRefusedError]
    firsts = product(["GET", "POST", "PATCH", "DELETE"], ["a reply", reset, *others, ""])
    cases: list[tuple[str, object, object]]
    cases = [(method, first, "a new reply") for method, first in firsts]
    cases += [("GET", reset, second) for second in (reset, *others, None)]
    for method, first, second in cases:
        then = f"A new one would have {outcome_text(second)}" if second else "connect() would fail"
        with trying(f"method {method!r}. The kept connection {outcome_text(first)}. {then}."):
            briefly(_send(send, method, first, second))
    return "A GET survives the race, a POST is never doubled, and no failure is hidden."


async def _send(send: Callable[..., Any], method: str, first: object, second: object) -> None:
    calls = Calls()

    async def connect() -> object:
        opened = _Connection("new", second, calls) if second else ConnectionRefusedError
        return await calls.run("connect()", 0.100, opened)

    got = await ending(send(method, _Connection("kept", first, calls), connect))
    log, due, last = calls.started, [f"kept.request({method!r})"], first
    why = "Use the kept connection once. Open a new connection only to repeat a GET after a reset."
    if method == "GET" and first is ConnectionResetError:
        due += ["connect()", "new.request('GET')"] if second else ["connect()"]
        last, why = second or ConnectionRefusedError, "Try the GET once more, on a new connection."
    elif method != "GET" and f"new.request({method!r})" in log:
        why += " Otherwise a loan may be renewed twice."
    if log != due:
        made = ", ".join(log[:6]) or "nothing"
        raise Wrong(f"It called {made}. Expected: {', '.join(due)}. {why}")
    got.expect(outcome_text(last), got.after_ms, "The caller should get the last reply or error.")
