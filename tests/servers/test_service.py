import asyncio
import http.client
import resource
import signal
import socket
import ssl
import threading
from contextlib import ExitStack, closing

import pytest
from servers_support import processes_of

from poollab.servers import LabError, Service
from support.liveness import alive
from support.waiting import until


def answering(answer):
    """A service's `main`, as a notebook would write it, that replies with `answer()`."""

    def main(here, **options):
        import uvicorn
        from starlette.responses import PlainTextResponse

        async def app(scope, receive, send):
            await PlainTextResponse(str(answer()))(scope, receive, send)

        if hasattr(here, "key"):
            options |= {"ssl_certfile": here.certificate, "ssl_keyfile": here.key}
        uvicorn.run(app, host=here.host, port=here.port, lifespan="off", **options)

    return main


def get(service, kind=http.client.HTTPConnection, **options):
    with closing(kind(service.host, service.port, timeout=30, **options)) as connection:
        connection.request("GET", "/")
        return connection.getresponse().read().decode()


def test_it_comes_back_on_its_port_after_either_signal_and_leaves_nothing(start):
    words = 'it\'s "text"\n'
    service = start(Service, answering(lambda: words))
    for how, graceful in [(signal.SIGKILL, False), (signal.SIGTERM, True)]:
        service.halt(how, patience=30)
        assert bool(service.log("Shutting down")) == graceful
        with pytest.raises(ConnectionRefusedError):
            get(service)
        service.resume()
        assert get(service) == words
    processes = processes_of(service)
    service.stop()
    until(lambda: not alive(processes))
    assert not service.folder.exists()


def test_the_limit_is_lowered_in_the_child_alone(start):
    def soft_limit():
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    assert get(start(Service, answering(soft_limit), descriptors=40)) == "40"
    assert soft_limit() >= 1024


def test_a_service_with_no_free_descriptor_still_logs_why(start):
    service = start(Service, answering(str), descriptors=32, loop="asyncio", backlog=64)
    with ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(socket.create_connection((service.host, service.port)))
        until(lambda: service.log("^OSError.*Too many open files"), seconds=20)


def test_its_certificate_is_trusted_only_by_those_who_are_given_it(start, need_server):
    need_server(Service, "cryptography")
    service = start(Service, answering(lambda: "hello"), tls=True)
    trusting = ssl.create_default_context(cafile=service.certificates.authority)
    assert service.url().startswith("https://127.0.0.1:")
    assert get(service, http.client.HTTPSConnection, context=trusting) == "hello"
    with pytest.raises(ssl.SSLCertVerificationError):
        get(service, http.client.HTTPSConnection)


def test_an_async_main_on_udp_gets_its_arguments(start):
    async def main(here, suffix):
        class Echo(asyncio.DatagramProtocol):
            def datagram_received(self, data, sender):
                transport.sendto(data + suffix, sender)

        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(Echo, (here.host, here.port))
        await asyncio.Future()

    service = start(Service, main, suffix=b"!")
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.sendto(b"hello", (service.host, service.port))
        assert client.recv(100) == b"hello!"


def test_a_main_that_fails_says_why(start):
    with pytest.raises(LabError, match="ZeroDivisionError"):
        start(Service, lambda here: 1 / 0)


def test_bad_input_is_refused_before_the_earlier_service_is_replaced(start):
    earlier = start(Service, answering(lambda: "still here"), "shop")
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be copied"):
        Service(answering(lambda: lock), "shop")
    with pytest.raises(TypeError, match="runs a function"):
        Service("print(1)", "shop")
    with pytest.raises(ValueError, match="descriptors must be at least 32"):
        Service(answering(str), "shop", descriptors=3)
    assert get(earlier) == "still here"
