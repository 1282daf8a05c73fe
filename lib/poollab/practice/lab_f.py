"""Checks for lab f, on deadlines. The first serves a search, and the last asks PostgreSQL."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import psycopg
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from poollab.asgi import client, serve
from poollab.clock import now
from poollab.limits import DEADLINE_HEADER, Deadline
from poollab.practice._cases import seeded, trying
from poollab.practice._checking import Wrong, exercise, real_exercise
from poollab.practice._values import number, plain, same, shown
from poollab.servers import PostgreSQL
from poollab.timing import about, ms

Handler = Callable[[Request], Awaitable[object]]
Limiter = Callable[[psycopg.AsyncConnection[Any], Deadline], Awaitable[object]]

SIGN_IN_MS = 200
TRANSIT_MS = 50  # an answer may take a round trip off the header, as the lesson did
# Each header, and the search's status. None is above the lab's cap of 30 s, which a page may apply.
PAGES = {1000: 200, 300: 503, 23_456: 504, 0: 200, -5: 200, SIGN_IN_MS: 200, 350: 200, 900: 200}
SLOW_SIGN_IN_MS = {350: 400, 900: 400}  # by header: the check blocks the loop until then


@real_exercise
async def check_page(page: Handler) -> str:
    calls: dict[int, list[str]] = defaultdict(list)

    async def search(request: Request) -> Response:
        allowed = int(request.headers["x-case"])  # a call may arrive after its page has answered
        calls[allowed].append(request.headers.get(DEADLINE_HEADER, ""))
        return Response(status_code=PAGES[allowed])

    app = Starlette()
    scope = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "app": app}
    async with serve(Starlette(routes=[Route("/", search)])) as url, client(url) as http:
        app.state.search = http
        for allowed in PAGES:
            http.headers["x-case"] = str(allowed)
            headers, began = [(DEADLINE_HEADER.encode(), b"%d" % allowed)], now()
            if slow := SLOW_SIGN_IN_MS.get(allowed):
                asyncio.get_running_loop().call_later(0.050, time.sleep, slow / 1000 - 0.050)
            busy = f", on a busy server where the sign-in takes {slow} ms" if slow else ""
            with trying(f"{DEADLINE_HEADER}: {allowed}{busy}"):
                response = plain(await page(Request(scope | {"headers": headers})))
                if not isinstance(response, Response):
                    raise Wrong(f"The page returned {shown(response)}. Expected: a response.")
                _judge_page(allowed, ms(now() - began), calls[allowed], response.status_code)
    return "The search is told what is really left, and is not called when nothing is left."


def _judge_page(allowed: int, spent: float, told: list[str], status: int) -> None:
    most = allowed - (sign_in := SLOW_SIGN_IN_MS.get(allowed, SIGN_IN_MS))
    least = allowed - spent - TRANSIT_MS  # measured, so a busy machine cannot fail a right answer
    if most <= 0 and (told or status != 504):
        did = "called the search" if told else f"answered {status}"
        raise Wrong(f"Nothing is left after the sign-in, but you {did}. Expected: 504, no call.")
    if status == 504 and min(least, most) <= 0 and not told:
        return
    if len(told) != 1:
        did = f"called the search {len(told)} times" if told else "did not call the search"
        raise Wrong(f"About {most:,} ms were left, and you {did}. Expected: one call.")
    if not told[0].isdecimal():
        raise Wrong(f"The search needs a header of whole milliseconds, but got {told[0]!r}.")
    sent = f"The search was told {about(int(told[0]))} ms. Expected: about {most:,}."
    if int(told[0]) > most + 20:  # a timer may fire a little early
        raise Wrong(
            f"{sent} The sign-in has used {sign_in} ms. Start counting down when the request "
            "arrives, and send on what is left."
        )
    if int(told[0]) < least:
        raise Wrong(f"{sent} Send all that is left, in milliseconds.")
    if status != PAGES[allowed] and not (status == 504 and least <= 0):
        raise Wrong(
            f"The search answered {PAGES[allowed]}, and the page answered {status}. "
            "Return the search's status, as the original page did."
        )


@exercise
def check_busy(no_header: object, with_header: object, just_closing: object) -> str:
    rate, needs, left = 2, 6, 1.5 - 0.5
    for name, answer, seconds, hint in [
        ("no_header", no_header, needs, "With no header, each search runs for all of its 6 s."),
        ("with_header", with_header, left, "It runs from the end of the sign-in to the deadline."),
        ("just_closing", just_closing, needs, "What happened to the query in the row `hang_up`?"),
    ]:
        if not same(busy := number(answer, name), rate * seconds):
            raise Wrong(f"{name} = {busy:g} means that a search runs for {busy / rate:g} s. {hint}")
    return "A deadline spares the database only if the database is told."


class _Stopped(Deadline):
    """A deadline whose clock stands still, so that a check can leave it a fraction of a ms."""

    def __init__(self, left: float) -> None:
        self._left, self.reads = left, list[float]()

    @property
    def remaining(self) -> float:
        return self._left

    @property
    def at(self) -> float:
        self.reads.append(now())  # an answer that subtracts the real clock from this gets less
        return self.reads[-1] + self._left


@real_exercise
async def check_limit_queries(limit: Limiter, postgres: PostgreSQL) -> str:
    lefts = [0, 0.4, 0.9, 1, 1.6, 2, 999, 1000, 30_000, 3_600_000]
    lefts += seeded(lambda chance: chance.randrange(10, 300_000) / 10, 12)
    async with await psycopg.AsyncConnection.connect(postgres.url()) as connection:
        for left in sorted(lefts):
            with trying(f"deadline.remaining = {left / 1000:g}"):
                for _ in range(20):
                    # A right limit of 1 ms can cancel the query that reads it back.
                    with suppress(psycopg.errors.QueryCanceled):
                        await _try_limit(limit, connection, left)
                        break
    return "PostgreSQL will now stop the query by itself, even if your process has died."


async def _try_limit(limit: Limiter, connection: psycopg.AsyncConnection[Any], left: float) -> None:
    deadline, setting = _Stopped(left / 1000), None
    with suppress(TimeoutError):
        async with connection.transaction():
            plain(await limit(connection, deadline))
            setting = await _statement_timeout(connection)
    least = left - (ms(now() - deadline.reads[0]) if deadline.reads else 0)
    if setting is None:
        if least >= 1:
            raise Wrong(f"With {left:g} ms left, it raised TimeoutError. Do that only below 1 ms.")
    elif left < 1:
        raise Wrong(
            f"With {left:g} ms left, statement_timeout is {setting:,} ms. Expected: TimeoutError. "
            "Less than 1 ms rounds down to 0, which means no limit."
        )
    elif not max(1, least - 1) <= setting <= math.ceil(left + 1e-6):
        raise Wrong(
            f"With {left:,g} ms left, statement_timeout is {setting:,} ms. "
            f"Expected: {math.floor(left):,} ms."
        )
    async with connection.transaction():
        if after := await _statement_timeout(connection):
            raise Wrong(
                f"The limit outlasts its transaction: in the next one it is still {after:,} ms. "
                "Expected: 0, because the next borrower has a deadline of its own."
            )


async def _statement_timeout(connection: psycopg.AsyncConnection[Any]) -> int:
    cursor = await connection.execute("SELECT current_setting('statement_timeout')::interval")
    [(setting,)] = await cursor.fetchall()
    return round(ms(setting.total_seconds()))
