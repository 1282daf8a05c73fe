"""What the operating system remembers of the connections to a server."""

import re
import subprocess
import sys
import time

from poollab.servers.server import Server

# A connection that one side has closed passes through these on its way to TIME_WAIT.
CLOSING = ("FIN_WAIT", "CLOSE_WAIT", "CLOSING", "LAST_ACK")


def time_waits(server: Server, *, within: float = 2.0) -> set[tuple[int, int]]:
    """The (own port, other port) of each end in TIME_WAIT, of connections to this server.

    Connections that are half closed get `within` seconds to finish.
    """
    server.check_running()
    deadline = time.monotonic() + within
    while True:
        ends = {ports: state for ports, state in _ends(server.host) if server.port in ports}
        closing = any(state.startswith(CLOSING) for state in ends.values())
        if not closing or time.monotonic() > deadline:
            return {ports for ports, state in ends.items() if state == "TIME_WAIT"}
        time.sleep(0.02)


def _ends(host: str) -> list[tuple[tuple[int, int], str]]:
    if sys.platform == "linux":
        import psutil

        return [
            ((each.laddr.port, each.raddr.port), each.status)
            for each in psutil.net_connections("tcp4")
            if each.raddr and each.raddr.ip == host
        ]
    # On a Mac, psutil lists only sockets that a process owns, and needs root for that.
    listing = subprocess.check_output(["netstat", "-an"], encoding="utf-8", errors="replace")
    address = rf"{re.escape(host)}[.:](\d+) +"
    found = re.findall(rf"{address}{address}(\w+)", listing)
    return [((int(own), int(other)), state) for own, other, state in found]
