"""Checks for lab g, on keep-alive. They count real connections, at the server's end."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from types import SimpleNamespace
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from poollab.asgi import LOOPBACK
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.servers import Service

VISITORS = 100


class _CoverServer:
    """Replies to each request with its path, and keeps count of the connections."""

    def __init__(self) -> None:
        self.opened = 0
        self.open: set[asyncio.StreamWriter] = set()

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.opened += 1
        self.open.add(writer)
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
                await asyncio.sleep(0.010)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(path), path))
        self.open.remove(writer)

    async def all_close(self) -> bool:
        for _ in range(100):
            if self.open:
                await asyncio.sleep(0.010)
        return not self.open


@real_exercise
async def check_fetch_covers(fetch_covers: Callable[[list[str]], Awaitable[object]]) -> str:
    covers, paths = _CoverServer(), [f"/{book}" for book in range(30)]
    with closing(await asyncio.start_server(covers, LOOPBACK, 0)) as server:
        url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        try:
            texts = await fetch_covers([url + path for path in paths])
            tidy = await covers.all_close()
        finally:
            for writer in covers.open:
                writer.close()
    if not isinstance(texts, Iterable) or list(texts) != paths:
        raise Wrong("Return a list with the text of each reply, in the order of the URLs.")
    if covers.opened > 5:
        raise Wrong(
            f"You opened {covers.opened} connections for 30 covers. Share one client, which "
            "opens 5 at most and keeps them all."
        )
    if covers.opened == 1:
        raise Wrong("The covers came one after another, on one connection. Fetch them together.")
    if not tidy:
        raise Wrong("Your connections are still open. Close the client, with `async with`.")
    return f"30 covers came over {covers.opened} connections, and none is left open."


@exercise
def check_bill(opened_a_page: object, in_time_wait: object, page_ms: object) -> str:
    if number(opened_a_page, "opened_a_page") != 50:
        raise Wrong("A page needs 70 connections, and opens those that the client did not keep.")
    if number(in_time_wait, "in_time_wait") != 3000:
        raise Wrong(
            "50 a page is right, and as many are closed. At that rate a second, how many have "
            "been closed in the last 60 s?"
        )
    if number(page_ms, "page_ms") != 320:
        raise Wrong(
            "The sockets are right. The slowest cover is on a new connection, so it waits for "
            "TCP, a full TLS 1.2 handshake and the request."
        )
    return "One setting costs every page three round trips, and keeps 3,000 ports reserved."


def _serve(here: SimpleNamespace, handler: Callable[..., Any]) -> None:
    uvicorn.run(
        Starlette(routes=[Route("/", handler)]),
        host=here.host,
        port=here.port,
        timeout_keep_alive=600,
        loop="asyncio",
        backlog=8,
    )


@exercise
def check_careful_search(handler: Callable[..., Any], limit: int) -> str:
    if not 32 <= limit <= VISITORS:
        raise Wrong(f"The check needs a LIMIT from 32 to {VISITORS}, not {limit}.")
    kept = 0
    with ExitStack() as stack:
        service = Service(_serve, "exercise", handler=handler, descriptors=limit)
        stack.enter_context(service)
        for _ in range(VISITORS):
            visitor = HTTPConnection(service.host, service.port, timeout=10)
            stack.callback(visitor.close)
            visitor.request("GET", "/")
            response = visitor.getresponse()
            if (text := response.read().decode()) == "EMFILE":
                raise Wrong("The visitors' connections took every descriptor: a search got EMFILE.")
            if text != "found":
                with suppress(OSError):
                    visitor.request("GET", "/")  # by its end, the first failure has been logged
                    visitor.getresponse().read()
                error = service.log(r"^[\w.]+(Error|Exception)", last=1)
                raise Wrong(f"A visitor got {text!r} in place of the search's reply. {error}")
            kept += not response.will_close
    if kept < limit / 2:
        raise Wrong(f"Only {kept} visitors kept their connections, though there was room for more.")
    if kept > 0.8 * limit:
        raise Wrong(f"{kept} visitors kept their connections, which is itself over 80% of LIMIT.")
    return f"All {VISITORS} visitors were served, and the early ones kept their connections."
