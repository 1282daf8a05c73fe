"""Serve a web app from a notebook, for the length of an `async with` block.

The server runs on the notebook's own event loop, with no thread or process that could outlive it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def serve(
    app: ASGIApp,
    *,
    tolerate: type[Exception] | tuple[type[Exception], ...] = (),
    **options: Any,
) -> AsyncIterator[str]:
    """Run an ASGI app on a free loopback port: `async with serve(app) as url:`.

    When the block ends, requests still under way are cancelled. If a handler raised, its caller
    got a 500, and the first such error is raised then, unless its type is in `tolerate`.
    The `options` are those of `uvicorn.Config`.
    """
    if not callable(app):
        raise TypeError(f"serve() takes an ASGI app, such as Starlette(...), not {app!r}.")
    if chosen := sorted(options.keys() & {"host", "port", "uds", "fd"}):
        raise TypeError(f"serve() always picks a free loopback port, so leave out {chosen[0]}.")
    errors: list[BaseException] = []

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except (Exception, asyncio.CancelledError) as error:
            if scope["type"] == "lifespan":
                raise  # how an app tells uvicorn that it has no start-up of its own
            if not errors and not isinstance(error, (asyncio.CancelledError, tolerate)):
                errors.append(error)

    defaults: dict[str, Any] = {"log_config": None, "timeout_graceful_shutdown": 1}
    server = await _start(uvicorn.Config(watched, host=LOOPBACK, port=0, **defaults | options))
    housekeeping = asyncio.create_task(server.main_loop())
    try:
        yield f"http://{LOOPBACK}:{server.servers[0].sockets[0].getsockname()[1]}"
    except Exception:
        if not errors:  # otherwise the handler's error is the likely cause, and says more
            raise
    finally:
        housekeeping.cancel()
        await _stop(server)
    if errors:
        raise errors[0]


def client(url: str) -> aiohttp.ClientSession:
    """An HTTP client for that server. It ignores proxy variables, and never queues a request."""
    return aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0), trust_env=False)


async def _start(config: uvicorn.Config) -> uvicorn.Server:
    # Server.serve() would do this too, but it takes over SIGINT, which is Jupyter's Interrupt.
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with suppress(SystemExit):
        await server.startup()
    if not server.started:
        raise RuntimeError("The app failed to start. The server's log gives the reason.")
    return server


async def _stop(server: uvicorn.Server) -> None:
    # All before the first await, so that a second Interrupt cannot leave the port open.
    for listener in server.servers:
        listener.close()
    for connection in list(server.server_state.connections):
        connection.transport.abort()
    for handler in server.server_state.tasks:
        handler.cancel()
    await server.shutdown()
