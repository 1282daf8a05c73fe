"""Checks for lab g, on keep-alive. They count real connections, at the server's end."""

import asyncio
import errno
import linecache
import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, nullcontext, suppress
from http.client import HTTPConnection
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import psutil
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from poollab.asgi import LOOPBACK
from poollab.practice._cases import seeded, trying
from poollab.practice._checking import REAL_SECONDS, Wrong, exercise, real_exercise
from poollab.practice._endings import soon
from poollab.practice._values import expect, number, plain, same, shown
from poollab.servers import Service
from poollab.timing import about

Fetch = Callable[[list[str]], Awaitable[object]]
Handler = Callable[[Request], Awaitable[object]]

VISITORS = 100
VISITS = {
    "visitors who stay": (VISITORS, "/"),
    "visitors after all have left": (5, "/"),
    "visitor whose search cannot open its socket": (1, "/?fail"),
}
BROKEN = 0  # the book whose request is never answered


class _CoverServer:
    """Replies to /7 with "cover 7", and keeps count of the connections."""

    def __init__(self, together: bool) -> None:
        self.opened = self.working = 0
        self.open: set[asyncio.StreamWriter] = set()
        self.overlapped, self._wait = False, together

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.opened += 1
        self.open.add(writer)
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            while True:
                book = int((await reader.readuntil(b"\r\n\r\n")).split()[1][1:])
                self.working += 1
                self.overlapped |= self.working > 1
                if self._wait:  # so that the first reply cannot come before a second request
                    self._wait = False
                    await soon(lambda: self.overlapped)
                await asyncio.sleep(0.2 if book == BROKEN else book / 4000)  # replies change order
                self.working -= 1
                if book == BROKEN:
                    break
                text = b"cover %d" % book
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(text), text))
        self.open.remove(writer)


@real_exercise
async def check_fetch_covers(fetch_covers: Fetch) -> str:
    page = seeded(lambda chance: chance.randrange(1, 100), 30)
    for books in ([], [7], [90, 4], [8, 50, 8], page[:6], [3, BROKEN], page):
        with trying(f"the URLs of the books {books}"):
            await _try_covers(fetch_covers, books)
    return "30 covers came side by side, over 5 connections at most, and none is left open."


async def _try_covers(fetch_covers: Fetch, books: list[int]) -> None:
    covers, texts = _CoverServer(together=len(books) == 30), None
    with closing(await asyncio.start_server(covers, LOOPBACK, 0)) as server:
        url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        try:
            with suppress(*[Exception] * (BROKEN in books)):
                texts = plain(await fetch_covers([f"{url}/{book}" for book in books]))
            tidy = await soon(lambda: not covers.open)
        finally:
            for writer in covers.open:
                writer.close()
    if not tidy:
        when = f"When the request for book {BROKEN} fails" if BROKEN in books else "At the end"
        raise Wrong(f"{when}, a connection is still open. Close the client, with `async with`.")
    if BROKEN in books:
        return
    why = "Return a list with the text of each reply, in the order of the URLs."
    expect("It returned", texts, [f"cover {book}" for book in books], why)
    if covers.opened > 5:
        raise Wrong(
            f"You opened {covers.opened} connections for {len(books)} covers. Share one client, "
            "which opens 5 at most and keeps them all."
        )
    if len(books) == 30 and not covers.overlapped:
        raise Wrong("The covers came one after another, never two at once. Fetch them together.")


@exercise
def check_bill(opened_a_page: object, in_time_wait: object, page_ms: object) -> str:
    if not same(opened := number(opened_a_page, "opened_a_page"), 50):
        raise Wrong(
            f"Opening {opened:g} means that the client kept {70 - opened:g}. A page needs 70 "
            "connections, and opens those that the client did not keep."
        )
    if not same(waiting := number(in_time_wait, "in_time_wait"), 3000):
        raise Wrong(
            f"50 a page is right, and as many are closed. {waiting:,g} sockets is "
            f"{waiting / 50:g} s of closing. How many have been closed in the last 60 s?"
        )
    if not same(took := number(page_ms, "page_ms"), 320):
        raise Wrong(
            f"The sockets are right. {took:g} ms is {took / 80:g} round trips. The slowest cover "
            "is on a new connection, so it waits for TCP, a full TLS 1.2 handshake and the request."
        )
    return "One setting costs every page three round trips, and keeps 3,000 ports reserved."


def _file_of(handler: Handler) -> str:
    return handler.__code__.co_filename if hasattr(handler, "__code__") else ""


def _serve(here: SimpleNamespace, handler: Handler, cell: list[str], limit: int) -> None:
    # So that a verdict from this process can quote the student's lines. The public `lazycache`
    # refuses the file name that cloudpickle gives them, "<dynamic-code>".
    linecache.cache[_file_of(handler)] = (0, None, cell, "")
    for spare in (limit - 1, limit - 2):  # not connections, and not numbered in order
        os.dup2(2, spare)
    no_sockets = patch("socket.socket", side_effect=OSError(errno.EMFILE, "Too many open files"))

    async def watched(request: Request) -> Response:
        replies = []

        @real_exercise
        async def attempt() -> str:
            held = psutil.Process().num_fds()
            if not isinstance(response := plain(await handler(request)), Response):
                raise Wrong(f"It returned {shown(response)}. Expected: the search's response.")
            response.headers["x-held"] = f"{held} {psutil.Process().num_fds()}"
            replies.append(response)
            return ""

        with no_sockets if request.url.query else nullcontext():
            verdict = await attempt()
        return replies[0] if verdict else Response(verdict.message, 500)

    uvicorn.run(
        Starlette(routes=[Route("/", watched)]),
        host=here.host,
        port=here.port,
        timeout_keep_alive=600,
        loop="asyncio",
        backlog=8,
    )


@exercise
def check_careful_search(handler: Handler, limit: int) -> str:
    if (limit := int(number(limit, "LIMIT"))) not in range(32, VISITORS + 1):
        raise Wrong(f"The check needs a LIMIT from 32 to {VISITORS}, not {limit}.")
    job: dict[str, Any] = {"handler": handler, "cell": linecache.getlines(_file_of(handler))}
    for each, note in [(limit, ""), (40, ". Read `LIMIT` inside the function")]:
        with patch("__main__.LIMIT", each, create=True):  # the service gets a copy of it
            service = Service(_serve, "exercise", descriptors=each, limit=each, **job)
        with service:
            for who, (count, path) in VISITS.items():
                with ExitStack() as stack, trying(f"{count} {who}, with a LIMIT of {each}{note}"):
                    for _ in range(count):
                        visitor = HTTPConnection(service.host, service.port, REAL_SECONDS + 5)
                        _visit(stack.enter_context(closing(visitor)), path, each)
    return f"All {VISITORS} visitors were served, and the early ones kept their connections."


def _visit(visitor: HTTPConnection, path: str, limit: int) -> None:
    visitor.request("GET", path)
    response = visitor.getresponse()
    text = response.read().decode()
    if "x-held" not in response.headers:
        raise Wrong(text)  # the verdict from the service's process
    status, reply = (200, "found") if path == "/" else (500, "EMFILE")
    if (response.status, text) != (status, reply):
        got = f"A visitor got {text!r} with status {response.status}."
        raise Wrong(f"{got} Expected: the response of `search`, {reply!r} with status {status}.")
    # Before and after the handler. They differ if a connection has closed meanwhile.
    fewest, most = sorted(map(int, response.headers["x-held"].split()))
    if response.will_close and most < 0.8 * limit:
        raise Wrong(
            f"A connection was closed while the process held {about(most)} descriptors. "
            f"Expected: kept, because that is under 80% of LIMIT ({0.8 * limit:g})."
        )
    if not response.will_close and fewest >= 0.8 * limit:
        raise Wrong(
            f"A connection was kept while the process held {fewest} descriptors. Expected: "
            f"`Connection: close`, from 80% of LIMIT ({0.8 * limit:g}). Kept connections "
            "use up the descriptors, and then a search gets EMFILE."
        )
