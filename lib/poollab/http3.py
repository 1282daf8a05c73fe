"""Just enough HTTP/3 for a lab, on aioquic: a client, and a server that allows early data."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace

from aioquic.asyncio import server as quic_server
from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.h3.connection import H3_ALPN, H3Connection
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.tls import SessionTicket

from poollab.servers.server import Server
from poollab.servers.service import Service

# A guess until the first reply. aioquic's own is so short that a distant hello is sent twice.
FIRST_ROUND_TRIP = 0.5


@dataclass
class Response:
    """With the names that httpx uses, so that one function can fetch with either."""

    status_code: int = 0
    content: bytes = b""
    http_version: str = "HTTP/3"


class Client(QuicConnectionProtocol):
    """One QUIC connection, on which each request gets a stream."""

    def __init__(self, configuration: QuicConfiguration) -> None:
        self._ticket: SessionTicket | None = None
        self._ending = ""
        self._changed = asyncio.Event()
        self._shaken = False
        self._responses: dict[int, Response] = {}
        self._wire = QuicConnection(configuration=configuration, session_ticket_handler=self._keep)
        super().__init__(self._wire)
        self._http = H3Connection(self._wire)

    async def request(self, method: str, path: str) -> Response:
        """With a ticket, a request that is made before the handshake ends goes as early data."""
        self._check_open()
        stream = self._wire.get_next_available_stream_id()
        fields = {"method": method, "scheme": "https", "authority": "localhost", "path": path}
        headers = [(f":{name}".encode(), value.encode()) for name, value in fields.items()]
        self._http.send_headers(stream, headers, end_stream=True)
        asyncio.get_running_loop().call_soon(self.transmit)  # requests made together share a packet
        response = self._responses[stream] = Response()
        await self._until(lambda: stream not in self._responses)
        return response

    async def handshake(self) -> None:
        """Wait until it is over."""
        await self._until(lambda: self._shaken)

    async def ticket(self) -> SessionTicket:
        """Wait for the server's ticket, which a later `connect` can offer."""
        await self._until(lambda: self._ticket is not None)
        assert self._ticket
        return self._ticket

    def quic_event_received(self, event: events.QuicEvent) -> None:
        if isinstance(event, events.HandshakeCompleted):
            self._shaken = True
        elif isinstance(event, events.ConnectionTerminated):
            self._ending = event.reason_phrase or "it was closed"
        elif isinstance(event, events.StreamReset):
            self.close(reason_phrase="the server abandoned a request")
        for part in self._http.handle_event(event):
            if isinstance(part, HeadersReceived | DataReceived):
                self._add(part)
        self._changed.set()

    def _add(self, part: HeadersReceived | DataReceived) -> None:
        response = self._responses[part.stream_id]
        if isinstance(part, DataReceived):
            response.content += part.data
        elif status := dict(part.headers).get(b":status"):
            response.status_code = int(status)
        if part.stream_ended:
            del self._responses[part.stream_id]

    def _keep(self, ticket: SessionTicket) -> None:
        self._ticket = ticket
        self._changed.set()

    async def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            self._check_open()
            self._changed.clear()
            await self._changed.wait()

    def _check_open(self) -> None:
        if self._ending:
            raise ConnectionError(f"The HTTP/3 connection has ended: {self._ending}")


@asynccontextmanager
async def connect(
    service: Service, *, via: Server | None = None, ticket: SessionTicket | None = None
) -> AsyncIterator[Client]:
    """Begin a handshake with a Service that has `tls=True`. `via` is a Relay with `udp=True`."""
    service.address(via)  # which raises if either has stopped
    configuration = QuicConfiguration(
        alpn_protocols=H3_ALPN,
        server_name="localhost",
        cafile=str(service.certificates.authority),
        session_ticket=ticket,
        initial_rtt=FIRST_ROUND_TRIP,
        idle_timeout=15,
    )
    # aioquic's own connect() would bind to every interface, and not to loopback alone.
    transport, client = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Client(configuration), local_addr=(service.host, 0)
    )
    try:
        client.connect((service.host, (via or service).port))
        yield client
    finally:
        client.close()
        transport.close()


async def serve(
    here: SimpleNamespace, respond: Callable[[str, str, bool], tuple[int, str]]
) -> None:
    """For a Service. `respond(method, path, early)` returns a status and a text.

    A request is early if the handshake has not ended. Each ticket is honoured once.
    """

    class Connection(QuicConnectionProtocol):
        http: H3Connection | None = None
        early = True

        def __init__(self, quic: QuicConnection, **_: object) -> None:
            super().__init__(quic)
            self.wire = quic

        def quic_event_received(self, event: events.QuicEvent) -> None:
            if isinstance(event, events.ProtocolNegotiated):
                self.http = H3Connection(self.wire)
            elif isinstance(event, events.HandshakeCompleted):
                self.early = False
            if not self.http:
                return
            for part in self.http.handle_event(event):
                if isinstance(part, HeadersReceived):
                    asked = {name: value.decode() for name, value in part.headers}
                    status, text = respond(asked[b":method"], asked[b":path"], self.early)
                    self.http.send_headers(part.stream_id, [(b":status", b"%d" % status)])
                    self.http.send_data(part.stream_id, text.encode(), end_stream=True)

    tickets: dict[bytes, SessionTicket] = {}
    configuration = QuicConfiguration(
        is_client=False, alpn_protocols=H3_ALPN, initial_rtt=FIRST_ROUND_TRIP
    )
    configuration.load_cert_chain(here.certificate, here.key)
    await quic_server.serve(
        here.host,
        here.port,
        configuration=configuration,
        create_protocol=Connection,
        session_ticket_handler=lambda ticket: tickets.update({ticket.ticket: ticket}),
        session_ticket_fetcher=lambda label: tickets.pop(label, None),
    )
    await asyncio.Event().wait()
