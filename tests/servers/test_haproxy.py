import re
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest
from servers_support import processes_of

from poollab.servers import HAProxy, LabError, Service
from support.liveness import alive
from support.waiting import until


@pytest.fixture
def fleet(start):
    def named(here, label):
        from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                self.send_response(200)
                self.send_header("Instance", label)
                self.send_header("Content-Length", "0")
                self.end_headers()

        ThreadingHTTPServer((here.host, here.port), Handler).serve_forever()

    return [start(Service, named, f"instance #{label}", label=label) for label in "AB"]


def shares(balancer):
    """Who serves six requests on one connection."""
    served = Counter()
    with closing(HTTPConnection(balancer.host, balancer.port, timeout=30)) as connection:
        for _ in range(6):
            connection.request("GET", "/")
            with connection.getresponse() as response:
                served[response.headers["Instance"]] += 1
    return served


@pytest.mark.parametrize(("settings", "expected"), [("", [6]), ("mode http", [3, 3])])
def test_it_chooses_for_each_connection_or_for_each_request(start, fleet, settings, expected):
    assert list(shares(start(HAProxy, fleet, settings=settings)).values()) == expected


def test_its_checks_follow_an_instance_down_and_up(start, fleet):
    settings = "mode http\n  # quick checks\ndefault-server check inter 100ms"
    balancer = start(HAProxy, fleet, settings=settings)
    fleet[0].halt()
    until(lambda: [balancer.state(each) for each in fleet] == ["DOWN", "UP"])
    assert shares(balancer) == {"B": 6}
    fleet[0].resume()
    until(lambda: balancer.state(fleet[0]) == "UP")
    assert shares(balancer) == {"A": 3, "B": 3}
    with pytest.raises(ValueError, match="not behind this balancer"):
        balancer.state(balancer)


def test_it_is_private_and_stops_with_an_instance(start, fleet):
    balancer = start(HAProxy, fleet)
    processes = processes_of(balancer)
    sockets = [each for process in processes for each in process.net_connections()]
    listening = {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", balancer.port)}
    assert str(balancer.folder) not in balancer.config()
    assert not re.search(rf"\b({balancer.port}|{fleet[0].port})\b", balancer.config())
    assert balancer.version >= (2, 6)
    fleet[1].stop()
    until(lambda: not alive(processes))
    assert not balancer.folder.exists()


def test_bad_input_is_refused_by_name(start, fleet):
    with pytest.raises(ValueError, match="at least one instance"):
        start(HAProxy, [])
    with pytest.raises(ValueError, match="names that differ"):
        start(HAProxy, [fleet[0], fleet[0]])
    with pytest.raises(TypeError, match="must be text"):
        start(HAProxy, fleet, settings=["mode http"])
    with pytest.raises(ValueError, match="'global' must start with one of"):
        start(HAProxy, fleet, settings="mode http\nglobal")
    with pytest.raises(LabError, match="sideways"):
        start(HAProxy, fleet, settings="mode sideways")
