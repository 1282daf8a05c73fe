"""Checks for lesson 13, on handshakes and keep-alive."""

import asyncio
from collections.abc import Callable
from typing import Any

from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, briefly, exercise

PORTS, TIME_WAIT = 28_232, 60


@exercise
def check_expiry(keepalive_expiry: object) -> str:
    expiry = number(keepalive_expiry, "keepalive_expiry")
    server_idle, rtt, usual_pause = 5, 0.2, 3
    if expiry > (window := server_idle - rtt):
        pause = (window + min(expiry, server_idle)) / 2
        raise Wrong(
            f"After a pause of {pause:g} s your client still trusts the connection, and its "
            "request crosses the server's close."
        )
    if expiry > window - 0.05:
        raise Wrong("That is the very edge of the window. Leave a margin for timers that run late.")
    if expiry <= usual_pause:
        raise Wrong(
            f"At {expiry:g} s nothing can cross, but calls {usual_pause} s apart each pay for "
            "new handshakes."
        )
    return f"Your client gives up first, with {window - expiry:.3g} s to spare on the slowest trip."


@exercise
def check_reuse_needed(reuse_needed: Callable[[int, int], Any]) -> str:
    for rate, servers in [(600, 1), (100, 1), (2000, 1), (2000, 4), (9000, 3), (20_000, 1)]:
        call = f"reuse_needed({rate}, {servers})"
        reuse = number(reuse_needed(rate, servers), call)
        if reuse < 1 or not reuse.is_integer():
            raise Wrong(f"{call} gave {reuse:g}, but a connection carries 1 or more whole calls.")
        calls = rate * TIME_WAIT / servers
        if calls / reuse > PORTS:
            raise Wrong(
                f"{call} gave {reuse:g}. That is {calls / reuse:,.0f} connections a minute to "
                f"one destination, and there are only {PORTS:,} ports."
            )
        if reuse > 1 and calls / (reuse - 1) <= PORTS:
            raise Wrong(
                f"{call} gave {reuse:g}, but {reuse - 1:g} will do. "
                f"Each destination has all {PORTS:,} ports to itself."
            )
    return "With that much reuse the ports last, and with any less they would not."


class _Connection:
    def __init__(self, error: type[OSError] | None) -> None:
        self.error = error
        self.requests: list[str] = []

    async def request(self, method: str) -> str:
        self.requests.append(method)
        await asyncio.sleep(0.050)
        if self.error:
            raise self.error("No reply came.")
        return f"the reply to {method}"


@exercise
def check_send(send: Callable[..., Any]) -> str:
    reset = ConnectionResetError
    # The story, the method, how the kept and the new connection fail, and the tries allowed.
    cases = [
        ("a GET on a sound connection", "GET", None, None, 1),
        ("a POST on a sound connection", "POST", None, None, 1),
        ("a GET that crosses a close", "GET", reset, None, 2),
        ("a POST whose reply is lost", "POST", reset, None, 1),
        ("a GET to a server that resets everything", "GET", reset, reset, 2),
        ("a GET that times out", "GET", TimeoutError, None, 1),
    ]
    for story, method, kept_error, fresh_error, tries in cases:
        kept, fresh = _Connection(kept_error), _Connection(fresh_error)
        got = briefly(_outcome(send, method, kept, fresh))
        if len(kept.requests) != 1:
            raise Wrong(f"For {story}, use the kept connection once, not {len(kept.requests)}.")
        if (sent := 1 + len(fresh.requests)) > tries:
            harm = "The loan may be renewed twice" if method == "POST" else "That only adds load"
            raise Wrong(f"You sent {story} {sent} times. {harm}.")
        if sent < tries:
            raise Wrong(f"You gave up on {story}. It is safe to try once on a new connection.")
        error = fresh_error if tries == 2 else kept_error
        if got != (error or f"the reply to {method}"):
            due = f"the {error.__name__}" if error else "the reply"
            raise Wrong(f"For {story}, the caller should get {due}, not {got!r}.")
    return "A GET survives the race, a POST is never doubled, and no failure is hidden."


async def _outcome(
    send: Callable[..., Any], method: str, kept: _Connection, fresh: _Connection
) -> object:
    async def connect() -> _Connection:
        await asyncio.sleep(0.100)
        return fresh

    try:
        return await send(method, kept, connect)
    except OSError as error:
        return type(error)
