"""Checks for lab i, on a rolling deploy. The first starts a real HAProxy."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from poollab.clock import now
from poollab.practice._values import number
from poollab.practice.verdicts import Wrong, briefly, exercise
from poollab.servers import HAProxy, LabError, Service


def _desk(here: SimpleNamespace) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:  # for settings that have a readiness check
            self.send_response(200)
            self.end_headers()

        def do_POST(self) -> None:
            if self.path == "/crash":
                print("renewed, and hung up without a reply")
            else:
                self.do_GET()

    HTTPServer((here.host, here.port), Handler).serve_forever()


def _post(balancer: HAProxy, path: str) -> int | None:
    with closing(HTTPConnection(balancer.host, balancer.port, timeout=10)) as connection:
        try:
            connection.request("POST", path)
            return connection.getresponse().status
        except OSError:
            return None


@exercise
def check_retries(settings: str) -> str:
    with Service(_desk, "check 1") as one, Service(_desk, "check 2") as other:
        try:
            balancer = HAProxy([one, other], "the check's HAProxy", settings=settings)
        except (LabError, ValueError) as error:
            raise Wrong(f"Those settings were not accepted. {error}") from None
        _post(balancer, "/crash")
        times = sum(len(each.log("^renewed").splitlines()) for each in (one, other))
        if times > 1:
            raise Wrong(
                f"A renewal that was cut off was carried out {times} times. Retry only when the "
                "connection could not be made."
            )
        one.halt()
        if any(_post(balancer, "/renew") != 200 for _ in range(4)):
            raise Wrong(
                "One instance is dead, and a request that was sent to it failed. It needs "
                "another attempt, and that attempt must go to the other instance."
            )
    return "A refused request goes to the other instance, and one that was cut off is not repeated."


@exercise
def check_timetable(notice_s: object, refused: object, longest_wait_s: object) -> str:
    inter, fall, rate, longest, grace, kept = 2, 3, 25, 10, 30, 5
    if number(notice_s, "notice_s") != fall * inter:
        raise Wrong(
            f"It takes {fall} failed checks. At worst, how long after the stop is the first of "
            "them, and how long after that is the last?"
        )
    if number(refused, "refused") != rate * fall * inter:
        raise Wrong(
            "The notice is right. Requests under way are drained, so count only those that are "
            "sent before the balancer notices."
        )
    if number(longest_wait_s, "longest_wait_s") != grace - kept - longest:
        raise Wrong(
            "The first two are right. The wait, the longest request and the time kept for the "
            "pool come one after another, and must all fit in the grace period."
        )
    return "The balancer sets the shortest wait, and the grace period sets the longest."


class _Instance:
    """A model: a restart takes 3 s, and the new process is ready `warm_up` seconds later."""

    def __init__(self, fleet: list["_Instance"], warm_up: float) -> None:
        self._fleet, self._warm_up = fleet, warm_up
        self._ready_at = 0.0
        self.restarts = 0

    @property
    def ready(self) -> bool:
        return now() >= self._ready_at

    async def restart(self) -> None:
        if not all(each.ready for each in self._fleet):
            raise Wrong(
                "You stopped an instance while another was not ready. Wait for each replacement, "
                "and go no further if it never becomes ready."
            )
        self.restarts += 1
        self._ready_at = now() + 3 + self._warm_up
        await asyncio.sleep(3)


@exercise
def check_roll_out(roll_out: Callable[[list[_Instance]], Awaitable[object]]) -> str:
    async def release(warm_up: float) -> None:
        fleet: list[_Instance] = []
        fleet += [_Instance(fleet, warm_up) for _ in range(3)]
        try:
            async with asyncio.timeout(600):
                result = await roll_out(list(fleet))
        except TimeoutError:
            raise Wrong("The deploy gave no answer. After 60 s of waiting, return False.") from None
        if warm_up > 60:
            if result is not False or now() > 80:
                raise Wrong("A replacement was not ready within 60 s. Return False by then.")
        elif result is not True or not all(each.restarts == 1 and each.ready for each in fleet):
            raise Wrong(
                f"Each replacement is ready after {warm_up:g} s, which is in time. Restart each "
                "instance once, and return True when the last is ready."
            )

    for warm_up in (2, 50, math.inf):
        briefly(release(warm_up))
    return "A good release replaces every instance, and a bad one stops at the first."
