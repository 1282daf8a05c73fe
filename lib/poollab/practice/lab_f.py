"""Checks for lab f, on deadlines. The first serves a handler, and the last asks PostgreSQL."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import psycopg
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from poollab.asgi import client, serve
from poollab.clock import now
from poollab.limits import DEADLINE_HEADER, Deadline
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.servers import PostgreSQL
from poollab.timing import about, ms

Handler = Callable[[Request], Awaitable[Response]]
Limiter = Callable[[psycopg.AsyncConnection[Any], Deadline], Awaitable[object]]


@real_exercise
async def check_page(page: Handler) -> str:
    began = now()
    status, told = await _through(page, 60_000)
    spent = ms(now() - began)
    if status != 200 or len(told) != 1:
        raise Wrong(f"With time to spare, call the search once and answer 200. You gave {status}.")
    if not told[0].isdecimal():
        raise Wrong(f"The search needs a header of whole milliseconds, but got {told[0]!r}.")
    # The sign-in takes 200 ms. A timer may fire a little early, and much later.
    if int(told[0]) > 60_000 - 150:
        raise Wrong(
            "The search was given the sign-in's 200 ms all over again. Start counting down when "
            "the request arrives, and send on what is left."
        )
    if int(told[0]) < 60_000 - spent - 500:
        raise Wrong(f"Nearly 60,000 ms were left, but the search was told {about(int(told[0]))}.")
    for allowed in (100, 0):
        status, told = await _through(page, allowed)
        if told or status != 504:
            did = "called the search" if told else f"answered {status}"
            raise Wrong(f"A header of {allowed} leaves nothing after the sign-in, but you {did}.")
    return "The search is told what is really left, and is spared when that is nothing."


async def _through(page: Handler, allowed: int) -> tuple[int, list[str]]:
    """The page's status, and the header of each call that it made to the search."""
    told = []

    async def search(request: Request) -> Response:
        told.append(request.headers.get(DEADLINE_HEADER, ""))
        return Response()

    behind, front = (Starlette(routes=[Route("/", handler)]) for handler in (search, page))
    async with (
        serve(behind) as search_url,
        client(search_url) as front.state.search,
        serve(front) as url,
        client(url) as http,
        http.get("/", headers={DEADLINE_HEADER: str(allowed)}) as response,
    ):
        return response.status, told


@exercise
def check_busy(no_header: object, with_header: object, just_closing: object) -> str:
    if not math.isclose(number(no_header, "no_header"), 12):
        raise Wrong("With no header, each search runs for all of its 6 s, and 2 begin a second.")
    if not math.isclose(number(with_header, "with_header"), 2):
        raise Wrong(
            "The first is right. With the header, a search runs from the end of the sign-in "
            "until the edge gives up."
        )
    if not math.isclose(number(just_closing, "just_closing"), 12):
        raise Wrong("The first two are right. What became of the query in the row `hang_up`?")
    return "A deadline spares the database only if the database is told."


@dataclass(frozen=True)
class _Stopped(Deadline):
    """A deadline whose clock stands still, so that a check can leave it a fraction of a ms."""

    left: float

    @property
    def remaining(self) -> float:
        return self.left


@real_exercise
async def check_limit_queries(limit: Limiter, postgres: PostgreSQL) -> str:
    async with await psycopg.AsyncConnection.connect(postgres.url()) as connection:
        await limit(connection, _Stopped(now() + 30.0005, 30.0005))
        if not 20_000 < (setting := await _statement_timeout(connection)) <= 30_001:
            raise Wrong(f"With 30 s left, statement_timeout is {setting:,} ms.")
        await connection.commit()
        if await _statement_timeout(connection):
            raise Wrong("The limit outlasts its transaction, so it could reach another borrower.")
        for left in (0, 0.0004):
            try:
                await limit(connection, _Stopped(now() + left, left))
            except TimeoutError:
                continue
            raise Wrong(
                f"With {ms(left):g} ms left, raise TimeoutError. Rounded down, that is a "
                "statement_timeout of 0, which means no limit."
            )
    return "PostgreSQL will now stop the query by itself, even if your process has died."


async def _statement_timeout(connection: psycopg.AsyncConnection[Any]) -> int:
    cursor = await connection.execute(
        "SELECT setting FROM pg_settings WHERE name = 'statement_timeout'"
    )
    [(setting,)] = await cursor.fetchall()
    return int(setting)
