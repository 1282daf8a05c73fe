"""nginx, and the count of sockets in TIME_WAIT."""

import http.client
import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from servers_support import processes_of

from poollab.servers import Nginx, Service, time_waits
from support.liveness import alive
from support.waiting import until


@pytest.fixture
def service(start):
    def tell_the_port(here):
        import uvicorn
        from starlette.responses import PlainTextResponse

        async def app(scope, receive, send):
            await PlainTextResponse(str(scope["client"][1]))(scope, receive, send)

        uvicorn.run(app, host=here.host, port=here.port, lifespan="off", timeout_keep_alive=600)

    return start(Service, tell_the_port)


def get(server):
    with closing(http.client.HTTPConnection(server.host, server.port, timeout=30)) as connection:
        connection.request("GET", "/")
        response = connection.getresponse()
        return response.status, response.read()


def test_nginx_reuses_its_connection_unless_a_setting_says_otherwise(start, service):
    for settings, connections in [({}, 1), ({"keepalive_requests": 1}, 3)]:
        nginx = start(Nginx, service, **settings)
        replies = {get(nginx) for _ in range(3)}
        assert [status for status, _ in replies] == [200] * connections


def test_nginx_logs_why_it_gave_a_502(start, service):
    nginx = start(Nginx, service)
    service.halt()
    assert get(nginx)[0] == 502
    assert nginx.log("refused").startswith("connect() failed")


def test_nginx_is_private_and_goes_with_its_target(start, service):
    nginx = start(Nginx, service)
    nginx.restart()
    assert nginx.version >= (1, 20)
    assert {each.laddr.ip for each in psutil.Process(nginx.pid).net_connections()} == {"127.0.0.1"}
    assert nginx.config().count("127.0.0.1:<port>") == 2
    processes = processes_of(nginx)
    service.stop()
    until(lambda: not alive(processes))
    assert not nginx.folder.exists()


@pytest.mark.parametrize(
    ("settings", "says"),
    [({"server": "127.0.0.1"}, "set by poollab"), ({"keepalive": "8; ip_hash"}, "plain value")],
)
def test_nginx_refuses_a_bad_setting(start, service, settings, says):
    with pytest.raises(ValueError, match=says):
        start(Nginx, service, **settings)


def test_time_wait_is_on_the_side_that_closed_first(service):
    client_first = (int(get(service)[1]), service.port)
    with socket.create_connection((service.host, service.port), timeout=30) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        while client.recv(1000):
            pass
        server_first = (service.port, client.getsockname()[1])
    until(lambda: {client_first, server_first} <= time_waits(service))
    assert not {client_first[::-1], server_first[::-1]} & time_waits(service)


def test_time_waits_reads_a_listing_in_the_style_of_bsd(service, monkeypatch):
    listing = (
        f"tcp4  0  0  127.0.0.1.7  127.0.0.1.{service.port}  TIME_WAIT\n"
        f"tcp4  0  0  127.0.0.1.8  127.0.0.1.{service.port}  ESTABLISHED\n"
        "tcp4  0  0  127.0.0.1.9  127.0.0.1.10  TIME_WAIT\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(subprocess, "run", lambda a, **_: subprocess.CompletedProcess(a, 0, listing))
        assert time_waits(service) == {(7, service.port)}
