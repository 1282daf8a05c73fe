import asyncio
import signal
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from poollab.asgi import client, serve


def listening(pid=None):
    sockets = psutil.Process(pid).net_connections("tcp")
    return {tuple(one.laddr) for one in sockets if one.status == psutil.CONN_LISTEN}


def address(url):
    return urlsplit(url).hostname, urlsplit(url).port


def app_of(handler, **options):
    return Starlette(routes=[Route("/", handler)], **options)


def saying(text, **options):
    async def handler(request):
        return PlainTextResponse(text)

    return app_of(handler, **options)


async def fetch(url):
    async with client(url) as http, http.get("/") as response:
        return response.status, await response.text()


async def broken(request):
    raise LookupError("no such shelf")


def test_each_app_has_its_own_loopback_port_until_its_block_ends():
    async def main():
        before = listening()
        async with serve(saying("one")) as first, serve(saying("two")) as second:
            assert [await fetch(first), await fetch(second)] == [(200, "one"), (200, "two")]
            assert listening() - before == {address(first), address(second)}
            assert address(first)[0] == "127.0.0.1"
        assert listening() == before
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def test_it_leaves_the_interrupt_signal_alone():
    async def main():
        handler = signal.getsignal(signal.SIGINT)
        async with serve(saying("hello")) as url:
            await fetch(url)
            assert signal.getsignal(signal.SIGINT) is handler

    asyncio.run(main())


def test_proxy_variables_are_ignored(monkeypatch):
    async def main():
        async with serve(saying("proxy")) as proxy, serve(saying("direct")) as url:
            for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
                monkeypatch.setenv(name, proxy)
            for name in ("no_proxy", "NO_PROXY"):
                monkeypatch.delenv(name, raising=False)
            assert await fetch(url) == (200, "direct")

    asyncio.run(main())


def test_the_client_does_not_queue_requests():
    async def main():
        everyone = asyncio.Barrier(101)  # one more than aiohttp's usual limit

        async def handler(request):
            await everyone.wait()
            return PlainTextResponse("")

        async with asyncio.timeout(30), serve(app_of(handler)) as url, client(url) as http:
            replies = await asyncio.gather(*(http.get("/") for _ in range(everyone.parties)))
        assert {reply.status for reply in replies} == {200}

    asyncio.run(main())


@pytest.mark.parametrize("cancels", [1, 2])
def test_cancelling_the_block_quietly_ends_its_handlers_and_its_port(cancels, caplog):
    async def main():
        before, entered, ended = listening(), asyncio.Event(), asyncio.Event()

        async def endless(request):
            entered.set()
            try:
                await asyncio.Future()
            finally:
                ended.set()

        async def cell():
            async with serve(app_of(endless)) as url:
                await fetch(url)

        task = asyncio.create_task(cell())
        await entered.wait()
        task.cancel()
        await ended.wait()
        if cancels == 2:
            task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert listening() == before
        assert not caplog.records

    asyncio.run(main())


def test_a_handlers_error_is_a_500_and_is_raised_when_the_block_ends():
    replies = []

    async def main(**options):
        async with serve(app_of(broken), **options) as url:
            replies.append(await fetch(url))

    with pytest.raises(LookupError, match="no such shelf"):
        asyncio.run(main())
    asyncio.run(main(tolerate=(OSError, LookupError)))
    assert [status for status, _ in replies] == [500, 500]


@pytest.mark.parametrize(
    ("app", "raised"), [(app_of(broken), LookupError), (saying("words"), ValueError)]
)
def test_a_handlers_error_takes_the_place_of_the_one_it_causes_in_the_block(app, raised):
    async def main():
        async with serve(app) as url:
            int((await fetch(url))[1])

    with pytest.raises(raised):
        asyncio.run(main())


def test_the_apps_lifespan_runs_round_the_block():
    events = []

    @asynccontextmanager
    async def lifespan(app):
        events.append("start")
        yield
        events.append("stop")

    async def main():
        async with serve(saying("hello", lifespan=lifespan)):
            events.append("block")

    asyncio.run(main())
    assert events == ["start", "block", "stop"]


def test_an_app_that_cannot_start_raises_and_does_not_exit_python(caplog):
    def lifespan(app):
        raise LookupError("no such shelf")

    async def main():
        async with serve(saying("hello", lifespan=lifespan)):
            pytest.fail("The block ran.")

    with pytest.raises(RuntimeError, match="failed to start"):
        asyncio.run(main())
    assert "no such shelf" in caplog.text


@pytest.mark.parametrize(
    ("app", "options", "message"),
    [(None, {}, "takes an ASGI app"), (saying("hello"), {"port": 0}, "leave out port")],
)
def test_bad_arguments_are_named(app, options, message):
    async def main():
        async with serve(app, **options):
            pytest.fail("The block ran.")

    with pytest.raises(TypeError, match=message):
        asyncio.run(main())


SERVING_CELL = """
import asyncio, os
from starlette.applications import Starlette
from poollab.asgi import serve

async with serve(Starlette()) as url:
    print(f"{os.getpid()} {url}", end="", flush=True)
    await asyncio.Future()
"""


def test_in_a_kernel_interrupt_stops_the_server_and_the_cell_can_run_again():
    manager, kernel = start_new_kernel()

    def start_serving():
        kernel.execute(SERVING_CELL, stop_on_error=False)
        while (message := kernel.get_iopub_msg(timeout=60))["msg_type"] != "stream":
            pass
        pid, url = message["content"]["text"].split()
        assert address(url) in listening(int(pid))
        return int(pid), url

    try:
        for _ in range(2):
            pid, url = start_serving()
            assert not psutil.Process(pid).children()  # so a killed kernel takes the port with it
            manager.interrupt_kernel()
            while (reply := kernel.get_shell_msg(timeout=60))["msg_type"] != "execute_reply":
                pass
            assert reply["content"]["ename"] == "CancelledError"
            assert address(url) not in listening(pid)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
