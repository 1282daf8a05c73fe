"""Checks for lab h, on HTTP versions. The first and the last make real calls."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable

import grpc

from poollab import http3
from poollab.practice._cases import trying
from poollab.practice._checking import Wrong, exercise, real_exercise
from poollab.practice._values import number, plain, same, shown
from poollab.servers import Relay, Service

Send = Callable[[http3.Client, str, str], Awaitable[object]]


@real_exercise
async def check_channel(channel: grpc.aio.Channel) -> str:
    async with channel:
        suggest = channel.unary_unary("/Books/Suggest")
        # A channel uses only the connections that are ready, so give the slower ones time.
        for _ in range(5):
            try:
                served = Counter([await suggest(b"", timeout=5) for _ in range(90)])
            except grpc.aio.AioRpcError as error:
                raise Wrong(
                    f"A call ended with {error.code().name}. Check the policy's spelling, and "
                    "that the instances are still running."
                ) from None
            # A policy that chooses at random shares out the calls too, but not exactly.
            if len(served) == 3 and min(served.values()) >= 20:
                return "The three instances shared the 90 calls, with no balancer in the way."
            await asyncio.sleep(0.1)
    raise Wrong(
        f"The busiest instance served {max(served.values())} calls of 90. The channel needs all "
        "three addresses, and a policy that gRPC knows, which takes them in turn."
    )


@exercise
def check_shelf(http1_ms: object, http3_ms: object, late_on_http2: object) -> str:
    covers, round_trip, lost = 45, 80, 31
    if not same(rounds := number(http1_ms, "http1_ms") / round_trip, math.ceil(covers / 6)):
        raise Wrong(
            f"Your HTTP/1.1 page takes {rounds:g} round trips. How many whole rounds do "
            f"{covers} covers need on 6 connections?"
        )
    if not same(rounds := number(http3_ms, "http3_ms") / round_trip, 2):
        raise Wrong(
            f"HTTP/1.1 is right. Your HTTP/3 page takes {rounds:g} × {round_trip} ms. All the "
            "covers are asked for at once, but the page is not complete until the lost one has "
            "been sent again."
        )
    if not same(late := number(late_on_http2, "late_on_http2"), covers - lost + 1):
        raise Wrong(
            f"Both times are right. With {late:g} late, {covers - late:g} covers are on time. On "
            "HTTP/2 the lost cover is late, and so is each one behind it. "
            "Those ahead of it are not."
        )
    return "Round trips, and a cover's place in the line, are all that you needed."


# Each request, whether the server accepts it as early data, and its status once it is carried out.
REQUESTS = {
    "GET /search": (True, 200),
    "POST /renew": (False, 200),
    "GET /loans/7": (False, 200),
    "POST /broken": (False, 500),
    "GET /broken": (True, 500),
    "GET /renew": (True, 404),
    "GET /busy": (True, 503),
    "GET /fines": (True, 429),
    "POST /search": (False, 502),
}


def _respond(method: str, path: str, early: bool) -> tuple[int, str]:
    accepted, status = REQUESTS.get(f"{method} {path}", (True, 400))
    if early and not accepted:
        return 425, ""
    print(f"did {method} {path}")
    return status, "early" if early else "late"


@real_exercise
async def check_send(send: Send) -> str:
    with Service(http3.serve, "the check's desk", tls=True, respond=_respond) as desk:
        relay = Relay(desk, round_trip=0.05, udp=True)
        async with http3.connect(desk, via=relay) as client:
            ticket = await client.ticket()
        for earlier, asked in enumerate(REQUESTS):
            method, path = asked.split()
            with trying(f"send(client, {method!r}, {path!r})"):
                async with http3.connect(desk, via=relay, ticket=ticket) as client:
                    response = plain(await send(client, method, path))
                    ticket = await client.ticket()
                done = desk.log("^did ", last=1000).replace("did ", "").splitlines()
                _judge_reply(asked, response, done[earlier:])
    return "A search goes early, a renewal gets through, and nothing is done twice."


def _judge_reply(asked: str, response: object, done: list[str]) -> None:
    early, status = REQUESTS[asked]
    if not isinstance(response, http3.Response):
        raise Wrong(f"send should return the response, but it gave {shown(response)}.")
    if response.status_code == 425:
        raise Wrong(f"{asked} ended with 425. Send it again once the handshake is over.")
    if done.count(asked) > 1:
        raise Wrong(
            f"The server carried out {asked} {done.count(asked)} times, and its status was "
            f"{status}. Only a 425 says that it is safe to send a request again."
        )
    if done != [asked]:
        raise Wrong(f"The server carried out {', '.join(done) or 'nothing'}. Expected: {asked}.")
    if response.status_code != status or response.content not in (b"early", b"late"):
        raise Wrong(f"It returned {shown(response)}. Expected: the final response, a {status}.")
    if early and response.content != b"early":
        raise Wrong(f"{asked} waited for the handshake. Expected: a GET is sent as early data.")
