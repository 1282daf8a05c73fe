"""Checks for lab h, on HTTP versions. The first and the last make real calls."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable

import grpc

from poollab import http3
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, exercise, real_exercise
from poollab.servers import Relay, Service

Send = Callable[[http3.Client, str, str], Awaitable[object]]


@real_exercise
async def check_channel(channel: grpc.aio.Channel) -> str:
    async with channel:
        suggest = channel.unary_unary("/Books/Suggest")
        # A channel uses only the connections that are ready, so give the slower ones time.
        for _ in range(5):
            try:
                served = Counter([await suggest(b"", timeout=10) for _ in range(90)])
            except grpc.aio.AioRpcError as error:
                raise Wrong(
                    f"A call ended with {error.code().name}. Check the policy's spelling, and "
                    "that the instances are still running."
                ) from None
            if sorted(served.values()) == [30, 30, 30]:
                return "Each instance served 30 calls of 90, with no balancer in the way."
            await asyncio.sleep(0.1)
    raise Wrong(
        f"The busiest instance served {max(served.values())} calls of 90. The channel needs all "
        "three addresses, and a policy that gRPC knows, which takes them in turn."
    )


@exercise
def check_shelf(http1_ms: object, http3_ms: object, late_on_http2: object) -> str:
    covers, round_trip, lost = 45, 80, 31
    rounds = number(http1_ms, "http1_ms") / round_trip
    if rounds != math.ceil(covers / 6):
        raise Wrong(
            f"Your HTTP/1.1 page takes {rounds:g} round trips. How many whole rounds do "
            f"{covers} covers need on 6 connections?"
        )
    if number(http3_ms, "http3_ms") != 2 * round_trip:
        raise Wrong(
            "HTTP/1.1 is right. On HTTP/3 all the covers are asked for at once, but the page is "
            "not complete until the lost one has been sent again."
        )
    if number(late_on_http2, "late_on_http2") != covers - lost + 1:
        raise Wrong(
            "Both times are right. On HTTP/2 the lost cover is late, and so is each one behind "
            "it. Those ahead of it are not."
        )
    return "Round trips, and a cover's place in the line, are all that you needed."


def _respond(method: str, path: str, early: bool) -> tuple[int, str]:
    if early and (method == "POST" or path == "/account"):
        return 425, ""
    print(f"did {method} {path}")
    return 500 if path == "/broken" else 200, "early" if early else "late"


@real_exercise
async def check_send(send: Send) -> str:
    trials = [
        ("GET", "/search"),
        ("POST", "/renew"),
        ("POST", "/broken"),
        ("GET", "/account"),
        ("GET", "/broken"),
    ]
    with Service(http3.serve, "the check's desk", tls=True, respond=_respond) as desk:
        relay = Relay(desk, round_trip=0.1, udp=True)
        async with http3.connect(desk, via=relay) as client:
            ticket = await client.ticket()
        for method, path in trials:
            async with http3.connect(desk, via=relay, ticket=ticket) as client:
                response = await send(client, method, path)
                ticket = await client.ticket()
            asked = f"{method} {path}"
            if not isinstance(response, http3.Response):
                raise Wrong(f"send should return the response, but it gave {response!r}.")
            if response.status_code == 425:
                raise Wrong(f"{asked} ended with 425. Send it again once the handshake is over.")
            if (times := len(desk.log(f"^did {asked}$").splitlines())) != 1:
                raise Wrong(
                    f"The server carried out {asked} {times} times. Only a 425 says that it is "
                    "safe to send a request again."
                )
            if path == "/search" and response.content != b"early":
                raise Wrong(f"{asked} waited for the handshake, and so lost its head start.")
    return "A search goes early, a renewal gets through, and nothing is done twice."
