"""HAProxy, sharing out connections or requests among a lab's own servers."""

import csv
import re
import socket
import sys
from collections.abc import Sequence

from poollab.servers.server import Command, Server

# What a lab may set. The rest could listen, or send traffic, somewhere other than loopback.
KEYWORDS = (
    "balance",
    "default-server",
    "http-check",
    "http-reuse",
    "maxconn",
    "mode",
    "option",
    "retries",
    "retry-on",
    "timeout",
)

CONFIG = """\
global
    nbthread 1
    maxconn 400
    noreuseport
    stats socket {folder}/stats.sock level user

defaults
    balance roundrobin
    timeout connect 5s
    timeout client 60s
    timeout server 60s

listen library
"""


class HAProxy(Server):
    """`HAProxy([a, b], settings="mode http")`, where `settings` are lines of HAProxy's own.

    It takes the instances in turn, at layer 4 unless the settings say `mode http`.
    With `http2` as well, it speaks HTTP/2 without TLS on both sides, as gRPC does.
    """

    title = "HAProxy"
    needs = "haproxy"
    ready = r"Loading success"
    log_prefix = r"(\[\w+\] +\(\d+\) : )?"

    def __init__(
        self,
        instances: Sequence[Server],
        name: str | None = None,
        *,
        settings: str = "",
        http2: bool = False,
    ) -> None:
        if not instances:
            raise ValueError("HAProxy needs at least one instance to send traffic to.")
        if not isinstance(settings, str):
            raise TypeError(f"settings must be text, a setting on each line, not {settings!r}")
        self._labels = {re.sub(r"[^A-Za-z0-9_.-]", "_", each.name): each for each in instances}
        if len(self._labels) < len(instances):
            raise ValueError("Give the instances names that differ in their letters or digits.")
        self._lines = [line.strip() for line in settings.splitlines() if line.strip()]
        for line in self._lines:
            if not line.startswith("#") and line.split()[0] not in KEYWORDS:
                raise ValueError(f"{line!r} must start with one of: {', '.join(KEYWORDS)}.")
        self._protocol = " proto h2" if http2 else ""
        super().__init__(name, upstream=instances)

    def url(self) -> str:
        return f"http://{self.address()}"

    def state(self, instance: Server) -> str:
        """What its checks have found: "UP", "DOWN", or such as "UP 1/2" on the way between."""
        self.check_running()
        if sys.platform == "win32":
            raise NotImplementedError  # a Server does not start there
        with socket.socket(socket.AF_UNIX) as stats:
            stats.settimeout(30)
            stats.connect(str(self.folder / "stats.sock"))
            stats.sendall(b"show stat\n")
            with stats.makefile() as reply:
                rows = list(csv.DictReader(reply))
        for row in rows:
            if self._labels.get(row["svname"]) is instance:
                return row["status"]
        raise ValueError(f"{instance!r} is not behind this balancer.")

    def prepare(self) -> Command:
        lines = [f"bind {self.address()}{self._protocol}", *self._lines]
        for label, each in self._labels.items():
            lines.append(f"server {label} {each.address()}{self._protocol}")
        text = CONFIG.format(folder=self.folder) + "".join(f"    {line}\n" for line in lines)
        # Only with a master process (-W) does it log that it has started.
        return [self.program, "-W", "-db", "-f", self.write("haproxy.cfg", text)]
