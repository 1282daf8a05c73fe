"""The program that a Relay runs."""

import asyncio
import socket
import sys
import tomllib
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

Address = tuple[str, int]

HOST = "127.0.0.1"
LOSS = "loss"  # a file that orders one loss, and holds the least size of what is to be lost


def is_lost(piece: bytes) -> bool:
    with suppress(FileNotFoundError):
        if len(piece) >= int(Path(LOSS).read_text("utf-8")):
            Path(LOSS).unlink()
            print("lost a piece")
            return True
    return False


async def carry(
    source: StreamReader, sink: StreamWriter, delay: float, opens_at: float, *, lossy: bool = False
) -> None:
    """Deliver each piece `delay` after it was sent. As on a wire, many are under way at once."""
    clock = asyncio.get_running_loop().time
    wire: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=256)

    async def send() -> None:
        with suppress(OSError):  # a reset is passed on as a close
            while piece := await source.read(65536):
                stall = 2 * delay if lossy and is_lost(piece) else 0
                await wire.put((max(clock(), opens_at) + delay + stall, piece))
        await wire.put((max(clock(), opens_at) + delay, b""))

    sending = asyncio.create_task(send())
    try:
        with suppress(OSError):
            while True:
                due, piece = await wire.get()
                await asyncio.sleep(due - clock())
                if not piece:
                    sink.write_eof()
                    return
                sink.write(piece)
                await sink.drain()
    finally:
        sending.cancel()


def carry_datagrams(port: int, target_port: int, delay: float) -> None:
    """Each sender gets a socket of its own towards the target, so that replies find it again."""
    loop = asyncio.get_running_loop()
    target = (HOST, target_port)
    backs: dict[Address, socket.socket] = {}

    def listen(port: int, heard: Callable[[bytes, Address], None]) -> socket.socket:
        def read() -> None:
            with suppress(OSError):
                heard(*listener.recvfrom(65536))

        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.setblocking(False)
        listener.bind((HOST, port))
        loop.add_reader(listener, read)
        return listener

    def from_client(datagram: bytes, client: Address) -> None:
        if client not in backs:
            print("accepted a sender")
            backs[client] = listen(0, partial(from_server, client))
        loop.call_later(delay, backs[client].sendto, datagram, target)

    def from_server(client: Address, datagram: bytes, sender: Address) -> None:
        if sender == target and not is_lost(datagram):
            loop.call_later(delay, front.sendto, datagram, client)

    front = listen(port, from_client)


async def serve(port: int, target_port: int, round_trip: float, udp: bool) -> None:
    delay = round_trip / 2

    async def relay(from_client: StreamReader, to_client: StreamWriter) -> None:
        print("accepted a connection")
        shaken_at = asyncio.get_running_loop().time() + round_trip
        with closing(to_client), suppress(OSError):
            from_server, to_server = await asyncio.open_connection(HOST, target_port)
            with closing(to_server):
                await asyncio.gather(
                    carry(from_client, to_server, delay, shaken_at),
                    # A server hears of the connection when the handshake's last packet arrives.
                    carry(from_server, to_client, delay, shaken_at + delay, lossy=True),
                )

    server = await asyncio.start_server(relay, HOST, port, backlog=1024)
    if udp:
        carry_datagrams(port, target_port, delay)
    print("listening")
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(**tomllib.loads(Path(sys.argv[1]).read_text("utf-8"))))
